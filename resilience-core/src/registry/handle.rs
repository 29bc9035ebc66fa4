//! The handle to a circuit breaker.

use std::fmt;

use super::state::Registry;
use super::uses::Uses;
use crate::base::name::Name;
use crate::base::shared::Ref;
use crate::base::time::Time;
use crate::guard::breaker::{BreakerConfig, Mode, SharedBreaker, warn};
use crate::guard::budget::Budget;
use crate::guard::config_error::{ConfigError, check_name};
use crate::guard::entry::{EntryConfig, Kind};
use crate::options::written::BreakerOption;
use crate::report::event::BreakerState;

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
pub struct Breaker {
    shared: Ref<SharedBreaker>,
    key: Option<Name>,
}

impl Breaker {
    /// The breaker that `breaker = "name"` uses, with the defaults until a
    /// [`Config`](crate::Config) lists it. It lives as long as the process.
    pub fn named(name: impl AsRef<str>) -> Self {
        let (registry, name) = (Registry::current(), name.as_ref());
        registry.claims.add(Kind::Breaker, name);
        registry.claims.add(Kind::Budget, name);
        Self { shared: registry.get(name), key: None }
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
        let is_used = registry.claims.has(Kind::Breaker, name)
            || Uses::in_force(&registry).of(Kind::Breaker).any(|used| used.name == name);
        is_used.then(|| Self { shared: registry.get(name), key: None })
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
            config.unset(invalid.field);
        }
        Self::private(name, &config)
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
        check_name(Kind::Breaker, name)?;
        config.check().map_err(|invalid| ConfigError::invalid(Kind::Breaker, name, &invalid))?;
        Ok(Self::private(Name::new(name), &config))
    }

    /// One that no name finds, with a budget of its own.
    fn private(name: Name, config: &BreakerConfig) -> Self {
        let (registry, budget) = (Registry::current(), Ref::counted(Budget::new(name.clone())));
        let breaker = Ref::counted(SharedBreaker::new(name, config, budget, None));
        registry.breakers.list_private(&breaker.name, &breaker);
        registry.budgets.list_private(&breaker.name, &breaker.budget);
        Self { shared: breaker, key: None }
    }

    /// The state now.
    pub fn state(&self) -> BreakerState {
        self.instance().state(Time::now())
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
        match &self.key {
            Some(key) => self.shared.set_mode_of_key(key, mode, Time::now()),
            None => self.shared.set_mode(mode, Time::now()),
        }
    }

    /// A handle to the breaker of one `per` value.
    ///
    /// ```
    /// use resilience_core::{Breaker, BreakerState};
    ///
    /// let webhooks = Breaker::named("webhooks");
    /// webhooks.key("acme.example").force_open();
    /// assert_eq!(webhooks.key("acme.example").state(), BreakerState::Open);
    /// assert_eq!(webhooks.key("other.example").state(), BreakerState::Closed);
    /// ```
    ///
    /// A key stays forced until its own `reset()`. While code or the fleet forces the whole breaker, that wins.
    #[must_use]
    pub fn key(&self, value: impl fmt::Display) -> Self {
        Self { shared: self.shared.clone(), key: Some(Name::new(&value.to_string())) }
    }

    pub(crate) fn instance(&self) -> Ref<SharedBreaker> {
        let of_key = self.key.as_ref().and_then(|key| self.shared.for_key(key));
        of_key.map_or_else(|| self.shared.clone(), |(breaker, _)| breaker)
    }
}

impl From<&Breaker> for BreakerOption {
    fn from(breaker: &Breaker) -> Self {
        Self { name: breaker.shared.name.clone(), instance: Some(breaker.instance()) }
    }
}

impl From<Breaker> for BreakerOption {
    fn from(breaker: Breaker) -> Self {
        (&breaker).into()
    }
}

impl fmt::Debug for Breaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Breaker").field(&self.shared.name).finish()
    }
}
