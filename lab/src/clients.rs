//! The clients that the experiments compare.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use rand::RngExt;
use resilience_core::{Breaker, BreakerConfig, resilient, snapshot};
use tokio::time::timeout;

use crate::load::{Call, Load, success};
use crate::servers::{Fault, Flaky, Server};
use crate::sim::{Rng, Stream, ms, rng, secs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The baseline: exponential backoff with jitter.
    Backon,
    /// The attribute, with the default budget.
    Budget,
    /// The attribute, with a classic breaker.
    Breaker,
    /// The attribute, with the default breaker.
    Adaptive,
    /// No library: one attempt, under the same timeout.
    NoRetries,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Backon, Self::Budget, Self::Breaker, Self::Adaptive];

    pub fn label(self) -> &'static str {
        match self {
            Self::Backon => "backon",
            Self::Budget => "budget",
            Self::Breaker => "classic",
            Self::Adaptive => "default",
            Self::NoRetries => "timeout alone",
        }
    }
}

#[derive(Debug)]
pub struct Client {
    kind: Kind,
    seed: u32,
    breaker: OnceCell<Breaker>,
    retries: u32,
    timeout: Option<Duration>,
    processes: u32,
    dealer: RefCell<Rng>,
    jitter_seeds: RefCell<Rng>,
}

/// What a load on a [`Flaky`] server came to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Totals {
    /// The share of calls that succeeded.
    pub success: f64,
    /// Attempts that reached the server.
    pub attempts: u64,
    /// Those attempts, per call.
    pub load: f64,
    pub breaker_openings: u64,
}

impl Client {
    /// Three retries, and no timeout.
    pub fn new(kind: Kind, seed: u32) -> Self {
        let jitter_seeds = RefCell::new(rng(seed, Stream::Backon));
        Self {
            kind,
            seed,
            breaker: OnceCell::new(),
            retries: 3,
            timeout: None,
            processes: 1,
            dealer: RefCell::new(rng(seed, Stream::Dealer)),
            jitter_seeds,
        }
    }

    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Deals the calls out at random to this many processes, each with its own budget and breaker.
    pub fn processes(self, processes: u32) -> Self {
        Self { processes, ..self }
    }

    /// It is made at the first call, and so inside the run.
    fn breaker(&self) -> &Breaker {
        let config = BreakerConfig::new().adaptive(self.kind == Kind::Adaptive);
        self.breaker.get_or_init(|| Breaker::new("server", config))
    }

    /// The name of this client's function in the snapshot.
    pub fn function(&self) -> &'static str {
        if self.kind == Kind::Budget { "budget" } else { "breaker" }
    }

    pub async fn call(&self, server: &impl Server) -> Result<(), Fault> {
        let process = self.dealer.borrow_mut().random_range(0..self.processes);
        self.call_from(process, server).await
    }

    pub async fn call_from(&self, process: u32, server: &impl Server) -> Result<(), Fault> {
        match self.kind {
            Kind::Backon => self.with_backon(|| server.serve()).await,
            Kind::Budget if self.processes > 1 => self.fleet_with_budget(process, server).await,
            Kind::Breaker | Kind::Adaptive if self.processes > 1 => {
                self.fleet_with_breaker(process, server).await
            }
            Kind::Budget => self.with_budget(server).await,
            Kind::Breaker | Kind::Adaptive => self.with_breaker(server).await,
            Kind::NoRetries => self.within_timeout(server.serve()).await,
        }
    }

    #[resilient(name = "budget", retries = self.retries, timeout = self.timeout, idempotent = true)]
    async fn with_budget(&self, server: &impl Server) -> Result<(), Fault> {
        server.serve().await
    }

    #[resilient(
        name = "breaker",
        retries = self.retries,
        timeout = self.timeout, idempotent = true,
        breaker = self.breaker()
    )]
    async fn with_breaker(&self, server: &impl Server) -> Result<(), Fault> {
        server.serve().await
    }

    #[resilient(retries = self.retries, timeout = self.timeout, idempotent = true, budget = "fleet", per = process.to_string())]
    async fn fleet_with_budget(&self, process: u32, server: &impl Server) -> Result<(), Fault> {
        server.serve().await
    }

    #[resilient(retries = self.retries, timeout = self.timeout, idempotent = true, breaker = self.breaker(), per = process.to_string())]
    async fn fleet_with_breaker(&self, process: u32, server: &impl Server) -> Result<(), Fault> {
        server.serve().await
    }

    /// Retries `attempt` with backon, from the attribute's default `base_delay` to its `max_delay`.
    pub async fn with_backon<F>(&self, attempt: impl Fn() -> F) -> Result<(), Fault>
    where
        F: Future<Output = Result<(), Fault>>,
    {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(ms(100))
            .with_max_delay(secs(2))
            .with_max_times(self.retries as usize)
            .with_jitter()
            // With one seed for all calls, they would all wait the same times.
            .with_jitter_seed(self.jitter_seeds.borrow_mut().random());
        (|| self.within_timeout(attempt())).retry(backoff).await
    }

    async fn within_timeout(
        &self,
        attempt: impl Future<Output = Result<(), Fault>>,
    ) -> Result<(), Fault> {
        match self.timeout {
            Some(limit) => timeout(limit, attempt).await.unwrap_or(Err(Fault::TimedOut)),
            None => attempt.await,
        }
    }

    pub async fn send(self, load: Load, server: &Rc<impl Server + 'static>) -> Vec<Call> {
        Rc::new(self).send_shared(load, server).await
    }

    async fn send_shared(
        self: Rc<Self>,
        load: Load,
        server: &Rc<impl Server + 'static>,
    ) -> Vec<Call> {
        let server = Rc::clone(server);
        load.offer(self.seed, async move || self.call(&*server).await).await
    }

    pub async fn totals(self, load: Load, server: Flaky) -> Totals {
        // The client's breaker is in the snapshot only while it lives.
        let (client, server) = (Rc::new(self), Rc::new(server));
        Totals::new(&Rc::clone(&client).send_shared(load, &server).await, &server)
    }
}

impl Totals {
    /// Call it inside the run, whose breakers it reads.
    pub fn new(calls: &[Call], server: &Flaky) -> Self {
        Self {
            success: success(calls),
            attempts: server.attempts(),
            load: server.attempts() as f64 / calls.len() as f64,
            breaker_openings: snapshot().breakers.iter().map(|one| one.times_opened).sum(),
        }
    }
}
