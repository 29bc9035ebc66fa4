//! What two attempts can share.

use std::sync::Arc;

use resilience_core::{resilient, test_util};
use resilience_tests::Fault;

use crate::hedging::Server;

struct Client(Server);

impl Client {
    #[resilient(
        hedge_after = "50ms", idempotent = true,
        retry_if = |error| *error == Fault::Down && !path.is_empty(),
        fallback = async |_, _| Ok(path),
    )]
    async fn get(&self, path: String, mut rest: Vec<u8>, lent: Server) -> Result<String, Fault> {
        rest.push(b'!');
        let path = String::from_utf8([path.into_bytes(), rest].concat()).unwrap();
        lent.answer().await?;
        Ok(format!("{path} {}", self.0.answer().await?))
    }

    #[resilient(hedge_after = "50ms", idempotent = true, retries = 0)]
    async fn shared(self: Arc<Self>) -> Result<u32, Fault> {
        let this: Arc<Self> = self;
        this.0.answer().await
    }
}

#[tokio::test(start_paused = true)]
async fn owned_arguments_are_cloned_or_lent_and_the_future_is_send() {
    let _env = test_util::isolate();
    let client = Arc::new(Client(Server::slow_at_first()));
    assert_eq!(tokio::spawn(Arc::clone(&client).shared()).await.unwrap(), Ok(2));
    let get = async move { client.get("a".into(), b"b".into(), Server::new([])).await };
    assert_eq!(tokio::spawn(get).await.unwrap().unwrap(), "ab! 2");
}
