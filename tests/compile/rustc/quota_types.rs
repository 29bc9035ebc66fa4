use resilience_core::resilient;

#[resilient(rate_limit = "api", cost = estimate)]
pub async fn fraction(estimate: f64) -> std::io::Result<()> {
    Ok(())
}

#[resilient(bulkhead = "api", per = customer)]
pub async fn no_text(customer: Option<u64>) -> std::io::Result<()> {
    Ok(())
}

fn main() {}
