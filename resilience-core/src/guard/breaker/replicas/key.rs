//! The key of an endpoint's breaker. It is logged, so it holds no credentials, path or query.

use std::collections::HashMap;
use std::hash::BuildHasher;

use crate::base::name::Name;

/// A key for each endpoint, the same only for the same text.
///
/// `secret` is keyed at random, so that a digest is of no use for guessing a password.
pub(super) fn keys(endpoints: &[&str], secret: &impl BuildHasher) -> Vec<Name> {
    let shown: Vec<_> = endpoints.iter().map(|endpoint| address(endpoint)).collect();
    let mut sole_owners = HashMap::new();
    for (address, endpoint) in shown.iter().zip(endpoints) {
        let owner = sole_owners.entry(address).or_insert(Some(endpoint));
        *owner = owner.filter(|owner| *owner == endpoint);
    }
    let key = |(address, endpoint): (&Option<String>, &&str)| match address {
        Some(text) if sole_owners[address].is_some() => Name::new(text),
        _ => {
            let text = address.as_deref().unwrap_or("endpoint");
            Name::new(&format!("{text}#{:016x}", secret.hash_one(endpoint)))
        }
    };
    shown.iter().zip(endpoints).map(key).collect()
}

/// The scheme, host and port, or `None` if they cannot be told from the rest.
fn address(endpoint: &str) -> Option<String> {
    let is_scheme = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "+-.".contains(c));
    let scheme = endpoint.find("://").filter(|end| is_scheme(&endpoint[..*end]));
    let (scheme, rest) = endpoint.split_at(scheme.map_or(0, |end| end + "://".len()));
    let (rest, query) = rest.split_once(['?', '#']).unwrap_or((rest, ""));
    let place = rest.rsplit_once('@').map_or(rest, |(_, place)| place);
    let place = place.split('/').next().unwrap_or(place);
    // An `@` after a `?` may end a password. An `=` is a sign of `host=a password=b`.
    // One after the first `/` may end a password, or be part of a path.
    let in_path = rest.split_once('/').is_some_and(|(_, path)| path.contains('@'));
    let unclear = in_path || query.contains('@') || rest.contains([' ', ';', '=']);
    (!unclear).then(|| format!("{scheme}{place}"))
}

#[cfg(test)]
mod tests {
    use std::hash::RandomState;

    use super::*;

    #[test]
    fn only_the_address_is_shown() {
        for (endpoint, shown) in [
            ("10.0.0.1:80", Some("10.0.0.1:80")),
            ("https://me:secret@a:1/v1?key=secret#secret", Some("https://a:1")),
            ("me:sec@ret@[::1]:80", Some("[::1]:80")),
            ("me:se/c@ret@[::1]:80", None),
            ("https://a:8443/hooks/a@secret", None),
            ("cache:6379,password=sec@ret", None),
            ("a/?next=http://secret", Some("a")),
            ("postgres://me:sec?ret@a/db", None),
            ("http://a/?user=me@b&key=secret", None),
            ("host=a password=sec@ret", None),
            ("Server=a;Password=secret", None),
        ] {
            assert_eq!(address(endpoint).as_deref(), shown, "{endpoint}");
        }
    }

    #[test]
    fn endpoints_that_look_alike_keep_their_own_keys() {
        let keys = keys(&["a?shard=1", "a?shard=2", "a?shard=1", "b", "b"], &RandomState::new());
        assert!(keys[0] != keys[1] && keys[0] == keys[2] && !keys[0].contains("shard"));
        assert_eq!(keys[3..], ["b", "b"]);
    }
}
