//! What a sweep found, and how it says so.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use crate::base::name::Name;
use crate::base::text::one_line;
use crate::report::faults::{Aim, SeenCall, Strike, SweepRun};

const MAX_KEYS_SHOWN: usize = 4;
const MAX_KEY_CHARS: usize = 64;
const KEY_MISMATCH: &str = "its retry made the key or the request afresh, so the library did not send it; \
    use `.idempotency_key_for(step)`";

/// A body that ran more often under a fault than without.
#[derive(Debug)]
struct Rerun {
    function: Name,
    /// The key of each run.
    keys: Vec<Option<String>>,
}

/// One run under a fault.
#[derive(Debug)]
pub(super) struct Finding {
    strike: Strike,
    /// `None` if the scenario did not come to the call this time.
    reruns: Option<Vec<Rerun>>,
    fell_back: bool,
    /// Other functions that were called more often than without the fault.
    called: Vec<Name>,
    failure: Option<String>,
    /// What the scenario said, where that is taken for expecting the call to succeed.
    excused: Option<String>,
}

/// The call at this place, and those that started while it ran.
fn during(calls: &[SeenCall], at: usize) -> &[SeenCall] {
    &calls[at..calls[at].ended_at.unwrap_or(calls.len())]
}

fn keys_of(function: &Name, calls: &[SeenCall]) -> Vec<Option<String>> {
    calls
        .iter()
        .filter(|call| call.function == *function)
        .flat_map(|call| call.runs.clone())
        .collect()
}

impl Finding {
    /// `usual` is the calls with no fault, and the place of the struck one among them.
    pub(super) fn new(
        strike: Strike,
        usual: (&[SeenCall], usize),
        SweepRun { calls, had_key_mismatch, .. }: &SweepRun,
        failure: Option<String>,
    ) -> Self {
        let at = calls.iter().position(|call| strike.is_for(call));
        let reruns = at.map(|at| {
            let (usual, calls, mut seen) =
                (during(usual.0, usual.1), during(calls, at), HashSet::new());
            let functions = calls.iter().map(|call| &call.function).filter(|it| seen.insert(*it));
            let reruns =
                functions.map(|it| Rerun { function: it.clone(), keys: keys_of(it, calls) });
            reruns.filter(|it| it.keys.len() > keys_of(&it.function, usual).len().max(1)).collect()
        });
        let times: HashMap<_, _> = usual.0.iter().map(|call| (&call.function, call.nth)).collect();
        let afterwards = at.map_or(&[][..], |at| &calls[at + during(calls, at).len()..]);
        let extra = afterwards
            .iter()
            .filter(|call| call.nth == 1 + times.get(&call.function).unwrap_or(&0));
        let called: Vec<_> = extra.map(|call| call.function.clone()).collect();
        // A scenario may expect a call with a key to succeed. What matters then is whether its caller went on.
        let counts = strike.extent != Aim::EveryAttempt
            || usual.0[usual.1].has_fallback
            || !called.is_empty();
        let excused = failure.clone().filter(|_| !counts);
        let mismatch = had_key_mismatch.then(|| KEY_MISMATCH.to_owned());
        let failure =
            failure.filter(|_| counts).map(|it| format!("the scenario said: {it}")).or(mismatch);
        Self {
            strike,
            reruns,
            fell_back: at.is_some_and(|at| calls[at].fell_back),
            called,
            failure,
            excused,
        }
    }

    /// Whether the struck body ran again, and sent a key.
    pub(super) fn repeated_a_key(&self) -> bool {
        let mut own = self.reruns.iter().flatten().filter(|it| it.function == self.strike.function);
        own.any(|it| it.keys.iter().any(Option::is_some))
    }
}

impl fmt::Display for Rerun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ran {} times ", self.function, self.keys.len())?;
        let keys: BTreeSet<_> =
            self.keys.iter().flatten().map(|key| one_line(key, MAX_KEY_CHARS)).collect();
        let shown = keys.iter().take(MAX_KEYS_SHOWN).cloned().collect::<Vec<_>>().join(", ");
        match keys.len() {
            0 => f.write_str("with no key that the library knows of"),
            1 => write!(f, "under one key ({shown})"),
            count => write!(f, "under {count} keys ({shown})"),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Strike { function, call, fault, extent } = &self.strike;
        let extent = match extent {
            Aim::FirstAttempt => String::new(),
            Aim::EveryAttempt => "every attempt of ".to_owned(),
            Aim::Request(number) => format!("write {number} of "),
        };
        write!(f, "{fault} at {extent}`{function}` (call {call}): ")?;
        let Some(reruns) = &self.reruns else {
            return f.write_str("the scenario did not make this call again, so nothing was failed");
        };
        let mut events: Vec<_> = reruns.iter().map(Rerun::to_string).collect();
        events.extend(self.fell_back.then(|| "its fallback ran".to_owned()));
        events.extend(
            self.called.iter().map(|function| format!("its caller then called `{function}`")),
        );
        f.write_str(&if events.is_empty() {
            "no body ran an extra time".to_owned()
        } else {
            events.join(", and ")
        })
    }
}

/// What a [`sweep`](super::sweep()) tried. Its `Display` has a line for each fault, which says what ran again
/// and under which keys, and then one for each function that it could not fail.
#[derive(Debug)]
pub struct Sweep {
    findings: Vec<Finding>,
    spared: BTreeSet<String>,
}

impl Sweep {
    pub(super) fn new(findings: Vec<Finding>, usual: &[SeenCall]) -> Self {
        let spared =
            usual.iter().filter(|call| !call.can_fail).map(|call| call.function.to_string());
        Self { findings, spared: spared.collect() }
    }

    /// How many times the scenario ran, the one with no fault included.
    pub fn runs(&self) -> usize {
        1 + self.findings.len()
    }

    /// The first run to fail for each function and fault, if any did.
    pub(super) fn failures(&self) -> Option<String> {
        let failed = || self.findings.iter().filter_map(|it| Some((it, it.failure.as_ref()?)));
        let mut seen = HashSet::new();
        let firsts = failed().filter(|(it, _)| seen.insert((&it.strike.function, it.strike.fault)));
        let lines: String =
            firsts.map(|(finding, failure)| format!("\n  {finding}; {failure}")).collect();
        (!lines.is_empty())
            .then(|| format!("sweep: {} of {} runs failed{lines}", failed().count(), self.runs()))
    }
}

impl fmt::Display for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sweep: all {} runs passed", self.runs())?;
        // Later calls of a function have a line only where they differ.
        let mut seen = HashSet::new();
        for it in &self.findings {
            let Strike { function, fault, extent, .. } = &it.strike;
            if seen.insert((
                function,
                fault,
                extent,
                it.reruns.as_ref().map(Vec::len),
                it.fell_back,
                &it.called,
            )) {
                write!(f, "\n  {it}")?;
                if let Some(said) = &it.excused {
                    write!(f, "; the call gave up, so this is taken for no fault: {said}")?;
                }
            }
        }
        self.spared.iter().try_for_each(|function| {
            write!(f, "\n  `{function}` could not be failed; implement `From<resilience_core::Error>` for its error")
        })
    }
}
