//! A plain `fn` that returns a future.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use resilience_core::{Event, attempt, resilient, test_util};
use resilience_tests::{Fault, Script, secs};
use tower::{Service, ServiceExt};
use tracing::{Instrument, instrument};

use crate::attribute::assert_send;

struct Store(Script);

impl Store {
    #[expect(clippy::manual_async_fn)]
    #[resilient(timeout = "1s")]
    fn opaque(&self, key: String) -> impl Future<Output = Result<String, Fault>> + Send {
        async move { self.0.call().map(|()| key) }
    }

    #[resilient]
    fn pinned(
        &mut self,
        key: String,
    ) -> Pin<Box<dyn Future<Output = Result<String, Fault>> + Send + '_>> {
        Box::pin(async move { self.0.call().map(|()| key) })
    }

    #[resilient]
    fn aliased<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<&'a str, Fault>> {
        async move { self.0.call().map(|()| key) }.in_current_span().boxed()
    }

    #[expect(clippy::needless_return)]
    #[resilient]
    fn local(&self, key: String) -> LocalBoxFuture<'_, Result<String, Fault>> {
        return async { self.0.call().map(|()| key) }.boxed_local();
    }

    #[resilient]
    fn consumed(self, key: String) -> BoxFuture<'static, Result<String, Fault>> {
        Box::pin(async move { self.0.call().map(|()| key) })
    }
}

#[tokio::test(start_paused = true)]
async fn each_way_to_return_a_block_is_retried() {
    let (store, key) = (|| Store(Script::failing(2)), || "key".to_owned());
    assert_eq!(assert_send(store().opaque(key())).await, Ok(key()));
    assert_eq!(store().pinned(key()).await, Ok(key()));
    assert_eq!(store().aliased("key").await, Ok("key"));
    assert_eq!(store().local(key()).await, Ok(key()));
    assert_eq!(store().consumed(key()).await, Ok(key()));
}

#[tokio::test(start_paused = true)]
async fn statements_before_the_block_run_once_and_their_variables_are_kept() {
    #[resilient(timeout = limit)]
    fn call(runs: &mut u32, key: &str) -> impl Future<Output = Result<String, Fault>> + use<> {
        *runs += 1;
        let (key, limit) = (key.to_owned(), secs(1));
        let mut list: Vec<u32> = vec![0];
        #[cfg(any())]
        let key = 0;
        if key.is_empty() {
            list.clear();
        }
        async move {
            list.push(attempt::number());
            let text = key + &format!(" {list:?}");
            tokio::time::sleep(secs(if attempt::number() < 3 { 5 } else { 0 })).await;
            Ok(text)
        }
    }
    let mut runs = 0;
    let future = call(&mut runs, "key");
    assert_eq!(runs, 1);
    assert_eq!(tokio::spawn(future).await.unwrap().unwrap(), "key [0, 3]");
}

#[tokio::test(start_paused = true)]
async fn the_block_may_reuse_the_name_of_a_consumed_argument() {
    #[resilient]
    fn call(script: Script, body: String) -> impl Future<Output = Result<String, Fault>> {
        let request = body + "?";
        async move {
            let request = request + "!";
            let body = script.call().map(|()| request)?;
            Ok(body)
        }
    }
    assert_eq!(call(Script::failing(2), "a".to_owned()).await.unwrap(), "a?!");
}

#[tokio::test(start_paused = true)]
async fn an_associated_type_gives_hooks_their_types() {
    struct Remote(Arc<Script>);

    impl Service<String> for Remote {
        type Response = String;
        type Error = Fault;
        type Future = BoxFuture<'static, Result<String, Fault>>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Fault>> {
            Poll::Ready(Ok(()))
        }

        #[resilient(retry_if = |error| error.kind().is_none())]
        fn call(&mut self, request: String) -> Self::Future {
            let script = Arc::clone(&self.0);
            Box::pin(async move {
                Script::call(&script)?;
                Ok(request)
            })
        }
    }
    let remote = Remote(Arc::new(Script::new([Fault::Rejected])));
    assert_eq!(remote.oneshot("a".to_owned()).await.unwrap(), "a");
}

#[tokio::test(start_paused = true)]
async fn instrument_leaves_a_block_inside_the_body_alone() {
    #[instrument(skip_all)]
    #[resilient]
    fn plain(script: &Script, text: String) -> BoxFuture<'_, Result<String, Fault>> {
        Box::pin(async move {
            let text = async move { text }.await;
            script.call().map(|()| text)
        })
    }
    #[instrument(skip_all, err, ret)]
    #[resilient]
    fn logged(script: Script, text: String) -> BoxFuture<'static, Result<String, Fault>> {
        Box::pin(async move { script.call().map(|()| text) })
    }
    assert_eq!(plain(&Script::failing(2), "a".into()).await.unwrap(), "a");
    assert_eq!(logged(Script::failing(2), "a".into()).await.unwrap(), "a");
}

#[tokio::test(start_paused = true)]
async fn a_macro_can_supply_the_block_and_the_function_keeps_its_name() {
    macro_rules! declare {
        ($name:ident, $body:block) => {
            #[resilient]
            fn $name() -> BoxFuture<'static, Result<(), Fault>> {
                Box::pin(async move $body)
            }
        };
    }
    declare!(declared, { Err(Fault::Down) });

    let env = test_util::isolate();
    declared().await.unwrap_err();
    let Some(Event::GiveUp { function, attempts, .. }) = env.events().pop() else { panic!() };
    assert!(function.ends_with("::declared"), "{function}");
    assert_eq!(attempts, 3);
}
