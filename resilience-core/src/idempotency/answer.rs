//! What a finished record says, and the bytes that every store keeps for it.
//!
//! Format 1 is the byte 1, a byte for the kind, and then that kind's fields. Numbers are big-endian,
//! and a *text* is a `u32` length and that many bytes. Every later release must read it.
//!
//! | Kind | Fields |
//! | --- | --- |
//! | 0, a response | A `u16` status; a `u32` count of headers; two texts for each; a text, the body. |
//! | 1, not kept | A `u16` status. |
//! | 2, unknown | None. |
//!
//! A header `idempotent-trailer-NAME` is the trailer `NAME`. The header `idempotent-route` is a digest
//! of the whole path, where a nested router hid part of it from the fingerprint, and is otherwise empty.
//! A record without it answers for any route.

use bytes::{Buf, BufMut, Bytes};
use http::header::CONNECTION;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use super::body::Whole;
use crate::classify::headers::values;

const FORMAT: u8 = 1;
/// The most that a response's stored headers may take.
const MAX_HEADER_BYTES: usize = 64 << 10;

const TRAILER: &str = "idempotent-trailer-";
const ROUTE: &str = "idempotent-route";

/// These hold a secret, or belong to one connection or one message.
const NEVER_STORED: [&str; 19] = [
    "authorization",
    "proxy-authorization",
    "cookie",
    "set-cookie",
    "set-cookie2",
    "www-authenticate",
    "proxy-authenticate",
    "authentication-info",
    "proxy-authentication-info",
    "connection",
    "proxy-connection",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "content-length",
    "date",
    ROUTE,
];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Response {
        status: StatusCode,
        headers: HeaderMap,
        body: Whole,
        route: Option<Bytes>,
    },
    /// The handler's response had this status, but was streamed or too large.
    NotKept(StatusCode),
    /// The handler ended with no response.
    Unknown,
}

fn put_text(bytes: &mut Vec<u8>, text: &[u8]) {
    bytes.put_u32(text.len() as u32);
    bytes.put_slice(text);
}

fn take_text(bytes: &mut Bytes) -> Option<Bytes> {
    let length = usize::try_from(bytes.try_get_u32().ok()?).ok()?;
    (length <= bytes.len()).then(|| bytes.split_to(length))
}

pub(super) fn of_response(
    status: StatusCode,
    headers: &HeaderMap,
    body: &Whole,
    route: Option<&str>,
) -> Bytes {
    let is_stored = |name: &str| {
        !NEVER_STORED.contains(&name)
            && !name.starts_with(TRAILER)
            && !values(headers, CONNECTION.as_str()).any(|hop| hop.eq_ignore_ascii_case(name))
    };
    let fields =
        headers.iter().map(|it| ("", it)).chain(body.trailers.iter().map(|it| (TRAILER, it)));
    let stored: Vec<_> = fields
        .filter(|(_, (name, value))| !value.is_sensitive() && is_stored(name.as_str()))
        .map(|(prefix, (name, value))| (format!("{prefix}{name}"), value.as_bytes()))
        .chain(route.map(|route| (ROUTE.to_owned(), route.as_bytes())))
        .collect();
    let header_bytes: usize = stored.iter().map(|(name, value)| 8 + name.len() + value.len()).sum();
    let body = &body.data;
    if header_bytes > MAX_HEADER_BYTES || u32::try_from(body.len()).is_err() {
        return not_kept(status);
    }
    let mut bytes = Vec::with_capacity(12 + header_bytes + body.len());
    bytes.put_slice(&[FORMAT, 0]);
    bytes.put_u16(status.as_u16());
    bytes.put_u32(stored.len() as u32);
    for (name, value) in stored {
        put_text(&mut bytes, name.as_bytes());
        put_text(&mut bytes, value);
    }
    put_text(&mut bytes, body);
    bytes.into()
}

pub(super) fn not_kept(status: StatusCode) -> Bytes {
    [[FORMAT, 1], status.as_u16().to_be_bytes()].concat().into()
}

/// The same answer with no response in it.
pub(super) fn shrunk(answer: &Bytes) -> Bytes {
    match Answer::read(answer.clone()) {
        Some(Answer::Response { status, .. }) => not_kept(status),
        _ => answer.clone(),
    }
}

pub(super) const UNKNOWN: Bytes = Bytes::from_static(&[FORMAT, 2]);

impl Answer {
    /// `None` if the bytes are damaged, or of a later format.
    pub(super) fn read(mut bytes: Bytes) -> Option<Self> {
        let status = |bytes: &mut Bytes| StatusCode::from_u16(bytes.try_get_u16().ok()?).ok();
        let answer = match bytes.try_get_u16().ok()?.to_be_bytes() {
            [FORMAT, 0] => {
                let (status, mut headers) = (status(&mut bytes)?, HeaderMap::new());
                let (mut trailers, mut route) = (HeaderMap::new(), None);
                for _ in 0..bytes.try_get_u32().ok()? {
                    let (name, value) = (take_text(&mut bytes)?, take_text(&mut bytes)?);
                    let (map, name) = match name.strip_prefix(TRAILER.as_bytes()) {
                        _ if name == ROUTE => {
                            route = Some(value);
                            continue;
                        }
                        Some(name) => (&mut trailers, name),
                        None => (&mut headers, &name[..]),
                    };
                    let value = HeaderValue::from_maybe_shared(value).ok()?;
                    map.try_append(HeaderName::from_bytes(name).ok()?, value).ok()?;
                }
                let body = Whole { data: take_text(&mut bytes)?, trailers };
                Self::Response { status, headers, body, route }
            }
            [FORMAT, 1] => Self::NotKept(status(&mut bytes)?),
            [FORMAT, 2] => Self::Unknown,
            _ => return None,
        };
        bytes.is_empty().then_some(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stores hold these bytes. No release may fail to read them.
    const RESPONSE: &[u8] =
        b"\x01\x00\x00\xc9\0\0\0\x02\0\0\0\x01x\0\0\0\x01\xff\0\0\0\x01x\0\0\0\x01b\0\0\0\x04paid";

    #[test]
    fn format_1_is_written_and_read() {
        let mut headers = HeaderMap::new();
        headers.append("x", HeaderValue::from_bytes(b"\xff").unwrap());
        headers.append("x", HeaderValue::from_static("b"));
        let (created, body) = (StatusCode::CREATED, Whole::from(Bytes::from("paid")));
        for (written, bytes, answer) in [
            (
                of_response(created, &headers, &body, None),
                RESPONSE,
                Answer::Response { status: created, headers, body, route: None },
            ),
            (not_kept(created), b"\x01\x01\x00\xc9", Answer::NotKept(created)),
            (UNKNOWN, b"\x01\x02", Answer::Unknown),
        ] {
            assert_eq!((&*written, Answer::read(bytes.into())), (bytes, Some(answer)));
        }
    }

    #[test]
    fn damage_never_panics_and_a_changed_length_is_noticed() {
        for at in 0..RESPONSE.len() {
            assert_eq!(Answer::read(RESPONSE[..at].into()), None);
            for byte in 0..=u8::MAX {
                let mut changed = RESPONSE.to_vec();
                changed[at] = byte;
                let is_read = Answer::read(changed.into()).is_some();
                assert!(at > 1 || is_read == (byte == RESPONSE[at]));
            }
        }
        assert_eq!(Answer::read([RESPONSE, b"x"].concat().into()), None);
    }
}
