//! A fleet's keys in Redis, and the two scripts that read and write them.
//!
//! Format 1, which every later release must read. Each key starts with
//! `resilience:fleet:1:{SERVICE}:`, so that a Cluster keeps them on one node.
//!
//! | Key | Holds |
//! | --- | --- |
//! | `members` | A sorted set of ids, each with the end of its lease in Unix milliseconds. |
//! | `forces` | A hash. Each name has `STAMP WORD END`: when it was set, `open`, `closed` or `none`, and its end or 0, in Unix milliseconds. |
//! | `resume` | Nothing. It expires when members that had lost Redis are to share again. |
//! | `quota:NAME`, `quota:NAME:DIGEST` | Seven numbers. In Unix microseconds: when it was written, and up to when the quota is spent, turns are booked, and it is paused. In microseconds: how far the burst lets spending run ahead. In nanoseconds: the interval, and the slowed one or 0. |
//!
//! Names are percent-encoded. A `per` value may be private, so only its digest is stored. Scripts
//! are sent whole, so a server that has never seen them costs no second round trip.

use std::io;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use redis::{Cmd, FromRedisValue};
use tokio::sync::OnceCell;
use tokio::time::timeout;
use uuid::Uuid;

use super::forces::{ForceEntry, MOST_NAMES};
use crate::base::name::Name;
use crate::base::time::Nanos;
use crate::guard::ledger::{Account, LedgerAnswer, Question, Stamp};
use crate::guard::rate_limit::{EARLY, SLOWDOWN};
use crate::link::Link;

/// A grant starts within this time, which bounds how late a pause can reach a process.
const HORIZON: Nanos = Nanos::from_millis(25);

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// What Redis holds of a fleet, but for its quotas.
pub(super) struct Roll {
    /// On Redis's clock, in Unix milliseconds.
    pub(super) now: u64,
    pub(super) size: u32,
    /// Redis did not know this member, so it may not know the others yet.
    pub(super) was_missing: bool,
    /// How long a member that had lost Redis keeps to its share.
    pub(super) settles_in: Nanos,
    /// A key held a value of another type.
    pub(super) was_unreadable: bool,
    /// A write found no room.
    pub(super) is_full: bool,
    pub(super) forces: Vec<(Vec<u8>, Vec<u8>)>,
}

/// Who is calling the roll.
#[derive(Clone, Copy)]
pub(super) enum Caller<'a> {
    Tool,
    Member { id: &'a str, was_lost: bool },
}

pub(super) struct FleetStore {
    pub(super) service: Name,
    url: String,
    prefix: String,
    link: OnceCell<Link>,
}

impl FleetStore {
    pub(super) fn new(url: &str, service: &str) -> Self {
        let prefix = format!("resilience:fleet:1:{{{}}}:", utf8_percent_encode(service, ESCAPED));
        Self { service: Name::new(service), url: url.to_owned(), prefix, link: OnceCell::new() }
    }

    /// Writes, and runs the quota's script, so that a replica or a narrow ACL is an error at the start.
    pub(super) async fn try_out(&self, limit: Duration) -> io::Result<()> {
        let mut write = redis::cmd("EVAL");
        write.arg("redis.call('DEL', KEYS[1])").arg(1).arg(format!("{}none", self.prefix));
        self.run::<()>(&write, limit).await?;
        let account = Account { name: Name::new(""), key: None };
        self.ask(&Question::about(account), limit).await.map(drop)
    }

    async fn run<T: FromRedisValue>(&self, command: &Cmd, limit: Duration) -> io::Result<T> {
        let link = self.link.get_or_try_init(|| Link::open(&self.url)).await?;
        let reply = timeout(limit, link.send(&self.prefix, command)).await;
        let reply = reply.unwrap_or_else(|_| Err(link.silence()))?;
        redis::from_redis_value(reply).map_err(|_| {
            let message =
                format!("Redis at {link:?} gave a reply that the fleet's script never does");
            io::Error::new(io::ErrorKind::InvalidData, message)
        })
    }

    pub(super) async fn sync(
        &self,
        caller: Caller<'_>,
        writes: &[(String, ForceEntry)],
        limit: Duration,
    ) -> io::Result<Roll> {
        let keys = ["members", "forces", "resume"].map(|key| format!("{}{key}", self.prefix));
        let (id, was_lost) = match caller {
            Caller::Tool => ("", false),
            Caller::Member { id, was_lost } => (id, was_lost),
        };
        let mut command = redis::cmd("EVAL");
        command.arg(include_str!("sync.lua")).arg(keys.len()).arg(&keys[..]);
        command.arg((id, was_lost, MOST_NAMES));
        for (name, entry) in writes {
            command.arg((name, entry.stamp, entry.word(), entry.end));
        }
        let (now, size, was_missing, settles_in, replaced, refused, forces): (
            _,
            _,
            _,
            _,
            u32,
            u32,
            _,
        ) = self.run(&command, limit).await?;
        let settles_in = Nanos::from_millis(settles_in);
        Ok(Roll {
            now,
            size,
            was_missing,
            settles_in,
            was_unreadable: replaced > 0,
            is_full: refused > 0,
            forces,
        })
    }

    /// Also says whether it replaced a record that it could not read.
    pub(super) async fn ask(
        &self,
        ask: &Question,
        limit: Duration,
    ) -> io::Result<(LedgerAnswer, bool)> {
        let micros = |time: Nanos| time.nanos() / 1_000;
        let mut command = redis::cmd("EVAL");
        command.arg(include_str!("quota.lua")).arg(1).arg(self.key_of(&ask.account));
        command.arg((ask.interval.nanos(), micros(ask.lead), ask.wanted, micros(ask.patience)));
        command.arg((ask.has_turn, micros(ask.pause), ask.owed, ask.unused.0.0, ask.unused.1));
        command.arg((micros(ask.span), ask.account.key.is_some()));
        command.arg(&SLOWDOWN[..]).arg((micros(HORIZON), micros(EARLY)));
        let Some((granted, first, slack, interval, stamp, turn, is_booked, paused, was_unreadable)) =
            self.run(&command, limit).await?
        else {
            return Ok((LedgerAnswer { has_no_room: true, ..LedgerAnswer::default() }, false));
        };
        let time = |micros: u64| Nanos::new(micros.saturating_mul(1_000));
        let answer = LedgerAnswer {
            granted,
            first: time(first),
            slack: time(slack),
            interval: Nanos::new(interval),
            stamp: Stamp(stamp),
            turn: time(turn),
            is_booked,
            paused_for: time(paused),
            has_no_room: false,
        };
        Ok((answer, was_unreadable))
    }

    fn key_of(&self, Account { name, key }: &Account) -> String {
        let quota = format!("{}quota:{}", self.prefix, utf8_percent_encode(name, ESCAPED));
        let digest = key.as_ref().map(|key| Uuid::new_v5(&Uuid::nil(), key.as_bytes()).simple());
        digest.map_or(quota.clone(), |digest| format!("{quota}:{digest}"))
    }
}
