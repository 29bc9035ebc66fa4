//! An unmarked variant leaves the answer to its source.

use std::error::Error;
use std::io::{self, ErrorKind::*};
use std::num::ParseIntError;

use http::{HeaderMap, Method, StatusCode};
use resilience_core::http::{StatusError, classify};
use resilience_core::{
    Breaker, BreakerState, Outcome, Transient, Verdict, resilient, snapshot, test_util,
};
use resilience_tests::{Fault, waits};

#[derive(Debug, thiserror::Error)]
#[error("a client")]
struct Client(#[source] io::Error);

#[derive(Debug, thiserror::Error, Transient)]
#[error("failed")]
enum Failure {
    Io(#[from] io::Error),
    Http(#[from] StatusError),
    Client(#[from] Client),
    Parse(#[from] ParseIntError),
    Second(u8, #[source] Fault),
    Named {
        source: Option<Box<Fault>>,
    },
    #[error(transparent)]
    Transparent(anyhow::Error),
    #[permanent]
    Final(#[source] Fault),
    NoSource(Fault),
    Limit(#[from] resilience_core::Error),
}

#[resilient(retries = 2, breaker = "below", name = "call")]
async fn call(failure: impl Fn() -> Failure + Copy) -> Result<(), Failure> {
    Err(failure())
}

fn unrecognised() -> Verdict {
    anyhow::anyhow!("text").verdict()
}

#[test]
fn each_kind_of_source_decides() {
    for fault in [Fault::Refused, Fault::Rejected, Fault::Irrelevant] {
        for failure in [
            Failure::Io(io::Error::other(fault.clone())),
            Failure::Client(Client(io::Error::other(fault.clone()))),
            Failure::Second(0, fault.clone()),
            Failure::Named { source: Some(fault.clone().into()) },
            Failure::Transparent(fault.clone().into()),
        ] {
            assert_eq!(failure.verdict(), fault.verdict(), "{failure:?}");
        }
    }
    let unknown_client = Failure::Client(Client(ConnectionRefused.into()));
    assert!(unknown_client.is_transient() && !unknown_client.had_no_effect());
}

#[tokio::test(start_paused = true)]
async fn refused_connections_are_retried_and_open_the_breaker() {
    let env = test_util::isolate();
    let refused = || Failure::Io(ConnectionRefused.into());
    call(refused).await.unwrap_err();
    assert_eq!(waits(&env).len(), 2);
    for _ in 0..100 {
        call(refused).await.unwrap_err();
    }
    assert_ne!(Breaker::named("below").state(), BreakerState::Closed);
}

#[tokio::test(start_paused = true)]
async fn declined_cards_are_not_retried_and_leave_it_closed() {
    let (env, none) = (test_util::isolate(), HeaderMap::new());
    let declined = classify(&Method::GET, &none, StatusCode::PAYMENT_REQUIRED, &none).unwrap_err();
    for _ in 0..100 {
        call(|| declined.clone().into()).await.unwrap_err();
    }
    assert_eq!((waits(&env).len(), Breaker::named("below").state()), (0, BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_source_is_counted_and_is_no_sign_of_health() {
    let _env = test_util::isolate();
    let error = call(|| "x".parse::<u8>().unwrap_err().into()).await.unwrap_err();
    assert_eq!((error.is_transient(), error.breaker_outcome()), (false, Outcome::Ignore));
    assert_eq!(snapshot().function("call").unwrap().unrecognised_errors, 1);
}

#[test]
fn a_mark_or_a_field_that_is_no_source_keeps_the_variants_own_answer() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("failed")]
    #[permanent]
    enum Never {
        Inner(#[from] Fault),
    }
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("failed")]
    #[transient]
    enum Always {
        Inner(#[from] Fault),
    }
    #[derive(Transient)]
    struct Text {
        source: String,
    }
    #[derive(Debug, snafu::Snafu, Transient)]
    struct Disowned {
        #[snafu(source(false))]
        source: Fault,
    }

    for verdict in [
        Failure::Final(Fault::Down).verdict(),
        Failure::NoSource(Fault::Down).verdict(),
        Never::Inner(Fault::Down).verdict(),
        Text { source: String::new() }.verdict(),
        Disowned { source: Fault::Down }.verdict(),
    ] {
        assert_eq!((verdict.is_transient(), verdict.breaker_outcome()), (false, Outcome::Success));
    }
    assert!(Always::Inner(Fault::Rejected).is_transient());
}

#[test]
fn a_parameter_is_asked_as_far_as_its_bounds_allow() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("failed")]
    struct Unbounded<E>(#[source] E);
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("failed")]
    struct MayBorrow<E: Error>(#[source] E);
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("failed")]
    struct Classified<E: Transient>(#[source] Box<E>);
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("failed")]
    struct Chained<E>(#[source] E)
    where
        E: Error + 'static;

    assert_eq!(Unbounded(Fault::Down).verdict(), unrecognised());
    assert_eq!(MayBorrow(Fault::Down).verdict(), unrecognised());
    assert_eq!(Classified(Box::new(Fault::Down)).verdict(), Fault::Down.verdict());
    assert!(Chained(Client(TimedOut.into())).is_transient());
}

#[test]
fn types_that_borrow_or_recurse_still_derive() {
    /// `Transient` only for some lifetimes, which method resolution cannot tell.
    struct Picky<T>(T);
    impl<T: 'static> Transient for Picky<T> {
        fn is_transient(&self) -> bool {
            true
        }
    }
    #[derive(Transient)]
    enum Tree<'a, E> {
        Borrowed { source: Box<dyn Error + 'a> },
        Picky { source: Picky<E> },
        Leaf { source: Fault },
        Branch { source: Box<Tree<'a, E>> },
        Same { source: Option<Box<Self>> },
    }

    let leaf: Tree<'_, ()> = Tree::Leaf { source: Fault::Down };
    let tree = Tree::Same { source: Some(Box::new(Tree::Branch { source: Box::new(leaf) })) };
    assert_eq!(tree.verdict(), Fault::Down.verdict());
    let borrowed: Tree<'_, ()> = Tree::Borrowed { source: Box::new(Fault::Down) };
    assert!(!borrowed.is_transient());
    assert_eq!(Tree::Picky { source: Picky(&tree) }.verdict(), unrecognised());
}
