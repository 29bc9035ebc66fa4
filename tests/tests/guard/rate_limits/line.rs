//! Waiting, and being refused.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures::{StreamExt, stream};
use resilience_core::{GiveUpReason, Transient};
use resilience_tests::give_ups;

use crate::rate_limits::*;

#[tokio::test(start_paused = true)]
async fn a_hundred_thousand_waiters_go_in_order_with_a_few_polls_each() {
    const WAITERS: usize = 100_000;
    static POLLS: AtomicUsize = AtomicUsize::new(0);
    let (_env, log) = limited(per_second(5_000));
    let spawn = |id| {
        let log = log.clone();
        tokio::spawn(async move {
            let mut call = pin!(send(&log, id));
            poll_fn(|cx| {
                POLLS.fetch_add(1, Relaxed);
                call.as_mut().poll(cx)
            })
            .await
        })
    };
    kinds((0..WAITERS).map(spawn).collect()).await;
    assert!(log.ids().into_iter().eq(0..WAITERS));
    assert_eq!(log.millis().last(), Some(&20_000));
    assert!(POLLS.load(Relaxed) <= 4 * WAITERS, "{POLLS:?}");
}

#[tokio::test(start_paused = true)]
async fn dropped_waiters_waste_nothing() {
    let (_env, log) = limited(per_second(10));
    let calls = log.spawn(0..6);
    sleep(ms(50)).await;
    assert_eq!(status().waiting, 5);
    [1, 2, 4].into_iter().for_each(|id| calls[id].abort());
    futures::future::join_all(calls).await;
    assert_eq!((log.ids(), log.millis()), (vec![0, 3, 5], vec![0, 100, 200]));
    assert_eq!(status().waiting, 0);
}

#[tokio::test(start_paused = true)]
async fn a_wait_past_max_wait_is_refused_at_once_and_wastes_nothing() {
    let (env, log) = limited(per_second(10).max_wait(ms(200)));
    let calls = log.spawn(0..3);
    tokio::task::yield_now().await;
    let error = send(&log, 3).await.unwrap_err();
    assert_eq!(log.start.elapsed(), ms(0));
    assert_eq!(error.to_string(), "send: the wait for rate limit \"api\" would be too long");
    assert!(error.had_no_effect());
    assert_eq!(give_ups(&env), [GiveUpReason::RateLimited]);
    assert_eq!(kinds(calls).await, [None; 3]);
    send(&log, 4).await.unwrap();
    assert_eq!(log.millis(), [0, 100, 200, 300]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_past_any_deadline_is_refused_at_once_but_timeout_is_none() {
    let (_env, log) = limited(per_second(1));
    send(&log, 0).await.unwrap();
    let api = || Policy::new().rate_limit("api");
    for policy in [api().total_timeout(secs(1)), api().retry_for(ms(999))] {
        let error = policy.run(|| async { Ok::<_, Fault>(()) }).await.unwrap_err();
        assert_eq!(error.kind(), REFUSED);
    }
    let outer = Policy::new().retries(0).timeout(ms(500));
    assert_eq!(outer.run(|| send(&log, 1)).await.unwrap_err().kind(), REFUSED);
    assert_eq!(log.start.elapsed(), ms(0));

    let slow = || async {
        sleep(ms(9)).await;
        Ok::<_, Fault>(())
    };
    api().retries(0).timeout(ms(10)).run(slow).await.unwrap();
    assert_eq!(log.start.elapsed(), ms(1_009));
}

#[tokio::test(start_paused = true)]
async fn an_unlimited_call_ignores_max_wait() {
    let (_env, log) = limited(RateLimitConfig::new().rate(1, secs(3_600)).max_wait(ms(0)));
    send(&log, 0).await.unwrap();
    let policy = Policy::new().rate_limit("api").retries(u32::MAX);
    policy.run(|| async { Ok::<_, Fault>(()) }).await.unwrap();
    assert_eq!(log.start.elapsed(), secs(3_600));
}

#[tokio::test(start_paused = true)]
async fn a_lower_rate_refuses_those_who_can_no_longer_make_it() {
    let (_env, log) = limited(per_second(1));
    let calls = log.spawn(0..3);
    sleep(ms(1)).await;
    install(RateLimitConfig::new().rate(1, secs(60)));
    assert_eq!(kinds(calls).await, [None, REFUSED, REFUSED]);
    assert_eq!(log.start.elapsed(), ms(1));
}

#[tokio::test(start_paused = true)]
async fn futures_that_nobody_polls_are_passed_and_can_still_finish() {
    let (_env, log) = limited(per_second(10));
    let mut idle: Vec<_> = (0..3).map(|id| Box::pin(send(&log, id))).collect();
    for call in &mut idle {
        let _ = futures::poll!(call);
    }
    send(&log, 3).await.unwrap();
    for call in idle.drain(1..) {
        call.await.unwrap();
    }
    // A late turn is made up for by at most a tick of the timer.
    assert_eq!((log.ids(), log.millis()), (vec![0, 3, 1, 2], vec![0, 120, 218, 318]));
}

#[tokio::test(start_paused = true)]
async fn a_buffered_stream_whose_consumer_shares_the_limit_keeps_moving() {
    let (_env, log) = limited(per_second(100));
    let mut items = stream::iter(0..100).map(|id| send(&log, id)).buffered(10);
    while let Some(item) = items.next().await {
        item.and(send(&log, 100).await).unwrap();
    }
    assert_eq!(log.ids().len(), 200);
    assert!(log.start.elapsed() < secs(4), "{:?}", log.start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_thousand_futures_that_nobody_polls_are_passed_in_a_few_steps() {
    let (_env, log) = limited(per_second(100));
    let mut idle: Vec<_> = (0..1_000).map(|id| Box::pin(send(&log, id))).collect();
    for call in &mut idle {
        let _ = futures::poll!(call);
    }
    send(&log, 1_000).await.unwrap();
    assert_eq!(log.millis(), [0, 90]);
}

#[tokio::test(start_paused = true)]
async fn under_overload_an_attempt_starts_with_time_to_finish() {
    let api = Policy::new().retries(0).rate_limit("api");
    let outer = Policy::new().retries(0).breaker("outer");
    let own = (outer.clone(), api.clone().total_timeout(secs(1)));
    for (outer, inner) in [own, (outer.timeout(secs(1)), api)] {
        let (_env, log) = limited(per_second(50));
        let body = || async {
            log.note(0);
            sleep(ms(50)).await;
            Ok::<_, Fault>(())
        };
        let calls = (0..2_000).map(async |number| {
            sleep(ms(5) * number).await;
            outer.run(|| inner.run(body).into_future()).await
        });
        let results = stream::FuturesUnordered::from_iter(calls).collect::<Vec<_>>().await;
        let served = results.iter().filter(|result| result.is_ok()).count();
        assert_eq!(served, log.ids().len());
        assert!(served > 500, "{served}");
    }
}

#[tokio::test(start_paused = true)]
async fn under_overload_callers_that_leave_unannounced_shorten_the_line() {
    #[resilient(rate_limit = "api")]
    async fn slow() -> Result<(), Fault> {
        sleep(ms(100)).await;
        Ok(())
    }
    let (_env, log) = limited(per_second(50));
    let calls = (0..4_000).map(async |number| {
        sleep(ms(10) * number).await;
        tokio::time::timeout(secs(2), slow()).await.is_ok_and(|result| result.is_ok())
    });
    let served = futures::future::join_all(calls).await.into_iter().filter(|ok| *ok).count();
    assert!(served > 1_950, "{served}");
    sleep(secs(30)).await;
    assert_eq!(kinds(log.spawn(0..500)).await, [None; 500]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_would_be_refused_is_not_tried_and_the_error_is_kept() {
    let (env, log) = limited(RateLimitConfig::new().rate(1, secs(60)));
    let policy = Policy::new().rate_limit("api");
    assert_eq!(policy.run(|| async { Err::<(), _>(Fault::Down) }).await, Err(Fault::Down));
    assert_eq!((give_ups(&env), log.start.elapsed()), (vec![GiveUpReason::RateLimited], ms(0)));
}

#[test]
fn threads_that_race_for_ample_quota_are_never_refused() {
    #[resilient(blocking, rate_limit = "threads_race")]
    fn call() -> Result<(), Fault> {
        Ok(())
    }
    Config::new()
        .rate_limit("threads_race", RateLimitConfig::new().max_wait(ms(0)))
        .install()
        .unwrap();
    let threads = [(); 2].map(|()| std::thread::spawn(|| (0..50_000).try_for_each(|_| call())));
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [Ok(()), Ok(())]);
}
