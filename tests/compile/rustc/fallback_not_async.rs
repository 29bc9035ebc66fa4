use resilience_core::resilient;

#[resilient(fallback = |_, _| Ok(1))]
pub async fn fallback_not_async() -> std::io::Result<u8> {
    Ok(0)
}

fn main() {}
