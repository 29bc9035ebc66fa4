//! The processes of one service, which share forces, quotas and their number through Redis.

mod forces;
mod member;
mod store;
mod thread;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use self::forces::{ForceEntry, MOST_NAMES};
use self::member::{Member, PATIENT_LIMIT, already_joined};
use self::store::{Caller, FleetStore};
use self::thread::Home;
use crate::base::name::MAX_NAME_BYTES;
use crate::base::time::Nanos;
use crate::guard::membership::Force;
use crate::registry::Registry;

/// A handle to a **fleet**: the processes that have joined one Redis under one service's name.
/// See [Fleets](crate::guide::fleet).
///
/// ```no_run
/// use resilience_core::{Config, Fleet, RateLimitConfig};
/// use std::time::Duration;
///
/// # async fn start() -> Result<(), Box<dyn std::error::Error>> {
/// let fleet = Fleet::join("redis://localhost:6379", "shop").await?;
/// let search = RateLimitConfig::new().rate(50, Duration::from_secs(1)).fleet(true);
/// Config::new().rate_limit("search", search).install()?;
///
/// fleet.force_open("payments", Some(Duration::from_secs(600))).await?;
/// # Ok(()) }
/// ```
///
/// A process stays in its fleet until it ends, whether it keeps the handle or not. The library talks
/// to Redis on a thread of its own, so these futures run on any executor. That thread,
/// `resilience-fleet`, has one connection to each server, and runs the listeners to the fleet's events.
///
/// Its Redis keys start with `resilience:fleet:1:{SERVICE}:`, so one node of a Cluster holds them all. A `per`
/// value is stored only as a digest. A quota expires a second after its burst is earned back, or three minutes
/// after a pause. A value that cannot be read is ignored or replaced, with a warning. Lift a force with
/// [`reset`](Self::reset): if you delete it in Redis, the members put it back.
///
/// A shared rate limit with no `rate` shares its pauses, but repeated ones do not slow the fleet down.
/// Do not join a real fleet on a paused clock.
#[derive(Clone)]
pub struct Fleet {
    store: Arc<FleetStore>,
    member: Option<Arc<Member>>,
}

impl Fleet {
    /// Makes this process a member. When it returns, the fleet's forces hold here too.
    ///
    /// `url` is `redis://[[user]:password@]host[:port][/database]`. For a Cluster, give any of its
    /// nodes, or several URLs separated by commas. For Sentinel, it is
    /// `redis+sentinel://[[user]:password@]host:port[,host:port]/name[/database]`.
    /// For TLS, write `rediss://`, and depend on `rustls` 0.23 and on `redis` 1 with `tokio-rustls-comp`.
    ///
    /// # Errors
    ///
    /// If the URL is not valid, `service` is blank or over 1,024 bytes, this process has already
    /// joined, or Redis refuses it. Also if Redis does not connect within 5 seconds, or then answer
    /// within 2. No error shows the password.
    pub async fn join(url: &str, service: &str) -> io::Result<Self> {
        Self::enter(url, service, None).await
    }

    /// As [`join`](Self::join), but a process can start while Redis is down. Until Redis answers, it
    /// takes the fleet to have `size` processes, and knows of no force.
    ///
    /// # Errors
    ///
    /// If `size` is zero, and as for `join`, unless Redis is only out of reach.
    pub async fn join_or_assume(url: &str, service: &str, size: u32) -> io::Result<Self> {
        if size == 0 {
            return Err(invalid("the size is zero; give the usual number of processes".to_owned()));
        }
        Self::enter(url, service, Some(size)).await
    }

    /// Gives a tool the controls of a fleet, without making it a member.
    ///
    /// # Errors
    ///
    /// As for [`join`](Self::join), but that a process may connect any number of times.
    pub async fn connect(url: &str, service: &str) -> io::Result<Self> {
        check_name("the service's name", service)?;
        let store = Arc::new(FleetStore::new(url, service));
        thread::run(async {
            store.try_out(PATIENT_LIMIT).await?;
            Ok(Self { store, member: None })
        })
        .await
    }

    async fn enter(url: &str, service: &str, assumed: Option<u32>) -> io::Result<Self> {
        check_name("the service's name", service)?;
        if Registry::current().fleet.joined.get().is_some() {
            return Err(already_joined());
        }
        let store = Arc::new(FleetStore::new(url, service));
        let member =
            thread::run(Member::join(Arc::clone(&store), Home::current(), assumed)).await?;
        Ok(Self { store, member: Some(member) })
    }

    /// Makes the breaker of this name refuse every attempt in every member, until `expiry` has
    /// passed or the next of these three calls. It gives the number of members: zero means that
    /// none is running, or that the service's name is misspelt.
    ///
    /// It reaches the members within 2 seconds, and this process before it returns.
    ///
    /// # Errors
    ///
    /// If the name is blank or over 1,024 bytes, `expiry` is zero, or 256 others are forced. Also if
    /// Redis refuses, or does not answer within 2 seconds. It may then still take effect, and is safe
    /// to repeat.
    pub async fn force_open(
        &self,
        name: impl AsRef<str>,
        expiry: Option<Duration>,
    ) -> io::Result<u32> {
        self.set(name.as_ref(), Some(Force::Open), expiry).await
    }

    /// As [`force_open`](Self::force_open), but the breaker admits every attempt.
    ///
    /// # Errors
    ///
    /// As for `force_open`.
    pub async fn force_closed(
        &self,
        name: impl AsRef<str>,
        expiry: Option<Duration>,
    ) -> io::Result<u32> {
        self.set(name.as_ref(), Some(Force::Closed), expiry).await
    }

    /// Lifts the fleet's force from a breaker, and gives the number of members. A force that a
    /// member's own code or config set then applies again.
    ///
    /// # Errors
    ///
    /// As for [`force_open`](Self::force_open).
    pub async fn reset(&self, name: impl AsRef<str>) -> io::Result<u32> {
        self.set(name.as_ref(), None, None).await
    }

    async fn set(
        &self,
        name: &str,
        force: Option<Force>,
        expiry: Option<Duration>,
    ) -> io::Result<u32> {
        check_name("the name", name)?;
        if expiry == Some(Duration::ZERO) {
            return Err(invalid(
                "the expiry is zero; for a force with no end, give `None`".to_owned(),
            ));
        }
        let end = expiry.map_or(0, |expiry| Nanos::of(expiry).nanos().div_ceil(1_000_000));
        let writes = [(name.to_owned(), ForceEntry { stamp: 0, force, end })];
        let Self { store, member } = self.clone();
        thread::run(async move {
            let send = || store.sync(Caller::Tool, &writes, PATIENT_LIMIT);
            let roll = match send().await {
                // A tool's connection is idle for long, and may have been closed.
                Err(error) if error.kind() != io::ErrorKind::TimedOut => send().await,
                first => first,
            }?;
            member.inspect(|member| _ = member.learn(&roll));
            if roll.is_full && force.is_some() {
                let message =
                    format!("the fleet already forces {MOST_NAMES} names; reset one first");
                return Err(io::Error::new(io::ErrorKind::QuotaExceeded, message));
            }
            Ok(roll.size)
        })
        .await
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (service, is_member) = (&self.store.service, self.member.is_some());
        f.debug_struct("Fleet").field("service", service).field("is_member", &is_member).finish()
    }
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

fn check_name(what: &str, name: &str) -> io::Result<()> {
    if name.trim().is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(invalid(format!(
            "{what} needs from 1 to {MAX_NAME_BYTES} bytes, not all of them spaces"
        )));
    }
    Ok(())
}
