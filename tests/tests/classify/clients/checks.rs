//! What every client's recipe must do, whatever error type it returns.

use std::cell::Cell;
use std::fmt::Debug;

use http::{HeaderMap, Method};
use resilience_core::test_util::{self, Isolated};
use resilience_core::{Outcome, Policy, Transient};
use resilience_tests::{ms, secs, waits};

use super::peers::{self, Reply, Server, status, with};

/// A client, sending through its recipe and reading the whole body.
pub trait Recipe {
    type Error: Transient + Debug + From<resilience_core::Error> + 'static;
    /// Whether it can tell that a write was turned away.
    const HAS_PROOF: bool;

    async fn fetch(method: Method, url: &str, headers: HeaderMap) -> Result<String, Self::Error>;
}

/// Compiles the items once for each kind of error, as `Result`, and runs every check on each.
/// They define `fetch`, and the module around them `Typed`.
macro_rules! check_recipe {
    (has_proof: $proof:literal, $items:tt) => {
        check_recipe!(directly, super::Typed, $proof, $items);
        check_recipe!(in_anyhow, anyhow::Error, $proof, $items);
        check_recipe!(in_eyre, eyre::Report, $proof, $items);
        check_recipe!(in_a_box, Box<dyn std::error::Error + Send + Sync>, $proof, $items);
    };
    ($name:ident, $error:ty, $proof:literal, { $($item:item)* }) => {
        pub mod $name {
            use super::checks;

            type Result<T> = std::result::Result<T, $error>;
            $($item)*

            struct Subject;

            impl checks::Recipe for Subject {
                type Error = $error;
                const HAS_PROOF: bool = $proof;

                async fn fetch(method: ::http::Method, url: &str, headers: ::http::HeaderMap) -> Result<String> {
                    fetch(method, url, headers).await
                }
            }

            check_recipe!(@tests passing_faults_are_retried, lasting_faults_are_not, hints_are_obeyed,
                an_unkeyed_post_is_sent_once, a_write_turned_away_is_retried_only_with_proof,
                a_redirected_post_is_sent_once, a_later_failure_does_not_repeat_a_post);
        }
    };
    (@tests $($test:ident),+) => {$(
        #[tokio::test]
        async fn $test() {
            checks::$test::<Subject>().await;
        }
    )+};
}

pub fn isolate() -> Isolated {
    let env = test_util::isolate();
    env.no_delays();
    env
}

pub fn two_retries() -> Policy {
    Policy::new().retries(2).budget(false)
}

pub fn keyed() -> HeaderMap {
    HeaderMap::from_iter([("idempotency-key".parse().unwrap(), 7.into())])
}

/// The recipes are compiled from files, which the manual must show word for word.
pub fn assert_in_manual(page: &str, recipe: &str) {
    assert!(page.contains(&format!("{recipe}```")), "the manual lacks this recipe:\n{recipe}");
}

async fn call<R: Recipe>(
    policy: &Policy,
    method: Method,
    url: &str,
    headers: HeaderMap,
) -> (u32, Result<String, R::Error>) {
    let attempts = Cell::new(0);
    let attempt = || {
        attempts.set(attempts.get() + 1);
        R::fetch(method.clone(), url, headers.clone())
    };
    let result = policy.run(attempt).await;
    (attempts.get(), result)
}

/// Failures that may have come after the request was carried out.
async fn faults() -> Vec<(&'static str, String, Policy)> {
    vec![
        ("reset", peers::tcp_reset().await, two_retries()),
        ("closed before the answer", peers::raw("").await, two_retries()),
        ("closed mid-body", peers::raw(peers::HALF_A_BODY).await, two_retries()),
        ("timed out", Server::new([Reply::Stall]).await.url, two_retries().timeout(ms(50))),
        ("500", Server::new([status(500)]).await.url, two_retries()),
        ("503", Server::new([status(503)]).await.url, two_retries()),
    ]
}

pub async fn passing_faults_are_retried<R: Recipe>() {
    let _env = isolate();
    let refused = ("refused", peers::closed_port(), two_retries());
    for (fault, url, policy) in faults().await.into_iter().chain([refused]) {
        for (method, headers) in [
            (Method::GET, HeaderMap::new()),
            (Method::PUT, HeaderMap::new()),
            (Method::POST, keyed()),
        ] {
            let (attempts, result) = call::<R>(&policy, method.clone(), &url, headers).await;
            let error = result.unwrap_err();
            // In a closure, reading another client's body is an unseen wait.
            assert!(attempts == 3 || fault == "closed mid-body", "{method}, {fault}: {error:?}");
            assert!(error.is_transient(), "{method}, {fault}: {error:?}");
            assert_eq!(error.breaker_outcome(), Outcome::Failure, "{method}, {fault}");
            assert!(fault == "refused" || !error.had_no_effect(), "{method}, {fault}");
        }
    }
}

pub async fn lasting_faults_are_not<R: Recipe>() {
    let _env = isolate();
    let missing = Server::new([status(404)]).await.url;
    let bad_scheme = missing.replace("http:", "ftp:");
    for (url, is_health) in [(&missing, true), (&bad_scheme, false)] {
        let (attempts, result) =
            call::<R>(&two_retries(), Method::GET, url, HeaderMap::new()).await;
        assert_eq!(attempts, 1, "{url}");
        assert_eq!(result.unwrap_err().breaker_outcome() == Outcome::Success, is_health, "{url}");
    }
}

pub async fn hints_are_obeyed<R: Recipe>() {
    let env = test_util::isolate();
    let get = async |server: Server| {
        call::<R>(&two_retries(), Method::GET, &server.url, HeaderMap::new()).await
    };
    let (attempts, result) =
        get(Server::new([with(429, "retry-after", "0.3"), status(200)]).await).await;
    assert_eq!((attempts, result.unwrap().as_str()), (2, "200"));
    assert!(waits(&env)[0] >= ms(300), "{:?}", waits(&env));

    let (attempts, result) = get(Server::new([with(429, "retry-after", "3600")]).await).await;
    assert_eq!((attempts, result.unwrap_err().retry_after()), (1, Some(secs(3600))));
    assert_eq!(get(Server::new([with(503, "x-should-retry", "false")]).await).await.0, 1);
}

pub async fn an_unkeyed_post_is_sent_once<R: Recipe>() {
    let _env = isolate();
    for (fault, url, policy) in faults().await {
        let (attempts, result) = call::<R>(&policy, Method::POST, &url, HeaderMap::new()).await;
        assert_eq!(attempts, 1, "{fault}");
        assert!(!result.unwrap_err().had_no_effect(), "{fault}");
    }
}

pub async fn a_write_turned_away_is_retried_only_with_proof<R: Recipe>() {
    let _env = isolate();
    for url in [peers::closed_port(), Server::new([status(429)]).await.url] {
        let (attempts, _) = call::<R>(&two_retries(), Method::POST, &url, HeaderMap::new()).await;
        assert_eq!(attempts, if R::HAS_PROOF { 3 } else { 1 }, "{url}");
    }
}

pub async fn a_redirected_post_is_sent_once<R: Recipe>() {
    let _env = isolate();
    for location in ["/", "/receipt", &peers::closed_port()] {
        let server = Server::new([with(303, "location", location), status(429)]).await;
        _ = call::<R>(&two_retries(), Method::POST, &server.url, HeaderMap::new()).await;
        let posts = server.seen().iter().filter(|seen| seen.method == Method::POST).count();
        assert_eq!(posts, 1, "{location}");
    }
}

pub async fn a_later_failure_does_not_repeat_a_post<R: Recipe>() {
    let _env = isolate();
    let server = Server::new([status(201), status(429)]).await;
    let attempt = || async {
        R::fetch(Method::POST, &server.url, HeaderMap::new()).await?;
        R::fetch(Method::GET, &server.url, HeaderMap::new()).await
    };
    assert!(two_retries().run(attempt).await.unwrap_err().is_transient());
    assert_eq!(server.seen().len(), 2);
}
