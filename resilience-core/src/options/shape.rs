//! What a function's generated code is able to do, whatever its options are set to later.

use super::hedge::Hedge;
use super::settings::{NO_LIMIT, Settings};

/// Fixed when the function is compiled.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// It has an option that needs its error to hold the library's.
    pub converts: bool,
    /// It keeps its arguments for another attempt.
    pub repeats: bool,
    /// It is `blocking`.
    pub blocks: bool,
    /// It has `hedge_after`.
    pub hedges: bool,
    /// It has `fallback`.
    pub falls_back: bool,
}

impl Shape {
    /// That of an attribute with no options.
    pub const PLAIN: Self =
        Self { converts: false, repeats: true, blocks: false, hedges: false, falls_back: false };

    /// Why it cannot take these settings, with the fix. `has_guard` is for a breaker, a bulkhead or a rate limit.
    pub(crate) fn objection(self, settings: &Settings, has_guard: bool) -> Option<&'static str> {
        let has_timeout = [settings.timeout, settings.total_timeout, settings.idle_timeout]
            .into_iter()
            .flatten()
            .any(|it| it != NO_LIMIT);
        if self.blocks && has_timeout {
            Some(
                "a timeout cannot interrupt a blocking function; set one on its socket or client, or use `retry_for`",
            )
        } else if !self.converts && (has_timeout || has_guard) {
            Some(
                "a timeout, breaker, bulkhead or rate limit can fail with the library's error, which this function \
                 was not compiled to return; give its attribute any one of those options, or a `policy`",
            )
        } else if !self.repeats && settings.retries.is_some_and(|retries| retries > 0) {
            Some(
                "its attribute says `retries = 0`, so it keeps nothing for a retry; raise that in the code",
            )
        } else if !self.hedges && settings.hedge_after.is_some_and(|hedge| hedge != Hedge::Off) {
            Some("a config cannot turn hedging on; give its attribute `hedge_after`")
        } else {
            None
        }
    }
}
