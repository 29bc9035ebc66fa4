//! A scripted server, and the record of what reached it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::BoxFuture;
use resilience_core::{
    BreakerConfig, BulkheadConfig, Config, GiveUp, Priority, RateLimitConfig, attempt, snapshot,
};
use resilience_tests::{Fault, ms};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

pub const RATE_GAP: Duration = ms(10);
/// With `cost`, the rate limit has this many permits for each gap.
pub const COST: u32 = 3;
/// What a fallback gives. An attempt gives its number, from 1.
pub const RESCUED: u32 = 0;

type Function = fn(Arc<Order>) -> BoxFuture<'static, Result<u32, Fault>>;

#[derive(Clone)]
pub enum Reply {
    Now(Result<(), Fault>),
    After(Duration),
    /// From a server that takes this long for each attempt, one at a time.
    InTurn(Duration),
    /// Gives the signal to stop, and fails a while later.
    Stop,
    /// Marks an effect, and then hangs. A blocking one fails. With `progress`, it moves on in between.
    Write,
    /// Never answers.
    Silence,
    /// Reports this position, and fails.
    Reach(u64),
    /// Succeeds, and says that it cost this many permits.
    Cost(u32),
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub number: u32,
    pub endpoint: usize,
    pub key: String,
    pub priority: Priority,
    pub began: Instant,
    pub after_stop: bool,
}

pub struct Rig {
    function: Function,
    pub blocks: bool,
    features: &'static [&'static str],
    pub account: &'static str,
    pub stop: CancellationToken,
    pub orders: Mutex<Vec<Arc<Order>>>,
    busy_until: Mutex<Instant>,
}

/// One call.
pub struct Order {
    pub rig: Arc<Rig>,
    /// By attempt. The last one repeats.
    replies: Vec<Reply>,
    pub customer: u64,
    pub began: Instant,
    attempts: Mutex<Vec<Attempt>>,
    pub annotations: Mutex<Vec<GiveUp>>,
    /// What `fallback_if` was told, and its answer.
    pub rescues: Mutex<Vec<(GiveUp, bool)>>,
    pub result: Mutex<Option<Result<u32, Fault>>>,
}

impl Rig {
    pub fn new(function: Function, blocks: bool, features: &'static [&'static str]) -> Arc<Self> {
        let permits = if features.contains(&"cost") { COST } else { 1 };
        Config::new()
            .breaker("pair", BreakerConfig::new().adaptive(true))
            .bulkhead("pair", BulkheadConfig::new().max_latency(ms(200)))
            .rate_limit("pair", RateLimitConfig::new().rate(permits, RATE_GAP).burst(permits))
            .install()
            .unwrap();
        let (stop, orders) = Default::default();
        Arc::new(Self {
            function,
            blocks,
            features,
            account: "shop/7",
            stop,
            orders,
            busy_until: Instant::now().into(),
        })
    }

    pub async fn call(self: &Arc<Self>, replies: &[Reply]) -> Result<u32, Fault> {
        self.call_for(7, replies).await
    }

    pub async fn call_for(
        self: &Arc<Self>,
        customer: u64,
        replies: &[Reply],
    ) -> Result<u32, Fault> {
        let order = Arc::new(Order {
            customer,
            rescues: Mutex::default(),
            rig: Arc::clone(self),
            replies: replies.to_vec(),
            began: Instant::now(),
            attempts: Mutex::default(),
            annotations: Mutex::default(),
            result: Mutex::default(),
        });
        self.orders.lock().unwrap().push(Arc::clone(&order));
        let result = (self.function)(Arc::clone(&order)).await;
        *order.result.lock().unwrap() = Some(result.clone());
        result
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features.contains(&feature)
    }

    pub fn orders(&self) -> Vec<Arc<Order>> {
        self.orders.lock().unwrap().clone()
    }

    pub fn attempts(&self) -> Vec<Attempt> {
        self.orders().iter().flat_map(|order| order.attempts()).collect()
    }

    pub fn assert_counters_agree(&self) {
        let (figures, orders) = (snapshot(), self.orders());
        let function = figures.function("pair").unwrap();
        let successes = orders.iter().filter(|order| !order.failed()).count();
        assert_eq!(
            [function.calls, function.successes, function.attempts, function.cancelled],
            [orders.len(), successes, self.attempts().len(), 0].map(|count| count as u64),
        );
        assert_eq!(function.give_ups.values().sum::<u64>(), function.calls - function.successes);
    }
}

impl Order {
    pub fn attempts(&self) -> Vec<Attempt> {
        self.attempts.lock().unwrap().clone()
    }

    pub fn failed(&self) -> bool {
        self.result.lock().unwrap().as_ref().unwrap().is_err() || self.was_rescued()
    }

    pub fn was_rescued(&self) -> bool {
        *self.result.lock().unwrap() == Some(Ok(RESCUED))
    }

    pub fn writes(&self) -> bool {
        matches!(self.replies[0], Reply::Write)
    }

    /// It would rescue a write too, if it were asked.
    pub fn wants_rescue(&self, error: &Fault, why: &GiveUp) -> bool {
        let wants = *error == Fault::Rejected || self.writes();
        self.rescues.lock().unwrap().push((why.clone(), wants));
        wants
    }

    pub fn annotate(&self, error: Fault, why: &GiveUp) -> Fault {
        self.annotations.lock().unwrap().push(why.clone());
        error
    }

    /// What the body does with its context, which may be in a carried task.
    fn use_context(&self) -> impl FnOnce() -> (Attempt, Reply) + use<> {
        let (rig, replies) = (Arc::clone(&self.rig), self.replies.clone());
        move || {
            let number = attempt::number();
            let reply = replies.get(number as usize - 1).or(replies.last()).unwrap();
            match *reply {
                Reply::Write => {
                    attempt::mark_effect();
                    if rig.has("progress") {
                        attempt::progress(1);
                    }
                }
                Reply::Reach(position) => attempt::progress(position),
                Reply::Cost(permits) => attempt::set_cost(permits),
                _ => {}
            }
            let seen = Attempt {
                number,
                endpoint: attempt::endpoint_index(),
                key: attempt::idempotency_key().to_string(),
                priority: attempt::priority(),
                began: Instant::now(),
                after_stop: rig.stop.is_cancelled(),
            };
            (seen, reply.clone())
        }
    }

    fn note(&self, (attempt, reply): (Attempt, Reply)) -> Reply {
        self.attempts.lock().unwrap().push(attempt);
        if let Reply::Stop = reply {
            self.rig.stop.cancel();
        }
        reply
    }

    pub async fn serve(&self) -> Result<u32, Fault> {
        let context = self.use_context();
        let seen = if self.rig.has("carry") {
            tokio::spawn(attempt::carry(async move { context() })).await.unwrap()
        } else {
            context()
        };
        match self.note(seen) {
            Reply::Now(result) => result?,
            Reply::After(time) => sleep(time).await,
            Reply::Write | Reply::Silence => std::future::pending().await,
            Reply::Reach(_) => return Err(Fault::Down),
            Reply::Cost(_) => {}
            Reply::InTurn(time) => {
                let end = Instant::now().max(*self.rig.busy_until.lock().unwrap()) + time;
                *self.rig.busy_until.lock().unwrap() = end;
                sleep_until(end).await;
            }
            Reply::Stop => {
                sleep(ms(100)).await;
                return Err(Fault::Down);
            }
        }
        Ok(attempt::number())
    }

    pub fn serve_blocking(&self) -> Result<u32, Fault> {
        let context = self.use_context();
        let seen = if self.rig.has("carry") {
            std::thread::spawn(attempt::carry_blocking(context)).join().unwrap()
        } else {
            context()
        };
        match self.note(seen) {
            Reply::Now(result) => result?,
            Reply::After(time) | Reply::InTurn(time) => std::thread::sleep(time),
            Reply::Stop | Reply::Write | Reply::Silence | Reply::Reach(_) => {
                return Err(Fault::Down);
            }
            Reply::Cost(_) => {}
        }
        Ok(attempt::number())
    }
}
