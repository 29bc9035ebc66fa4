//! Checks the literal value of an option.

use std::time::Duration;

use proc_macro2::{Ident, Span};
use quote::ToTokens;
use syn::Lit;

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
        let unit = if literal.suffix().is_empty() { "ms" } else { "" };
        let number = if matches!(literal, Lit::Int(_) | Lit::Float(_)) { &written } else { "500" };
        return fail(
            literal,
            format!("`{key}` needs a duration in quotes, with a unit, such as \"{number}{unit}\""),
        );
    };
    let text = text.value();
    if text.trim().parse::<f64>().is_ok_and(f64::is_finite) {
        let number = text.trim();
        return fail(
            literal,
            format!("`{key}` needs a unit, such as \"{number}ms\" or \"{number}s\""),
        );
    }
    humantime::parse_duration(&text).or_else(|error| {
        fail(
            literal,
            format!("`{key}` needs a duration such as \"500ms\", \"2s\" or \"1m 30s\": {error}"),
        )
    })
}

pub(super) fn flag(key: &Ident, literal: &Lit) -> syn::Result<bool> {
    match literal {
        Lit::Bool(flag) => Ok(flag.value),
        _ => fail(literal, format!("`{key}` needs `true` or `false`, without quotes")),
    }
}

pub(super) fn name(key: &Ident, literal: &Lit) -> syn::Result<String> {
    match literal {
        Lit::Str(text) if !text.value().trim().is_empty() => Ok(text.value()),
        _ => {
            fail(literal, format!("`{key}` needs a name in quotes, such as `{key} = \"payments\"`"))
        }
    }
}
