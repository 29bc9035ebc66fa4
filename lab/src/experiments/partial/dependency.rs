//! Dependencies in partial trouble. Those with a capacity serve 1,000 requests a second, in 10ms
//! when idle, and finish work whose client has left.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use rand_distr::Exp1;
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, sleep_until};

use crate::servers::{Fault, Server};
use crate::sim::{Rng, Stream, ms, rng, secs};

pub const CAPACITY: u64 = 1_000;

#[derive(Clone, Copy)]
pub enum Reply {
    /// After about this many milliseconds.
    Succeeds(u64),
    Fails,
    Hangs,
}

#[derive(Clone)]
pub enum Model {
    /// It has no capacity, and answers by the second and a random number between 0 and 1.
    Scripted(Arc<dyn Fn(f64, f64) -> Reply + Send + Sync>),
    /// First come, first served. It stalls between two times, and some requests skip the queue.
    Queues { stall: (f64, f64), cheap: f64 },
    /// Ten cores, shared among everything that has arrived.
    Shares,
    /// It refuses what would queue for over 20ms, at a tenth of the cost of serving it.
    Sheds,
}

pub const QUEUES: Model = Model::Queues { stall: (0.0, 0.0), cheap: 0.0 };

pub fn scripted(script: impl Fn(f64, f64) -> Reply + Send + Sync + 'static) -> Model {
    Model::Scripted(Arc::new(script))
}

/// Each request's share of the cores so far, in microseconds, and the shares at which they end.
#[derive(Default)]
struct Cores {
    served: Cell<u64>,
    /// With each request's number, to keep them apart. Dropping the sender answers it.
    ends: RefCell<BTreeMap<(u64, usize), oneshot::Sender<()>>>,
}

impl Cores {
    async fn run(self: Rc<Self>) {
        loop {
            sleep(ms(1)).await;
            let mut ends = self.ends.borrow_mut();
            self.served.update(|served| served + 10_000 / ends.len().max(10) as u64);
            while ends.first_key_value().is_some_and(|((end, _), _)| *end <= self.served.get()) {
                ends.pop_first();
            }
        }
    }
}

pub struct Dependency {
    model: Model,
    origin: Instant,
    rng: RefCell<Rng>,
    busy_until: Cell<f64>,
    cores: Rc<Cores>,
    /// The second of each request.
    pub arrivals: RefCell<Vec<f64>>,
}

impl Dependency {
    pub fn new(model: Model, seed: u32) -> Self {
        let cores = Rc::<Cores>::default();
        if matches!(model, Model::Shares) {
            spawn_local(Rc::clone(&cores).run());
        }
        let (origin, rng) = (Instant::now(), RefCell::new(rng(seed, Stream::Server)));
        Self { model, origin, rng, busy_until: Cell::new(0.0), cores, arrivals: RefCell::default() }
    }

    fn random(&self) -> f64 {
        self.rng.borrow_mut().random()
    }

    /// Books `share` of a request's work from `turn`, and gives the time when that is done.
    fn book(&self, turn: f64, share: f64) -> Instant {
        let work = self.rng.borrow_mut().sample::<f64, _>(Exp1) * share / CAPACITY as f64;
        self.busy_until.set(turn + work);
        self.origin + Duration::from_secs_f64(turn + work) + ms(9)
    }
}

impl Server for Dependency {
    async fn serve(&self) -> Result<(), Fault> {
        let now = self.origin.elapsed().as_secs_f64();
        let turn = now.max(self.busy_until.get());
        self.arrivals.borrow_mut().push(now);
        match self.model {
            Model::Scripted(ref script) => match script(now, self.random()) {
                Reply::Succeeds(millis) => {
                    sleep(ms(millis).mul_f64(0.9 + 0.2 * self.random())).await
                }
                Reply::Hangs => sleep(secs(3_600)).await,
                Reply::Fails => {
                    sleep(ms(10)).await;
                    return Err(Fault::Failed);
                }
            },
            Model::Queues { cheap, .. } if self.random() < cheap => sleep(ms(1)).await,
            Model::Queues { stall: (from, to), .. } => {
                sleep_until(self.book(if (from..to).contains(&turn) { to } else { turn }, 1.0))
                    .await;
            }
            Model::Sheds if turn - now > 0.02 => {
                self.book(turn, 0.1);
                sleep(ms(1)).await;
                return Err(Fault::Failed);
            }
            Model::Sheds => sleep_until(self.book(turn, 1.0)).await,
            Model::Shares => {
                let end = self.cores.served.get() + 5_000 + (self.random() * 10_000.0) as u64;
                let (sender, answered) = oneshot::channel();
                self.cores.ends.borrow_mut().insert((end, self.arrivals.borrow().len()), sender);
                let _ = answered.await;
            }
        }
        Ok(())
    }
}
