//! How a server proves that it refused a request before doing anything.
//!
//! A service that has written may pass on a refusal from further down, so a plain flag would prove
//! nothing. The client sends a token, and only an echo of that token counts.

#![cfg_attr(
    not(all(feature = "reqwest", feature = "tonic", feature = "tower")),
    allow(dead_code, reason = "each integration uses its own part")
)]

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use http::{HeaderMap, HeaderValue, Method};
use uuid::Uuid;

use crate::base::random;
use crate::classify::transient::{Outcome, Verdict};

pub(crate) const TOKEN: &str = "x-shed-token";
pub(crate) const ECHO: &str = "x-shed-echo";
pub(crate) const TARGET: &str = "x-shed-target";
/// A server echoes no longer token.
pub(crate) const MAX_TOKEN_BYTES: usize = 64;

/// A server that sheds is protecting itself, and a client that stopped calling would lose its share.
pub(super) fn refusal(verdict: Verdict, is_proven: bool) -> Verdict {
    Verdict { no_effect: is_proven && !verdict.already_retried, ..verdict }
        .counting_as(Outcome::Ignore)
}

pub(super) fn token() -> String {
    format!("{:032x}", u128::from_ne_bytes(random::bytes()))
}

/// A digest of where a request went. It shows up a service that passed its caller's token on.
pub(crate) fn target(
    method: &Method,
    host: Option<&HeaderValue>,
    authority: &str,
    path: &str,
) -> String {
    let host = host.map_or(authority.as_bytes(), HeaderValue::as_bytes);
    let name = [method.as_str().as_bytes(), host, path.as_bytes()].join(&b' ');
    Uuid::new_v5(&Uuid::NAMESPACE_URL, &name).simple().to_string()
}

/// A token that only the task that made it will recognise, since a gRPC status is classified
/// with no request at hand.
pub(super) fn task_token() -> String {
    signed(u64::from_ne_bytes(random::bytes()))
}

pub(super) fn echoes_task_token(headers: &HeaderMap) -> bool {
    let is_ours = |echo: &HeaderValue| {
        let nonce = u64::from_str_radix(echo.to_str().ok()?.get(..16)?, 16).ok()?;
        Some(*echo == signed(nonce))
    };
    headers.get(ECHO).and_then(is_ours) == Some(true)
}

fn signed(nonce: u64) -> String {
    static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let task = tokio::task::try_id().ok_or_else(|| std::thread::current().id());
    // A fork copies the secret.
    format!("{nonce:016x}{:016x}", SECRET.hash_one((nonce, std::process::id(), task)))
}
