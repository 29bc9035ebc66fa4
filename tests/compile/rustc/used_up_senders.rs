use std::io;
use std::sync::mpsc::{Receiver, SyncSender};

use resilience_core::resilient;
use tokio::sync::{Mutex, mpsc};

type Events = mpsc::Sender<u32>;

#[resilient]
pub async fn dropped(events: Events, queue: &Mutex<mpsc::Receiver<u32>>) -> io::Result<()> {
    drop(events);
    while queue.lock().await.recv().await.is_some() {}
    Ok(())
}

#[resilient(blocking)]
pub fn moved(events: SyncSender<u32>, queue: &Receiver<u32>) -> io::Result<u32> {
    std::thread::spawn(move || events.try_send(1));
    Ok(queue.iter().sum())
}

fn main() {}
