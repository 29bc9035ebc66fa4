use resilience_core::resilient;

#[resilient]
pub async fn fetch(client: &str) -> std::io::Result<()> {
    client.
}

pub async fn caller() -> std::io::Result<()> {
    fetch("").await
}

fn main() {}
