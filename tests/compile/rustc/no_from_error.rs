use resilience_core::{Transient, resilient};

#[derive(Transient)]
pub struct Down;

#[resilient(retries = 3, timeout = "1s", breaker = "search")]
pub async fn fetch() -> Result<(), Down> {
    Ok(())
}

fn main() {}
