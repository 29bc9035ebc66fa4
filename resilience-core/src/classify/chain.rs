//! Walks an error's sources, and reads the kinds of `io::Error` found there.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};

use super::transient::{Class, Outcome, Verdict};

pub(crate) type ErrorLink<'a> = &'a (dyn StdError + 'static);

/// A chain that loops must not hang its caller.
const MAX_DEPTH: usize = 64;

/// An error and its sources, including what an `io::Error` wraps, which its `source()` skips.
pub(crate) fn links(first: ErrorLink<'_>) -> impl Iterator<Item = ErrorLink<'_>> {
    std::iter::successors(Some(first), |&link| {
        match link.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped as ErrorLink<'_>),
            None => link.source(),
        }
    })
    .take(MAX_DEPTH)
}

/// What an `io::Error` says by itself, whatever it wraps.
pub(crate) fn of_io(error: &io::Error) -> Verdict {
    if is_failed_lookup(error) {
        Verdict::transient("name_lookup").without_effect()
    } else if error.raw_os_error().is_some_and(|code| HOST_DOWN.contains(&code)) {
        of_io_kind(ErrorKind::HostUnreachable)
    } else if error.raw_os_error().is_some_and(|code| SHORTAGES.contains(&code)) {
        SHORTAGE
    } else {
        of_io_kind(error.kind())
    }
}

fn of_io_kind(kind: ErrorKind) -> Verdict {
    use ErrorKind::*;

    match kind {
        // Only this cannot happen to a connection that has been made.
        ConnectionRefused => Verdict::transient("connection_refused").without_effect(),
        // On macOS and the BSDs, an open connection gets this when its local address goes away.
        AddrNotAvailable => {
            Verdict { no_effect: cfg!(target_os = "linux"), ..Verdict::transient("no_address") }
        }
        ConnectionReset => Verdict::transient("connection_reset"),
        ConnectionAborted => Verdict::transient("connection_aborted"),
        NotConnected => Verdict::transient("not_connected"),
        BrokenPipe => Verdict::transient("broken_pipe"),
        // On Unix, a socket's own timeout and a Unix socket's full backlog are `WouldBlock`.
        TimedOut | WouldBlock => TIMED_OUT,
        HostUnreachable | NetworkUnreachable | NetworkDown => Verdict::transient("unreachable"),
        Interrupted => Verdict::transient("interrupted"),
        UnexpectedEof => Verdict::transient("unexpected_eof"),
        // The program did not start, or the file did not open for writing.
        ExecutableFileBusy => Verdict { label: "file_busy", ..SHORTAGE.without_effect() },
        ResourceBusy => SHORTAGE,
        // Answers that only a working file system gives.
        AlreadyExists | IsADirectory | NotADirectory | DirectoryNotEmpty => {
            Verdict::permanent("io")
        }
        // `NotFound` may be a stopped server's socket, and `PermissionDenied` a firewall.
        _ => Verdict::permanent("io").counting_as(Outcome::Ignore),
    }
}

pub(crate) const TIMED_OUT: Verdict = Verdict::timeout("timed_out");

/// Our own machine is short of something for now, which says nothing of the dependency.
const SHORTAGE: Verdict =
    Verdict::transient("system_busy").counting_as(Outcome::Ignore).of_class(Class::Local);

/// The system's codes for a lack of descriptors, buffers, memory or locks. std has a kind only for
/// memory, and gives it also to an allocation that could never succeed.
#[cfg(unix)]
const SHORTAGES: &[i32] = &[libc::EMFILE, libc::ENFILE, libc::ENOBUFS, libc::ENOMEM, libc::ENOLCK];
/// Too many open files, no memory (two codes), a file that another process shares or has locked,
/// no system resources, and too many sockets or no buffers for them.
#[cfg(windows)]
const SHORTAGES: &[i32] = &[4, 8, 14, 32, 33, 1450, 10024, 10055];
#[cfg(not(any(unix, windows)))]
const SHORTAGES: &[i32] = &[];

/// The system's codes for a host that is down, to which std gives no kind.
const HOST_DOWN: &[i32] = &[
    #[cfg(unix)]
    libc::EHOSTDOWN,
    #[cfg(any(target_os = "linux", target_os = "android"))]
    libc::ENONET,
    #[cfg(windows)]
    10064,
];

/// std has no kind for this either. It has a code on Windows, and elsewhere only a message.
fn is_failed_lookup(error: &io::Error) -> bool {
    if let Some(code) = error.raw_os_error() {
        // From WSAHOST_NOT_FOUND to WSANO_DATA.
        return cfg!(windows) && (11001..=11004).contains(&code);
    }
    // Code outside std cannot name this kind, so it tells std's message from a quotation of it.
    let uncategorized = io::Error::from_raw_os_error(i32::MAX).kind();
    let start = match error.kind() {
        kind if kind == uncategorized => "failed to lookup address information",
        ErrorKind::InvalidInput => "could not resolve to any address",
        _ => return false,
    };
    error.to_string().starts_with(start)
}
