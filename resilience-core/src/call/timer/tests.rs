use std::future::poll_fn;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use proptest::prelude::*;
use tokio::runtime::{Builder, Runtime};
use tokio::time::{Instant, sleep, timeout};

use super::*;
use crate::test_support::seeded;

/// Long enough never to pass on a loaded machine, unless a wake-up is lost.
const HANG: Duration = Duration::from_secs(30);

fn runtime(paused: bool) -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(paused).build().unwrap()
}

fn after(millis: u64) -> Time {
    Time::now() + Nanos::from_millis(millis)
}

async fn until(timer: &mut Timer, deadline: Time) {
    poll_fn(|cx| timer.poll(deadline, cx)).await;
    assert!(Time::now() >= deadline, "early");
}

/// In a task of its own, where the watchdog's wake-up cannot stand in for the timer's.
async fn fires(mut timer: Timer, deadline: Time) {
    let task = tokio::spawn(async move { until(&mut timer, deadline).await });
    timeout(HANG, task).await.expect("a lost wake-up").unwrap();
}

fn arm(deadline: Time, waker: &Waker) -> Timer {
    let mut timer = Timer::default();
    assert!(timer.poll(deadline, &mut Context::from_waker(waker)).is_pending());
    timer
}

#[derive(Default)]
struct Wakes(AtomicU32);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn fires_exactly_when_tokios_own_does(micros in prop::collection::vec((0..3u64, 0..6_000u64, any::<bool>()), 1..40)) {
        runtime(true).block_on(async {
            let mut tasks = Vec::new();
            for (start, micros, cancelled) in micros {
                let length = Duration::from_micros(micros);
                let ours = tokio::spawn(async move {
                    sleep(Duration::from_millis(start)).await;
                    let deadline = Time::now() + Nanos::of(length);
                    if cancelled {
                        let _ = Timer::default().poll(deadline, &mut Context::from_waker(Waker::noop()));
                    }
                    until(&mut Timer::default(), deadline).await;
                    Instant::now()
                });
                let tokios = tokio::spawn(async move {
                    sleep(Duration::from_millis(start)).await;
                    sleep(length).await;
                    Instant::now()
                });
                tasks.push((ours, tokios));
            }
            for (ours, tokios) in tasks {
                assert_eq!(timeout(HANG, ours).await.unwrap().unwrap(), tokios.await.unwrap());
            }
        });
    }
}

#[tokio::test(start_paused = true)]
async fn only_deadlines_within_a_millisecond_share_a_sleep() {
    let first = after(10);
    let [a, b, c] =
        [0, 999_999, 1_000_000].map(|nanos| arm(first + Nanos::new(nanos), Waker::noop()));
    assert_eq!(group_of(&a), group_of(&b));
    assert_ne!(group_of(&a), group_of(&c));
}

#[tokio::test(start_paused = true)]
async fn wakes_only_the_latest_waker_of_a_live_timer() {
    let [old, new, dropped] = [(); 3].map(|()| Arc::new(Wakes::default()));
    let deadline = after(10);
    let mut timer = arm(deadline, &Arc::clone(&old).into());
    assert!(timer.poll(deadline, &mut Context::from_waker(&Arc::clone(&new).into())).is_pending());
    drop(arm(deadline, &Arc::clone(&dropped).into()));
    sleep(Duration::from_millis(11)).await;
    assert_eq!([old, new, dropped].map(|wakes| wakes.0.load(Relaxed)), [0, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_always_spends_its_budget_still_sees_its_deadline() {
    let (deadline, mut timer) = (after(5), Timer::default());
    let greedy = tokio::spawn(poll_fn(move |cx| {
        while let Poll::Ready(progress) =
            tokio::task::coop::poll_proceed(&mut Context::from_waker(Waker::noop()))
        {
            progress.made_progress();
        }
        timer.poll(deadline, cx)
    }));
    timeout(HANG, greedy).await.unwrap().unwrap();
    assert_eq!(Time::now(), deadline);
}

#[test]
fn one_thread_may_run_several_runtimes_in_turn() {
    let (idle, running, deadline) = (runtime(false), runtime(false), after(300));
    let _left_waiting = idle.block_on(async { arm(deadline, Waker::noop()) });
    running.block_on(fires(Timer::default(), deadline));
}

#[test]
fn a_timer_outlives_the_thread_and_the_runtime_that_armed_it() {
    let deadline = after(300);
    let timer =
        std::thread::spawn(move || runtime(false).block_on(async { arm(deadline, Waker::noop()) }));
    runtime(false).block_on(fires(timer.join().unwrap(), deadline));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_wake_up_is_lost_as_tasks_move_and_groups_are_reused() {
    let task = |number: u64| async move {
        for round in 0..20 {
            let (deadline, mut timer) = (
                Time::now() + Nanos::new((number * 37 + round * 911) % 3_000 * 1_000),
                Timer::default(),
            );
            let _ = timer.poll(deadline, &mut Context::from_waker(Waker::noop()));
            tokio::task::yield_now().await;
            if (number + round) % 3 != 0 {
                until(&mut timer, deadline).await;
            }
        }
    };
    for tasks in [1, 500] {
        let tasks: tokio::task::JoinSet<_> = (0..tasks).map(task).collect();
        timeout(HANG, tasks.join_all()).await.expect("a lost wake-up");
    }
}

#[test]
fn a_thread_keeps_nothing_of_the_runtimes_before_its_latest() {
    let groups = [(); 3].map(|()| {
        let timer = runtime(false).block_on(async { arm(after(60_000), Waker::noop()) });
        Arc::downgrade(&timer.0.as_ref().unwrap().group)
    });
    assert_eq!(groups.map(|group| group.strong_count()), [0, 0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_far_deadline_is_approached_a_day_at_a_time() {
    for millis in [(1 << 36) - 1, 1 << 36, 1 << 40] {
        let timer = arm(after(millis), Waker::noop());
        assert_eq!(timer.0.unwrap().group.sleep.deadline(), Instant::now() + LONGEST_SLEEP);
    }
    let deadline = after(1 << 36);
    until(&mut Timer::default(), deadline).await;
    assert_eq!(Time::now(), deadline);
}

fn arm_limit(deadline: Time, waker: &Waker) -> Timer {
    let mut timer = Timer::default();
    assert!(timer.poll_limit(deadline, &mut Context::from_waker(waker)).is_pending());
    timer
}

fn group_of(timer: &Timer) -> *const Group {
    Arc::as_ptr(&timer.0.as_ref().unwrap().group)
}

#[tokio::test]
async fn a_limit_joins_the_last_group_before_it_and_never_a_later_one() {
    let [late, early] = [90_000, 60_000].map(|millis| arm_limit(after(millis), Waker::noop()));
    assert_ne!(group_of(&late), group_of(&early));
    assert_eq!(group_of(&arm_limit(after(80_000), Waker::noop())), group_of(&early));
    assert_eq!(group_of(&arm_limit(after(95_000), Waker::noop())), group_of(&late));
}

#[tokio::test(start_paused = true)]
async fn a_limit_joins_no_earlier_group_on_a_paused_clock() {
    let [early, late] = [10, 20].map(|millis| arm_limit(after(millis), Waker::noop()));
    assert_ne!(group_of(&early), group_of(&late));
}

#[test]
fn a_limit_joins_no_group_of_another_runtime() {
    let (idle, running) = (runtime(false), runtime(false));
    let left = idle.block_on(async { arm_limit(after(60_000), Waker::noop()) });
    let other = running.block_on(async { arm_limit(after(90_000), Waker::noop()) });
    assert_ne!(group_of(&left), group_of(&other));
}

#[tokio::test]
async fn a_limit_that_passes_is_not_early_and_is_woken_once_too_often_at_most() {
    let tasks = (1..=50).map(|step| async move {
        let (deadline, mut timer, mut polls) = (after(step * 3), Timer::default(), 0);
        poll_fn(|cx| {
            polls += 1;
            timer.poll_limit(deadline, cx)
        })
        .await;
        assert!(Time::now() >= deadline, "early");
        // The first poll, the earlier group, its neighbours' group, and its own.
        assert!(polls <= 4, "{polls} polls");
    });
    let tasks: tokio::task::JoinSet<_> = tasks.collect();
    timeout(HANG, tasks.join_all()).await.expect("a lost wake-up");
}
