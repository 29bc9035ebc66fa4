//! Every number that the limiter goes by. The lab judges a change to any of them.

use crate::base::time::Nanos;

/// A success is *slow* past this share of the way from the baseline to the goal...
pub(super) const SLOW_SHARE: f64 = 0.3;
/// ...and past this many baselines, since near the goal ordinary jitter would cover the whole way.
pub(super) const SLOW_BASELINES: f64 = 1.6;

/// The successes that one mean is taken of, at least.
pub(super) const BLOCK: u32 = 31;
/// The share of the gap to a quicker mean that the baseline keeps.
pub(super) const FALL: f64 = 0.25;
/// It closes most of the gap to slower ones in this time, so load cannot drag it up.
pub(super) const RISE: Nanos = Nanos::from_millis(120_000);
/// About how many successes the typical latency is the mean of.
pub(super) const TYPICAL_OF: u64 = 4;

/// A queue delays nearly everything, so a trend loses this much by each attempt against it.
pub(super) const AGAINST: u32 = 3;
/// The least lead of slow successes that shows a queue, and the most that any lead can be.
pub(super) const SLOW_LEAD: u32 = 3;
pub(super) const MOST_LEAD: u32 = 12;
/// The lead of attempts that miss the goal that shows harm.
pub(super) const LATE_LEAD: u32 = 8;
/// It must last for this share of a latency. A pause ends many late attempts at one instant.
pub(super) const LATE_FOR: f64 = 0.2;
/// Before a queue makes attempts time out, successes take at least this share of the goal.
pub(super) const NEAR_GOAL: f64 = 0.7;
/// What has just happened counts for this many goals.
pub(super) const RECENT_GOALS: u64 = 2;

pub(super) const CUT: f64 = 0.7;
pub(super) const LEAST_SIZE: f64 = 0.1;
/// In one round trip it grows by this share of the room below *slow*, and by at least the second.
pub(super) const GAIN: f64 = 0.5;
pub(super) const LEAST_GROWTH: f64 = 0.1;
/// The most that one success adds, as a share. Many processes with small limits see the same lull.
pub(super) const MOST_STEP: f64 = 0.2;

/// Halving a limit has helped if successes then take less than this share of their earlier time.
pub(super) const HELPED: f64 = 0.8;
/// The successes that it takes to say that it has not: where all the load is ours, and where other
/// processes may be keeping the queue full.
pub(super) const ANSWERS_ALONE: u32 = 4;
pub(super) const ANSWERS_AMONG_OTHERS: u32 = 60;
/// Fewer will do if they stay level for this long, which a queue that many are steering does not.
pub(super) const LEVEL_FOR: Nanos = Nanos::from_millis(12_000);
/// A limit of up to this many is too small to judge by its own effect, and is cut meanwhile.
pub(super) const SMALL: f64 = 4.0;

/// A limit that holds nothing back for this long is lifted. So is one under which nothing ends.
pub(super) const UNNEEDED: Nanos = Nanos::from_millis(3_000);
