//! Collects mistakes, so that each is reported once and none hides another.

use std::fmt::Display;

use quote::ToTokens;

#[derive(Default)]
pub(crate) struct Errors(Option<syn::Error>);

impl Errors {
    pub(crate) fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.keep::<()>(Err(syn::Error::new_spanned(tokens, message)));
    }

    pub(crate) fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        match &mut self.0 {
            Some(earlier) => earlier.combine(error),
            None => self.0 = Some(error),
        }
        None
    }

    pub(crate) fn finish(self) -> syn::Result<()> {
        self.0.map_or(Ok(()), Err)
    }
}

pub(crate) fn fail<T>(tokens: impl ToTokens, message: impl Display) -> syn::Result<T> {
    Err(syn::Error::new_spanned(tokens, message))
}

/// Says that `found` is no `what`, and gives the nearest of `known`, or else all of them.
pub(crate) fn unknown(what: &str, found: &str, known: &[&str]) -> String {
    let typed = found.to_lowercase();
    let nearest = known.iter().map(|name| (strsim::osa_distance(&typed, name), name)).min();
    match nearest {
        Some((edits, name)) if edits <= found.len().div_ceil(3) => {
            format!("unknown {what} `{found}`; did you mean `{name}`?")
        }
        _ => format!("unknown {what} `{found}`; expected one of `{}`", known.join("`, `")),
    }
}
