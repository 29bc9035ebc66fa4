//! The option `endpoints`: which replica each attempt goes to.

mod breakers;
mod changing;
mod expressions;
mod hints;
mod http;
mod limits;
mod snapshot;
mod turns;

use std::cell::{Cell, RefCell};

use resilience_core::{Policy, attempt, resilient};
use resilience_tests::Fault;

/// Replicas with one-letter names, which note each attempt.
#[derive(Default)]
struct Replicas {
    down: Cell<&'static str>,
    visits: RefCell<String>,
}

impl Replicas {
    fn with_down(down: &'static str) -> Self {
        Self { down: down.into(), ..Self::default() }
    }

    fn serve(&self, name: &str) -> Result<(), Fault> {
        self.visits.borrow_mut().push_str(name);
        if self.down.get().contains(name) { Err(Fault::Down) } else { Ok(()) }
    }

    #[resilient(endpoints = list, retries = 3, backoff = "none", policy = policy)]
    async fn call(&self, list: &[&str], policy: &Policy) -> Result<(), Fault> {
        self.serve(list[attempt::endpoint_index()])
    }

    /// The attempts of each of so many calls, with `!` after those that failed.
    async fn calls(&self, count: usize, list: &[&str], policy: &Policy) -> String {
        let mut calls = Vec::new();
        for _ in 0..count {
            let mark = if self.call(list, policy).await.is_ok() { "" } else { "!" };
            calls.push(self.visits.take() + mark);
        }
        calls.join(" ")
    }
}

const AB: &[&str] = &["a", "b"];
const ABC: &[&str] = &["a", "b", "c"];
