//! The sweep, on a checkout of three steps against a real server.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, Uri};
use futures::FutureExt;
use reqwest::Client;
use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::test_util::{Sweep, isolate, sweep};
use resilience_core::{attempt, resilient};
use resilience_tests::Fault;

use crate::{client, peers};

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    None,
    MailClaimsToBeIdempotent,
    KeyIsMadeAfresh,
    FallbackChargesAgain,
}

/// One server for all three steps, which carries out each key once.
struct Shop {
    client: Client,
    url: String,
    done: Arc<Mutex<(Vec<String>, HashSet<String>)>>,
    mistake: Mistake,
}

impl Shop {
    async fn open(client: &Client, mistake: Mistake) -> Self {
        let done = Arc::<Mutex<(Vec<String>, HashSet<String>)>>::default();
        let ledger = done.clone();
        let url =
            peers::serve(Router::new().fallback(async move |uri: Uri, headers: HeaderMap| {
                let (steps, keys) = &mut *ledger.lock().unwrap();
                if headers
                    .get("idempotency-key")
                    .is_none_or(|key| keys.insert(key.to_str().unwrap().to_owned()))
                {
                    steps.push(uri.path().rsplit('/').next().unwrap().to_owned());
                }
            }));
        Self { client: client.clone(), url: url.await, done, mistake }
    }

    fn post(&self, step: &str) -> reqwest::RequestBuilder {
        self.client.post(format!("{}/{step}", self.url))
    }

    #[resilient(name = "reserve")]
    async fn reserve(&self) -> Result<(), Error> {
        self.post("reserve").idempotency_key().send_checked().await.map(drop)
    }

    #[resilient(name = "charge", timeout = "30s", idempotent = true, fallback = async |error, _| match self.mistake {
        Mistake::FallbackChargesAgain => self.post("charge").send_checked().await.map(drop),
        _ => Err(error),
    })]
    async fn charge(&self) -> Result<(), Error> {
        let mut key = attempt::idempotency_key().to_string();
        if self.mistake == Mistake::KeyIsMadeAfresh {
            key += &attempt::number().to_string();
        }
        Ok(self.post("charge").header("idempotency-key", key).send().await.map(drop)?)
    }

    #[resilient(name = "mail", idempotent = self.mistake == Mistake::MailClaimsToBeIdempotent)]
    async fn mail(&self) -> Result<(), Error> {
        self.post("mail").send_checked().await.map(drop)
    }
}

async fn sweep_checkout(mistake: Mistake) -> Sweep {
    let client = client();
    sweep(async || {
        let shop = Shop::open(&client, mistake).await;
        let _ = async {
            shop.reserve().await?;
            shop.charge().await?;
            shop.mail().await
        }
        .await;
        let steps = shop.done.lock().unwrap().0.clone();
        assert!(
            steps.windows(2).all(|pair| pair[0] != pair[1]),
            "a step was made twice: {steps:?}"
        );
    })
    .await
}

/// The lines after the first.
async fn findings(mistake: Mistake) -> Vec<String> {
    let panic = AssertUnwindSafe(sweep_checkout(mistake)).catch_unwind().await.unwrap_err();
    panic
        .downcast_ref::<String>()
        .unwrap()
        .lines()
        .skip(1)
        .map(|line| line.trim().to_owned())
        .collect()
}

#[tokio::test]
async fn it_passes_the_correct_checkout_and_says_what_ran_again() {
    let sweep = sweep_checkout(Mistake::None).await;
    assert_eq!(sweep.runs(), 1 + 4 + 6 + 3);
    let text = sweep.to_string();
    for line in [
        "LoseReply at `reserve` (call 1): `reserve` ran 2 times under one key (",
        "Refuse at every attempt of `charge` (call 1): its fallback ran",
        "LoseReply at `mail` (call 1): no body ran an extra time",
    ] {
        assert!(text.contains(line), "{text}");
    }
}

#[tokio::test]
async fn it_finds_a_step_that_wrongly_claims_to_be_idempotent() {
    assert_eq!(
        findings(Mistake::MailClaimsToBeIdempotent).await,
        [
            "LoseReply at `mail` (call 1): `mail` ran 2 times with no key that the library knows of; the scenario said: \
         a step was made twice: [\"reserve\", \"charge\", \"mail\", \"mail\"]"
        ]
    );
}

#[tokio::test]
async fn it_finds_a_key_that_is_made_afresh() {
    let lines = findings(Mistake::KeyIsMadeAfresh).await;
    assert!(
        matches!(&lines[..], [line] if line.starts_with("LoseReply at `charge` (call 1): `charge` ran 2 times")),
        "{lines:?}"
    );
}

#[tokio::test]
async fn it_finds_a_fallback_that_charges_again() {
    let lines = findings(Mistake::FallbackChargesAgain).await;
    let [line] = &lines[..] else { panic!("{lines:?}") };
    assert!(
        line.starts_with("LoseReply at every attempt of `charge`")
            && line.contains("its fallback ran"),
        "{line}"
    );
}

#[tokio::test]
#[should_panic = "LoseReply at `append` (call 1): `append` ran 2 times"]
async fn it_reaches_blocking_code_and_a_scenario_that_isolates_itself() {
    #[resilient(name = "append", blocking, idempotent = true)]
    fn append(lines: &mut u32) -> Result<u32, Fault> {
        *lines += 1;
        Ok(*lines)
    }
    sweep(async || {
        let _env = isolate();
        assert_eq!(tokio::task::spawn_blocking(|| append(&mut 0)).await.unwrap(), Ok(1));
    })
    .await;
}

#[tokio::test]
async fn it_tries_each_of_many_calls_and_lists_what_it_cannot_fail() {
    #[resilient(timeout = "1h", idempotent = true)]
    async fn read() -> Result<(), Fault> {
        Ok(())
    }
    #[resilient(name = "foreign", retry_if = |_| true)]
    async fn foreign() -> Result<(), u8> {
        Ok(())
    }
    let sweep = sweep(async || {
        foreign().await.unwrap();
        for _ in 0..100 {
            read().await.unwrap();
        }
    })
    .await;
    assert_eq!(sweep.runs(), 301);
    assert!(sweep.to_string().lines().last().unwrap().contains("`foreign` could not be failed"));
}

#[tokio::test]
#[should_panic = "made no annotated call"]
async fn a_scenario_with_nothing_to_fail_does_not_pass() {
    sweep(async || ()).await;
}

#[resilient(name = "pay", timeout = "1s")]
async fn pay(shop: &Shop) -> Result<(), Error> {
    shop.post("pay").idempotency_key().send_checked().await.map(drop)
}

async fn sweep_once_each(scenario: impl AsyncFn(&Shop)) {
    let client = client();
    sweep(async || {
        let shop = Shop::open(&client, Mistake::None).await;
        scenario(&shop).await;
        let steps = shop.done.lock().unwrap().0.clone();
        assert!(steps.windows(2).all(|pair| pair[0] != pair[1]), "{steps:?}");
    })
    .await;
}

#[tokio::test]
#[should_panic = "LoseReply at write 1 of `both` (call 1): `both` ran 2 times"]
async fn it_finds_a_false_claim_that_a_nested_call_hides() {
    #[resilient(name = "both", idempotent = true)]
    async fn both(shop: &Shop) -> Result<(), Error> {
        shop.post("mail").send_checked().await?;
        pay(shop).await
    }
    sweep_once_each(async |shop| _ = both(shop).await).await;
}

#[tokio::test]
#[should_panic = "its caller then called `pay`"]
async fn it_finds_a_caller_that_pays_again_by_itself() {
    sweep_once_each(async |shop| pay(shop).await.unwrap()).await;
    sweep_once_each(async |shop| _ = pay(shop).await.is_ok() || pay(shop).await.is_ok()).await;
}

#[tokio::test]
#[should_panic = "its retry made the key or the request afresh"]
async fn it_finds_a_fresh_key_that_the_library_stops() {
    #[resilient]
    async fn afresh(shop: &Shop) -> Result<(), Error> {
        shop.post("pay").header("idempotency-key", attempt::number()).send_checked().await.map(drop)
    }
    sweep_once_each(async |shop| _ = afresh(shop).await).await;
}

#[tokio::test]
async fn it_ends_though_the_retries_do_not() {
    #[resilient(retries = "unlimited", budget = false)]
    async fn insist() -> std::io::Result<()> {
        attempt::idempotency_key();
        Ok(())
    }
    let found = sweep(async || insist().await.unwrap()).await.to_string();
    assert!(found.contains("ran 101 times under one key"), "{found}");
}

#[tokio::test]
async fn it_shows_a_panic_that_it_takes_for_expecting_success() {
    #[resilient]
    async fn charge_once() -> std::io::Result<()> {
        attempt::idempotency_key();
        Ok(())
    }
    let found = sweep(async || charge_once().await.expect("paid")).await.to_string();
    assert!(found.contains("taken for no fault: paid"), "{found}");
}
