//! What a link has seen of its primary's replicas.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use redis::InfoDict;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// Sentinels tell each other of a new primary every two seconds.
pub(super) const UNTIL_SENTINELS_KNOW: Duration = Duration::from_secs(3);
/// A Sentinel looks at the old primary every ten seconds, and demotes it after eight more.
pub(super) const UNTIL_DEMOTED: Duration = Duration::from_secs(20);

/// One `WAIT` answers for every write that was made before it began.
#[derive(Default)]
pub(super) struct Confirmations {
    pub(super) begun: AtomicU64,
    /// The number of the last that ended, and whether it succeeded.
    pub(super) ended: Mutex<(u64, bool)>,
}

/// What has been seen of the primary's replicas.
#[derive(Default)]
pub(super) struct Replicas {
    /// It changes when a replica is promoted.
    history: String,
    most: u64,
    fewer_since: Option<Instant>,
}

impl Replicas {
    /// One that left may have been promoted, and then the others would lose what they take now.
    pub(super) fn none_left_within(&mut self, doubt: Duration, info: &InfoDict) -> bool {
        let history: String = info.get("master_replid").unwrap_or_default();
        let count = info.get("connected_slaves").unwrap_or(0);
        let has_left = history == self.history && count < self.most;
        if has_left && self.fewer_since.get_or_insert_with(Instant::now).elapsed() < doubt {
            return false;
        }
        *self = Self { history, most: count, fewer_since: None };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_primary_that_lost_a_replica_is_doubted_for_a_while() {
        let mut seen = Replicas::default();
        for (seconds, history, count, is_trusted) in [
            (0, "a", 2, true),
            (60, "a", 1, false),
            (19, "a", 1, false),
            (1, "a", 1, true),
            (0, "a", 2, true),
            (0, "a", 1, false),
            (0, "b", 1, true),
        ] {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            let info = InfoDict::new(&format!("master_replid:{history}\nconnected_slaves:{count}"));
            assert_eq!(seen.none_left_within(UNTIL_DEMOTED, &info), is_trusted);
        }
    }
}
