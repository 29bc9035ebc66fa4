//! A connection that goes back to its pool only while it is known to be of use.

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::{Error, Executor, Postgres, RawSql};

/// The SQLSTATE of a write to a server that has been demoted.
const READ_ONLY: &str = "25006";

/// The pool would ping a silent one without a time limit, and keep a demoted server's for long.
pub(super) struct SoundConnection {
    inner: PoolConnection<Postgres>,
    is_sound: bool,
}

impl SoundConnection {
    pub(super) fn new(inner: PoolConnection<Postgres>) -> Self {
        Self { inner, is_sound: true }
    }

    /// To the reply's end: the commit comes after the rows, and can still fail.
    pub(super) async fn run(&mut self, statement: RawSql) -> Result<Vec<PgRow>, Error> {
        self.is_sound = false;
        let result = self.inner.fetch_all(statement).await;
        self.is_sound = match &result {
            Ok(_) => true,
            Err(error) => error
                .as_database_error()
                .is_some_and(|error| error.code().as_deref() != Some(READ_ONLY)),
        };
        result
    }
}

impl Drop for SoundConnection {
    fn drop(&mut self) {
        if !self.is_sound {
            self.inner.close_on_drop();
        }
    }
}
