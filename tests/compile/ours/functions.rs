use resilience_core::resilient;

#[resilient]
pub fn not_async() -> std::io::Result<()> {
    Ok(())
}

#[resilient]
pub async fn returns_nothing() {}

#[resilient]
pub async fn returns_option() -> Option<u32> {
    None
}

#[resilient]
pub struct NotAFunction;

pub trait Store {
    #[resilient]
    async fn no_body(&self) -> std::io::Result<()>;
}

// After a mistake, the function is still there for its callers.
pub async fn caller() -> Option<u32> {
    returns_option().await
}

fn main() {}
