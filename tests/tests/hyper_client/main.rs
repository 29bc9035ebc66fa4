//! The manual's recipe for hyper-util.
//!
//! It registers hyper's error for the whole program, which would help the other recipes to pass.

#[macro_use]
#[path = "../classify/clients/checks.rs"]
mod checks;
#[allow(dead_code, reason = "shared with the tests of `send_checked`")]
#[path = "../classify/http/peers.rs"]
mod peers;

use std::error::Error;

use resilience_core::Transient;
use resilience_core::http::StatusError;

#[derive(Debug, thiserror::Error, Transient)]
#[error(transparent)]
enum Typed {
    #[transient(delegate)]
    Status(#[from] StatusError),
    #[transient(delegate)]
    Client(Box<dyn Error + Send + Sync>),
    Limit(#[from] resilience_core::Error),
}

impl From<hyper_util::client::legacy::Error> for Typed {
    fn from(error: hyper_util::client::legacy::Error) -> Self {
        Self::Client(error.into())
    }
}

impl From<hyper::Error> for Typed {
    fn from(error: hyper::Error) -> Self {
        Self::Client(error.into())
    }
}

check_recipe!(has_proof: true, {
    include!("../classify/clients/recipes/hyper_util.rs");

    async fn fetch(method: http::Method, url: &str, headers: http::HeaderMap) -> Result<String> {
        let client = Client::builder(hyper_util::rt::TokioExecutor::new()).build_http();
        let mut request = Request::builder().method(method).uri(url).body(String::new()).unwrap();
        *request.headers_mut() = headers;
        let body = http_body_util::BodyExt::collect(send(&client, request).await?).await?;
        Ok(String::from_utf8_lossy(&body.to_bytes()).into_owned())
    }
});

#[test]
fn the_manual_shows_the_recipe_that_is_tested() {
    let page = include_str!("../../../docs/other-clients.md");
    checks::assert_in_manual(page, include_str!("../classify/clients/recipes/hyper_util.rs"));
}
