//! PostgreSQL through tokio-postgres 0.7.
//!
//! `tokio_postgres::Error` implements [`Transient`](crate::Transient), with the same answers for
//! a server's errors as sqlx gets. [SQL](crate::guide::sql) in the guide lists them.
//!
//! The retried function must get its own connection, and begin its own transaction.

use std::error::Error as _;
use std::io::{self, ErrorKind};

use tokio_postgres::Error;
use tokio_postgres::error::DbError;

use super::fault::Fault;
use super::postgres;
use crate::classify::chain::{TIMED_OUT, links, of_io};
use crate::classify::transient::{Outcome, Verdict, transient_by};

/// Runs a transaction's `commit()`, and marks an effect on the attempt unless the server is known
/// to have refused.
///
/// A commit whose reply is lost looks like any other lost connection, which is transient. The
/// mark keeps it from being run a second time. It takes the future, so that it also serves the
/// transaction type of a pool such as deadpool.
///
/// ```no_run
/// #[resilience_core::resilient]
/// async fn archive(client: &mut tokio_postgres::Client) -> Result<(), tokio_postgres::Error> {
///     let transaction = client.transaction().await?;
///     transaction.execute("UPDATE orders SET archived = TRUE", &[]).await?;
///     resilience_core::postgres::commit(transaction.commit()).await
/// }
/// ```
///
/// # Errors
///
/// Those of the future.
pub async fn commit(commit: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    super::fault::commit(commit, fault).await
}

fn fault(error: &Error) -> Option<Fault> {
    let error = error.as_db_error()?;
    Some(postgres::fault(error.code().code(), error.message(), error.routine().unwrap_or_default()))
}

const UNPLACED: Verdict = Verdict::permanent("sql").counting_as(Outcome::Ignore);

/// How the messages start where the server answered, though not as the caller expected.
const ANSWERED: [&str; 3] =
    ["query returned an unexpected number of", "invalid column", "error deserializing column"];

fn classify(error: &Error) -> Verdict {
    if let Some(fault) = fault(error) {
        let context = error.as_db_error().and_then(DbError::where_);
        return postgres::in_context(fault.verdict(), context.unwrap_or_default());
    }
    if error.is_closed() {
        return Fault::Lost.verdict();
    }
    // The kind is private, so only the message tells a lost connection from a value that ends
    // too soon. Both have an `io::Error` as their source.
    let message = error.to_string();
    let is = |start: &str| message.starts_with(start);
    let io = error.source().into_iter().flat_map(links).find_map(|link| link.downcast_ref());
    match io {
        Some(io) if is("error connecting to server") => of_connect(io),
        Some(io) if is("error performing TLS handshake") && of_io(io).transient => {
            of_io(io).without_effect()
        }
        Some(io) if is("error communicating with the server") && is_lost(io) => {
            Fault::Lost.verdict()
        }
        // From the blocking client, `postgres`, which shares the type.
        _ if is("timeout waiting for server") => TIMED_OUT,
        _ if ANSWERED.into_iter().any(is) => Verdict::permanent("sql"),
        _ => UNPLACED,
    }
}

/// No statement has been sent yet.
fn is_lost(error: &io::Error) -> bool {
    // The codec's words for a connection that closed in the middle of a message.
    of_io(error).transient || error.to_string() == "bytes remaining on stream"
}

fn of_connect(error: &io::Error) -> Verdict {
    let label = match (of_io(error), error.kind()) {
        (verdict, _) if verdict.transient => verdict.label,
        // A server that stops removes its Unix socket.
        (_, ErrorKind::NotFound) => "no_socket",
        // No host meets `target_session_attrs`, as in a failover. The system's refusals have a code.
        (_, ErrorKind::PermissionDenied) if error.raw_os_error().is_none() => "wrong_role",
        _ => return UNPLACED,
    };
    Fault::Unavailable(label).verdict()
}

transient_by!(
    /// Conflicts between transactions, an unavailable server and a lost connection are transient.
    Error,
    |error| classify(error)
);
