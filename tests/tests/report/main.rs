//! What a caller, an operator and a test are told.

mod advice;
mod browser;
mod calls;
mod explain;
mod figures;
mod incidents;
mod injecting;
mod latency;
mod logs;
mod page;
mod sharing;
mod spans;
mod status;
mod sweeps;

#[allow(dead_code, reason = "shared with the HTTP tests")]
#[path = "../classify/http/peers.rs"]
mod peers;

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}
