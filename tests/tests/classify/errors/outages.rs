//! Failures of the network and time limits of other crates.

use std::convert::Infallible;
use std::error::Error;
use std::future::pending;
use std::io::{self, ErrorKind::*};
use std::net::{SocketAddr, ToSocketAddrs};

use resilience_core::{Outcome, Transient};
use resilience_tests::secs;
use tower::ServiceExt;

type Boxed = Box<dyn Error + Send + Sync>;

#[track_caller]
fn assert_outage(error: &impl Transient, label: &str, no_effect: bool) {
    assert_eq!(
        (error.label(), error.is_transient(), error.had_no_effect(), error.breaker_outcome()),
        (label, true, no_effect, Outcome::Failure)
    );
}

#[tokio::test]
async fn a_failed_name_lookup_had_no_effect() {
    // DNS cannot carry a label this long, so no query is sent.
    let lookup = || ("a".repeat(64) + ".invalid", 80).to_socket_addrs().unwrap_err();
    assert_outage(&lookup(), "name_lookup", true);
    assert_outage(&anyhow::Error::new(lookup()).context("connecting"), "name_lookup", true);
    assert_outage(&io::Error::other(lookup()), "name_lookup", true);

    let nowhere: &[SocketAddr] = &[];
    assert_outage(&std::net::TcpStream::connect(nowhere).unwrap_err(), "name_lookup", true);
    assert_outage(&tokio::net::TcpStream::connect(nowhere).await.unwrap_err(), "name_lookup", true);

    // The same words may be a server's account of what went wrong after a write.
    let quoted = io::Error::other(lookup().to_string());
    assert!(!quoted.is_transient() && !quoted.had_no_effect());
}

#[test]
fn only_a_failure_that_precedes_a_connection_had_no_effect() {
    assert_outage(&io::Error::from(AddrNotAvailable), "no_address", cfg!(target_os = "linux"));
    assert_outage(&io::Error::from(NetworkDown), "unreachable", false);
    assert_outage(&io::Error::from(NotConnected), "not_connected", false);
    assert_outage(&io::Error::from(WouldBlock), "timed_out", false);
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[test]
fn a_host_that_is_down_is_unreachable() {
    const EHOSTDOWN: i32 = 112;
    assert_outage(&io::Error::from_raw_os_error(EHOSTDOWN), "unreachable", false);
}

#[test]
fn a_kind_that_may_hide_an_outage_is_no_success() {
    let unnamed = io::Error::from_raw_os_error(i32::MAX).kind();
    for kind in [NotFound, PermissionDenied, InvalidData, StorageFull, AddrInUse, Other, unnamed] {
        let error = io::Error::from(kind);
        assert_eq!((error.is_transient(), error.breaker_outcome()), (false, Outcome::Ignore));
    }
    assert_eq!(io::Error::from(AlreadyExists).breaker_outcome(), Outcome::Success);
}

#[tokio::test(start_paused = true)]
async fn the_timeouts_of_other_crates_are_transient() {
    let tokio = || async { tokio::time::timeout(secs(1), pending::<()>()).await.unwrap_err() };
    assert_outage(&anyhow::Error::new(tokio().await).context("loading"), "timed_out", false);
    assert_outage(&Boxed::from(tokio().await), "timed_out", false);
    assert_outage(&io::Error::other(tokio().await), "timed_out", false);

    let stuck = tower::service_fn(|()| pending::<Result<(), Infallible>>());
    let tower = tower::timeout::Timeout::new(stuck, secs(1)).oneshot(()).await.unwrap_err();
    assert_outage(&tower, "timed_out", false);
    assert_outage(&Boxed::from(tonic::TimeoutExpired(())), "timed_out", false);
}

#[cfg(target_os = "linux")]
#[test]
fn a_program_that_is_still_being_written_did_not_start() {
    use std::os::unix::fs::OpenOptionsExt;

    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("program");
    let _writer =
        std::fs::File::options().write(true).create_new(true).mode(0o700).open(&path).unwrap();
    let error = std::process::Command::new(&path).status().unwrap_err();
    assert_eq!(error.kind(), ExecutableFileBusy);
    assert!(error.is_transient() && error.had_no_effect());
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[test]
fn a_shortage_on_this_machine_passes_and_is_not_the_dependencys_fault() {
    // ENOMEM, EBUSY, ENFILE, EMFILE, ENOLCK and ENOBUFS.
    for error in [12, 16, 23, 24, 37, 105].map(io::Error::from_raw_os_error) {
        let answers = (error.is_transient(), error.had_no_effect(), error.breaker_outcome());
        assert_eq!(answers, (true, false, Outcome::Ignore), "{error}");
    }
    let too_large = Vec::<u8>::new().try_reserve(usize::MAX).unwrap_err();
    assert!(!io::Error::from(too_large).is_transient());
}
