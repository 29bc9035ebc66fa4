//! A server's "never retry this", and our own "already retried", which a call may ignore.

use resilience_core::http::Error;
use resilience_core::resilient;

use crate::http::peers::*;
use crate::http::*;

#[derive(Debug, Transient)]
enum Wrapped {
    #[transient(delegate)]
    Http(Error),
}

async fn get(url: &str) -> Result<(), Error> {
    client().get(url).send_checked().await.map(drop)
}

#[resilient(retries = "unlimited")]
async fn unlimited(url: &str) -> Result<(), Wrapped> {
    get(url).await.map_err(Wrapped::Http)
}

#[resilient(retries = 3, retry_nested = true, retry_if = |_| true)]
async fn insistent(url: &str) -> anyhow::Result<()> {
    Ok(get(url).await?)
}

#[tokio::test]
async fn only_our_own_mark_can_be_ignored() {
    let _env = isolate();
    for (name, requests) in [("stripe-should-retry", 1), ("x-should-retry", 3)] {
        let replies = [with(500, name, "false"), with(500, name, "false"), status(200)];
        let servers = [Server::new(replies.clone()).await, Server::new(replies).await];
        _ = (unlimited(&servers[0].url).await, insistent(&servers[1].url).await);
        assert_eq!(servers.map(|server| server.seen().len()), [requests; 2], "{name}");
    }
}
