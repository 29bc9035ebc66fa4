//! HTTP clients and servers, with every failure made to happen on the loopback interface.

mod advice;
mod client_layer;
mod deadlines;
mod effects;
mod hints;
mod keys;
mod ledger;
#[cfg(unix)]
mod meshes;
pub(crate) mod peers;
mod proxies;
mod quotas;
mod redirects;
mod refusals;
mod secrets;
mod server_layer;
mod shedding;
mod statuses;
mod transport;

use std::cell::Cell;

use reqwest::{Body, Client, ClientBuilder, RequestBuilder};
use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::test_util::{self, Isolated};
use resilience_core::{Policy, Transient};

fn isolate() -> Isolated {
    let env = test_util::isolate();
    env.no_delays();
    env
}

/// Trusts no certificate, so the system's store plays no part.
fn builder() -> ClientBuilder {
    Client::builder().no_proxy().tls_certs_only([])
}

fn client() -> Client {
    builder().build().unwrap()
}

fn http2_client() -> Client {
    builder().http2_prior_knowledge().build().unwrap()
}

fn three_retries() -> Policy {
    Policy::new().retries(3).budget(false)
}

/// A body of unknown length that can be sent only once.
fn streamed(chunk: &str, times: usize) -> Body {
    let chunks = std::iter::repeat_n(chunk.to_owned(), times).map(std::io::Result::Ok);
    Body::wrap_stream(futures::stream::iter(chunks))
}

/// Sends a request and reads the answer. Gives the attempts made, and the last one's result.
async fn run(
    policy: &Policy,
    request: impl Fn() -> RequestBuilder,
) -> (usize, Result<String, Error>) {
    let attempts = Cell::new(0);
    let attempt = || async {
        attempts.set(attempts.get() + 1);
        Ok(request().send_checked().await?.text().await?)
    };
    let result = policy.run(attempt).await;
    (attempts.get(), result)
}

/// The attempts and the error of a call with three retries that fails.
async fn failure(request: impl Fn() -> RequestBuilder) -> (usize, Error) {
    let (attempts, result) = run(&three_retries(), request).await;
    (attempts, result.unwrap_err())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Class {
    Permanent,
    Transient,
    NoEffect,
}

impl Class {
    /// The class of reqwest's own error, which cannot rule out a redirect.
    fn unproven(self) -> Self {
        if self == Self::NoEffect { Self::Transient } else { self }
    }
}

fn class(error: &impl Transient) -> Class {
    match (error.is_transient(), error.had_no_effect()) {
        (false, _) => Class::Permanent,
        (true, false) => Class::Transient,
        (true, true) => Class::NoEffect,
    }
}
