//! A function that says nothing never repeats a write, and keeps the retries that are safe.

#[path = "../../classify/grpc/echo.rs"]
#[allow(dead_code, reason = "shared with the gRPC tests")]
mod echo;
#[path = "../../classify/http/peers.rs"]
#[allow(dead_code, reason = "shared with the HTTP tests")]
mod peers;

/// Runs `$body` as the body of an annotated function, and gives its attempts and its result.
///
/// It has three retries, any `$options`, and the variables that are listed.
macro_rules! attempts {
    ([$($options:tt)*] ($($name:ident: $type:ty),*) -> $error:ty $body:block) => {{
        #[resilience_core::resilient(retries = 3, budget = false, backoff = "none", $($options)*)]
        #[allow(unused_braces, clippy::ptr_arg)]
        async fn body(count: &std::cell::Cell<u32>, $($name: &$type),*) -> Result<(), $error> {
            count.set(count.get() + 1);
            $body
        }
        let count = std::cell::Cell::new(0);
        let result = body(&count, $(&$name),*).await;
        (count.get(), result)
    }};
    ([$($options:tt)*] $($body:tt)*) => {
        attempts!([timeout = "500ms", $($options)*] () -> std::io::Error { $($body)* }).0
    };
}

mod advice;
mod clients;
mod fallbacks;
mod keys;
mod ledger;
mod stores;
mod transactions;
mod waits;

use std::io::{self, ErrorKind};

use resilience_core::http::RequestBuilderExt;
use resilience_core::test_util::{self, Isolated};
use resilience_core::{Policy, attempt, http, resilient};
use resilience_tests::{Fault, ms, secs};
use tokio::time::sleep;

fn isolate() -> Isolated {
    let env = test_util::isolate();
    env.no_delays();
    env
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// Stands for a client that we know nothing about.
async fn unseen<T>(result: io::Result<T>) -> io::Result<T> {
    sleep(ms(1)).await;
    result
}

async fn write() -> io::Result<()> {
    unseen(Ok(())).await
}

async fn hang() -> io::Result<()> {
    std::future::pending().await
}

fn refused() -> io::Result<()> {
    Err(ErrorKind::ConnectionRefused.into())
}

fn reset() -> io::Result<()> {
    Err(ErrorKind::ConnectionReset.into())
}
