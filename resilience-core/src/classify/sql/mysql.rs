//! The errors of MySQL and MariaDB.

use super::fault::Fault;

/// The number goes first, because the SQLSTATE is HY000 for most of what matters here. A message
/// is searched only for words that its translations keep.
pub(super) fn fault(number: u16, state: &str, message: &str) -> Fault {
    match number {
        // 3101 is how Group Replication rolls back the later of two commits.
        1020 | 3101 => Fault::Conflict("serialization_failure"),
        1213 => Fault::Conflict("deadlock"),
        1205 | 3572 => Fault::Conflict("locked"),
        // A prepared statement that the server has dropped, or a table that has been altered.
        1243 | 1412 | 1615 => Fault::Conflict("stale_statement"),
        1040 | 1135 | 1203 | 1226 => Fault::Unavailable("too_many_connections"),
        // A Galera node that is not part of its cluster. Otherwise this is "unknown command".
        1047 if message.contains("WSREP") => Fault::Unavailable("starting_up"),
        // MariaDB's 4031 is a missing trigger, and MySQL's a session closed for idling.
        4031 if message.contains("trigger") => Fault::Rejected,
        // A shutdown, a network error, a killed session, or a proxy that lost its server.
        1053 | 1080 | 1152 | 1154..=1161 | 1927 | 2006 | 2013 | 4031 => Fault::Lost,
        // It names the option that forbids the statement, which need not be `--read-only`.
        1290 if message.contains("--") && !message.contains("read-only") => Fault::Unknown,
        1290 | 1792 | 1836 => Fault::ReadOnly,
        1317 | 1969 | 3024 => Fault::Cancelled,
        1021 | 1026 | 1030 | 1037 | 1041 | 1114 | 1194 | 1637 => Fault::Broken,
        1180 => Fault::Undecided,
        // Bad values and failed checks, whose SQLSTATE does not say so.
        1265 | 1364 | 1366 | 3819 => Fault::Violation,
        _ => Fault::of_class(state),
    }
}
