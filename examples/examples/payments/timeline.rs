//! Puts the library's events into words.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Instant;

use resilience_core::{BreakerState, Event, GiveUpReason};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

tokio::task_local! {
    /// Events carry no arguments. A listener runs in the task that made the call,
    /// though, so a task-local can tell it which order an event is about.
    pub static ORDER: u32;
}

pub fn line(who: &str, what: impl Display) {
    println!("{:5.2}s  {who:<8}  {what}", START.elapsed().as_secs_f64());
}

/// A line about the order that this task is paying for.
pub fn order_line(what: impl Display) {
    line(&format!("order {}", ORDER.get()), what);
}

pub fn report(event: &Event) {
    match event {
        Event::Retry { attempt, wait, label, .. } => {
            let wait = wait.as_millis();
            order_line(format!("attempt {attempt} failed ({label}), retrying in {wait}ms"));
        }
        Event::GiveUp { reason, attempts, label, .. } => {
            let why = match reason {
                GiveUpReason::Permanent => "a retry would not help",
                GiveUpReason::NotIdempotent => "a retry could charge twice",
                GiveUpReason::RetriesExhausted => "no retries left",
                GiveUpReason::BreakerOpen => "no retry while the breaker is open",
                other => other.as_str(),
            };
            // With no attempt the call was refused, which its error already says.
            if *attempts > 0 {
                order_line(format!("attempt {attempts} failed ({label}), {why}"));
            }
        }
        Event::BreakerTransition { to, .. } => {
            let what = match to {
                BreakerState::Open => {
                    "OPEN: too many failures in a row, so most calls now fail at once"
                }
                BreakerState::Limited => {
                    "LIMITED: a probe succeeded, so it lets more and more through"
                }
                BreakerState::Closed => "CLOSED: calls go through again",
                other => other.as_str(),
            };
            line("breaker", what);
        }
        // A timeout or a refusal also shows in the retry or the error that follows it.
        _ => {}
    }
}
