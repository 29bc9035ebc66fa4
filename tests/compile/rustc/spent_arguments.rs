use std::io;

use resilience_core::resilient;

pub struct RequestBuilder;

impl RequestBuilder {
    async fn send(self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Transaction;

impl Transaction {
    async fn commit(self) -> io::Result<()> {
        Ok(())
    }
}

#[resilient]
pub async fn fetch(request: RequestBuilder) -> io::Result<()> {
    request.send().await
}

#[resilient]
pub async fn save(tx: Transaction) -> io::Result<()> {
    tx.commit().await
}

fn main() {}
