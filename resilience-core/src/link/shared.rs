//! The connection that commands share, and when it is given up.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use redis::aio::ConnectionLike;
use redis::cluster_routing::{Route, SingleNodeRoutingInfo, SlotAddr};
use redis::{Cmd, ConnectionInfo, Pipeline, RedisError, Value};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::address::Address;
use super::connect::{Connection, connect};
use super::failure::LinkFailure;
use crate::base::sync::{Mutex, lock};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The least time from one connect to the next.
const CONNECT_GAP: Duration = Duration::from_millis(100);
/// How long a command waits for a connection. It is under its caller's limit, so that the caller
/// learns that nothing was sent.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);
/// A command that is dropped sooner than this was no longer wanted, and says nothing of the server.
const SILENCE: Duration = Duration::from_millis(500);

/// One connect, and then its outcome, shared by every command that comes while it is current.
type Dial = watch::Receiver<Option<Result<Arc<Open>, LinkFailure>>>;

pub(super) struct Open {
    pub(super) connection: Connection,
    #[cfg(feature = "idempotency-redis")]
    pub(super) copies: super::copies::Confirmations,
}

pub(crate) struct Link {
    pub(super) address: Arc<Address>,
    nodes: Arc<Mutex<Vec<ConnectionInfo>>>,
    #[cfg(feature = "idempotency-redis")]
    pub(super) replicas: Mutex<super::copies::Replicas>,
    /// With the earliest time for the next.
    current: Mutex<(Option<Dial>, Instant)>,
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.address)
    }
}

impl Link {
    pub(crate) async fn open(url: &str) -> io::Result<Self> {
        let (address, current) =
            (Arc::new(Address::parse(url)?), Mutex::new((None, Instant::now())));
        let link = Self {
            address,
            nodes: Arc::default(),
            #[cfg(feature = "idempotency-redis")]
            replicas: Mutex::default(),
            current,
        };
        link.connection(CONNECT_TIMEOUT).await?;
        Ok(link)
    }

    /// Sends a command to the server that holds `key`.
    ///
    /// The caller limits the time: dropping this when it has long had no answer ends the connection.
    pub(crate) async fn send(&self, key: &str, command: &Cmd) -> Result<Value, LinkFailure> {
        let open = self.connection(PATIENCE).await?;
        let replies = self.exchange(&open, key, redis::pipe().add_command(command.clone())).await?;
        Ok(replies.into_iter().next().unwrap_or(Value::Nil))
    }

    /// For a command that its caller has stopped waiting for.
    pub(crate) fn silence(&self) -> LinkFailure {
        LinkFailure::silent(&self.address)
    }

    pub(super) async fn exchange(
        &self,
        open: &Arc<Open>,
        key: &str,
        commands: &Pipeline,
    ) -> Result<Vec<Value>, LinkFailure> {
        let mut sent = Sent { link: self, open, at: Instant::now(), is_usable: None };
        let replies = match open.connection.clone() {
            Connection::Server(mut server) => {
                server.req_packed_commands(commands, 0, commands.len()).await
            }
            Connection::Cluster(mut cluster) => {
                let node =
                    SingleNodeRoutingInfo::SpecificNode(Route::with_key(key, SlotAddr::Master));
                cluster.route_pipeline(commands.clone(), 0, commands.len(), node).await
            }
        };
        let replies = replies.and_then(|all| all.into_iter().map(Value::extract_error).collect());
        sent.is_usable = Some(!replies.as_ref().is_err_and(needs_a_new_connection));
        replies.map_err(|error| {
            let failure = LinkFailure::of(&error, &self.address);
            // A Cluster's client gives only the last error of its own tries.
            let is_only_try = matches!(open.connection, Connection::Server(_));
            LinkFailure { no_effect: failure.no_effect && is_only_try, ..failure }
        })
    }

    pub(super) async fn connection(&self, wait: Duration) -> Result<Arc<Open>, LinkFailure> {
        let mut dial = self.dial();
        let _ = timeout(wait, dial.wait_for(Option::is_some)).await;
        let outcome = dial.borrow().clone().unwrap_or_else(|| Err(self.silence()));
        outcome.map_err(|failure| LinkFailure { no_effect: true, ..failure })
    }

    fn dial(&self) -> Dial {
        let mut current = lock(&self.current);
        let has_failed = |dial: &Dial| {
            // In this order, since the task sends its outcome and then ends.
            let has_ended = dial.has_changed().is_err();
            dial.borrow().as_ref().map_or(has_ended, Result::is_err)
        };
        if let Some(dial) = current.0.as_ref().filter(|dial| !has_failed(dial)) {
            return dial.clone();
        }
        let ((outcome, dial), start) = (watch::channel(None), current.1.max(Instant::now()));
        *current = (Some(dial.clone()), start + CONNECT_GAP);
        drop(current);
        let (address, known) = (Arc::clone(&self.address), Arc::clone(&self.nodes));
        // In a task, so that a slow connect outlasts the command that asked for it.
        tokio::spawn(timeout(CONNECT_GAP + CONNECT_TIMEOUT, async move {
            sleep_until(start).await;
            let mut nodes = lock(&known).clone();
            let open = async {
                let connection = connect(&address, &mut nodes).await?;
                Ok(Arc::new(Open {
                    #[cfg(feature = "idempotency-redis")]
                    copies: super::copies::Confirmations::default(),
                    connection,
                }))
            };
            outcome.send_replace(Some(open.await));
            *lock(&known) = nodes;
        }));
        dial
    }

    /// Other commands on it still get their replies, if any come.
    pub(super) fn discard(&self, open: &Arc<Open>) {
        let is_it =
            |dial: &mut Dial| matches!(&*dial.borrow(), Some(Ok(it)) if Arc::ptr_eq(it, open));
        lock(&self.current).0.take_if(is_it);
    }
}

/// After a failover the same name leads to the new primary, but only on a new connection.
fn needs_a_new_connection(error: &RedisError) -> bool {
    matches!(error.code(), None | Some("READONLY" | "MASTERDOWN" | "NOAUTH" | "MOVED" | "CLUSTERDOWN"))
        // Before Redis 7, a script's error is wrapped in an `ERR`.
        || error.detail().is_some_and(|detail| detail.contains("READONLY"))
}

/// A command on its way. When it ends, however it ends, it gives up a connection that looks dead.
struct Sent<'a> {
    link: &'a Link,
    open: &'a Arc<Open>,
    at: Instant,
    is_usable: Option<bool>,
}

impl Drop for Sent<'_> {
    fn drop(&mut self) {
        if !self.is_usable.unwrap_or_else(|| self.at.elapsed() < SILENCE) {
            self.link.discard(self.open);
        }
    }
}
