use resilience_core::resilient;

#[resilient(per = host)]
pub async fn nothing_to_key(host: &str) -> std::io::Result<u8> {
    Ok(host.as_bytes()[0])
}

#[resilient(budget = false, per = host)]
pub async fn no_budget_to_key(host: &str) -> std::io::Result<u8> {
    Ok(host.as_bytes()[0])
}

#[resilient(retries = 0, on_retry = |_, _| ())]
pub async fn no_retry_to_report() -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(retries = 0, retry_ok_if = |value| *value == 0)]
pub async fn no_retry_of_a_value() -> std::io::Result<u8> {
    Ok(0)
}

#[resilient(into_error = std::io::Error::other)]
pub async fn no_error_to_convert() -> std::io::Result<u8> {
    Ok(0)
}

fn main() {}
