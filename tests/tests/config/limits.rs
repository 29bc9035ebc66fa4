//! The stated limits hold exactly.

use resilience_core::Config;
use resilience_core::test_util::isolate;

use crate::install_file;

#[test]
fn size() {
    let _env = isolate();
    let mut text = "#".repeat(4 << 20);
    assert!(install_file(&text).is_ok());
    text.push('#');
    let problem = "a config can be at most 4 MiB; check that this is the right file, or split it";
    assert_eq!(install_file(&text).unwrap_err(), format!("app.toml: {problem}"));
    assert_eq!(Config::from_toml(text).unwrap_err().to_string(), problem);
}

#[test]
fn window() {
    assert!(Config::from_toml("breakers.a.window = 100_000").is_ok());
    assert!(Config::from_toml("breakers.a.window = 100_001").is_err());
}

#[test]
fn names() {
    let text: String = (0..100_000).map(|n| format!("[budgets.b{n}]\n")).collect();
    assert!(Config::from_toml(&text).is_ok());
    let error = Config::from_toml(text + "[budgets.more]").unwrap_err().to_string();
    assert!(error.contains("at most 100000 budget names; for one of each host"), "{error}");
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    for nest in ["[", "{a=", "a."] {
        assert!(Config::from_toml(format!("breakers = {}", nest.repeat(50_000))).is_err());
    }
    assert!(Config::from_toml(format!("[{}a]", "a.".repeat(50_000))).is_err());
}
