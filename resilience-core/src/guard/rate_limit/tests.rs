//! A line in a fleet of five that shares 100 attempts a second. The test plays the ledger and the clock.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::RateLimitConfig;
use super::line::{Patience, QuotaLine, QuotaPlace, QuotaTurn};
use super::supply::{Receipt, Terms};
use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::guard::ledger::{Account, LedgerAnswer, Question, Stamp};
use crate::guard::membership::Membership;

fn ms(millis: u64) -> Nanos {
    Nanos::from_millis(millis)
}

fn at(millis: u64) -> Time {
    Time(0) + ms(millis)
}

fn grant(granted: u64, first: u64) -> LedgerAnswer {
    let turn = ms(first + 10 * granted);
    LedgerAnswer {
        granted,
        first: ms(first),
        interval: ms(10),
        stamp: Stamp(7),
        turn,
        ..LedgerAnswer::default()
    }
}

fn turn(turn: u64, is_booked: bool) -> LedgerAnswer {
    LedgerAnswer { turn: ms(turn), is_booked, ..grant(0, 0) }
}

struct Process(QuotaLine, Arc<Membership>);

impl Process {
    fn new(max_wait: u64) -> Self {
        let membership = Arc::new(Membership::default());
        membership.resize(5);
        membership.share_from(Time::LONG_AGO);
        let config = RateLimitConfig::new().rate(100, Duration::from_secs(1)).fleet(true);
        let config = config.max_wait(Duration::from_millis(max_wait));
        let terms = Terms { quota: config.quota(), membership: Arc::clone(&membership) };
        Self(QuotaLine::new(&Account { name: Name::new("api"), key: None }, &terms), membership)
    }

    fn try_join(&mut self, now: u64) -> Option<QuotaPlace> {
        self.join_until(Time::NEVER, now)
    }

    fn join_until(&mut self, start_by: Time, now: u64) -> Option<QuotaPlace> {
        let patience = Patience {
            start_by,
            end_by: Time::NEVER,
            ignores_max_wait: false,
            is_back: false,
            cost: 1,
            priority: crate::context::Priority::Normal,
        };
        self.0.join(patience, Waker::noop().clone(), at(now))
    }

    fn join(&mut self, now: u64) -> QuotaPlace {
        self.try_join(now).unwrap()
    }

    fn question(&mut self, now: u64) -> Option<Question> {
        self.0.consult(at(now));
        self.0.to_ask.take().map(|asking| asking.0)
    }

    /// Answers the question that is due.
    fn exchange(&mut self, answer: LedgerAnswer, now: u64) -> Question {
        let question = self.question(now).unwrap();
        self.0.hear(Some(&answer), at(now));
        question
    }

    /// The receipt, or else when to look again, which is `None` if it is too late.
    fn poll(&mut self, place: &QuotaPlace, now: u64) -> Result<Receipt, Option<Time>> {
        let outcome = match self.0.poll(place, Waker::noop().clone(), at(now)) {
            QuotaTurn::Paid(receipt) => Ok(receipt),
            QuotaTurn::Wait(until) => return Err(Some(until)),
            QuotaTurn::TooLate => Err(None),
        };
        self.0.leave(place, at(now));
        outcome
    }

    fn waits_until(&mut self, place: &QuotaPlace, now: u64) -> Time {
        self.poll(place, now).unwrap_err().unwrap()
    }
}

#[test]
fn attempts_that_wait_together_share_a_question_and_start_apart() {
    let mut process = Process::new(1_000);
    let places = [0, 0].map(|now| process.join(now));
    assert_eq!(process.exchange(grant(2, 3), 0).wanted, 2);
    for (place, start) in places.iter().zip([3, 13]) {
        assert_eq!(process.waits_until(place, start - 1), at(start));
        assert!(process.poll(place, start).is_ok());
    }
    assert!(process.question(13).is_none());
}

#[test]
fn an_overdue_answer_leaves_the_share_and_a_bounded_debt() {
    let mut process = Process::new(1_000);
    let first = process.join(0);
    assert_eq!(process.waits_until(&first, 0), at(25));
    assert!(process.question(0).is_some() && process.poll(&first, 25).is_ok());
    let paid = (26..300).filter(|now| process.0.pay_at_once(1, at(*now)).is_some());
    assert_eq!(paid.collect::<Vec<_>>(), [73, 123, 173, 223, 273]);

    process.0.hear(Some(&grant(1, 0)), at(300));
    let report = process.question(300).unwrap();
    assert_eq!((report.wanted, report.owed, report.unused), (0, 2, (Stamp(7), 1)));

    let paid = (325..600).filter(|now| process.0.pay_at_once(1, at(*now)).is_some()).count();
    process.0.hear(Some(&turn(0, false)), at(600));
    let owed = process.question(600).unwrap().owed;
    assert_eq!((paid, owed), (6, 6), "a ledger that stays slow is told of all");
}

#[test]
fn a_short_deadline_goes_on_the_share_in_time() {
    let mut process = Process::new(1_000);
    let place = process.join_until(at(20), 0).unwrap();
    assert_eq!(process.waits_until(&place, 0), at(10));
    assert!(process.poll(&place, 10).is_ok());
    process.0.hear(Some(&turn(0, false)), at(22));
    assert_eq!(process.question(22).unwrap().owed, 1);
}

#[test]
fn those_that_wait_only_for_a_slow_answer_do_not_fill_the_line() {
    let mut process = Process::new(0);
    let first = process.join(0);
    process.question(0).unwrap();
    process.0.hear(Some(&grant(1, 0)), at(15));
    assert!(process.poll(&first, 15).is_ok());
    process.join(100);
    process.join(112);
    let question = process.question(112).unwrap();
    assert_eq!((question.wanted, question.patience, question.span), (2, ms(15), ms(15)));
}

#[test]
fn a_full_ledger_leaves_the_share_and_is_asked_again_later() {
    let mut process = Process::new(1_000);
    let place = process.join(0);
    process.exchange(LedgerAnswer { has_no_room: true, ..LedgerAnswer::default() }, 0);
    assert!(process.poll(&place, 0).is_ok());
    process.join(999);
    assert!(process.question(999).is_none());
    assert_eq!(process.question(1_000).unwrap().owed, 0);
}

#[test]
fn a_share_is_not_saved_up_while_the_ledger_pays() {
    let mut process = Process::new(1_000);
    for now in [0, 10, 20] {
        let place = process.join(now);
        process.exchange(grant(1, 0), now);
        assert!(process.poll(&place, now).is_ok());
    }
    process.1.share_from(Time::NEVER);
    let place = process.join(21);
    assert_eq!(process.waits_until(&place, 21), at(70));
    assert!(process.question(70).is_none() && process.poll(&place, 70).is_ok());
    process.1.share_from(Time::LONG_AGO);
    assert!(process.question(71).is_none(), "an outage leaves no debt");
}

#[test]
fn a_turn_is_asked_for_early_and_once() {
    let mut process = Process::new(1_000);
    let place = process.join(0);
    assert!(!process.exchange(turn(100, true), 0).has_turn);
    assert_eq!(process.waits_until(&place, 0), at(85));
    assert!(process.question(84).is_none());
    assert!(process.question(85).unwrap().has_turn && process.question(86).is_none());
}

#[test]
fn a_turn_that_is_too_far_off_refuses_at_once_until_it_is_near_or_old_news() {
    for (far, asks_again) in [(300, 200), (60_000, 1_001)] {
        let mut process = Process::new(100);
        let place = process.join(0);
        assert_eq!(process.exchange(turn(far, false), 0).patience, ms(100));
        assert_eq!(process.poll(&place, 0).unwrap_err(), None);
        assert!(process.try_join(asks_again - 1).is_none());
        process.join(asks_again);
        assert_eq!(process.question(asks_again).unwrap().wanted, 1);
    }
}

#[test]
fn a_round_trip_is_no_part_of_max_wait() {
    let mut process = Process::new(0);
    let place = process.join(0);
    assert_eq!(process.waits_until(&place, 10), at(35));
    process.0.hear(Some(&grant(1, 0)), at(20));
    assert!(process.poll(&place, 20).is_ok());
}

#[test]
fn a_stalled_process_spends_only_its_burst_of_old_permits() {
    let mut process = Process::new(1_000);
    let places = [0, 0].map(|now| process.join(now));
    process.exchange(grant(2, 0), 0);
    assert!(process.poll(&places[0], 61).is_ok());
    assert_eq!(process.waits_until(&places[1], 61), at(86));
    assert_eq!(process.question(61).unwrap().wanted, 1);
}

#[test]
fn a_pause_voids_a_grant_that_it_crosses_and_is_told_until_it_is_heard() {
    let mut process = Process::new(5_000);
    let place = process.join(0);
    process.question(0).unwrap();
    process.0.supply.pause(at(1_000), 1, at(1));
    process.0.hear(Some(&grant(1, 0)), at(2));
    assert!(process.poll(&place, 2).is_err());
    assert_eq!(process.question(2).unwrap().pause, ms(998));
    process.0.hear(None, at(3));
    let paused = LedgerAnswer { paused_for: ms(997), ..turn(997, true) };
    assert_eq!(process.exchange(paused, 3).pause, ms(997));
    assert!(process.question(4).is_none());
}

#[test]
fn a_pause_from_another_process_outlasts_the_ledger() {
    let mut process = Process::new(5_000);
    let place = process.join(0);
    process.exchange(LedgerAnswer { paused_for: ms(700), ..turn(700, true) }, 0);
    process.1.share_from(Time::NEVER);
    assert_eq!(process.waits_until(&place, 500), at(700));
}

#[test]
fn a_permit_that_a_gate_refused_goes_to_the_next_in_line() {
    let mut process = Process::new(1_000);
    let first = process.join(0);
    process.exchange(grant(1, 0), 0);
    let second = process.join(0);
    let receipt = process.poll(&first, 0).unwrap();
    process.0.refund(receipt, at(0));
    assert!(process.poll(&second, 0).is_ok());
}
