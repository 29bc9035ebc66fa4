//! What a call's effects mean for its retries, its fallback and its caller, and telling the author.

use super::call::{Call, HoldsPlan, Phase};
use super::judgement::Next;
use crate::classify::verdict::Verdict;
use crate::context::effects::{Effect, Proof};
use crate::context::pending::PendingEffect;
use crate::context::waits::{self, Waits};
use crate::observe::advice::Advice;
use crate::observe::counters::Counter;
use crate::outcome::event::GiveUpReason;
use crate::outcome::hooks::GiveUp;

impl Verdict {
    pub(super) fn proof(&self) -> Proof {
        match (self.no_effect, self.vouched) {
            (false, _) => Proof::None,
            (true, false) => Proof::Rules,
            (true, true) => Proof::Authors,
        }
    }
}

impl<P: HoldsPlan> Call<P> {
    /// The option `idempotent`.
    #[inline]
    pub(super) fn declared(&self) -> Option<bool> {
        self.plan.settings().safety.idempotent
    }

    /// Ends the attempt's notes, so that they hold all that it may have done.
    pub(super) fn note_failure(&mut self, proof: Proof) {
        self.notes.take_back();
        let waits = self.attempt.waits.take(proof);
        self.notes.effects.fail_attempt(proof, waits);
    }

    /// Readies the notes for another attempt, or for the fallback. A hook may have waited.
    pub(super) fn renew_notes(&mut self) {
        self.notes.take_back();
        let waits = self.attempt.waits.take(Proof::None);
        self.notes.effects.raise(waits);
        self.notes.start_attempt();
    }

    /// Whether nothing but the author's silence keeps this attempt from being repeated.
    pub(super) fn lacks_a_word(&self) -> bool {
        let effects = &self.notes.effects;
        effects.of_attempt().max(self.attempt.waits.effect(Proof::None)) == Effect::Unseen
            && self.is_undeclared()
            && self.plan.settings().retries() > 0
    }

    /// The attempt would have been retried, had it been safe to repeat.
    pub(super) fn explain_withheld_retry(&self) {
        let advice = match self.notes.effects.of_attempt() {
            _ if self.declared() == Some(false) => return,
            Effect::Unseen => Advice::Undeclared,
            Effect::Write => Advice::Unkeyed,
            Effect::Unrepeatable => Advice::NestedWrite,
            Effect::None | Effect::Unproven | Effect::Marked => return,
        };
        let function = &self.plan.function;
        function.count(Counter::Withheld);
        function.advised.give(advice, &function.name, None);
    }

    fn is_undeclared(&self) -> bool {
        self.declared().is_none() && !self.notes.effects.vouch_for_the_body()
    }

    /// Has the body's awaits watched, until the author has heard of one that would cost a retry.
    #[inline]
    pub(super) fn watch_for_news(&mut self) {
        if !self.plan.function.advised.of(Advice::Undeclared)
            && self.declared().is_none()
            && (self.plan.settings().retries() > 0 || waits::wants_news())
        {
            self.attempt.waits = Waits::WANTING_NEWS;
        }
    }

    #[cold]
    pub(super) fn pass_on_news(&self) {
        let (function, place) = (&self.plan.function, self.notes.unseen_at);
        match self.plan.settings().retries() {
            _ if !self.is_undeclared() => {}
            // The retries that it costs are its caller's.
            0 => waits::pass_on_news(place),
            _ => function.advised.give(Advice::Undeclared, &function.name, place),
        }
    }

    /// A fallback may be the same write, made elsewhere, so it does not follow one in doubt.
    pub fn falls_back(&self, next: Next) -> Option<GiveUp> {
        let why = match next {
            Next::GiveUp(why) => Some(why),
            _ if self.reason == GiveUpReason::NotIdempotent => None,
            _ => return None,
        };
        let is_safe = self.declared() == Some(true) || !self.notes.effects.may_include_a_write();
        if !is_safe && self.declared().is_none() {
            self.plan.function.advised.give(Advice::NoFallback, &self.plan.function.name, None);
        }
        why.filter(|_| is_safe)
    }

    /// A call that was refused has still started, since its fallback may write.
    #[inline]
    pub(super) fn has_started(&self) -> bool {
        self.admitted || self.phase == Phase::GaveUp
    }

    #[inline]
    pub(super) fn may_have_happened(&self) -> bool {
        self.notes.effects.may_have_happened()
            || self.attempt.waits.effect(Proof::None) != Effect::None
    }

    #[inline]
    pub(super) fn is_proven_harmless(&self) -> bool {
        self.phase == Phase::GaveUp && !self.may_have_happened() && !std::thread::panicking()
    }

    pub(super) fn lift_effect_above(&mut self) {
        if let Some(effect) = self.effect_above.take() {
            effect.lift();
        }
    }

    pub(super) fn update_effect_above(&mut self) {
        let waits = self.attempt.waits.effect(Proof::None);
        let effect = self.notes.effects.seen_from_above(self.declared(), self.has_started(), waits);
        if !self.effect_above.as_ref().is_some_and(|above| above.is_current(effect)) {
            self.lift_effect_above();
            self.effect_above =
                (effect != Effect::None).then(|| PendingEffect::open(effect)).flatten();
        }
    }
}
