use std::io::Result;

use resilience_core::resilient;

#[resilient(priority = "low")]
pub async fn unknown_priority() -> Result<()> {
    Ok(())
}

#[resilient(priority = background)]
pub async fn unquoted_priority() -> Result<()> {
    Ok(())
}

#[resilient(cost = 5)]
pub async fn cost_of_nothing() -> Result<()> {
    Ok(())
}

#[resilient(rate_limit = "api", cost = "5")]
pub async fn quoted_cost() -> Result<()> {
    Ok(())
}

#[resilient(rate_limit = "api", cost = -1)]
pub async fn negative_cost() -> Result<()> {
    Ok(())
}

#[resilient(fallback_if = |_, _| true)]
pub async fn no_fallback() -> Result<()> {
    Ok(())
}

#[resilient(fallback = |_, _| Ok(()), fallback_if = async |_, _| true)]
pub async fn async_predicate() -> Result<()> {
    Ok(())
}

#[resilient(blocking, idle_timeout = "1s")]
pub fn idle_thread() -> Result<()> {
    Ok(())
}

#[resilient(timeout = "1s", idle_timeout = "10s")]
pub async fn idle_too_long() -> Result<()> {
    Ok(())
}

fn main() {}
