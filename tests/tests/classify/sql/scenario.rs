//! Failures that PostgreSQL and MariaDB are put through alike.

use std::sync::Mutex;

use resilience_core::{GiveUpReason, attempt, resilient, sql, test_util};
use resilience_tests::{give_ups, waits};
use sqlx::{AssertSqlSafe, Connection, Database, Executor};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Barrier;

use crate::sql::{Class, assert_lost, class, conflict};

/// A connection of any driver.
pub trait Session: Connection + Sized {
    /// Runs the statements, and counts the rows that they return.
    async fn run(&mut self, sql: impl Into<String>) -> sqlx::Result<usize>;

    /// Creates a table with the rows 1 and 2, each with an `n` of zero.
    async fn counters(&mut self, table: &str) {
        self.run(format!("CREATE TABLE {table} (id INT PRIMARY KEY, n INT)")).await.unwrap();
        self.run(format!("INSERT INTO {table} VALUES (1, 0), (2, 0)")).await.unwrap();
    }

    async fn bump(&mut self, table: &str, id: u32) -> sqlx::Result<()> {
        self.run(format!("UPDATE {table} SET n = n + 1 WHERE id = {id}")).await.map(drop)
    }
}

impl<C: Connection> Session for C
where
    for<'c> &'c mut C: Executor<'c>,
{
    async fn run(&mut self, sql: impl Into<String>) -> sqlx::Result<usize> {
        Ok(self.fetch_all(AssertSqlSafe(sql.into())).await?.len())
    }
}

/// Two transactions take two rows in opposite orders. The loser reruns from its start.
pub async fn deadlock<DB: Database<Connection: Session>>(url: &str) {
    #[resilient(retries = 9, backoff = "constant", idempotent = false,
        on_retry = |error, _| seen.lock().unwrap().push(class(error)))]
    async fn cross<DB: Database<Connection: Session>>(
        db: &mut DB::Connection,
        first: u32,
        both_hold_one: &Barrier,
        seen: &Mutex<Vec<Class>>,
    ) -> sqlx::Result<()> {
        let mut tx = db.begin().await?;
        tx.bump("crossed", first).await?;
        if attempt::number() == 1 {
            attempt::outside(both_hold_one.wait()).await;
        }
        tx.bump("crossed", 3 - first).await?;
        sql::commit(tx).await
    }

    let _env = test_util::isolate();
    let mut a = DB::Connection::connect(url).await.unwrap();
    let mut b = DB::Connection::connect(url).await.unwrap();
    a.counters("crossed").await;
    let (barrier, seen) = (Barrier::new(2), Mutex::default());
    tokio::try_join!(
        cross::<DB>(&mut a, 1, &barrier, &seen),
        cross::<DB>(&mut b, 2, &barrier, &seen)
    )
    .unwrap();

    let mut seen = seen.into_inner().unwrap();
    seen.dedup();
    assert_eq!(seen, [conflict("deadlock")]);
    assert_eq!(a.run("SELECT id FROM crossed WHERE n = 2").await.unwrap(), 2);
}

/// The same, where each statement is in an annotated function that is lent the transaction.
pub async fn deadlock_in_a_step<DB: Database<Connection: Session>>(url: &str) {
    #[resilient(backoff = "none", idempotent = true)]
    async fn step<C: Session>(db: &mut C, id: u32) -> sqlx::Result<()> {
        db.bump("stepped", id).await
    }

    #[resilient(retries = 9, backoff = "constant")]
    async fn cross<DB: Database<Connection: Session>>(
        db: &mut DB::Connection,
        first: u32,
        both_hold_one: &Barrier,
    ) -> sqlx::Result<()> {
        let mut tx = db.begin().await?;
        step(&mut *tx, first).await?;
        if attempt::number() == 1 {
            attempt::outside(both_hold_one.wait()).await;
        }
        step(&mut *tx, 3 - first).await?;
        sql::commit(tx).await
    }

    let (_env, barrier) = (test_util::isolate(), Barrier::new(2));
    let mut a = DB::Connection::connect(url).await.unwrap();
    let mut b = DB::Connection::connect(url).await.unwrap();
    a.counters("stepped").await;
    tokio::try_join!(cross::<DB>(&mut a, 1, &barrier), cross::<DB>(&mut b, 2, &barrier)).unwrap();
    assert_eq!(a.run("SELECT id FROM stepped WHERE n = 2").await.unwrap(), 2);
}

/// The server commits, and its reply is lost. Neither form of commit is repeated.
pub async fn lost_commit_reply<DB: Database<Connection: Session>>(url: &str) {
    #[resilient(backoff = "none")]
    async fn insert<DB: Database<Connection: Session>>(url: &str, mark: bool) -> sqlx::Result<()> {
        let mut db = DB::Connection::connect(url).await?;
        let mut tx = db.begin().await?;
        tx.run(format!("INSERT INTO unanswered VALUES ({mark})")).await?;
        if mark { sql::commit(tx).await } else { tx.commit().await }
    }

    let env = test_util::isolate();
    let mut db = DB::Connection::connect(url).await.unwrap();
    db.run("CREATE TABLE unanswered (marked BOOLEAN)").await.unwrap();

    assert_lost(&insert::<DB>(&lossy_proxy(url).await, true).await.unwrap_err());
    assert_eq!((waits(&env).len(), give_ups(&env)), (0, vec![GiveUpReason::NotIdempotent]));
    assert_eq!(db.run("SELECT 1 FROM unanswered WHERE marked").await.unwrap(), 1);

    assert_lost(&insert::<DB>(&lossy_proxy(url).await, false).await.unwrap_err());
    assert_eq!(db.run("SELECT 1 FROM unanswered WHERE NOT marked").await.unwrap(), 1);
}

/// The URL of a proxy that hangs up instead of passing on the reply to the first `COMMIT`.
pub async fn lossy_proxy(url: &str) -> String {
    let server = url.split(['@', '/']).find(|part| part.starts_with("127.0.0.1:"));
    let server = server.expect("a server on loopback").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxied = url.replace(&server, &listener.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        for connection in 0.. {
            let (client, _) = listener.accept().await.unwrap();
            tokio::spawn(relay(
                client,
                TcpStream::connect(&server).await.unwrap(),
                connection == 0,
            ));
        }
    });
    proxied
}

async fn relay(mut client: TcpStream, mut server: TcpStream, lossy: bool) -> std::io::Result<()> {
    let (mut up, mut down, mut sent) = ([0; 4096], [0; 4096], Vec::new());
    loop {
        tokio::select! {
            read = client.read(&mut up) => match read? {
                0 => return Ok(()),
                n => {
                    sent.extend_from_slice(&up[..n]);
                    server.write_all(&up[..n]).await?;
                }
            },
            read = server.read(&mut down) => match read? {
                0 => return Ok(()),
                _ if lossy && sent.windows(6).any(|word| word == b"COMMIT") => return Ok(()),
                n => client.write_all(&down[..n]).await?,
            },
        }
    }
}

/// Inserts a key that exists: one attempt.
pub async fn duplicate_key(db: &mut impl Session) -> sqlx::Error {
    #[resilient]
    async fn insert(db: &mut impl Session) -> sqlx::Result<usize> {
        db.run("INSERT INTO duplicated VALUES (1, 0)").await
    }

    let env = test_util::isolate();
    db.counters("duplicated").await;
    let error = insert(db).await.unwrap_err();
    assert!(waits(&env).is_empty());
    error
}
