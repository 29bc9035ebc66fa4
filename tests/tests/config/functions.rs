//! `[functions."name"]`, for functions with no `policy`.

use resilience_core::test_util::isolate;
use resilience_core::{Breaker, Config, ErrorKind, Policy, resilient, snapshot};
use resilience_tests::{Fault, Script, secs};

use crate::support::reload;

#[resilient(retries = 1)]
async fn bare(script: &Script) -> Result<(), Fault> {
    script.call()
}

#[resilient(name = "by host", timeout = "9s", breaker = "sites", per = host, policy = "crawling")]
async fn by_host(host: &str) -> Result<Option<std::time::Duration>, Fault> {
    Ok(resilience_core::attempt::remaining())
}

#[resilient(name = "single", retries = 0)]
async fn _single() -> Result<(), Fault> {
    Ok(())
}

#[resilient(name = "on a thread", blocking, breaker = "sites")]
fn _on_a_thread() -> Result<(), Fault> {
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn it_overrides_until_a_reload_leaves_it_out() {
    let _env = isolate();
    for (file, calls) in
        [("[functions.\"config::functions::bare\"]\nretries = 4", 5), ("[defaults]", 2)]
    {
        reload(file);
        let script = Script::always(Fault::Down);
        bare(&script).await.unwrap_err();
        assert_eq!(script.calls(), calls);
        let settings = snapshot().function("config::functions::bare").unwrap().settings.clone();
        assert_eq!(settings.unwrap().retries, Some(calls as u32 - 1));
    }
}

#[tokio::test(start_paused = true)]
async fn it_goes_over_the_policy_and_its_breaker_is_keyed() {
    let _env = isolate();
    let config = Config::new().policy("crawling", Policy::new().timeout(secs(5)));
    config
        .function("by host", Policy::new().timeout(secs(2)).breaker("mirrors"))
        .install()
        .unwrap();
    Breaker::named("mirrors").key("a").force_open();
    assert_eq!(by_host("a").await.unwrap_err().kind(), Some(ErrorKind::BreakerOpen));
    assert_eq!(by_host("b").await, Ok(Some(secs(2))));
}

#[test]
fn what_a_function_cannot_take_is_refused_with_the_fix() {
    let _env = isolate();
    for (entry, fix) in [
        ("'config::functions::bare'.timeout = '1s'", "give its attribute any one of those options"),
        ("single.retries = 2", "raise that in the code"),
        ("'on a thread'.timeout = '1s'", "use `retry_for`"),
        ("'by host'.hedge_after = '1s'", "give its attribute `hedge_after`"),
        ("bare.retries = 2", "as in [functions.\"config::functions::bare\"]"),
        ("singel.base_delay = '1s'", "uses \"single\""),
        ("single.idempotent = true", "idempotent"),
    ] {
        let error = Config::from_toml(format!("[functions]\n{entry}"))
            .and_then(|it| it.install())
            .unwrap_err();
        assert!(
            error.to_string().starts_with("line 2: function ") && error.to_string().contains(fix),
            "{error}"
        );
    }
}
