//! The attribute adds no error to a mistake at an `.await`, and moves none.

use std::io;

use resilience_core::resilient;

async fn number() -> io::Result<u32> {
    Ok(1)
}

pub async fn plain() -> io::Result<u32> {
    7_u32.await;
    let _: String = number().await?;
    number().await.missing()
}

#[resilient]
pub async fn annotated() -> io::Result<u32> {
    7_u32.await;
    let _: String = number().await?;
    number().await.missing()
}

fn main() {}
