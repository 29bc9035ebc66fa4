use resilience_core::resilient;

#[resilient(retries = -1)]
pub async fn negative() -> std::io::Result<()> {
    Ok(())
}

#[resilient(retries = 5_000_000_000)]
pub async fn huge() -> std::io::Result<()> {
    Ok(())
}

#[resilient(retries = "3")]
pub async fn quoted() -> std::io::Result<()> {
    Ok(())
}

#[resilient(retries = unlimited)]
pub async fn bare_unlimited() -> std::io::Result<()> {
    Ok(())
}

#[resilient(backoff = "full-jitter")]
pub async fn misspelt_backoff() -> std::io::Result<()> {
    Ok(())
}

#[resilient(backoff = full_jitter)]
pub async fn bare_backoff() -> std::io::Result<()> {
    Ok(())
}

#[resilient(idempotent = "false")]
pub async fn quoted_flag() -> std::io::Result<()> {
    Ok(())
}

#[resilient(breaker = "")]
pub async fn empty_name() -> std::io::Result<()> {
    Ok(())
}

#[resilient(name = charge)]
pub async fn bare_name() -> std::io::Result<()> {
    Ok(())
}

#[resilient(crate = 1)]
pub async fn bad_crate() -> std::io::Result<()> {
    Ok(())
}

#[resilient(rate_limit = "5/s")]
pub async fn rate_for_a_name() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
