//! A transaction keeps its retries, and what is done beside it does not.

use resilience_core::sql;
use sqlx::sqlite::SqlitePoolOptions;
use sqlx::{Executor, Sqlite, SqlitePool, Transaction};

use crate::writes::*;

const INSERT: &str = "INSERT INTO rows VALUES (1)";

trait Steps {
    async fn insert(&mut self) -> sqlx::Result<()>;
    async fn finish(self) -> sqlx::Result<()>;
}

impl Steps for Transaction<'_, Sqlite> {
    async fn insert(&mut self) -> sqlx::Result<()> {
        write().await?;
        self.execute(INSERT).await.map(drop)
    }

    async fn finish(self) -> sqlx::Result<()> {
        write().await?;
        self.commit().await
    }
}

/// The attempts of a body that begins `$tx`, does as it is told, and then loses its connection.
macro_rules! after {
    (|$pool:ident, $tx:ident| $($body:tt)*) => {{
        let $pool = SqlitePoolOptions::new().connect("sqlite::memory:").await.unwrap();
        $pool.execute("CREATE TABLE rows (n)").await.unwrap();
        let (count, result) = attempts!([] ($pool: SqlitePool) -> sqlx::Error {
            let mut $tx = $pool.begin().await?;
            sqlx::query("SELECT 1").execute(&mut *$tx).await?;
            $($body)*;
            Ok(reset()?)
        });
        assert!(matches!(result, Err(sqlx::Error::Io(_))), "{result:?}");
        count
    }};
}

#[tokio::test]
async fn its_statements_are_safe_to_repeat() {
    let _env = isolate();
    let counts = [
        after!(|pool, tx| sqlx::query(INSERT).execute(&mut *tx).await?),
        after!(|pool, tx| Steps::insert(&mut tx).await?; tx.rollback().await?),
        after!(|pool, tx| for _ in 0..2 { tx.insert().await?; tracing::debug!("one"); } drop(tx)),
        after!(|pool, tx| sqlx::query("SELECT 1 AS \"commit\"").execute(&mut *tx).await?),
    ];
    assert_eq!(counts, [4; 4]);
}

#[tokio::test]
async fn a_commit_in_any_form_is_not() {
    let _env = isolate();
    let counts = [
        after!(|pool, tx| tx.commit().await?),
        after!(|pool, tx| sql::commit(tx).await?),
        after!(|pool, tx| tx.finish().await?),
        after!(|pool, tx| Steps::finish(tx).await?),
        after!(|pool, tx| sqlx::query("commit").execute(&mut *tx).await?),
        after!(|pool, tx| tx.finish().await?; let tx = pool.begin().await?; drop(tx)),
        after!(|pool, tx| if pool.size() > 0 { tx.finish().await?; return Ok(reset()?); } drop(tx)),
    ];
    assert_eq!(counts, [1; 7]);
}

#[tokio::test]
async fn nor_is_anything_else_in_the_middle_of_it() {
    async fn mail(_to: &String) -> io::Result<()> {
        write().await
    }
    let _env = isolate();
    let counts = [
        after!(|pool, tx| write().await?),
        after!(|pool, tx| sqlx::query("SELECT 1").execute(pool).await?),
        after!(|pool, tx| let to = async { String::new() }.await; mail(&to).await?),
        after!(|pool, tx| for tx in [String::new()] {
            mail(&tx).await?;
        }),
    ];
    assert_eq!(counts, [1; 4]);
}
