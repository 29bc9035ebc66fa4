//! `retry_if` where the error's type is a parameter with no `Transient` bound.

use resilience_core::{Policy, resilient, test_util};
use resilience_tests::{Fault, Script, secs, waits};

/// The waits of a call whose first attempt is told to come back in 30 seconds.
async fn waits_of<E>(call: impl AsyncFnOnce(&Script) -> Result<(), E>) -> Vec<u64> {
    let env = test_util::isolate();
    assert!(call(&Script::new([Fault::Busy(secs(30))])).await.is_ok());
    waits(&env).iter().map(|wait| wait.as_secs()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_static_error_keeps_its_hint() {
    #[resilient(backoff = "none", retry_if = |_| true)]
    async fn inline<T: 'static, E: 'static>(op: &impl Fn() -> Result<T, E>) -> Result<T, E> {
        op()
    }

    type Done<E> = Result<(), E>;

    #[resilient(backoff = "none", retry_if = |_| true)]
    async fn aliased<E, F>(op: &F) -> Done<E>
    where
        F: Fn() -> Done<E> + ?Sized,
        E: Send + 'static,
    {
        op()
    }

    let policy = Policy::new().backoff(resilience_core::Backoff::None);
    let expected =
        waits_of(async |s| policy.run(|| async { s.call() }).retry_if(|_| true).await).await;
    assert!(expected[0] >= 30);
    assert_eq!(waits_of(async |s| inline(&|| s.call()).await).await, expected);
    assert_eq!(waits_of(async |s| aliased(&|| s.call()).await).await, expected);
    let erased = async |s: &Script| inline(&|| s.call().map_err(anyhow::Error::new)).await;
    assert_eq!(waits_of(erased).await, expected);
}

#[tokio::test(start_paused = true)]
async fn so_does_an_associated_type_in_a_method() {
    trait Source {
        type Error;
        fn read(&self) -> Result<(), Self::Error>;
    }
    impl Source for Script {
        type Error = Fault;
        fn read(&self) -> Result<(), Fault> {
            self.call()
        }
    }

    struct Client<'a, S>(&'a S);
    impl<S: Source> Client<'_, S> {
        #[resilient(retry_if = |_| true)]
        async fn read(&self) -> Result<(), S::Error>
        where
            S::Error: 'static,
        {
            self.0.read()
        }
    }

    assert!(waits_of(async |s| Client(s).read().await).await[0] >= 30);
}

#[tokio::test(start_paused = true)]
async fn an_error_that_borrows_is_still_retried() {
    #[resilient(retries = 2, retry_if = |_| true)]
    async fn call<T: ?Sized + 'static, E>(_: &T, op: &impl Fn() -> E) -> Result<(), E> {
        Err(op())
    }

    let (env, text) = (test_util::isolate(), String::from("borrowed"));
    assert_eq!(call("unsized", &|| text.as_str()).await, Err("borrowed"));
    assert_eq!(waits(&env).len(), 2);
}
