//! Writes that count only once a replica has them, and what the primaries say of themselves.

use std::io::ErrorKind::Other;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use redis::cluster_routing::{MultipleNodeRoutingInfo, RoutingInfo};
use redis::{Cmd, InfoDict, Value, cmd, from_redis_value, from_redis_value_ref, pipe};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::connect::Connection;
use super::{Failure, Link, Open, PATIENCE};
use crate::base::sync::lock;

/// Redis holds up the whole connection meanwhile.
const WAIT_MILLIS: u32 = 400;
/// Sentinels tell each other of a new primary every two seconds.
const UNTIL_SENTINELS_KNOW: Duration = Duration::from_secs(3);
/// A Sentinel looks at the old primary every ten seconds, and demotes it after eight more.
const UNTIL_DEMOTED: Duration = Duration::from_secs(20);

/// One `WAIT` answers for every write that was made before it began.
#[derive(Default)]
pub(super) struct Copies {
    begun: AtomicU64,
    /// The number of the last that ended, and whether it succeeded.
    ended: Mutex<(u64, bool)>,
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
    fn none_left_within(&mut self, doubt: Duration, info: &InfoDict) -> bool {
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

impl Link {
    /// As [`send`](Self::send), and then waits for a replica if the reply says that it `wrote`.
    /// The command must be safe to send twice.
    pub(crate) async fn send_copied(
        &self,
        key: &str,
        command: &Cmd,
        wrote: fn(&Value) -> bool,
    ) -> Result<Value, Failure> {
        let (open, mut commands) = (self.connection(PATIENCE).await?, pipe());
        commands.add_command(command.clone());
        let reply = self.exchange(&open, key, &commands).await?.pop().unwrap_or(Value::Nil);
        let is_safe = match open.connection {
            _ if !wrote(&reply) => true,
            Connection::Server(_) => self.is_copied(&open).await,
            // Only a pipeline is sure to stay on one connection of a Cluster's client.
            Connection::Cluster(_) => {
                commands.cmd("WAIT").arg(1).arg(WAIT_MILLIS);
                let replies = self.exchange(&open, key, &commands).await?;
                matches!(&replies[..], [again, Value::Int(1..)] if wrote(again))
            }
        };
        if is_safe {
            return Ok(reply);
        }
        self.discard(&open);
        let problem = " has no replica that takes its writes, or has just lost one, so a failover would lose them";
        Err(Failure::new(&self.address, Other, problem))
    }

    async fn is_copied(&self, open: &Arc<Open>) -> bool {
        let Copies { begun, ended } = &open.copies;
        let too_early = begun.load(SeqCst);
        let mut ended = ended.lock().await;
        if ended.0 <= too_early {
            let (number, mut commands) = (begun.fetch_add(1, SeqCst) + 1, pipe());
            commands.cmd("WAIT").arg(1).arg(WAIT_MILLIS).cmd("INFO").arg("replication");
            let doubt = if self.has_sentinels() { UNTIL_SENTINELS_KNOW } else { UNTIL_DEMOTED };
            let none_left = |info| lock(&self.replicas).none_left_within(doubt, &info);
            *ended = match self.exchange(open, "", &commands).await.as_deref() {
                Ok([Value::Int(1..), info]) => {
                    (number, from_redis_value_ref(info).is_ok_and(none_left))
                }
                _ => (number, false),
            };
        }
        ended.1
    }

    pub(crate) fn has_sentinels(&self) -> bool {
        self.address.primary.is_some()
    }

    /// Each primary's `INFO`. Hosted servers often disable `CONFIG`.
    pub(crate) async fn primaries(&self) -> Result<Vec<InfoDict>, Failure> {
        let replies = match self.connection(PATIENCE).await?.connection.clone() {
            Connection::Server(mut server) => {
                cmd("INFO").query_async(&mut server).await.map(|it| vec![it])
            }
            Connection::Cluster(mut cluster) => {
                let all = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
                cluster.route_command(cmd("INFO"), all).await.and_then(|by_address| {
                    let by_address: Vec<(String, InfoDict)> =
                        from_redis_value(by_address.extract_error()?)?;
                    Ok(by_address.into_iter().map(|(_, info)| info).collect())
                })
            }
        };
        replies.map_err(|error| Failure::of(&error, &self.address))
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
