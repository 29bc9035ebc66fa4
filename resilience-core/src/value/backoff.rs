//! How long to wait before a retry.

use super::name::spelled;
use super::time::Span;

/// How the wait grows from one retry to the next.
///
/// For retry n = 0, 1, …, the *ceiling* is `min(max_delay, base_delay × 2ⁿ)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backoff {
    /// No wait, beyond yielding to the scheduler.
    None,
    /// `base_delay` every time.
    Constant,
    /// The ceiling.
    Exponential,
    /// A random time between half the ceiling and the ceiling.
    EqualJitter,
    /// A random time between zero and the ceiling.
    #[default]
    FullJitter,
    /// A random time between `base_delay` and three times the previous wait, up to `max_delay`.
    DecorrelatedJitter,
}

spelled!(Backoff {
    None = "none",
    Constant = "constant",
    Exponential = "exponential",
    EqualJitter = "equal_jitter",
    FullJitter = "full_jitter",
    DecorrelatedJitter = "decorrelated_jitter",
});

/// Where a call stands in its series of waits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Progress {
    /// Retries made since the call began, or since its last checkpoint.
    pub(crate) retries: u32,
    pub(crate) previous: Option<Span>,
}

impl Backoff {
    /// The next wait, where `random` is uniform between 0 and 1.
    pub(crate) fn wait(self, base: Span, cap: Span, progress: Progress, random: f64) -> Span {
        let doubling = 1u64.checked_shl(progress.retries).unwrap_or(u64::MAX);
        let ceiling = base.times(doubling).min(cap);
        match self {
            Self::None => Span::ZERO,
            Self::Constant => base.min(cap),
            Self::Exponential => ceiling,
            Self::EqualJitter => ceiling.divided_by(2).towards(ceiling, random),
            Self::FullJitter => Span::ZERO.towards(ceiling, random),
            Self::DecorrelatedJitter => {
                let previous = progress.previous.unwrap_or(base);
                base.towards(previous.times(3), random).min(cap)
            }
        }
    }

    /// A server's hint, stretched by up to a fifth so that clients do not return together.
    pub(crate) fn stretch(self, hint: Span, random: f64) -> Span {
        match self {
            Self::None | Self::Constant | Self::Exponential => hint,
            Self::EqualJitter | Self::FullJitter | Self::DecorrelatedJitter => {
                hint.towards(hint + hint.divided_by(5), random)
            }
        }
    }
}
