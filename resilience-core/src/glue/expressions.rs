//! Options whose values are expressions.

use std::fmt::Display;
use std::time::Duration;

use crate::base::time::Nanos;
use crate::call::Call;
use crate::options::backoff::Backoff;
use crate::options::settings::Settings;
use crate::options::written::Payer;
use crate::policy::Policy;
use crate::registry::handle::Breaker;

/// The value of `retries`.
#[diagnostic::on_unimplemented(
    message = "`retries` needs a whole number, or \"unlimited\"",
    label = "this is `{Self}`"
)]
pub trait Count {
    /// Negative is none, and past `u32::MAX` is unlimited.
    fn count(self) -> u32;
}

macro_rules! counts {
    ($($integer:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl Count for $integer {
            fn count(self) -> u32 {
                u32::try_from(self.max(0)).unwrap_or(u32::MAX)
            }
        }
    )+};
}
counts!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

/// The value of `idempotency_key`.
#[diagnostic::on_unimplemented(
    message = "`idempotency_key` needs a value that is `Display`",
    label = "this is `{Self}`",
    note = "name the tenant and the operation, as in `format!(\"charge/{{shop}}/{{order}}\")`"
)]
pub trait KeyText {
    /// The text.
    fn text(&self) -> String;
}

#[diagnostic::do_not_recommend]
impl<T: Display + ?Sized> KeyText for T {
    fn text(&self) -> String {
        self.to_string()
    }
}

/// The option `idempotency_key`.
pub fn idempotency_key(call: &mut Call, text: &(impl KeyText + ?Sized)) {
    call.derive_key(&text.text());
}

/// The value of `timeout`, `total_timeout`, `retry_for` or `hedge_after`.
#[diagnostic::on_unimplemented(
    message = "a timeout needs a `Duration`, an `Option<Duration>` or a literal such as \"500ms\"",
    label = "this is `{Self}`"
)]
pub trait TimeLimit {
    /// The limit, if any.
    fn limit(self) -> Option<Duration>;
}

#[diagnostic::do_not_recommend]
impl TimeLimit for Duration {
    fn limit(self) -> Option<Duration> {
        Some(self)
    }
}

#[diagnostic::do_not_recommend]
impl TimeLimit for Option<Duration> {
    fn limit(self) -> Self {
        self
    }
}

/// An expression for `retries`.
pub fn count(count: impl Count) -> Option<u32> {
    Some(count.count())
}

/// An expression for `backoff`.
#[inline]
pub fn backoff(kind: Backoff) -> Option<Backoff> {
    Some(kind)
}

/// An expression for a wait.
#[inline]
pub fn delay(delay: Duration) -> Option<Nanos> {
    Some(Nanos::of(delay))
}

/// An expression for a timeout.
pub fn time_limit(limit: impl TimeLimit) -> Option<Nanos> {
    limit.limit().map(Nanos::of)
}

/// An expression for `idempotent` or `retry_nested`.
#[inline]
pub fn flag(yes: bool) -> Option<bool> {
    Some(yes)
}

/// Where an expression's value goes, for most options.
#[inline]
pub fn settings(call: &mut Call) -> &mut Settings {
    &mut call.plan_mut().options.settings
}

/// The option `breaker`.
pub fn breaker(call: &mut Call, breaker: &Breaker) {
    call.plan_mut().options.breaker = Some(breaker.instance());
}

/// The option `budget`.
pub fn budget(call: &mut Call, yes: bool) {
    call.plan_mut().options.budget = Some(Payer::enabled(yes));
}

/// The option `policy`, as an expression. It goes after the options that it overrides.
pub fn policy(call: &mut Call, policy: &Policy) {
    policy.apply_to(&mut call.plan_mut().options);
}

/// The option `per`. It goes last, when the guards are known.
pub fn per(call: &mut Call, key: &(impl AsRef<str> + ?Sized)) {
    call.take_overrides();
    call.plan_mut().narrow_to(key.as_ref());
}
