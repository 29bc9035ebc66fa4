//! Writes that count only once a replica has them, and what the primaries say of themselves.

use std::io::ErrorKind::Other;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use redis::cluster_routing::{MultipleNodeRoutingInfo, RoutingInfo};
use redis::{Cmd, InfoDict, Value, cmd, from_redis_value, from_redis_value_ref, pipe};

use super::connect::Connection;
use super::copies::{Confirmations, UNTIL_DEMOTED, UNTIL_SENTINELS_KNOW};
use super::failure::LinkFailure;
use super::shared::{Link, Open, PATIENCE};
use crate::base::sync::lock;

/// Redis holds up the whole connection meanwhile.
const WAIT_MILLIS: u32 = 400;

impl Link {
    /// As [`send`](Self::send), and then waits for a replica if the reply says that it `wrote`.
    /// The command must be safe to send twice.
    pub(crate) async fn send_copied(
        &self,
        key: &str,
        command: &Cmd,
        wrote: fn(&Value) -> bool,
    ) -> Result<Value, LinkFailure> {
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
        Err(LinkFailure::new(&self.address, Other, problem))
    }

    async fn is_copied(&self, open: &Arc<Open>) -> bool {
        let Confirmations { begun, ended } = &open.copies;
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
    pub(crate) async fn primaries(&self) -> Result<Vec<InfoDict>, LinkFailure> {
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
        replies.map_err(|error| LinkFailure::of(&error, &self.address))
    }
}
