//! The errors of SQLite.

use super::fault::Fault;

/// An extended code has the primary code in its low byte.
pub(super) fn fault(code: u32) -> Fault {
    match code & 0xFF {
        5 => Fault::Conflict("busy"),
        6 => Fault::Conflict("locked"),
        8 => Fault::ReadOnly,
        9 => Fault::Cancelled,
        // NOMEM, IOERR, CORRUPT, FULL, CANTOPEN and NOTADB.
        7 | 10 | 11 | 13 | 14 | 26 => Fault::Broken,
        19 => Fault::Violation,
        // ERROR, TOOBIG, MISMATCH, AUTH and RANGE.
        1 | 18 | 20 | 23 | 25 => Fault::Rejected,
        _ => Fault::Unknown,
    }
}
