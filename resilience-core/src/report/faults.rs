//! The faults that a test has asked for, and what a sweep sees of each call.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use crate::base::name::Name;
use crate::base::sync::{Mutex, lock};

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
    pub(crate) on_every_attempt: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct SeenCall {
    pub(crate) function: Name,
    /// Which of that function's calls it is, from 1.
    pub(crate) nth: usize,
    pub(crate) can_fail: bool,
    pub(crate) has_fallback: bool,
    pub(crate) fell_back: bool,
    /// The key of each run of its body.
    pub(crate) runs: Vec<Option<String>>,
    /// How many calls had started when it ended.
    pub(crate) ended_at: Option<usize>,
}

/// One run of a sweep's scenario.
#[derive(Debug, Default)]
pub(crate) struct SweepRun {
    pub(crate) strike: Option<Strike>,
    /// In the order that they started.
    pub(crate) calls: Vec<SeenCall>,
}

/// A call's entry in a run.
#[derive(Debug)]
pub(crate) struct RunEntry(Arc<Mutex<SweepRun>>, usize);

impl RunEntry {
    pub(crate) fn new(
        run: Arc<Mutex<SweepRun>>,
        function: &Name,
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
            can_fail,
            has_fallback,
            fell_back: false,
            runs: Vec::new(),
            ended_at: None,
        });
        Self(Arc::clone(&run), calls.len() - 1)
    }

    pub(crate) fn fault_for(&self, attempt: u32) -> Option<Fault> {
        let SweepRun { strike, calls } = &*lock(&self.0);
        let (strike, call) = (strike.as_ref()?, &calls[self.1]);
        let is_meant = strike.function == call.function && strike.call == call.nth && call.can_fail;
        (is_meant && (attempt == 1 || strike.on_every_attempt)).then_some(strike.fault)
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
