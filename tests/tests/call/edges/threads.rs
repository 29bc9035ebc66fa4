//! Calls made while a thread is ending.

use std::cell::RefCell;
use std::sync::mpsc::{Sender, channel};

use resilience_core::{attempt, resilient};
use resilience_tests::Fault;
use tokio::runtime::{Builder, Runtime};

/// Gives the attempt that succeeded, after checking that its key was the first one's.
#[resilient(base_delay = "1ms", timeout = "10s", breaker = "flush", budget = false)]
async fn flush(key: &mut Option<attempt::Uuid>) -> Result<u32, Fault> {
    tokio::task::yield_now().await;
    assert_eq!(*key.get_or_insert_with(attempt::idempotency_key), attempt::idempotency_key());
    if attempt::number() == 1 { Err(Fault::Down) } else { Ok(attempt::number()) }
}

struct FlushOnDrop(Runtime, Sender<Result<u32, Fault>>);

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        self.1.send(self.0.block_on(flush(&mut None))).unwrap();
    }
}

#[test]
fn a_retry_works_in_a_thread_locals_destructor() {
    thread_local!(static BUFFER: RefCell<Option<FlushOnDrop>> = const { RefCell::new(None) });
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let runtime = Builder::new_current_thread().enable_time().build().unwrap();
        // Destructors run in reverse: tokio's locals outlive the buffer, and the library's do not.
        runtime.block_on(async {});
        BUFFER.set(Some(FlushOnDrop(runtime, sender)));
        BUFFER.with_borrow(|buffer| buffer.as_ref().unwrap().0.block_on(flush(&mut None))).unwrap();
    });
    assert_eq!(receiver.recv().unwrap(), Ok(2));
}
