use resilience_core::resilient;

#[resilient]
pub async fn fetch() -> String {
    String::new()
}

fn main() {}
