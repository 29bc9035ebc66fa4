use std::{io, mem};

use resilience_core::resilient;
use tokio::sync::mpsc;

async fn send<T>(_: T) -> io::Result<()> {
    Ok(())
}

pub struct Outbox {
    rows: Vec<u32>,
    results: Vec<io::Result<u32>>,
}

impl Outbox {
    #[resilient]
    pub async fn flush(&mut self) -> io::Result<()> {
        let mut rows = mem::take(&mut self.rows);
        send(&rows).await?;
        rows.clear();
        self.rows = rows;
        Ok(())
    }

    #[resilient]
    pub async fn destructured(&mut self) -> io::Result<()> {
        let Self { rows, .. } = self;
        send(rows.remove(0)).await
    }

    #[resilient(carry_over = self.rows)]
    pub async fn another_field(&mut self) -> io::Result<()> {
        send((self.rows.pop(), self.results.split_off(0))).await
    }
}

#[resilient]
pub async fn forward(rows: &mut mpsc::Receiver<u32>) -> io::Result<()> {
    tokio::select! {
        Some(row) = rows.recv() => send(row).await,
        else => Ok(()),
    }
}

#[resilient(carry_over = "rows")]
pub async fn misspelt(rows: &mut Vec<u32>) -> io::Result<()> {
    send(rows.pop()).await
}

#[resilience_core::resilient]
pub async fn copied_and_cleared(rows: &mut Vec<u32>) -> std::io::Result<()> {
    let batch = rows.clone();
    rows.clear();
    deliver(batch).await
}

#[resilience_core::resilient]
pub async fn taken_by_a_helper(rows: &mut Vec<u32>) -> std::io::Result<()> {
    deliver(take_batch(rows)).await
}

fn take_batch(rows: &mut Vec<u32>) -> Vec<u32> {
    std::mem::take(rows)
}

async fn deliver(_: Vec<u32>) -> std::io::Result<()> {
    Ok(())
}

fn main() {}
