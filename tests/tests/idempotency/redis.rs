//! The Redis store, against real servers.

use std::io::ErrorKind;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;

use futures::future::join_all;
use resilience_core::idempotency::RedisStore;
use resilience_tests::redis_server::{RedisServer, free_port};
use resilience_tests::{ms, secs};
use tokio::spawn;

use crate::support::{Shop, layer};
use resilience_tests::redis_support::{Proxy, cluster, query, run, set, until, until_it_says};

const DOWN: &str = "503 store_unavailable";
const UNKNOWN: &str = "507 outcome_unknown again";
const THIRDS: [&str; 3] = ["0 5460", "5461 10922", "10923 16383"];

async fn store(url: &str) -> RedisStore {
    RedisStore::connect_volatile(url, "payments").await.unwrap()
}

async fn shop(url: &str) -> Shop {
    Shop::new(layer(store(url).await).max_wait(ms(0)))
}

async fn start(options: &str) -> (RedisServer, Shop) {
    let server = RedisServer::start(options);
    let shop = shop(&server.url()).await;
    (server, shop)
}

/// Redis's key and value for one of the fixture's requests.
fn fixture(name: &str) -> (&'static str, Vec<u8>) {
    let mut lines = include_str!("fixtures/redis-1.txt").lines();
    let line = lines.find_map(|line| line.strip_prefix(name)).unwrap();
    let (key, hex) = line.trim().split_once(' ').unwrap();
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    (key, (0..hex.len()).step_by(2).map(byte).collect())
}

/// The fixture's answer with one more header, the route, which the format has always had room for.
fn with_route(record: &[u8]) -> Vec<u8> {
    // The record's head and the answer's status; the count of headers; the one header; the body.
    let (head, header, body) = (&record[..38], &record[42..87], &record[87..]);
    [head, &2u32.to_be_bytes(), header, b"\0\0\0\x10idempotent-route\0\0\0\0", body].concat()
}

fn get(server: &RedisServer, key: &str) -> Vec<u8> {
    query(server, &format!("GET {key}"))
}

mod standalone {
    suite!(
        #[cfg_attr(test, tokio::test, ignore = "needs Redis: run .ci/databases")]
        {
            let server = super::RedisServer::start("");
            let store = super::store(&server.url()).await;
            (server, store)
        }
    );
}

mod three_nodes {
    suite!(
        #[cfg_attr(test, tokio::test, ignore = "needs Redis: run .ci/databases")]
        {
            let nodes = super::cluster(&super::THIRDS).await;
            let store = super::RedisStore::connect(&nodes[0].url(), "payments").await.unwrap();
            (nodes, store)
        }
    );
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn an_outage_runs_no_handler_and_a_restart_keeps_the_records() {
    let (mut server, shop) = start("--appendonly yes --appendfsync always").await;
    assert_eq!(shop.ask("a", "").await, "200 run 1");
    let running = spawn(shop.ask("b", "wait"));
    shop.has_run(2).await;
    server.stop();
    assert_eq!([shop.ask("a", "").await, shop.ask("c", "").await], [DOWN; 2]);
    shop.open_gate();
    assert_eq!((running.await.unwrap().as_str(), shop.runs()), ("200 run 2", 2));
    server.restart();
    shop.layer.drain().await;
    assert_eq!(shop.ask_while(DOWN, "a", "").await, "200 run 1 again");
    assert_eq!(shop.ask("b", "wait").await, "200 run 2 again");
    assert_eq!(shop.ask("c", "").await, "200 run 3");
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_full_server_refuses_new_keys_but_renews_completes_releases_and_replays() {
    let (server, shop) = start("").await;
    let shop = shop.with(shop.layer.clone().lease(secs(3)));
    let kept = spawn(shop.ask("running", "wait"));
    shop.has_run(1).await;
    let freed = spawn(shop.ask("b", "wait 429 no_effect"));
    shop.has_run(2).await;
    run(&server, "CONFIG SET maxmemory 1");
    assert_eq!(shop.ask("c", "").await, DOWN);
    let (key, _) = fixture("running");
    let before = get(&server, key);
    until(|| get(&server, key) > before).await;
    shop.open_gate();
    shop.open_gate();
    assert_eq!([kept.await.unwrap(), freed.await.unwrap()], ["200 run 1", "429 run 2"]);
    assert_eq!(shop.ask("running", "wait").await, "200 run 1 again");
    run(&server, "CONFIG SET maxmemory 0");
    assert_eq!([shop.ask("b", "").await, shop.ask("c", "").await], ["200 run 3", "200 run 4"]);
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_claim_whose_reply_is_lost_is_repeated_or_released() {
    let server = RedisServer::start("");
    let (proxy, url) = Proxy::to(&server).await;
    let shop = shop(&url).await;
    proxy.grants_to_lose.store(1, SeqCst);
    assert_eq!(shop.ask("a", "").await, "200 run 1");
    assert_eq!(proxy.grants_to_lose.swap(2, SeqCst), 0);
    assert_eq!(shop.ask("b", "").await, DOWN);
    shop.layer.drain().await;
    assert_eq!(shop.ask("b", "").await, "200 run 2");
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_paused_server_leaves_no_stuck_key() {
    let (server, shop) = start("").await;
    let info: String = query(&server, "INFO server");
    let id = info.lines().find_map(|line| line.strip_prefix("process_id:")).unwrap();
    let signal = |name| {
        let command = format!("kill -{name} {id}");
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    };
    signal("STOP");
    assert_eq!(shop.ask("a", "").await, DOWN);
    signal("CONT");
    shop.layer.drain().await;
    until_it_says(&server, "INFO commandstats", "cmdstat_set:calls=3,").await;
    assert_eq!(shop.ask("a", "").await, "200 run 1");
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_silent_connection_is_replaced_once_for_all_requests() {
    let server = RedisServer::start("");
    let (proxy, url) = Proxy::to(&server).await;
    let shop = shop(&url).await;
    proxy.silenced.store(1, SeqCst);
    let replies = join_all((0..50).map(|key| shop.ask(&key.to_string(), ""))).await;
    assert!(replies.iter().all(|reply| reply.starts_with("200")), "{replies:?}");
    assert_eq!((shop.runs(), proxy.connections.load(SeqCst)), (50, 2));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_primary_that_became_a_replica_is_left() {
    let (old, new) = (RedisServer::start(""), RedisServer::start(""));
    let (proxy, url) = Proxy::to(&old).await;
    let shop = shop(&url).await;
    run(&old, &format!("REPLICAOF 127.0.0.1 {}", new.port()));
    proxy.target.store(new.port(), SeqCst);
    assert_eq!([shop.ask("a", "").await, shop.ask("a", "").await], [DOWN, "200 run 1"]);
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_new_key_takes_two_round_trips_and_a_replay_one_even_with_no_cached_script() {
    let server = RedisServer::start("");
    let (proxy, url) = Proxy::to(&server).await;
    let shop = shop(&url).await;
    for (reply, round_trips) in [("200 run 1", 2), ("200 run 1 again", 1)] {
        run(&server, "SCRIPT FLUSH");
        proxy.round_trips.store(0, SeqCst);
        assert_eq!(shop.ask("a", "").await, reply);
        shop.layer.drain().await;
        assert_eq!(proxy.round_trips.load(SeqCst), round_trips);
    }
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_record_that_cannot_be_read_is_left_alone_and_spoils_no_other() {
    let (server, shop) = start("").await;
    let shop = shop.with(shop.layer.clone().safe_to_rerun(true));
    let ((key, good), (_, held)) = (fixture("finished"), fixture("lapsed"));
    for bad in [
        &b""[..],
        b"nonsense",
        &good[..20],
        &good[..good.len() - 1],
        &[&[2], &good[1..]].concat(),
        &held[..65],
        &[&held[..65], b"x"].concat(),
    ] {
        set(&server, key, bad);
        assert_eq!(shop.ask("finished", "201").await, UNKNOWN);
        assert_eq!(get(&server, key), bad);
    }
    run(&server, &format!("DEL {key}"));
    let running = spawn(shop.ask("finished", "wait"));
    shop.has_run(1).await;
    run(&server, &format!("DEL {key}"));
    run(&server, &format!("LPUSH {key} x"));
    shop.open_gate();
    assert_eq!(running.await.unwrap(), "200 run 1");
    assert_eq!(shop.ask("finished", "wait").await, UNKNOWN);
    assert_eq!(query::<String>(&server, &format!("TYPE {key}")), "list");
    assert_eq!(shop.ask("other", "").await, "200 run 2");
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn format_1_is_read() {
    let (server, shop) = start("").await;
    for (key, value) in ["finished", "running", "lapsed"].map(fixture) {
        set(&server, key, &value);
    }
    assert_eq!(shop.ask("finished", "201").await, "201 run 1 again");
    assert_eq!(shop.ask("running", "wait").await, "409 key_in_use");
    assert_eq!((shop.ask("lapsed", "wait").await.as_str(), shop.runs()), (UNKNOWN, 0));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn format_1_is_written() {
    let (server, shop) = start("").await;
    let now = || query::<(u64, u64)>(&server, "TIME").0;
    shop.ask("finished", "201").await;
    let (key, value) = fixture("finished");
    assert_eq!(get(&server, key), with_route(&value));
    assert!((1..=86_400).contains(&query::<i64>(&server, &format!("TTL {key}"))));
    let start = now();
    spawn(shop.ask("running", "wait"));
    shop.has_run(2).await;
    let (key, value) = fixture("running");
    let written = get(&server, key);
    // The owner and the lease's end differ each time.
    assert_eq!((&written[..34], written.len()), (&value[..34], value.len()));
    let end: u64 = std::str::from_utf8(&written[50..]).unwrap().parse().unwrap();
    assert!((start..=now()).contains(&(end / 1_000 - 15)));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn services_share_a_server_and_no_records() {
    let (server, shop) = start("").await;
    for again in ["", " again"] {
        for (run, name) in (1..).zip(["payments", "refunds", "{a}", "_a_"]) {
            let store = RedisStore::connect_volatile(&server.url(), name).await.unwrap();
            assert_eq!(shop.with(layer(store)).ask("a", "").await, format!("200 run {run}{again}"));
        }
    }
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_cluster_gets_each_key_at_its_node_through_any_seed_that_answers() {
    let nodes = cluster(&THIRDS).await;
    let shop = shop(&format!("redis://127.0.0.1:{}, {}", free_port(), nodes[1].url())).await;
    for key in 1..=60 {
        assert_eq!(shop.ask(&key.to_string(), "").await, format!("200 run {key}"));
    }
    for node in &nodes {
        assert!(query::<usize>(node, "DBSIZE") > 0);
        assert!(!query::<String>(node, "INFO errorstats").contains("MOVED"));
    }
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_record_is_followed_while_its_slot_moves() {
    let nodes = cluster(&["0 16383", ""]).await;
    let ([from, to], (key, _)) = ([&nodes[0], &nodes[1]], fixture("finished"));
    let shop = shop(&from.url()).await;
    assert_eq!(shop.ask("finished", "").await, "200 run 1");
    let [from_id, to_id] = [from, to].map(|node| query::<String>(node, "CLUSTER MYID"));
    until_it_says(from, "CLUSTER NODES", &to_id).await;
    let slot: u16 = query(from, &format!("CLUSTER KEYSLOT {key}"));
    run(to, &format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
    run(from, &format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
    run(from, &format!("MIGRATE 127.0.0.1 {} {key} 0 60000", to.port()));
    assert_eq!(shop.ask("finished", "").await, "200 run 1 again");
    for node in [to, from] {
        run(node, &format!("CLUSTER SETSLOT {slot} NODE {to_id}"));
    }
    assert_eq!(shop.ask("finished", "").await, "200 run 1 again");
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_cluster_is_followed_to_a_replica_when_its_only_seed_dies() {
    let mut nodes = cluster(&["0 16383", ""]).await;
    let [primary, replica] = [0, 1].map(|at| query::<String>(&nodes[at], "CLUSTER MYID"));
    run(&nodes[1], &format!("CLUSTER REPLICATE {primary}"));
    until_it_says(&nodes[1], "INFO replication", "master_link_status:up").await;
    // Redis lists a replica only once it has copied something.
    run(&nodes[0], "SET something 1");
    until(|| format!("{:?}", query::<redis::Value>(&nodes[0], "CLUSTER SLOTS")).contains(&replica))
        .await;
    let shop = shop(&nodes[0].url()).await;
    assert_eq!(shop.ask("a", "").await, "200 run 1");
    run(&nodes[0], "SET last 1");
    until(|| query::<usize>(&nodes[1], "DBSIZE") == 3).await;
    nodes[0].stop();
    run(&nodes[1], "CLUSTER FAILOVER TAKEOVER");
    assert_eq!(shop.ask_while(DOWN, "a", "").await, "200 run 1 again");
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_mistake_is_named_and_the_password_is_not() {
    let (locked, open) = (RedisServer::start("--requirepass hush,1"), RedisServer::start(""));
    let no_auth = RedisServer::start("--rename-command AUTH x");
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = |password, port| format!("redis://:{password}@127.0.0.1:{port}");
    let good = url("hush,1", locked.port());
    let store = store(&good).await;
    assert!(!format!("{store:?} {:?}", layer(store.clone())).contains("hush"));
    assert_eq!(Shop::new(layer(store)).ask("a", "").await, "200 run 1");
    assert_eq!(RedisStore::connect(&good, "").await.unwrap_err().kind(), ErrorKind::InvalidInput);
    for (url, text) in [
        (url("hush", locked.port()), "check the user and password"),
        (locked.url(), "check the user and password"),
        (url("hush", no_auth.port()), "Redis at 127.0.0.1"),
        (url("hush", free_port()), "refused"),
        (url("hush", mute.local_addr().unwrap().port()), "Redis at 127.0.0.1"),
        (url("hush#", locked.port()), "percent-encoded"),
        (good.replace("redis:", "http:"), "not valid"),
        (String::new(), "not valid"),
        (format!("{good},{}", open.url()), "not part of a Cluster"),
        ("redis+sentinel://:hush@localhost".to_owned(), "Sentinel URL is not valid"),
    ] {
        let error = RedisStore::connect(&url, "payments").await.unwrap_err();
        assert!(error.to_string().contains(text), "{url}: {error}");
        assert!(!format!("{error:?}").contains("hush"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn an_outage_that_outlasts_the_lease_does_not_make_a_live_handler_look_dead() {
    let mut server = RedisServer::start("--appendonly yes --appendfsync always");
    let once = layer(store(&server.url()).await).lease(ms(2_000)).max_wait(ms(1_500));
    let shop = Shop::new(once.safe_to_rerun(true));
    let first = spawn(shop.ask("a", "wait"));
    shop.has_run(1).await;
    server.stop();
    tokio::time::sleep(ms(2_100)).await;
    server.restart();
    assert_eq!(shop.ask_while("503 store_unavailable", "a", "wait").await, "409 key_in_use");
    shop.open_gate();
    assert_eq!((first.await.unwrap().as_str(), shop.runs()), ("200 run 1", 1));
}
