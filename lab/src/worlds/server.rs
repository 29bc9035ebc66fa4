//! A world's server. Unless it says otherwise, it finishes work whose client has left.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use rand::RngExt;
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, sleep_until};

use super::world::{Capacity, Failures, Latency, TIMEOUT, World};
use crate::servers::{Fault, Server};
use crate::sim::{Rng, Stream, ms, rng};

/// The requests after which a cache has lost most of its coldness.
const WARMING: f64 = 200.0;

pub struct Site {
    world: World,
    origin: Instant,
    rng: RefCell<Rng>,
    /// When each worker is next free.
    workers: RefCell<BinaryHeap<Reverse<Duration>>>,
    /// Under shared time: the work that each request has had so far, and the amounts at which they end.
    shared: Cell<Duration>,
    ends: RefCell<BTreeMap<(Duration, usize), oneshot::Sender<()>>>,
    /// The latest second that had a request, and how many it had.
    window: Cell<(u64, u32)>,
    warmed_by: Cell<f64>,
    /// When each request came.
    pub requests: RefCell<Vec<f64>>,
}

/// A site, as one call sees it.
pub struct Visit<'a> {
    pub site: &'a Site,
    /// Between 0 and 1.
    pub key: f64,
}

impl Server for Visit<'_> {
    async fn serve(&self) -> Result<(), Fault> {
        self.site.serve(self.key).await
    }
}

impl Site {
    pub fn new(world: World) -> Rc<Self> {
        let site = Rc::new(Self {
            world,
            origin: Instant::now(),
            rng: RefCell::new(rng(world.seed, Stream::Server)),
            workers: RefCell::new(vec![Reverse(Duration::ZERO); Self::workers(&world)].into()),
            shared: Cell::default(),
            ends: RefCell::default(),
            window: Cell::default(),
            warmed_by: Cell::default(),
            requests: RefCell::default(),
        });
        if matches!(world.capacity, Capacity::SharedTime) {
            spawn_local(Rc::clone(&site).share_time());
        }
        site
    }

    pub fn workers(world: &World) -> usize {
        (world.mean_rate() / world.load * world.mean_work()).round().max(1.0) as usize
    }

    pub fn now(&self) -> f64 {
        self.origin.elapsed().as_secs_f64()
    }

    pub async fn until(&self, time: f64) {
        sleep_until(self.origin + Duration::from_secs_f64(time)).await;
    }

    async fn share_time(self: Rc<Self>) {
        let cores = Self::workers(&self.world) as f64;
        loop {
            self.until(self.unpaused(self.now() + 0.001_9)).await;
            let mut ends = self.ends.borrow_mut();
            self.shared.update(|had| had + ms(2).mul_f64(cores / cores.max(ends.len() as f64)));
            while ends.first_key_value().is_some_and(|((end, _), _)| *end <= self.shared.get()) {
                ends.pop_first();
            }
        }
    }

    fn unpaused(&self, time: f64) -> f64 {
        let Failures::Pauses(spell) = self.world.failures else { return time };
        spell.end(time).unwrap_or(time)
    }

    fn fails(&self, key: f64, now: f64) -> bool {
        let is_changing = matches!(self.world.latency, Latency::Changed { outage, .. } if outage.end(now).is_some());
        is_changing
            || match self.world.failures {
                Failures::None | Failures::Pauses(_) => false,
                Failures::Random { share } => self.rng.borrow_mut().random_bool(share),
                Failures::Keys { share } => key < share,
                Failures::Runs(spell) | Failures::Recurring(spell) | Failures::Long(spell) => {
                    spell.end(now).is_some()
                }
            }
    }

    /// Gives the next free worker as much work as `plan` says for that wait, and says when it is done.
    fn book(&self, now: f64, plan: impl FnOnce(f64) -> f64) -> f64 {
        let mut workers = self.workers.borrow_mut();
        let mut worker = workers.peek_mut().expect("at least one worker");
        let start = self.unpaused(worker.0.as_secs_f64().max(now));
        let end = self.unpaused(start + plan(start - now));
        worker.0 = Duration::from_secs_f64(end);
        end
    }

    pub async fn serve(&self, key: f64) -> Result<(), Fault> {
        let (world, now) = (&self.world, self.now());
        self.requests.borrow_mut().push(now);
        if self.fails(key, now) {
            if world.hangs {
                pending::<()>().await;
            }
            sleep(ms(2)).await;
            return Err(Fault::Failed);
        }
        let work = world.draw_work(&mut self.rng.borrow_mut());
        let done = match world.capacity {
            Capacity::Ample => self.unpaused(now + work),
            Capacity::Queue { drops_leavers } => {
                self.book(now, |wait| if drops_leavers && wait > TIMEOUT { 0.0 } else { work })
            }
            Capacity::SharedTime => {
                let (end, (sender, answered)) =
                    (self.shared.get() + Duration::from_secs_f64(work), oneshot::channel());
                self.ends.borrow_mut().insert((end, self.requests.borrow().len()), sender);
                let _ = answered.await;
                self.now()
            }
            Capacity::Sheds { says_so, after, cost } => {
                let mut is_shed = false;
                let done = self.book(now, |wait| {
                    is_shed = wait > after;
                    if is_shed { cost * work } else { work }
                });
                if is_shed {
                    sleep(ms(2)).await;
                    return Err(Fault::status(
                        503,
                        &[("x-overloaded", "true".into())][..says_so.into()],
                    ));
                }
                done
            }
            Capacity::Quota { hints } => {
                let (second, count) = self.window.get();
                let count = if second == now as u64 { count + 1 } else { 1 };
                self.window.set((now as u64, count));
                if f64::from(count) > (world.mean_rate() / world.load).max(1.0) {
                    sleep(ms(2)).await;
                    return Err(Fault::status(429, &[("retry-after", "1".into())][..hints.into()]));
                }
                self.unpaused(now + work)
            }
            Capacity::ColdCache { times } => {
                let last_busy =
                    self.workers.borrow().iter().map(|free| free.0).max().unwrap_or_default();
                let warmed_by =
                    if now - last_busy.as_secs_f64() > 1.0 { 0.0 } else { self.warmed_by.get() };
                self.warmed_by.set(warmed_by + 1.0);
                self.book(now, |_| work * (1.0 + (times - 1.0) * (-warmed_by / WARMING).exp()))
            }
        };
        let jitter = self.rng.borrow_mut().random_range(0.9..1.1);
        self.until(done + world.delay(now) * jitter).await;
        Ok(())
    }
}
