//! A process's life in its fleet: the heartbeat, and what it does when Redis comes and goes.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{info, warn};
use uuid::Uuid;

use super::forces::{ForceEntry, Forces};
use super::store::{Caller, FleetStore, Roll};
use super::thread::Home;
use crate::base::random;
use crate::base::sync::{Mutex, lock};
use crate::base::time::{Nanos, Time};
use crate::guard::ledger::{Ledger, LedgerReply, Question};
use crate::guard::membership::Membership;
use crate::registry::Registry;
use crate::report::environment::report;
use crate::report::event::Event;

const BEAT: Duration = Duration::from_secs(1);
const BEAT_WHILE_LOST: Duration = Duration::from_millis(500);
/// Over the link's own limit for a silent connection, so that passing it gets a new one.
const LIMIT: Duration = Duration::from_millis(700);
/// For an exchange that a person or a start waits for.
pub(super) const PATIENT_LIMIT: Duration = Duration::from_secs(2);
/// The first to reach an empty Redis sees only itself, so its size does not fall for this many beats.
const BEATS_TO_FILL: u8 = 3;
const WARNING_INTERVAL: Nanos = Nanos::from_millis(60_000);

/// What is warned of once in a while, for as long as it lasts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Unreadable,
    Full,
    Refused,
}

#[derive(Default)]
struct Recollection {
    forces: Forces,
    size: u32,
    beats_to_fill: u8,
    warned: BTreeMap<Trouble, Time>,
}

pub(super) struct Member {
    this: Weak<Self>,
    store: Arc<FleetStore>,
    id: String,
    home: Home,
    runtime: Handle,
    memory: Mutex<Recollection>,
    forces_changed: Notify,
}

impl Member {
    /// Runs on the fleet's thread. With an `assumed` size, it joins even if Redis is out of reach.
    pub(super) async fn join(
        store: Arc<FleetStore>,
        home: Home,
        assumed: Option<u32>,
    ) -> io::Result<Arc<Self>> {
        let member = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            store,
            id: Uuid::from_bytes(random::bytes()).simple().to_string(),
            home,
            runtime: Handle::current(),
            memory: Mutex::new(Recollection {
                size: assumed.unwrap_or(1),
                ..Recollection::default()
            }),
            forces_changed: Notify::new(),
        });
        let first = match member.introduce().await {
            Err(error) if assumed.is_none() || is_a_mistake(&error) => return Err(error),
            first => first,
        };
        let entered = member.with_membership(|membership| {
            let ledger: Arc<dyn Ledger> = member.clone();
            membership.joined.set((member.store.service.clone(), ledger)).is_ok()
        });
        if entered != Some(true) {
            return Err(already_joined());
        }
        match first {
            Ok(roll) => {
                member.with_membership(|membership| membership.share_from(Time::LONG_AGO));
                member.learn(&roll);
            }
            Err(error) => {
                member.with_membership(|membership| membership.errors.fetch_add(1, Relaxed));
                member.home.enter(|registry| member.apply(registry));
                member.home.enter(|_| member.announce_loss(&error));
            }
        }
        tokio::spawn(Arc::clone(&member).keep_beating());
        tokio::spawn(Arc::clone(&member).end_forces());
        Ok(member)
    }

    /// Tries both scripts, so that an ACL that forbids one is an error now, and no outage later.
    async fn introduce(&self) -> io::Result<Roll> {
        self.store.try_out(PATIENT_LIMIT).await?;
        self.store.sync(Caller::Member { id: &self.id, was_lost: false }, &[], PATIENT_LIMIT).await
    }

    fn with_membership<R>(&self, work: impl FnOnce(&Membership) -> R) -> Option<R> {
        self.home.enter(|registry| work(&registry.fleet))
    }

    async fn keep_beating(self: Arc<Self>) {
        // Processes that start together must not all call at one instant of each second.
        sleep(BEAT.mul_f64(random::share())).await;
        while let Some(is_connected) = self.with_membership(Membership::is_connected) {
            let began = Instant::now();
            let lost = self.beat(!is_connected, &[]).await;
            if !lost.is_empty() {
                self.beat(false, &lost).await;
            }
            let is_connected = self.with_membership(Membership::is_connected) == Some(true);
            sleep_until(began + if is_connected { BEAT } else { BEAT_WHILE_LOST }).await;
        }
    }

    /// Gives the forces that Redis has lost.
    async fn beat(
        &self,
        was_lost: bool,
        writes: &[(String, ForceEntry)],
    ) -> Vec<(String, ForceEntry)> {
        let caller = Caller::Member { id: &self.id, was_lost };
        let Some(roll) = self.exchange(|| self.store.sync(caller, writes, LIMIT)).await else {
            return Vec::new();
        };
        if was_lost {
            self.with_membership(|membership| {
                membership.share_from(Time::now() + roll.settles_in);
                report(Event::FleetLink { service: self.store.service.clone(), connected: true });
            });
        }
        self.learn(&roll)
    }

    /// A quick failure is tried once more, since an idle connection may have been closed.
    async fn exchange<T, F>(&self, send: impl Fn() -> F) -> Option<T>
    where
        F: Future<Output = io::Result<T>>,
    {
        let mut tries = 0;
        loop {
            let error = match send().await {
                Ok(reply) => return Some(reply),
                Err(error) => error,
            };
            tries += 1;
            let is_over = self.with_membership(|membership| {
                membership.errors.fetch_add(1, Relaxed);
                if !membership.is_connected() {
                    if is_a_mistake(&error) {
                        self.warn(
                            Trouble::Refused,
                            &format!("the fleet cannot use Redis: {error}"),
                        );
                    }
                    return true;
                }
                let is_lost = tries > 1 || error.kind() == io::ErrorKind::TimedOut;
                if is_lost {
                    membership.share_from(Time::NEVER);
                    self.announce_loss(&error);
                }
                is_lost
            });
            if is_over? {
                return None;
            }
        }
    }

    fn announce_loss(&self, error: &io::Error) {
        let service = self.store.service.clone();
        warn!(
            target: "resilience",
            %service,
            "the fleet cannot use Redis, so this process keeps to its share of each quota, and to the \
             forces that it last saw: {error}"
        );
        report(Event::FleetLink { service, connected: false });
    }

    /// Takes in what Redis holds, and gives the forces that it has lost.
    pub(super) fn learn(&self, roll: &Roll) -> Vec<(String, ForceEntry)> {
        let mut memory = lock(&self.memory);
        memory.beats_to_fill =
            if roll.was_missing { BEATS_TO_FILL } else { memory.beats_to_fill.saturating_sub(1) };
        memory.size = roll.size.max(if memory.beats_to_fill > 0 { memory.size } else { 1 });
        let found = memory.forces.merge(&roll.forces, roll.now, Time::now());
        drop(memory);
        if roll.was_unreadable || found.unreadable > 0 {
            self.warn_of_unreadable("the list of members or of forces");
        }
        self.home.enter(|registry| self.apply(registry));
        self.forces_changed.notify_one();
        found.lost
    }

    fn apply(&self, registry: &Registry) {
        let (membership, memory) = (&registry.fleet, lock(&self.memory));
        let resized = membership.resize(memory.size);
        let forces = memory.forces.in_force(Time::now());
        drop(memory);
        let forced = std::mem::replace(&mut *lock(&membership.forces), forces.clone()) != forces;
        if forced {
            info!(target: "resilience", service = %self.store.service, ?forces, "the fleet's forces changed");
        }
        if resized || forced {
            registry.follow_fleet();
        }
    }

    async fn end_forces(self: Arc<Self>) {
        const LONGEST_SLEEP: Nanos = Nanos::from_millis(60_000);
        loop {
            let now = Time::now();
            if self.home.enter(|registry| self.apply(registry)).is_none() {
                return;
            }
            let left = lock(&self.memory).forces.next_end(now) - now;
            let _ =
                timeout(left.min(LONGEST_SLEEP).duration(), self.forces_changed.notified()).await;
        }
    }

    fn warn_of_unreadable(&self, what: &str) {
        let message = format!(
            "the fleet ignores something in Redis that it cannot read, in {what}; let nothing else \
             write to the keys `resilience:fleet:*`"
        );
        self.warn(Trouble::Unreadable, &message);
    }

    fn warn(&self, trouble: Trouble, message: &str) {
        let (now, mut memory) = (Time::now(), lock(&self.memory));
        if memory.warned.get(&trouble).is_some_and(|last| now < *last + WARNING_INTERVAL) {
            return;
        }
        memory.warned.insert(trouble, now);
        drop(memory);
        warn!(target: "resilience", service = %self.store.service, "{message}");
    }
}

impl Ledger for Member {
    fn ask(&self, question: Question, reply: LedgerReply) {
        let Some(member) = self.this.upgrade() else { return };
        self.runtime.spawn(async move {
            let answer = member.exchange(|| member.store.ask(&question, LIMIT)).await;
            if answer.as_ref().is_some_and(|(_, was_unreadable)| *was_unreadable) {
                member.warn_of_unreadable(&format!("the quota {:?}", question.account.name));
            }
            if answer.as_ref().is_some_and(|(answer, _)| answer.has_no_room) {
                let message = "Redis is full, so the fleet keeps to its shares for new `per` \
                               values; raise `maxmemory`";
                member.warn(Trouble::Full, message);
            }
            reply(answer.map(|(answer, _)| answer));
        });
    }
}

/// Waiting will not put it right.
fn is_a_mistake(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::PermissionDenied)
}

pub(super) fn already_joined() -> io::Error {
    let message = "this process has already joined a fleet; join once, and clone the `Fleet`";
    io::Error::new(io::ErrorKind::AlreadyExists, message)
}
