//! Which waits stop a retry, and which words bring it back.

use resilience_core::{GiveUpReason, Transient};
use resilience_tests::give_ups;

use crate::writes::*;

#[tokio::test(start_paused = true)]
async fn a_body_that_waited_for_nothing_or_only_slept_is_retried() {
    async fn ready() -> io::Result<()> {
        reset()
    }
    let _env = isolate();
    let counts = [
        attempts!([] reset()),
        attempts!([] ready().await),
        attempts!([] sleep(ms(1)).await; tokio::task::yield_now().await; reset()),
        attempts!([] sleep(secs(1)).await; Ok(())),
        attempts!([] std::future::pending().await),
        attempts!([] futures::future::pending().await),
        attempts!([] tokio::join!(sleep(ms(1)), sleep(ms(2))); reset()),
    ];
    assert_eq!(counts, [4; 7]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_in_or_after_an_unseen_wait_is_not_retried() {
    let env = isolate();
    let counts = [
        attempts!([] hang().await),
        attempts!([] unseen(reset()).await),
        attempts!([] write().await?; reset()),
        attempts!([] write().await?; sleep(secs(1)).await; Ok(())),
        attempts!([] tokio::time::timeout(ms(5), hang()).await?),
        attempts!([] tokio::select! { result = hang() => result, () = sleep(secs(1)) => Ok(()) }),
        attempts!([] futures::join!(hang(), sleep(secs(1))).0),
        attempts!([] futures::future::join(hang(), async { sleep(secs(1)).await }).await.0),
    ];
    assert_eq!((counts, give_ups(&env)), ([1; 8], vec![GiveUpReason::NotIdempotent; 8]));
}

#[tokio::test(start_paused = true)]
async fn a_task_is_a_wait_even_if_it_has_ended() {
    let _env = isolate();
    assert_eq!(attempts!([] tokio::spawn(hang()).await?), 1);
    let finished =
        attempts!([] let task = tokio::spawn(write()); sleep(ms(9)).await; task.await??; reset());
    assert_eq!(finished, 1);
}

#[tokio::test(start_paused = true)]
async fn a_carried_task_reports_its_own_waits() {
    #[resilient(idempotent = true)]
    async fn read() -> io::Result<()> {
        unseen(Ok(())).await
    }
    let _env = isolate();
    assert_eq!(attempts!([] tokio::spawn(attempt::carry(read())).await??; reset()), 4);
    assert_eq!(attempts!([] tokio::spawn(attempt::carry(write())).await??; reset()), 1);
    assert_eq!(attempts!([] tokio::spawn(attempt::carry(write())); sleep(ms(9)).await; reset()), 1);
    assert_eq!(attempts!([] attempt::outside(write()).await?; reset()), 4);
}

#[tokio::test(start_paused = true)]
async fn a_proof_covers_only_the_operation_that_failed() {
    macro_rules! both {
        ($($body:tt)*) => { [attempts!([] $($body)*), attempts!([idempotent = false] $($body)*)] };
    }
    async fn connect() -> io::Result<tokio::net::TcpStream> {
        unseen(Err(ErrorKind::ConnectionRefused.into())).await
    }
    async fn refused_at_once() -> io::Result<()> {
        refused()
    }
    let _env = isolate();
    let retried = [
        both!(unseen(refused()).await),
        both!(unseen(refused()).await?; Ok(())),
        both!(match unseen(refused()).await {
            Ok(()) => Ok(()),
            Err(error) => Err(error),
        }),
        both!(sleep(ms(1)).await; async { unseen(refused()).await }.await),
        both!(tokio::time::timeout(ms(100), unseen(refused())).await?),
    ];
    assert_eq!(retried, [[4; 2]; 5]);
    let withheld = [
        both!(write().await?; unseen(refused()).await),
        both!(write().await?; refused_at_once().await),
        both!(write().await?; refused()),
        both!(_ = unseen(reset()).await; unseen(refused()).await),
        both!(for result in [Ok(()), refused()] { unseen(result).await?; } Ok(())),
        both!(
            async {
                write().await?;
                unseen(refused()).await
            }
            .await
        ),
        both!(tokio::try_join!(hang(), unseen(refused())).map(drop)),
        both!(futures::try_join!(write(), unseen(refused())).map(drop)),
        both!(tokio::select! { () = sleep(ms(0)) => { write().await?; unseen(refused()).await } }),
        both!(
            async {
                write().await?;
                connect().await.map(drop)
            }
            .await
        ),
        both!(tokio::select! { done = write() => done? }; tokio::select! { done = unseen(refused()) => done }),
        both!(assert!(write().await.is_ok()); _ = vec![unseen(refused()).await?; 2]; Ok(())),
        both!(tokio::try_join!(biased; write(), unseen(refused())).map(drop)),
        both!(futures::future::try_join(hang(), unseen(refused())).await.map(drop)),
        both!(let first = connect().await.map(drop); unseen(reset()).await.or(first)),
        both!(let task = tokio::spawn(write()); unseen(refused()).await?; task.await?),
    ];
    assert_eq!(withheld, [[1; 2]; 16]);
}

#[tokio::test(start_paused = true)]
async fn only_the_author_can_say_that_an_answer_had_no_effect() {
    let _env = isolate();
    let answered =
        attempts!([idempotent = false] () -> Fault { _ = write().await; Err(Fault::Refused) });
    let after_a_write = attempts!([idempotent = false] () -> Fault {
        _ = write().await;
        _ = write().await;
        Err(Fault::Refused)
    });
    assert_eq!((answered.0, after_a_write.0), (4, 1));
}

#[tokio::test(start_paused = true)]
async fn waiting_for_a_lock_or_a_connection_is_harmless() {
    let _env = isolate();
    let lock = tokio::sync::Mutex::new(());
    let _held = lock.lock().await;
    let locked = attempts!([timeout = "5ms"] (lock: tokio::sync::Mutex<()>) -> io::Error {
        let _guard = lock.lock().await;
        Ok(())
    });
    async fn connect() -> io::Result<tokio::net::TcpStream> {
        std::future::pending().await
    }
    assert_eq!((locked.0, attempts!([] connect().await.map(drop))), (4, 4));
    assert_eq!(attempts!([] tokio::time::timeout(ms(5), connect()).await?.map(drop)), 4);
}

#[tokio::test(start_paused = true)]
async fn the_author_speaks_for_the_whole_body() {
    let _env = isolate();
    let counts = [
        attempts!([idempotent = true] hang().await),
        attempts!([] attempt::idempotency_key(); hang().await),
        attempts!([] attempt::idempotency_key_for("step"); hang().await),
        attempts!([idempotency_key = String::from("order")] hang().await),
        attempts!([] if attempt::number() == 1 { attempt::checkpoint(); } hang().await),
        attempts!([retry_if = |_| true] hang().await),
        attempts!([retry_if = |_| true] write().await?; reset()),
        attempts!([retry_ok_if = |()| true] write().await),
    ];
    assert_eq!(counts, [4; 8]);
    assert_eq!(attempts!([retry_if = |error| error.kind() != ErrorKind::TimedOut] hang().await), 1);
}

#[tokio::test(start_paused = true)]
async fn the_author_speaks_for_an_error_of_their_own() {
    #[derive(Debug, thiserror::Error, Transient)]
    #[error(transparent)]
    enum Marked {
        #[transient]
        Limit(#[from] resilience_core::Error),
        #[transient(delegate)]
        Io(#[from] io::Error),
    }
    let _env = isolate();
    let (timeouts, error) = attempts!([timeout = "5ms"] () -> Marked { Ok(hang().await?) });
    assert!(!error.unwrap_err().to_string().contains("not retried"));
    let delegated = attempts!([] () -> Marked { Ok(unseen(reset()).await?) }).0;
    let marked = attempts!([] () -> Fault { _ = write().await; Err(Fault::Down) }).0;
    let unmarked = attempts!([timeout = "5ms"] () -> Fault { _ = hang().await; Ok(()) }).0;
    assert_eq!([timeouts, delegated, marked, unmarked], [4, 1, 4, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_is_safe_only_if_it_is_safe_to_repeat() {
    #[resilient]
    async fn silent() -> io::Result<()> {
        write().await
    }
    #[resilient(retries = 0)]
    async fn once(result: io::Result<()>) -> io::Result<()> {
        unseen(result).await
    }
    #[resilient(idempotent = true)]
    async fn read() -> io::Result<()> {
        write().await
    }
    #[resilient(idempotency_key = String::from("order"))]
    async fn derived() -> io::Result<()> {
        write().await
    }
    let _env = isolate();
    let retried = [
        attempts!([] read().await?; reset()),
        attempts!([] derived().await?; reset()),
        attempts!([] once(refused()).await),
        attempts!([idempotent = true] silent().await?; reset()),
    ];
    let withheld = [
        attempts!([] silent().await?; reset()),
        attempts!([] silent().await?; once(refused()).await),
        attempts!([] write().await?; once(refused()).await),
        attempts!([] once(reset()).await),
    ];
    assert_eq!((retried, withheld), ([4; 4], [1; 4]));
}

#[tokio::test(start_paused = true)]
async fn idempotent_covers_no_mark_and_no_random_key() {
    #[resilient]
    async fn keyed() -> io::Result<()> {
        attempt::idempotency_key();
        write().await
    }
    #[resilient(idempotent = false)]
    async fn unrepeatable() -> io::Result<()> {
        Ok(())
    }
    #[resilient(idempotent = true)]
    async fn between() -> io::Result<()> {
        keyed().await
    }
    #[resilient]
    async fn marks() -> io::Result<()> {
        attempt::mark_effect();
        Ok(())
    }
    let _env = isolate();
    let counts = [
        attempts!([idempotent = true] attempt::mark_effect(); reset()),
        attempts!([idempotent = true] keyed().await?; reset()),
        attempts!([idempotent = true] between().await?; reset()),
        attempts!([idempotent = true] unrepeatable().await?; reset()),
        attempts!([idempotent = true] marks().await?; reset()),
    ];
    assert_eq!(counts, [1, 1, 1, 1, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_hedged_call_makes_one_nested_key() {
    type Keys = std::sync::Mutex<Vec<attempt::Uuid>>;
    #[resilient(retries = 0)]
    async fn charge(keys: &Keys) -> io::Result<()> {
        keys.lock().unwrap().push(attempt::idempotency_key());
        Ok(())
    }
    #[resilient(retries = 3, hedge_after = "10ms", idempotent = true)]
    async fn hedged(keys: &Keys, delays: [u64; 2], then: u64) -> io::Result<()> {
        sleep(ms(delays[attempt::number() as usize - 1])).await;
        charge(keys).await?;
        if then > 0 {
            sleep(ms(then)).await;
        }
        reset()
    }
    for (delays, then) in [([0, 0], 50), ([20, 0], 0), ([20, 50], 0), ([20, 10], 50)] {
        let (_env, keys) = (isolate(), Keys::default());
        hedged(&keys, delays, then).await.unwrap_err();
        assert_eq!(keys.lock().unwrap().len(), 1, "{delays:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_closure_is_one_operation_that_only_ours_can_end() {
    async fn count(body: impl AsyncFn() -> io::Result<()>) -> u32 {
        let (policy, count) = (Policy::new().retries(3).timeout(ms(50)), std::cell::Cell::new(0));
        let counted = || async {
            count.set(count.get() + 1);
            body().await
        };
        policy.run(counted).await.unwrap_err();
        count.get()
    }
    #[resilient(retries = 0, idempotent = true)]
    async fn read(result: impl Future<Output = io::Result<()>>) -> io::Result<()> {
        result.await
    }
    let _env = isolate();
    assert_eq!(count(hang).await, 1);
    assert_eq!(count(async || unseen(refused()).await).await, 4);
    assert_eq!(count(async || read(hang()).await).await, 4);
    assert_eq!(count(async || write().await.and(read(unseen(refused())).await)).await, 1);
    // The read is polled, and then dropped, in the poll that starts the write.
    let abandoned = async || {
        _ = tokio::time::timeout(ms(5), read(hang())).await;
        unseen(reset()).await
    };
    assert_eq!(count(abandoned).await, 1);
}

#[test]
fn a_blocking_body_is_one_unseen_wait() {
    #[resilient(blocking, retries = 3)]
    fn silent(count: &mut u32, result: fn() -> io::Result<()>) -> io::Result<()> {
        *count += 1;
        result()
    }
    #[resilient(blocking, retries = 3, idempotent = true)]
    fn declared(count: &mut u32, result: fn() -> io::Result<()>) -> io::Result<()> {
        *count += 1;
        result()
    }
    let (_env, mut counts) = (isolate(), [0; 3]);
    silent(&mut counts[0], reset).unwrap_err();
    silent(&mut counts[1], refused).unwrap_err();
    declared(&mut counts[2], reset).unwrap_err();
    assert_eq!(counts, [1, 4, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_is_there_at_once_may_still_follow_a_write() {
    async fn increment() -> redis::RedisResult<()> {
        Ok(())
    }
    let _env = isolate();
    assert_eq!(attempts!([] increment().await.unwrap(); reset()), 1);
}
