use resilience_core::resilient;

#[resilient(timeout = "soon")]
pub async fn malformed() -> std::io::Result<()> {
    Ok(())
}

#[resilient(timeout = "500")]
pub async fn no_unit() -> std::io::Result<()> {
    Ok(())
}

#[resilient(base_delay = "0")]
pub async fn bare_zero() -> std::io::Result<()> {
    Ok(())
}

#[resilient(timeout = 500)]
pub async fn number() -> std::io::Result<()> {
    Ok(())
}

#[resilient(timeout = 500ms)]
pub async fn unquoted() -> std::io::Result<()> {
    Ok(())
}

#[resilient(timeout = "0s")]
pub async fn zero() -> std::io::Result<()> {
    Ok(())
}

#[resilient(total_timeout = "0ms")]
pub async fn zero_total() -> std::io::Result<()> {
    Ok(())
}

#[resilient(base_delay = "-1s")]
pub async fn negative() -> std::io::Result<()> {
    Ok(())
}

#[resilient(base_delay = "2s", max_delay = "1s")]
pub async fn inverted() -> std::io::Result<()> {
    Ok(())
}

#[resilient(max_delay = "50ms")]
pub async fn below_default() -> std::io::Result<()> {
    Ok(())
}

#[resilient(timeout = "5M")]
pub async fn minutes_or_months() -> std::io::Result<()> {
    Ok(())
}

#[resilient(timeout = "1 5s")]
pub async fn split_number() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
