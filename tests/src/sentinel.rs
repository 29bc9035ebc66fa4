//! A Redis primary with replicas, and a Sentinel that watches them.

use crate::redis_server::RedisServer;
use crate::redis_support::{query, run, try_query, until, until_it_says};

#[derive(Debug)]
pub struct Sentinel {
    pub sentinel: RedisServer,
    pub servers: Vec<RedisServer>,
}

impl Sentinel {
    pub async fn start(replicas: usize) -> Self {
        let start = |_| RedisServer::start("--repl-diskless-sync-delay 0");
        let this = Self {
            sentinel: RedisServer::start("--sentinel"),
            servers: (0..=replicas).map(start).collect(),
        };
        let primary = format!("127.0.0.1 {}", this.servers[0].port());
        this.servers[1..].iter().for_each(|replica| run(replica, &format!("REPLICAOF {primary}")));
        this.until_whole(0).await;
        // Its own pace would make each failover last 15 seconds.
        run(&this.sentinel, "SENTINEL DEBUG info-period 500 ping-period 200 publish-period 500");
        run(&this.sentinel, &format!("SENTINEL MONITOR main {primary} 1"));
        run(&this.sentinel, "SENTINEL SET main down-after-milliseconds 2000 failover-timeout 5000");
        until_it_says(&this.sentinel, "INFO sentinel", &format!("slaves={replicas}")).await;
        this
    }

    pub fn url(&self) -> String {
        format!("redis+sentinel://127.0.0.1:{}/main", self.sentinel.port())
    }

    fn primary(&self) -> usize {
        let (_, port): (String, u16) =
            query(&self.sentinel, "SENTINEL GET-MASTER-ADDR-BY-NAME main");
        self.servers.iter().position(|server| server.port() == port).unwrap()
    }

    /// Ends when every other server follows the new primary. Unless it is planned, the old one crashes.
    pub async fn fail_over(&mut self, is_planned: bool) {
        let old = self.primary();
        if is_planned {
            until(|| try_query::<()>(&self.sentinel, "SENTINEL FAILOVER main").is_ok()).await;
        } else {
            self.servers[old].stop();
        }
        until(|| self.primary() != old).await;
        if !is_planned {
            self.servers[old].restart();
        }
        self.until_whole(self.primary()).await;
    }

    async fn until_whole(&self, primary: usize) {
        let online = || {
            query::<String>(&self.servers[primary], "INFO replication")
                .matches("state=online")
                .count()
        };
        until(|| online() == self.servers.len() - 1).await;
        // A replica gets no writes until its first acknowledgement.
        let (mut admin, all) =
            (crate::redis_support::admin(&self.servers[primary]), self.servers.len() - 1);
        redis::pipe().set("ready", 1).cmd("WAIT").arg(all).arg(0).exec(&mut admin).unwrap();
    }
}
