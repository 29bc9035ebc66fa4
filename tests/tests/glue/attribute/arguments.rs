use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use resilience_core::{attempt, resilient};
use resilience_tests::{Fault, Script, secs};

use crate::attribute::assert_send;

pub(crate) fn fail_twice() -> Result<(), Fault> {
    if attempt::number() < 3 { Err(Fault::Down) } else { Ok(()) }
}

#[derive(Clone, Default)]
struct Client {
    count: u32,
    names: Vec<String>,
}

impl Client {
    #[resilient]
    async fn shared(&self) -> Result<&[String], Fault> {
        fail_twice()?;
        Ok(&self.names)
    }

    #[resilient]
    async fn unique(&mut self) -> Result<u32, Fault> {
        self.count += 1;
        fail_twice().map(|()| self.count)
    }

    #[resilient]
    async fn consumed(self) -> Result<Vec<String>, Fault> {
        let names = self.names;
        fail_twice().map(|()| names)
    }

    #[resilient]
    async fn changed(mut self) -> Result<u32, Fault> {
        self.count += 1;
        fail_twice().map(|()| self.count)
    }

    #[resilient]
    async fn counted(self: Arc<Self>) -> Result<usize, Fault> {
        let length = tokio::spawn(async move { self.names.len() }).await.unwrap();
        fail_twice().map(|()| length)
    }
}

#[tokio::test(start_paused = true)]
async fn every_receiver_is_retried() {
    let mut client = Client { count: 0, names: vec!["a".to_owned()] };
    assert_eq!(client.shared().await.unwrap(), ["a"]);
    assert_eq!(client.clone().consumed().await.unwrap(), ["a"]);
    assert_eq!(client.clone().changed().await, Ok(1));
    assert_eq!(Arc::new(client.clone()).counted().await, Ok(1));
    assert_eq!(client.unique().await, Ok(3));
}

#[tokio::test(start_paused = true)]
async fn each_attempt_sees_the_callers_values() {
    #[resilient]
    async fn call(
        text: String,
        mut list: Vec<u8>,
        mut bytes: &[u8],
        seen: &mut Vec<String>,
    ) -> Result<(), Fault> {
        list.push(2);
        bytes = &bytes[1..];
        seen.push(text + &format!(" {list:?} {bytes:?}"));
        fail_twice()
    }
    let mut seen = Vec::new();
    call("a".to_owned(), vec![1], &[3, 4], &mut seen).await.unwrap();
    assert_eq!(seen, ["a [1, 2] [4]"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_consumed_argument_survives_a_timeout() {
    #[resilient(timeout = "1s")]
    async fn call(text: String) -> Result<String, Fault> {
        let moved = text;
        tokio::time::sleep(secs(if attempt::number() == 1 { 5 } else { 0 })).await;
        Ok(moved)
    }
    assert_eq!(call("kept".to_owned()).await.unwrap(), "kept");
}

#[tokio::test(start_paused = true)]
async fn borrowed_arguments_work_inside_spawn() {
    #[resilient]
    async fn longer<'a>(
        first: &'a str,
        second: &'a str,
        sink: &mut dyn FnMutSend,
    ) -> Result<&'a str, Fault> {
        fn pass_on<T>(_: T) {}
        sink();
        pass_on(sink);
        fail_twice().map(|()| if first.len() > second.len() { first } else { second })
    }
    trait FnMutSend: FnMut() + Send {}
    impl<F: FnMut() + Send> FnMutSend for F {}

    let task = tokio::spawn(async {
        let (text, mut calls) = (String::from("long"), 0);
        (longer(&text, "a", &mut || calls += 1).await.unwrap().len(), calls)
    });
    assert_eq!(task.await.unwrap(), (4, 3));
}

#[tokio::test(start_paused = true)]
async fn patterns_bind_as_usual() {
    struct Wrapper<T>(T);

    #[resilient]
    async fn call(
        (text, mut number): (String, u32),
        Wrapper(list): Wrapper<Vec<u8>>,
        Client { count, .. }: &Client,
        _: u8,
        PhantomData: PhantomData<u8>,
        #[cfg(any())] absent: String,
    ) -> Result<String, Fault> {
        number += 1;
        let all = format!("{} {number} {} {count}", text + "!", list.into_iter().sum::<u8>());
        fail_twice().map(|()| all)
    }
    let client = Client::default();
    let all = call(("a".to_owned(), 1), Wrapper(vec![2, 3]), &client, 0, PhantomData).await;
    assert_eq!(all.unwrap(), "a! 2 5 0");
}

#[tokio::test(start_paused = true)]
async fn generics_are_cloned_or_lent_by_their_bounds() {
    #[resilient]
    async fn call<T: Clone + Into<String>, const N: usize>(
        text: T,
        lent: impl AsyncFn() -> usize,
    ) -> Result<usize, Fault> {
        let total = text.into().len() + lent().await + N;
        fail_twice().map(|()| total)
    }
    assert_eq!(call::<_, 10>("abc", async || 100).await, Ok(113));
}

struct Counted(Arc<AtomicU32>);

impl Clone for Counted {
    fn clone(&self) -> Self {
        self.0.fetch_add(1, Relaxed);
        Self(Arc::clone(&self.0))
    }
}

#[tokio::test(start_paused = true)]
async fn only_what_may_be_consumed_is_cloned() {
    fn read<T>(_: &T) {}

    #[resilient]
    async fn borrows(value: Counted, _unused: Counted) -> Result<(), Fault> {
        read(&value);
        read(&value.0);
        fail_twice()
    }
    #[resilient(retries = 0)]
    async fn once(value: Counted) -> Result<(), Fault> {
        drop(value);
        Ok(())
    }
    #[resilient]
    async fn moves(value: Counted) -> Result<(), Fault> {
        let closure = move || read(&value);
        closure();
        fail_twice()
    }

    let clones = Arc::new(AtomicU32::new(0));
    let counted = || Counted(Arc::clone(&clones));
    borrows(counted(), counted()).await.unwrap();
    once(counted()).await.unwrap();
    assert_eq!(clones.load(Relaxed), 0);
    moves(counted()).await.unwrap();
    assert_eq!(clones.load(Relaxed), 3);
}

#[tokio::test(start_paused = true)]
async fn one_attempt_may_consume_anything_and_return_a_unique_borrow() {
    #[resilient(retries = 0, timeout = "1s")]
    async fn push(list: &mut Vec<Script>, script: Script) -> Result<&mut Script, Fault> {
        list.push(script);
        Ok(&mut list[0])
    }
    assert_eq!(push(&mut Vec::new(), Script::failing(1)).await.unwrap().call(), Err(Fault::Down));
}

#[tokio::test(start_paused = true)]
async fn arguments_that_are_not_sync_keep_the_future_send() {
    struct NotSync(Cell<u32>);

    impl NotSync {
        #[resilient(timeout = "1s")]
        async fn read(
            &mut self,
            lent: NotSync,
            cloned: Cell<u32>,
            unique: &mut NotSync,
        ) -> Result<u32, Fault> {
            tokio::task::yield_now().await;
            fail_twice()?;
            Ok(self.0.get() + lent.0.get() + cloned.get() + unique.0.get())
        }
    }
    let make = |number| NotSync(Cell::new(number));
    assert_eq!(assert_send(make(1).read(make(2), Cell::new(3), &mut make(4))).await, Ok(10));
}

#[tokio::test(start_paused = true)]
async fn a_mut_argument_may_borrow_a_local() {
    #[resilient(on_retry = |_, _| assert_eq!((name, parts.len()), ("a", 0)))]
    async fn retried(mut name: &str, mut parts: Vec<&str>) -> Result<String, Fault> {
        let longer = format!("{name}b");
        name = &longer;
        parts.push(name);
        fail_twice().map(|()| parts.concat())
    }
    #[resilient(retries = 0)]
    async fn once(mut name: Option<&str>) -> Result<usize, Fault> {
        let default = String::from("none");
        Ok(name.get_or_insert(&default).len())
    }
    assert_eq!(assert_send(retried("a", Vec::new())).await.unwrap(), "ab");
    assert_eq!(once(None).await, Ok(4));
}

#[tokio::test(start_paused = true)]
async fn a_closure_keeps_its_state() {
    #[resilient]
    async fn borrowed(next: &mut impl FnMut() -> u32) -> Result<u32, Fault> {
        let count = next();
        fail_twice().map(|()| count)
    }
    #[resilient]
    async fn cloneable(mut next: impl FnMut() -> u32 + Clone) -> Result<u32, Fault> {
        let count = next();
        fail_twice().map(|()| count)
    }
    #[resilient]
    async fn boxed(mut next: Box<dyn FnMut() -> u32 + Send + '_>) -> Result<u32, Fault> {
        let count = next();
        fail_twice().map(|()| count)
    }
    #[resilient(blocking, backoff = "none")]
    fn passed_on<F>(mut next: F) -> Result<u32, Fault>
    where
        F: FnMut() -> u32 + Clone,
    {
        let count = std::iter::repeat_with(&mut next).take(1).sum();
        fail_twice().map(|()| count)
    }
    #[resilient]
    async fn awaited(mut next: impl AsyncFnMut() -> u32) -> Result<u32, Fault> {
        let count = next().await;
        fail_twice().map(|()| count)
    }
    let mut count = 0;
    let mut next = move || {
        count += 1;
        count
    };
    assert_eq!(cloneable(next).await, Ok(3));
    assert_eq!(assert_send(boxed(Box::new(next))).await, Ok(3));
    assert_eq!(passed_on(next), Ok(3));
    assert_eq!(borrowed(&mut next).await, Ok(3));
    assert_eq!(awaited(async || next()).await, Ok(6));
}
