//! For each feature, a scenario that makes it act, and what it promises in any scenario.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use resilience_core::test_util::Isolated;
use resilience_core::{
    BreakerState, BulkheadConfig, Config, ErrorKind, Event, GiveUpReason, Policy, Priority,
    snapshot,
};
use resilience_tests::{Fault, give_ups, ms, secs, transitions, waits};
use tokio::time::{Instant, sleep};

use crate::pairs::rig::{COST, RATE_GAP, RESCUED, Reply, Rig};

const OK: Reply = Reply::Now(Ok(()));
const DOWN: Reply = Reply::Now(Err(Fault::Down));

fn is(result: &Result<u32, Fault>, kind: ErrorKind) -> bool {
    result.as_ref().is_err_and(|fault| fault.kind() == Some(kind))
}

pub mod write {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, env: &Isolated) {
        rig.call(&[Reply::Write, OK]).await.unwrap_err();
        let function = snapshot().function("pair").unwrap().clone();
        assert_eq!((function.attempts, give_ups(env)), (1, vec![GiveUpReason::NotIdempotent]));
    }
}

pub mod hedge_after {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, _: &Isolated) {
        let start = Instant::now();
        assert_eq!(rig.call(&[Reply::After(secs(1)), OK]).await, Ok(2));
        assert_eq!(start.elapsed(), ms(50));
    }

    pub fn check(rig: &Rig, env: &Isolated) {
        let hedges = snapshot().function("pair").unwrap().hedges;
        let extra = rig.attempts().iter().filter(|attempt| attempt.number > 1).count();
        assert!(hedges <= 1 + rig.orders().len() as u64 / 10);
        assert!(extra <= hedges as usize + waits(env).len(), "an attempt was not accounted for");
    }
}

pub mod adaptive {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, env: &Isolated) {
        env.no_delays();
        for _ in 0..50 {
            if is(&rig.call(&[DOWN]).await, ErrorKind::BreakerOpen) {
                return;
            }
        }
        panic!("it never refused a call");
    }

    pub fn check(rig: &Rig, env: &Isolated) {
        let is_outage = rig.orders().len() > 1 && rig.orders().iter().all(|order| order.failed());
        let opened = transitions(env).contains(&BreakerState::Open);
        assert!(snapshot().breaker("pair").unwrap().adaptive);
        assert_eq!(opened, is_outage && rig.attempts().len() > 5);
    }
}

pub mod endpoints {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, _: &Isolated) {
        assert_eq!(rig.call(&[DOWN, OK]).await, Ok(2));
    }

    pub fn check(rig: &Rig, _: &Isolated) {
        for attempts in rig.orders().iter().map(|order| order.attempts()) {
            if let [first, second, ..] = &attempts[..] {
                assert_ne!(first.endpoint, second.endpoint);
            }
        }
    }
}

pub mod max_latency {
    use super::*;

    /// A server of 40 attempts a second is offered 10, and then 80.
    pub async fn provoke(rig: &Arc<Rig>, _: &Isolated) {
        if rig.blocks {
            // One thread overloads nothing.
            return assert_eq!(rig.call(&[DOWN, OK]).await, Ok(2));
        }
        let mut calls = tokio::task::JoinSet::new();
        for call in 0..400 {
            let rig = Arc::clone(rig);
            calls.spawn(async move { rig.call(&[Reply::InTurn(ms(25))]).await });
            sleep(ms(if call < 50 { 100 } else { 12 })).await;
        }
        let results = calls.join_all().await;
        let shed = results.iter().filter(|result| is(result, ErrorKind::BulkheadFull)).count();
        assert!((100..220).contains(&shed), "{shed} were shed");
    }

    pub fn check(_: &Rig, _: &Isolated) {
        let figures = snapshot();
        let bulkhead = figures.bulkhead("pair").unwrap();
        let slots = bulkhead.limit.unwrap_or(bulkhead.max_concurrent);
        assert_eq!((bulkhead.available, bulkhead.waiting), (slots, 0));
    }
}

pub mod rate_limit {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, env: &Isolated) {
        env.no_delays();
        let start = Instant::now();
        for _ in 0..3 {
            assert_eq!(rig.call(&[DOWN, OK]).await, Ok(2));
        }
        assert!(start.elapsed() >= RATE_GAP * 5 - ms(2));
    }

    pub fn check(rig: &Rig, _: &Isolated) {
        // Only `per` has more than one customer, and it gives each its own limit.
        let mut starts = Vec::new();
        for order in rig.orders() {
            starts.extend(order.attempts().iter().map(|attempt| (order.customer, attempt.began)));
        }
        starts.sort();
        let are_apart = |two: &[(u64, Instant)]| {
            two[0].0 != two[1].0 || two[1].1 - two[0].1 >= RATE_GAP - ms(2)
        };
        // A thread may be slow to start a body that has been paid for.
        assert!(rig.blocks || starts.windows(2).all(are_apart));
        assert_eq!(snapshot().rate_limit("pair").unwrap().waiting, 0);
    }
}

pub mod stop_on {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, env: &Isolated) {
        assert_eq!(rig.call(&[Reply::Stop, OK]).await, Err(Fault::Down));
        assert_eq!(give_ups(env), [GiveUpReason::Stopped]);
        assert_eq!(rig.call(&[OK]).await, Ok(1));
    }

    pub fn check(rig: &Rig, _: &Isolated) {
        assert!(rig.attempts().iter().all(|attempt| attempt.number == 1 || !attempt.after_stop));
    }
}

pub mod retry_for {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, env: &Isolated) {
        let busy = Fault::Busy(secs(21));
        assert_eq!(rig.call(&[DOWN, Reply::Now(Err(busy.clone()))]).await, Err(busy));
        assert_eq!(give_ups(env), [GiveUpReason::OutOfTime]);
    }

    pub fn check(rig: &Rig, _: &Isolated) {
        for order in rig.orders() {
            assert!(order.attempts().iter().all(|attempt| attempt.began <= order.began + secs(20)));
        }
    }
}

pub mod delay {
    use super::*;

    pub const WAIT: Duration = ms(33);

    pub async fn provoke(rig: &Arc<Rig>, env: &Isolated) {
        let start = Instant::now();
        assert_eq!(rig.call(&[DOWN, DOWN, OK]).await, Ok(3));
        assert_eq!(waits(env), [WAIT; 2]);
        assert!(start.elapsed() >= WAIT * 2);
    }

    /// A wait of zero is from `no_delays`.
    pub fn check(_: &Rig, env: &Isolated) {
        assert!(waits(env).iter().all(|wait| [WAIT, Duration::ZERO].contains(wait)));
    }
}

pub mod annotate_err {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, _: &Isolated) {
        assert_eq!(rig.call(&[DOWN]).await, Err(Fault::Down));
        assert_eq!(rig.attempts().len(), 4);
    }

    pub fn check(rig: &Rig, _: &Isolated) {
        for order in rig.orders() {
            let told = order.annotations.lock().unwrap();
            let told: Vec<_> = told.iter().map(|why| why.attempts() as usize).collect();
            let is_error = order.failed() && !order.was_rescued();
            assert_eq!(told, Vec::from_iter(is_error.then(|| order.attempts().len())));
        }
    }
}

pub mod idempotency_key {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, _: &Isolated) {
        for _ in 0..2 {
            assert_eq!(rig.call(&[DOWN, OK]).await, Ok(2));
        }
    }

    pub fn check(rig: &Rig, _: &Isolated) {
        assert!(rig.attempts().windows(2).all(|two| two[0].key == two[1].key));
    }
}

/// The rig reads each attempt's number, endpoint and key in a carried task.
pub mod carry {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, _: &Isolated) {
        assert_eq!(rig.call(&[DOWN, DOWN, OK]).await, Ok(3));
    }

    pub fn check(rig: &Rig, _: &Isolated) {
        for attempts in rig.orders().iter().map(|order| order.attempts()) {
            for (number, attempt) in (1..).zip(&attempts) {
                assert_eq!((attempt.number, &attempt.key), (number, &attempts[0].key));
            }
        }
    }
}

pub mod idle_timeout {
    use super::*;

    const IDLE: Duration = secs(5);

    pub async fn provoke(rig: &Arc<Rig>, env: &Isolated) {
        env.no_delays();
        let start = Instant::now();
        // A hedge falls silent too.
        assert_eq!(rig.call(&[Reply::Silence, Reply::Silence, OK]).await, Ok(3));
        let silences = if rig.has("hedge_after") { 1 } else { 2 };
        assert!((IDLE * silences..IDLE * silences + ms(100)).contains(&start.elapsed()));
    }

    /// It always comes before `timeout`.
    pub fn check(_: &Rig, env: &Isolated) {
        for event in env.events() {
            if let Event::Timeout { limit, .. } = event {
                assert_eq!(limit, IDLE);
            }
        }
    }
}

pub mod priority {
    use super::*;

    /// Where the pair has a line, a normal call that joins it last leaves it first.
    pub async fn provoke(rig: &Arc<Rig>, _: &Isolated) {
        let slow = [Reply::After(ms(20))];
        let rival = if rig.has("rate_limit") || rig.has("cost") {
            Policy::new().rate_limit("pair")
        } else if rig.has("max_latency") {
            let one = BulkheadConfig::new().max_latency(ms(200)).max_concurrent(1).max_waiting(5);
            Config::new().bulkhead("pair", one).install().unwrap();
            Policy::new().bulkhead("pair")
        } else {
            return assert_eq!(rig.call(&[DOWN, OK]).await, Ok(2));
        };
        let (results, ahead) = tokio::join!(
            biased;
            join_all([0; 3].map(|_| rig.call(&slow))),
            rival.run(|| async { Ok::<_, Fault>(rig.attempts().len()) }),
        );
        assert_eq!((results, ahead), (vec![Ok(1); 3], Ok(1)));
    }

    pub fn check(rig: &Rig, _: &Isolated) {
        assert!(rig.attempts().iter().all(|attempt| attempt.priority == Priority::Background));
    }
}

pub mod cost {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, env: &Isolated) {
        env.no_delays();
        let start = Instant::now();
        assert_eq!(rig.call(&[DOWN, Reply::Cost(4 * COST)]).await, Ok(2));
        assert_eq!(rig.call(&[OK]).await, Ok(1));
        assert!(start.elapsed() >= RATE_GAP * 5 - ms(2));
        assert!(rig.blocks || start.elapsed() < RATE_GAP * 6);
    }

    /// An attempt that took one permit would start too soon.
    pub use super::rate_limit::check;
}

pub mod per {
    use super::*;

    pub async fn provoke(rig: &Arc<Rig>, _: &Isolated) {
        let two = BulkheadConfig::new().max_latency(ms(200)).max_concurrent(2).max_waiting(0);
        Config::new().bulkhead("pair", two).install().unwrap();
        let slow = [Reply::After(ms(40))];
        let results = join_all([7, 7, 7, 8].map(|customer| rig.call_for(customer, &slow))).await;
        let full: Vec<_> = results.iter().map(|it| is(it, ErrorKind::BulkheadFull)).collect();
        // One thread fills nothing.
        assert_eq!(full, [false, false, !rig.blocks, false]);
    }

    pub fn check(rig: &Rig, _: &Isolated) {
        let customers: BTreeSet<_> = rig.orders().iter().map(|order| order.customer).collect();
        let bulkhead = snapshot().bulkhead("pair").unwrap().clone();
        assert_eq!(
            (bulkhead.keys, bulkhead.full_keys, bulkhead.waiting),
            (customers.len() as u64, vec![], 0)
        );
    }
}

pub mod progress {
    use super::*;

    /// Six new positions outlast three retries, and the same ones again earn nothing.
    pub async fn provoke(rig: &Arc<Rig>, env: &Isolated) {
        env.no_delays();
        let replies = [1, 2, 3, 4, 5, 6, 1, 6].map(Reply::Reach);
        assert_eq!(rig.call(&replies).await, Err(Fault::Down));
        assert_eq!(rig.attempts().len(), 6 + 3);
    }

    pub fn check(rig: &Rig, _: &Isolated) {
        assert!(rig.orders().iter().all(|order| !order.writes() || order.attempts().len() == 1));
    }
}

pub mod fallback_if {
    use super::*;

    /// The reverse of what a fallback does by itself.
    pub async fn provoke(rig: &Arc<Rig>, env: &Isolated) {
        env.no_delays();
        assert_eq!(rig.call(&[DOWN, Reply::Now(Err(Fault::Rejected))]).await, Ok(RESCUED));
        assert_eq!(rig.call(&[OK]).await, Ok(1));
        assert_eq!(rig.call(&[DOWN]).await, Err(Fault::Down));
    }

    pub fn check(rig: &Rig, _: &Isolated) {
        for order in rig.orders() {
            let asked = order.rescues.lock().unwrap();
            let asked: Vec<_> =
                asked.iter().map(|(why, yes)| (why.attempts() as usize, *yes)).collect();
            let is_due = order.failed() && !order.writes();
            let due = is_due.then(|| (order.attempts().len(), order.was_rescued()));
            assert_eq!(asked, Vec::from_iter(due));
        }
    }
}
