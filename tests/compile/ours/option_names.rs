use resilience_core::resilient;

#[resilient(retires = 3)]
pub async fn misspelt() -> std::io::Result<()> {
    Ok(())
}

#[resilient(colour = "red")]
pub async fn unknown() -> std::io::Result<()> {
    Ok(())
}

#[resilient(retries = 1, retries = 2)]
pub async fn repeated() -> std::io::Result<()> {
    Ok(())
}

#[resilient(retries)]
pub async fn no_value() -> std::io::Result<()> {
    Ok(())
}

#[resilient(idempotent)]
pub async fn bare_flag() -> std::io::Result<()> {
    Ok(())
}

#[resilient(retries = 1 timeout = "1s")]
pub async fn no_comma() -> std::io::Result<()> {
    Ok(())
}

#[resilient(3)]
pub async fn no_key() -> std::io::Result<()> {
    Ok(())
}

fn main() {}
