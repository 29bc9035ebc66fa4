//! A streamed answer, with a quota of tokens and a second provider.

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::response::{IntoResponse, Response};
use axum::{Router, body::Body, http::StatusCode, routing::post};
use futures::future::join_all;
use futures::{StreamExt, stream};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use resilience_core::test_util::isolate;
use resilience_core::{Config, ErrorKind, Fleet, Policy, RateLimitConfig, http, snapshot};
use resilience_tests::redis_server::RedisServer;
use resilience_tests::{ms, secs};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::code::llm::answer;
use crate::servers::{Bucket, client, serve};

/// Tokens a second.
const RATE: u32 = 2_000;
/// Tokens in a whole answer.
const LENGTH: usize = 5;
const IDLE: Duration = secs(1);

/// What a provider does with every request that is within its quota.
#[derive(Clone, Copy, Debug)]
enum Act {
    Answer,
    /// Answers, with this long before each line.
    Drawl(Duration),
    Refuse(u16),
    /// A 429 that asks for a wait of 20 seconds.
    PutOff,
    /// These three send that many tokens first.
    Cut(usize),
    Stall(usize),
    End(usize),
}

struct Provider {
    url: String,
    ledger: Arc<Mutex<Vec<Entry>>>,
}

struct Entry {
    at: Instant,
    /// `None` for a 429.
    charged: Option<u32>,
}

impl Provider {
    /// It bills 50 to 150 tokens for a request, where the recipe expects 160.
    async fn start(name: &'static str, act: Act) -> Self {
        let ledger = Arc::<Mutex<Vec<Entry>>>::default();
        let state = Arc::new((Bucket::new(RATE), Mutex::new(StdRng::seed_from_u64(1))));
        let entries = Arc::clone(&ledger);
        let handler = async move |_prompt: String| {
            let used = state.1.lock().unwrap().random_range(50..=150);
            let charged = state.0.take(used).then_some(used);
            entries.lock().unwrap().push(Entry { at: Instant::now(), charged });
            reply(name, if charged.is_some() { act } else { Act::Refuse(429) }, used)
        };
        Self { url: serve(Router::new().route("/", post(handler))).await, ledger }
    }

    fn requests(&self) -> usize {
        self.ledger.lock().unwrap().len()
    }

    fn refusals(&self) -> usize {
        self.ledger.lock().unwrap().iter().filter(|entry| entry.charged.is_none()).count()
    }

    /// The share of the quota that was billed over five seconds, after the one that has the burst.
    fn used(&self) -> f64 {
        let ledger = self.ledger.lock().unwrap();
        let span = ledger[0].at + secs(1)..ledger[0].at + secs(6);
        let within = ledger.iter().filter(|entry| span.contains(&entry.at));
        f64::from(within.filter_map(|entry| entry.charged).sum::<u32>()) / f64::from(5 * RATE)
    }
}

fn tokens(provider: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{provider} {number}")).collect()
}

fn reply(name: &str, act: Act, used: u32) -> Response {
    let (count, gap) = match act {
        Act::Refuse(status) => return StatusCode::from_u16(status).unwrap().into_response(),
        Act::PutOff => {
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "20")]).into_response();
        }
        Act::Answer => (LENGTH, ms(10)),
        Act::Drawl(gap) => (LENGTH, gap),
        Act::Cut(count) | Act::Stall(count) | Act::End(count) => (count, ms(10)),
    };
    let lines = tokens(name, count).into_iter().map(|text| Ok(json!({ "Token": text })));
    let ending = match act {
        Act::Cut(_) => stream::iter([Err(io::Error::other("cut"))]).boxed(),
        Act::Stall(_) => stream::pending().boxed(),
        Act::End(_) => stream::empty().boxed(),
        _ => stream::iter([Ok(json!({ "Done": { "used": used } }))]).boxed(),
    };
    let body = stream::iter(lines).chain(ending).then(move |line| async move {
        sleep(gap).await;
        line.map(|line| format!("{line}\n"))
    });
    Body::from_stream(body).into_response()
}

/// One call, and the tokens that it showed.
async fn call(
    client: &reqwest::Client,
    main: &str,
    backup: &str,
) -> (anyhow::Result<()>, Vec<String>) {
    let shown = RefCell::new(Vec::new());
    let show = |text| shown.borrow_mut().push(text);
    let result =
        answer(client, main, backup, "Why is the sky blue, and the sunset red?", &show).await;
    (result, shown.into_inner())
}

/// The provider's whole rate, and half of its bucket.
fn quota() -> RateLimitConfig {
    RateLimitConfig::new().rate(RATE, secs(1)).burst(RATE / 2)
}

/// Eight callers want several times the quota, and get each answer whole from the main provider.
async fn keep_asking(main: &str, backup: &str) {
    let client = client();
    let caller = async |_| {
        loop {
            let (result, shown) = call(&client, main, backup).await;
            result.unwrap();
            assert_eq!(shown, tokens("main", LENGTH));
        }
    };
    timeout(ms(6_500), join_all((0..8).map(caller))).await.unwrap_err();
}

async fn providers(main: Act, backup: Act) -> (Provider, Provider) {
    (Provider::start("main", main).await, Provider::start("backup", backup).await)
}

#[tokio::test]
#[ignore = "slow; .ci/databases runs it"]
async fn the_quota_is_used_with_no_429() {
    let _env = isolate();
    Config::new().rate_limit("tokens", quota()).install().unwrap();
    let (main, backup) = providers(Act::Answer, Act::Answer).await;
    keep_asking(&main.url, &backup.url).await;
    println!("used {:.3}, 429s {} of {}", main.used(), main.refusals(), main.requests());
    assert!(main.used() >= 0.95);
    assert_eq!((main.refusals(), backup.requests()), (0, 0));
}

#[tokio::test]
async fn with_no_rate_the_provider_refuses() {
    let (_env, client) = (isolate(), client());
    let (main, backup) = providers(Act::Answer, Act::Answer).await;
    join_all((0..100).map(|_| call(&client, &main.url, &backup.url))).await;
    assert!(main.refusals() > 0);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn two_members_of_a_fleet_share_the_tokens() {
    let redis = RedisServer::start("");
    let (main, backup) = providers(Act::Answer, Act::Answer).await;
    let members = [(); 2].map(|()| {
        let (redis, main, backup) = (redis.url(), main.url.clone(), backup.url.clone());
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                let _member = (isolate(), Fleet::join(&redis, "chat").await.unwrap());
                Config::new().rate_limit("tokens", quota().fleet(true)).install().unwrap();
                keep_asking(&main, &backup).await;
                let fleet = snapshot().fleet.unwrap();
                println!("{} late answers", fleet.late);
                fleet.size
            })
        })
    });
    while !members.iter().all(|member| member.is_finished()) {
        sleep(ms(50)).await;
    }
    println!("used {:.3}, 429s {} of {}", main.used(), main.refusals(), main.requests());
    assert_eq!(members.map(|member| member.join().unwrap()), [2, 2]);
    assert!((0.85..1.05).contains(&main.used()));
    assert_eq!((main.refusals(), backup.requests()), (0, 0));
}

struct Outcome {
    result: anyhow::Result<()>,
    shown: Vec<String>,
    /// To the main provider, and to the backup.
    requests: (usize, usize),
}

async fn when_main_does(act: Act) -> Outcome {
    when_they_do(act, Act::Answer).await
}

async fn when_they_do(main: Act, backup: Act) -> Outcome {
    let _env = isolate();
    let config = Config::new().function("answer", Policy::new().retries(1).idle_timeout(IDLE));
    config.rate_limit("tokens", quota()).install().unwrap();
    let (main, backup) = providers(main, backup).await;
    let (result, shown) = timeout(secs(8), call(&client(), &main.url, &backup.url)).await.unwrap();
    Outcome { result, shown, requests: (main.requests(), backup.requests()) }
}

#[tokio::test]
async fn it_fails_over_before_the_first_token() {
    let refusals =
        [(Act::Refuse(503), 2), (Act::Refuse(529), 2), (Act::Refuse(401), 1), (Act::PutOff, 1)];
    let streams = [(Act::Cut(0), 2), (Act::End(0), 2), (Act::Stall(0), 2)];
    for (act, attempts) in refusals.into_iter().chain(streams) {
        let Outcome { result, shown, requests } = when_main_does(act).await;
        assert!(result.is_ok(), "{act:?}: {result:?}");
        assert_eq!((shown, requests), (tokens("backup", LENGTH), (attempts, 1)), "{act:?}");
    }
}

#[tokio::test]
async fn a_bad_prompt_goes_to_no_other_provider() {
    let Outcome { result, shown, requests } = when_main_does(Act::Refuse(400)).await;
    let status = result.unwrap_err().downcast_ref().and_then(http::Error::status);
    assert_eq!((status, shown.len(), requests), (Some(StatusCode::BAD_REQUEST), 0, (1, 0)));
}

#[tokio::test]
async fn no_token_is_shown_twice() {
    for count in [1, 3] {
        for act in [Act::Cut(count), Act::End(count), Act::Stall(count)] {
            let Outcome { result, shown, requests } = when_main_does(act).await;
            assert_eq!((shown, requests), (tokens("main", count), (1, 0)), "{act:?}");
            let kind = result.unwrap_err().downcast_ref().map(resilience_core::Error::kind);
            assert_eq!(kind, matches!(act, Act::Stall(_)).then_some(ErrorKind::Timeout), "{act:?}");
        }
    }
}

#[tokio::test]
async fn nor_is_one_of_the_backups() {
    let Outcome { result, shown, requests } = when_they_do(Act::Refuse(401), Act::Cut(2)).await;
    assert_eq!((result.is_ok(), shown, requests), (false, tokens("backup", 2), (1, 1)));
}

#[tokio::test]
async fn a_slow_answer_may_outlast_the_idle_timeout() {
    let Outcome { result, shown, requests } = when_main_does(Act::Drawl(IDLE / 3)).await;
    result.unwrap();
    assert_eq!((shown, requests), (tokens("main", LENGTH), (1, 0)));
}

#[tokio::test]
async fn nor_does_a_caller_that_says_it_is_idempotent_show_one_twice() {
    for act in [Act::Cut(2), Act::Refuse(401)] {
        let (_env, client, shown) = (isolate(), client(), RefCell::new(Vec::new()));
        let (main, backup) = providers(act, Act::Cut(2)).await;
        let show = |text| shown.borrow_mut().push(text);
        let (caller, body) =
            (Policy::new(), || answer(&client, &main.url, &backup.url, "Why?", &show));
        caller.run(body).idempotent(true).await.unwrap_err();
        assert_eq!(shown.take().len(), 2, "{act:?}");
    }
}
