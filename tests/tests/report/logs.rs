//! The line for each event, and the warnings of `install`.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::Once;

use resilience_core::{BreakerConfig, Config, resilient, test_util};
use resilience_tests::{Fault, Script, secs};
use tokio::time::sleep;

thread_local!(static LOG: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

struct ThisThread;

impl Write for ThisThread {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// This thread's lines since it last asked. The subscriber is global because `tracing` caches
/// whether anyone listens, which races with scoped ones in parallel tests.
pub fn take_lines() -> Vec<String> {
    static START: Once = Once::new();
    START.call_once(|| {
        let format = tracing_subscriber::fmt().without_time().with_ansi(false);
        format.with_max_level(tracing::Level::DEBUG).with_writer(|| ThisThread).init();
    });
    String::from_utf8(LOG.take()).unwrap().lines().map(|line| line.trim().to_owned()).collect()
}

#[resilient(
    name = "send",
    retries = 1,
    backoff = "constant",
    base_delay = "50ms",
    timeout = "1s",
    breaker = "mail",
    policy = "send"
)]
async fn send(script: &Script, seconds: u64) -> Result<(), Fault> {
    sleep(secs(seconds)).await;
    script.call()
}

#[tokio::test(start_paused = true)]
async fn each_event_has_its_line() {
    let _env = test_util::isolate();
    take_lines();
    let breaker = BreakerConfig::new().consecutive_failures(2).probes(1);
    Config::new().breaker("mail", breaker).install().unwrap();
    let up = Script::failing(0);
    send(&up, 0).await.unwrap();
    assert_eq!(take_lines(), [""; 0], "a healthy call says nothing");
    send(&Script::always(Fault::Rejected), 0).await.unwrap_err();
    send(&up, 2).await.unwrap_err();
    send(&up, 0).await.unwrap_err();
    sleep(secs(5)).await;
    send(&up, 0).await.unwrap();
    let expected = r#"DEBUG resilience: gave up function=send reason=permanent attempts=1 label="Rejected"
        DEBUG resilience: timed out function=send attempt=1 kind=timeout limit=1s
        INFO resilience: retrying function=send attempt=1 wait=50ms label="timeout"
        DEBUG resilience: timed out function=send attempt=2 kind=timeout limit=1s
        WARN resilience: breaker opened breaker=mail from=closed to=open cause=consecutive_failures after=2.05s
        WARN resilience: gave up function=send reason=retries_exhausted attempts=2 label="timeout"
        DEBUG resilience: attempt refused function=send kind=breaker_open by=mail
        DEBUG resilience: gave up function=send reason=breaker_open attempts=0 label="breaker_open"
        INFO resilience: breaker changed state breaker=mail from=open to=half_open cause=open_time_elapsed after=5s
        INFO resilience: breaker changed state breaker=mail from=half_open to=closed cause=probes_succeeded after=0ns"#;
    assert_eq!(take_lines(), expected.lines().map(str::trim).collect::<Vec<_>>());
}

fn warnings(config: Config) -> Vec<String> {
    let _env = test_util::isolate();
    take_lines();
    config.install().unwrap();
    take_lines()
}

fn toml(text: &str) -> Config {
    Config::from_toml(text).unwrap()
}

#[test]
fn install_warns_of_each_conflict() {
    let cases = [
        (
            toml("policies.send.total_timeout = '50ms'"),
            "`send`: the `total_timeout` of 50ms leaves no room for a retry, since the first wait",
        ),
        (
            toml("policies.send.total_timeout = '1050ms'"),
            "`send`: the `total_timeout` of 1.05s leaves no room for a retry after a `timeout` of 1s",
        ),
        (
            toml("policies.send.max_delay = '10ms'"),
            "`send`: the `max_delay` of 10ms is below the `base_delay` of 50ms",
        ),
        (
            Config::new().breaker("mail", BreakerConfig::new().slow_calls(secs(2), 0.5)),
            r#"`send`: attempts time out after 1s, before breaker "mail" counts them as slow at 2s"#,
        ),
        (
            toml("policies.nightly = { timeout = '2s', total_timeout = '1s' }"),
            r#"policy "nightly": the `total_timeout` of 1s leaves no room for a retry"#,
        ),
        (
            toml("budgets.mail = { ratio = 0, per_second = 0 }"),
            r#"budget "mail": with `ratio` and `per_second` both zero it never refills"#,
        ),
    ];
    for (config, expected) in cases {
        let (lines, expected) = (warnings(config), format!("WARN resilience: {expected}"));
        assert!(matches!(&*lines, [line] if line.starts_with(&expected)), "{expected}\n{lines:?}");
    }
}

#[test]
fn install_is_silent_about_sound_settings() {
    for config in [
        Config::new(),
        toml("policies.send.total_timeout = '3s'"),
        toml("policies.send = { retries = 0, total_timeout = '1s' }"),
        toml("budgets.mail.ratio = 0"),
        Config::new().breaker("mail", BreakerConfig::new().slow_calls(secs(1) / 2, 0.5)),
    ] {
        assert_eq!(warnings(config), [""; 0]);
    }
}
