use async_recursion::async_recursion;
use async_trait::async_trait;
use resilience_core::{attempt, resilient};
use resilience_tests::{Fault, Script};
use tracing::instrument;

#[derive(Clone, Debug, Default)]
struct Counter(u32);

impl Counter {
    fn bump(&mut self, text: String) -> Result<(u32, String), Fault> {
        self.0 += 1;
        if attempt::number() < 3 { Err(Fault::Down) } else { Ok((self.0, text)) }
    }
}

type Bumped = Result<(u32, String), Fault>;

#[async_trait]
trait Boxed: Send + Sync {
    async fn unique(
        &mut self,
        text: String,
        pair: (u32, String),
        list: Vec<u8>,
        bytes: &[u8],
    ) -> Bumped;
    async fn consumed(self: Box<Self>, text: String) -> Bumped;
    async fn traced(&mut self, text: String) -> Bumped;

    #[resilient(timeout = "1s")]
    async fn provided(&self, script: &Script) -> Result<usize, Fault> {
        script.call().map(|()| script.calls())
    }
}

#[async_trait]
impl Boxed for Counter {
    #[resilient(timeout = "1s")]
    async fn unique(
        &mut self,
        text: String,
        (_, tail): (u32, String),
        mut list: Vec<u8>,
        mut bytes: &[u8],
    ) -> Bumped {
        list.push(1);
        bytes = &bytes[1..];
        self.bump(text + &String::from_iter([tail]) + &format!("{}{}", list.len(), bytes.len()))
    }

    #[resilient]
    async fn consumed(mut self: Box<Self>, text: String) -> Bumped {
        self.bump(text)
    }

    #[instrument(skip_all, err)]
    #[resilient]
    async fn traced(&mut self, text: String) -> Bumped {
        self.bump(text)
    }
}

#[tokio::test(start_paused = true)]
async fn async_trait_methods_retry_their_real_body() {
    let mut object: Box<dyn Boxed> = Box::new(Counter(0));
    let pair = (0, "b".to_owned());
    assert_eq!(object.unique("a".into(), pair, vec![], &[1, 2, 3]).await, Ok((3, "ab12".into())));
    assert_eq!(object.traced("a".into()).await, Ok((6, "a".into())));
    assert_eq!(object.provided(&Script::failing(2)).await, Ok(3));
    assert_eq!(object.consumed("a".into()).await, Ok((7, "a".into())));
}

#[tokio::test(start_paused = true)]
async fn native_trait_methods_retry_their_real_body() {
    trait Native {
        async fn required(&mut self, text: String) -> Bumped;

        #[resilient]
        async fn provided(&self, script: &Script) -> Result<usize, Fault> {
            script.call().map(|()| script.calls())
        }
    }
    impl Native for Counter {
        #[resilient]
        async fn required(&mut self, text: String) -> Bumped {
            self.bump(text)
        }
    }
    assert_eq!(Counter(0).required("a".into()).await, Ok((3, "a".into())));
    assert_eq!(Native::provided(&Counter(0), &Script::failing(2)).await, Ok(3));
}

impl Counter {
    #[instrument]
    #[resilient]
    async fn above(&mut self, text: String, lent: Script) -> Bumped {
        lent.call()?;
        self.bump(text)
    }

    #[instrument(err, ret)]
    #[resilient]
    async fn above_with_events(&mut self, text: String) -> Bumped {
        let text = async move { text }.await;
        self.bump(text)
    }

    #[resilient]
    #[instrument]
    async fn below(&mut self, text: String) -> Bumped {
        self.bump(text)
    }
}

#[tokio::test(start_paused = true)]
async fn instrument_goes_above_or_below() {
    assert_eq!(Counter(0).above("a".into(), Script::failing(1)).await, Ok((2, "a".into())));
    assert_eq!(Counter(0).above_with_events("a".into()).await, Ok((3, "a".into())));
    assert_eq!(Counter(0).below("a".into()).await, Ok((3, "a".into())));
}

impl Counter {
    #[async_recursion]
    #[resilient]
    async fn recursion_above(&mut self, depth: u32, text: String) -> Bumped {
        if depth == 0 { self.bump(text) } else { self.recursion_above(depth - 1, text).await }
    }

    #[resilient]
    #[async_recursion]
    async fn recursion_below(&mut self, depth: u32, text: String) -> Bumped {
        if depth == 0 { self.bump(text) } else { self.recursion_below(depth - 1, text).await }
    }

    #[instrument(err)]
    #[async_recursion(?Send)]
    #[resilient]
    async fn recursion_traced(&mut self, depth: u32, text: String) -> Bumped {
        if depth == 0 { self.bump(text) } else { self.recursion_traced(depth - 1, text).await }
    }

    /// What a macro above leaves, if it wraps the body in a future of its own.
    #[resilient(on_retry = |_, _| self.0 += 10)]
    async fn wrapped(&mut self, text: String) -> Bumped {
        std::convert::identity(async move { self.bump(text) }).await
    }
}

#[tokio::test(start_paused = true)]
async fn async_recursion_goes_above_or_below() {
    assert_eq!(Counter(0).recursion_above(2, "a".into()).await, Ok((3, "a".into())));
    assert_eq!(Counter(0).recursion_below(2, "a".into()).await, Ok((3, "a".into())));
    assert_eq!(Counter(0).recursion_traced(2, "a".into()).await, Ok((3, "a".into())));
}

#[tokio::test(start_paused = true)]
async fn a_wrapper_may_move_a_unique_receiver_into_its_own_block() {
    assert_eq!(Counter(0).wrapped("a".into()).await, Ok((23, "a".into())));
}

#[tokio::test(start_paused = true)]
async fn a_closure_keeps_its_state_under_wrappers() {
    #[async_trait]
    trait Counts: Sync {
        #[instrument(skip_all)]
        #[resilient(carry_over = self)]
        async fn count(&mut self, mut next: impl FnMut() -> u32 + Send) -> Result<u32, Fault> {
            let count = next();
            crate::attribute::arguments::fail_twice().map(|()| count)
        }
    }
    impl Counts for Counter {}

    let mut numbers = 1..;
    assert_eq!(Counter(0).count(move || numbers.next().unwrap()).await, Ok(3));
}
