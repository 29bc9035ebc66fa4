//! What `explain` tells a caller.

use std::future::pending;

use resilience_core::GiveUpReason::{BreakerOpen, NotIdempotent, Permanent, RetriesExhausted};
use resilience_core::http::{self, RequestBuilderExt};
use resilience_core::test_util::isolate;
use resilience_core::{BreakerConfig, Config, Policy, attempt, explain, resilient};
use resilience_tests::{Fault, Script, ms, secs};
use tokio::time::sleep;

use crate::client;
use crate::peers::{Reply, Server, status, with};

#[resilient(name = "charge", retries = 1, backoff = "none", timeout = "300ms")]
async fn charge(url: &str) -> Result<(), http::Error> {
    client().post(url).idempotency_key_for("charge").send_checked().await.map(drop)
}

#[tokio::test]
async fn doubt_goes_by_whether_there_was_a_final_answer() {
    for (replies, reason, in_doubt) in [
        (vec![status(200)], None, false),
        (vec![status(402)], Some(Permanent), false),
        (vec![Reply::Stall, status(401)], Some(Permanent), true),
        (vec![Reply::Stall, status(200)], None, false),
        (vec![status(502), status(502)], Some(RetriesExhausted), true),
        (vec![status(429), status(429)], Some(RetriesExhausted), false),
        (vec![status(507)], Some(Permanent), true),
    ] {
        let (env, attempts) = (isolate(), replies.len() as u32);
        env.no_delays();
        let server = Server::new(replies).await;
        let (result, report) = explain(charge(&server.url)).await;
        assert_eq!(result.is_ok(), reason.is_none());
        assert_eq!(
            (report.attempts(), report.reason(), report.in_doubt()),
            (attempts, reason, in_doubt),
            "{report}"
        );
        assert_eq!(report.idempotency_key(), Some(&*server.values("idempotency-key")[0]));
    }
}

#[tokio::test]
async fn a_read_is_never_in_doubt_and_a_hint_is_passed_on() {
    #[resilient(retries = 0)]
    async fn read(url: &str) -> Result<(), http::Error> {
        client().get(url).send_checked().await.map(drop)
    }
    let (_env, server) = (isolate(), Server::new([with(503, "retry-after", "7")]).await);
    let (_, report) = explain(read(&server.url)).await;
    assert_eq!(
        (report.in_doubt(), report.idempotency_key(), report.retry_after()),
        (false, None, Some(secs(7)))
    );
}

#[tokio::test]
async fn the_key_is_that_of_the_nested_write_in_doubt() {
    #[resilient(retries = 0)]
    async fn checkout(gateway: &str, mailer: &str) -> Result<(), Fault> {
        let charged = charge(gateway).await;
        charge(mailer).await.unwrap();
        charged.map_err(|_| Fault::Rejected)
    }
    let _env = isolate();
    let (gateway, mailer) =
        (Server::new([status(504), status(504)]).await, Server::new([status(200)]).await);
    let (_, report) = explain(checkout(&gateway.url, &mailer.url)).await;
    assert_eq!((report.attempts(), report.reason(), report.in_doubt()), (1, Some(Permanent), true));
    assert_eq!(report.idempotency_key(), Some(&*gateway.values("idempotency-key")[0]));
}

#[tokio::test(start_paused = true)]
async fn an_error_that_an_option_calls_permanent_is_no_answer() {
    #[resilient(retry_if = |_| false, annotate_err = |error, why| if why.in_doubt() { Fault::Irrelevant } else { error })]
    async fn write() -> Result<(), Fault> {
        attempt::mark_effect();
        Err(Fault::Down)
    }
    assert_eq!(write().await, Err(Fault::Irrelevant));
}

#[tokio::test(start_paused = true)]
async fn the_story_has_a_line_for_each_attempt() {
    #[resilient(
        name = "fetch",
        retries = 3,
        backoff = "constant",
        timeout = "500ms",
        idempotent = true
    )]
    async fn fetch() -> Result<(), Fault> {
        match attempt::number() {
            1 => pending().await,
            2 => Err(Fault::Busy(secs(2))),
            _ => {
                sleep(ms(12)).await;
                Ok(())
            }
        }
    }
    let _env = isolate();
    let story = explain(fetch()).await.1.to_string();
    let lines: Vec<_> = story.lines().collect();
    assert_eq!(
        lines[..3],
        [
            "fetch succeeded after 3 attempts",
            "  attempt 1: timeout after 500.0ms",
            "  attempt 2: waited 100.0ms (backoff), then Busy after 0s",
        ]
    );
    assert!(
        lines[3].starts_with("  attempt 3: waited 2")
            && lines[3].ends_with("succeeded after 12.0ms"),
        "{story}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_refusal_says_when_to_come_back() {
    let _env = isolate();
    Config::new()
        .breaker("shut", BreakerConfig::new().consecutive_failures(1).open_for(secs(9)))
        .install()
        .unwrap();
    let (policy, script) = (Policy::new().retries(0).breaker("shut"), Script::always(Fault::Down));
    policy.run(|| async { script.call() }).await.unwrap_err();
    sleep(secs(2)).await;
    let (result, report) = explain(policy.run(|| async { script.call() })).await;
    assert_eq!(
        (report.attempts(), report.reason(), report.retry_after()),
        (0, Some(BreakerOpen), Some(secs(7)))
    );
    assert_eq!(resilience_core::Transient::retry_after(&result.unwrap_err()), Some(secs(7)));
}

#[tokio::test(start_paused = true)]
async fn of_several_calls_the_one_in_doubt_is_told() {
    #[resilient(timeout = "1s")]
    async fn write(hangs: bool) -> Result<(), Fault> {
        attempt::mark_effect();
        if hangs { pending().await } else { Ok(()) }
    }
    let (_, report) = explain(async { (write(true).await, write(false).await) }).await;
    assert_eq!((report.reason(), report.in_doubt()), (Some(NotIdempotent), true));
    let (_, dropped) = explain(tokio::time::timeout(ms(5), write(true))).await;
    assert!(dropped.in_doubt() && dropped.to_string().contains("was dropped"), "{dropped}");
    let (together, apart) = tokio::join!(explain(write(true)), explain(write(false)));
    assert_eq!((together.1.in_doubt(), apart.1.in_doubt()), (true, false));
    assert_eq!(explain(async {}).await.1.to_string(), "no annotated call was awaited");
}

#[tokio::test(start_paused = true)]
async fn a_long_story_keeps_its_end() {
    let (policy, script) = (Policy::new().retries(500).budget(false), Script::failing(300));
    let story = explain(policy.run(|| async { script.call() })).await.1.to_string();
    assert_eq!(story.lines().count(), 101);
    assert!(story.lines().last().unwrap().starts_with("  attempt 301:"));
}

#[tokio::test]
async fn the_key_is_never_that_of_a_write_that_was_answered() {
    let _env = isolate();
    let (slow, quick) = (
        Server::new([Reply::Stall, Reply::Stall]).await,
        Server::new([status(200), status(200)]).await,
    );
    let (client, policy) = (client(), Policy::new().retries(0));
    for is_keyed in [true, false] {
        let body = || async {
            let request = client.post(&slow.url);
            let request = if is_keyed { request.idempotency_key_for("slow") } else { request };
            let other = client.post(&quick.url).idempotency_key_for("quick").send_checked();
            let _ =
                tokio::join!(biased; tokio::time::timeout(ms(300), request.send_checked()), other);
            Err::<(), _>(Fault::Rejected)
        };
        let (_, report) = explain(policy.run(body)).await;
        let expected = is_keyed.then(|| slow.values("idempotency-key").remove(0));
        assert_eq!((report.in_doubt(), report.idempotency_key()), (true, expected.as_deref()));
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_of_no_known_type_is_no_answer() {
    #[resilient(retry_if = |code| *code == 1)]
    async fn foreign() -> Result<(), u8> {
        attempt::idempotency_key();
        Err(2)
    }
    assert!(explain(foreign()).await.1.in_doubt());
}

#[tokio::test(start_paused = true)]
async fn the_key_moves_on_once_a_retry_is_past_the_write_in_doubt() {
    #[resilient(retries = 1, timeout = "1s")]
    async fn order(shipment: &mut String) -> Result<(), Fault> {
        attempt::idempotency_key_for("charge");
        if attempt::number() == 2 {
            *shipment = attempt::idempotency_key_for("ship").to_string();
        }
        pending().await
    }
    let (_env, mut shipment) = (isolate(), String::new());
    let (_, report) = explain(order(&mut shipment)).await;
    assert_eq!((report.in_doubt(), report.idempotency_key()), (true, Some(&*shipment)));
}

#[tokio::test]
async fn the_key_stays_if_the_write_in_doubt_is_only_refused_again() {
    #[resilient(retries = 1, backoff = "none")]
    async fn pay(first: &str, second: &str) -> Result<(), http::Error> {
        let send = |url, step| client().post(url).idempotency_key_for(step).send_checked();
        match send(first, "first").await {
            Err(_) if attempt::number() == 2 => send(second, "second").await.map(drop),
            result => result.map(drop),
        }
    }
    let _env = isolate();
    let first = Server::new([status(503), status(429)]).await;
    let (_, report) = explain(pay(&first.url, &Server::new([status(503)]).await.url)).await;
    assert_eq!(report.idempotency_key(), Some(&*first.values("idempotency-key")[0]));
}
