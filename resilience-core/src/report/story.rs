//! What one call did, for its caller.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use super::event::GiveUpReason;
use crate::base::columns::rounded;
use crate::base::name::Name;
use crate::base::text::{escaped, one_line};
use crate::base::time::Nanos;

/// A story keeps its latest attempts, since a call can make any number.
const MAX_LINES: usize = 100;
const MAX_KEY_CHARS: usize = 255;

/// What an attempt waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Awaited {
    Backoff,
    Budget,
    RateLimit,
    Breaker,
    Bulkhead,
}

impl Awaited {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Backoff => "backoff",
            Self::Budget => "budget",
            Self::RateLimit => "rate_limit",
            Self::Breaker => "breaker",
            Self::Bulkhead => "bulkhead",
        }
    }
}

#[derive(Clone, Debug)]
struct AttemptLine {
    number: u32,
    waits: Waited,
    /// A failure's label, or words for another end.
    ending: &'static str,
    took: Nanos,
}

/// The time spent on each thing, in the order that they came.
#[derive(Clone, Debug, Default)]
struct Waited(Vec<(Awaited, Nanos)>);

/// What a call did, from [`explain`](crate::explain). Its `Display` tells the story, an attempt a line.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) function: Option<Name>,
    pub(crate) attempts: u32,
    pub(crate) reason: Option<GiveUpReason>,
    pub(crate) was_dropped: bool,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) key: Option<String>,
    pub(crate) in_doubt: bool,
    lines: VecDeque<AttemptLine>,
    /// Since the last line.
    waits: Waited,
}

impl Report {
    /// The attempts that were made. A refused one does not count.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Why it gave up, whether or not a fallback then rescued it. `None` if it did not.
    pub fn reason(&self) -> Option<GiveUpReason> {
        self.reason
    }

    /// For a call that gave up: how long the server, the breaker or the rate limit wanted it to stay away.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// The key that was sent: that of the write in doubt, if it had one, or else of the last write. A nested call's
    /// counts.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// Whether some attempt may have taken effect, and got no final answer.
    ///
    /// A declined card is not in doubt, since "no" is an answer. A timeout followed by a 401 is, and a
    /// timeout followed by a success is not. A nested call's doubt counts too. A call of several writes
    /// that is not in doubt may still have finished some, so explain each write whose fate you need.
    pub fn in_doubt(&self) -> bool {
        self.in_doubt
    }

    pub(super) fn add_wait(&mut self, awaited: Awaited, took: Nanos) {
        match self.waits.0.iter_mut().find(|(known, _)| *known == awaited) {
            Some((_, total)) => *total = *total + took,
            None if took == Nanos::ZERO => {}
            None => self.waits.0.push((awaited, took)),
        }
    }

    pub(super) fn add_attempt(&mut self, number: u32, ending: &'static str, took: Nanos) {
        if self.lines.len() == MAX_LINES {
            self.lines.pop_front();
        }
        let (waits, at) =
            (std::mem::take(&mut self.waits), self.lines.partition_point(|it| it.number < number));
        self.lines.insert(at, AttemptLine { number, waits, ending, took });
    }
}

impl fmt::Display for Waited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(awaited, took)| {
            write!(f, "waited {} ({}), then ", rounded(took.duration()), awaited.as_str())
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(function) = &self.function else {
            return f.write_str("no annotated call was awaited");
        };
        match self.reason {
            Some(reason) => write!(f, "{function} gave up ({reason})")?,
            None if self.was_dropped => write!(f, "{function} was dropped")?,
            None => write!(f, "{function} succeeded")?,
        }
        write!(f, " after {} attempt{}", self.attempts, if self.attempts == 1 { "" } else { "s" })?;
        if self.in_doubt {
            f.write_str(", and is in doubt")?;
        }
        if let Some(key) = &self.key {
            write!(f, "; key {}", one_line(key, MAX_KEY_CHARS))?;
        }
        if let Some(wait) = self.retry_after {
            write!(f, "; retry after {}", rounded(wait))?;
        }
        for AttemptLine { number, waits, ending, took } in &self.lines {
            write!(
                f,
                "\n  attempt {number}: {waits}{} after {}",
                escaped(ending),
                rounded(took.duration())
            )?;
        }
        match self.reason.filter(|_| !self.waits.0.is_empty()) {
            Some(reason) => write!(f, "\n  {}{reason}", self.waits),
            None => Ok(()),
        }
    }
}
