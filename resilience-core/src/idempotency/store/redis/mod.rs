//! Records in Redis.

mod scripts;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use redis::{InfoDict, ToRedisArgs, Value};
use tokio::time::timeout;

use super::{
    Backend, Claim, Found, Handle, Reply, SealedStore, Store, StoreError, check_service, hex,
};
use crate::base::random;
use crate::base::text::one_line;
use crate::link::{Link, LinkFailure};

/// How much of the service's name is in each key.
const NAME_CHARS: usize = 64;
/// The limit on the checks at the start.
const TRIAL: Duration = Duration::from_secs(3);

/// Keeps records in Redis, standalone, Cluster or Sentinel, so that every process of a service shares them.
///
/// ```no_run
/// use resilience_core::idempotency::{IdempotencyLayer, RedisStore};
///
/// # #[derive(Clone)] struct Shop(String);
/// # async fn start() -> std::io::Result<()> {
/// let store = RedisStore::connect("redis://:password@localhost:6379", "payments").await?;
/// let once = IdempotencyLayer::new(store, |request| {
///     request.extensions.get::<Shop>().map(|shop| shop.0.clone())
/// });
/// # Ok(()) }
/// ```
///
/// A new key takes two round trips, and a replay one. While Redis is down, requests with keys get 503
/// and their handlers do not run; the store reconnects by itself. While Redis is full, only new keys
/// get 503: repeats are replayed, and handlers that are running still store their responses.
///
/// Where Redis has replicas, each write also waits for one of them. While none takes it, new keys get
/// 503. [Idempotency](crate::guide::idempotency) in the guide has the settings that Redis needs, and TLS.
///
/// # Keys and permissions
///
/// Each record is a string at `resilience:idempotency:<service>:<64 hexadecimal digits>`, which Redis
/// expires. The store uses `EVAL`, `GET`, `SET`, `DEL`, `PEXPIRE`, `PTTL`, `TIME`, `INFO` and `WAIT`, under
/// Sentinel `ROLE`, and on a
/// Cluster `CLUSTER SLOTS` and `ASKING`. A URL that names a database other than 0 also needs `SELECT`.
#[derive(Clone, Debug)]
pub struct RedisStore(Arc<Records>);

impl RedisStore {
    /// Connects to a Redis that will not forget a record: it evicts nothing, and has an append-only
    /// file or a replica.
    ///
    /// `url` is `redis://[[user]:password@]host[:port][/database]`. For a Cluster, give any of its
    /// nodes, or several URLs separated by commas. For Sentinel, it is
    /// `redis+sentinel://[[user]:password@]host:port[,host:port]/name[/database]`.
    ///
    /// `service` keeps these records apart from other services' on the same Redis: give every process
    /// the same name, and never change it.
    ///
    /// # Errors
    ///
    /// If `service` is empty, the URL is not valid, no server answers within 5 seconds, or Redis
    /// refuses to keep a trial record or could forget one. No error shows the password.
    pub async fn connect(url: &str, service: &str) -> io::Result<Self> {
        let mut records = Records::open(url, service).await?;
        let link = &records.link;
        let primaries = timeout(TRIAL, link.primaries()).await.map_err(|_| link.silence())?;
        let refusal = |problem: String| {
            let message = format!(
                "{problem}. A write whose record is lost can run twice; `RedisStore::connect_volatile` accepts that"
            );
            io::Error::new(io::ErrorKind::InvalidInput, message)
        };
        let primaries = primaries.map_err(|failure| match failure.kind {
            // It is not reachable, which `connect_volatile` would not change.
            io::ErrorKind::Other | io::ErrorKind::TimedOut => failure.into(),
            _ => refusal(failure.message),
        })?;
        let has_replicas = has_replicas(&primaries, link.has_sentinels());
        records.waits =
            has_replicas.map_err(|problem| refusal(format!("Redis at {link:?} {problem}")))?;
        if records.waits {
            records.try_out().await?;
        }
        Ok(Self(Arc::new(records)))
    }

    /// As [`connect`](Self::connect), but for any Redis, and with no wait for a replica. After a
    /// restart, an eviction or a failover, **a repeat of a write can run again**.
    ///
    /// # Errors
    ///
    /// As for `connect`, but that Redis may forget.
    pub async fn connect_volatile(url: &str, service: &str) -> io::Result<Self> {
        Ok(Self(Arc::new(Records::open(url, service).await?)))
    }
}

/// Whether writes must wait for a replica, or else how these primaries could forget one.
fn has_replicas(primaries: &[InfoDict], has_sentinels: bool) -> Result<bool, String> {
    let count = |field: &str| primaries.iter().filter(|it| it.get(field).unwrap_or(0) > 0).count();
    let mut policies = primaries.iter().map(|it| it.get::<String>("maxmemory_policy"));
    match (policies.find(|it| it.as_deref() != Some("noeviction")), count("connected_slaves")) {
        (Some(None), _) => Err("does not tell its eviction policy".to_owned()),
        (Some(Some(policy)), _) => Err(format!(
            "has the eviction policy `{}`; set `maxmemory-policy noeviction`",
            one_line(&policy, 50)
        )),
        (None, replicated) if replicated == primaries.len() => Ok(true),
        (None, 0) if !has_sentinels && count("aof_enabled") == primaries.len() => Ok(false),
        (None, 0) if !has_sentinels => {
            Err("forgets in a crash; set `appendonly yes`, or add a replica".to_owned())
        }
        (None, _) => Err("has a primary with no replica; add one".to_owned()),
    }
}

impl Store for RedisStore {}

impl SealedStore for RedisStore {
    fn backend(self) -> Handle {
        Handle(self.0)
    }
}

#[derive(Debug)]
struct Records {
    link: Link,
    service: String,
    prefix: String,
    /// A claim or an answer counts only once a replica has it.
    waits: bool,
}

impl From<LinkFailure> for StoreError {
    fn from(failure: LinkFailure) -> Self {
        Self { message: failure.message, no_effect: failure.no_effect }
    }
}

impl Records {
    async fn open(url: &str, service: &str) -> io::Result<Self> {
        check_service(service)?;
        // The name is only for people to read, since the id covers it. Braces would pick the slot.
        let plain = |it: char| if it.is_ascii_alphanumeric() || it == '-' { it } else { '_' };
        let name: String = service.chars().take(NAME_CHARS).map(plain).collect();
        let prefix = format!("resilience:idempotency:{name}:");
        let this = Self {
            link: Link::open(url).await?,
            service: service.to_owned(),
            prefix,
            waits: false,
        };
        this.try_out().await?;
        Ok(this)
    }

    /// Runs scripts that use every command, on a record that no request has.
    async fn try_out(&self) -> Result<(), LinkFailure> {
        let (id, owner) = (random::bytes(), random::bytes());
        let claim = Claim {
            id,
            fingerprint: id,
            route: owner,
            tenant: id,
            owner,
            lease: TRIAL,
            keep: TRIAL,
            takes_over: false,
        };
        let trial = async {
            match self.run(scripts::CLAIM, &claim, terms(&claim), is_granted).await {
                // A full server still replays, so a process must be able to start.
                Err(failure) if failure.kind == io::ErrorKind::OutOfMemory => {}
                claimed => _ = claimed?,
            }
            self.run(scripts::RENEW, &claim, millis(TRIAL), |_| false).await?;
            self.run(scripts::RELEASE, &claim, 0, |_| false).await.map(drop)
        };
        timeout(TRIAL, trial).await.unwrap_or_else(|_| Err(self.link.silence()))
    }

    /// Runs a script on the claim's record. `must_last` says of its reply whether a replica must have that.
    async fn run(
        &self,
        script: &str,
        claim: &Claim,
        more: impl ToRedisArgs,
        must_last: fn(&Value) -> bool,
    ) -> Result<Value, LinkFailure> {
        let (key, mut command) = (format!("{}{}", self.prefix, hex(&claim.id)), redis::cmd("EVAL"));
        command
            .arg(script)
            .arg(1)
            .arg(&key)
            .arg(&claim.fingerprint[..])
            .arg(&claim.owner[..])
            .arg(more);
        if self.waits {
            return self.link.send_copied(&key, &command, must_last).await;
        }
        self.link.send(&key, &command).await
    }

    fn write<'a>(
        &'a self,
        script: &'a str,
        claim: &'a Claim,
        more: impl ToRedisArgs + Send + 'a,
        must_last: fn(&Value) -> bool,
    ) -> Reply<'a, ()> {
        Box::pin(async move { Ok(self.run(script, claim, more, must_last).await.map(drop)?) })
    }
}

fn terms(claim: &Claim) -> (u64, u64, u8, &[u8]) {
    (millis(claim.lease), millis(claim.keep), claim.takes_over.into(), &claim.route)
}

fn is_granted(reply: &Value) -> bool {
    matches!(reply, Value::SimpleString(word) if word.ends_with("granted"))
}

fn millis(time: Duration) -> u64 {
    u64::try_from(time.as_millis()).unwrap_or(u64::MAX).max(1)
}

fn found(reply: Value) -> Option<Found> {
    match reply {
        Value::SimpleString(word) => match word.as_str() {
            "granted" => Some(Found::Granted { was_known: false }),
            "regranted" => Some(Found::Granted { was_known: true }),
            "mismatch" => Some(Found::Mismatch),
            "running" => Some(Found::Running),
            "lapsed" => Some(Found::Lapsed),
            "unreadable" => Some(Found::Unreadable),
            _ => None,
        },
        Value::Array(mut list) => match list.pop()? {
            Value::BulkString(answer) => Some(Found::Finished(answer.into())),
            _ => None,
        },
        _ => None,
    }
}

impl Backend for Records {
    fn service(&self) -> &str {
        &self.service
    }

    /// They share one connection, and another tenant's operation waits behind them all.
    fn lanes(&self) -> usize {
        32
    }

    fn claim<'a>(&'a self, claim: &'a Claim) -> Reply<'a, Found> {
        Box::pin(async move {
            let reply = self.run(scripts::CLAIM, claim, terms(claim), is_granted).await?;
            found(reply).ok_or_else(|| StoreError {
                message: "Redis answered a claim with something that its script never gives".into(),
                no_effect: false,
            })
        })
    }

    fn renew<'a>(&'a self, claim: &'a Claim) -> Reply<'a, ()> {
        self.write(scripts::RENEW, claim, millis(claim.lease), |_| false)
    }

    fn complete<'a>(&'a self, claim: &'a Claim, answer: &'a Bytes, ttl: Duration) -> Reply<'a, ()> {
        self.write(scripts::COMPLETE, claim, (millis(ttl), &answer[..]), |_| true)
    }

    fn release<'a>(&'a self, claim: &'a Claim) -> Reply<'a, ()> {
        self.write(scripts::RELEASE, claim, 0, |_| false)
    }

    fn reopen<'a>(&'a self, claim: &'a Claim, ttl: Duration) -> Reply<'a, ()> {
        self.write(scripts::REOPEN, claim, (millis(ttl), &claim.route[..]), |_| false)
    }
}
