//! The webhook worker, as a process of its own that is killed halfway.
//!
//! The hosts keep a ledger of what arrived, and a trigger keeps one of the claims.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio, exit};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, io, thread};

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use resilience_core::test_util::isolate;
use resilience_core::{Event, subscribe};
use resilience_tests::postgres_server::PostgresServer;
use resilience_tests::{ms, secs};
use sqlx::{PgPool, query, query_scalar, raw_sql};
use tokio::net::TcpSocket;
use tokio::time::{Instant, sleep, sleep_until};

use crate::code::webhooks::work;

const URL: &str = "RESILIENCE_TEST_WEBHOOKS";
/// From a job's insertion to its acceptance. It is well under the lease.
const ON_TIME: Duration = secs(2);
/// Each healthy host gets a job every 100ms for this many rounds.
const ROUNDS: u32 = 100;
/// Each other host starts with this many jobs.
const BACKLOG: usize = 50;
const KILL_AT: Duration = secs(3);
const DEAD_FOR: Duration = secs(7);
const RETRY_AFTER: Duration = secs(1);

/// The manual shows this beside the recipe.
pub const SCHEMA: &str =
    "CREATE TABLE jobs (id bigserial PRIMARY KEY, host text, url text, body text,
    attempts int DEFAULT 0, due timestamptz DEFAULT now(), hold timestamptz)";
const COUNT_CLAIMS: &str = "CREATE TABLE claims (id bigint);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO claims VALUES (NEW.id); RETURN NEW; END';
    CREATE TRIGGER note AFTER UPDATE ON jobs FOR EACH ROW
        WHEN (NEW.due = now() + '10s') EXECUTE FUNCTION note()";
const DROP_HOLDS: &str = "CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN NEW.hold = NULL; RETURN NEW; END';
    CREATE TRIGGER forget BEFORE UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION forget()";

#[tokio::test]
#[ignore = "the other tests run it"]
async fn serve() {
    let Ok(url) = env::var(URL) else { return };
    thread::spawn(|| {
        io::stdin().lines().for_each(drop);
        exit(0);
    });
    let _seeded_jitter = isolate();
    subscribe(|event| {
        if let Event::Refusal { kind, .. } = event {
            println!("\nrefusal {kind:?}");
        }
    });
    let client = reqwest::Client::builder().no_proxy();
    work(PgPool::connect(&url).await.unwrap(), client).await.unwrap();
}

/// It ends when it is dropped, or when its input closes.
struct Worker {
    process: Child,
    refusals: Option<thread::JoinHandle<Vec<String>>>,
}

impl Worker {
    fn start(url: &str) -> Self {
        let mut process = Command::new(env::current_exe().unwrap())
            .args(["--exact", "webhooks::serve", "--ignored", "--nocapture"])
            .env(URL, url)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let kinds = lines.filter_map(|line| line.strip_prefix("refusal ").map(str::to_owned));
        Self { process, refusals: Some(thread::spawn(|| kinds.collect())) }
    }

    /// Gives the kind of each refusal that it met.
    fn kill(mut self) -> Vec<String> {
        assert_eq!(self.process.try_wait().unwrap(), None, "it had ended by itself");
        self.process.kill().unwrap();
        assert_eq!(self.process.wait().unwrap().signal(), Some(9));
        self.refusals.take().unwrap().join().unwrap()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Healthy,
    /// Answers after a second.
    Slow,
    /// Refuses connections for `DEAD_FOR`.
    Dead,
    /// Answers nothing that arrives within `DEAD_FOR`.
    Hung,
    /// Takes ten in each second, and answers the rest with a 429.
    Throttling,
    /// Answers the first 20 of its jobs with a 500 for `DEAD_FOR`.
    Picky,
    /// Answers with a 301, to a page that takes anything.
    Moved,
}
use Kind::*;

struct Arrival {
    key: String,
    at: Duration,
    answer: Option<StatusCode>,
}

struct Job {
    kind: Kind,
    inserted: Duration,
    arrivals: Vec<Arrival>,
}

impl Job {
    fn accepted(&self) -> Option<Duration> {
        self.arrivals.iter().find(|it| it.answer == Some(StatusCode::OK)).map(|it| it.at)
    }
}

/// A job's body is its index here.
type Ledger = Arc<Mutex<Vec<Job>>>;

struct Host {
    kind: Kind,
    address: String,
    start: Instant,
    ledger: Ledger,
    taken_by_second: Mutex<BTreeMap<u64, u32>>,
}

impl Host {
    fn start(kind: Kind, start: Instant, ledger: &Ledger) -> Arc<Self> {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (address, ledger) = (socket.local_addr().unwrap().to_string(), Arc::clone(ledger));
        let host = Arc::new(Self { kind, address, start, ledger, taken_by_second: <_>::default() });
        let served = Arc::clone(&host);
        let handler = move |headers, body| Arc::clone(&served).answer(headers, body);
        tokio::spawn(async move {
            if kind == Dead {
                sleep_until(start + DEAD_FOR).await;
            }
            let app = axum::Router::new()
                .route("/hook", axum::routing::post(handler))
                .fallback(async || ());
            axum::serve(socket.listen(128).unwrap(), app).await.unwrap();
        });
        host
    }

    /// A worker that hangs up drops this, so that arrival has no answer.
    async fn answer(self: Arc<Self>, headers: HeaderMap, body: String) -> Response {
        let (job, at) = (body.parse::<usize>().unwrap(), self.start.elapsed());
        let key = headers["idempotency-key"].to_str().unwrap().to_owned();
        let arrival = {
            let arrivals = &mut self.ledger.lock().unwrap()[job].arrivals;
            arrivals.push(Arrival { key, at, answer: None });
            arrivals.len() - 1
        };
        let mut response = StatusCode::OK.into_response();
        match self.kind {
            Slow => sleep(secs(1)).await,
            Hung if at < DEAD_FOR => std::future::pending().await,
            Throttling if self.count(at) > 10 => {
                let hint = [("retry-after", RETRY_AFTER.as_secs().to_string())];
                response = (StatusCode::TOO_MANY_REQUESTS, hint).into_response();
            }
            Picky if at < DEAD_FOR && job % BACKLOG < 20 => {
                response = StatusCode::INTERNAL_SERVER_ERROR.into_response();
            }
            Moved => {
                response = (StatusCode::MOVED_PERMANENTLY, [("location", "/")]).into_response()
            }
            _ => {}
        }
        self.ledger.lock().unwrap()[job].arrivals[arrival].answer = Some(response.status());
        response
    }

    fn count(&self, at: Duration) -> u32 {
        let mut taken = self.taken_by_second.lock().unwrap();
        *taken.entry(at.as_secs()).and_modify(|count| *count += 1).or_insert(1)
    }

    async fn enqueue(&self, db: &PgPool) {
        let index = {
            let mut jobs = self.ledger.lock().unwrap();
            jobs.push(Job { kind: self.kind, inserted: self.start.elapsed(), arrivals: vec![] });
            jobs.len() - 1
        };
        let insert = query("INSERT INTO jobs (host, url, body) VALUES ($1, $2, $3)");
        let url = format!("http://{}/hook", self.address);
        insert.bind(&self.address).bind(url).bind(index.to_string()).execute(db).await.unwrap();
    }
}

struct Outcome {
    jobs: Vec<Job>,
    killed: Duration,
    /// Rows still in the table.
    left: i64,
    /// As a share of the calls.
    refused: f64,
}

/// Ends when the table has only dead letters, or at `limit`.
async fn run(more_sql: &'static str, limit: Duration) -> Outcome {
    let postgres = PostgresServer::start();
    let db = PgPool::connect(&postgres.url()).await.unwrap();
    for sql in [SCHEMA, COUNT_CLAIMS, more_sql] {
        raw_sql(sql).execute(&db).await.unwrap();
    }
    let (start, ledger) = (Instant::now(), Ledger::default());
    let healthy = [Healthy; 8].map(|kind| Host::start(kind, start, &ledger));
    for host in
        [Slow, Dead, Hung, Throttling, Picky, Moved].map(|kind| Host::start(kind, start, &ledger))
    {
        for _ in 0..BACKLOG {
            host.enqueue(&db).await;
        }
    }
    let produce = async {
        let mut ticks = tokio::time::interval(ms(100) / healthy.len() as u32);
        for host in (0..ROUNDS).flat_map(|_| &healthy) {
            ticks.tick().await;
            host.enqueue(&db).await;
        }
    };
    let crash = async {
        let first = Worker::start(&postgres.url());
        sleep_until(start + KILL_AT).await;
        // The kill must cut a delivery off, or the keys would go untested.
        let has_just_arrived = |job: &Job| {
            let is_new = |it: &Arrival| start.elapsed() < it.at + ms(500);
            job.kind == Slow && job.arrivals.last().is_some_and(is_new)
        };
        while !ledger.lock().unwrap().iter().any(has_just_arrived) {
            assert!(start.elapsed() < limit, "nothing reaches the slow host");
            sleep(ms(10)).await;
        }
        (first.kill(), start.elapsed(), Worker::start(&postgres.url()))
    };
    let ((), (mut refusals, killed, second)) = tokio::join!(produce, crash);
    let count = async |sql: &'static str| query_scalar::<_, i64>(sql).fetch_one(&db).await.unwrap();
    while count("SELECT count(due) FROM jobs").await > 0 && start.elapsed() < limit {
        sleep(ms(100)).await;
    }
    refusals.extend(second.kill());
    let left = count("SELECT count(*) FROM jobs").await;
    let calls = count("SELECT count(*) FROM claims").await;
    let mut kinds = BTreeMap::<_, u32>::new();
    refusals.iter().for_each(|kind| *kinds.entry(kind).or_default() += 1);
    let refused = refusals.len() as f64 / calls as f64;
    println!("killed at {killed:.1?}; {left} jobs left at {:.1?}", start.elapsed());
    println!("{:.1}% of {calls} calls were refusals: {kinds:?}", 100.0 * refused);
    let jobs = std::mem::take(&mut *ledger.lock().unwrap());
    Outcome { jobs, killed, left, refused }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_killed_worker_loses_no_job_and_troubled_hosts_delay_no_other() {
    let Outcome { jobs, killed, left, refused } = run("SELECT 1", secs(22)).await;

    let lost: Vec<_> = jobs.iter().filter(|it| it.accepted().is_none()).map(|it| it.kind).collect();
    assert_eq!((lost, left), (vec![Moved; BACKLOG], BACKLOG as i64), "only those are dead letters");

    let picky = jobs.iter().filter(|job| job.kind == Picky).skip(20);
    let early = picky.filter(|job| job.accepted().unwrap() < DEAD_FOR).count();
    println!("{early} good jobs got past the failing ones of their host");
    assert!(early >= BACKLOG - 20 - 1, "all but one that the kill may cut off");

    let mut keys = BTreeSet::new();
    for Job { arrivals, .. } in &jobs {
        assert!(arrivals.iter().all(|it| it.key == arrivals[0].key), "a job changed its key");
        assert!(keys.insert(&arrivals[0].key), "two jobs share a key");
    }
    let repeats = |kind| {
        let jobs = jobs.iter().filter(move |job| job.kind == kind);
        jobs.flat_map(|job| job.arrivals.windows(2))
    };
    let cut_off = repeats(Slow).filter(|two| two[0].at < killed && two[0].answer.is_none()).count();
    println!("{} jobs, of which the kill cut off {cut_off} at the slow host", jobs.len());
    assert!(cut_off > 0);

    let throttled = repeats(Throttling).filter(|two| two[0].answer != Some(StatusCode::OK));
    let gaps: Vec<_> = throttled.map(|two| two[1].at - two[0].at).collect();
    let shortest = gaps.iter().min().expect("no job was throttled");
    println!("{} 429s; the soonest return took {shortest:.2?}", gaps.len());
    assert!(*shortest >= RETRY_AFTER);

    let healthy = jobs.iter().filter(|job| job.kind == Healthy);
    let mut delays: Vec<_> = healthy.map(|job| job.accepted().unwrap() - job.inserted).collect();
    delays.sort();
    let (on_time, all) = (delays.partition_point(|delay| *delay <= ON_TIME), delays.len());
    println!("{on_time} of {all} healthy jobs on time; p99 {:.0?}", delays[all * 99 / 100]);
    assert!(on_time * 100 >= all * 99);

    assert!(refused < 0.05);
}

/// The control: the same run misses the target if the database forgets every hold.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn without_holds_many_calls_are_refusals() {
    assert!(run(DROP_HOLDS, secs(12)).await.refused > 0.05);
}
