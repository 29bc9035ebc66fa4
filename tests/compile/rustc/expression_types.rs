use resilience_core::resilient;

#[resilient(retries = count)]
pub async fn retries(count: f64) -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(timeout = millis)]
pub async fn timeout(millis: u64) -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(base_delay = millis)]
pub async fn delay(millis: u64) -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(backoff = kind)]
pub async fn backoff(kind: &str) -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(idempotent = safe)]
pub async fn flag(safe: u8) -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(breaker = name)]
pub async fn breaker(name: &str) -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(breaker = "tenants", per = tenant)]
pub async fn key(tenant: Vec<u8>) -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(policy = name)]
pub async fn policy(name: &str) -> std::io::Result<u8> {
    Ok(0)
}

fn main() {}
