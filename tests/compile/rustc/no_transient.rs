use resilience_core::resilient;

pub struct Plain;

#[resilient]
pub async fn fetch() -> Result<(), Plain> {
    Ok(())
}

fn main() {}
