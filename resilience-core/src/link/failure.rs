//! What an error from Redis proves, and what its reader should do about it.

use std::fmt::Display;
use std::io::{self, ErrorKind::*};

use redis::{ErrorKind, RedisError};

use super::address::Address;
use crate::base::text::one_line;

/// Redis gives these in place of running a command, or a script's first write.
const REFUSALS: [&str; 9] = [
    "BUSY",
    "LOADING",
    "MASTERDOWN",
    "MISCONF",
    "NOAUTH",
    "NOPERM",
    "NOREPLICAS",
    "OOM",
    "READONLY",
];

const LOGIN: &str = "; check the user and password in the URL";
const ACL: &str = "; allow it in the user's ACL";
/// By their words, since an error inside a script or a handshake loses its code.
const CAUSES: [(&str, io::ErrorKind, &str); 16] = [
    ("NOAUTH", PermissionDenied, LOGIN),
    ("WRONGPASS", PermissionDenied, LOGIN),
    ("NOPERM", PermissionDenied, ACL),
    ("user executing the script", PermissionDenied, ACL),
    ("ACL failure", PermissionDenied, ACL),
    ("OOM", OutOfMemory, "; raise its `maxmemory`"),
    ("read only replica", InvalidInput, "; give the primary's URL, or a `redis+sentinel://` one"),
    (
        "unknown command 'EVAL'",
        InvalidInput,
        "; it must run scripts, and a Sentinel needs a `redis+sentinel://` URL",
    ),
    ("unknown command 'SENTINEL'", InvalidInput, "; it is no Sentinel, so give a `redis://` URL"),
    ("reset by peer", Other, "; if this port speaks TLS, give a `rediss://` URL"),
    ("unknown command", InvalidInput, ""),
    ("switch database", InvalidInput, "; name one that it has"),
    ("No such master", InvalidInput, "; check the name after the Sentinels in the URL"),
    (
        "certificate",
        InvalidInput,
        "; it must be trusted here, as through `SSL_CERT_FILE`, and valid for each address that Redis announces",
    ),
    (
        "No nodes found",
        Other,
        "; each address that Redis announces must be reachable from here, and with TLS be in its certificate",
    ),
    ("corrupt message", InvalidInput, "; `rediss://` needs a port that speaks TLS"),
];

#[derive(Clone, Debug)]
pub(crate) struct LinkFailure {
    /// It names the server, and has no password.
    pub(crate) message: String,
    /// The command was not sent, or Redis refused it.
    pub(crate) no_effect: bool,
    pub(crate) kind: io::ErrorKind,
}

impl From<LinkFailure> for io::Error {
    fn from(failure: LinkFailure) -> Self {
        Self::new(failure.kind, failure.message)
    }
}

impl LinkFailure {
    pub(super) fn new(address: &Address, kind: io::ErrorKind, problem: impl Display) -> Self {
        let whose = if address.primary.is_some() { "Redis behind the Sentinels" } else { "Redis" };
        Self { message: format!("{whose} at {address}{problem}"), no_effect: false, kind }
    }

    pub(super) fn silent(address: &Address) -> Self {
        Self::new(address, TimedOut, " did not answer in time")
    }

    pub(super) fn of(error: &RedisError, address: &Address) -> Self {
        let mut text = error.to_string();
        // A server that does not know `AUTH` or `HELLO` quotes the arguments.
        text.truncate(text.find(", with args").unwrap_or(text.len()));
        let code = error.code().unwrap_or_default();
        let (kind, fix) = match CAUSES
            .iter()
            .find(|(words, ..)| code == *words || text.contains(words))
        {
            Some((_, kind, fix)) => (*kind, *fix),
            None if error.kind() == ErrorKind::AuthenticationFailed => (PermissionDenied, LOGIN),
            None if error.kind() == ErrorKind::InvalidClientConfig => (InvalidInput, ""),
            None if error.is_timeout() => (TimedOut, ""),
            None if error.is_connection_refusal() => (ConnectionRefused, ""),
            None => (Other, ""),
        };
        // Hiding a short one would garble other words, and so give it away.
        let passwords = address.passwords().filter(|password| password.len() > 4);
        let text = passwords.fold(text, |text, password| text.replace(password, "***"));
        let failure = Self::new(address, kind, format_args!(": {}{fix}", one_line(&text, 300)));
        Self { no_effect: REFUSALS.contains(&code), ..failure }
    }
}
