//! Finds out what is at an address, and connects with the redis crate's client for that.

use std::io::ErrorKind::{InvalidInput, Other};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::sentinel::{SentinelClient, SentinelNodeConnectionInfo, SentinelServerType};
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, RedisResult, TlsMode, Value, cmd,
};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::address::{Address, NEEDS_TLS};
use super::failure::LinkFailure;

/// The limit on one of several servers, so that a silent one does not hold up the rest.
const NODE_TIMEOUT: Duration = Duration::from_secs(1);
/// Redis's own advice for a Cluster.
const MOST_NODES: usize = 1_000;

#[derive(Clone)]
pub(super) enum Connection {
    Server(MultiplexedConnection),
    Cluster(ClusterConnection),
}

/// `nodes` are those of a Cluster, as last seen. They stand in for seeds that have gone.
pub(super) async fn connect(
    address: &Address,
    nodes: &mut Vec<ConnectionInfo>,
) -> Result<Connection, LinkFailure> {
    let failure = |error| LinkFailure::of(&error, address);
    let mut greetings = JoinSet::new();
    let candidates = match &address.primary {
        Some((name, login)) => vec![primary(address, name, login).await?],
        None => address.servers.iter().chain(&*nodes).cloned().collect(),
    };
    for server in candidates {
        greetings.spawn(greet(server));
    }
    let mut last = LinkFailure::silent(address);
    while let Some(greeting) = greetings.join_next().await {
        last = match greeting {
            // rustls panics unless it has exactly one provider.
            Err(_) => LinkFailure::new(address, InvalidInput, format_args!(": {NEEDS_TLS}")),
            Ok(Err(error)) => failure(error),
            // Two processes could pick different ones, and share nothing.
            Ok(Ok((_, _, None)))
                if address.primary.is_none() && address.servers.len() + nodes.len() > 1 =>
            {
                LinkFailure::new(
                    address,
                    InvalidInput,
                    ": one is not part of a Cluster; give its URL alone",
                )
            }
            Ok(Ok((_, connection, None))) => return Ok(Connection::Server(connection)),
            Ok(Ok((seed, _, Some(layout)))) => {
                *nodes = members(&seed, &layout);
                let settings = seed.tcp_settings().clone();
                let client = ClusterClient::builder([seed]).tcp_settings(settings);
                // Enough to follow a slot that moves. The caller makes the slower retries.
                let client = client
                    .connection_timeout(NODE_TIMEOUT)
                    .retries(3)
                    .min_retry_wait(1)
                    .max_retry_wait(20);
                let connection = client.build().map_err(failure)?.get_async_connection().await;
                return connection.map(Connection::Cluster).map_err(failure);
            }
        };
    }
    Err(last)
}

async fn open(server: ConnectionInfo) -> RedisResult<MultiplexedConnection> {
    let config =
        AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    Client::open(server)?.get_multiplexed_async_connection_with_config(&config).await
}

/// Also gives the server's slots, if it is part of a Cluster.
async fn greet(
    server: ConnectionInfo,
) -> RedisResult<(ConnectionInfo, MultiplexedConnection, Option<Value>)> {
    let mut connection = open(server.clone()).await?;
    let layout = match cmd("CLUSTER").arg("SLOTS").query_async(&mut connection).await {
        Ok(layout) => Some(layout),
        Err(error) if error.code() == Some("ERR") => None,
        Err(error) if error.code() == Some("NOPERM") => {
            let info: RedisResult<String> =
                cmd("INFO").arg("cluster").query_async(&mut connection).await;
            if info.is_ok_and(|info| info.contains("cluster_enabled:1")) {
                return Err(error);
            }
            None
        }
        Err(error) => return Err(error),
    };
    Ok((server, connection, layout))
}

/// The nodes in a reply to `CLUSTER SLOTS`, with the login and the TLS of `seed`.
fn members(seed: &ConnectionInfo, layout: &Value) -> Vec<ConnectionInfo> {
    let ranges = layout.as_sequence().unwrap_or_default().iter();
    let listed = ranges.flat_map(|range| range.as_sequence().unwrap_or_default().iter().skip(2));
    let places = listed.filter_map(|member| match member.as_sequence()? {
        [Value::BulkString(host), Value::Int(port), ..] => {
            Some((std::str::from_utf8(host).ok()?, u16::try_from(*port).ok()?))
        }
        _ => None,
    });
    let node = |(name, number): (&str, u16)| {
        let mut address = seed.addr().clone();
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
            &mut address
        {
            // No host means the seed's own.
            (*host, *port) = (if name.is_empty() { host.clone() } else { name.to_owned() }, number);
        }
        seed.clone().set_addr(address)
    };
    places
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .take(MOST_NODES)
        .map(node)
        .collect()
}

/// During a planned failover the old primary still takes writes, which will be lost. Only the
/// Sentinel that leads the failover knows of it, so all are asked.
async fn primary(
    address: &Address,
    name: &str,
    login: &ConnectionInfo,
) -> Result<ConnectionInfo, LinkFailure> {
    let mut questions = JoinSet::new();
    for sentinel in address.servers.iter().cloned() {
        let question = cmd("SENTINEL").arg("MASTER").arg(name).clone();
        questions.spawn(timeout(NODE_TIMEOUT, async move {
            let state: Value = question.query_async(&mut open(sentinel.clone()).await?).await?;
            RedisResult::Ok((sentinel, format!("{state:?}").contains("failover_in_progress")))
        }));
    }
    let (mut sentinels, mut last) = (Vec::new(), LinkFailure::silent(address));
    while let Some(answer) = questions.join_next().await {
        match answer {
            Ok(Ok(Ok((_, true)))) => {
                return Err(LinkFailure::new(address, Other, " is failing over"));
            }
            Ok(Ok(Ok((sentinel, false)))) => sentinels.push(sentinel),
            Ok(Ok(Err(error))) => last = LinkFailure::of(&error, address),
            Ok(Err(_silent)) => {}
            Err(_) => last = LinkFailure::new(address, InvalidInput, format_args!(": {NEEDS_TLS}")),
        }
    }
    if sentinels.is_empty() {
        return Err(last);
    }
    let mut node = SentinelNodeConnectionInfo::default()
        .set_redis_connection_info(login.redis_settings().clone())
        .set_tcp_settings(login.tcp_settings().clone());
    if let ConnectionAddr::TcpTls { insecure, .. } = login.addr() {
        node = node.set_tls_mode(if *insecure { TlsMode::Insecure } else { TlsMode::Secure });
    }
    let found = async {
        let kind = SentinelServerType::Master;
        // Only with the redis crate's TLS does this take a `&str`.
        SentinelClient::build(sentinels, String::from(name), Some(node), kind)?
            .async_get_client()
            .await
    };
    let client = found.await.map_err(|error| LinkFailure::of(&error, address))?;
    Ok(client.get_connection_info().clone())
}
