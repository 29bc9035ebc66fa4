//! Bodies that change a `&mut` argument, yet lose nothing by a retry. Those that would lose
//! something are among the compile errors.

use std::collections::{HashMap, VecDeque};
use std::io::{Cursor, Read, Seek, Write};
use std::mem;

use resilience_core::{attempt, resilient};
use resilience_tests::Fault;
use tokio::sync::mpsc;

use crate::attribute::arguments::fail_twice;

#[derive(Default)]
struct Outbox {
    rows: VecDeque<u32>,
    sent: Vec<u32>,
    bytes: Vec<u8>,
    connection: Option<Cursor<Vec<u8>>>,
    cache: HashMap<u32, u32>,
}

fn outbox() -> Outbox {
    Outbox { rows: [1, 2].into(), bytes: vec![7], ..Outbox::default() }
}

#[tokio::test(start_paused = true)]
async fn a_stream_may_be_rewound_or_cleared() {
    #[resilient]
    async fn copy(from: &mut (impl Read + Seek), to: &mut Vec<u8>) -> Result<(), Fault> {
        from.rewind().unwrap();
        to.clear();
        from.read_to_end(to).unwrap();
        fail_twice()
    }
    #[resilient(on_retry = |_, _| to.clear())]
    async fn cleared_by_hook(to: &mut Vec<u8>) -> Result<(), Fault> {
        to.write_all(b"ab").unwrap();
        fail_twice()
    }
    #[resilient]
    async fn cleared_on_failure(to: &mut Vec<u8>) -> Result<(), Fault> {
        to.write_all(b"ab").unwrap();
        fail_twice().inspect_err(|_| to.clear())
    }
    let [mut first, mut second, mut third] = [Vec::new(), Vec::new(), Vec::new()];
    cleared_on_failure(&mut third).await.unwrap();
    copy(&mut Cursor::new(b"ab"), &mut first).await.unwrap();
    cleared_by_hook(&mut second).await.unwrap();
    assert_eq!([first, second, third], [b"ab"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_body_may_record_its_progress_or_forbid_a_retry() {
    #[resilient]
    async fn resumed(to: &mut Vec<u8>) -> Result<(), Fault> {
        to.push(b"abc"[to.len()]);
        attempt::checkpoint();
        fail_twice()
    }
    #[resilient]
    async fn marked(to: &mut Vec<u8>) -> Result<(), Fault> {
        attempt::mark_effect();
        to.push(b'd');
        fail_twice()
    }
    #[resilient(retries = 0)]
    async fn once(to: &mut Vec<u8>) -> Result<(), Fault> {
        to.push(b'e');
        fail_twice()
    }
    let mut bytes = Vec::new();
    assert_eq!(resumed(&mut bytes).await, Ok(()));
    assert_eq!(marked(&mut bytes).await, Err(Fault::Down));
    assert_eq!(once(&mut bytes).await, Err(Fault::Down));
    assert_eq!(bytes, b"abcde");
}

impl Outbox {
    #[resilient]
    async fn taken(&mut self, to: &mut Vec<u8>) -> Result<VecDeque<u32>, Fault> {
        match fail_twice() {
            Ok(()) => {
                to.extend_from_slice(b"ab");
                Ok(mem::take(&mut self.rows))
            }
            Err(fault) => Err(fault),
        }
    }

    #[resilient]
    async fn one_by_one(&mut self) -> Result<(), Fault> {
        while let Some(&row) = self.rows.front() {
            if row == 2 {
                fail_twice()?;
            }
            self.sent.push(row);
            self.rows.pop_front();
        }
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn anything_goes_after_the_last_step_that_can_fail() {
    let (mut bytes, mut other) = (Vec::new(), outbox());
    assert_eq!(outbox().taken(&mut bytes).await.unwrap(), [1, 2]);
    assert_eq!(bytes, b"ab");
    other.one_by_one().await.unwrap();
    assert_eq!(other.sent, [1, 2]);
}

impl Outbox {
    #[resilient]
    async fn request(&mut self) -> Result<(), Fault> {
        let mut connection = self.connection.take().unwrap_or_default();
        connection.write_all(&self.bytes).unwrap();
        fail_twice()?;
        self.connection = Some(connection);
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_connection_may_be_taken_out_and_put_back() {
    let mut outbox = outbox();
    outbox.request().await.unwrap();
    assert_eq!(outbox.connection.unwrap().into_inner(), [7]);
}

impl Outbox {
    #[resilient]
    async fn looks(&mut self, rows: &mut Vec<u8>) -> Result<usize, Fault> {
        self.cache.remove(&1);
        (&b"x"[..]).read_exact(&mut self.bytes).unwrap();
        #[cfg(any())]
        self.absent.write_all(b"").unwrap();
        let length = self.bytes.clone().len() + rows.len();
        let mut rows = outbox();
        let row = rows.rows.pop_front().unwrap() as usize;
        fail_twice().map(|()| length + row)
    }
}

#[tokio::test(start_paused = true)]
async fn looking_at_a_buffer_is_no_use_of_it() {
    assert_eq!(outbox().looks(&mut vec![0; 10]).await, Ok(12));
}

#[tokio::test(start_paused = true)]
async fn a_mock_takes_its_next_answer() {
    struct Mock {
        fail_once: bool,
        faults: Vec<Fault>,
        answers: VecDeque<Result<u32, Fault>>,
        statuses: Vec<u16>,
    }

    impl Mock {
        #[resilient(retries = 4, carry_over = self.statuses)]
        async fn call(&mut self) -> Result<u32, Fault> {
            if mem::take(&mut self.fail_once) {
                return Err(Fault::Down);
            }
            if let Some(fault) = self.faults.pop() {
                return Err(fault);
            }
            if self.statuses.pop() == Some(503) {
                return Err(Fault::Down);
            }
            self.answers.pop_front().unwrap()
        }
    }
    let answers = [Err(Fault::Down), Ok(7)].into();
    let mut mock =
        Mock { fail_once: true, faults: vec![Fault::Down], answers, statuses: vec![503] };
    assert_eq!(mock.call().await, Ok(7));
}

#[tokio::test(start_paused = true)]
async fn a_sender_may_be_used_and_passed_on() {
    async fn report(events: mpsc::Sender<u32>) {
        events.send(0).await.unwrap();
    }
    #[resilient]
    async fn call(events: mpsc::Sender<u32>) -> Result<(), Fault> {
        events.send(attempt::number()).await.unwrap();
        report(events).await;
        fail_twice()
    }
    let (sender, mut receiver) = mpsc::channel(9);
    call(sender).await.unwrap();
    let mut events = Vec::new();
    while receiver.recv_many(&mut events, 9).await > 0 {}
    assert_eq!(events, [1, 0, 2, 0, 3, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_variable_before_the_block_keeps_its_inferred_type() {
    #[resilient]
    fn call() -> impl Future<Output = Result<Vec<u32>, Fault>> {
        let ids = vec![1, 300];
        async move { fail_twice().map(|()| ids) }
    }
    assert_eq!(call().await.unwrap(), [1, 300]);
}
