//! What the list may be, and what it may borrow.

use std::sync::{Arc, RwLock};

use resilience_core::{attempt, resilient, test_util};
use resilience_tests::Fault;

struct Client {
    urls: Vec<String>,
    live: RwLock<Arc<[String]>>,
}

impl Client {
    #[resilient(endpoints = self.urls)]
    async fn exclusive(&mut self) -> Result<usize, Fault> {
        self.urls[attempt::endpoint_index()].push('/');
        Ok(attempt::endpoint_index())
    }

    #[resilient(endpoints = self.live.read().unwrap(), breaker = "live")]
    async fn locked(&self) -> Result<usize, Fault> {
        tokio::task::yield_now().await;
        Ok(self.live.try_write().unwrap().len())
    }
}

#[resilient(endpoints = urls, timeout = "1s", breaker = "consumed")]
async fn consumed(urls: Vec<String>) -> Result<Option<String>, Fault> {
    Ok(urls.into_iter().nth(attempt::endpoint_index()))
}

#[tokio::test(start_paused = true)]
async fn the_list_is_borrowed_only_before_the_first_attempt() {
    fn sendable<F: Send>(future: F) -> F {
        future
    }
    let _env = test_util::isolate();
    let urls = vec!["a".to_owned(), "b".to_owned()];
    let mut client = Client { urls: urls.clone(), live: RwLock::new(urls.clone().into()) };
    assert_eq!(sendable(client.exclusive()).await, Ok(0));
    assert_eq!(sendable(client.locked()).await, Ok(2));
    assert_eq!(sendable(consumed(urls)).await, Ok(Some("a".to_owned())));
}

#[test]
fn the_future_is_no_larger() {
    #[resilient(endpoints = ["a", "b"], breaker = "size")]
    async fn routed() -> Result<(), Fault> {
        Ok(())
    }
    #[resilient(per = String::new(), breaker = "size")]
    async fn keyed() -> Result<(), Fault> {
        Ok(())
    }
    assert_eq!(size_of_val(&routed()), size_of_val(&keyed()));
}
