use resilience_core::resilient;

#[resilient]
pub async fn fetch() -> std::io::Result<String> {
    Ok(1)
}

fn main() {}
