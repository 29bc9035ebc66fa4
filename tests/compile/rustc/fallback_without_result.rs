use resilience_core::resilient;

#[resilient(fallback = |_, _| 1)]
pub async fn bare_value() -> std::io::Result<u8> {
    Ok(0)
}

fn main() {}
