//! What a breaker and the breakers of its keys have been told: their settings, and any force.

use std::collections::HashMap;

use super::machine::Machine;
use super::rules::{Mode, Rules};
use crate::base::name::Name;
use crate::base::time::Time;
use crate::guard::membership::Force;

/// Each source keeps its own force, so that it can lift only that one.
#[derive(Debug)]
pub(super) struct Control {
    /// With the force of a file.
    pub(super) rules: Rules,
    pub(super) by_code: Mode,
    pub(super) by_fleet: Option<Force>,
    /// The keys that code has forced, which stay so if their breakers are dropped.
    pub(super) by_key: HashMap<Name, Mode>,
}

impl Control {
    pub(super) fn new(rules: Rules, by_fleet: Option<Force>) -> Self {
        Self { rules, by_code: Mode::Automatic, by_fleet, by_key: HashMap::new() }
    }

    /// The force that wins.
    pub(super) fn mode(&self, key: Option<&Name>) -> Mode {
        let by_key = key.and_then(|key| self.by_key.get(key)).copied().unwrap_or(Mode::Automatic);
        let by_fleet = self.by_fleet.map_or(Mode::Automatic, |force| match force {
            Force::Open => Mode::ForcedOpen,
            Force::Closed => Mode::ForcedClosed,
        });
        let strongest_first = [by_fleet, self.by_code, by_key, self.rules.force];
        strongest_first.into_iter().find(|mode| *mode != Mode::Automatic).unwrap_or(Mode::Automatic)
    }

    /// Why a mode that code or a file asked for is not the one in force, and what to do.
    pub(super) fn overruling(&self, asked: Mode) -> Option<&'static str> {
        if self.mode(None) == asked {
            None
        } else if self.by_fleet.is_some() {
            Some("the fleet's force wins over this one; lift it with `Fleet::reset`")
        } else if asked == Mode::Automatic {
            Some("it stays forced after `reset()`; remove `force` from its config entry")
        } else {
            Some("`force` waits, since code has forced it the other way; call `reset()`")
        }
    }

    pub(super) fn machine(&self, key: Option<&Name>, now: Time) -> Machine {
        Machine::new(self.rules, self.mode(key), now)
    }
}
