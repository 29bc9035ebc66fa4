use std::error::Error;
use std::io::{self, ErrorKind::*};

use anyhow::Context;
use resilience_core::{Outcome, Transient, register_transient, resilient};
use resilience_tests::{Fault, Script, secs};

type Boxed = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[error("unknown")]
struct Unknown(#[source] Boxed);

#[test]
fn io_errors_go_by_their_kind() {
    let lost =
        [ConnectionReset, ConnectionAborted, BrokenPipe, TimedOut, Interrupted, UnexpectedEof];
    for kind in lost.into_iter().chain([HostUnreachable, NetworkUnreachable, ConnectionRefused]) {
        let error = io::Error::from(kind);
        assert!(error.is_transient(), "{kind}");
        assert_eq!(error.had_no_effect(), kind == ConnectionRefused);
    }
    for kind in [NotFound, PermissionDenied, InvalidData, Other] {
        assert!(!io::Error::from(kind).is_transient(), "{kind}");
    }
}

#[test]
fn a_known_error_inside_an_io_error_decides() {
    assert_eq!(io::Error::other(Fault::Busy(secs(1))).retry_after(), Some(secs(1)));
    assert!(!io::Error::new(TimedOut, Fault::Rejected).is_transient());
    assert!(io::Error::new(TimedOut, "plain text").is_transient());
    let reset = Unknown(io::Error::from(ConnectionReset).into());
    assert!(io::Error::other(io::Error::other(reset)).is_transient());
}

#[test]
fn the_first_known_error_in_a_chain_decides() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error("final")]
    #[permanent]
    struct Final(#[source] Fault);

    let deep: Boxed = Unknown(Unknown(Fault::Refused.into()).into()).into();
    assert_eq!((deep.is_transient(), deep.had_no_effect(), deep.label()), (true, true, "Refused"));
    assert!(!Boxed::from(Final(Fault::Down)).is_transient());
    assert!(anyhow::Error::new(Fault::Down).context("while loading").is_transient());
    assert!(anyhow::Error::from_boxed(Fault::Down.into()).context("while loading").is_transient());
}

#[test]
fn an_unknown_error_is_permanent_and_ignored() {
    let error = anyhow::anyhow!("text");
    assert!(!error.is_transient());
    assert_eq!((error.breaker_outcome(), error.label()), (Outcome::Ignore, "unrecognised"));
}

#[test]
fn a_chain_that_loops_ends() {
    #[derive(Debug)]
    struct Cycle;
    impl std::fmt::Display for Cycle {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("cycle")
        }
    }
    impl Error for Cycle {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(self)
        }
    }
    assert_eq!(Boxed::from(Cycle).label(), "unrecognised");
}

#[test]
fn a_hand_written_impl_can_be_registered() {
    #[derive(Debug, thiserror::Error)]
    #[error("manual")]
    struct Manual;
    impl Transient for Manual {
        fn is_transient(&self) -> bool {
            true
        }
    }
    register_transient!(Manual);

    let error = anyhow::Error::new(Manual);
    assert_eq!((error.is_transient(), error.label()), (true, "Manual"));
}

#[tokio::test(start_paused = true)]
async fn functions_may_return_erased_errors() {
    #[resilient(timeout = "1s")]
    async fn with_anyhow(script: &Script) -> anyhow::Result<()> {
        script.call().context("calling")
    }
    #[resilient(timeout = "1s")]
    async fn with_box(script: &Script) -> Result<(), Box<dyn Error>> {
        Ok(script.call()?)
    }
    let script = Script::new([Fault::Down, Fault::Rejected, Fault::Down]);
    with_anyhow(&script).await.unwrap_err();
    assert_eq!(script.calls(), 2);
    with_box(&script).await.unwrap();
    assert_eq!(script.calls(), 4);
}

#[test]
fn a_transparent_wrapper_hides_a_known_error_unless_it_delegates() {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Hiding(Fault);

    #[derive(Debug, thiserror::Error, Transient)]
    #[error(transparent)]
    #[transient(delegate)]
    struct Delegating(Fault);

    assert_eq!(anyhow::Error::new(Hiding(Fault::Down)).label(), "unrecognised");
    assert!(anyhow::Error::new(Delegating(Fault::Down)).is_transient());
}

#[test]
fn a_refusal_inside_an_unknown_error_proves_nothing() {
    #[derive(Debug, thiserror::Error)]
    #[error("a client that follows redirects")]
    struct Unknown(#[source] std::io::Error);

    let refused = || std::io::Error::from(std::io::ErrorKind::ConnectionRefused);
    let wrapped = anyhow::Error::new(Unknown(refused())).context("paying");
    assert!(wrapped.is_transient() && !wrapped.had_no_effect());
    assert!(anyhow::Error::new(refused()).context("connecting").context("paying").had_no_effect());
}

#[tokio::test(start_paused = true)]
async fn eyre_keeps_every_answer_as_anyhow_does() {
    #[resilient(timeout = "1s")]
    async fn load(script: &Script) -> eyre::Result<()> {
        eyre::WrapErr::wrap_err(script.call(), "loading")
    }
    #[resilient(retry_if = |_| true)]
    async fn generic<E: 'static>(op: &impl Fn() -> Result<(), E>) -> Result<(), E> {
        op()
    }

    let env = resilience_core::test_util::isolate();
    load(&Script::new([Fault::Busy(secs(20))])).await.unwrap();
    let script = Script::new([Fault::Busy(secs(20))]);
    generic(&|| script.call().map_err(eyre::Report::new)).await.unwrap();
    assert_eq!(resilience_tests::waits(&env).iter().filter(|wait| **wait >= secs(20)).count(), 2);

    let refused = || io::Error::from(ConnectionRefused);
    assert!(eyre::Report::new(refused()).wrap_err("connecting").had_no_effect());
    assert!(!eyre::Report::new(Unknown(refused().into())).had_no_effect());
    let boxed = Boxed::from(Fault::Down);
    assert!(eyre::eyre!(boxed).wrap_err("loading").is_transient());
    assert_eq!(eyre::eyre!("text").label(), "unrecognised");
}
