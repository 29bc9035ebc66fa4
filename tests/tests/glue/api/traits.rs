//! The traits of each type. A change to a private field can take an auto trait away unnoticed.

use std::borrow::Borrow;
use std::fmt::{Debug, Display};
use std::future::{Ready, ready};
use std::hash::Hash;
use std::io;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use resilience_core::http::RequestBuilderExt;
use resilience_core::snapshot::{
    BreakerSnapshot, BudgetSnapshot, BulkheadSnapshot, FunctionSnapshot, LatencySnapshot,
    SettingsSnapshot, Snapshot, TimeoutAdvice,
};
use resilience_core::test_util::Isolated;
use resilience_core::tower::{
    ClientLayer, ClientService, ServerFuture, ServerLayer, ServerService,
};
use resilience_core::{
    Backoff, Breaker, BreakerConfig, BreakerState, BudgetConfig, BulkheadConfig, Config,
    ConfigError, Error, ErrorKind, Event, GiveUp, GiveUpReason, Name, Outcome, Policy, Retry, Run,
    Subscription, Transient, TransitionCause, resilient,
};
use resilience_tests::Fault;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::{Layer, Service};

/// `[A, B]: Bounds;` compiles only if both types meet the bounds.
macro_rules! types {
    ($([$($type:ty),+]: $first:path $(, $bound:path)*;)+) => {$(
        const _: () = {
            const fn check<T: ?Sized + $first $(+ $bound)*>() {}
            $(check::<$type>();)+
        };
    )+};
}

/// The same for values whose types have no name. The values are never made.
macro_rules! values {
    ($([$($value:expr),+]: $first:path $(, $bound:path)*;)+) => {$(
        const _: fn() = || {
            fn check<T: $first $(+ $bound)*>(_: impl FnOnce() -> T) {}
            $(check(|| $value);)+
        };
    )+};
}

/// Stands for an argument in `values!`.
fn any<T>() -> T {
    unreachable!()
}

trait Auto: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Auto for T {}

types! {
    [Backoff, BreakerState, ErrorKind, GiveUpReason, TransitionCause]:
        Auto, Debug, Copy, Eq, Hash, Display, Serialize;
    [Backoff]: Default;
    [GiveUpReason]: Ord;
    [Outcome]: Auto, Debug, Copy, Eq, Hash;
    [Event, GiveUp, Retry]: Auto, Debug, Clone, Eq;
    [Name]: Auto, Debug, Clone, Eq, Hash, Display;
    [Name]: Deref<Target = str>, AsRef<str>, Borrow<str>, PartialEq<str>, PartialEq<&'static str>;

    [Breaker]: Auto, Debug, Clone;
    [Config, Policy]: Auto, Debug, Clone, Default, DeserializeOwned;
    [BreakerConfig, BudgetConfig, BulkheadConfig]: Auto, Debug, Clone, Default, PartialEq;
    [BulkheadConfig]: Eq;
    [Subscription]: Send, Sync, Unpin, Debug;
    [Isolated]: Unpin, UnwindSafe, RefUnwindSafe, Debug;

    [Snapshot, FunctionSnapshot, SettingsSnapshot, LatencySnapshot, TimeoutAdvice,
        BreakerSnapshot, BudgetSnapshot, BulkheadSnapshot]: Auto, Debug, Clone, PartialEq, Serialize;
    [Snapshot]: Display;
    [TimeoutAdvice]: Copy, Eq;

    [Error, ConfigError]: Auto, Clone, Eq, std::error::Error;
    [resilience_core::http::Error]: Send, Sync, Unpin, std::error::Error, From<reqwest::Error>;
    [io::Error, resilience_core::http::Error, sqlx::Error, tonic::Status]: Transient, From<Error>;
    [Error, anyhow::Error, reqwest::Error, Box<Fault>, Arc<Fault>, dyn Transient]: Transient;
    [dyn std::error::Error, dyn std::error::Error + Send, dyn std::error::Error + Send + Sync]:
        Transient;
}

// The generic types, with parameters that have every trait in question.
type Body = fn() -> Ready<Result<(), Fault>>;
type Running = Run<Body, (), Fault>;
type Request = http::Request<()>;
type Answer = Ready<Result<http::Response<()>, Fault>>;
type Inner = tower::util::ServiceFn<fn(Request) -> Answer>;

types! {
    [Running]: Send, Sync, Unpin, Debug, IntoFuture<Output = Result<(), Fault>>;
    [<Running as IntoFuture>::IntoFuture]: Send, Sync, Unpin, Debug;

    [ClientLayer]: Auto, Debug, Clone, Layer<Inner, Service = ClientService<Inner>>;
    [ServerLayer]: Auto, Debug, Clone, Default, Layer<Inner, Service = ServerService<Inner>>;
    [ClientService<Inner>, ServerService<Inner>]:
        Auto, Debug, Clone, Service<Request, Response = http::Response<()>, Error = Fault>;
    [<ClientService<Inner> as Service<Request>>::Future]: Send, Unpin;
    [ServerService<Inner>]: Service<Request, Future = ServerFuture<Answer>>;
    [ServerFuture<Answer>]: Send, Sync, Unpin, Debug, Future;
}

#[resilient]
async fn plain() -> Result<(), Fault> {
    Ok(())
}

#[resilient(
    timeout = "1s",
    total_timeout = "5s",
    breaker = "api",
    per = host,
    bulkhead = "api",
    retry_if = |error| *error == Fault::Down,
    retry_ok_if = |text| text.is_empty(),
    on_retry = |_, _| (),
    fallback = async |_, _| Ok(String::new()),
)]
async fn elaborate(host: &str, text: String) -> Result<String, Fault> {
    ready(Ok(text + host)).await
}

values! {
    [any::<Running>().retry_if(|_| true).into_error(Fault::Limit),
        any::<Running>().retry_if(|_| true).into_error(Fault::Limit).into_future()]:
        Send, Sync, Unpin, Debug;
    [plain(), elaborate(any(), any())]: Send, Sync;
    [any::<reqwest::RequestBuilder>().send_checked()]: Send, Sync;
    [resilience_core::sql::commit::<sqlx::Postgres>(any())]: Send;
}

// These setters take anything that converts into a type that is not exported.
const _: fn(Policy, &String, &Breaker) -> Policy = |policy, name, breaker| {
    let policy = policy.breaker(name.as_str()).breaker(name).breaker(name.clone());
    let policy = policy.budget(name.as_str()).budget(name).budget(name.clone());
    policy.breaker(breaker).breaker(breaker.clone()).budget(false)
};

types! {
    [
        resilience_core::KeyOutcome, resilience_core::RateLimitConfig, resilience_core::Waits,
        resilience_core::snapshot::RateLimitSnapshot, resilience_core::tower::NoEffect,
        resilience_core::idempotency::RequestKey, resilience_core::http::StatusError
    ]: Auto, Clone, Debug;
    [
        resilience_core::idempotency::IdempotencyLayer, resilience_core::idempotency::MemoryStore,
        resilience_core::idempotency::RedisStore, resilience_core::idempotency::PostgresStore
    ]: Send, Sync, Unpin, Clone, Debug;
}
