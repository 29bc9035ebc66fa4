//! Options whose values are expressions, and hooks.

use std::time::Duration;

use crate::engine::call::Call;
use crate::engine::judgement::Retry;
use crate::front::breaker::Breaker;
use crate::front::policy::Policy;
use crate::registry::plan::BudgetChoice;
use crate::registry::site::Site;
use crate::value::backoff::Backoff;
use crate::value::error::Error;
use crate::value::time::Span;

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

/// The value of `timeout` or `total_timeout`.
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

macro_rules! options {
    ($($option:ident($value:ident: $type:ty) => $($field:ident).+ = $stored:expr;)+) => {$(
        #[doc = concat!("The option `", stringify!($option), "`, as an expression.")]
        pub fn $option(&mut self, $value: $type) {
            self.$($field).+ = $stored;
        }
    )+};
}

impl Call {
    /// A call with the site's literal options. Inlined so that it is built in its place in
    /// the future, since moving it there would cost more than the rest of a healthy call.
    #[inline(always)]
    pub fn new(site: &'static Site) -> Self {
        let (function, plan) = {
            let bound = site.bound();
            (bound.function.clone(), bound.binding.plan.clone())
        };
        Self::with(function, plan, site.safety)
    }

    options! {
        retries(count: impl Count) => plan.settings.retries = Some(count.count());
        backoff(kind: Backoff) => plan.settings.backoff = Some(kind);
        base_delay(delay: Duration) => plan.settings.base_delay = Some(Span::of(delay));
        max_delay(delay: Duration) => plan.settings.max_delay = Some(Span::of(delay));
        timeout(limit: impl TimeLimit) => plan.settings.timeout = limit.limit().map(Span::of);
        total_timeout(limit: impl TimeLimit) => plan.settings.total_timeout = limit.limit().map(Span::of);
        max_retry_after(limit: Duration) => plan.settings.max_retry_after = Some(Span::of(limit));
        idempotent(yes: bool) => safety.idempotent = Some(yes);
        retry_nested(yes: bool) => safety.retry_nested = yes;
        breaker(breaker: &Breaker) => plan.breaker = Some(breaker.0.clone());
        budget(yes: bool) => plan.budget = Some(BudgetChoice::enabled(yes));
    }

    /// The option `policy`, as an expression. It goes after the options that it overrides.
    pub fn policy(&mut self, policy: &Policy) {
        policy.apply_to(&mut self.plan);
    }

    /// The option `policy`, as a name.
    pub fn named_policy(&mut self, site: &'static Site) {
        site.bound().binding.apply_named_policy(&mut self.plan);
    }

    /// The option `per`. It goes last, when the breaker and the budget are known.
    pub fn per(&mut self, key: &(impl AsRef<str> + ?Sized)) {
        self.plan.narrow_to(key.as_ref(), &self.function);
    }
}

/// Calls a `retry_if` or a `retry_ok_if`, giving its closure the type that it needs.
pub fn ask<T>(value: &T, predicate: impl FnOnce(&T) -> bool) -> bool {
    predicate(value)
}

/// Calls an `on_retry`.
pub fn notify<E>(error: &E, retry: &Retry, hook: impl FnOnce(&E, &Retry)) {
    hook(error, retry);
}

/// Calls an `into_error`.
pub fn convert<E>(error: Error, into_error: impl FnOnce(Error) -> E) -> E {
    into_error(error)
}
