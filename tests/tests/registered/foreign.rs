//! Rules for types that the library knows nothing of.

use std::error::Error;
use std::io;
use std::panic::catch_unwind;

use resilience_core::{Outcome, Policy, Transient, register_transient, resilient, test_util};
use resilience_tests::{Fault, Script, secs, waits};

use crate::{Boxed, Unknown};

#[derive(Debug, thiserror::Error)]
#[error("code {0}")]
struct Code(u16);
register_transient!(Code, |error| error.0 >= 500);

/// It hides its cause from the source chain.
#[derive(Debug, thiserror::Error)]
#[error("sdk")]
struct Sdk(Fault);
register_transient!(Sdk, |error| &error.0);

#[test]
fn a_rule_is_found_inside_any_container() {
    let busy = || Sdk(Fault::Busy(secs(7)));
    let containers: [Box<dyn Transient>; 6] = [
        Box::new(Boxed::from(busy())),
        Box::new(io::Error::other(busy())),
        Box::new(anyhow::Error::new(busy()).context("loading")),
        Box::new(anyhow::Error::from_boxed(busy().into())),
        Box::new(eyre::Report::new(busy()).wrap_err("loading")),
        Box::new(Boxed::from(Unknown(io::Error::other(busy()).into()))),
    ];
    for error in containers {
        assert!(error.is_transient() && error.had_no_effect());
        assert_eq!((error.retry_after(), error.label()), (Some(secs(7)), "Busy"));
    }
    assert_eq!(Boxed::from(Sdk(Fault::Rejected)).breaker_outcome(), Outcome::Success);
}

#[test]
fn a_derived_error_asks_the_rule_for_its_field() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("outer")]
    enum Outer {
        Unmarked(#[from] Sdk),
        Pointed(#[source] Box<Sdk>),
        #[transient(delegate)]
        Marked(Sdk),
        #[transient(delegate)]
        Shared(Option<std::sync::Arc<Sdk>>),
    }
    let busy = || Sdk(Fault::Busy(secs(7)));
    for error in [
        Outer::Unmarked(busy()),
        Outer::Pointed(busy().into()),
        Outer::Marked(busy()),
        Outer::Shared(Some(busy().into())),
    ] {
        assert_eq!((error.is_transient(), error.retry_after()), (true, Some(secs(7))), "{error:?}");
    }
}

#[test]
fn a_bool_proves_neither_health_nor_lack_of_effect() {
    for (code, transient, outcome) in [(503, true, Outcome::Failure), (404, false, Outcome::Ignore)]
    {
        let error = Boxed::from(Code(code));
        assert_eq!((error.is_transient(), error.breaker_outcome()), (transient, outcome));
        assert_eq!((error.had_no_effect(), error.label()), (false, "Code"));
    }
}

#[test]
fn none_leaves_the_answer_to_the_source_and_a_bool_keeps_its_hint() {
    #[derive(Debug, thiserror::Error)]
    #[error("outer")]
    struct Outer(Option<bool>, #[source] Fault);
    fn rule(error: &Outer) -> Option<bool> {
        error.0
    }
    register_transient!(Outer, rule);

    assert!(Boxed::from(Outer(None, Fault::Down)).is_transient());
    assert!(!Boxed::from(Outer(None, Fault::Rejected)).is_transient());
    assert!(!Boxed::from(Outer(Some(false), Fault::Down)).is_transient());
    assert_eq!(Boxed::from(Outer(Some(true), Fault::Busy(secs(2)))).retry_after(), Some(secs(2)));
}

#[test]
fn two_rules_give_the_safer_answers_in_either_order() {
    #[derive(Debug, thiserror::Error)]
    #[error("twice")]
    struct Twice(Fault, Fault);
    register_transient!(Twice, |error| error.0.clone());
    register_transient!(Twice, |error| error.1.clone());

    let both = |a: Fault, b: Fault| {
        let [one, other] = [Twice(a.clone(), b.clone()), Twice(b, a)].map(Boxed::from).map(|e| {
            (e.is_transient(), e.had_no_effect(), e.retry_after(), e.breaker_outcome(), e.label())
        });
        assert_eq!(one, other);
        one
    };
    let (short, long) = (Fault::Busy(secs(1)), Fault::Busy(secs(9)));
    assert_eq!(both(short.clone(), long), (true, true, Some(secs(9)), Outcome::Failure, "Busy"));
    assert_eq!(both(short, Fault::Down), (true, false, Some(secs(1)), Outcome::Failure, "Busy"));
    assert_eq!(both(Fault::Down, Fault::Rejected), (false, false, None, Outcome::Ignore, "Down"));
}

#[test]
fn a_rule_that_panicked_still_holds() {
    #[derive(Debug, thiserror::Error)]
    #[error("fragile")]
    struct Fragile(Option<bool>);
    register_transient!(Fragile, |error| error.0.unwrap());

    catch_unwind(|| Boxed::from(Fragile(None)).is_transient()).unwrap_err();
    assert!(Boxed::from(Fragile(Some(true))).is_transient());
}

#[tokio::test(start_paused = true)]
async fn the_hint_reaches_every_kind_of_call() {
    #[derive(Debug, Transient)]
    enum Own {
        #[transient(delegate)]
        Other(Boxed),
    }

    #[resilient]
    async fn erased(script: &Script) -> anyhow::Result<()> {
        Ok(script.call().map_err(Sdk)?)
    }
    #[resilient]
    async fn delegated(script: &Script) -> Result<(), Own> {
        script.call().map_err(|fault| Own::Other(Sdk(fault).into()))
    }
    #[resilient(retry_if = |error| <dyn Error>::is_transient(error))]
    async fn bare(script: &Script) -> Result<(), Sdk>
    where
        Sdk: 'static,
    {
        script.call().map_err(Sdk)
    }

    let env = test_util::isolate();
    let script = || Script::new([Fault::Busy(secs(20))]);
    erased(&script()).await.unwrap();
    delegated(&script()).await.unwrap();
    bare(&script()).await.unwrap();
    let last = script();
    let policy = Policy::new();
    let run = policy.run(|| async { last.call().map_err(Sdk) }).retry_if(|_| true);
    run.into_error(|error| Sdk(error.into())).await.unwrap();
    assert_eq!(waits(&env).iter().filter(|wait| **wait >= secs(20)).count(), 4);
}
