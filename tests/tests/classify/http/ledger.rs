//! Random programs of nested calls and services, over a ledger that fails in every way it can.
//! Whatever happens, no write is made twice.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::response::IntoResponse;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::{Method, StatusCode};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, TestRunner};
use resilience_core::tower::ServerLayer;
use resilience_core::{attempt, resilient};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Notify;

use crate::http::peers::{accept, closed_port, serve};
use crate::http::{Error, Policy, RequestBuilderExt, client, isolate};

/// What the ledger does with one request. Only the first two leave it unchanged.
#[derive(Clone, Copy, Debug)]
enum Answer {
    TooMany,
    NoQuota,
    Created,
    Unavailable,
    Lost,
    SeeBusy,
    SeeClosed,
    /// No answer, and the sender drops the request.
    Dropped,
}

#[derive(Clone, Copy, Debug)]
enum Sender {
    Post,
    Lock,
    Keyed,
    KeyedStep,
    KeyedPlainSend,
    /// A plain `send()`, in a call with `idempotent = false`.
    Declared,
}

#[derive(Clone, Debug)]
enum Step {
    /// The answers to its requests, in a cycle.
    Write(Sender, Vec<Answer>),
    /// A write in a call that is slow enough for a hedge. It has a key, or `idempotent = true` would be false.
    Hedged(Sender, Vec<Answer>),
    /// A read that is always turned away.
    Refused,
    Call {
        retries: u32,
        retry_nested: bool,
        body: Vec<Step>,
    },
    /// An unkeyed POST to a handler that passes on the status of its first failure.
    Service(Vec<Step>),
    Ignoring(Box<Step>),
    Join(Box<[Step; 2]>),
}

fn step() -> impl Strategy<Value = Step> {
    use {Answer::*, Sender::*};
    let answers = [
        TooMany,
        NoQuota,
        Created,
        Created,
        Created,
        Unavailable,
        Lost,
        SeeBusy,
        SeeClosed,
        Dropped,
    ];
    let senders = select(vec![Post, Lock, Keyed, KeyedStep, KeyedPlainSend, Declared]);
    let write = (senders, vec(select(answers.to_vec()), 1..4));
    let keyed = (select(vec![Keyed, KeyedStep, KeyedPlainSend]), write.1.clone());
    let leaf = prop_oneof![
        3 => write.prop_map(|(sender, answers)| Step::Write(sender, answers)),
        1 => keyed.prop_map(|(sender, answers)| Step::Hedged(sender, answers)),
        1 => Just(Step::Refused),
    ];
    leaf.prop_recursive(4, 12, 3, |inner| {
        prop_oneof![
            3 => (0..3u32, any::<bool>(), vec(inner.clone(), 1..4))
                .prop_map(|(retries, retry_nested, body)| Step::Call { retries, retry_nested, body }),
            2 => vec(inner.clone(), 1..4).prop_map(Step::Service),
            1 => inner.clone().prop_map(|step| Step::Ignoring(step.into())),
            1 => [inner.clone(), inner].prop_map(|both| Step::Join(both.into())),
        ]
    })
}

#[derive(Default)]
struct Account {
    answers: Vec<Answer>,
    requests: usize,
    keys: HashSet<String>,
    writes: usize,
    dropped: Arc<Notify>,
}

/// Each write of the program has an account, named after its place there.
#[derive(Clone, Default)]
struct Ledger(Arc<Mutex<HashMap<String, Account>>>);

impl Ledger {
    fn record(&self, path: &str, key: Option<String>) -> Answer {
        let mut accounts = self.0.lock().unwrap();
        let Some(account) = accounts.get_mut(path) else { return Answer::TooMany };
        let answer = account.answers[account.requests % account.answers.len()];
        account.requests += 1;
        let accepted = !matches!(answer, Answer::TooMany | Answer::NoQuota);
        account.writes += usize::from(accepted && key.is_none_or(|key| account.keys.insert(key)));
        if matches!(answer, Answer::Dropped) {
            account.dropped.notify_waiters();
        }
        answer
    }

    async fn answer(self, socket: TcpStream, closed: String) -> io::Result<()> {
        let mut lines = BufReader::new(socket).lines();
        let (Some(start), mut key) = (lines.next_line().await?, None) else { return Ok(()) };
        while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
            key = key.or(line.strip_prefix("idempotency-key: ").map(str::to_owned));
        }
        let head = match self.record(start.split(' ').nth(1).unwrap(), key) {
            Answer::TooMany => "429 -",
            Answer::NoQuota => "403 -\r\nretry-after: 0",
            Answer::Created => "201 -",
            Answer::Unavailable => "503 -",
            Answer::SeeBusy => "303 -\r\nlocation: /busy",
            Answer::SeeClosed => &format!("303 -\r\nlocation: {closed}"),
            Answer::Lost => return Ok(()),
            Answer::Dropped => return lines.next_line().await.map(drop),
        };
        let text = format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
        lines.get_mut().write_all(text.as_bytes()).await
    }
}

#[derive(Clone)]
struct World {
    client: reqwest::Client,
    ledger: Ledger,
    url: String,
}

fn policy(retries: u32) -> Policy {
    Policy::new().retries(retries).budget(false)
}

impl World {
    async fn run_all(&self, steps: &[Step], path: &str) -> Result<(), Error> {
        for (index, step) in steps.iter().enumerate() {
            self.run(step, format!("{path}/{index}")).await?;
        }
        Ok(())
    }

    #[resilient(retries = retries, retry_nested = true, budget = false)]
    async fn run_despite_marks(
        &self,
        retries: u32,
        body: &[Step],
        path: &str,
    ) -> Result<(), Error> {
        self.run_all(body, path).await
    }

    #[resilient(hedge_after = "1ms", idempotent = true, retries = 0, budget = false)]
    async fn hedged(&self, sender: Sender, answers: &[Answer], path: &str) -> Result<(), Error> {
        let result = self.write(sender, answers, path).await;
        tokio::time::sleep(std::time::Duration::from_millis(3)).await;
        result
    }

    fn run<'a>(&'a self, step: &'a Step, path: String) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            match step {
                Step::Write(sender, answers) => self.write(*sender, answers, &path).await,
                Step::Hedged(sender, answers) => self.hedged(*sender, answers, &path).await,
                Step::Refused => self.client.get(&self.url).send_checked().await.map(drop),
                Step::Call { retries, retry_nested: false, body } => {
                    policy(*retries).run(|| self.run_all(body, &path)).await
                }
                Step::Call { retries, retry_nested: true, body } => {
                    self.run_despite_marks(*retries, body, &path).await
                }
                Step::Service(body) => {
                    let url = self.start_service(body.clone(), path).await;
                    self.client.post(url).send_checked().await.map(drop)
                }
                Step::Ignoring(step) => self.run(step, path).await.or(Ok(())),
                Step::Join(both) => {
                    let [left, right] = [0, 1].map(|i| self.run(&both[i], format!("{path}/{i}")));
                    futures::try_join!(left, right).map(drop)
                }
            }
        })
    }

    async fn start_service(&self, body: Vec<Step>, path: String) -> String {
        let world = self.clone();
        let handler = move || async move {
            let Err(error) = world.run_all(&body, &path).await else {
                return StatusCode::OK.into_response();
            };
            match error.response() {
                Some(below) => (below.status(), below.headers().clone()).into_response(),
                None => StatusCode::BAD_GATEWAY.into_response(),
            }
        };
        serve(Router::new().fallback(handler).layer(ServerLayer::new())).await
    }

    async fn write(&self, sender: Sender, answers: &[Answer], path: &str) -> Result<(), Error> {
        let account = || Account { answers: answers.to_vec(), ..Account::default() };
        let dropped = Arc::clone(
            &self.ledger.0.lock().unwrap().entry(path.to_owned()).or_insert_with(account).dropped,
        );
        let url = format!("{}{}", self.url, &path[1..]);
        let plain = |post: reqwest::RequestBuilder| {
            post.send().map(|result| Ok(result?.error_for_status()?))
        };
        let send = || async {
            let post = self.client.post(&url);
            match sender {
                Sender::Post => post.send_checked().await,
                Sender::Lock => {
                    let lock = Method::from_bytes(b"LOCK").unwrap();
                    self.client.request(lock, &url).send_checked().await
                }
                Sender::Keyed => post.idempotency_key().send_checked().await,
                Sender::KeyedStep => post.idempotency_key_for(path).send_checked().await,
                Sender::KeyedPlainSend => plain(post.idempotency_key()).await,
                Sender::Declared => plain(post).await,
            }
        };
        let whole = async {
            match sender {
                Sender::Declared => policy(2).run(send).idempotent(false).await,
                Sender::Post | Sender::Lock => send().await,
                // A key needs an attempt, which a handler is not.
                _ if attempt::number() == 0 => policy(0).run(send).await,
                _ => send().await,
            }
        };
        tokio::select! {
            biased;
            () = dropped.notified() => Ok(()),
            result = whole => result.map(drop),
        }
    }
}

#[test]
#[ignore = "slow; .ci/databases runs it"]
fn no_write_is_made_twice() {
    let (writes, resent) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let hedges = std::cell::Cell::new(0);
    let mut runner = TestRunner::new(Config { cases: 1_000, ..resilience_tests::seeded() });
    let outcome = runner.run(&vec(step(), 1..3), |program| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (_env, ledger) = (isolate(), Ledger::default());
        runtime.block_on(async {
            let (served, closed) = (ledger.clone(), closed_port());
            let url = accept("http", move |peer| served.clone().answer(peer, closed.clone())).await;
            let world = World { client: client(), ledger: ledger.clone(), url };
            _ = policy(3).run(|| world.run_all(&program, "")).await;
        });
        let functions = resilience_core::snapshot().functions;
        hedges.set(hedges.get() + functions.iter().map(|function| function.hedges).sum::<u64>());
        for (path, account) in ledger.0.lock().unwrap().iter() {
            prop_assert!(account.writes <= 1, "{path} was written {} times", account.writes);
            writes.fetch_add(account.writes, Relaxed);
            resent.fetch_add(usize::from(account.requests > 1), Relaxed);
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    // A library that never sent anything twice would pass the rest.
    assert!(writes.into_inner() > 500 && resent.into_inner() > 200);
    assert!(hedges.get() > 50, "only {} hedges", hedges.get());
}
