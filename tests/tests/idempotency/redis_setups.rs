//! Which set-ups of Redis are accepted, and what a failover does.

use std::io::ErrorKind::{InvalidInput, PermissionDenied};
use std::process::Command;

use resilience_core::idempotency::RedisStore;
use resilience_core::{Fleet, test_util};
use resilience_tests::ms;
use resilience_tests::redis_server::{RedisServer, free_port};
use resilience_tests::redis_support::{cluster, query, run, until_it_says};
use resilience_tests::sentinel::Sentinel;

use crate::support::{Shop, layer};

const DOWN: &str = "503 store_unavailable";

async fn shop(url: &str) -> Shop {
    Shop::new(layer(RedisStore::connect(url, "payments").await.unwrap()).max_wait(ms(0)))
}

mod behind_sentinel {
    suite!(
        #[cfg_attr(test, tokio::test, ignore = "needs Redis: run .ci/databases")]
        {
            let servers = super::Sentinel::start(1).await;
            let store = super::RedisStore::connect(&servers.url(), "payments").await.unwrap();
            (servers, store)
        }
    );
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn one_that_would_forget_is_accepted_only_by_name() {
    for (options, fix) in [
        ("", "set `appendonly yes`, or add a replica"),
        (
            "--appendonly yes --maxmemory-policy volatile-lru --rename-command CONFIG x",
            "`volatile-lru`",
        ),
        ("--appendonly yes --rename-command INFO x", "unknown command 'INFO'"),
    ] {
        let server = RedisServer::start(options);
        let error = RedisStore::connect(&server.url(), "payments").await.unwrap_err().to_string();
        assert!(error.contains(fix) && error.contains("connect_volatile"), "{error}");
        RedisStore::connect_volatile(&server.url(), "payments").await.unwrap();
    }
}

/// A port that speaks TLS, with the options for it, and the file of a certificate for `localhost`.
fn tls(dir: &std::path::Path) -> (u16, String, String) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let [cert, key] = ["cert", "key"].map(|name| dir.join(name).display().to_string());
    std::fs::write(&cert, made.cert.pem()).unwrap();
    std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    let port = free_port();
    let options = format!(
        "--appendonly yes --tls-port {port} --tls-cert-file {cert} --tls-key-file {key} \
         --tls-ca-cert-file {cert} --tls-auth-clients no"
    );
    (port, options, cert)
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn one_that_can_never_work_is_an_error_at_the_start() {
    let (dir, servers) = (tempfile::tempdir().unwrap(), Sentinel::start(1).await);
    let (port, options, _) = tls(dir.path());
    let server = RedisServer::start(&options);
    run(&server, "ACL SETUSER narrow on >secret ~other:* +@all");
    for (url, kind, cause) in [
        (format!("{}/99", server.url()), InvalidInput, "switch database"),
        (servers.servers[1].url(), InvalidInput, "give the primary's URL"),
        (servers.sentinel.url(), InvalidInput, "a Sentinel needs"),
        (format!("{}s", servers.url()), InvalidInput, "No such master"),
        (format!("rediss://localhost:{port}"), InvalidInput, "certificate"),
        (server.url().replace("//", "//narrow:secret@"), PermissionDenied, "ACL"),
    ] {
        let _env = test_util::isolate();
        for error in [
            RedisStore::connect_volatile(&url, "shop").await.unwrap_err(),
            Fleet::connect(&url, "shop").await.unwrap_err(),
            Fleet::join_or_assume(&url, "shop", 3).await.unwrap_err(),
        ] {
            assert!(error.kind() == kind && error.to_string().contains(cause), "{url}: {error:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn the_acl_in_the_manual_is_enough() {
    let (manual, servers) =
        (include_str!("../../../docs/idempotency.md"), Sentinel::start(1).await);
    let rule = manual.lines().find(|line| line.starts_with("ACL SETUSER")).unwrap();
    run(&servers.servers[0], rule);
    let shop = shop(&servers.url().replace("//", "//checkout:PASSWORD@")).await;
    assert_eq!(
        [shop.ask("a", "").await, shop.ask("a", "").await],
        ["200 run 1", "200 run 1 again"]
    );
}

/// The trusted certificates come from the environment, so this runs itself again.
#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn tls_works_and_a_cluster_that_announces_other_addresses_is_named() {
    if let Ok(ports) = std::env::var("TEST_TLS_PORTS") {
        let (single, node) = ports.split_once(' ').unwrap();
        assert_eq!(
            shop(&format!("rediss://localhost:{single}")).await.ask("a", "").await,
            "200 run 1"
        );
        let error =
            RedisStore::connect(&format!("rediss://localhost:{node}"), "shop").await.unwrap_err();
        return assert!(error.to_string().contains("each address that Redis announces"), "{error}");
    }
    let dir = tempfile::tempdir().unwrap();
    let ((port, options, cert), node_port) = (tls(dir.path()), free_port());
    let (_single, mut nodes) = (RedisServer::start(&options), cluster(&["0 16383"]).await);
    nodes[0].restart_with(&format!(
        "{options} --tls-port {node_port} --tls-cluster yes --cluster-announce-ip 127.0.0.1"
    ));
    until_it_says(&nodes[0], "CLUSTER INFO", "cluster_state:ok").await;
    let name = "redis_setups::tls_works_and_a_cluster_that_announces_other_addresses_is_named";
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", name, "--ignored"]).env("TEST_TLS_PORTS", format!("{port} {node_port}"));
    let output =
        String::from_utf8(again.env("SSL_CERT_FILE", cert).output().unwrap().stdout).unwrap();
    assert!(output.contains("1 passed"), "{output}");
}

#[tokio::test]
#[ignore = "needs Redis: run .ci/databases"]
async fn a_claim_counts_only_once_a_replica_has_it() {
    let servers = Sentinel::start(1).await;
    let nodes = cluster(&["0 16383", ""]).await;
    run(&nodes[1], &format!("CLUSTER REPLICATE {}", query::<String>(&nodes[0], "CLUSTER MYID")));
    until_it_says(&nodes[0], "INFO replication", "state=online").await;
    tokio::time::sleep(ms(1_200)).await;
    for pair in [&servers.servers, &nodes] {
        let shop = shop(&pair[0].url()).await;
        assert_eq!(shop.ask("a", "").await, "200 run 1");
        pair[1].signal("STOP");
        assert_eq!([shop.ask("b", "").await, shop.ask("a", "").await], [DOWN, "200 run 1 again"]);
        pair[1].signal("CONT");
        shop.layer.drain().await;
        assert_eq!(shop.ask_while(DOWN, "b", "").await, "200 run 2");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Redis: run .ci/databases"]
async fn no_order_runs_twice_through_a_planned_failover() {
    for replicas in [1, 2] {
        let mut servers = Sentinel::start(replicas).await;
        let (shop, mut sent) = (shop(&servers.url()).await, Vec::new());
        let orders = async {
            loop {
                sent.push(tokio::spawn(shop.ask(&sent.len().to_string(), "")));
                tokio::time::sleep(ms(20)).await;
            }
        };
        tokio::select! { () = servers.fail_over(true) => {}, _ = orders => {} }
        let firsts = futures::future::try_join_all(sent).await.unwrap();
        shop.layer.drain().await;
        for (key, first) in firsts.iter().enumerate() {
            let again = shop.ask_while(DOWN, &key.to_string(), "").await;
            assert!(first == DOWN || again == format!("{first} again"), "{first}, then {again}");
        }
        assert!(shop.runs() <= firsts.len() && firsts.len() > 20);
    }
}
