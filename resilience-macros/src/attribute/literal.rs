//! Checks the literal value of an option.

use std::time::Duration;

use proc_macro2::{Ident, Span};
use quote::ToTokens;
use syn::Lit;

use crate::duration::{ambiguity, parse, takes_a_unit};
use crate::errors::{fail, unknown};

const BACKOFFS: [&str; 6] =
    ["none", "constant", "exponential", "equal_jitter", "full_jitter", "decorrelated_jitter"];

pub(super) fn retries(literal: &Lit) -> syn::Result<u32> {
    match literal {
        Lit::Int(count) => count.base10_parse().or_else(|_| {
            fail(count, "`retries` needs a whole number from 0 to 4294967295, or \"unlimited\"")
        }),
        Lit::Str(text) if text.value() == "unlimited" => Ok(u32::MAX),
        _ => fail(
            literal,
            "`retries` needs a whole number without quotes, such as 3, or \"unlimited\"",
        ),
    }
}

pub(super) fn is_backoff(name: &str) -> bool {
    BACKOFFS.contains(&name)
}

/// The variant of `Backoff`.
pub(super) fn backoff(literal: &Lit) -> syn::Result<Ident> {
    let name = match literal {
        Lit::Str(text) => text.value(),
        other => other.to_token_stream().to_string(),
    };
    if !is_backoff(&name) {
        return fail(literal, unknown("backoff", &name, &BACKOFFS));
    }
    let variant: String =
        name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    Ok(Ident::new(&variant, Span::call_site()))
}

pub(super) fn duration(key: &Ident, literal: &Lit) -> syn::Result<Duration> {
    let Lit::Str(text) = literal else {
        let written = literal.to_token_stream().to_string();
        let example = match literal.suffix() {
            "" if takes_a_unit(&written) => written + "ms",
            unit if !unit.is_empty() && parse(&written).is_some() => written,
            _ => "500ms".to_owned(),
        };
        return fail(
            literal,
            format!("`{key}` needs a duration in quotes, with a unit, such as \"{example}\""),
        );
    };
    let text = text.value();
    let number = text.trim();
    if number.parse::<f64>().is_ok() && takes_a_unit(number) {
        return fail(
            literal,
            format!("`{key}` needs a unit, such as \"{number}ms\" or \"{number}s\""),
        );
    }
    match (parse(&text), ambiguity(&text)) {
        (Some(duration), _) => Ok(duration),
        (None, Some(fix)) => fail(literal, format!("`{key}`: {text:?} is ambiguous; {fix}")),
        (None, None) => fail(
            literal,
            format!("`{key}` needs a duration such as \"500ms\", \"2s\" or \"1m 30s\""),
        ),
    }
}

/// A duration above zero.
pub(super) fn timeout(key: &Ident, literal: &Lit) -> syn::Result<Duration> {
    let written = literal.to_token_stream().to_string();
    let bare = written.trim_matches('"').trim();
    if bare.eq_ignore_ascii_case("none") {
        return fail(
            literal,
            format!("only a policy can lift `{key}`; for no limit, remove the option"),
        );
    }
    // A bare zero must not be told to add a unit, only to be refused again.
    let limit = if bare.parse() == Ok(0.0) { Duration::ZERO } else { duration(key, literal)? };
    if limit.is_zero() {
        return fail(
            literal,
            format!("`{key}` is zero, which leaves no time; for no limit, remove the option"),
        );
    }
    Ok(limit)
}

pub(super) fn flag(key: &Ident, literal: &Lit) -> syn::Result<bool> {
    match literal {
        Lit::Bool(flag) => Ok(flag.value),
        _ => fail(literal, format!("`{key}` needs `true` or `false`, without quotes")),
    }
}

pub(super) fn name(key: &Ident, literal: &Lit) -> syn::Result<String> {
    match literal {
        Lit::Str(text) if key == "rate_limit" && is_a_rate(&text.value()) => {
            let rate = text.value();
            fail(
                literal,
                format!(
                    "`rate_limit` takes a name, such as \"api\"; set `rate = {rate:?}` under `[rate_limits.api]` in your config"
                ),
            )
        }
        Lit::Str(text) if !text.value().trim().is_empty() => Ok(text.value()),
        _ => {
            fail(literal, format!("`{key}` needs a name in quotes, such as `{key} = \"payments\"`"))
        }
    }
}

fn is_a_rate(text: &str) -> bool {
    let count = text.split_once('/').or(text.split_once(" per "));
    count.is_some_and(|(count, _)| count.trim().parse::<f64>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(literal: &str) -> Result<Duration, String> {
        let key = Ident::new("timeout", Span::call_site());
        timeout(&key, &syn::parse_str(literal).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn no_limit_is_had_by_removing_the_option() {
        for literal in ["0", "0.0", "\"0\"", "\"0s\"", "\"00:00:00\"", "\"none\""] {
            assert!(read(literal).unwrap_err().ends_with("remove the option"), "{literal}");
        }
    }

    #[test]
    fn every_duration_that_an_error_suggests_is_accepted() {
        for literal in ["5", "0.5", "5s", "5u64", "1e3", "true", "\"-5\"", "\"1e3\"", "\"1:30\""] {
            let error = read(literal).unwrap_err();
            assert!(error.contains('"'), "{error}");
            let advice = error.rsplit("is ambiguous").next().unwrap();
            for text in advice.split('"').skip(1).step_by(2) {
                assert!(read(&format!("{text:?}")).is_ok(), "{error}");
            }
        }
    }
}
