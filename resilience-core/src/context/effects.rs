//! What a call may have changed, and what follows from that.

use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::doubt::Doubt;
use super::key::{CallKey, Taker};
#[cfg(feature = "http")]
use super::writes::Writes;

/// What may have been changed, by how much it takes to allow a repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    None,
    /// Nothing that a repeat would double, though there is no proof that it changed nothing.
    Unproven,
    /// A wait that may have been a write. The author has to speak, in any way.
    Unseen,
    /// A request with no key, or a commit. It takes `idempotent = true`.
    Write,
    /// Nothing allows it, but to the caller this is a write like any other.
    Marked,
    /// Nothing allows it, here or above: a nested call made a random key, has `idempotent = false`, or has
    /// `idempotent = true` and yet marked an effect.
    Unrepeatable,
}

/// Who says that a failed operation changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Proof {
    None,
    /// A rule for its client's errors.
    Rules,
    /// An error of the author's own.
    Authors,
}

/// Tells one attempt from every other in the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct AttemptId(NonZeroU64);

#[derive(Clone, Debug)]
pub(crate) struct Effects {
    // Of the latest attempt.
    /// Given on first need, so that a pending effect can find the attempt it belongs to.
    id: Option<AttemptId>,
    /// Since its start or its last checkpoint.
    attempt: Effect,
    /// Effects under way, which may yet prove not to have happened, and the greatest of them.
    pending: u32,
    at_stake: Effect,

    // Of the whole call.
    call: Effect,
    /// It has made a write that is safe to repeat, such as one with a key.
    wrote: bool,
    /// An attempt that may have written has failed with no proof that it did not.
    has_unproven_write: bool,
    has_checkpoint: bool,
    has_progress: bool,
    /// The body has called `mark_effect()`.
    was_marked: bool,
    pub(crate) doubt: Doubt,
    pub(crate) key: CallKey,
    /// Made when a request first has a key.
    #[cfg(feature = "http")]
    writes: Option<Box<Writes>>,
}

// What a body does.
impl Effects {
    pub(crate) const NONE: Self = Self {
        id: None,
        attempt: Effect::None,
        pending: 0,
        at_stake: Effect::None,
        call: Effect::None,
        wrote: false,
        has_unproven_write: false,
        has_checkpoint: false,
        has_progress: false,
        was_marked: false,
        doubt: Doubt::NONE,
        key: CallKey::NONE,
        #[cfg(feature = "http")]
        writes: None,
    };

    pub(crate) fn raise(&mut self, effect: Effect) {
        self.attempt = self.attempt.max(effect);
        self.call = self.call.max(effect);
    }

    pub(super) fn mark(&mut self) {
        self.raise(Effect::Marked);
        self.was_marked = true;
    }

    pub(super) fn note_progress(&mut self) {
        self.raise(Effect::Unproven);
        self.has_progress = true;
        self.doubt.checkpoint();
        #[cfg(feature = "http")]
        if let Some(writes) = &mut self.writes {
            writes.note_progress();
        }
    }

    pub(crate) fn was_marked(&self) -> bool {
        self.was_marked
    }

    pub(crate) fn note_write(&mut self) {
        self.wrote = true;
    }

    /// A task of this attempt is still running, and may yet write, with the key or without.
    pub(super) fn allow_for_anything(&mut self) {
        self.add_pending(Effect::Write);
        self.key.take(Taker::Request);
        self.note_write();
    }

    #[cfg(feature = "http")]
    pub(crate) fn writes(&mut self) -> &mut Writes {
        self.writes.get_or_insert_default()
    }

    /// What is finished will not be repeated, but it has happened.
    pub(super) fn checkpoint(&mut self, waits: Effect) {
        self.doubt.checkpoint();
        self.raise(waits.max(Effect::Unproven));
        (self.attempt, self.has_checkpoint) = (Effect::None, true);
        #[cfg(feature = "http")]
        if let Some(writes) = &mut self.writes {
            writes.checkpoint();
        }
    }

    /// A nested call may have written under a key that was passed down to it.
    #[inline]
    pub(super) fn note_nested_call(&mut self) {
        self.wrote |= self.key.is_taken();
    }

    /// A nested call has ended that wrote, or may have.
    pub(crate) fn take_from_below(&mut self, nested: &Self, has_succeeded: bool) {
        self.wrote |= nested.imply_a_write();
        if let Some(key) = nested.sent_key() {
            self.doubt.note_key(key, true);
        }
        if !has_succeeded {
            self.doubt.note_failure();
        }
        if nested.doubt.is_raised() {
            self.doubt.raise(nested.sent_key());
        }
    }

    fn add_pending(&mut self, effect: Effect) {
        self.pending = self.pending.saturating_add(1);
        self.at_stake = self.at_stake.max(effect);
    }

    pub(super) fn open(&mut self, effect: Effect) -> AttemptId {
        static IDS: AtomicU64 = AtomicU64::new(0);
        self.add_pending(effect);
        let fresh = || AttemptId(NonZeroU64::MIN.saturating_add(IDS.fetch_add(1, Relaxed)));
        *self.id.get_or_insert_with(fresh)
    }

    pub(super) fn belong_to(&self, attempt: AttemptId) -> bool {
        self.id == Some(attempt)
    }

    pub(super) fn close(&mut self, happened: Effect) {
        self.pending = self.pending.saturating_sub(1);
        if self.pending == 0 {
            self.at_stake = Effect::None;
        }
        self.raise(happened);
    }
}

// What the call does.
impl Effects {
    #[inline]
    pub(super) fn start_attempt(&mut self) {
        self.doubt.start_attempt();
        (self.id, self.pending) = (None, 0);
        (self.attempt, self.at_stake) = (Effect::None, Effect::None);
        #[cfg(feature = "http")]
        if let Some(writes) = &mut self.writes {
            self.wrote |= writes.have_unreported();
            writes.start_attempt();
        }
    }

    /// `waits` is what its unseen waits may have done, in spite of `proof`.
    pub(crate) fn fail_attempt(&mut self, proof: Proof, waits: Effect) {
        let is_unproven = proof == Proof::None;
        let unproven = if is_unproven { Effect::Unproven } else { Effect::None };
        self.raise(waits.max(self.at_stake).max(unproven));
        #[cfg(feature = "http")]
        if let Some(writes) = &self.writes {
            self.wrote |= writes.have_unreported();
            if writes.unchecked > 0 {
                self.raise(Effect::Unseen);
            }
        }
        self.has_unproven_write |= is_unproven && self.may_include_a_write();
    }

    /// What an attempt beside this one starts with. The two have one key, and one list of writes.
    pub(crate) fn for_a_hedge(&mut self) -> Self {
        self.key.share();
        #[cfg(feature = "http")]
        self.writes();
        let mut hedge = self.clone();
        hedge.start_attempt();
        hedge
    }

    /// Takes in what another attempt of the same call knows of the whole call.
    pub(crate) fn learn_from(&mut self, other: &Self) {
        self.key.taker = self.key.taker.max(other.key.taker);
        self.call = self.call.max(other.call);
        self.wrote |= other.wrote;
        self.was_marked |= other.was_marked;
        self.doubt.learn_from(&other.doubt);
        self.has_unproven_write |= other.has_unproven_write;
    }

    /// A key that has written nothing binds nobody, unless the fallback takes it again.
    pub(crate) fn start_fallback(&mut self) {
        if !self.may_have_happened() {
            self.key.taker = Taker::Nobody;
        }
    }

    /// No error speaks for a fallback, which may well be the call's write made elsewhere.
    pub(crate) fn note_fallback(&mut self, idempotent: Option<bool>) {
        if self.key.is_taken() || idempotent == Some(false) {
            self.raise(Effect::Unproven);
        }
    }
}

// What the call asks.
impl Effects {
    #[inline]
    pub(crate) fn of_attempt(&self) -> Effect {
        self.attempt.max(self.at_stake)
    }

    #[inline]
    fn of_call(&self) -> Effect {
        self.call.max(self.at_stake)
    }

    /// Whether the body has said, by what it did, that it is written to be repeated.
    pub(crate) fn vouch_for_the_body(&self) -> bool {
        self.key.taker == Taker::Author || self.has_checkpoint || self.has_progress
    }

    #[cfg(feature = "http")]
    pub(crate) fn include_a_checkpoint(&self) -> bool {
        self.has_checkpoint
    }

    /// Whether the failed attempt may be repeated. `is_vouched` is the author's word for its error.
    pub(crate) fn allow_repeat(
        &self,
        idempotent: Option<bool>,
        proof: Proof,
        is_vouched: bool,
    ) -> bool {
        let most = match idempotent {
            Some(true) => Effect::Write,
            None if is_vouched || self.vouch_for_the_body() => Effect::Unseen,
            None => Effect::Unproven,
            Some(false) if proof == Proof::None => return false,
            Some(false) => Effect::Unproven,
        };
        self.of_attempt() <= most
    }

    /// Whether the attempt is known to have made a write that must stay its only one.
    pub(crate) fn have_a_lone_write(&self, idempotent: Option<bool>) -> bool {
        self.of_attempt() >= Effect::Write && !self.allow_repeat(idempotent, Proof::None, false)
    }

    /// Whether an attempt beside this one would make the same write, or undo its progress.
    pub(crate) fn bar_a_hedge(&self) -> bool {
        self.of_attempt() >= Effect::Write || self.has_checkpoint || self.has_progress
    }

    /// What the call is to the attempt that encloses it. `waits` is what its running attempt's are.
    pub(crate) fn seen_from_above(
        &self,
        idempotent: Option<bool>,
        has_started: bool,
        waits: Effect,
    ) -> Effect {
        // A repeat of the call would make a new key.
        let has_random_key = self.key.is_taken() && !self.key.is_derived;
        // A mark in a body that is otherwise safe to repeat says "never" to its callers too.
        let says_never = idempotent == Some(true) && self.was_marked;
        if has_random_key || says_never || has_started && idempotent == Some(false) {
            return Effect::Unrepeatable;
        }
        match self.of_call().max(waits) {
            Effect::Marked => Effect::Write,
            Effect::Write | Effect::Unseen if idempotent == Some(true) => Effect::None,
            Effect::Unseen if self.key.is_derived => Effect::None,
            Effect::Unproven => Effect::None,
            effect => effect,
        }
    }

    /// `false` only if every attempt that has ended is known to have changed nothing, and no hook
    /// or fallback has written since.
    #[inline]
    pub(crate) fn may_have_happened(&self) -> bool {
        self.of_call() > Effect::None || self.wrote
    }

    /// Whether there is a write that is not known to have failed.
    #[inline]
    pub(crate) fn include_a_write(&self) -> bool {
        self.of_call() >= Effect::Write || self.wrote
    }

    /// Whether a call that is not proven harmless wrote. A key is asked for in order to write.
    #[inline]
    pub(crate) fn imply_a_write(&self) -> bool {
        self.include_a_write() || self.key.is_taken()
    }

    /// Whether what has ended may have been a write, as far as anyone can tell.
    pub(crate) fn may_include_a_write(&self) -> bool {
        self.of_call() >= Effect::Unseen || self.may_have_happened() && self.imply_a_write()
    }

    /// The key of the write in doubt, or else the last that was sent or taken.
    pub(crate) fn sent_key(&self) -> Option<String> {
        self.doubt.key(self.taken_key())
    }

    /// The same, for the latest attempt alone.
    #[cfg(feature = "test-util")]
    pub(crate) fn latest_key(&self) -> Option<String> {
        self.doubt.latest_key(self.taken_key())
    }

    /// The attempt has ended with no final answer.
    pub(crate) fn leave_in_doubt(&mut self, waits: Effect) {
        let has_unseen = self.of_attempt().max(waits) >= Effect::Unseen;
        self.doubt.raise_for_attempt(self.taken_key(), has_unseen);
    }

    fn taken_key(&self) -> Option<String> {
        (self.key.taker == Taker::Author).then(|| self.key.value.to_string())
    }

    #[cfg(feature = "http")]
    pub(crate) fn include_an_unproven_write(&self) -> bool {
        self.has_unproven_write
    }
}

#[cfg(test)]
mod tests {
    use Effect::*;

    use super::*;

    const ROWS: [Option<bool>; 3] = [Some(true), Option::None, Some(false)];

    /// Once for an effect that has happened, and once for one under way.
    fn with(effect: Effect) -> [Effects; 2] {
        let (mut done, mut pending) = (Effects::NONE, Effects::NONE);
        done.raise(effect);
        pending.open(effect);
        [done, pending]
    }

    #[test]
    fn each_effect_needs_its_own_word() {
        for (effect, silent, vouched, proven) in [
            (None, [true, true, false], [true, true, false], [true; 3]),
            (Unseen, [true, false, false], [true, true, false], [true, false, false]),
            (Write, [true, false, false], [true, false, false], [true, false, false]),
            (Marked, [false; 3], [false; 3], [false; 3]),
            (Unrepeatable, [false; 3], [false; 3], [false; 3]),
        ] {
            for effects in with(effect) {
                let row =
                    |proof, vouched| ROWS.map(|row| effects.allow_repeat(row, proof, vouched));
                let found =
                    [row(Proof::None, false), row(Proof::None, true), row(Proof::Rules, false)];
                assert_eq!(found, [silent, vouched, proven], "{effect:?}");
            }
        }
    }

    #[test]
    fn a_caller_sees_what_the_call_does_not_cover() {
        for (effect, above) in [
            (Unproven, [None, None, Unrepeatable]),
            (Unseen, [None, Unseen, Unrepeatable]),
            (Write, [None, Write, Unrepeatable]),
            (Marked, [Write, Write, Unrepeatable]),
            (Unrepeatable, [Unrepeatable; 3]),
        ] {
            for effects in with(effect) {
                assert_eq!(ROWS.map(|row| effects.seen_from_above(row, true, None)), above);
            }
        }
    }

    #[test]
    fn an_error_proves_nothing_about_earlier_effects() {
        let is_proven = |act: &dyn Fn(&mut Effects)| {
            let mut effects = Effects::NONE;
            act(&mut effects);
            effects.fail_attempt(Proof::Rules, None);
            !effects.may_have_happened()
        };
        assert!(is_proven(&|_| {}) && is_proven(&|effects| _ = effects.key.take(Taker::Author)));
        assert!(!is_proven(&|effects| _ = effects.open(Write)));
        assert!(!is_proven(&|effects| effects.fail_attempt(Proof::None, None)));
        assert!(!is_proven(&|effects| effects.checkpoint(None)));
        assert!(!is_proven(&Effects::note_write));
    }
}
