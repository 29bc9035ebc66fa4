//! Each path through the generated code, under every lint that these items pass without it.

#![forbid(deprecated, unused_assignments, unused_braces, unused_mut, unused_variables)]
#![forbid(clippy::diverging_sub_expression, clippy::just_underscores_and_digits)]
#![deny(let_underscore_drop, rust_2018_idioms, unreachable_pub)]
#![deny(clippy::nursery, clippy::allow_attributes, clippy::pattern_type_mismatch)]
#![deny(clippy::ref_patterns, clippy::shadow_reuse, clippy::shadow_same, clippy::shadow_unrelated)]

use core::convert::Infallible;
use core::future::Future;
use core::pin::Pin;
use core::time::Duration;
use std::io;

use sturdy::{resilient, Transient};

use crate::{Client, Failure};

/// Variants that the derive has to name with care.
#[derive(Debug, Transient)]
#[transient(crate = sturdy)]
#[non_exhaustive]
pub enum Awkward<E> {
    /// Generic and optional.
    #[transient(delegate)]
    Maybe(Option<E>),
    /// Named fields.
    #[transient(when = *status >= 500, retry_after = wait, no_effect)]
    Named {
        /// Used by `when`.
        status: u16,
        /// Used by `retry_after`.
        wait: Duration,
    },
    /// A field that only a longer path names.
    #[transient(when = io::ErrorKind::Other == self::other())]
    Namesake {
        /// Unused.
        other: u8,
    },
    /// On its way out.
    #[deprecated = "use `Named`"]
    Old(u8),
    /// Positional.
    #[transient(when = *_0 >= 500)]
    Status(u16),
}

/// A type on its way out.
#[deprecated = "use `Awkward`"]
#[derive(Debug, Transient)]
#[transient(crate = sturdy)]
#[non_exhaustive]
pub struct Old(pub String);

/// No values.
#[derive(Clone, Copy, Debug, Transient)]
#[transient(crate = sturdy)]
#[non_exhaustive]
pub enum Never {}

/// A function named as a field is.
const fn other() -> io::ErrorKind {
    io::ErrorKind::Other
}

/// Something to wait for.
async fn send<T: Send>(value: T) -> Result<T, Failure> {
    core::future::ready(Ok(value)).await
}

impl Client {
    /// A receiver that is consumed and changed.
    #[resilient(crate = sturdy)]
    pub async fn changed(mut self) -> Result<Self, Failure> {
        self.sent.clear();
        send(self).await
    }

    /// A receiver that is consumed.
    #[resilient(crate = sturdy, timeout = self.timeout)]
    pub async fn consumed(self) -> Result<Self, Failure> {
        send(self).await
    }

    /// A receiver that cannot be renamed.
    #[resilient(crate = sturdy)]
    pub async fn kept(self) -> Result<Self, Failure> {
        use core::convert::identity;
        send(identity(self)).await
    }

    /// A returned block.
    #[must_use]
    #[resilient(crate = sturdy)]
    pub fn returned(&self) -> Pin<Box<dyn Future<Output = Result<Vec<String>, Failure>> + Send>> {
        let sent = self.sent.clone();
        Box::pin(async move { send(sent).await })
    }
}

/// Every hook and every kind of argument.
#[resilient(
    crate = sturdy,
    retries = count,
    timeout = "1s",
    retry_if = |error| matches!(*error, Failure::Io(_)),
    retry_ok_if = |length| *length == 0,
    on_retry = |_, _| seen.clear(),
    fallback = async |_, _| Ok(0),
)]
pub async fn hooked(
    count: u32,
    text: String,
    mut name: &str,
    mut list: Vec<usize>,
    seen: &mut Vec<u8>,
    lent: io::Error,
) -> Result<usize, Failure> {
    let local = send(text).await?;
    if name.is_empty() {
        name = &local;
    }
    seen.push(1);
    list.push(name.len());
    send((list.len(), lent.kind(), count)).await.map(|sent| sent.0)
}

/// Arguments whose types are probed, and a closure that keeps its state.
#[resilient(crate = sturdy, carry_over = ids)]
pub async fn probed(
    script: &mut Vec<Result<u8, Failure>>,
    log: &mut (Vec<u32>, u8),
    ids: &mut core::ops::RangeFrom<u32>,
    mut next: impl FnMut() -> u32 + Send,
) -> Result<u8, Failure> {
    log.0.push(next());
    log.0.extend(ids.next());
    send(script.pop()).await?.unwrap_or(Ok(log.1))
}

/// One attempt.
#[resilient(crate = sturdy, retries = 0)]
pub async fn once(mut name: &str, text: String) -> Result<usize, Failure> {
    let local = send(text).await?;
    if name.is_empty() {
        name = &local;
    }
    Ok(name.len())
}

/// A generic error.
#[resilient(crate = sturdy, retry_if = |_| true)]
pub async fn generic<E: Send + 'static>(make: fn() -> E) -> Result<(), E> {
    core::future::ready(Err(make())).await
}

/// No error.
#[resilient(crate = sturdy, retry_ok_if = |value| *value == 0)]
pub async fn infallible(number: u8) -> Result<u8, Infallible> {
    core::future::ready(Ok(number)).await
}

/// No success.
#[resilient(crate = sturdy)]
pub async fn endless() -> Result<Infallible, Failure> {
    loop {
        send(()).await?;
    }
}

/// Names that the user has excused.
#[resilient(crate = sturdy)]
pub async fn named(
    #[expect(non_snake_case, reason = "as the protocol spells it")] userName: String,
    _spare: String,
) -> Result<String, Failure> {
    send(userName).await
}

/// An argument whose name says that it is unused.
#[expect(clippy::used_underscore_binding, reason = "the body uses it")]
#[resilient(crate = sturdy)]
pub async fn underscored(_text: String) -> Result<String, Failure> {
    send(_text).await
}

/// A body that is one diverging expression.
#[resilient(crate = sturdy)]
pub async fn diverging() -> Result<(), Failure> {
    std::process::abort()
}
