//! The code of `docs/other-crates.md`, and its tests.

#![cfg(test)]

include!(concat!(env!("OUT_DIR"), "/other-crates.rs"));

#[macro_use]
mod check;
mod peer;

mod aws;
mod mail;
mod nats;
mod objects;
mod pools;
mod requests;
mod throttling;
mod websockets;

/// reqwest builds no client without one, even for plain HTTP.
#[allow(deprecated, reason = "it encrypts nothing here, and builds faster than aws-lc")]
fn install_crypto_provider() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| rustls::crypto::ring::default_provider().install_default().unwrap());
}
