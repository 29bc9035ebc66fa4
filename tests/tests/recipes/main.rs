//! The manual's longer recipes, against real servers on loopback.
//!
//! The manual shows each file in `code/` word for word. The tests run on a real clock, and print
//! what they measured.
#![cfg(unix)]

mod batch;
mod code {
    pub mod batch;
    pub mod download;
    pub mod llm;
    pub mod webhooks;
}
mod download;
mod llm;
mod servers;
mod webhooks;

#[test]
fn the_manual_shows_the_code_that_is_tested() {
    let page = include_str!("../../../docs/workers.md");
    for code in [
        include_str!("code/batch.rs"),
        include_str!("code/download.rs"),
        include_str!("code/llm.rs"),
        include_str!("code/webhooks.rs"),
        webhooks::SCHEMA,
    ] {
        assert!(page.contains(code), "docs/workers.md lacks this:\n{code}");
    }
}
