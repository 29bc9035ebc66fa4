//! Records in this process's memory.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::{Backend, Claim, Digest, Found, Handle, Reply, SealedStore, Store, StoreError};
use crate::base::sync::{Mutex, lock};
use crate::base::time::{Nanos, Time};
use crate::idempotency::answer::shrunk;

const DEFAULT_CAPACITY: usize = 512 << 20;
/// What a record is taken to cost apart from its answer, with room for the tables' spare places.
const RECORD_BYTES: usize = 400;
/// More than a claim adds, so that a backlog of expired records shrinks without a long pause.
const SWEPT_FOR_EACH_CLAIM: usize = 4;

/// Keeps records in memory. It protects one process only, and forgets everything at a restart.
///
/// It never evicts a live record: a tenant that holds more than is free gets 503 for new keys, until
/// some expire. So one tenant can fill half of it, and the answers of its running handlers a
/// further quarter.
///
/// ```
/// use resilience_core::idempotency::MemoryStore;
///
/// let store = MemoryStore::with_capacity(1 << 30);
/// ```
#[derive(Clone)]
pub struct MemoryStore(Arc<Memory>);

impl MemoryStore {
    /// One with room for 512 MiB.
    pub fn new() -> Self {
        Self::with_capacity(DEFAULT_CAPACITY)
    }

    /// One that holds at most this many bytes. A record counts as 400, plus its response's headers
    /// and body.
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Arc::new(Memory { capacity: bytes, table: Mutex::default() }))
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Store for MemoryStore {}

impl SealedStore for MemoryStore {
    fn backend(self) -> Handle {
        Handle(self.0)
    }
}

struct Memory {
    capacity: usize,
    table: Mutex<MemoryTable>,
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let used = lock(&self.table).used;
        f.debug_struct("MemoryStore")
            .field("used", &used)
            .field("capacity", &self.capacity)
            .finish()
    }
}

#[derive(Default)]
struct MemoryTable {
    records: HashMap<Digest, Record>,
    by_expiry: BTreeSet<(Time, Digest)>,
    used: usize,
    used_by: HashMap<Digest, usize>,
}

struct Record {
    fingerprint: Digest,
    tenant: Digest,
    expires: Time,
    state: RecordState,
}

enum RecordState {
    Held {
        owner: [u8; 16],
        until: Time,
    },
    Finished(Bytes),
    /// With the route.
    Reopened([u8; 16]),
}

impl Record {
    fn bytes(&self) -> usize {
        RECORD_BYTES
            + if let RecordState::Finished(answer) = &self.state { answer.len() } else { 0 }
    }

    fn is_held_by(&self, claim: &Claim) -> bool {
        matches!(self.state, RecordState::Held { owner, .. } if owner == claim.owner)
    }
}

impl MemoryTable {
    fn live(&mut self, id: &Digest, now: Time) -> Option<&mut Record> {
        self.records.get_mut(id).filter(|record| record.expires > now)
    }

    fn remove(&mut self, id: &Digest) {
        if let Some(record) = self.records.remove(id) {
            self.by_expiry.remove(&(record.expires, *id));
            self.used -= record.bytes();
            match self.used_by.get_mut(&record.tenant) {
                Some(used) if *used > record.bytes() => *used -= record.bytes(),
                _ => _ = self.used_by.remove(&record.tenant),
            }
        }
    }

    fn put(&mut self, claim: &Claim, state: RecordState, expires: Time) {
        self.remove(&claim.id);
        let record =
            Record { fingerprint: claim.fingerprint, tenant: claim.tenant, expires, state };
        self.used += record.bytes();
        *self.used_by.entry(claim.tenant).or_default() += record.bytes();
        self.by_expiry.insert((expires, claim.id));
        self.records.insert(claim.id, record);
    }

    /// Removes one expired record, if there is one.
    fn sweep(&mut self, now: Time) -> bool {
        let expired = self.by_expiry.first().copied().filter(|(expires, _)| *expires <= now);
        expired.inspect(|(_, id)| self.remove(id)).is_some()
    }
}

impl Memory {
    /// Whether the claim's tenant may add `bytes`, if it may hold `times` what is free.
    fn has_room(&self, table: &MemoryTable, claim: &Claim, bytes: usize, times: usize) -> bool {
        let (free, held) =
            (self.capacity.saturating_sub(table.used), table.used_by.get(&claim.tenant));
        bytes <= free && held.copied().unwrap_or(0) < free.saturating_mul(times)
    }

    fn try_claim(&self, claim: &Claim) -> Result<Found, StoreError> {
        let (mut table, now) = (lock(&self.table), Time::now());
        (0..SWEPT_FOR_EACH_CLAIM).all(|_| table.sweep(now));
        let was_known = table.live(&claim.id, now).is_some();
        match table.live(&claim.id, now) {
            Some(record) if record.fingerprint != claim.fingerprint => return Ok(Found::Mismatch),
            Some(record) if record.is_held_by(claim) => {}
            Some(record) => match &record.state {
                RecordState::Finished(answer) => return Ok(Found::Finished(answer.clone())),
                RecordState::Held { until, .. } if *until > now => return Ok(Found::Running),
                RecordState::Held { .. } if !claim.takes_over => return Ok(Found::Lapsed),
                RecordState::Reopened(route) if *route != claim.route => {
                    return Ok(Found::Mismatch);
                }
                RecordState::Held { .. } | RecordState::Reopened(_) => {}
            },
            None => {
                while !self.has_room(&table, claim, RECORD_BYTES, 1) {
                    if !table.sweep(now) {
                        let message = "a tenant has filled its share of the memory store; raise its capacity, or lower the layer's `ttl`";
                        return Err(StoreError { message: message.to_owned(), no_effect: true });
                    }
                }
            }
        }
        let state = RecordState::Held { owner: claim.owner, until: now + Nanos::of(claim.lease) };
        table.put(claim, state, now + Nanos::of(claim.keep));
        Ok(Found::Granted { was_known })
    }
}

impl Backend for Memory {
    fn service(&self) -> &str {
        "memory"
    }

    /// Its operations never wait.
    fn lanes(&self) -> usize {
        1_024
    }

    fn claim<'a>(&'a self, claim: &'a Claim) -> Reply<'a, Found> {
        Box::pin(ready(self.try_claim(claim)))
    }

    fn renew<'a>(&'a self, claim: &'a Claim) -> Reply<'a, ()> {
        let (mut table, now) = (lock(&self.table), Time::now());
        if let Some(record) = table.live(&claim.id, now).filter(|record| record.is_held_by(claim)) {
            record.state =
                RecordState::Held { owner: claim.owner, until: now + Nanos::of(claim.lease) };
        }
        Box::pin(ready(Ok(())))
    }

    fn complete<'a>(&'a self, claim: &'a Claim, answer: &'a Bytes, ttl: Duration) -> Reply<'a, ()> {
        let (mut table, now) = (lock(&self.table), Time::now());
        if table.live(&claim.id, now).is_none_or(|record| record.is_held_by(claim)) {
            // A handler that has run gets more room than a new key, since a repeat needs its answer.
            let fits = self.has_room(&table, claim, answer.len(), 3);
            let answer = if fits { answer.clone() } else { shrunk(answer) };
            table.put(claim, RecordState::Finished(answer), now + Nanos::of(ttl));
        }
        Box::pin(ready(Ok(())))
    }

    fn release<'a>(&'a self, claim: &'a Claim) -> Reply<'a, ()> {
        let mut table = lock(&self.table);
        if table.records.get(&claim.id).is_some_and(|record| record.is_held_by(claim)) {
            table.remove(&claim.id);
        }
        Box::pin(ready(Ok(())))
    }

    fn reopen<'a>(&'a self, claim: &'a Claim, ttl: Duration) -> Reply<'a, ()> {
        let mut table = lock(&self.table);
        if table.records.get(&claim.id).is_some_and(|record| record.is_held_by(claim)) {
            table.put(claim, RecordState::Reopened(claim.route), Time::now() + Nanos::of(ttl));
        }
        Box::pin(ready(Ok(())))
    }
}
