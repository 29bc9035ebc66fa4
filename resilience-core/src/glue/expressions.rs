//! Options whose values are expressions.

use crate::context::Priority;
use std::fmt::Display;
use std::ops::Deref;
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

/// An expression for `priority`.
#[inline]
pub fn priority(priority: Priority) -> Option<Priority> {
    Some(priority)
}

/// The value of `cost`.
#[diagnostic::on_unimplemented(
    message = "`cost` needs a whole number of permits",
    label = "this is `{Self}`",
    note = "round it up, as in `cost = estimate.ceil() as u32`"
)]
pub trait Cost {
    /// Negative is none.
    fn permits(self) -> u32;
}

#[diagnostic::do_not_recommend]
impl<T: Count> Cost for T {
    fn permits(self) -> u32 {
        self.count()
    }
}

/// The option `cost`.
pub fn cost(call: &mut Call, cost: impl Cost) {
    call.set_cost(cost.permits());
}

/// The value of `per`, which goes last, when the guards are known. A string is used as it is, and for any
/// other type, method resolution goes on to [`PerShown`].
#[derive(Debug)]
pub struct PerValue<'a, T: ?Sized>(pub PerShown<'a, T>);

impl<T: AsRef<str> + ?Sized> PerValue<'_, T> {
    /// Picks the guards of this value.
    pub fn __narrow(&self, call: &mut Call) {
        call.take_overrides();
        call.plan_mut().narrow_to(self.0.0.as_ref());
    }
}

impl<'a, T: ?Sized> Deref for PerValue<'a, T> {
    type Target = PerShown<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// See [`PerValue`].
#[derive(Debug)]
pub struct PerShown<'a, T: ?Sized>(pub &'a T);

impl<T: ?Sized> PerShown<'_, T> {
    /// Picks the guards of this value's text.
    pub fn __narrow(&self, call: &mut Call)
    where
        T: PerText,
    {
        PerValue(PerShown(&self.0.per_text())).__narrow(call);
    }
}

/// A value of `per` that is no string.
#[diagnostic::on_unimplemented(
    message = "`per` needs a value that is `Display`",
    label = "this is `{Self}`",
    note = "give a field that tells callers apart, such as `per = customer.id`"
)]
pub trait PerText {
    /// The text.
    fn per_text(&self) -> String;
}

#[diagnostic::do_not_recommend]
impl<T: Display + ?Sized> PerText for T {
    fn per_text(&self) -> String {
        self.to_string()
    }
}
