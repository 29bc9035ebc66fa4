//! The errors of PostgreSQL, and of the poolers in front of it.

use super::fault::Fault;
use crate::classify::verdict::Verdict;

/// `routine` starts with the name of the server's function that raised the error. Unlike the
/// message, that is never translated.
pub(super) fn fault(state: &str, message: &str, routine: &str) -> Fault {
    match state {
        "40001" => Fault::Conflict("serialization_failure"),
        "40P01" => Fault::Conflict("deadlock"),
        "55P03" => Fault::Conflict("locked"),
        "26000" => STALE,
        "0A000"
            if routine.starts_with("RevalidateCachedQuery")
                || message.starts_with("cached plan must not") =>
        {
            STALE
        }
        "53300" => TOO_MANY,
        "57P03" => STARTING_UP,
        "55000" if message.ends_with("is not currently accepting connections") => STARTING_UP,
        // A connection exception, a shutdown or crash, or a session closed for idling.
        "08000" | "08001" | "08003" | "08006" | "57P01" | "57P02" | "57P05" | "25P03" => {
            Fault::Lost
        }
        "08P01" | "XX000" => of_pooler(message),
        "25006" => Fault::ReadOnly,
        "57014" | "25P04" => Fault::Cancelled,
        "53000" | "53100" | "53200" | "58000" | "58030" | "XX001" | "XX002" => Fault::Broken,
        "08007" | "40003" => Fault::Undecided,
        "40002" => Fault::Violation,
        _ => Fault::of_class(state),
    }
}

/// A procedure or a `DO` block may have committed before it failed. The error's context names the
/// language of each routine that was running, but does not tell those from a function or a trigger.
pub(super) fn in_context(verdict: Verdict, context: &str) -> Verdict {
    Verdict { no_effect: verdict.no_effect && !context.contains("PL/"), ..verdict }
}

const STALE: Fault = Fault::Conflict("stale_statement");
const TOO_MANY: Fault = Fault::Unavailable("too_many_connections");
const STARTING_UP: Fault = Fault::Unavailable("starting_up");
const NO_SERVER: Fault = Fault::Unavailable("pooler");

/// How each message starts, in lower case. Those that are `Unavailable` go only to a client that is
/// logging in or waiting for a server, so its statement was never passed on.
const POOLERS: &[(&str, Fault)] = &[
    // Supavisor
    ("max client connections reached", TOO_MANY),
    ("max clients reached", TOO_MANY),
    ("maxclientsinsessionmode", TOO_MANY),
    ("unable to check out", NO_SERVER),
    // Neon
    ("couldn't connect to compute node", NO_SERVER),
    ("failed to acquire permit to connect", TOO_MANY),
    // PgBouncer
    ("server login has been failing", NO_SERVER),
    ("pgbouncer cannot connect to server", NO_SERVER),
    ("query_wait_timeout", NO_SERVER),
    ("client_login_timeout", NO_SERVER),
    ("bouncer resources exhaustion", NO_SERVER),
    ("no memory for pool", NO_SERVER),
    ("no more connections allowed", TOO_MANY),
    ("client connections exceeded", TOO_MANY),
    // PostgreSQL's reasons to refuse a login, which are passed on without their codes.
    ("the database system is ", STARTING_UP),
    ("sorry, too many clients already", TOO_MANY),
    ("remaining connection slots are reserved", TOO_MANY),
    ("too many connections for ", TOO_MANY),
    ("server conn crashed?", Fault::Lost),
    ("server shutting down", Fault::Lost),
    ("pooler is shutting down", Fault::Lost),
    ("database configuration changed", Fault::Lost),
    ("connect string changed", Fault::Lost),
    ("client_idle_timeout", Fault::Lost),
    ("idle transaction timeout", Fault::Lost),
    ("suspend_timeout", Fault::Lost),
    // With an underscore the time ran out in the queue, and with a space on the server.
    ("query_timeout", Fault::Lost),
    ("query timeout", Fault::Cancelled),
];

/// A pooler gives one code to an outage and a bad password alike, so only the message tells them
/// apart. It is matched from its start, since the rest may quote a name that the client chose.
fn of_pooler(message: &str) -> Fault {
    // Supavisor may put a code of its own first, as in "(EMAXCONN) max client connections reached".
    let coded = message.strip_prefix("(E").and_then(|rest| rest.split_once(") "));
    let message = coded.map_or(message, |(_, words)| words).to_ascii_lowercase();
    // Also as the cause that follows "server login has been failing".
    if message.contains("authentication failed") {
        return Fault::Unknown;
    }
    if message.starts_with("database \"") && message.ends_with("\" is disabled") {
        return NO_SERVER;
    }
    let known = POOLERS.iter().find(|(start, _)| message.starts_with(start));
    known.map_or(Fault::Unknown, |(_, fault)| *fault)
}
