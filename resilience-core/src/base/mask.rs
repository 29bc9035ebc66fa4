//! Shows a `per` value, which may be a secret such as a token.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use super::text::escaped;

const LONGEST_SHOWN: usize = 16;
const START_CHARS: usize = 4;

/// Keyed for each process, so that it is of no use for guessing the text.
pub(crate) fn digest(text: &str) -> String {
    static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    format!("{:016x}", SECRET.hash_one(text))
}

/// The value if it is short or a host's name, and otherwise its start and a digest.
pub(crate) fn masked(value: &str) -> Cow<'_, str> {
    // An address for mail, or the number of a card or a phone.
    let is_personal = value.contains('@') || value.bytes().filter(u8::is_ascii_digit).count() >= 11;
    if value.len() <= LONGEST_SHOWN && !is_personal || is_host(value) {
        return escaped(value);
    }
    let start: String = value.chars().take(START_CHARS).collect();
    format!("{}...#{}", escaped(&start), digest(value)).into()
}

/// With a scheme, a port, or an endpoint's digest. Without those it takes a dot and a word after it.
fn is_host(text: &str) -> bool {
    let is_digest = |it: &str| it.len() == 16 && it.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_word =
        |it: &str| (1..12).contains(&it.len()) && it.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_label = |it: &str| {
        (1..64).contains(&it.len())
            && (it.len() <= LONGEST_SHOWN || it.bytes().filter(u8::is_ascii_digit).count() < 4)
            && it.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    let text = text.rsplit_once('#').filter(|(_, end)| is_digest(end)).map_or(text, |it| it.0);
    let place =
        text.split_once("://").filter(|(scheme, _)| is_word(scheme)).map_or(text, |it| it.1);
    let name = place
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(place, |it| it.0);
    let has_domain = name.rsplit_once('.').is_some_and(|(_, last)| is_word(last));
    place.parse::<SocketAddr>().is_ok()
        || place.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || name.split('.').all(is_label) && (has_domain || name != text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_shown_and_secrets_are_not() {
        for host in [
            "tenant-7",
            "api.eu.shop.example",
            "https://prices-replica",
            "prices-replica-2:8080",
            "[2001:db8::1234]:8080",
        ] {
            assert_eq!(masked(host), host);
        }
        for secret in [
            "sk-live-0123456789abcdef",
            "sk-live-0123456789abcdef:42",
            "0123456789abcdef0123456789abcdef.secret",
            "eyJhbGc.eyJzdWIi.dBjftJeZ",
            "ann.lee@shop.example",
            "https://a.example/hooks/t0k3n",
        ] {
            assert!(masked(secret).starts_with(&format!("{}...#", &secret[..4])), "{secret}");
            assert_ne!(masked(secret), masked(&format!("{secret}2")));
        }
    }
}
