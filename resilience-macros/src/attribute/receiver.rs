//! Gives a by-value `self` an ordinary name.
//!
//! The keyword cannot be bound again, so restoring it means making it `mut`. The body could
//! then drain a `self` that is not `Clone`, and the next attempt would find it empty.

use proc_macro2::{Ident, TokenStream, TokenTree};

use crate::tokens::{find_word, is_punct, refill};

/// Whether each `self` in `code` is a token, and means the receiver.
pub(super) fn can_rename_self(code: &TokenStream) -> bool {
    let starts_item = |word: &Ident| word == "fn" || word == "use";
    find_word(code.clone(), &starts_item).is_none() && !code.to_string().contains("{self")
}

pub(super) fn rename_self(tokens: TokenStream, name: &Ident) -> TokenStream {
    let mut tokens = tokens.into_iter().peekable();
    let renamed = std::iter::from_fn(|| {
        Some(match tokens.next()? {
            TokenTree::Ident(ident) if ident == "self" && !is_punct(tokens.peek(), ':') => {
                Ident::new(&name.to_string(), name.span().located_at(ident.span())).into()
            }
            TokenTree::Group(group) => refill(&group, rename_self(group.stream(), name)).into(),
            other => other,
        })
    });
    renamed.collect()
}
