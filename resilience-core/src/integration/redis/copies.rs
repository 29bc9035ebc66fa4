//! Writes that count only once a replica has them, and what the primaries say of themselves.

use std::io::ErrorKind::Other;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use redis::cluster_routing::{MultipleNodeRoutingInfo, RoutingInfo};
use redis::{Cmd, InfoDict, Value, cmd, from_redis_value, from_redis_value_ref, pipe};
use tokio::sync::Mutex;

use super::address::Address;
use super::connect::Connection;
use super::{Failure, Link, Open, PATIENCE};

/// Redis holds up the whole connection meanwhile.
const WAIT_MILLIS: u32 = 400;

/// One `WAIT` answers for every write that was made before it began.
#[derive(Default)]
pub(super) struct Copies {
    begun: AtomicU64,
    /// The number of the last that ended, and whether it succeeded.
    ended: Mutex<(u64, bool)>,
    /// The most replicas that a Sentinel's primary has had. One that leaves may have been promoted.
    replicas: AtomicU64,
}

impl Copies {
    pub(super) async fn of(connection: &Connection, address: &Address) -> Self {
        let (Connection::Server(server), Some(_)) = (connection, &address.primary) else {
            return Self::default();
        };
        let info = cmd("INFO").arg("replication").query_async(&mut server.clone()).await;
        Self { replicas: info.as_ref().map_or(0, replicas_in).into(), ..Self::default() }
    }
}

fn replicas_in(info: &Value) -> u64 {
    from_redis_value_ref::<InfoDict>(info)
        .ok()
        .and_then(|it| it.get("connected_slaves"))
        .unwrap_or(0)
}

impl Link {
    /// As [`send`](Self::send), and then waits for a replica if the reply says that it `wrote`.
    pub(crate) async fn send_copied(
        &self,
        key: &str,
        command: &Cmd,
        wrote: fn(&Value) -> bool,
    ) -> Result<Value, Failure> {
        let (open, mut commands) = (self.connection(PATIENCE).await?, pipe());
        commands.add_command(command.clone());
        // Only a pipeline is sure to stay on one connection of a Cluster's client.
        if let Connection::Cluster(_) = open.connection {
            commands.cmd("WAIT").arg(1).arg(WAIT_MILLIS);
        }
        let mut replies = self.exchange(&open, key, &commands).await?.into_iter();
        let reply = replies.next().unwrap_or(Value::Nil);
        let is_safe = match replies.next() {
            _ if !wrote(&reply) => true,
            Some(copies) => matches!(copies, Value::Int(1..)),
            None => self.is_copied(&open).await,
        };
        if is_safe {
            return Ok(reply);
        }
        self.discard(&open);
        let problem = " has no replica that takes its writes, so a failover would lose them";
        Err(Failure::new(&self.address, Other, problem))
    }

    async fn is_copied(&self, open: &Arc<Open>) -> bool {
        let Copies { begun, ended, replicas } = &open.copies;
        let too_early = begun.load(SeqCst);
        let mut ended = ended.lock().await;
        if ended.0 <= too_early {
            let (number, mut commands) = (begun.fetch_add(1, SeqCst) + 1, pipe());
            commands.cmd("WAIT").arg(1).arg(WAIT_MILLIS);
            if self.address.primary.is_some() {
                commands.cmd("INFO").arg("replication");
            }
            let none_has_left = |now: u64| replicas.fetch_max(now, SeqCst) <= now;
            *ended = match self.exchange(open, "", &commands).await.as_deref() {
                Ok([Value::Int(1..), info @ ..]) => {
                    (number, info.iter().map(replicas_in).all(none_has_left))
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
