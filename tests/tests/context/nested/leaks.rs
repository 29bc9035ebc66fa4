use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use resilience_core::attempt::{self, Uuid};
use resilience_core::{resilient, test_util};
use resilience_tests::{Fault, Script, ms, secs};
use tokio::sync::Barrier;
use tokio::task::yield_now;

use crate::nested::{Reply, attempts_around, exhaust, pay};

fn assert_outside() {
    assert_eq!((attempt::number(), attempt::remaining()), (0, None));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_thousand_interleaved_tasks_keep_their_own_context() {
    #[resilient(backoff = "none", budget = false, timeout = secs(3600 * (id + 1)))]
    async fn work(id: u64, all_inside: &Barrier, keys: &mut Vec<Uuid>) -> Reply {
        keys.push(attempt::idempotency_key());
        if keys.len() == 1 {
            all_inside.wait().await;
        }
        match id % 3 {
            0 => pay(&Script::failing(0), ms(1)).await?,
            1 => drop(exhaust().await),
            _ => {}
        }
        for _ in 0..5 {
            yield_now().await;
            assert_eq!(attempt::number() as usize, keys.len());
            assert_eq!(attempt::idempotency_key(), keys[0]);
            assert_eq!((attempt::remaining().unwrap() - secs(1)).as_secs() / 3600, id);
        }
        Err(Fault::Down)
    }
    let all_inside = Arc::new(Barrier::new(1000));
    let spawn = |id| {
        let all_inside = all_inside.clone();
        tokio::spawn(async move {
            let mut keys = Vec::new();
            assert_outside();
            assert_eq!(work(id, &all_inside, &mut keys).await, Err(Fault::Down));
            assert_outside();
            assert_eq!(keys.len(), if id % 3 == 2 { 3 } else { 1 });
            keys[0]
        })
    };
    let keys = futures::future::try_join_all((0..1000).map(spawn)).await.unwrap();
    assert_eq!(HashSet::<Uuid>::from_iter(keys).len(), 1000);
}

#[tokio::test(start_paused = true)]
async fn a_panic_leaves_no_context_behind() {
    let _env = test_util::isolate();
    let inner = async || call!([] panic!("{}", attempt::idempotency_key())).await;
    AssertUnwindSafe(call!([timeout = "1s"] inner().await)).catch_unwind().await.unwrap_err();
    assert_outside();
    assert_eq!(attempts_around(async || {}).await, 4);
}

#[tokio::test(start_paused = true)]
async fn a_suspended_or_dropped_call_leaves_no_context_behind() {
    let _env = test_util::isolate();
    let gateway = Script::failing(0);
    let mut call = Box::pin(call!([timeout = "1s"] pay(&gateway, secs(5)).await));
    assert!(futures::poll!(&mut call).is_pending());
    assert_outside();
    assert_eq!(attempts_around(async || {}).await, 4);
    drop(call);
    assert_outside();
    assert_eq!(attempts_around(async || {}).await, 4);
}

#[tokio::test(start_paused = true)]
async fn nothing_crosses_a_spawn_in_either_direction() {
    let _env = test_util::isolate();
    let script = Script::always(Fault::Down);
    let reply = call!([timeout = "1s", backoff = "constant"] {
        let task = tokio::spawn(async {
            assert_outside();
            attempt::mark_effect();
            exhaust().await.unwrap_err();
            pay(&Script::failing(0), ms(0)).await
        });
        task.await.unwrap()?;
        script.call()
    });
    assert_eq!((reply.await, script.times()), (Err(Fault::Down), [0, 100, 200].map(ms).to_vec()));
}
