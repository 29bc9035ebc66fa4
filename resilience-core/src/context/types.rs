//! What the types of an `.await` say about it.
//!
//! They are known by name, which needs no dependency on their crates, covers all their versions,
//! and asks nothing of type inference. A type that moves to another module is merely unknown.

use std::any::type_name;
use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use super::waits::Nature;

/// Not a loop, so that an optimised build does it all at compile time.
macro_rules! starts_with {
    ($name:expr, $($start:literal),+ $(,)?) => { $($name.starts_with($start))||+ };
}

const RESULT: &str = "core::result::Result<";

#[inline]
pub(crate) fn nature<F: Future>() -> Nature {
    nature_by_name(type_name::<F>(), type_name::<F::Output>())
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn nature_by_name(future: &str, output: &str) -> Nature {
    // A timeout, or a task, puts a second `Result` around the first.
    let value = inside_result(inside_result(output));
    let future = inside_wrapper(inside_wrapper(inside_wrapper(future)));
    if changes_nothing(future) || is_transaction_by_name(value) || is_held(value) {
        Nature::Harmless
    } else if starts_with!(
        future,
        "tokio::io::",
        "tokio::fs::",
        "tokio::net::",
        "tokio::process::",
        "tokio::runtime::task::join::",
        "tokio::task::join_set::",
        "sqlx_core::",
    ) || has_a_clients_error(output)
    {
        Nature::Io
    } else {
        Nature::Unknown
    }
}

#[inline(always)]
fn inside_result(name: &str) -> &str {
    name.strip_prefix(RESULT).unwrap_or(name)
}

#[inline(always)]
fn inside_wrapper(name: &str) -> &str {
    (name.strip_prefix("&mut ").or_else(|| name.strip_prefix("core::pin::Pin<")))
        .or_else(|| name.strip_prefix("alloc::boxed::Box<"))
        .or_else(|| name.strip_prefix("tokio::time::timeout::Timeout<"))
        .unwrap_or(name)
}

/// A thread that is descheduled after it has sent a request can find the reply there at once.
#[cfg_attr(not(debug_assertions), inline(always))]
fn has_a_clients_error(output: &str) -> bool {
    output.ends_with("reqwest::error::Error>")
        || output.ends_with("::RedisError>")
        || output.ends_with("sqlx_core::error::Error>")
        || output.ends_with("tokio_postgres::error::Error>")
        || output.ends_with("tonic::status::Status>")
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn changes_nothing(future: &str) -> bool {
    starts_with!(
        future,
        "tokio::time::sleep::Sleep",
        "tokio::task::yield_now::",
        "core::future::pending::",
        "core::future::ready::",
        "futures_util::future::pending::",
        "tokio::fs::file::File::open",
        "tokio::fs::read",
        // The body of a response, whose request has been counted already.
        "reqwest::async_impl::response::Response::",
        "http_body_util::combinators::collect::Collect<hyper::body::incoming::Incoming>",
    )
}

/// A connection or a lock, which is given up with the attempt.
#[cfg_attr(not(debug_assertions), inline(always))]
fn is_held(value: &str) -> bool {
    starts_with!(
        value,
        "tokio::net::",
        "tokio_rustls::client::",
        "tokio_native_tls::TlsStream",
        "tonic::transport::channel::Channel",
        "sqlx_core::pool::",
        "sqlx_postgres::connection::",
        "sqlx_mysql::connection::",
        "sqlx_sqlite::connection::",
        "(tokio_postgres::client::Client,",
        "deadpool::managed::",
        "deadpool_redis::Connection",
        "bb8::api::PooledConnection",
        "redis::aio::",
        "redis::cluster_handling::async_connection::ClusterConnection",
        "tokio::sync::mutex::",
        "tokio::sync::rwlock::",
        "tokio::sync::semaphore::",
        "futures_util::lock::",
    )
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn is_transaction_by_name(value: &str) -> bool {
    starts_with!(
        value,
        "sqlx_core::transaction::Transaction<",
        "tokio_postgres::transaction::Transaction",
        "deadpool_postgres::Transaction",
    )
}

/// Whether it is rolled back when it is dropped.
#[inline]
pub fn is_transaction<T>(_: &T) -> bool {
    is_transaction_by_name(type_name::<T>())
}

/// Whether a value of any type is an `Err`. No trait can ask that without naming the type.
#[inline]
pub(crate) fn is_err<T>(value: &T) -> bool {
    type_name::<T>().starts_with(RESULT) && variant(value) == variant(&Err::<(), ()>(()))
}

#[inline]
fn variant<T>(value: &T) -> u64 {
    struct Sum(u64);

    impl Hasher for Sum {
        #[inline]
        fn write(&mut self, bytes: &[u8]) {
            self.0 += bytes.iter().copied().map(u64::from).sum::<u64>();
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }

    let mut sum = Sum(0);
    discriminant(value).hash(&mut sum);
    sum.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_err_is_told_from_every_other_value_whatever_its_layout() {
        assert!(is_err(&Err::<Box<u8>, ()>(())) && !is_err(&Ok::<Box<u8>, ()>(Box::new(1))));
        assert!(is_err(&Err::<(), _>(String::new())) && !is_err(&Ok::<(), String>(())));
        assert!(is_err(&Err::<std::convert::Infallible, u8>(0)));
        assert!(!is_err(&Ok::<Result<(), ()>, ()>(Err(()))));
        assert!(!is_err(&Some(1)) && !is_err(&None::<u8>) && !is_err(&1));
    }
}
