//! The errors of SQL clients, each from a real database. `.ci/databases` runs those that need one.

mod deadpool;
mod mariadb;
mod outages;
mod pool;
mod poolers;
mod postgres;
mod routines;
mod scenario;
mod sqlite;
mod tokio_postgres;

use resilience_core::{Outcome, Transient};

/// Every answer that an error gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Class {
    label: &'static str,
    transient: bool,
    no_effect: bool,
    breaker: Outcome,
}

const LOST: Class = Class { no_effect: false, ..unavailable("connection_lost") };
const REJECTED: Class =
    Class { label: "database", transient: false, no_effect: false, breaker: Outcome::Success };
const UNPLACED: Class = Class { breaker: Outcome::Ignore, ..REJECTED };

/// Not retried, but a failure for a breaker.
const fn impaired(label: &'static str) -> Class {
    Class { label, breaker: Outcome::Failure, ..REJECTED }
}

const fn conflict(label: &'static str) -> Class {
    Class { label, transient: true, no_effect: true, breaker: Outcome::Success }
}

const fn unavailable(label: &'static str) -> Class {
    Class { breaker: Outcome::Failure, ..conflict(label) }
}

/// The same, from inside a routine, which may have committed before it failed.
const fn in_routine(class: Class) -> Class {
    Class { no_effect: false, ..class }
}

fn class(error: &impl Transient) -> Class {
    Class {
        label: error.label(),
        transient: error.is_transient(),
        no_effect: error.had_no_effect(),
        breaker: error.breaker_outcome(),
    }
}

#[track_caller]
fn assert_coded(error: &sqlx::Error, code: &str, expected: Class) {
    let actual = error.as_database_error().and_then(|error| error.code());
    assert_eq!((actual.as_deref(), class(error)), (Some(code), expected), "{error:?}");
}

/// The label varies with whether the server's last words arrive before the socket closes.
#[track_caller]
fn assert_lost(error: &sqlx::Error) {
    assert_eq!(Class { label: LOST.label, ..class(error) }, LOST, "{error:?}");
}

fn url(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: run .ci/databases"))
}
