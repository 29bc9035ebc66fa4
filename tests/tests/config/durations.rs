//! One list of durations, for the attribute and for the file.

use std::time::Duration;

use resilience_core::test_util::isolate;
use resilience_core::{Config, Policy, attempt, resilient};
use resilience_tests::{Fault, ms, secs};

use crate::{read, settings};

/// The text, and what both read.
macro_rules! cases {
    ($($name:ident: $text:literal => $read:expr;)+) => {$(
        #[tokio::test(start_paused = true)]
        async fn $name() {
            #[resilient(timeout = $text)]
            async fn limit() -> Result<Option<Duration>, Fault> {
                Ok(attempt::remaining())
            }
            let _env = isolate();
            assert_eq!(limit().await, Ok(Some($read)));
            let in_code = Config::new().policy("a", Policy::new().timeout($read));
            assert_eq!(read(&format!("policies.a.timeout = '{}'", $text)), settings(&in_code));
        }
    )+};
}

cases! {
    plain: "500ms" => ms(500);
    in_words: "500 milliseconds" => ms(500);
    spaced: "1m 30 s" => secs(90);
    capitals: "250MS" => ms(250);
    months_in_full: "1month" => secs(2_630_016);
    leading_point: ".01s" => ms(10);
    later_leading_point: "1m .5s" => ms(60_500);
    greek_mu: "2000\u{3BC}s" => ms(2);
    clock: "00:00:02" => secs(2);
    clock_with_fraction: "1:02:03.5000000" => ms(3_723_500);
}

/// `compile/ours/durations.rs` has the same for the attribute.
#[test]
fn an_ambiguous_duration_is_refused_with_its_fix() {
    let unit = "give each number a unit";
    for (text, fix) in [("5M", "write `m` for minutes"), ("1 5s", unit), ("1 .5s", unit)] {
        let error = Config::from_toml(format!("policies.a.timeout = '{text}'")).unwrap_err();
        assert!(error.to_string().contains(fix), "{error}");
    }
}

#[test]
fn a_clock_that_is_not_plain_is_refused() {
    for text in ["01:30", "00:60:00", "0:0:2", "1.00:00:00", "00:00:02s", "00:00:02.", "::", ".s"] {
        assert!(Config::from_toml(format!("policies.a.timeout = '{text}'")).is_err(), "{text}");
    }
}

#[test]
fn every_value_that_an_error_suggests_is_accepted() {
    let keys = [
        "policies.a.timeout",
        "policies.a.total_timeout",
        "policies.a.base_delay",
        "breakers.a.open_for",
        "breakers.a.time_window",
    ];
    for key in keys {
        for value in [
            "0", "0.0", "-0.0", "'0'", "500", "0.5", "1e30", "1e-9", "-1", "inf", "false", "'1:30'",
        ] {
            let error = Config::from_toml(format!("{key} = {value}")).unwrap_err().to_string();
            let advice = error.split(", found").next().unwrap().rsplit(['`', ';']).next().unwrap();
            let mut suggested: Vec<_> = advice.split('"').skip(1).step_by(2).collect();
            suggested.extend(advice.ends_with("such as 500ms").then_some("500ms"));
            assert!(!suggested.is_empty(), "{error}");
            for text in suggested {
                assert!(Config::from_toml(format!("{key} = '{text}'")).is_ok(), "{error}");
            }
        }
    }
}
