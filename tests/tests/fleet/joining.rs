//! Joining, its mistakes, and what a member shows of its fleet.

use std::io::ErrorKind::{
    AlreadyExists, ConnectionRefused, InvalidInput, PermissionDenied, TimedOut,
};

use resilience_core::{BudgetConfig, Event, publish_metrics};

use crate::*;

/// Nothing listens on a port that is bound, and no other program can take it.
fn dead_url() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("redis://:hunter2@{}", socket.local_addr().unwrap());
    (socket, url)
}

#[tokio::test]
async fn a_mistake_is_an_error_without_the_password() {
    let (_env, (_socket, dead)) = (isolate(), dead_url());
    for (url, service, kind, words) in [
        ("redis//:hunter2@localhost", "shop", InvalidInput, "URL is not valid"),
        ("redis://:hunter2/x@localhost", "shop", InvalidInput, "percent-encoded"),
        (&dead, " ", InvalidInput, "the service's name needs"),
        (&dead, "shop", ConnectionRefused, "Redis at 127.0.0.1:"),
    ] {
        for error in [Fleet::join(url, service).await, Fleet::connect(url, service).await] {
            let error = error.unwrap_err();
            assert_eq!(error.kind(), kind);
            assert!(error.to_string().contains(words), "{error}");
            assert!(!format!("{error} {error:?}").contains("hunter2"));
        }
    }
    assert_eq!(
        Fleet::join_or_assume("localhost", "shop", 3).await.unwrap_err().kind(),
        InvalidInput
    );
    assert_eq!(Fleet::join_or_assume(&dead, "shop", 0).await.unwrap_err().kind(), InvalidInput);
    assert_eq!(snapshot().fleet, None);
}

#[tokio::test]
#[ignore = "slow; .ci/databases runs it"]
async fn a_server_that_says_nothing_is_given_up_on() {
    let (_env, silent) = (isolate(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("redis://{}", silent.local_addr().unwrap());
    assert_eq!(Fleet::join(&url, "shop").await.unwrap_err().kind(), TimedOut);
}

#[tokio::test]
async fn a_process_that_starts_without_redis_takes_its_assumed_share() {
    let (env, (_socket, dead)) = (isolate(), dead_url());
    let fleet = Fleet::join_or_assume(&dead, "shop", 4).await.unwrap();
    assert!(!format!("{fleet:?}").contains("hunter2"));
    install(shared(1, secs(3_600)).burst(12));
    assert_eq!(admitted(12).await, 3);
    assert!(matches!(env.events()[0], Event::FleetLink { connected: false, .. }));
    assert_eq!(Fleet::join(&dead, "shop").await.unwrap_err().kind(), AlreadyExists);

    let json = serde_json::to_value(snapshot()).unwrap();
    assert_eq!((&json["fleet"]["size"], &json["fleet"]["connected"]), (&4.into(), &false.into()));
    let table = snapshot().to_string();
    assert!(table.contains("1/h (fleet)") && table.contains("shop   unreachable  4"), "{table}");
    let recorder = metrics_exporter_prometheus::PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, publish_metrics);
    let page = recorder.handle().render();
    for series in
        ["connected{fleet=\"shop\"} 0", "size{fleet=\"shop\"} 4", "late_total{fleet=\"shop\"} 0"]
    {
        assert!(page.contains(&format!("resilience_fleet_{series}\n")), "{page}");
    }
    assert!(!page.contains("resilience_fleet_errors_total{fleet=\"shop\"} 0"));
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn a_login_that_is_refused_only_later_is_logged() {
    let (_turn, mut server) = redis().await;
    let one = worker::Worker::start(&server.url()).await;
    server.stop();
    one.says("lost", Duration::ZERO).await;
    server.restart_with("--requirepass hunter2");
    until(|| one.warnings().iter().any(|warning| warning.contains("password"))).await;
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn it_learns_the_truth_when_redis_comes() {
    let (_turn, mut server) = redis().await;
    server.stop();
    let _env = isolate();
    Config::new().budget("db", BudgetConfig::new().fleet(true)).install().unwrap();
    Fleet::join_or_assume(&server.url(), "shop", 10).await.unwrap();
    let burst = || snapshot().budget("db").unwrap().burst;
    assert_eq!(burst(), 10);
    server.restart();
    let _other = worker::Worker::start(&server.url()).await;
    until(|| burst() == 50).await;
    assert_eq!((status().connected, status().size), (true, 2));
}

#[tokio::test]
#[ignore = "needs .ci/databases"]
async fn a_login_needs_only_what_the_manual_lists() {
    let (_turn, server) = redis().await;
    let manual = include_str!("../../../docs/fleet.md");
    let rule = manual.lines().find(|line| line.starts_with("ACL SETUSER")).unwrap();
    run(&server, &rule.replace("PASSWORD", "hunter2"));
    run(&server, "ACL SETUSER narrow on >hunter2 ~other:* +@all");
    let url = |login: &str| format!("redis://{login}@127.0.0.1:{}", server.port());
    let _env = isolate();
    for login in ["fleet:hunter22", "narrow:hunter2"] {
        let error = Fleet::join_or_assume(&url(login), "shop", 3).await.unwrap_err();
        assert_eq!(error.kind(), PermissionDenied, "{error}");
        assert!(!format!("{error:?}").contains("hunter2"));
    }
    let fleet = Fleet::join(&url("fleet:hunter2"), "shop").await.unwrap();
    install(shared(1_000, secs(1)));
    assert_eq!(admitted(3).await, 3);
    fleet.force_open("payments", None).await.unwrap();
    assert_eq!(status().errors, 0);

    // A command that fails inside a script is reported differently.
    run(&server, "ACL SETUSER fleet -zadd");
    let _other = isolate();
    let error = Fleet::join_or_assume(&url("fleet:hunter2"), "shop", 3).await.unwrap_err();
    assert_eq!(error.kind(), PermissionDenied, "{error}");
}
