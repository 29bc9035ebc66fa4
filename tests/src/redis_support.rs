//! Around a Redis server: a Cluster, a proxy that loses replies, and commands on the side.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicUsize};

use redis::{FromRedisValue, RedisResult};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::ms;
use crate::redis_server::RedisServer;

pub fn admin(server: &RedisServer) -> redis::Connection {
    redis::Client::open(server.url()).unwrap().get_connection().unwrap()
}

pub fn try_query<T: FromRedisValue>(server: &RedisServer, command: &str) -> RedisResult<T> {
    redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).query(&mut admin(server))
}

pub fn query<T: FromRedisValue>(server: &RedisServer, command: &str) -> T {
    try_query(server, command).unwrap()
}

pub fn run(server: &RedisServer, command: &str) {
    query::<redis::Value>(server, command);
}

pub fn set(server: &RedisServer, key: &str, value: &[u8]) {
    redis::cmd("SET").arg(key).arg(value).exec(&mut admin(server)).unwrap();
}

pub async fn until(mut is_so: impl FnMut() -> bool) {
    for _ in 0..6_000 {
        if is_so() {
            return;
        }
        tokio::time::sleep(ms(10)).await;
    }
    panic!("it never came to be");
}

pub async fn until_it_says(server: &RedisServer, command: &str, text: &str) {
    until(|| try_query::<String>(server, command).is_ok_and(|reply| reply.contains(text))).await;
}

/// Below the ports that the system hands out, one of which a connection could take first.
fn bus_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 12_000 + (std::process::id() % 100) as u16 * 200;
    let mut ports = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, SeqCst));
    ports.find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// A node for each range of slots, such as `0 16383`. One with an empty range has none.
pub async fn cluster(ranges: &[&str]) -> Vec<RedisServer> {
    let (mut nodes, mut meetings) = (Vec::new(), Vec::new());
    for (epoch, range) in (1..).zip(ranges) {
        let bus = bus_port();
        let node = RedisServer::start(&format!(
            "--cluster-enabled yes --cluster-port {bus} --repl-diskless-sync-delay 0 --appendonly yes"
        ));
        run(&node, &format!("CLUSTER SET-CONFIG-EPOCH {epoch}"));
        if !range.is_empty() {
            run(&node, &format!("CLUSTER ADDSLOTSRANGE {range}"));
        }
        meetings.iter().for_each(|meeting: &String| run(&node, meeting));
        meetings.push(format!("CLUSTER MEET 127.0.0.1 {} {bus}", node.port()));
        nodes.push(node);
    }
    for node in &nodes {
        until_it_says(node, "CLUSTER INFO", "cluster_state:ok").await;
    }
    nodes
}

#[derive(Debug, Default)]
pub struct Proxy {
    /// The port that new connections lead to.
    pub target: AtomicU16,
    pub connections: AtomicUsize,
    /// How often a client spoke first, or after a reply.
    pub round_trips: AtomicUsize,
    /// This many replies to claims are lost, each with its connection.
    pub grants_to_lose: AtomicUsize,
    /// The connections up to this number stay open, and carry nothing.
    pub silenced: AtomicUsize,
}

impl Proxy {
    /// With its URL.
    pub async fn to(server: &RedisServer) -> (Arc<Self>, String) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let proxy = Arc::new(Self { target: server.port().into(), ..Self::default() });
        let this = proxy.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(this.clone().carry(client));
            }
        });
        (proxy, url)
    }

    async fn carry(self: Arc<Self>, mut client: TcpStream) -> std::io::Result<()> {
        let number = self.connections.fetch_add(1, SeqCst) + 1;
        let mut server = TcpStream::connect(("127.0.0.1", self.target.load(SeqCst))).await?;
        let (mut up, mut down, mut was_answered) = ([0; 4096], [0; 4096], true);
        loop {
            tokio::select! {
                read = client.read(&mut up) => {
                    let length @ 1.. = read? else { return Ok(()) };
                    self.round_trips.fetch_add(std::mem::take(&mut was_answered).into(), SeqCst);
                    if number > self.silenced.load(SeqCst) {
                        server.write_all(&up[..length]).await?;
                    }
                }
                read = server.read(&mut down) => {
                    let length @ 1.. = read? else { return Ok(()) };
                    let lose = || self.grants_to_lose.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
                    if down[..length].ends_with(b"granted\r\n") && lose().is_ok() {
                        return Ok(());
                    }
                    was_answered = true;
                    client.write_all(&down[..length]).await?;
                }
            }
        }
    }
}
