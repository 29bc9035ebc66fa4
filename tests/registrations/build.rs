//! Extracts the page's Rust blocks. Other lines are left blank, so an error has the page's line number.

use std::{env, fs, io, path::Path};

const PAGE: &str = "../../docs/other-crates.md";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={PAGE}");
    let mut code = String::new();
    let mut in_rust = false;
    for line in fs::read_to_string(PAGE)?.lines() {
        match line.strip_prefix("```") {
            Some(language) => in_rust = language.starts_with("rust"),
            None if in_rust => code.push_str(line),
            None => {}
        }
        code.push('\n');
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&out).join("other-crates.rs"), code)
}
