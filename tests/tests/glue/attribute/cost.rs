use resilience_core::resilient;
use resilience_tests::Fault;

async fn large() -> Result<u8, Fault> {
    let buffer = [1; 4096];
    tokio::task::yield_now().await;
    Ok(std::hint::black_box(buffer)[0])
}

#[test]
fn the_future_holds_the_body_once_and_little_else() {
    #[resilient(retries = 3, timeout = "1s", total_timeout = "5s", breaker = "size")]
    async fn annotated() -> Result<u8, Fault> {
        large().await
    }
    let extra = size_of_val(&annotated()) - size_of_val(&async { large().await });
    assert!(extra <= 512, "{extra} bytes beyond the body");
}
