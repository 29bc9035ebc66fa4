//! Listening to events.

use std::fmt;
use std::sync::Arc;

use super::environment::Environment;
use super::event::Event;
use super::listeners::Listener;
use crate::base::shared::Ref;

/// Calls `listener` with every [`Event`] from now on.
///
/// It runs inside the call that caused the event, outside every lock, so keep it quick.
/// A panic in it is caught and logged.
///
/// ```
/// use resilience_core::{Event, subscribe};
///
/// subscribe(|event| {
///     if let Event::BreakerTransition { breaker, to, .. } = event {
///         println!("{breaker} is now {to}");
///     }
/// });
/// ```
pub fn subscribe(listener: impl Fn(&Event) + Send + Sync + 'static) -> Subscription {
    let (environment, listener): (_, Listener) = (Environment::current(), Arc::new(listener));
    environment.listeners.add(Arc::clone(&listener));
    Subscription { environment, listener }
}

/// The means to remove a listener. Dropping it leaves the listener in place.
///
/// ```
/// let subscription = resilience_core::subscribe(|event| println!("{event:?}"));
/// subscription.unsubscribe();
/// ```
pub struct Subscription {
    environment: Ref<Environment>,
    listener: Listener,
}

impl Subscription {
    /// Removes the listener. An event already being delivered may still reach it.
    pub fn unsubscribe(self) {
        self.environment.listeners.remove(&self.listener);
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}
