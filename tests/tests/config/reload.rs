//! A reload and a restart agree, and nothing is accepted in silence and then ignored.

use proptest::prelude::*;
use resilience_core::test_util::isolate;
use resilience_core::{Breaker, BreakerState, Config, Policy, resilient, snapshot};
use resilience_tests::Fault;

use crate::support::{failures_to_open, install, reload, warnings};

#[resilient(name = "settle", breaker = "clearing", bulkhead = "clearing", policy = "settle")]
async fn settle() -> Result<(), Fault> {
    Ok(())
}

fn about(name: &str, text: &str) -> Vec<String> {
    warnings(|| install(text)).into_iter().filter(|line| line.contains(name)).collect()
}

#[test]
fn a_typo_in_a_reload_is_a_warning_for_install_and_an_error_for_install_exact() {
    let _env = isolate();
    install("[breakers.clearing]");
    let error = Config::from_toml("[breakers.claering]").unwrap().install_exact().unwrap_err();
    assert!(error.to_string().contains("`settle` uses \"clearing\""), "{error}");
    assert_eq!(
        about("claering", "[breakers.claering]"),
        [
            "breaker \"claering\": nothing uses this name, but `settle` uses \"clearing\"; correct the \
          spelling, or the next start may refuse this config"
        ]
    );
}

#[test]
fn an_entry_named_default_is_pointed_to_the_defaults() {
    for (section, kind) in
        [("breakers", "breaker"), ("budgets", "budget"), ("bulkheads", "bulkhead")]
    {
        for name in ["default", "Defaults", "*"] {
            let _env = isolate();
            let lines = about(name, &format!("[{section}.'{name}']"));
            assert!(
                matches!(&*lines, [it] if it.contains(&format!("[defaults.{kind}]"))),
                "{lines:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_name_is_warned_of_until_something_uses_it() {
    let _env = isolate();
    let text = "[breakers.spare1]\n[budgets.spare2]\n[bulkheads.spare3]\n[policies.spare4]";
    assert_eq!(about("spare", text).len(), 4);
    Breaker::named("spare1");
    let policy = Policy::named("spare4").budget("spare2").bulkhead("spare3");
    policy.run(|| async { Ok::<_, Fault>(()) }).await.unwrap();
    assert_eq!(about("spare", text), [""; 0]);
    assert_eq!(about("clearing", "[breakers.clearing]\n[budgets.clearing]"), [""; 0]);
}

#[test]
fn a_name_that_a_policy_replaces_is_unused() {
    let _env = isolate();
    install("policies.settle.breaker = 'other'");
    assert_eq!(about("clearing", "[breakers.clearing]").len(), 1);
}

#[test]
fn many_unused_names_make_few_lines() {
    let _env = isolate();
    let text: String = (0..500).map(|n| format!("[budgets.idle{n}]\n")).collect();
    let lines = about("nothing uses", &text);
    assert_eq!((lines.len(), &*lines[20]), (21, "[budgets]: nothing uses 480 more of these names"));
}

#[tokio::test(start_paused = true)]
async fn a_reload_resets_what_it_leaves_out_and_keeps_state() {
    let env = isolate();
    env.no_delays();
    install("breakers = { idle.consecutive_failures = 1, broken.consecutive_failures = 1 }");
    assert_eq!(failures_to_open("broken").await, 1);
    reload("[defaults]");
    assert_eq!(Breaker::named("broken").state(), BreakerState::Open);
    assert_eq!(failures_to_open("idle").await, 20);
}

#[tokio::test(start_paused = true)]
async fn a_reload_of_the_same_file_keeps_a_long_window() {
    let _env = isolate();
    let text = "defaults.breaker.probes = 1\nbreakers.clearing.window = 500";
    reload(text);
    for _ in 0..300 {
        settle().await.unwrap();
    }
    reload(text);
    assert_eq!(snapshot().breaker("clearing").unwrap().window_attempts, 300);
}

#[tokio::test]
async fn a_file_that_started_the_process_also_reloads() {
    let _env = isolate();
    reload("[policies.Tidy]");
    Policy::named("tidy").run(|| async { Ok::<_, Fault>(()) }).await.unwrap();
    let lines = warnings(|| reload("[policies.Tidy]"));
    assert!(lines.iter().any(|line| line.contains("`Policy::named` uses \"tidy\"")), "{lines:?}");
}

#[test]
fn a_function_that_is_known_only_once_it_has_run_does_not_stop_a_reload() {
    use resilience_core::__private::{Annotation, Attribute};
    // The linker does not list it, as it lists none without the feature `discovery`.
    static UNLISTED: Annotation = Annotation::new(Attribute {
        marker: || "late::Marker",
        breaker: Some("archive"),
        ..Attribute::BARE
    });
    let _env = isolate();
    reload("[breakers.archvie]");
    drop(UNLISTED.call());
    let lines = warnings(|| reload("[breakers.archvie]"));
    assert!(lines.iter().any(|line| line.contains("`late` uses \"archive\"")), "{lines:?}");
}

const LINES: [&str; 12] = [
    "track_latency = true",
    "defaults.budget.burst = 9",
    "defaults.bulkhead.max_waiting = 2",
    "breakers.clearing.force = 'open'",
    "breakers.claering.probes = 1",
    "budgets.clearing.ratio = 0.5",
    "budgets.side.burst = 3",
    "bulkheads.clearing.max_concurrent = 6",
    "policies.settle.retries = 7",
    "policies.settle.timeout = '3s'",
    "policies.settle.budget = 'side'",
    "policies.setle.retries = 1",
];

/// Whether the last file was accepted, and if so what `settle` runs with.
fn after(files: &[Vec<&str>]) -> Result<String, String> {
    let _env = isolate();
    let (last, earlier) = files.split_last().unwrap();
    for file in earlier {
        let _ = Config::from_toml(file.join("\n")).unwrap().install();
    }
    Config::from_toml(last.join("\n")).unwrap().install_exact().map_err(|it| it.to_string())?;
    let now = snapshot();
    let function = now.function("settle").unwrap();
    let budget = now.budget(function.settings.as_ref().unwrap().budget.as_ref().unwrap());
    let breaker = now.breaker("clearing").map(|it| (it.state, it.forced));
    Ok(format!("{function:?} {budget:?} {breaker:?} {:?}", now.bulkhead("clearing")))
}

proptest! {
    #![proptest_config(resilience_tests::seeded())]

    #[test]
    fn a_reload_ends_as_a_restart_does(
        files in prop::collection::vec(prop::sample::subsequence(&LINES[..], 1..7), 2..5),
    ) {
        prop_assert_eq!(after(&files), after(&files[files.len() - 1..]));
    }
}

#[test]
fn a_file_that_undoes_every_entry_is_a_warning() {
    let _env = isolate();
    let warns = |text| warnings(|| reload(text)).iter().any(|line| line.contains("lists nothing"));
    let files = ["", "[breakers.clearing]", "[budgets.clearing]", "[defaults]", ""];
    assert_eq!(files.map(warns), [false, false, false, true, false]);
}

#[test]
fn a_file_that_is_still_empty_is_refused_and_changes_nothing() {
    let _env = isolate();
    reload("breakers.clearing.force = 'open'");
    for text in ["", "\u{FEFF}", " \r\n", "# The limits.\n"] {
        let error = Config::from_toml(text).unwrap().install_exact().unwrap_err();
        assert!(error.to_string().contains("the config is empty"), "{error}");
        assert_eq!(Breaker::named("clearing").state(), BreakerState::Open);
    }
}

#[test]
fn a_typo_in_a_policy_is_blamed_on_the_policy() {
    #[resilience_core::resilient(breaker = "refunds", policy = "refund")]
    async fn _refund() -> std::io::Result<()> {
        Ok(())
    }
    let _env = resilience_core::test_util::isolate();
    let config = Config::from_toml("[breakers.refunds]\n[policies.refund]\nbreaker = 'refudns'");
    let error = config.unwrap().install_exact().unwrap_err().to_string();
    assert!(error.contains("policy \"refund\" uses \"refudns\""), "{error}");
}
