//! Random programs whose writes the library cannot see, with no option that protects them.
//! No write is made twice, and a call that succeeds has made each of its own.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures::future::BoxFuture;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use redis::AsyncCommands;
use resilience_tests::redis_server::RedisServer;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Executor};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::writes::peers::{accept, closed_port, serve};
use crate::writes::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Via {
    Reqwest,
    Tonic,
    /// A socket, in a blocking function.
    Blocking,
    Sqlx,
    Redis,
}

/// What becomes of one try of a write. Only the first leaves the ledger as it was.
#[derive(Clone, Copy, Debug)]
enum Fate {
    Refused,
    Answered,
    ReplyLost,
    ReplyLate,
}

/// The fates of its tries, in a cycle.
type Entry = (Via, Vec<Fate>);

#[derive(Clone, Debug)]
enum Step {
    Write(Entry),
    Spawned(Entry),
    /// The fallback makes the same write.
    WithFallback(Entry),
    /// By a call that is not idempotent, inside one that is hedged.
    Hedged(Entry),
    /// A `send_checked()` GET that is turned away the first time.
    Read,
    Call(Vec<Step>),
    Join(Box<[Step; 2]>),
}

fn program(clients: Vec<Via>) -> impl Strategy<Value = Vec<Step>> {
    use Fate::*;
    let fates = select(vec![Refused, Refused, Answered, Answered, Answered, ReplyLost, ReplyLate]);
    let entry = (select(clients), vec(fates, 1..4));
    let leaf = prop_oneof![
        4 => entry.clone().prop_map(Step::Write),
        1 => entry.clone().prop_map(Step::Spawned),
        1 => entry.clone().prop_map(Step::WithFallback),
        1 => entry.prop_map(Step::Hedged),
        1 => Just(Step::Read),
    ];
    let step = leaf.prop_recursive(2, 6, 2, |inner| {
        prop_oneof![
            2 => vec(inner.clone(), 1..3).prop_map(Step::Call),
            1 => [inner.clone(), inner].prop_map(|both| Step::Join(both.into())),
        ]
    });
    vec(step, 1..4)
}

type Counts = Arc<Mutex<HashMap<String, usize>>>;

fn count(counts: &Counts, account: &str) -> usize {
    let mut counts = counts.lock().unwrap();
    let count = counts.entry(account.to_owned()).or_default();
    *count += 1;
    *count
}

fn port_of(url: &str) -> u16 {
    url.trim_end_matches('/').rsplit(':').next().unwrap().parse().unwrap()
}

/// Passes everything on, but for the reply to a request that names such a fate.
async fn proxy(port: u16) -> u16 {
    let relay = move |mut client: TcpStream| async move {
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        server.set_nodelay(true).and(client.set_nodelay(true))?;
        let (mut up, mut down, mut sent) = ([0; 4096], [0; 4096], String::new());
        loop {
            tokio::select! {
                read = client.read(&mut up) => match read? {
                    0 => return io::Result::Ok(()),
                    length => {
                        sent += &String::from_utf8_lossy(&up[..length]);
                        server.write_all(&up[..length]).await?;
                    }
                },
                read = server.read(&mut down), if !sent.contains("ReplyLate") => match read? {
                    length if length == 0 || sent.contains("ReplyLost") => return Ok(()),
                    length => client.write_all(&down[..length]).await?,
                },
            }
        }
    };
    port_of(&accept("tcp", relay).await)
}

#[derive(Clone)]
struct World {
    client: reqwest::Client,
    ports: HashMap<Via, u16>,
    closed: u16,
    reads: String,
    postgres: Option<PgConnectOptions>,
    tries: Counts,
    /// What the HTTP and gRPC servers have carried out.
    written: Counts,
}

impl World {
    async fn new() -> Self {
        let (written, reads) = (Counts::default(), Counts::default());
        let (by_http, by_grpc) = (Arc::clone(&written), Arc::clone(&written));
        let web = axum::Router::new().fallback(async move |uri: ::http::Uri| {
            count(&by_http, &uri.path()[1..]);
        });
        let grpc = echo::Echo::new(move |request| {
            count(&by_grpc, request.get_ref().split(' ').next().unwrap());
            async { Ok(String::new()) }
        });
        let reads = axum::Router::new().fallback(async move |uri: ::http::Uri| {
            let is_first = count(&reads, uri.path()) == 1;
            if is_first { ::http::StatusCode::TOO_MANY_REQUESTS } else { ::http::StatusCode::OK }
        });
        let web = proxy(port_of(&serve(web).await)).await;
        let grpc = proxy(port_of(&grpc.serve().await.url)).await;
        Self {
            client: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .pool_max_idle_per_host(0)
                .build()
                .unwrap(),
            ports: [(Via::Reqwest, web), (Via::Blocking, web), (Via::Tonic, grpc)].into(),
            closed: port_of(&closed_port()),
            reads: serve(reads).await,
            postgres: None,
            tries: Counts::default(),
            written,
        }
    }

    /// The port for the next try of a write, and the words that tell the proxy its fate.
    fn next_try(&self, (via, fates): &Entry, account: &str) -> (u16, String) {
        let fate = fates[(count(&self.tries, account) - 1) % fates.len()];
        let port = if matches!(fate, Fate::Refused) { self.closed } else { self.ports[via] };
        (port, format!("{fate:?}"))
    }

    #[resilient(blocking, retries = 3, budget = false, backoff = "none")]
    fn write_blocking(&self, entry: &Entry, account: &str) -> Result<()> {
        let (port, fate) = self.next_try(entry, account);
        let mut socket = std::net::TcpStream::connect(("127.0.0.1", port))?;
        socket.set_read_timeout(Some(ms(30)))?;
        socket
            .write_all(format!("POST /{account}?{fate} HTTP/1.1\r\nhost: a\r\n\r\n").as_bytes())?;
        Ok(socket.read_exact(&mut [0])?)
    }

    async fn write(&self, entry: &Entry, account: &str) -> Result<()> {
        if entry.0 == Via::Blocking {
            let (world, entry, account) = (self.clone(), entry.clone(), account.to_owned());
            return tokio::task::spawn_blocking(move || world.write_blocking(&entry, &account))
                .await?;
        }
        let (port, fate) = self.next_try(entry, account);
        let url = format!("http://127.0.0.1:{port}");
        match entry.0 {
            Via::Reqwest | Via::Blocking => {
                _ = self.client.post(format!("{url}/{account}?{fate}")).send().await?
            }
            Via::Tonic => {
                let channel = tonic::transport::Endpoint::from_shared(url)?.connect_lazy();
                echo::send(&channel, tonic::Request::new(format!("{account} {fate}"))).await?;
            }
            Via::Sqlx => {
                let mut db = self.postgres.clone().unwrap().port(port).connect().await?;
                db.execute(AssertSqlSafe(format!(
                    "INSERT INTO ledger VALUES ('{account}') -- {fate}"
                )))
                .await?;
            }
            Via::Redis => {
                let client = redis::Client::open(("127.0.0.1", port))?;
                let mut db = client.get_multiplexed_async_connection().await?;
                let () = db.rpush("ledger", format!("{account} {fate}")).await?;
            }
        }
        Ok(())
    }

    #[resilient(retries = 3, timeout = limit, budget = false)]
    async fn call(&self, steps: &[Step], account: &str, limit: std::time::Duration) -> Result<()> {
        for (index, step) in steps.iter().enumerate() {
            let account = format!("{account}.{index}");
            if let Step::Join(both) = step {
                let [left, right] = [0, 1].map(|side| format!("{account}.{side}"));
                tokio::try_join!(
                    self.run(&both[0], &left, limit),
                    self.run(&both[1], &right, limit)
                )?;
            } else {
                self.run(step, &account, limit).await?;
            }
        }
        Ok(())
    }

    #[resilient(retries = 1, timeout = limit, budget = false, fallback = async |_, _| self.write(entry, account).await)]
    async fn with_fallback(
        &self,
        entry: &Entry,
        account: &str,
        limit: std::time::Duration,
    ) -> Result<()> {
        self.write(entry, account).await
    }

    #[resilient(hedge_after = "1ms", idempotent = true, budget = false)]
    async fn hedged(&self, entry: &Entry, account: &str) -> Result<()> {
        sleep(ms(3)).await;
        Policy::new().retries(0).run(|| self.write(entry, account)).idempotent(false).await
    }

    fn run<'a>(
        &'a self,
        step: &'a Step,
        account: &'a str,
        limit: std::time::Duration,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            match step {
                Step::Write(entry) => self.write(entry, account).await,
                Step::Spawned(entry) => {
                    let (world, entry, account) = (self.clone(), entry.clone(), account.to_owned());
                    tokio::spawn(async move { world.write(&entry, &account).await }).await?
                }
                Step::WithFallback(entry) => self.with_fallback(entry, account, limit / 2).await,
                Step::Hedged(entry) => self.hedged(entry, account).await,
                Step::Read => Ok(self
                    .client
                    .get(format!("{}{account}", self.reads))
                    .send_checked()
                    .await
                    .map(drop)?),
                Step::Call(steps) => self.call(steps, account, limit / 2).await,
                Step::Join(_) => self.call(std::slice::from_ref(step), account, limit).await,
            }
        })
    }

    /// Runs the programs a few at a time, and gives the names of those that succeeded.
    async fn run_programs(&self) -> Vec<String> {
        use futures::StreamExt;
        let mut clients: Vec<_> = self.ports.keys().copied().collect();
        clients.sort_by_key(|via| *via as u8);
        let (strategy, mut runner) = (program(clients), TestRunner::deterministic());
        let runs = (0..400).map(|number| {
            let (steps, name) =
                (strategy.new_tree(&mut runner).unwrap().current(), format!("p{number}"));
            async move { self.call(&steps, &name, ms(600)).await.ok().map(|()| name) }
        });
        futures::stream::iter(runs)
            .buffer_unordered(16)
            .filter_map(async |name| name)
            .collect()
            .await
    }

    fn audit(&self, succeeded: &[String], stored: impl IntoIterator<Item = String>) {
        for account in stored {
            count(&self.written, account.split(' ').next().unwrap());
        }
        let (written, tries) = (self.written.lock().unwrap(), self.tries.lock().unwrap());
        for account in tries.keys() {
            let writes = written.get(account).copied().unwrap_or(0);
            let has_succeeded =
                succeeded.iter().any(|name| account.split('.').next() == Some(name));
            assert!(
                writes == 1 || writes == 0 && !has_succeeded,
                "{account} was written {writes} times"
            );
        }
        // A library that never tried anything twice would pass the rest.
        let retried = tries.values().filter(|tries| **tries > 1).count();
        let counts = (written.len(), succeeded.len(), retried);
        assert!(counts.0 > 200 && counts.1 > 20 && counts.2 > 20, "{counts:?}");
    }
}

#[tokio::test]
async fn no_request_is_made_twice() {
    let (_env, world) = (isolate(), World::new().await);
    world.audit(&world.run_programs().await, []);
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run .ci/databases"]
async fn nor_is_a_statement_or_a_command() {
    let (_env, mut world) = (isolate(), World::new().await);
    // It asks for no password: in a debug build, hashing one takes most of a call's time.
    let database = resilience_tests::postgres_server::PostgresServer::start();
    let (pool, server) =
        (sqlx::PgPool::connect(&database.url()).await.unwrap(), RedisServer::start(""));
    pool.execute("CREATE TABLE ledger (account text)").await.unwrap();
    let socket = format!("{}/.s.PGSQL.5432", database.socket_dir());
    let relay = accept("tcp", move |mut client: TcpStream| {
        let socket = socket.clone();
        async move {
            client.set_nodelay(true)?;
            tokio::io::copy_bidirectional(
                &mut client,
                &mut tokio::net::UnixStream::connect(socket).await?,
            )
            .await
        }
    });
    world.ports.insert(Via::Sqlx, proxy(port_of(&relay.await)).await);
    world.ports.insert(Via::Redis, proxy(server.port()).await);
    world.postgres = Some("postgres://test@127.0.0.1/postgres?sslmode=disable".parse().unwrap());

    let succeeded = world.run_programs().await;
    let rows: Vec<String> =
        sqlx::query_scalar("SELECT * FROM ledger").fetch_all(&pool).await.unwrap();
    let db = redis::Client::open(server.url()).unwrap().get_multiplexed_async_connection().await;
    let items: Vec<String> = db.unwrap().lrange("ledger", 0, -1).await.unwrap();
    println!("{} rows, {} items", rows.len(), items.len());
    assert!(rows.len() > 20 && items.len() > 20, "{} rows, {} items", rows.len(), items.len());
    world.audit(&succeeded, rows.into_iter().chain(items));
}
