//! One quota for all, while Redis is well.

use resilience_core::BulkheadConfig;
use resilience_tests::redis_support::cluster;

use crate::worker::{BURST, PAUSE, RATE, busy_fleet, now, sent, used};
use crate::*;

const HOUR: Duration = secs(3_600);

/// The most attempts by which any stretch of time held more than its share.
fn worst_excess(times: &[Duration]) -> f64 {
    let (mut level, mut worst) = (1.0, 1.0f64);
    for pair in times.windows(2) {
        level = (level - (pair[1] - pair[0]).as_secs_f64() * f64::from(RATE)).max(0.0) + 1.0;
        worst = worst.max(level);
    }
    worst
}

async fn five_share_it(url: &str) {
    let workers = busy_fleet(url).await;
    let began = now();
    sleep(secs(6)).await;
    let span = began..now();
    workers[3].refuse_the_next();
    let refused = workers[3].says("429", began).await;
    sleep(PAUSE * 2).await;

    let (share, excess) =
        (used(&workers, span.clone()), worst_excess(&sent(&workers, span.clone())));
    let each: Vec<_> = workers.chunks(1).map(|one| sent(one, span.clone()).len()).collect();
    let late = sent(&workers, refused..refused + PAUSE).pop().map(|last| last - refused);
    println!("used {share:.3}, worst excess {excess:.1}, each {each:?}, last after a 429 {late:?}");
    assert!((0.85..1.05).contains(&share));
    assert!(excess <= f64::from(BURST + RATE / 5));
    assert!(each[4] >= 45, "a quiet process is not crowded out");
    assert!(each[0] > 140, "a busy one gets more than a fifth");
    assert!(late.is_none_or(|late| late < PAUSE / 4));
    assert!(!sent(&workers, refused + PAUSE..now()).is_empty());
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn five_processes_share_a_quota_and_a_pause() {
    let (_turn, server) = redis().await;
    five_share_it(&server.url()).await;
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn they_do_on_a_cluster_too() {
    let _turn = turn().await;
    let nodes = cluster(&["0 5460", "5461 10922", "10923 16383"]).await;
    five_share_it(&nodes[0].url()).await;
}

/// A process whose answer was late went on its share, so exact counts are asked of those that had none.
async fn unhurried(trial: impl AsyncFn(&RedisServer) -> Option<()>) {
    let (_turn, server) = redis().await;
    for _ in 0..20 {
        run(&server, "FLUSHALL");
        if trial(&server).await.is_some() {
            return;
        }
    }
    panic!("Redis never answered in time");
}

/// `None` if an answer was late.
async fn in_time<T>(work: impl Future<Output = T>) -> Option<T> {
    let result = work.await;
    sleep(ms(100)).await;
    (status().late == 0).then_some(result)
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn a_burst_is_the_whole_fleets_and_needs_no_wait() {
    unhurried(async |server| {
        for expected in [4, 4, 2, 0] {
            let _member = member(server).await;
            install(shared(1, HOUR).burst(10).max_wait(Duration::ZERO));
            assert_eq!(in_time(admitted(4)).await?, expected);
        }
        Some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn each_key_has_its_own_and_is_not_stored() {
    #[resilient(rate_limit = "api", per = tenant)]
    async fn of(tenant: &str) -> Result<(), Fault> {
        Ok(())
    }
    unhurried(async |server| {
        for (tenant, is_ok) in [("acme", true), ("acme", false), ("{zeta} ]]", true)] {
            let _member = member(server).await;
            install(shared(1, HOUR));
            assert_eq!(in_time(of(tenant)).await?.is_ok(), is_ok);
        }
        let keys: Vec<String> = query(server, "KEYS *quota:api*");
        assert_eq!(keys.len(), 2);
        assert!(keys.iter().all(|key| !key.contains("acme") && !key.contains("zeta")));
        Some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn a_caller_that_leaves_wastes_no_quota() {
    unhurried(async |server| {
        let _first = member(server).await;
        install(shared(1, HOUR));
        in_time(async { assert!(futures::poll!(Box::pin(send())).is_pending()) }).await?;
        let _second = member(server).await;
        install(shared(1, HOUR));
        assert_eq!(in_time(admitted(2)).await?, 1);
        Some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn a_new_rate_applies_to_what_was_spent_under_the_old() {
    unhurried(async |server| {
        let _member = member(server).await;
        install(shared(1, HOUR).burst(3));
        assert_eq!(in_time(admitted(5)).await?, 3);
        install(shared(1, HOUR * 10).burst(3));
        assert_eq!(in_time(admitted(5)).await?, 0);
        install(shared(100, secs(1)).burst(3));
        assert_eq!(admitted(5).await, 5);
        Some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn attempts_that_queue_for_a_slot_have_still_paid() {
    #[resilient(rate_limit = "api", bulkhead = "one")]
    async fn slow() -> Result<(), Fault> {
        sleep(ms(30)).await;
        Ok(())
    }
    unhurried(async |server| {
        let _member = member(server).await;
        install(shared(1, HOUR).burst(4));
        let one = BulkheadConfig::new().max_concurrent(1).max_waiting(10);
        Config::new().bulkhead("one", one).install().unwrap();
        let results = in_time(futures::future::join_all([slow(), slow(), slow()])).await?;
        assert_eq!(results, [Ok(()), Ok(()), Ok(())]);
        assert_eq!(in_time(admitted(4)).await?, 1);
        Some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn a_second_pause_slows_the_whole_fleet() {
    #[resilient(rate_limit = "api", retries = 0)]
    async fn refused() -> Result<(), Quota> {
        Err(crate::used_up(ms(100)))
    }
    let (_turn, server) = redis().await;
    let slowed = || {
        let record: String = query(&server, &format!("GET {PREFIX}quota:api"));
        record.rsplit(' ').next().unwrap().to_owned()
    };
    for expected in ["0", "14000000"] {
        let _member = member(&server).await;
        install(shared(100, secs(1)));
        assert!(matches!(refused().await, Err(Quota::UsedUp(_))));
        sleep(ms(500)).await;
        assert_eq!(slowed(), expected);
    }
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn a_slowdown_is_seen_by_every_member_and_ends_within_35_seconds() {
    let (_turn, server) = redis().await;
    for (seconds_ago, slowest) in [(1, Some(101.0..140.0)), (35, None)] {
        let now = query::<(u64, u64)>(&server, "TIME").0 * 1_000_000;
        let paused = now - seconds_ago * 1_000_000;
        let record = format!("{now} 0 0 {paused} 0 312500 10000000");
        resilience_tests::redis_support::set(
            &server,
            &format!("{PREFIX}quota:api"),
            record.as_bytes(),
        );
        let _member = member(&server).await;
        install(shared(3_200, secs(1)));
        send().await.unwrap();
        match (snapshot().rate_limit("api").unwrap().slowed_to, slowest) {
            (Some(rate), Some(range)) => assert!(range.contains(&rate), "{rate}"),
            (rate, range) => assert_eq!((rate, range), (None, None)),
        }
    }
}

#[test]
#[ignore = "needs .ci/databases"]
fn blocking_code_needs_no_runtime() {
    #[resilient(blocking, rate_limit = "api")]
    fn read() -> Result<(), Fault> {
        Ok(())
    }
    let (_turn, server) = futures::executor::block_on(redis());
    let _member = futures::executor::block_on(member(&server));
    install(shared(20, secs(1)));
    let began = std::time::Instant::now();
    (0..5).for_each(|_| read().unwrap());
    assert!(began.elapsed() >= ms(150));
    assert!(query::<bool>(&server, &format!("EXISTS {PREFIX}quota:api")));
}

/// `MEMBERS=1000` gives the manual's figure.
#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn an_idle_member_costs_redis_one_script_a_second() {
    let size: u32 = std::env::var("MEMBERS").map_or(100, |size| size.parse().unwrap());
    let (_turn, server) = redis().await;
    let mut members = Vec::new();
    for _ in 0..size {
        members.push(member(&server).await);
    }
    sleep(secs(2)).await;
    let number = |section: &str, field: &str| -> f64 {
        let info: String = query(&server, &format!("INFO {section}"));
        info.split(field).nth(1).unwrap().split([',', '\r']).next().unwrap().parse().unwrap()
    };
    let cpu = || number("cpu", "used_cpu_sys:") + number("cpu", "used_cpu_user:");
    run(&server, "CONFIG RESETSTAT");
    let (began, cpu_before) = (Instant::now(), cpu());
    sleep(secs(4)).await;
    let [scripts, commands, cpu] = [
        number("commandstats", "cmdstat_eval:calls="),
        number("stats", "total_commands_processed:"),
        cpu() - cpu_before,
    ]
    .map(|total| total / began.elapsed().as_secs_f64());
    println!(
        "{size} members: {scripts:.0} scripts, {commands:.0} commands, {cpu:.3}s of CPU a second"
    );
    assert_eq!(status().size, size);
    assert!((0.5..1.3).contains(&(scripts / f64::from(size))));
}
