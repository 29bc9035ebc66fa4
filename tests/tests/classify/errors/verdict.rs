//! An error is asked once, and its whole verdict passes through whatever wraps it.

use std::error::Error;
use std::io::{self, ErrorKind::*};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use http::{HeaderMap, Method, StatusCode};
use resilience_core::http::{StatusError, classify};
use resilience_core::{Outcome, Policy, Transient, Verdict, register_transient, test_util};
use resilience_tests::{Fault, waits};

use crate::errors::library::timeout_error;

/// The field is private, and decides whether a body that may have written is run again.
fn is_vouched(error: impl Transient) -> bool {
    format!("{:?}", error.verdict()).contains("vouched: true")
}

#[derive(Debug, thiserror::Error, Transient)]
#[error("layer")]
#[transient(delegate)]
struct Layer(anyhow::Error);

#[test]
fn the_innermost_error_is_asked_once_at_any_depth() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("counted")]
    #[transient(when = _0.fetch_add(1, Relaxed) < u32::MAX)]
    struct Counted(Arc<AtomicU32>);

    let wrappers: [fn(anyhow::Error) -> anyhow::Error; 2] = [
        |inner| anyhow::Error::new(Layer(inner)).context("above"),
        |inner| anyhow::Error::new(io::Error::other(Layer(inner))).context("above"),
    ];
    for wrap in wrappers {
        let asked = Arc::new(AtomicU32::new(0));
        let error = (0..6).fold(Counted(asked.clone()).into(), |inner, _| wrap(inner));
        assert!(error.verdict().is_transient());
        assert_eq!(asked.load(Relaxed), 1);
        assert_eq!((error.breaker_outcome(), asked.load(Relaxed)), (Outcome::Failure, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_label_decides_nothing() {
    struct Named(&'static str);
    impl Transient for Named {
        fn is_transient(&self) -> bool {
            true
        }
        fn label(&self) -> &'static str {
            self.0
        }
    }

    assert!(!Named("http_429").verdict().is_over_quota());
    let (env, policy) = (test_util::isolate(), Policy::new().retries(2));
    let run = policy.run(|| async { Err::<(), _>(Named("do_not_retry")) });
    assert!(run.into_error(|_| Named("limit")).await.is_err());
    assert_eq!(waits(&env).len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_wrapper_that_forwards_the_verdict_keeps_an_order_never_to_retry() {
    struct Wrapper(StatusError);
    impl Transient for Wrapper {
        fn is_transient(&self) -> bool {
            self.0.is_transient()
        }
        fn verdict(&self) -> Verdict {
            self.0.verdict()
        }
    }
    #[resilience_core::resilient(retry_nested = true)]
    async fn call() -> Result<(), Box<Wrapper>> {
        let mut headers = HeaderMap::new();
        headers.insert("stripe-should-retry", "false".parse().unwrap());
        classify(&Method::GET, &HeaderMap::new(), StatusCode::BAD_GATEWAY, &headers)
            .map_err(|error| Box::new(Wrapper(error)))
    }

    let env = test_util::isolate();
    assert!(call().await.is_err_and(|error| error.is_transient()));
    assert_eq!(waits(&env).len(), 0);
}

#[tokio::test(start_paused = true)]
async fn only_the_authors_own_mark_vouches() {
    #[derive(Transient)]
    #[transient]
    enum Outer {
        ByDefault,
        #[transient(when = true, no_effect)]
        Keyed,
        #[transient(delegate, when = true)]
        Delegated(anyhow::Error),
        Ours(resilience_core::Error),
    }
    struct Manual;
    impl Transient for Manual {
        fn is_transient(&self) -> bool {
            true
        }
    }
    #[derive(Debug, thiserror::Error)]
    #[error("foreign")]
    struct Foreign;
    register_transient!(Foreign, |_| Fault::Down);

    let reset = || io::Error::from(ConnectionReset);
    assert!(is_vouched(Outer::ByDefault) && is_vouched(Outer::Keyed));
    assert!(is_vouched(Manual) && is_vouched(Arc::new(Manual)));
    assert!(is_vouched(Outer::Delegated(io::Error::other(Fault::Down).into())));
    assert!(!is_vouched(reset()) && !is_vouched(Outer::Delegated(reset().into())));
    assert!(!is_vouched(Outer::Ours(timeout_error().await)));
    assert!(!is_vouched(anyhow::Error::new(Foreign)));

    #[derive(Debug, thiserror::Error, Transient)]
    #[error("unmarked")]
    struct Unmarked(#[source] anyhow::Error);
    assert!(is_vouched(Unmarked(Fault::Down.into())) && !is_vouched(Unmarked(reset().into())));
}

#[tokio::test(start_paused = true)]
async fn a_marked_variant_keeps_the_facts_of_the_librarys_error() {
    #[resilience_core::resilient(breaker = "shut")]
    async fn refused() -> Result<(), Outer> {
        Ok(())
    }
    #[derive(Debug, thiserror::Error, Transient)]
    enum Outer {
        #[error(transparent)]
        #[transient]
        Ours(#[from] resilience_core::Error),
    }

    let timeout = Outer::Ours(timeout_error().await);
    assert!(timeout.already_retried() && !timeout.had_no_effect());
    assert!(is_vouched(timeout));
    let _env = test_util::isolate();
    resilience_core::Breaker::named("shut").force_open();
    let refusal = refused().await.unwrap_err();
    assert_eq!((refusal.had_no_effect(), refusal.breaker_outcome()), (true, Outcome::Ignore));
}

#[test]
fn an_error_gives_its_text_if_it_has_one() {
    #[derive(Transient)]
    struct Silent;
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("no {0}")]
    struct Borrowing<'a>(&'a str);
    /// Its `Display` asks for more than the type declares.
    #[derive(Transient)]
    struct Demanding<E: Error>(E);
    impl<E: Error + 'static> std::fmt::Display for Demanding<E> {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            write!(f, "{}", self.0)
        }
    }

    let report = anyhow::Error::new(Fault::Down).context("paying");
    assert_eq!(report.__text().unwrap(), "paying: down");
    assert_eq!(Box::<dyn Error>::from(Fault::Down).__text().unwrap(), "down");
    assert_eq!(Arc::new(Fault::Down).__text().unwrap(), "down");
    assert_eq!(Borrowing(&String::from("luck")).__text().unwrap(), "no luck");
    assert_eq!((Silent.__text(), Demanding(Fault::Down).__text()), (None, None));
}
