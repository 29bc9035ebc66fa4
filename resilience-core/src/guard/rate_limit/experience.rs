//! What became of the attempts that waited.
//!
//! Under overload the line grows until waits are as long as callers will bear. The quota would then
//! go to attempts that are sent only to be cut off.

use crate::base::time::{Nanos, Time};
use crate::guard::latency::Latency;

/// Callers are leaving if this many in a row did, over this long. One cancelled batch is quicker.
const RUN: (u32, Nanos) = (5, Nanos::from_millis(250));
const REMEMBERED_FOR: Nanos = Nanos::from_millis(30_000);

#[derive(Debug, Default)]
pub(super) struct Experience {
    pub(super) latency: Latency,
    /// How many in a row were dropped after spending most of their time in line, and since when.
    dropped: Option<(u32, Time)>,
    /// The wait that callers will bear, and until when that is believed.
    bearable: Option<(Nanos, Time)>,
}

impl Experience {
    pub(super) fn note(&mut self, waited: Nanos, took: Nanos, was_dropped: bool, now: Time) {
        self.latency.learn(took);
        let (count, since) = self.dropped.take().unwrap_or((0, now));
        if !was_dropped || waited <= took {
            return;
        }
        if count + 1 >= RUN.0 && now >= since + RUN.1 {
            self.bearable = Some((waited.divided_by(2), now + REMEMBERED_FOR));
        } else {
            self.dropped = Some(((count + 1).min(RUN.0), since));
        }
    }

    pub(super) fn bearable_wait(&self, now: Time) -> Nanos {
        self.bearable.filter(|(_, until)| now < *until).map_or(Nanos::MAX, |(wait, _)| wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callers_are_leaving_once_five_in_a_row_have_over_a_quarter_of_a_second() {
        let bearable = |drops: u64, gap: u64| {
            let (mut experience, waited) = (Experience::default(), Nanos::from_millis(800));
            for drop in 0..drops {
                let now = Time(0) + Nanos::from_millis(drop * gap);
                experience.note(waited, Nanos::ZERO, true, now);
            }
            experience.bearable_wait(Time(0))
        };
        assert_eq!(bearable(5, 100), Nanos::from_millis(400));
        assert_eq!([bearable(4, 100), bearable(50, 5)], [Nanos::MAX; 2]);
    }
}
