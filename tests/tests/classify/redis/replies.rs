//! A server's error in reply to one command.

use std::net::TcpListener;

use resilience_core::Outcome;
use resilience_tests::ms;
use resilience_tests::redis_server::free_port;
use tokio::time::sleep;

use crate::redis::{ANSWERED, UNPLACED, class, connect, fail, query, refused, run, start, unsure};

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_server_that_is_loading_had_no_effect() {
    let slow = "--key-load-delay 100000 --loading-process-events-interval-bytes 1024";
    let (mut server, mut db) = start(&format!("{slow} --rdbcompression no")).await;
    for key in 0..1000 {
        run(&mut db, &format!("SETRANGE {key} 2000 x")).await;
    }
    run(&mut db, "SAVE").await;
    server.restart();
    let mut db = connect(&server.url()).await.unwrap();
    assert_eq!(fail(&mut db, "INCR n").await, refused("loading"));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn each_refusal_of_a_write_is_transient() {
    let (_server, mut db) = start("").await;
    let silent_primary = TcpListener::bind("127.0.0.1:0").unwrap();
    let demote = format!("REPLICAOF 127.0.0.1 {}", silent_primary.local_addr().unwrap().port());
    for (cause, command, expected) in [
        ("CONFIG SET min-replicas-to-write 1", "INCR n", refused("no_replicas")),
        ("CONFIG SET min-replicas-to-write 0 maxmemory 1", "INCR n", unsure("out_of_memory")),
        (&demote, "DEL n", refused("read_only")),
        ("CONFIG SET maxmemory 0 replica-serve-stale-data no", "GET n", refused("master_down")),
    ] {
        run(&mut db, cause).await;
        assert_eq!(fail(&mut db, command).await, expected);
    }
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_server_that_is_busy_with_a_script_had_no_effect() {
    let (server, mut db) = start("--busy-reply-threshold 1").await;
    let mut hog = connect(&server.url()).await.unwrap();
    tokio::spawn(async move {
        redis::cmd("EVAL").arg("while true do end").arg(0).exec_async(&mut hog).await
    });
    while query::<()>(&mut db, "GET n").await.is_ok() {}
    assert_eq!(fail(&mut db, "INCR n").await, refused("busy"));
    assert_eq!(class(connect(&format!("{}/1", server.url())).await.unwrap_err()), refused("busy"));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_cluster_that_is_down_or_moving_a_slot_proves_nothing() {
    let node = |bus| format!("--cluster-enabled yes --cluster-port {bus}");
    let (_owner, mut owner) = start(&node(free_port())).await;
    let bus = free_port();
    let (server, mut db) = start(&node(bus)).await;
    assert_eq!(fail(&mut db, "INCR n").await, unsure("cluster_down"));

    run(&mut owner, "CLUSTER ADDSLOTSRANGE 0 16383").await;
    run(&mut owner, &format!("CLUSTER MEET 127.0.0.1 {} {bus}", server.port())).await;
    while !query::<String>(&mut db, "CLUSTER INFO").await.unwrap().contains("cluster_state:ok") {
        sleep(ms(20)).await;
    }
    // MOVED: this client would only ask the same node again.
    assert_eq!(fail(&mut db, "INCR n").await, UNPLACED);

    let id: String = query(&mut owner, "CLUSTER MYID").await.unwrap();
    let slot: u16 = query(&mut db, "CLUSTER KEYSLOT n").await.unwrap();
    run(&mut db, &format!("CLUSTER SETSLOT {slot} IMPORTING {id}")).await;
    run(&mut db, "ASKING").await;
    assert_eq!(fail(&mut db, "MSET {n}a 1 {n}b 2").await, unsure("try_again"));
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn only_a_known_mistake_is_a_sign_of_health() {
    let (_server, mut db) = start("").await;
    run(&mut db, "SET text words").await;
    for mistake in ["INCR text", "LPUSH text 1", "NONSENSE", "GET", "EVALSHA 0 0", "SET a b c"] {
        assert_eq!(fail(&mut db, mistake).await, ANSWERED);
    }
    // These need a proxy, a failing disk or luck in a race, so the server is asked for them.
    for (reply, expected) in [
        ("ERR upstream failure", UNPLACED),
        ("NEWCODE anything", UNPLACED),
        ("ERR max number of clients reached", refused("too_many_connections")),
        ("MISCONF Errors writing", ("server_fault", false, false, Outcome::Failure)),
    ] {
        let mut eval = redis::cmd("EVAL");
        eval.arg("return redis.error_reply(ARGV[1])").arg(0).arg(reply);
        assert_eq!(class(eval.exec_async(&mut db).await.unwrap_err()), expected);
    }
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_failover_ends_a_blocking_command() {
    let (server, mut admin) = start("").await;
    let mut db = connect(&server.url()).await.unwrap();
    let blocked = tokio::spawn(async move { fail(&mut db, "BLPOP jobs 0").await });
    while !query::<String>(&mut admin, "INFO clients").await.unwrap().contains("blocked_clients:1")
    {
    }
    let silent_primary = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent_primary.local_addr().unwrap().port();
    run(&mut admin, &format!("REPLICAOF 127.0.0.1 {port}")).await;
    assert_eq!(blocked.await.unwrap(), unsure("unblocked"));
}

#[test]
fn a_command_that_failed_in_a_script_of_redis_6_goes_by_its_own_code() {
    let failed = "Error running script (call to f_a471): @user_script:1:";
    let read_only = "@user_script: 1: -READONLY You can't write against a read only replica.";
    for (reply, expected) in [
        (format!("{failed} {read_only}"), unsure("read_only")),
        (format!("{failed} @user_script: 1: -OOM command not allowed"), unsure("out_of_memory")),
        (format!("{failed} WRONGTYPE Operation against a key"), ANSWERED),
        (format!("{failed} ERR value is not an integer or out of range"), ANSWERED),
        (format!("{failed} user_script:1: READONLY is no variable"), UNPLACED),
        (failed.to_owned(), UNPLACED),
    ] {
        let value = redis::parse_redis_value(format!("-ERR {reply}\r\n").as_bytes()).unwrap();
        assert_eq!(class(value.extract_error().unwrap_err()), expected, "{reply}");
    }
}
