//! What the limiter achieves in front of a simple server. The lab has the harder cases.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{LatencySample, Limiter, Reach, Reason};
use crate::base::time::{Nanos, Time};

const GOAL: Nanos = Nanos::from_millis(200);

fn at(millis: u64) -> Time {
    Time(0) + Nanos::from_millis(millis)
}

/// A pool that gets a request every millisecond, unless the limit refuses it.
struct Server {
    limiter: Limiter,
    now: u64,
    free_at: BinaryHeap<Reverse<u64>>,
    /// The end and the start of each request.
    running: BinaryHeap<Reverse<(u64, u64)>>,
    reasons: Vec<Reason>,
}

impl Server {
    fn new(reach: Reach, workers: usize) -> Self {
        let free_at = vec![Reverse(0); workers].into();
        Self {
            limiter: Limiter::new(reach),
            now: 0,
            free_at,
            running: BinaryHeap::new(),
            reasons: Vec::new(),
        }
    }

    /// Runs for so many milliseconds, and gives the latencies of the requests that ended.
    fn run(&mut self, millis: u64, work: u64) -> Vec<u64> {
        let mut latencies = Vec::new();
        for now in self.now..self.now + millis {
            while let Some(&Reverse((_, start))) =
                self.running.peek().filter(|next| next.0.0 <= now)
            {
                self.running.pop();
                latencies.push(now - start);
                let (latency, in_flight) =
                    (Nanos::from_millis(now - start), self.running.len() as u32);
                self.limiter.observe(
                    LatencySample { latency, goal: GOAL, in_flight, dropped: false },
                    at(now),
                );
                self.reasons.extend(self.limiter.take_change().map(|change| change.0));
                if self.limiter.size().is_none() && self.limiter.is_late(at(now)) {
                    self.limiter.start(in_flight, at(now));
                }
            }
            self.limiter.advance(at(now));
            self.reasons.extend(self.limiter.take_change().map(|change| change.0));
            if self.limiter.size().is_some_and(|size| self.running.len() as f64 >= size) {
                self.limiter.note_need(at(now));
            } else {
                let end = self.free_at.pop().unwrap().0.max(now) + work;
                self.free_at.push(Reverse(end));
                self.running.push(Reverse((end, now)));
            }
        }
        self.now += millis;
        latencies
    }
}

#[test]
fn an_overloaded_pool_is_kept_busy_and_within_the_goal_until_the_overload_ends() {
    for reach in [Reach::All, Reach::Some] {
        let mut server = Server::new(reach, 10);
        server.run(2_000, 30);
        let latencies = server.run(9_000, 30);
        assert!(latencies.len() >= 2_970, "{reach:?}: {} of 3,000", latencies.len());
        assert!(latencies.iter().all(|millis| *millis < 200), "{reach:?}");
        server.run(5_000, 5);
        assert_eq!((server.limiter.size(), server.reasons.last()), (None, Some(&Reason::Unneeded)));
    }
}

#[test]
fn work_that_has_become_slow_by_nature_is_let_through_within_four_round_trips() {
    for reach in [Reach::All, Reach::Some] {
        let mut server = Server::new(reach, 10_000);
        server.run(2_000, 30);
        // The first slow request ends after one more.
        server.run(5 * 300, 300);
        assert_eq!(
            (server.limiter.size(), server.reasons.last()),
            (None, Some(&Reason::Futile)),
            "{reach:?}"
        );
        server.reasons.clear();
        server.run(20_000, 300);
        assert_eq!(server.reasons, []);
    }
}

#[test]
fn work_within_the_goal_never_starts_a_limit() {
    let mut server = Server::new(Reach::All, 10_000);
    for work in [5, 50, 190, 5, 199] {
        server.run(2_000, work);
    }
    assert_eq!(server.reasons, []);
}

#[test]
fn a_queue_cannot_drag_the_baseline_up() {
    let mut server = Server::new(Reach::All, 10);
    server.run(200_000, 30);
    assert!(
        server.limiter.baseline() < Some(Nanos::from_millis(35)),
        "{:?}",
        server.limiter.baseline()
    );
}
