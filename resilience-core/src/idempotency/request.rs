//! What identifies a request: its key, its body, and the digests that are stored for them.

use std::fmt;

use axum::extract::OriginalUri;
use http::HeaderMap;
use http::request::Parts;
use sha2::{Digest as _, Sha256};

use super::problem::{MAX_KEY_BYTES, Problem};
use super::store::{Digest, hex};

/// A request extension: the handler's own key for what it does on this request's behalf.
///
/// It is derived from the scope, the method, the path and the request's key, so it is the same for
/// every repeat, in every process and every release. It displays as 64 hexadecimal digits.
///
/// ```
/// use axum::Extension;
/// use resilience_core::{idempotency::RequestKey, resilient};
///
/// #[resilient(idempotency_key = format!("charge/{key}"))]
/// async fn charge(key: RequestKey) -> std::io::Result<()> {
///     Ok(())
/// }
///
/// async fn checkout(Extension(key): Extension<RequestKey>) -> &'static str {
///     if charge(key).await.is_ok() { "paid" } else { "failed" }
/// }
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RequestKey(Digest);

impl fmt::Display for RequestKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex(&self.0))
    }
}

impl fmt::Debug for RequestKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RequestKey({self})")
    }
}

/// SHA-256 of the parts, each after its length as a big-endian `u64`, so that no two lists run together.
fn digest(parts: &[&[u8]]) -> Digest {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().into()
}

/// Stores and other services hold these, so how they are made never changes.
pub(super) struct Identity {
    pub(super) id: Digest,
    pub(super) fingerprint: Digest,
    pub(super) outgoing: RequestKey,
    /// Of the whole path, if a nested router has hidden its start, and otherwise empty.
    pub(super) route: String,
    /// Of the scope. No store keeps it.
    pub(super) tenant: Digest,
}

impl Identity {
    pub(super) fn of(service: &str, scope: &str, key: &[u8], head: &Parts, body: &[u8]) -> Self {
        let (method, path) = (head.method.as_str().as_bytes(), head.uri.path().as_bytes());
        let query = head.uri.query().unwrap_or_default().as_bytes();
        let whole = head.extensions.get::<OriginalUri>().map(|uri| uri.path().as_bytes());
        let hidden = whole.filter(|whole| *whole != path);
        Self {
            route: hidden.map(|whole| hex(&digest(&[key, whole])[..8])).unwrap_or_default(),
            tenant: digest(&[scope.as_bytes()]),
            id: digest(&[service.as_bytes(), scope.as_bytes(), key]),
            // The key is not stored, so with it in here a reader of the store cannot test guesses at the body.
            fingerprint: digest(&[key, method, path, query, body]),
            outgoing: RequestKey(digest(&[scope.as_bytes(), method, path, key])),
        }
    }
}

/// `None` if there is none. A header that is repeated must give the same key each time.
pub(super) fn key(headers: &HeaderMap) -> Result<Option<Vec<u8>>, Problem> {
    let mut keys = headers.get_all("idempotency-key").into_iter().map(|value| {
        // A proxy that joins the copies puts a space after each comma. `7,7` may be `7` or itself.
        let whole = value.as_bytes().trim_ascii();
        let copies = || whole.split(|byte| *byte == b',');
        let first = copies().next().unwrap_or(whole);
        let is_joined = copies().all(|copy| copy.trim_ascii() == first.trim_ascii());
        let is_unclear = is_joined && copies().skip(1).any(|copy| !copy.starts_with(b" "));
        let text = if is_joined { first.trim_ascii() } else { whole };
        (!is_unclear).then(|| unquoted(text).unwrap_or_else(|| text.to_vec()))
    });
    let Some(key) = keys.next() else { return Ok(None) };
    let key = key.ok_or(Problem::BadKey)?;
    let is_valid =
        (1..=MAX_KEY_BYTES).contains(&key.len()) && keys.all(|other| other.as_ref() == Some(&key));
    if is_valid { Ok(Some(key)) } else { Err(Problem::BadKey) }
}

/// The text of a structured field's string, as the IETF draft writes a key. Stripe's clients send it bare.
fn unquoted(quoted: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = quoted.strip_prefix(b"\"")?.strip_suffix(b"\"")?.iter().copied();
    let mut text = Vec::new();
    while let Some(byte) = bytes.next() {
        text.push(match byte {
            b'\\' => bytes.next().filter(|escaped| b"\\\"".contains(escaped))?,
            b'"' => return None,
            _ => byte,
        });
    }
    Some(text)
}
