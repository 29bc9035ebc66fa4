//! The manual's recipe for reqwest 0.12.
//!
//! It registers hyper's error for the whole program, which would help the other recipes to pass.

#[macro_use]
#[path = "../classify/clients/checks.rs"]
mod checks;
#[allow(dead_code, reason = "shared with the tests of `send_checked`")]
#[path = "../classify/http/peers.rs"]
mod peers;

use reqwest012 as reqwest;
use resilience_core::Outcome::{Failure, Ignore, Success};

use crate::peers::{Reply, Server, status};

include!("../classify/clients/recipes/typed.rs");
type Typed = FetchError;

fn builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy()
}

fn client() -> reqwest::Client {
    builder().build().unwrap()
}

check_recipe!(has_proof: false, {
    use super::*;
    use reqwest012 as reqwest;
    include!("../classify/clients/recipes/reqwest012.rs");

    async fn fetch(method: ::http::Method, url: &str, headers: ::http::HeaderMap) -> Result<String> {
        Ok(send(client().request(method, url).headers(headers)).await?.text().await?)
    }

    #[tokio::test]
    async fn the_clients_own_timeout_is_transient() {
        let server = Server::new([Reply::Stall]).await;
        let request = client().get(&server.url).timeout(resilience_tests::ms(20));
        assert!(send(request).await.unwrap_err().is_transient());
    }

    #[tokio::test]
    async fn an_http2_stream_that_is_reset_is_transient() {
        let client = builder().http2_prior_knowledge().build().unwrap();
        let get = async |url| -> Result<String> { Ok(send(client.get(url)).await?.text().await?) };
        for midway in [false, true] {
            let error = get(peers::stream_reset(midway).await).await.unwrap_err();
            assert!(error.is_transient() && !error.had_no_effect(), "{error:?}");
        }
    }

    #[tokio::test]
    async fn error_for_status_goes_by_the_status() {
        let get = async |url| -> Result<_> { Ok(client().get(url).send().await?.error_for_status()?) };
        for (code, transient, outcome) in [(429, true, Failure), (503, true, Failure), (404, false, Success)] {
            let error = get(Server::new([status(code)]).await.url).await.unwrap_err();
            let answers = (error.is_transient(), error.breaker_outcome(), error.had_no_effect());
            assert_eq!(answers, (transient, outcome, false), "{code}");
        }
    }

    #[tokio::test]
    async fn what_no_rule_places_stays_unrecognised() {
        let error = send(client().get("no URL")).await.unwrap_err();
        assert_eq!((error.label(), error.breaker_outcome()), ("unrecognised", Ignore));
    }

    #[tokio::test]
    async fn an_answer_that_is_not_http_is_permanent_and_no_sign_of_health() {
        let error = send(client().get(peers::raw("SSH-2.0\r\n").await)).await.unwrap_err();
        assert_eq!((error.is_transient(), error.breaker_outcome()), (false, Ignore));
    }
});

#[test]
fn the_manual_shows_the_recipes_that_are_tested() {
    let page = include_str!("../../../docs/other-clients.md");
    checks::assert_in_manual(page, include_str!("../classify/clients/recipes/reqwest012.rs"));
    checks::assert_in_manual(page, include_str!("../classify/clients/recipes/typed.rs"));
}
