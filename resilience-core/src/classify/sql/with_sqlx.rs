//! PostgreSQL, MySQL and SQLite through sqlx 0.9.
//!
//! `sqlx::Error` implements [`Transient`](crate::Transient) and `From<resilience_core::Error>`.
//!
//! The retried function must begin its own transaction. After a deadlock, a statement retried
//! inside the old one would commit alone, or hide the cause.

use std::io::ErrorKind::NotFound;

use sqlx::error::DatabaseError;
use sqlx::{Database, Transaction};

use super::fault::Fault;
use super::{mysql, postgres, sqlite};
use crate::classify::transient::{Outcome, Verdict, transient_by};
use crate::report::error::Error;

/// Commits, and marks an effect on the attempt unless the server is known to have refused.
///
/// A commit whose reply is lost looks like any other lost connection, which is transient. The
/// mark keeps it from being run a second time.
///
/// ```no_run
/// #[resilience_core::resilient]
/// async fn archive(pool: &sqlx::MySqlPool) -> Result<(), sqlx::Error> {
///     let mut transaction = pool.begin().await?;
///     sqlx::query("UPDATE orders SET archived = TRUE").execute(&mut *transaction).await?;
///     resilience_core::sql::commit(transaction).await
/// }
/// ```
///
/// # Errors
///
/// Those of [`Transaction::commit`].
pub async fn commit<DB: Database>(transaction: Transaction<'_, DB>) -> Result<(), sqlx::Error> {
    super::fault::commit(transaction.commit(), |error| error.as_database_error().map(fault)).await
}

fn fault(error: &dyn DatabaseError) -> Fault {
    let code = error.code().unwrap_or_default();
    let fields = format!("{error:?}");
    if let Some(number) = mysql_number(&fields) {
        mysql::fault(number, &code, error.message())
    } else if code.len() == 5 {
        postgres::fault(&code, error.message(), after(&fields, ", routine: Some(\""))
    } else {
        // SQLite's codes have at most four digits.
        code.parse().map_or(Fault::Unknown, sqlite::fault)
    }
}

/// Some fields are only on a driver's own error type, which a user of another database should not
/// compile. So they are read from its `Debug` text.
fn after<'a>(fields: &'a str, start: &str) -> &'a str {
    fields.split_once(start).map_or("", |(_, rest)| rest)
}

fn mysql_number(fields: &str) -> Option<u16> {
    after(fields.strip_prefix("MySqlDatabaseError")?, ", number: ").split(',').next()?.parse().ok()
}

fn classify(error: &sqlx::Error) -> Verdict {
    match error {
        sqlx::Error::Database(error) => {
            let fields = format!("{error:?}");
            postgres::in_context(fault(&**error).verdict(), after(&fields, ", where: Some(\""))
        }
        // A server that stops removes its Unix socket. Any missing file in the body looks the
        // same after a `?`, so this proves nothing about effects.
        sqlx::Error::Io(error) if error.kind() == NotFound && error.get_ref().is_none() => {
            Verdict::transient("no_socket")
        }
        // This finds our own error inside, before the kind is taken for a lost connection.
        sqlx::Error::Io(error) => match Verdict::of(error) {
            verdict if verdict.transient => verdict,
            verdict => verdict.counting_as(Outcome::Ignore),
        },
        sqlx::Error::PoolTimedOut => Verdict::timeout("pool_timeout").without_effect(),
        sqlx::Error::PoolClosed => Verdict::permanent("pool_closed").counting_as(Outcome::Ignore),
        // The server answered, though not as the caller expected.
        sqlx::Error::RowNotFound
        | sqlx::Error::TypeNotFound { .. }
        | sqlx::Error::ColumnIndexOutOfBounds { .. }
        | sqlx::Error::ColumnNotFound(_)
        | sqlx::Error::ColumnDecode { .. }
        | sqlx::Error::Decode(_) => Verdict::permanent("sql"),
        // The server may have given no answer, so a probe must not pass on it.
        _ => Verdict::permanent("sql").counting_as(Outcome::Ignore),
    }
}

transient_by!(
    /// Conflicts between transactions, an unavailable server or pool, and a lost connection
    /// are transient.
    sqlx::Error,
    |error| classify(error)
);

impl From<Error> for sqlx::Error {
    /// Carried as `sqlx::Error::Io`.
    fn from(error: Error) -> Self {
        Self::Io(error.into())
    }
}
