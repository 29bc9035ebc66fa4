//! Anything unknown or ambiguous is refused with its place and its fix, and changes nothing.

use proptest::prelude::*;
use resilience_core::test_util::isolate;
use resilience_core::{Config, resilient, snapshot};
use resilience_tests::Fault;

use crate::{FORMAT_1, install_file};

/// Each paragraph of `mistakes.txt` is a file, then `=> ` and the error that it gets.
#[test]
fn each_mistake_has_its_file_line_key_and_fix() {
    let _env = isolate();
    let mut wrong = Vec::new();
    for case in include_str!("mistakes.txt").replace('\r', "").trim_end().split("\n\n") {
        let (text, expected) = case.split_once("\n=> ").unwrap();
        for file in [text.to_owned(), format!("\u{FEFF}{}\r\n", text.replace('\n', "\r\n"))] {
            let found = install_file(file).err().unwrap_or_else(|| "no error".to_owned());
            if found != expected {
                wrong.push(format!("{text}\n=> {found}"));
            }
        }
    }
    wrong.dedup();
    assert!(wrong.is_empty(), "these got another message:\n\n{}\n\n", wrong.join("\n\n"));
}

#[resilient(name = "restock", breaker = "inventory")]
async fn restock() -> Result<(), Fault> {
    Ok(())
}

#[test]
fn misspelt_name_is_found_at_install_with_its_line() {
    let _env = isolate();
    assert_eq!(
        install_file("[budgets.a]\n\n[breakers.inventroy]\nprobes = 1").unwrap_err(),
        "app.toml:3: breaker \"inventroy\": nothing uses this name, but `restock` uses \
         \"inventory\", which is not configured; correct the spelling, or configure both if they \
         really differ"
    );
}

#[tokio::test(start_paused = true)]
async fn refused_file_leaves_the_running_config_whole() {
    let _env = isolate();
    let _config = install_file(FORMAT_1).unwrap();
    restock().await.unwrap();
    let before = snapshot();
    let changed = FORMAT_1.replace("= 30", "= 31").replace("= 16", "= 17").replace("true", "false");
    for mistake in ["timeout = 500", "timeout = ", "[breakers.inventroy]"] {
        install_file(format!("{changed}{mistake}")).unwrap_err();
        assert_eq!(snapshot(), before, "{mistake}");
    }
}

#[test]
fn characters_that_an_editor_hides_are_named() {
    let error = |text| Config::from_toml(text).unwrap_err().to_string();
    assert_eq!(
        error("track_latency\u{A0}= true"),
        "line 1: `track_latency\u{A0}= true` has the invisible character U+00A0; retype that line"
    );
    assert_eq!(
        error("[breakers.a]\rprobes = 1\r"),
        "line 1: a line ends in a lone carriage return; save the file with LF or CRLF"
    );
}

#[test]
fn unreadable_files_are_named() {
    let _env = isolate();
    assert_eq!(
        install_file(b"[breakers.a]\n# caf\xE9\n").unwrap_err(),
        "app.toml:2: this is not UTF-8 text; save the file as UTF-8"
    );
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path(), &folder.path().join("absent.toml")] {
        let error = Config::from_file(path).unwrap_err().to_string();
        assert!(error.starts_with(&format!("{}: cannot be read: ", path.display())), "{error}");
    }
}

proptest! {
    #![proptest_config(resilience_tests::seeded())]

    #[test]
    fn no_edit_panics(at in 0..FORMAT_1.len(), cut in 0..20usize, new in r#"(?s)(.|[\[\]{}="'#,.\r\n]){0,8}"#) {
        let _env = isolate();
        let mut text = FORMAT_1.to_owned();
        text.replace_range(at..text.len().min(at + cut), &new);
        let _ = Config::from_toml(text).and_then(|config| config.install());
    }

    #[test]
    fn no_value_panics(value in r"(-?[0-9]{1,20}(\.[0-9]{0,12}|e[0-9]{1,3})? ?(ns|µs|ms|s|m|h|y|%|)){1,2}") {
        let _env = isolate();
        for (table, key) in [
            ("breakers", "failure_rate"), ("breakers", "time_window"), ("breakers", "open_for"),
            ("budgets", "per_second"), ("policies", "base_delay"), ("policies", "timeout"),
        ] {
            let text = format!("[{table}.a]\n{key} = '{value}'");
            let _ = Config::from_toml(text).and_then(|config| config.install());
        }
    }
}
