//! Panics in each piece of user code that a call runs, on each pass through it in turn.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::Duration;

use futures::FutureExt;
use resilience_core::BreakerState::{Closed, HalfOpen};
use resilience_core::{Outcome, Policy, Transient, attempt, resilient, subscribe, test_util};
use resilience_tests::{ms, secs};
use tokio::time::sleep;

use crate::faults::drops::interrupt;
use crate::faults::{assert_recovered, start};

thread_local! {
    /// The site that will panic, and the passes that it lets through first.
    static ARMED: Cell<Option<(&'static str, u32)>> = const { Cell::new(None) };
}

/// Gives `value`, or panics if it is this site's turn.
fn trip<T>(site: &'static str, value: T) -> T {
    match ARMED.get().filter(|(armed, _)| *armed == site) {
        Some((_, 0)) => {
            ARMED.set(None);
            // Unlike `panic!`, this prints nothing.
            resume_unwind(Box::new(site))
        }
        Some((_, passes)) => ARMED.set(Some((site, passes - 1))),
        None => {}
    }
    value
}

/// An argument, a local, a value or an error. Its drop is the site that it names.
struct Mine(&'static str);

impl Clone for Mine {
    fn clone(&self) -> Self {
        Self(trip("clone", self.0))
    }
}

impl Drop for Mine {
    fn drop(&mut self) {
        trip(self.0, ());
    }
}

impl From<resilience_core::Error> for Mine {
    fn from(_: resilience_core::Error) -> Self {
        Self(trip("from", "drop error"))
    }
}

impl Transient for Mine {
    fn is_transient(&self) -> bool {
        trip("is_transient", true)
    }
    fn retry_after(&self) -> Option<Duration> {
        trip("retry_after", None)
    }
    fn had_no_effect(&self) -> bool {
        trip("had_no_effect", false)
    }
    fn already_retried(&self) -> bool {
        trip("already_retried", false)
    }
    fn breaker_outcome(&self) -> Outcome {
        trip("breaker_outcome", Outcome::Failure)
    }
    fn label(&self) -> &'static str {
        trip("label", "mine")
    }
}

/// Fails, returns and hangs in turn. `first` shifts the order, so that each can be the probe.
async fn body(first: u32, _argument: Mine) -> Result<Mine, Mine> {
    let _local = Mine(trip("body", "drop local"));
    sleep(ms(5)).await;
    match trip("body", (first + attempt::number()) % 3) {
        0 => Err(Mine("drop error")),
        1 => Ok(Mine("drop value")),
        _ => std::future::pending().await,
    }
}

#[resilient(
    retries = trip("option", 3),
    idempotent = true,
    timeout = trip("option", ms(50)),
    breaker = "db",
    bulkhead = "pool",
    retry_if = |_| trip("retry_if", true),
    retry_ok_if = |_| trip("retry_ok_if", true),
    on_retry = |_, _| trip("on_retry", ()),
    into_error = |_| Mine(trip("into_error", "drop error")),
    fallback = async |error, _| {
        sleep(trip("fallback", ms(5))).await;
        Err(trip("fallback", error))
    },
)]
async fn hooked(first: u32, argument: Mine) -> Result<Mine, Mine> {
    body(first, argument).await
}

#[resilient(timeout = "50ms", breaker = "db", bulkhead = "pool")]
async fn classified(first: u32, argument: Mine) -> Result<Mine, Mine> {
    body(first, argument).await
}

/// Its timeout cuts the inner call off.
#[resilient(timeout = "30ms", breaker = "db", bulkhead = "pool")]
async fn nested(first: u32, argument: Mine) -> Result<Mine, Mine> {
    classified(first, argument).await
}

async fn by_policy(first: u32, argument: Mine) -> Result<Mine, Mine> {
    let policy = Policy::new().timeout(ms(50)).breaker("db").bulkhead("pool");
    policy
        .run(|| body(first, argument.clone()))
        .retry_if(|_| trip("retry_if", true))
        .into_error(|_| Mine(trip("into_error", "drop error")))
        .await
}

/// Panics on every pass through each site. Only a listener's panic may fail to reach the caller.
async fn sweep<T>(sites: &[&'static str], call: impl AsyncFn(u32, Mine) -> T) {
    for &site in sites {
        let mut reached = false;
        for (state, first) in (0..3).flat_map(|first| [(Closed, first), (HalfOpen, first)]) {
            for pass in 0.. {
                let env = test_util::isolate();
                env.seed(1);
                start(state).await;
                subscribe(|_| trip("listener", ()));
                ARMED.set(Some((site, pass)));
                let run = async { drop(call(first, Mine("drop argument")).await) };
                let caught = AssertUnwindSafe(run).catch_unwind().await.err();
                let fired = ARMED.take().is_none();
                let case = format!("pass {pass} through {site}, from {state} at step {first}");
                let caught = caught.map(|panic| panic.downcast_ref::<&str>().copied());
                assert_eq!(caught, (fired && site != "listener").then_some(Some(site)), "{case}");
                assert_recovered(&case).await;
                if !fired {
                    break;
                }
                reached = true;
            }
        }
        assert!(reached, "{site} never ran");
    }
}

async fn sweep_every_form(sites: &[&'static str]) {
    sweep(sites, hooked).await;
    sweep(sites, classified).await;
    sweep(sites, nested).await;
    sweep(sites, by_policy).await;
}

#[tokio::test(start_paused = true)]
async fn in_the_body() {
    sweep_every_form(&["body"]).await;
}

#[tokio::test(start_paused = true)]
async fn in_each_hook() {
    sweep(&["retry_if", "retry_ok_if", "on_retry", "into_error", "fallback"], hooked).await;
    sweep(&["retry_if", "into_error"], by_policy).await;
}

#[tokio::test(start_paused = true)]
async fn in_an_option_expression() {
    sweep(&["option"], hooked).await;
}

#[tokio::test(start_paused = true)]
async fn in_a_listener() {
    sweep_every_form(&["listener"]).await;
}

#[tokio::test(start_paused = true)]
async fn in_clone() {
    sweep_every_form(&["clone"]).await;
}

#[tokio::test(start_paused = true)]
async fn in_the_errors_own_methods() {
    let hints = ["retry_after", "had_no_effect", "already_retried", "label"];
    for sites in [&hints[..], &["is_transient", "breaker_outcome", "from"]] {
        sweep(sites, classified).await;
        sweep(sites, nested).await;
    }
}

#[tokio::test(start_paused = true)]
async fn in_a_drop() {
    sweep_every_form(&["drop local", "drop argument", "drop error", "drop value"]).await;
}

#[tokio::test(start_paused = true)]
async fn in_a_drop_while_the_call_is_being_dropped() {
    for polls in 1..4 {
        sweep(&["drop local", "drop argument"], async |first, argument| {
            interrupt(nested(first, argument), polls, false).await
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn caught_by_an_enclosing_body() {
    #[resilient(timeout = "2s")]
    async fn outer(first: u32, argument: Mine) -> Result<std::thread::Result<()>, Mine> {
        let key = attempt::idempotency_key();
        let run = hooked(first, argument).map(drop);
        let caught = AssertUnwindSafe(run).catch_unwind().await;
        assert_eq!((attempt::number(), attempt::idempotency_key()), (1, key));
        assert!(attempt::remaining() > Some(secs(1)));
        Ok(caught)
    }
    sweep(&["body", "on_retry", "fallback", "drop local"], async |first, argument| {
        if let Ok(Err(panic)) = outer(first, argument).await {
            resume_unwind(panic);
        }
    })
    .await;
}
