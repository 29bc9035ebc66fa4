//! The values of the option `hedge_after`.

use std::time::Duration;

use crate::base::time::Nanos;

/// The option `hedge_after`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hedge {
    /// Never, whatever a policy says.
    Off,
    /// After this long.
    After(Nanos),
    /// After the 95th percentile of the function's own times.
    P95,
}

impl Hedge {
    pub(crate) fn shown(self) -> Option<HedgeAfter> {
        match self {
            Self::Off => None,
            Self::After(delay) => Some(HedgeAfter::Fixed(delay.duration())),
            Self::P95 => Some(HedgeAfter::P95),
        }
    }
}

/// When a function hedges. It is serialized as `{"seconds": 0.05}` or `"p95"`.
///
/// ```
/// use resilience_core::snapshot::HedgeAfter;
///
/// fn is_eager(hedge: HedgeAfter) -> bool {
///     matches!(hedge, HedgeAfter::Fixed(delay) if delay.as_millis() < 10)
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum HedgeAfter {
    /// When the first attempt has run this long.
    #[cfg_attr(
        feature = "serde",
        serde(rename = "seconds", serialize_with = "crate::base::record::seconds")
    )]
    Fixed(Duration),
    /// When it is slower than 95% of the function's recent successes.
    #[cfg_attr(feature = "serde", serde(rename = "p95"))]
    P95,
}
