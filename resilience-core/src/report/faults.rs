//! The faults that a test has asked for, and what a sweep sees of each call.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use crate::base::name::Name;
use crate::base::sync::{Mutex, lock};

/// Where "every attempt" ends, since a call with unlimited retries or with checkpoints would not.
const MOST_ATTEMPTS: u32 = 100;

/// A way for an attempt to fail in a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// The body does not run, and the attempt fails as a refused connection would: at once, and with no effect.
    Refuse,
    /// The body runs to its end, and the attempt then fails as a timeout.
    LoseReply,
    /// The body does not run, and the attempt lasts until a time limit ends it. In a sweep or a blocking
    /// function, it times out at once.
    Hang,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Whether a test means this function: by its whole name, or the end of its path.
pub(crate) fn means(given: &str, function: &str) -> bool {
    function.strip_suffix(given).is_some_and(|path| path.is_empty() || path.ends_with("::"))
}

/// What `inject` has queued, for each name that it was given.
#[derive(Debug, Default)]
pub(crate) struct Injected(pub(crate) Mutex<Vec<(String, VecDeque<Fault>)>>);

impl Injected {
    pub(crate) fn next(&self, function: &str) -> Option<Fault> {
        let mut queues = lock(&self.0);
        queues.iter_mut().filter(|it| means(&it.0, function)).find_map(|it| it.1.pop_front())
    }
}

/// The one fault of a sweep's run.
#[derive(Clone, Debug)]
pub(crate) struct Strike {
    pub(crate) function: Name,
    /// Which of its calls, from 1.
    pub(crate) call: usize,
    pub(crate) fault: Fault,
    pub(crate) extent: Aim,
}

/// What of a call gets the fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Aim {
    FirstAttempt,
    EveryAttempt,
    /// One of its [requests](SeenCall::requests), from 1.
    Request(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct SeenCall {
    pub(crate) function: Name,
    /// Which of that function's calls it is, from 1.
    pub(crate) nth: usize,
    #[cfg_attr(not(feature = "reqwest"), allow(dead_code))]
    number: u32,
    /// Its writes with no key, under `idempotent = true`.
    pub(crate) requests: usize,
    pub(crate) can_fail: bool,
    pub(crate) has_fallback: bool,
    pub(crate) fell_back: bool,
    /// The key of each run of its body.
    pub(crate) runs: Vec<Option<String>>,
    /// How many calls had started when it ended.
    pub(crate) ended_at: Option<usize>,
}

/// One run of a sweep's scenario.
#[derive(Clone, Debug, Default)]
pub(crate) struct SweepRun {
    pub(crate) strike: Option<Strike>,
    /// In the order that they started.
    pub(crate) calls: Vec<SeenCall>,
    /// A retry did not send a write, since it had another key or content than before.
    pub(crate) had_key_mismatch: bool,
}

impl SweepRun {
    /// For the latest call of this function that is still running. Says whether the reply is to be lost.
    #[cfg(feature = "reqwest")]
    pub(crate) fn note_request(&mut self, function: u32) -> bool {
        let Some(call) =
            self.calls.iter_mut().rfind(|it| it.number == function && it.ended_at.is_none())
        else {
            return false;
        };
        call.requests += 1;
        self.strike
            .as_ref()
            .is_some_and(|it| it.is_for(call) && it.extent == Aim::Request(call.requests))
    }
}

impl Strike {
    pub(crate) fn is_for(&self, call: &SeenCall) -> bool {
        self.function == call.function && self.call == call.nth
    }
}

/// A call's entry in a run.
#[derive(Debug)]
pub(crate) struct RunEntry(Arc<Mutex<SweepRun>>, usize);

impl RunEntry {
    pub(crate) fn new(
        run: Arc<Mutex<SweepRun>>,
        (function, number): (&Name, u32),
        can_fail: bool,
        has_fallback: bool,
    ) -> Self {
        let calls = &mut lock(&run).calls;
        let nth =
            calls.iter().rfind(|call| call.function == *function).map_or(1, |call| call.nth + 1);
        let function = function.clone();
        calls.push(SeenCall {
            function,
            nth,
            number,
            requests: 0,
            can_fail,
            has_fallback,
            fell_back: false,
            runs: Vec::new(),
            ended_at: None,
        });
        Self(Arc::clone(&run), calls.len() - 1)
    }

    pub(crate) fn fault_for(&self, attempt: u32) -> Option<Fault> {
        let SweepRun { strike, calls, .. } = &*lock(&self.0);
        let (strike, call) = (strike.as_ref()?, &calls[self.1]);
        let is_meant = strike.extent == Aim::EveryAttempt && attempt <= MOST_ATTEMPTS
            || strike.extent == Aim::FirstAttempt && attempt == 1;
        (is_meant && strike.is_for(call) && call.can_fail).then_some(strike.fault)
    }

    pub(crate) fn edit(&self, edit: impl FnOnce(&mut SeenCall)) {
        edit(&mut lock(&self.0).calls[self.1]);
    }
}

impl Drop for RunEntry {
    fn drop(&mut self) {
        let calls = &mut lock(&self.0).calls;
        calls[self.1].ended_at = Some(calls.len());
    }
}
