//! The handle to a circuit breaker.

use std::fmt;

use super::machine::Mode;
use super::report::warn;
use super::{Breaker as Shared, BreakerConfig};
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::time::Time;
use crate::mechanism::Configurable;
use crate::mechanism::config_error::{ConfigError, check_name};
use crate::mechanism::usage::Usage;
use crate::outcome::event::BreakerState;
use crate::registry::Registry;

/// A handle to a circuit breaker. Its clones refer to the same one.
///
/// Manual control also applies to the breakers of its `per` values. A force set here wins over
/// the `force` of a config file, and no install lifts it. Only a [fleet's](crate::guide::fleet) wins over it.
///
/// ```
/// use resilience_core::{Breaker, BreakerState};
///
/// let payments = Breaker::named("payments");
/// payments.force_open();
/// assert_eq!(Breaker::named("payments").state(), BreakerState::Open);
/// payments.reset();
/// ```
#[derive(Clone)]
pub struct Breaker(pub(crate) Ref<Shared>);

impl Breaker {
    /// The breaker that `breaker = "name"` uses, with the defaults until a
    /// [`Config`](crate::Config) lists it. It lives as long as the process.
    pub fn named(name: impl AsRef<str>) -> Self {
        Self(Shared::claim(name.as_ref()))
    }

    /// The breaker of this name, or `None` if nothing uses the name. Call it for a name that an
    /// operator typed: [`named`](Self::named) would make a new breaker that guards nothing.
    ///
    /// A name is used if any of these holds:
    ///
    /// - An attribute has `breaker = "name"`, and its installed policy names no other breaker.
    ///   Without the feature `discovery`, its function must also have run.
    /// - An installed policy names it.
    /// - A [`Policy`](crate::Policy) in code names it, and has run.
    /// - [`named`](Self::named) has been called with it.
    ///
    /// An entry `[breakers.NAME]` is no use, and nor is the label of a [`new`](Self::new) breaker.
    /// It reads every attribute and installed policy, so keep the handle rather than ask often.
    ///
    /// ```
    /// use resilience_core::{Breaker, resilient};
    ///
    /// #[resilient(breaker = "payments")]
    /// async fn charge() -> std::io::Result<()> {
    ///     Ok(())
    /// }
    ///
    /// assert!(Breaker::find("payments").is_some());
    /// assert!(Breaker::find("paymnets").is_none());
    /// ```
    pub fn find(name: impl AsRef<str>) -> Option<Self> {
        let (registry, name) = (Registry::current(), name.as_ref());
        registry.uses(Shared::KIND, name).then(|| Self(registry.get(name)))
    }

    /// A breaker of its own, with its own default budget, for `breaker = self.breaker`.
    ///
    /// The name is only a label: no other breaker or config shares it. A setting outside its
    /// range is logged as a warning and replaced by its default; [`try_new`](Self::try_new)
    /// refuses it.
    pub fn new(name: impl AsRef<str>, mut config: BreakerConfig) -> Self {
        let name = Name::new(name.as_ref());
        while let Err(invalid) = config.check() {
            warn(&name, &format!("{invalid}; using the default"));
            // A threshold that is out of range has still chosen the classic kind.
            config = config.clone().adaptive(config.is_adaptive());
            config.restore(invalid.field);
        }
        Self(Shared::private(name, config))
    }

    /// As [`new`](Self::new), for settings that come from input.
    ///
    /// ```
    /// use resilience_core::{Breaker, BreakerConfig};
    ///
    /// let error = Breaker::try_new("db", BreakerConfig::new().failure_rate(50.0)).unwrap_err();
    /// assert!(error.to_string().starts_with("breaker \"db\": `failure_rate`"));
    /// ```
    ///
    /// # Errors
    ///
    /// If a setting is outside its range, or the name is blank or over 1,024 bytes.
    pub fn try_new(name: impl AsRef<str>, config: BreakerConfig) -> Result<Self, ConfigError> {
        let name = name.as_ref();
        check_name(Shared::KIND, name)?;
        config.check().map_err(|invalid| ConfigError::invalid(Shared::KIND, name, &invalid))?;
        Ok(Self(Shared::private(Name::new(name), config)))
    }

    /// The state now.
    pub fn state(&self) -> BreakerState {
        self.0.with_machine(Time::now(), |machine| machine.state)
    }

    /// Refuses every attempt until [`reset`](Self::reset) or [`force_closed`](Self::force_closed).
    pub fn force_open(&self) {
        self.set_mode(Mode::ForcedOpen);
    }

    /// Admits every attempt until [`reset`](Self::reset) or [`force_open`](Self::force_open).
    pub fn force_closed(&self) {
        self.set_mode(Mode::ForcedClosed);
    }

    /// Closes the breaker, empties its window, and lets outcomes decide again.
    ///
    /// It lifts only a force that code set. The fleet's stays, and a config entry's applies again.
    pub fn reset(&self) {
        self.set_mode(Mode::Automatic);
    }

    fn set_mode(&self, mode: Mode) {
        self.0.set_mode(mode, Time::now());
    }
}

impl fmt::Debug for Breaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Breaker").field(&self.0.name).finish()
    }
}
