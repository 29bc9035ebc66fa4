//! Keys that are derived from a text.

use resilience_core::attempt::{self, Uuid};
use resilience_core::{Policy, resilient, test_util};
use resilience_tests::{Fault, Script};

#[resilient(retries = 0, idempotency_key = format!("charge/{shop}/{order}"))]
async fn charge(
    shop: &str,
    order: u32,
    keys: &mut Vec<[Uuid; 2]>,
    marks: bool,
) -> Result<(), Fault> {
    keys.push([attempt::idempotency_key(), attempt::idempotency_key_for("fee")]);
    if marks {
        attempt::mark_effect();
    }
    Ok(())
}

/// Servers have stored these. No release may change them.
#[tokio::test]
async fn a_text_gives_the_same_keys_in_every_release() {
    let mut keys = Vec::new();
    charge("acme", 42, &mut keys, false).await.unwrap();
    assert_eq!(
        keys[0].map(|key| key.to_string()),
        ["371ff786-23a2-5f19-afc3-d55ec5ab981c", "ede149a2-c15b-5360-b54d-95f7c2219bbb"]
    );
    let policy = Policy::new();
    let run = policy.run(|| async { Ok::<_, Fault>(attempt::idempotency_key()) });
    assert_eq!(run.idempotency_key("charge/acme/42").await, Ok(keys[0][0]));
}

#[tokio::test(start_paused = true)]
async fn the_key_is_no_effect_but_every_other_one_flows_up() {
    #[resilient]
    async fn checkout(
        script: &Script,
        keys: &mut Vec<[Uuid; 2]>,
        marks: bool,
    ) -> Result<(), Fault> {
        charge("acme", 7, keys, marks).await?;
        script.call()
    }
    let (_env, mut keys) = (test_util::isolate(), Vec::new());
    checkout(&Script::failing(1), &mut keys, false).await.unwrap();
    assert!(keys.len() == 2 && keys[0] == keys[1]);
    checkout(&Script::failing(1), &mut keys, true).await.unwrap_err();
    assert_eq!(keys.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_makes_its_own_key_which_is_an_effect() {
    #[resilient]
    async fn inner() -> Result<Uuid, Fault> {
        Ok(attempt::idempotency_key())
    }
    #[resilient(idempotency_key = order)]
    async fn outer(order: u32, script: &Script) -> Result<(), Fault> {
        assert_ne!(inner().await?, attempt::idempotency_key());
        script.call()
    }
    assert_eq!(outer(1, &Script::failing(1)).await, Err(Fault::Down));
}

fn header_for(path: &str) -> String {
    use resilience_core::http::RequestBuilderExt;
    let request = reqwest::Client::new().post(format!("http://127.0.0.1{path}")).idempotency_key();
    request.build().unwrap().headers()["idempotency-key"].to_str().unwrap().to_owned()
}

#[tokio::test]
async fn under_a_derived_key_a_request_has_one_key_whatever_came_before_it() {
    let policy = Policy::new();
    let keys = |paths: &'static [&str]| {
        let attempt = move || async move {
            Ok::<Vec<_>, Fault>(paths.iter().copied().map(header_for).collect())
        };
        policy.run(attempt).idempotency_key("charge/acme/42")
    };
    let (both, resumed) =
        (keys(&["/reserve", "/charge"]).await.unwrap(), keys(&["/charge"]).await.unwrap());
    assert!(both[0] != both[1] && both[1] == resumed[0]);
    // Servers have stored this too.
    assert_eq!(resumed[0], "3385d606-fbce-5be9-be5a-b469d1d0efb7");
}

#[tokio::test(start_paused = true)]
async fn tasks_of_two_attempts_agree_on_each_requests_key() {
    #[resilient(retries = 1, idempotent = true)]
    async fn scatter(tasks: &mut Vec<tokio::task::JoinHandle<String>>) -> Result<(), Fault> {
        for (path, order) in [("/a", attempt::number()), ("/b", 3 - attempt::number())] {
            tasks.push(tokio::spawn(attempt::carry(async move {
                tokio::time::sleep(resilience_tests::secs(order.into())).await;
                header_for(path)
            })));
        }
        Err(Fault::Down)
    }
    let mut tasks = Vec::new();
    scatter(&mut tasks).await.unwrap_err();
    let keys = futures::future::try_join_all(tasks).await.unwrap();
    assert!(keys[0] != keys[1] && keys[..2] == keys[2..]);
}
