//! What a call may have changed, and what follows from that.
//!
//! An *effect* is a change that a repeat would make twice. Whether a failed attempt may be repeated:
//!
//! | `idempotent` | An effect is marked or pending | None, and the error proves no effect | Neither |
//! | --- | --- | --- | --- |
//! | `true` | yes | yes | yes |
//! | not given | no | yes | yes |
//! | `false` | no | yes | no |
//!
//! Whether the call is itself a pending effect of the attempt that encloses it:
//!
//! | `idempotent` | It has made a random key | It has marked an effect, or has one pending | It has only started |
//! | --- | --- | --- | --- |
//! | `true` | yes | no | no |
//! | not given | yes | yes | no |
//! | `false` | yes | yes | yes |

use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use uuid::Uuid;

#[cfg(feature = "reqwest")]
use super::request_keys::RequestKeys;
use crate::base::random;

/// Tells one attempt from every other in the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AttemptId(NonZeroU64);

/// Every derived key is made in this namespace. Servers have stored such keys, so it never changes.
const DERIVED_KEYS: Uuid = Uuid::from_u128(0x7c1f_5d0e_93a4_4b6e_8f27_c05a_1e9d_b348);

#[derive(Clone, Debug, Default)]
pub(crate) struct Effects {
    // Of the latest attempt.
    /// Given on first need, so that a pending effect can find the attempt it belongs to.
    id: Option<AttemptId>,
    /// Effects under way, which may yet prove not to have happened.
    pending: u32,
    marked: bool,
    used_key: bool,

    // Of the whole call.
    /// Nil until it is needed.
    key: Uuid,
    /// The key was derived from a text, so a repeat of the call gets the same one.
    derived: bool,
    /// Another call or task has this key too, and may come to its requests in another order.
    #[cfg_attr(not(feature = "reqwest"), allow(dead_code))]
    is_shared: bool,
    /// The key has been asked for.
    keyed: bool,
    ever_marked: bool,
    /// The body makes keyed or repeatable writes that one error's `had_no_effect` cannot speak for.
    wrote: bool,
    /// Something has ended without proof that it changed nothing.
    unproven: bool,
    /// Made when a request first asks for a key.
    #[cfg(feature = "reqwest")]
    request_keys: Option<Box<RequestKeys>>,
}

// What a body does.
impl Effects {
    pub(crate) fn mark(&mut self) {
        self.marked = true;
        self.ever_marked = true;
    }

    pub(crate) fn derive_key(&mut self, text: &str) {
        (self.key, self.derived) = (Uuid::new_v5(&DERIVED_KEYS, text.as_bytes()), true);
        self.is_shared = true;
    }

    /// Whichever task asks for the key first, all get the same one.
    pub(crate) fn share_key(&mut self) {
        self.reserve_key();
        self.is_shared = true;
    }

    fn reserve_key(&mut self) {
        if self.key.is_nil() {
            self.key = uuid::Builder::from_random_bytes(random::bytes()).into_uuid();
        }
    }

    pub(crate) fn use_key(&mut self) -> Uuid {
        self.reserve_key();
        (self.used_key, self.keyed) = (true, true);
        self.key
    }

    /// A task of this attempt is still running, and may yet write, with the key or without.
    pub(crate) fn allow_for_anything(&mut self) {
        self.pending = self.pending.saturating_add(1);
        (self.keyed, self.wrote) = (true, true);
    }

    #[cfg(feature = "reqwest")]
    pub(crate) fn request_keys(&mut self) -> &mut RequestKeys {
        let keys = self.request_keys.get_or_insert_default();
        if self.is_shared {
            keys.favour_no_target();
        }
        keys
    }

    /// The call's key and those of its requests, if any request has asked for one.
    #[cfg(feature = "reqwest")]
    pub(crate) fn issued_keys(&mut self) -> Option<(Uuid, &mut RequestKeys)> {
        Some((self.key, self.request_keys.as_deref_mut()?))
    }

    pub(crate) fn note_write(&mut self) {
        self.wrote = true;
    }

    /// What is finished will not be repeated, but it has happened.
    pub(crate) fn checkpoint(&mut self) {
        self.marked = false;
        self.unproven = true;
        #[cfg(feature = "reqwest")]
        if let Some(keys) = &mut self.request_keys {
            keys.checkpoint();
        }
    }

    /// A nested call may have written under a key that was passed down to it.
    #[inline]
    pub(crate) fn note_nested_call(&mut self) {
        self.wrote |= self.keyed;
    }

    pub(crate) fn open(&mut self) -> AttemptId {
        static IDS: AtomicU64 = AtomicU64::new(0);
        self.pending = self.pending.saturating_add(1);
        let fresh = || AttemptId(NonZeroU64::MIN.saturating_add(IDS.fetch_add(1, Relaxed)));
        *self.id.get_or_insert_with(fresh)
    }

    pub(crate) fn belong_to(&self, attempt: AttemptId) -> bool {
        self.id == Some(attempt)
    }

    pub(crate) fn close(&mut self, happened: bool) {
        self.pending = self.pending.saturating_sub(1);
        if happened {
            self.mark();
        }
    }
}

// What the call does, and asks.
impl Effects {
    #[inline]
    pub(crate) fn start_attempt(&mut self) {
        (self.id, self.pending, self.marked, self.used_key) = (None, 0, false, false);
        #[cfg(feature = "reqwest")]
        if let Some(keys) = &mut self.request_keys {
            self.wrote |= keys.has_unreported();
            keys.start_attempt();
        }
    }

    /// Whether a call's first attempt has had an effect, or has passed a checkpoint.
    pub(crate) fn bar_a_hedge(&self) -> bool {
        self.in_attempt() || self.unproven
    }

    /// What an attempt beside this one starts with. The two have one key.
    pub(crate) fn for_a_hedge(&mut self) -> Self {
        self.share_key();
        let mut hedge = self.clone();
        hedge.start_attempt();
        hedge
    }

    /// Takes in what another attempt of the same call knows of the whole call.
    pub(crate) fn learn_from(&mut self, other: &Self) {
        self.keyed |= other.keyed;
        self.ever_marked |= other.ever_marked;
        self.wrote |= other.wrote;
        self.unproven |= other.unproven;
    }

    pub(crate) fn fail_attempt(&mut self, error_proves_none: bool) {
        self.ever_marked |= self.in_attempt();
        self.unproven |= !error_proves_none;
        #[cfg(feature = "reqwest")]
        if let Some(keys) = &self.request_keys {
            self.wrote |= keys.has_unreported();
        }
    }

    /// Until a fallback ends, nothing proves that it has had no effect. This gives what was known
    /// before, for [`leave_fallback`](Self::leave_fallback).
    pub(crate) fn enter_fallback(&mut self) -> bool {
        std::mem::replace(&mut self.unproven, true)
    }

    /// The fallback of a write may well be the same write, made elsewhere.
    pub(crate) fn leave_fallback(&mut self, before: bool, idempotent: Option<bool>) {
        self.unproven = before || self.in_attempt() || self.used_key || idempotent == Some(false);
    }

    fn in_attempt(&self) -> bool {
        self.marked || self.pending > 0
    }

    /// The first table.
    pub(crate) fn allow_repeat(&self, idempotent: Option<bool>, error_proves_none: bool) -> bool {
        match idempotent {
            Some(true) => true,
            None => !self.in_attempt(),
            Some(false) => !self.in_attempt() && error_proves_none,
        }
    }

    /// The second table. A random key always shows, because a repeat of the call would make a new one.
    #[inline]
    pub(crate) fn show_above(&self, idempotent: Option<bool>, started: bool) -> bool {
        self.keyed && !self.derived
            || match idempotent {
                Some(true) => false,
                None => self.ever_marked || self.pending > 0,
                Some(false) => started,
            }
    }

    /// `false` only if every attempt that has ended is known to have changed nothing, and no hook
    /// or fallback has written since.
    #[inline]
    pub(crate) fn may_have_happened(&self) -> bool {
        self.unproven || self.include_a_known_write()
    }

    #[inline]
    fn include_a_known_write(&self) -> bool {
        self.ever_marked || self.wrote
    }

    /// Whether a call that is not proven harmless wrote. A derived key marks nothing, but it is
    /// asked for in order to write.
    #[inline]
    pub(crate) fn imply_a_write(&self) -> bool {
        self.include_a_known_write() || self.keyed
    }

    /// Whether a server's handler has made a write that is not known to have failed.
    #[cfg(any(feature = "tower", feature = "idempotency"))]
    pub(crate) fn include_a_write(&self) -> bool {
        self.may_have_happened() || self.pending > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: [Option<bool>; 3] = [Some(true), None, Some(false)];

    fn after(act: impl FnOnce(&mut Effects)) -> Effects {
        let mut effects = Effects::default();
        act(&mut effects);
        effects
    }

    fn marked_and_pending() -> [Effects; 2] {
        [after(Effects::mark), after(|effects| _ = effects.open())]
    }

    #[test]
    fn repeats_follow_the_first_table() {
        let column = |effects: &Effects, proof| ROWS.map(|row| effects.allow_repeat(row, proof));
        for effects in marked_and_pending() {
            assert_eq!(
                [column(&effects, false), column(&effects, true)],
                [[true, false, false]; 2]
            );
        }
        assert_eq!(column(&Effects::default(), true), [true, true, true]);
        assert_eq!(column(&Effects::default(), false), [true, true, false]);
    }

    #[test]
    fn what_shows_above_follows_the_second_table() {
        let column = |effects: Effects, started| ROWS.map(|row| effects.show_above(row, started));
        assert_eq!(column(after(|effects| _ = effects.use_key()), true), [true; 3]);
        for effects in marked_and_pending() {
            assert_eq!(column(effects, true), [false, true, true]);
        }
        assert_eq!(column(Effects::default(), true), [false, false, true]);
        assert_eq!(column(Effects::default(), false), [false; 3]);
    }

    #[test]
    fn an_attempt_learns_of_any_write_of_the_one_beside_it() {
        for act in [Effects::mark, Effects::note_write, Effects::checkpoint] {
            assert!(after(|effects| effects.learn_from(&after(act))).may_have_happened());
        }
    }

    #[test]
    fn a_fallback_proves_harmless_only_if_it_neither_wrote_nor_used_the_key() {
        let doubted = |idempotent, act: fn(&mut Effects)| {
            let mut effects = Effects::default();
            let before = effects.enter_fallback();
            assert!(effects.may_have_happened());
            act(&mut effects);
            effects.leave_fallback(before, idempotent);
            effects.may_have_happened()
        };
        assert_eq!(ROWS.map(|row| doubted(row, |_| {})), [false, false, true]);
        assert!(doubted(None, |effects| _ = effects.use_key()));
        assert!(doubted(None, |effects| _ = effects.open()));
    }

    #[test]
    #[cfg(any(feature = "tower", feature = "idempotency"))]
    fn a_handler_has_written_while_a_write_is_pending() {
        assert!(!Effects::default().include_a_write());
        assert!(marked_and_pending().iter().all(Effects::include_a_write));
    }

    #[test]
    #[cfg(feature = "reqwest")]
    fn a_keyed_request_whose_end_nobody_reported_may_have_written() {
        let mut effects = after(|effects| _ = effects.request_keys().issue(Uuid::max(), None));
        effects.start_attempt();
        assert!(effects.may_have_happened());
    }

    #[test]
    fn an_error_proves_nothing_about_earlier_effects() {
        let proven = |mut effects: Effects| {
            effects.fail_attempt(true);
            !effects.may_have_happened()
        };
        assert!(proven(Effects::default()));
        assert!(proven(after(|effects| _ = effects.use_key())));
        let [marked, pending] = marked_and_pending();
        let earlier = after(|effects| effects.fail_attempt(false));
        let others = [after(Effects::note_write), after(Effects::checkpoint), earlier];
        assert!(![marked, pending].into_iter().chain(others).any(proven));
    }
}
