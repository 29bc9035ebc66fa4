//! The annotated functions, their callers, and what those were told.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::{GiveUp, GiveUpReason, Priority, attempt, resilient};
use resilience_tests::{Fault, ms, secs};
use tokio::time::{sleep, timeout};

use crate::replicas::Replicas;
use crate::tenants::{ESTIMATE, MOST_COST, Running, TENANTS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Succeeded,
    GaveUp(GiveUpReason),
    Dropped,
}

/// By function.
pub static ENDINGS: Mutex<BTreeMap<(&str, Ending), u64>> = Mutex::new(BTreeMap::new());
/// The orders that a caller was told were written, or were surely not.
pub static TOLD: Mutex<Option<HashMap<u64, bool>>> = Mutex::new(None);
static ORDERS: AtomicU64 = AtomicU64::new(0);

/// Streams that needed more attempts than any policy here allows without progress.
pub static LONG_STREAMS: AtomicU64 = AtomicU64::new(0);

const PIECES: u64 = 8;

pub fn priority_of(order: u64) -> Priority {
    if order % 7 < 2 { Priority::Background } else { Priority::Normal }
}

fn end(function: &'static str, ending: Ending) {
    *ENDINGS.lock().unwrap().entry((function, ending)).or_default() += 1;
}

fn tell(order: u64, was_written: bool) {
    TOLD.lock().unwrap().get_or_insert_default().insert(order, was_written);
}

struct Order {
    id: u64,
    /// When its caller asks it to stop.
    stop_after: Duration,
    is_repeat: bool,
}

impl Order {
    fn gave_up<E>(&self, function: &'static str, error: E, why: &GiveUp) -> E {
        end(function, Ending::GaveUp(why.reason()));
        if !why.may_have_had_effect() && !self.is_repeat {
            tell(self.id, false);
        }
        error
    }

    /// Only a background stream can be put off. `annotate_err` does not hear of those.
    fn can_wait(&self, why: &GiveUp) -> bool {
        let can_wait = priority_of(self.id) == Priority::Background;
        if can_wait {
            self.gave_up("stream", (), why);
        }
        can_wait
    }

    /// Its stream is free, and is cut after every piece.
    fn is_choppy(&self) -> bool {
        self.id.is_multiple_of(20)
    }

    fn tenant(&self) -> usize {
        self.id as usize % TENANTS
    }

    fn host(&self) -> String {
        // Now and then one of its own, so that keys are evicted.
        (if self.id.is_multiple_of(20) { self.id } else { self.id % 3 }).to_string()
    }
}

pub struct Callers {
    client: reqwest::Client,
    urls: Vec<String>,
    pub done: AtomicBool,
}

impl Callers {
    pub fn new(replicas: &Replicas) -> Self {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        Self { client, urls: replicas.urls.clone(), done: false.into() }
    }

    fn url(&self, order: &Order) -> String {
        format!("{}/{}", self.urls[attempt::endpoint_index()], order.id)
    }

    #[resilient(name = "read", policy = "soak", hedge_after = "30ms", idempotent = true,
                endpoints = self.urls, breaker = "shops", bulkhead = "pool", rate_limit = "local",
                stop_on = sleep(order.stop_after), retry_for = "500ms",
                priority = priority_of(order.id), cost = order.id % 3,
                annotate_err = |error, why| order.gave_up("read", error, why))]
    async fn read(&self, order: &Order) -> Result<(), Error> {
        self.client.get(self.url(order)).send_checked().await.map(drop)
    }

    #[resilient(name = "pay", policy = "soak", idempotency_key = format!("pay/{}", order.id),
                endpoints = self.urls, breaker = "shops", bulkhead = "pool", rate_limit = "shared",
                stop_on = sleep(order.stop_after), total_timeout = "1s",
                delay = |retry| ms(10 << retry), priority = priority_of(order.id), cost = 1 + order.id % 2,
                annotate_err = |error, why| order.gave_up("pay", error, why))]
    async fn pay(&self, order: &Order) -> Result<(), Error> {
        let request = self.client.post(self.url(order));
        let send = async move { request.idempotency_key().send_checked().await.map(drop) };
        if order.id.is_multiple_of(2) {
            send.await
        } else {
            tokio::spawn(attempt::carry(send)).await.unwrap()
        }
    }

    /// With no key, only the library stands between it and a second write.
    #[resilient(name = "post", policy = "soak", breaker = "hosts", rate_limit = "shared",
                per = order.host(), base_delay = "10ms", retry_for = "300ms",
                priority = priority_of(order.id),
                annotate_err = |error, why| order.gave_up("post", error, why))]
    async fn post(&self, order: &Order) -> Result<(), Error> {
        let url = format!("{}/{}", self.urls[order.id as usize % 3], order.id);
        self.client.post(url).send_checked().await.map(drop)
    }

    /// Reads pieces in turn, and goes on from `received`. Gives whether it was put off.
    #[resilient(name = "stream", policy = "soak", idempotent = true, idle_timeout = "100ms",
                breaker = "streams", bulkhead = "tenants", rate_limit = "tokens", per = order.tenant(),
                priority = priority_of(order.id), cost = if order.is_choppy() { 0 } else { ESTIMATE }, base_delay = "5ms",
                stop_on = sleep(order.stop_after), total_timeout = "2s",
                fallback = |_, _| Ok(true), fallback_if = |_, why| order.can_wait(why),
                annotate_err = |error, why| order.gave_up("stream", error, why))]
    async fn stream(&self, order: &Order, received: &mut u64) -> Result<bool, Error> {
        let cost = if order.is_choppy() { 0 } else { 1 + (order.id % u64::from(MOST_COST)) as u32 };
        attempt::set_cost(cost);
        let _running = Running::start(order.tenant(), cost);
        if attempt::number() == 5 {
            LONG_STREAMS.fetch_add(1, Relaxed);
        }
        while *received < PIECES {
            let url = format!("{}/{}", self.urls[(order.id + *received) as usize % 3], order.id);
            self.client.get(url).send_checked().await?;
            *received += 1;
            attempt::progress(*received);
            if order.is_choppy() {
                timeout(ms(1), std::future::pending::<()>()).await?;
            }
        }
        Ok(false)
    }

    async fn call(&self, function: &'static str, order: &Order, rng: &mut SmallRng) {
        let patience = if rng.random_bool(0.05) { ms(rng.random_range(0..40)) } else { secs(600) };
        let call = async {
            match function {
                "read" => self.read(order).await.map(|()| false),
                "pay" => self.pay(order).await.map(|()| false),
                "post" => self.post(order).await.map(|()| false),
                _ => self.stream(order, &mut 0).await,
            }
        };
        match timeout(patience, call).await {
            Ok(Ok(false)) => {
                end(function, Ending::Succeeded);
                tell(order.id, matches!(function, "pay" | "post"));
            }
            // The hook has counted it.
            Ok(ending) => {
                let can_wait =
                    function == "stream" && priority_of(order.id) == Priority::Background;
                assert_eq!(ending.is_ok(), can_wait, "whether {} fell back", order.id);
                sleep(ms(30)).await;
            }
            Err(_) => end(function, Ending::Dropped),
        }
    }

    pub async fn call_until_told(self: Arc<Self>, seed: u64) {
        let mut rng = SmallRng::seed_from_u64(seed);
        while !self.done.load(Relaxed) {
            let stop_after =
                if rng.random_bool(0.1) { ms(rng.random_range(0..30)) } else { secs(600) };
            let mut order =
                Order { id: ORDERS.fetch_add(1, Relaxed), stop_after, is_repeat: false };
            let function = ["read", "pay", "post", "stream"][rng.random_range(0..4)];
            self.call(function, &order, &mut rng).await;
            if function == "pay" && rng.random_bool(0.2) {
                // The customer presses the button again.
                TOLD.lock().unwrap().get_or_insert_default().remove(&order.id);
                order.is_repeat = true;
                self.call(function, &order, &mut rng).await;
            }
            sleep(ms(rng.random_range(0..150))).await;
        }
    }

    pub fn block_until_told(&self, seed: u64) {
        #[resilient(blocking, name = "block", policy = "soak", breaker = "disk", bulkhead = "pool",
                    rate_limit = "local", base_delay = "5ms", annotate_err = |error, why| {
                        end("block", Ending::GaveUp(why.reason()));
                        error
                    })]
        fn block(rng: &mut SmallRng) -> Result<(), Fault> {
            if rng.random_bool(0.2) { Err(Fault::Down) } else { Ok(()) }
        }
        let mut rng = SmallRng::seed_from_u64(seed);
        while !self.done.load(Relaxed) {
            if block(&mut rng).is_ok() {
                end("block", Ending::Succeeded);
            }
            std::thread::sleep(ms(10));
        }
    }
}
