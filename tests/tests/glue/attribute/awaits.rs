//! Noting each `.await` changes nothing that the author can see.

use std::future::{IntoFuture, Ready, ready};
use std::io;
use std::sync::Mutex;

use resilience_core::resilient;

use crate::attribute::assert_send;

async fn make<T: Default>() -> io::Result<T> {
    Ok(T::default())
}

async fn length(text: &str) -> usize {
    text.len()
}

#[tokio::test]
async fn types_are_inferred_through_it() {
    #[resilient]
    async fn infer() -> io::Result<(u8, String, Vec<u16>)> {
        let number = make().await?;
        let text: String = make().await?;
        let list = ready([1, 2].into_iter().collect()).await;
        let boxed: Box<dyn ToString + Send> = ready(Box::new(5)).await;
        Ok((number, text + &boxed.to_string(), list))
    }
    assert_eq!(assert_send(infer()).await.unwrap(), (0, "5".to_owned(), vec![1, 2]));
}

#[tokio::test]
async fn temporaries_live_as_long_as_they_did() {
    #[resilient]
    async fn borrow(shared: &Mutex<u32>) -> io::Result<usize> {
        let first = ready(String::from("a b").split(' ').next()).await.map_or(0, str::len);
        let copy = *shared.lock().unwrap();
        Ok(first + length(&format!("{copy}")).await)
    }
    assert_eq!(assert_send(borrow(&Mutex::new(100))).await.unwrap(), 4);
}

#[tokio::test]
async fn anything_that_could_be_awaited_still_can() {
    struct Builder;

    impl IntoFuture for Builder {
        type Output = u32;
        type IntoFuture = Ready<u32>;

        fn into_future(self) -> Ready<u32> {
            ready(1)
        }
    }

    #[resilient]
    async fn forms() -> io::Result<String> {
        let mut pinned = std::pin::pin!(ready(2));
        let (left, right) = tokio::join!(Builder, async { ready(ready(3)).await.await });
        let later = async |number: u32| ready(number).await;
        Ok(format!("{left} {} {right} {}", (&mut pinned).await, later(4).await))
    }
    assert_eq!(forms().await.unwrap(), "1 2 3 4");
}

#[tokio::test]
async fn what_only_has_a_combinators_name_is_left_alone() {
    macro_rules! join {
        ($left:expr, $right:expr) => {
            format!("{}{}", $left, $right)
        };
    }
    async fn timeout(name: &str, seconds: u32) -> String {
        format!("{name}={seconds}")
    }

    #[resilient]
    async fn named(seconds: u32) -> io::Result<String> {
        Ok(join!(timeout("t", seconds).await, "s"))
    }
    assert_eq!(named(3).await.unwrap(), "t=3s");
}
