//! What a fleet shows of itself: its snapshot and its metrics.

use std::sync::atomic::Ordering::Relaxed;

use crate::base::columns::{Row, or_dash, row};
use crate::base::record::record;
use crate::base::sync::lock;
use crate::guard::membership::Membership;

record! {
    /// The [fleet](crate::guide::fleet), as this process sees it.
    pub struct FleetSnapshot {
        /// The name that it was joined under.
        pub service: String,
        /// Whether Redis answers.
        pub connected: bool,
        /// Its processes. Without Redis, the last known number.
        pub size: u32,
        /// The names that it forces open or closed, whether this process uses them or not.
        pub forced: Vec<String>,
        /// Exchanges with Redis that failed.
        pub errors: u64,
        /// Answers about a quota that took too long to wait for.
        pub late: u64,
    }
}

impl FleetSnapshot {
    pub(super) const COLUMNS: &str = "FLEET|REDIS|SIZE|ERRORS|LATE|FORCED";

    pub(super) fn of(membership: &Membership) -> Option<Self> {
        let (service, _) = membership.joined.get()?;
        let forced = lock(&membership.forces).keys().cloned().collect();
        Some(Self {
            service: service.as_str().to_owned(),
            connected: membership.is_connected(),
            size: membership.size(),
            forced,
            errors: membership.errors.load(Relaxed),
            late: membership.late.load(Relaxed),
        })
    }

    pub(super) fn row(&self) -> Row {
        let link = if self.connected { "connected" } else { "unreachable" };
        let forced = or_dash((!self.forced.is_empty()).then(|| self.forced.join(", ")));
        row![self.service, link, self.size, self.errors, self.late, forced]
    }

    #[cfg(feature = "metrics")]
    pub(super) fn publish(&self) {
        use crate::report::gauges::Metric;

        const CONNECTED: Metric = Metric("resilience_fleet_connected", "1 while Redis answers.");
        const SIZE: Metric =
            Metric("resilience_fleet_size", "Processes in the fleet, as last known.");
        const ERRORS: Metric =
            Metric("resilience_fleet_errors_total", "Exchanges with Redis that failed.");
        const LATE: Metric =
            Metric("resilience_fleet_late_total", "Answers about a quota that took over 25ms.");
        let label = ("fleet", &*self.service);
        CONNECTED.set(label, f64::from(self.connected));
        SIZE.set(label, self.size.into());
        ERRORS.reach(label, self.errors);
        LATE.reach(label, self.late);
    }
}
