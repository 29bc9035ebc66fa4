//! Each mistake is one error, at the offending token. `TRYBUILD=overwrite` renews the wording.

use std::process::Command;

/// The compiler whose wording the cases in `rustc/` quote.
const QUOTED_TOOLCHAIN: &str = "rustc 1.95.";

#[test]
fn mistakes_are_explained() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("ours/*.rs");
    let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
    let version = Command::new(rustc).arg("--version").output().unwrap().stdout;
    if version.starts_with(QUOTED_TOOLCHAIN.as_bytes()) {
        cases.compile_fail("rustc/*.rs");
    }
}
