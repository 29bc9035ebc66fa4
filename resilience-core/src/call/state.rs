//! One call, from its start until it is dropped, and what the attempt around it learns of it.

use std::borrow::Cow;
use std::fmt;
use std::mem;
use std::sync::Arc;

use super::attempt::Attempt;
use super::decide::Wait;
use super::halt::{Hold, Next};
use super::plan::CallPlan;
use super::quota::QuotaWait;
use super::watch::{self, Watch};
use crate::base::time::{Clock, Nanos, Time};
use crate::classify::verdict::{Outcome, Verdict};
use crate::context;
use crate::context::effects::{Effect, Proof};
use crate::context::key::CallKey;
use crate::context::pending::PendingEffect;
use crate::context::waits::{self, WaitLog};
use crate::guard::breaker::{BreakerWaiter, Route};
use crate::guard::budget::TokenWait;
use crate::guard::ending::Ending;
use crate::options::backoff::Progress;
use crate::options::shape::Shape;
use crate::registry::Registry;
use crate::registry::function::Plan;
use crate::report::advice::Advice;
use crate::report::counters::Counter;
use crate::report::error::LastFailure;
use crate::report::event::GiveUpReason;
use crate::report::explain::{self, Audience};
use crate::report::hooks::GiveUp;
use crate::report::spans;
use crate::report::story::Awaited;
use tracing::Level;

/// With a byte of its own for the variant, which is then quicker to test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Phase {
    New,
    /// A wait of zero, which still lets other tasks run.
    Yielding,
    /// Until `Rare::wait_ends`.
    Waiting,
    Admitting,
    /// Admitted, and in a bulkhead's queue.
    Queued,
    Running,
    Succeeded,
    GaveUp(GiveUpReason),
}

/// What only a call that has failed, has had to wait, or has endpoints, needs.
#[derive(Default)]
pub(super) struct Rare {
    pub(super) wait_ends: Time,
    pub(super) progress: Progress,
    pub(super) last_failure: Option<Arc<LastFailure>>,
    /// The library ended the attempt that was last retried.
    pub(super) last_was_ours: bool,
    /// A hedged call has to classify an error at once, to know whether to wait for its other attempt.
    pub(super) verdict: Option<Verdict>,
    pub(super) owed: Option<Owed>,
    pub(super) held: Option<BreakerWaiter>,
    pub(super) quota: QuotaWait,
    /// The attempt was admitted once before, and a pause sent it back to wait for quota.
    pub(super) is_counted: bool,
    /// The option `cost`.
    cost: Option<u32>,
    /// A rate limit that only observes would have refused this attempt.
    pub(super) is_unpaid: bool,
    /// The last attempt whose progress the guards have heard of.
    credited: u32,
    pub(super) route: Option<Route>,
    /// The future of `stop_on` was ready.
    pub(super) stopped: bool,
    pub(super) hedged: bool,
    pub(super) watch: Watch,
    /// Nothing says what the fallback did before it failed.
    fallback_failed: bool,
}

/// A retry that waits in the budget's line.
pub(super) struct Owed {
    pub(super) token: TokenWait,
    pub(super) wait: Wait,
    pub(super) failed_at: Time,
    pub(super) label: &'static str,
}

/// One call. Dropping it at any point hands back whatever it holds.
pub struct Call {
    pub(super) plan: CallPlan,
    pub(super) phase: Phase,
    /// The latest attempt, in whose context hooks run too.
    pub(super) attempt: Attempt,
    /// `NEVER` unless a time limit, a hook or a metric needs it.
    pub(super) began: Time,
    /// Made on first need, which keeps a healthy call small.
    pub(super) rare: Option<Box<Rare>>,
    /// This call, as an effect of the attempt that encloses it.
    effect_above: Option<PendingEffect>,
    /// The call gave up in a way that its caller must not multiply.
    pub(super) stops_caller: bool,
    shape: Shape,
    has_overrides: bool,
}

// Setting up.
impl Call {
    /// Inlined so that it is built in its place in the future, since moving it there would cost
    /// more than the rest of a healthy call.
    #[inline(always)]
    pub(crate) fn with_plan(plan: Cow<'static, Plan>, shape: Shape) -> Self {
        Self {
            plan: plan.into(),
            phase: Phase::New,
            attempt: Attempt::new(),
            began: Time::NEVER,
            rare: None,
            effect_above: None,
            stops_caller: false,
            shape,
            has_overrides: false,
        }
    }

    pub(crate) fn plan_mut(&mut self) -> &mut Plan {
        self.plan.make_own()
    }

    /// Takes what a config sets for its function, once. That goes over the policy, and before `per` and `endpoints`.
    pub(crate) fn take_overrides(&mut self) {
        if !mem::replace(&mut self.has_overrides, true) && self.plan.function.is_overridden() {
            self.plan.make_own().take_overrides(self.shape);
        }
    }

    /// The option `idempotency_key`.
    pub(crate) fn derive_key(&mut self, text: &str) {
        self.attempt.notes.effects.key = CallKey::derived_from(text);
    }

    /// The option `cost`.
    pub(crate) fn set_cost(&mut self, permits: u32) {
        self.rare().cost = Some(permits);
    }

    /// The option `endpoints`.
    pub(crate) fn route_through(&mut self, endpoints: &[&str]) {
        self.take_overrides();
        let (name, breaker) = (&self.plan.function.name, self.plan.options.breaker.clone());
        let route = Route::new(&Registry::current().endpoints, name, endpoints, breaker);
        self.attempt.limits.endpoint = Some(Box::new(route.destination()));
        self.rare().route = Some(route);
    }

    /// For a call whose hooks can ask how long it took. No other has to read the clock.
    #[inline]
    pub fn start_clock(&mut self) {
        self.began = Time::now();
    }
}

// What its parts ask.
impl Call {
    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub(super) fn progress(&self) -> Progress {
        self.rare.as_ref().map(|rare| rare.progress).unwrap_or_default()
    }

    #[inline]
    pub(super) fn cost(&self) -> u32 {
        self.rare.as_ref().and_then(|rare| rare.cost).unwrap_or(1)
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.stopped)
    }

    pub(super) fn was_hedged(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.hedged)
    }

    /// The end of `total_timeout`.
    #[inline]
    pub(super) fn deadline(&self) -> Time {
        self.plan.settings().end_of_call(self.began)
    }

    #[inline(always)]
    pub(super) fn end_attempt(&mut self) {
        #[cfg(feature = "test-util")]
        self.end_attempt_under_test();
        self.attempt.end(|| self.plan.settings().end_of_call(self.began));
    }

    /// No wait may reach this time, or a deadline of the call's own.
    pub(super) fn end_of_patience(&self) -> Time {
        // A wait may end on the stroke of `retry_for`, since the attempt after it is not cut short.
        let retry_for =
            self.plan.settings().retry_for.map(|limit| self.began + limit + Nanos::new(1));
        context::deadline().min(retry_for.unwrap_or(Time::NEVER))
    }

    /// Whether neither an option nor the body has said that it may be repeated, or may not.
    pub(super) fn is_undeclared(&self) -> bool {
        self.plan.settings().idempotent.is_none()
            && !self.attempt.notes.effects.vouch_for_the_body()
    }

    /// How the call ended, as of now.
    #[inline]
    pub(crate) fn why(&self) -> GiveUp {
        GiveUp {
            reason: if let Phase::GaveUp(reason) = self.phase {
                reason
            } else {
                GiveUpReason::Permanent
            },
            attempts: self.attempt.number,
            may_have_had_effect: self.attempt.may_have_happened()
                || self.rare.as_ref().is_some_and(|rare| rare.fallback_failed),
            in_doubt: self.attempt.notes.effects.doubt.is_raised(),
            elapsed: if self.began == Time::NEVER { Nanos::ZERO } else { Time::now() - self.began },
        }
    }

    /// A call that ends may still run a fallback, which must not hold up any line.
    #[inline(always)]
    pub(super) fn leave_lines(&mut self) {
        if let Some(rare) = &mut self.rare {
            (rare.quota, rare.held, rare.owed) = Default::default();
        }
    }
}

// Being watched.
impl Call {
    /// As it starts: what a config, a caller, `explain` or a test has to do with it.
    #[inline(never)]
    pub(super) fn look_around(&mut self) {
        self.take_overrides();
        if let Some(caller) = context::enclosing().filter(|frame| frame.function != 0) {
            self.plan.function.callers.note(caller.function);
        }
        if let Some(audience) = explain::is_asked().then(Audience::here).filter(|it| !it.is_empty())
        {
            self.rare().watch.tell(audience);
        }
        #[cfg(feature = "test-util")]
        if super::faults::are_about(&self.plan.function.name) {
            let test = &mut self.rare.get_or_insert_default().watch.test;
            test.start_call((&self.plan.function.name, self.plan.function.number), self.shape);
        }
    }

    /// As its body starts.
    #[cold]
    pub(super) fn watch_attempt(&mut self) {
        let (attempt, function) = (&mut self.attempt, &*self.plan.function);
        let Some(rare) = &mut self.rare else { return watch::trace(attempt, function, None) };
        rare.watch.start_attempt(attempt, function);
        #[cfg(feature = "test-util")]
        rare.watch.test.start_attempt(&function.name, attempt.number, self.shape.converts);
    }

    pub(super) fn note_wait(&mut self, hold: &Hold) {
        let Some(rare) = self.rare.as_mut() else {
            let is_waiting = matches!(hold, Hold::InLine(_) | Hold::InQueue(_));
            if is_waiting && spans::are_wanted(Level::INFO) {
                self.rare
                    .get_or_insert_default()
                    .watch
                    .wait_for(Awaited::Bulkhead, &self.plan.function);
            }
            return;
        };
        let awaited = match hold {
            Hold::Again | Hold::Yield | Hold::Halt(_) => return,
            Hold::Until(_) => Awaited::Backoff,
            _ if rare.owed.is_some() => Awaited::Budget,
            _ if rare.quota.is_in_line() => Awaited::RateLimit,
            _ if rare.held.is_some() => Awaited::Breaker,
            Hold::InLine(_) | Hold::InQueue(_) => Awaited::Bulkhead,
        };
        rare.watch.wait_for(awaited, &self.plan.function);
    }

    #[cold]
    fn finish_story(&mut self) {
        #[cfg(feature = "test-util")]
        self.end_attempt_under_test();
        self.attempt.limits.trace = None;
        let (Some(rare), effects) = (&mut self.rare, &self.attempt.notes.effects) else { return };
        rare.watch.finish(|report| {
            (report.function, report.attempts) =
                (Some(self.plan.function.name.clone()), self.attempt.number);
            (report.in_doubt, report.key) = (effects.doubt.is_raised(), effects.sent_key());
            match self.phase {
                Phase::GaveUp(reason) => report.reason = Some(reason),
                phase => {
                    (report.was_dropped, report.retry_after) = (phase != Phase::Succeeded, None)
                }
            }
        });
    }
}

#[cfg(feature = "test-util")]
impl Call {
    /// Its error can hold the library's, though no option needs that.
    pub(crate) fn allow_faults(&mut self) {
        // First, so that a config means the same in a test.
        self.take_overrides();
        self.shape.converts = true;
    }

    pub(super) fn under_test(&self) -> Option<&super::faults::UnderTest> {
        Some(&self.rare.as_ref()?.watch.test)
    }

    fn end_attempt_under_test(&mut self) {
        if let Some(rare) = &mut self.rare {
            rare.watch.test.end_attempt(|| self.attempt.notes.effects.latest_key());
        }
    }
}

// Running the user's code.
impl Call {
    /// Runs a hook inside this call's context.
    #[inline]
    pub fn hook<R>(&mut self, code: impl FnOnce() -> R) -> R {
        let result = self.attempt.enter(&self.plan, code);
        self.take_note();
        result
    }

    /// Acts on what the code that has just run told the attempt.
    #[inline(always)]
    pub(super) fn take_note(&mut self) {
        if !self.attempt.notes.is_blank() {
            self.read_notes();
        }
        if context::is_open() {
            self.update_effect_above();
        }
    }

    fn read_notes(&mut self) {
        self.attempt.notes.catch_up();
        if self.phase == Phase::Running {
            self.attempt.follow_progress();
            if !self.rare.as_ref().is_some_and(|rare| rare.is_unpaid) {
                self.attempt.correct_cost(&self.plan, self.cost());
            }
        }
        let seldom = self.attempt.notes.take_seldom().unwrap_or_default();
        if seldom.got_further {
            self.note_progress();
        }
        for _ in 0..mem::take(&mut self.attempt.notes.checkpoints) {
            self.count_a_success();
            if self.phase == Phase::Running {
                self.attempt.limits.begin(&self.plan, &mut Clock::default());
            }
            if let Some(rare) = &mut self.rare {
                rare.progress = Progress::default();
            }
        }
        if self.attempt.waits.take_news() && self.is_undeclared() {
            let (function, place) = (&self.plan.function, seldom.unseen_at);
            match self.plan.settings().retries() {
                // The retries that it costs are its caller's.
                0 => waits::pass_on_news(place),
                _ => function.advised.give(Advice::Undeclared, &function.name, place),
            }
        }
    }

    /// A server in trouble can begin every stream, and a healthy one has thousands of positions. So progress is
    /// a success only where it shows that a retry or a probe was worth making, and then once.
    fn note_progress(&mut self) {
        let (number, is_running) = (self.attempt.number, self.phase == Phase::Running);
        self.rare().progress = Progress::default();
        if mem::replace(&mut self.rare().credited, number) == number {
            return;
        }
        match self.attempt.limits.made_mut().and_then(|limits| limits.breaker.as_mut()) {
            Some(permit) if number == 1 && !permit.is_a_probe() => {
                permit.go_on_after(Outcome::Ignore, is_running)
            }
            None if number == 1 => {}
            _ => self.count_a_success(),
        }
    }

    /// For an attempt that goes on.
    fn count_a_success(&mut self) {
        let limits = &mut self.attempt.limits;
        if let Some(permit) = &mut limits.breaker {
            permit.go_on_after(Outcome::Success, self.phase == Phase::Running);
        }
        limits.endpoint.as_ref().inspect(|endpoint| endpoint.record(Outcome::Success));
        self.plan.budget().inspect(|budget| budget.earn());
    }

    /// Ends the call with the attempt that just returned.
    #[inline(always)]
    pub fn succeed(&mut self) {
        let plan = &*self.plan;
        if let Some(limits) = self.attempt.limits.made_mut() {
            limits.succeed(plan);
        }
        plan.budget().inspect(|budget| budget.earn());
        plan.options.rate_limit.as_ref().inspect(|limit| limit.note_success());
        plan.function.count(Counter::Successes);
        plan.function.trouble.note_success();
        if let Some(notes) = self.attempt.notes.made_mut() {
            notes.effects.doubt.succeed();
        }
        if self.attempt.number > 1 && self.attempt.number > 1 + u32::from(self.was_hedged()) {
            plan.function.count(Counter::SavedByRetry);
        }
        self.phase = Phase::Succeeded;
    }

    /// A fallback may be the same write, made elsewhere, so it does not follow one in doubt.
    pub fn falls_back(&self, next: Next) -> Option<GiveUp> {
        let why = match next {
            Next::GiveUp(why) => Some(why),
            _ if self.phase == Phase::GaveUp(GiveUpReason::NotIdempotent) => None,
            _ => return None,
        };
        let (function, declared) = (&self.plan.function, self.plan.settings().idempotent);
        let is_safe = declared == Some(true) || !self.attempt.notes.effects.may_include_a_write();
        if !is_safe && declared.is_none() {
            function.advised.give(Advice::NoFallback, &function.name, None);
        }
        why.filter(|_| is_safe)
    }

    /// Under `fallback_if`, which decides the rest.
    pub fn may_fall_back(&self, _: Next) -> Option<GiveUp> {
        (!self.attempt.notes.effects.was_marked()).then(|| self.why())
    }

    /// A fallback is outside the call's own time limits.
    pub(crate) fn start_fallback(&mut self) {
        #[cfg(feature = "test-util")]
        self.under_test().inspect(|test| test.note_fallback());
        let attempt = &mut self.attempt;
        attempt.renew_notes();
        (attempt.limits.deadline, attempt.waits) = (Time::NEVER, WaitLog::NONE);
        attempt.notes.effects.start_fallback();
    }

    /// Runs a fallback, or one poll of it.
    pub(crate) fn in_fallback<R>(&mut self, code: impl FnOnce() -> R) -> R {
        let (idempotent, result) = (self.plan.settings().idempotent, self.hook(code));
        self.attempt.notes.edit_the_real_ones(|notes| notes.effects.note_fallback(idempotent));
        result
    }

    pub(crate) fn end_fallback(&mut self, rescued: bool) {
        self.stops_caller = !rescued && (self.stops_caller || self.attempt.notes.nested_gave_up);
        if !rescued {
            self.rare().fallback_failed = true;
        }
    }
}

// Telling the caller.
impl Call {
    /// A call that was refused has still started, since its fallback may write.
    fn has_started(&self) -> bool {
        self.attempt.number > 0 || matches!(self.phase, Phase::GaveUp(_))
    }

    fn lift_effect_above(&mut self) {
        if let Some(effect) = self.effect_above.take() {
            effect.lift();
        }
    }

    pub(super) fn update_effect_above(&mut self) {
        let (declared, waits) =
            (self.plan.settings().idempotent, self.attempt.waits.effect(Proof::None));
        let effect =
            self.attempt.notes.effects.seen_from_above(declared, self.has_started(), waits);
        if !self.effect_above.as_ref().is_some_and(|above| above.is_current(effect)) {
            self.lift_effect_above();
            self.effect_above =
                (effect != Effect::None).then(|| PendingEffect::open(effect)).flatten();
        }
    }

    /// The call was dropped, or its body or a hook panicked.
    #[cold]
    fn abandon(&mut self) {
        self.plan.function.count(Counter::Cancelled);
        if let Some(rare) = &mut self.rare {
            rare.quota.note_drop();
        }
        waits::abandon();
        // A panic skips the reading of the notes.
        self.attempt.notes.take_back();
        // Whatever dropped it, retries made here or below must not be multiplied from above.
        self.stops_caller = self.progress().retries > 0 || self.attempt.notes.nested_gave_up;
        let is_running = self.phase == Phase::Running;
        let may_write = self.attempt.waits.effect(Proof::None) != Effect::None
            || self.attempt.notes.effects.imply_a_write();
        if is_running && may_write {
            self.attempt.notes.effects.leave_in_doubt(self.attempt.waits.effect(Proof::None));
        }
        let ending =
            if is_running { self.attempt.limits.dropped() } else { Ending::of(Outcome::Ignore) };
        if ending.outcome == Outcome::Failure {
            self.attempt.limits.note_latency(&self.plan, false);
        }
        self.attempt.limits.settle(&self.plan, ending);
    }

    fn tell_caller_of_end(&mut self) {
        let is_harmless = matches!(self.phase, Phase::GaveUp(_))
            && !self.attempt.may_have_happened()
            && !std::thread::panicking();
        if is_harmless {
            self.lift_effect_above();
        } else if self.phase != Phase::Succeeded {
            self.update_effect_above();
        }
        if self.stops_caller {
            context::innermost(|caller| caller.notes.nested_gave_up = true);
        }
        if self.has_started() && !is_harmless {
            context::note_ended_call();
            let effects = &self.attempt.notes.effects;
            // A call that is safe to repeat has still written, which a server must not deny.
            if effects.imply_a_write() || effects.doubt.is_raised() {
                context::innermost(|caller| {
                    caller.notes.effects.take_from_below(effects, self.phase == Phase::Succeeded)
                });
            }
        }
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.phase, Phase::New | Phase::Succeeded | Phase::GaveUp(_)) {
            self.abandon();
        }
        if context::is_open() {
            self.tell_caller_of_end();
        }
        if self.rare.is_some() {
            self.finish_story();
        }
        #[cfg(feature = "metrics")]
        if self.plan.function.latency.is_enabled() && self.began != Time::NEVER {
            let outcome = match self.phase {
                Phase::Succeeded => "success",
                Phase::GaveUp(_) => "give_up",
                _ => "cancelled",
            };
            crate::report::metrics::time_call(
                &self.plan.function.name,
                outcome,
                Time::now() - self.began,
            );
        }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("function", &self.plan.function.name)
            .field("phase", &self.phase)
            .field("attempt", &self.attempt.number)
            .finish_non_exhaustive()
    }
}
