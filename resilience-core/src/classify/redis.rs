//! The errors of redis 1.

use std::error::Error as StdError;
use std::io;
use std::sync::Arc;

use redis::{ErrorKind, RedisError, ServerError, ServerErrorKind};

use super::transient::{Outcome, Verdict, transient_by};
use crate::report::error::Error;

const ANSWERED: Verdict = Verdict::permanent("redis");
const UNPLACED: Verdict = ANSWERED.counting_as(Outcome::Ignore);
const AUTHENTICATION: Verdict = Verdict::permanent("authentication").counting_as(Outcome::Ignore);

/// How a server turns a command away before it runs it: the code, some of the words, and a label.
/// A script can reply with any code after a write, so only the words prove that there was none.
const REFUSALS: [(&str, &str, &str); 9] = [
    ("LOADING", "is loading the dataset in memory", "loading"),
    ("BUSY", "is busy running a", "busy"),
    ("READONLY", "You can't write against a read only replica", "read_only"),
    ("MASTERDOWN", "Link with MASTER is down", "master_down"),
    ("NOREPLICAS", "Not enough good replicas to write", "no_replicas"),
    ("OOM", "when used memory > 'maxmemory'", "out_of_memory"),
    ("TRYAGAIN", "Multiple keys request during rehashing of slot", "try_again"),
    ("CLUSTERDOWN", "The cluster is down", "cluster_down"),
    ("CLUSTERDOWN", "Hash slot not served", "cluster_down"),
];

/// The refusals that prove nothing, since their error may stand for more than one command.
///
/// A full server still runs writes that free memory, and a refusal inside one reply of a pipeline
/// looks like that of a lone command. The cluster client splits a command between nodes, tries
/// again after a lost reply, and reports only its last error.
const PARTIAL: [&str; 3] = ["OOM", "TRYAGAIN", "CLUSTERDOWN"];

/// How an `ERR` starts where a healthy server found fault with the command. Proxies use the same
/// code for their outages.
const MISTAKES: [&str; 9] = [
    "unknown command",
    "unknown subcommand",
    "wrong number of arguments",
    "syntax error",
    "value is ",
    "invalid expire time",
    "increment or decrement would overflow",
    "index out of range",
    "no such key",
];

/// How the client words a reply to `EXEC` that is no list of results.
const EXEC_FAILED: &str = "Invalid response when parsing multi response";

fn of_reply(code: &str, detail: &str) -> Verdict {
    match failed_in_script(detail).filter(|_| code == "ERR") {
        Some((code, detail)) => Verdict { no_effect: false, ..of_code(code, detail) },
        None => of_code(code, detail),
    }
}

/// The code and words of a command that failed in a script. Before version 7, Redis puts them at
/// the end of an `ERR`: `… (call to f_…): @user_script:1: @user_script: 1: -READONLY You can't …`.
fn failed_in_script(detail: &str) -> Option<(&str, &str)> {
    let (_, line_and_reply) =
        detail.strip_prefix("Error running script")?.rsplit_once("@user_script:")?;
    let (_, reply) = line_and_reply.split_once(": ")?;
    reply.trim_start_matches('-').split_once(' ')
}

fn of_code(code: &str, detail: &str) -> Verdict {
    let mut refusals = REFUSALS.iter().filter(|refusal| refusal.0 == code).peekable();
    if let Some(&&(.., label)) = refusals.peek() {
        // The server appends the place where a script failed.
        let in_script = detail.contains(" script: ") || detail.contains("@user_");
        let no_effect = !in_script
            && !PARTIAL.contains(&code)
            && refusals.any(|(_, words, _)| detail.contains(words));
        return Verdict { no_effect, ..Verdict::transient(label) };
    }
    match code {
        "ERR" if detail.starts_with("max number of clients") => {
            Verdict::transient("too_many_connections").without_effect()
        }
        "ERR" if MISTAKES.iter().any(|start| detail.starts_with(start)) => ANSWERED,
        // A failover ended a blocking command, which for `WAIT` follows a write.
        "UNBLOCKED" if detail.contains("instance state changed") => Verdict::transient("unblocked"),
        // It cannot save to its disk.
        "MISCONF" => Verdict::permanent("server_fault").counting_as(Outcome::Failure),
        "NOAUTH" | "WRONGPASS" => AUTHENTICATION,
        "WRONGTYPE" | "NOSCRIPT" | "NOPERM" | "NOGROUP" | "NOTBUSY" | "BUSYKEY" | "BUSYGROUP"
        | "CROSSSLOT" => ANSWERED,
        _ => UNPLACED,
    }
}

fn of_server(error: &ServerError) -> Verdict {
    let detail = error.details().unwrap_or_default();
    let cause = detail.strip_prefix("Transaction discarded because of: ");
    match cause.and_then(|cause| cause.split_once(' ')) {
        Some((code, detail)) if error.code() == "EXECABORT" => of_reply(code, detail),
        _ => of_reply(error.code(), detail),
    }
}

/// The failed commands of a pipeline or a transaction. The others may have run.
fn of_batch(errors: &[(usize, ServerError)]) -> Verdict {
    // This one only repeats that there were others.
    let is_echo = |error: &ServerError| {
        error.code() == "EXECABORT"
            && error.details().is_some_and(|d| d.contains("previous errors"))
    };
    let verdicts = errors.iter().filter(|(_, error)| !is_echo(error)).map(|(_, e)| of_server(e));
    // A permanent error decides the retry, and only a batch of proper answers shows health.
    let merged = verdicts.reduce(|a, b| Verdict {
        outcome: match (a.outcome, b.outcome) {
            (Outcome::Failure, _) | (_, Outcome::Failure) => Outcome::Failure,
            (Outcome::Success, other) => other,
            _ => Outcome::Ignore,
        },
        ..if a.transient && !b.transient { b } else { a }
    });
    Verdict { no_effect: false, ..merged.unwrap_or(UNPLACED) }
}

fn of_io(error: &RedisError) -> Verdict {
    let Some(source) = error.source() else {
        // The cluster client and native-tls keep only the text of a cause.
        let text = error.to_string();
        return if text.contains("authentication failed") || text.contains("WRONGPASS") {
            AUTHENTICATION
        } else if text.starts_with("SSL Handshake error") {
            UNPLACED
        } else {
            Verdict::transient("connection_lost")
        };
    };
    // The source is the `Arc` itself, whose own source skips the error inside.
    let shared = source.downcast_ref::<Arc<dyn StdError + Send + Sync>>();
    match shared.map_or(source, |shared| &**shared).downcast_ref::<io::Error>() {
        // A server that stops removes its Unix socket. Any missing file in the body looks the
        // same after a `?`, so this proves nothing about effects.
        Some(io) if io.kind() == io::ErrorKind::NotFound && io.get_ref().is_none() => {
            Verdict::transient("no_socket")
        }
        // This finds our own error inside, too.
        Some(io) => match Verdict::of(io) {
            verdict if verdict.transient => verdict,
            verdict => verdict.counting_as(Outcome::Ignore),
        },
        None => UNPLACED,
    }
}

fn classify(error: &RedisError) -> Verdict {
    if let Some(reply) = error.source().and_then(|source| source.downcast_ref()) {
        return of_server(reply);
    }
    if let Some(errors) = error.clone().into_server_errors() {
        return of_batch(&errors);
    }
    let detail = error.detail().unwrap_or_default();
    match error.kind() {
        ErrorKind::Io => of_io(error),
        ErrorKind::AuthenticationFailed => AUTHENTICATION,
        // A refusal of the `SELECT` that opens a connection is passed on without its code.
        ErrorKind::Server(ServerErrorKind::ResponseError) => {
            let refusal = REFUSALS.iter().find(|(_, words, _)| detail.contains(words));
            of_reply(refusal.map_or("ERR", |refusal| refusal.0), detail)
        }
        ErrorKind::Server(_) => of_reply(error.code().unwrap_or_default(), detail),
        ErrorKind::MasterNameNotFoundBySentinel | ErrorKind::NoValidReplicasFoundBySentinel => {
            Verdict::transient("sentinel").without_effect()
        }
        // The other nodes may have run their parts of the command.
        ErrorKind::ClusterConnectionNotFound => Verdict::transient("no_node"),
        // The async client's words for a connection that closed in the middle of a reply.
        ErrorKind::Parse if error.to_string().contains("Unexpected end of input") => {
            Verdict::transient("connection_lost")
        }
        // An atomic pipeline drops the server's reason for refusing its `EXEC`. The commands were
        // accepted just before, so the server's state has changed, as in a failover.
        ErrorKind::UnexpectedReturnType if error.to_string().starts_with(EXEC_FAILED) => {
            Verdict::transient("transaction_refused")
        }
        // A reply of the wrong type has the same kind as bytes that are no reply at all.
        _ => UNPLACED,
    }
}

transient_by!(
    /// A connection that could not be made or was lost, a timeout, and a server that turns
    /// commands away for now are transient. [Redis](crate::guide::redis) in the guide lists them.
    RedisError,
    |error| classify(error)
);

impl From<Error> for RedisError {
    /// Carried as an I/O error.
    fn from(error: Error) -> Self {
        io::Error::from(error).into()
    }
}
