//! How a body uses an argument, as far as tokens can tell. In doubt, it consumes it.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};

use crate::tokens::{find_word, is_punct, is_word};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Usage {
    Unused,
    /// Only as `&arg`, `&arg.field`, or inside a format string.
    Borrowed,
    MayConsume,
}

pub(super) fn usage(code: &TokenStream, name: &Ident) -> Usage {
    match scan(code.clone(), &name.to_string()) {
        // A `move` closure or block takes even what it only borrows.
        Usage::Borrowed if find_word(code.clone(), &|word| word == "move").is_some() => {
            Usage::MayConsume
        }
        usage => usage,
    }
}

/// Whether `code` first mentions `name` in a `let` of its own, and so never sees the outer one.
pub(super) fn is_shadowed(code: &TokenStream, name: &Ident) -> bool {
    let tokens: Vec<_> = code.clone().into_iter().collect();
    let mentions = |tokens: &[TokenTree]| {
        scan(tokens.iter().cloned().collect(), &name.to_string()) != Usage::Unused
    };
    let mut statements = tokens.split(|token| is_punct(Some(token), ';'));
    let Some([keyword, rest @ ..]) = statements.find(|statement| mentions(statement)) else {
        return false;
    };
    let rest = &rest[usize::from(is_word(rest.first(), "mut"))..];
    is_word(Some(keyword), "let")
        && matches!(rest, [TokenTree::Ident(bound), value @ ..] if bound == name && !mentions(value))
}

/// Whether `code` has `name(..)`, other than as a method or the end of a path.
pub(super) fn is_called(code: TokenStream, name: &Ident) -> bool {
    let tokens: Vec<_> = code.into_iter().collect();
    tokens.iter().enumerate().any(|(at, token)| match (token, tokens.get(at + 1)) {
        (TokenTree::Group(group), _) => is_called(group.stream(), name),
        (TokenTree::Ident(ident), Some(TokenTree::Group(group))) if ident == name => {
            let back = |steps| at.checked_sub(steps).map(|at| &tokens[at]);
            let is_method = is_punct(back(1), '.') && !is_punct(back(2), '.');
            let is_path = is_punct(back(1), ':') && is_punct(back(2), ':');
            group.delimiter() == Delimiter::Parenthesis && !is_method && !is_path
        }
        _ => false,
    })
}

fn scan(code: TokenStream, name: &str) -> Usage {
    let tokens: Vec<_> = code.into_iter().collect();
    let usages = tokens.iter().enumerate().map(|(at, token)| match token {
        TokenTree::Group(group) => scan(group.stream(), name),
        TokenTree::Ident(ident) if ident == name => classify(&tokens[..at], &tokens[at + 1..]),
        TokenTree::Literal(text) if text.to_string().contains(&format!("{{{name}")) => {
            Usage::Borrowed
        }
        _ => Usage::Unused,
    });
    usages.max().unwrap_or(Usage::Unused)
}

fn classify(before: &[TokenTree], mut after: &[TokenTree]) -> Usage {
    let back = |steps: usize| before.len().checked_sub(steps).map(|at| &before[at]);
    let is_field = is_punct(back(1), '.') && !is_punct(back(2), '.');
    let is_path = is_punct(after.first(), ':') && is_punct(after.get(1), ':');
    if is_field || is_path {
        return Usage::Unused;
    }
    // After an operand, `&` is the binary operator.
    let borrowed = is_punct(back(1), '&')
        && match back(2) {
            None => true,
            Some(TokenTree::Punct(punct)) => punct.as_char() != '?',
            word => ["in", "match", "if", "return"].iter().any(|keyword| is_word(word, keyword)),
        };
    while is_punct(after.first(), '.') && after.len() > 1 && !is_word(after.get(1), "await") {
        after = &after[2..];
    }
    let goes_on = match after.first() {
        Some(TokenTree::Group(group)) => group.delimiter() != Delimiter::Brace,
        Some(TokenTree::Punct(punct)) => matches!(punct.as_char(), '.' | '?' | ':'),
        _ => false,
    };
    if borrowed && !goes_on { Usage::Borrowed } else { Usage::MayConsume }
}
