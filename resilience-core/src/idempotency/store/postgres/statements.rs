//! The SQL. Each statement is a transaction by itself, and calls the stored row `r`.
//!
//! Each is sent as one message, with its values in its text. sqlx would prepare it in one exchange
//! and run it in another, between which a pooler may put another statement under its name.
//!
//! In format 1, a running row has an `owner` and a `lease_until`, and a finished row has an `answer`
//! instead. `id`, `format` and `expires_at` mean the same in every format, so a row that has expired
//! is replaced or removed whatever else it holds.

use sqlx::{AssertSqlSafe, RawSql, raw_sql};

use crate::idempotency::store::hex;

/// All that can stand in a statement. None has a character that could end a literal.
pub(super) enum Value<'a> {
    Bytes(&'a [u8]),
    Number(u128),
    Flag(bool),
}

/// Puts the values in the places `$1` to `$9`.
pub(super) fn fill(statement: &str, values: &[Value<'_>]) -> RawSql {
    let mut parts = statement.split('$');
    let mut sql = parts.next().unwrap_or_default().to_owned();
    for (place, rest) in parts.map(|part| part.split_at(1)) {
        sql += &match values[usize::from(place.as_bytes()[0] - b'1')] {
            Value::Bytes(bytes) => format!("decode('{}', 'hex')", hex(bytes)),
            Value::Number(number) => format!("{number}::int8"),
            Value::Flag(flag) => flag.to_string(),
        };
        sql += rest;
    }
    raw_sql(AssertSqlSafe(sql))
}

// Neither test is ever NULL. A row that passes neither is unreadable.
macro_rules! is_running {
    () => {
        "(r.format = 1 AND length(r.fingerprint) = 32 AND r.answer IS NULL
          AND r.lease_until IS NOT NULL AND coalesce(length(r.owner), 0) = 16)"
    };
}

macro_rules! is_finished {
    () => {
        "(r.format = 1 AND length(r.fingerprint) = 32 AND r.answer IS NOT NULL
          AND r.lease_until IS NULL AND r.owner IS NULL)"
    };
}

macro_rules! or_replace_where {
    () => {
        " ON CONFLICT (id) DO UPDATE SET
            expires_at = excluded.expires_at, lease_until = excluded.lease_until,
            format = excluded.format, fingerprint = excluded.fingerprint,
            owner = excluded.owner, answer = excluded.answer
          WHERE "
    };
}

/// Takes the id, the owner, the fingerprint, `lease`, `keep`, `takes_over` and the route. Times are in microseconds.
///
/// `refusal` reads the statement's snapshot, and if it finds a reason nothing is written or locked.
/// Otherwise the insert decides, on the newest row, which the snapshot may not show. If that row
/// refuses too, the statement gives nothing, and must be run again to learn why.
pub(super) const CLAIM: &str = concat!(
    "WITH seen AS (
        SELECT r.answer, CASE
            WHEN NOT (",
    is_running!(),
    " OR ",
    is_finished!(),
    ") THEN 'unreadable'
            WHEN r.fingerprint <> $3 OR (r.lease_until = 'epoch' AND r.owner <> $7) THEN 'mismatch'
            WHEN r.answer IS NOT NULL THEN 'finished'
            WHEN r.owner = $2 OR r.lease_until = 'epoch' THEN NULL
            WHEN r.lease_until > now() THEN 'running'
            WHEN NOT $6 THEN 'lapsed'
        END AS state
        FROM resilience_idempotency r WHERE r.id = $1 AND r.expires_at > now()
    ), refusal AS (
        SELECT state, answer FROM seen WHERE state IS NOT NULL
    ), granted AS (
        INSERT INTO resilience_idempotency AS r (format, id, owner, fingerprint, lease_until, expires_at)
        SELECT 1, $1, $2, $3, now() + $4 * interval '1 microsecond', now() + $5 * interval '1 microsecond'
        WHERE NOT EXISTS (SELECT FROM refusal)",
    or_replace_where!(),
    "(r.expires_at <= now() AND r.owner IS DISTINCT FROM $2) OR (r.expires_at > now() AND ",
    is_running!(),
    " AND r.fingerprint = $3 AND CASE WHEN r.lease_until = 'epoch' THEN r.owner = $7
            ELSE r.owner = $2 OR ($6 AND r.lease_until <= now()) END)
        RETURNING 1
    )
    SELECT state, CASE WHEN state = 'finished' THEN chr(92) || 'x' || encode(answer, 'hex') END FROM refusal
    UNION ALL SELECT CASE WHEN EXISTS (SELECT FROM seen) THEN 'regranted' ELSE 'granted' END, NULL FROM granted"
);

/// Takes the id, the owner, the fingerprint and `lease`.
pub(super) const RENEW: &str = concat!(
    "UPDATE resilience_idempotency r SET lease_until = now() + $4 * interval '1 microsecond'
     WHERE r.id = $1 AND r.owner = $2 AND r.expires_at > now() AND ",
    is_running!()
);

/// Takes the id, the owner, the fingerprint, the answer and `ttl`.
pub(super) const COMPLETE: &str = concat!(
    "INSERT INTO resilience_idempotency AS r (format, id, fingerprint, answer, expires_at)
     VALUES (1, $1, $3, $4, now() + $5 * interval '1 microsecond')",
    or_replace_where!(),
    "r.expires_at <= now() OR (r.owner = $2 AND ",
    is_running!(),
    ")"
);

/// Takes the id, the owner and the fingerprint.
///
/// A `DELETE` would not see a claim whose commit has stalled. This waits for it, and leaves an
/// expired row, which is free to all but a late claim of this owner's.
pub(super) const RELEASE: &str = concat!(
    "INSERT INTO resilience_idempotency AS r (format, id, owner, fingerprint, lease_until, expires_at)
     VALUES (1, $1, $2, $3, 'epoch', 'epoch')",
    or_replace_where!(),
    "r.expires_at <= now() OR (r.owner = $2 AND ",
    is_running!(),
    ")"
);

/// Takes the id, the owner, the fingerprint, `ttl` and the route.
pub(super) const REOPEN: &str = concat!(
    "INSERT INTO resilience_idempotency AS r (format, id, owner, fingerprint, lease_until, expires_at)
     VALUES (1, $1, $5, $3, 'epoch', now() + $4 * interval '1 microsecond')",
    or_replace_where!(),
    "r.expires_at <= now() OR (r.owner = $2 AND ",
    is_running!(),
    ")"
);

/// Takes the most rows to remove. The lock checks each row's newest version, so one that was just
/// claimed again stays, and processes that sweep at once do not wait for each other.
pub(super) const SWEEP: &str = "DELETE FROM resilience_idempotency WHERE id = ANY (ARRAY(
    SELECT id FROM resilience_idempotency WHERE expires_at <= now()
    ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED)) RETURNING 1";

/// The index is made last.
pub(super) const HAS_SCHEMA: &str =
    "SELECT to_regclass('resilience_idempotency_expires_at') IS NOT NULL";

/// `IF NOT EXISTS` alone fails in a race. The number is "resilien" in ASCII.
pub(super) const LOCK_SCHEMA: &str = "SELECT pg_advisory_xact_lock(8243121589599167854)";
