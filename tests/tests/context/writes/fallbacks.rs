//! A fallback does not follow a write that is in doubt.

use resilience_tests::log;

use crate::writes::peers::*;
use crate::writes::*;

macro_rules! falls_back {
    ([$($options:tt)*] $($rest:tt)*) => {
        attempts!([fallback = async |_, _| Ok(()), $($options)*] $($rest)*).1.is_ok()
    };
}

#[tokio::test(start_paused = true)]
async fn it_runs_only_if_nothing_may_have_been_written() {
    let (_env, log) = (isolate(), log::capture());
    let runs = [
        falls_back!([] () -> io::Error { reset() }),
        falls_back!([] () -> io::Error { unseen(refused()).await }),
        falls_back!([] () -> io::Error { attempt::idempotency_key(); unseen(refused()).await }),
        falls_back!([idempotent = true] () -> io::Error { attempt::idempotency_key(); unseen(reset()).await }),
    ];
    assert_eq!(runs, [true; 4]);
    assert!(!log.text().contains("the fallback did not run"));
    let runs = [
        falls_back!([] () -> io::Error { unseen(reset()).await }),
        falls_back!([retry_if = |_| true] () -> io::Error { unseen(reset()).await }),
        falls_back!([timeout = "1s"] () -> io::Error { attempt::idempotency_key(); std::future::pending().await }),
        falls_back!([] () -> io::Error {
            attempt::idempotency_key();
            if attempt::number() == 1 { reset() } else { refused() }
        }),
        falls_back!([idempotent = true] () -> io::Error { attempt::mark_effect(); reset() }),
    ];
    assert_eq!(runs, [false; 5]);
    assert_eq!(log.text().matches("the fallback did not run").count(), 1);
}

#[tokio::test]
async fn it_follows_a_checked_read_but_no_keyed_charge() {
    let (_env, client, server) = (isolate(), client(), Server::new([Reply::Stall]).await);
    let read = falls_back!([timeout = "30ms"] (client: reqwest::Client, server: Server) -> http::Error {
        client.get(&server.url).send_checked().await.map(drop)
    });
    let charge = falls_back!([timeout = "30ms"] (client: reqwest::Client, server: Server) -> http::Error {
        client.post(&server.url).idempotency_key().send_checked().await.map(drop)
    });
    assert_eq!((read, charge), (true, false));
}

#[tokio::test(start_paused = true)]
async fn its_own_waits_reach_the_caller() {
    #[resilient(retries = 0, fallback = async |_, _| write().await)]
    async fn rescued() -> io::Result<()> {
        refused()
    }
    let _env = isolate();
    assert_eq!(attempts!([] rescued().await?; reset()), 1);
}
