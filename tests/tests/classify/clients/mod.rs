//! The manual's recipes for other HTTP clients, against servers on the loopback interface.

#[macro_use]
mod checks;
mod bodies;
mod classify;
mod events;
mod middleware;

use crate::http::peers;

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

fn old_client() -> reqwest012::Client {
    reqwest012::Client::builder().no_proxy().build().unwrap()
}

#[test]
fn the_manual_shows_the_recipes_that_are_tested() {
    let page = include_str!("../../../../docs/other-clients.md");
    checks::assert_in_manual(page, include_str!("recipes/middleware.rs"));
    checks::assert_in_manual(page, include_str!("recipes/events.rs"));
    checks::assert_in_manual(page, include_str!("recipes/body_classify.rs"));
    let page = include_str!("../../../../docs/http.md");
    checks::assert_in_manual(page, include_str!("recipes/body_checked.rs"));
}
