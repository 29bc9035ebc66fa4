//! Single-purpose crates, put together by hand with tokio's timeout and tower's budget.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use failsafe::futures::CircuitBreaker;
use failsafe::{StateMachine, backoff, failure_policy};
use recloser::{AsyncRecloser, Recloser};
use resilience_benches::{Fault, Work, body};
use tokio::time::timeout;
use tokio_retry::strategy::{ExponentialBackoff, jitter};
use tokio_retry::{Retry, RetryIf};
use tower::retry::budget::{Budget, TpsBudget};

use crate::harness::{Contender, OPEN_FOR, RETRIES, Role, TIMEOUT, contender, leak, refuser};

const BACKON: ExponentialBuilder =
    ExponentialBuilder::new().with_jitter().with_max_times(RETRIES as usize);

fn delays() -> impl Iterator<Item = Duration> {
    ExponentialBackoff::from_millis(2).factor(50).map(jitter).take(RETRIES as usize)
}

/// Counting failures in a row is failsafe's cheapest policy.
fn failsafe() -> &'static StateMachine<failure_policy::ConsecutiveFailures<backoff::Constant>, ()> {
    let policy = failure_policy::consecutive_failures(5, backoff::constant(OPEN_FOR));
    leak(failsafe::Config::new().failure_policy(policy).build())
}

fn recloser() -> &'static AsyncRecloser {
    leak(Recloser::custom().open_wait(OPEN_FOR).build().into())
}

async fn limited(work: &Work) -> Result<u64, Fault> {
    timeout(TIMEOUT, body(work)).await.unwrap_or(Err(Fault::Down))
}

macro_rules! with_breaker {
    ($backon:literal, $tokio_retry:literal, $breaker:expr, $work:expr) => {{
        let (breaker, budget, work) = ($breaker, leak(TpsBudget::default()), leak($work));
        let attempt = move || breaker.call(limited(work));
        let earn = move |_: &u64| budget.deposit();
        [
            contender!($backon, Role::Peer, {}, {
                attempt.retry(BACKON).when(|_| budget.withdraw()).await.ok().inspect(earn)
            }),
            contender!($tokio_retry, Role::Peer, {}, {
                RetryIf::start(delays(), attempt, |_: &_| budget.withdraw())
                    .await
                    .ok()
                    .inspect(earn)
            }),
        ]
    }};
}

pub fn full(work: Work) -> Vec<Contender> {
    let failsafe = with_breaker!("backon + failsafe", "tokio-retry + failsafe", failsafe(), work);
    let recloser = with_breaker!("backon + recloser", "tokio-retry + recloser", recloser(), work);
    failsafe.into_iter().chain(recloser).collect()
}

pub fn retry_only() -> Vec<Contender> {
    let attempt = || body(&Work::Ready);
    vec![
        contender!("backon", Role::Peer, {}, attempt.retry(BACKON).await.ok()),
        contender!("tokio-retry", Role::Peer, {}, Retry::start(delays(), attempt).await.ok()),
    ]
}

pub fn refusal() -> Vec<Contender> {
    let (failsafe, recloser) = (failsafe(), recloser());
    vec![
        refuser!(
            "failsafe",
            Role::Peer,
            {},
            |work| failsafe.call(body(&work)).await,
            Err(failsafe::Error::Rejected)
        ),
        refuser!(
            "recloser",
            Role::Peer,
            {},
            |work| recloser.call(body(&work)).await,
            Err(recloser::Error::Rejected)
        ),
    ]
}
