use std::io;
use std::time::Duration;

use resilience_core::{Outcome, Transient};
use resilience_tests::{Fault, secs};

use crate::errors::library::timeout_error;

type Answers = (bool, Option<Duration>, bool, Outcome, &'static str);

fn answers(error: impl Transient) -> Answers {
    (
        error.is_transient(),
        error.retry_after(),
        error.had_no_effect(),
        error.breaker_outcome(),
        error.label(),
    )
}

#[test]
fn marks_decide_each_answer() {
    assert_eq!(answers(Fault::Down), (true, None, false, Outcome::Failure, "Down"));
    assert_eq!(
        answers(Fault::Busy(secs(2))),
        (true, Some(secs(2)), true, Outcome::Failure, "Busy")
    );
    assert_eq!(answers(Fault::Rejected), (false, None, false, Outcome::Success, "Rejected"));
    assert_eq!(answers(Fault::Irrelevant), (false, None, false, Outcome::Ignore, "Irrelevant"));
}

#[test]
fn expressions_see_the_fields() {
    #[derive(Transient)]
    enum Reply {
        #[transient(when = *status >= 500, retry_after = wait)]
        Named { status: u16, wait: Option<Duration> },
        #[transient(when = _1, retry_after = secs(*_0), breaker = "success")]
        Tuple(u64, bool),
    }
    let named = |status| Reply::Named { status, wait: Some(secs(1)) };
    assert_eq!(answers(named(503)), (true, Some(secs(1)), false, Outcome::Failure, "Named"));
    assert_eq!(answers(named(404)), (false, Some(secs(1)), false, Outcome::Success, "Named"));
    assert_eq!(
        answers(Reply::Tuple(3, true)),
        (true, Some(secs(3)), false, Outcome::Success, "Tuple")
    );
}

#[test]
fn delegates_answer_for_their_variant() {
    #[derive(Debug, thiserror::Error, Transient)]
    enum Outer {
        #[error("marked")]
        #[transient(delegate)]
        Marked(u32, #[source] Fault),
        #[error("{path}")]
        #[transient(delegate)]
        Named { path: String, source: io::Error },
        #[error("overruled")]
        #[transient(delegate, when = *_0 == Fault::Rejected)]
        Overruled(Fault),
    }
    assert_eq!(answers(Outer::Marked(1, Fault::Busy(secs(1)))), answers(Fault::Busy(secs(1))));
    assert_eq!(answers(Outer::Marked(1, Fault::Irrelevant)), answers(Fault::Irrelevant));
    let source = io::ErrorKind::ConnectionRefused.into();
    assert!(Outer::Named { path: String::new(), source }.had_no_effect());
    assert_eq!(
        answers(Outer::Overruled(Fault::Rejected)),
        (true, None, false, Outcome::Failure, "Rejected")
    );
    assert_eq!(
        answers(Outer::Overruled(Fault::Refused)),
        (false, None, true, Outcome::Success, "Refused")
    );
}

#[tokio::test(start_paused = true)]
async fn the_librarys_error_delegates_by_type_not_by_name() {
    type Aliased = resilience_core::Error;
    type Error = io::Error;

    #[derive(Transient)]
    enum Outer {
        Ours(Aliased),
        Theirs(Error),
        #[permanent]
        Insisted(#[allow(dead_code)] Aliased),
    }
    let error = timeout_error().await;
    assert_eq!(answers(Outer::Ours(error.clone())), answers(error.clone()));
    assert!(Outer::Ours(error.clone()).already_retried());
    assert!(!Outer::Theirs(io::ErrorKind::TimedOut.into()).is_transient());
    assert!(!Outer::Insisted(error).is_transient());
}

#[test]
fn a_mark_on_the_type_flips_the_default() {
    #[derive(Transient)]
    #[transient]
    enum Mostly {
        Plain,
        Holding(u32),
        #[permanent]
        Exception,
    }
    assert!(Mostly::Plain.is_transient() && Mostly::Holding(1).is_transient());
    assert!(!Mostly::Exception.is_transient());
}

#[test]
fn structs_and_generics_derive() {
    #[derive(Transient)]
    struct Unmarked;
    #[derive(Transient)]
    #[transient(when = *code == 1)]
    struct Coded {
        code: u8,
    }
    #[derive(Transient)]
    enum Generic<'a, E, T> {
        #[transient(delegate)]
        Inner(E),
        #[transient(delegate)]
        Nested(Box<Generic<'a, E, T>>),
        Other(&'a T),
    }
    #[derive(Transient)]
    enum Never {}

    assert_eq!(answers(Unmarked), (false, None, false, Outcome::Success, "Unmarked"));
    assert_eq!(answers(Coded { code: 1 }), (true, None, false, Outcome::Failure, "Coded"));
    assert!(Generic::<_, ()>::Nested(Box::new(Generic::Inner(Fault::Down))).is_transient());
    assert!(!Generic::<Never, _>::Other(&1).is_transient());
}

#[test]
fn delegate_finds_snafus_source() {
    #[derive(Debug, snafu::Snafu, Transient)]
    enum Outer {
        #[transient(delegate)]
        Marked {
            path: String,
            #[snafu(source)]
            error: Fault,
        },
        #[transient(delegate)]
        Boxed {
            #[snafu(source(false))]
            source: String,
            #[snafu(source(from(Fault, Box::new)))]
            cause: Box<Fault>,
        },
    }
    let busy = || Fault::Busy(secs(1));
    assert_eq!(answers(Outer::Marked { path: String::new(), error: busy() }), answers(busy()));
    let boxed = Outer::Boxed { source: String::new(), cause: Box::new(busy()) };
    assert_eq!(answers(boxed), answers(busy()));
}

#[test]
fn delegate_can_name_its_field() {
    #[derive(Transient)]
    enum Outer {
        #[transient(delegate = last)]
        Named { source: Fault, last: Fault },
        #[transient(delegate = 1)]
        Tuple(Fault, Fault),
    }
    let named = Outer::Named { source: Fault::Rejected, last: Fault::Down };
    assert_eq!(answers(named), answers(Fault::Down));
    assert_eq!(answers(Outer::Tuple(Fault::Rejected, Fault::Refused)), answers(Fault::Refused));
}

#[test]
fn an_optional_delegate_answers_if_it_is_there() {
    #[derive(Transient)]
    enum Outer<E> {
        #[transient(delegate)]
        Plain(Option<E>),
        #[transient(delegate, when = *status >= 500)]
        Overruled { status: u16, source: Option<Box<Fault>> },
    }
    assert_eq!(answers(Outer::Plain(Some(Fault::Busy(secs(1))))), answers(Fault::Busy(secs(1))));
    assert_eq!(answers(Outer::Plain(Some(Fault::Rejected))), answers(Fault::Rejected));
    assert_eq!(
        answers(Outer::<Fault>::Plain(None)),
        (false, None, false, Outcome::Ignore, "Plain")
    );
    assert_eq!(
        answers(Outer::<Fault>::Overruled { status: 503, source: None }),
        (true, None, false, Outcome::Failure, "Overruled")
    );
}

#[tokio::test(start_paused = true)]
async fn a_client_that_retries_by_itself_is_not_retried_again() {
    #[derive(Transient)]
    #[transient(already_retried)]
    struct Exhausted;

    #[resilience_core::resilient(retries = 3)]
    async fn call(calls: &mut u32) -> Result<(), Exhausted> {
        *calls += 1;
        Err(Exhausted)
    }

    let (env, mut calls) = (resilience_core::test_util::isolate(), 0);
    assert!(call(&mut calls).await.is_err_and(|error| error.is_transient()));
    let gave_up = vec![resilience_core::GiveUpReason::NestedGaveUp];
    assert_eq!((calls, resilience_tests::give_ups(&env)), (1, gave_up));
}
