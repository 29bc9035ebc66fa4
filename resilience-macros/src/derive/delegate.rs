//! Finds the field that a case leaves its verdict to.

use proc_macro2::{Ident, TokenTree};
use quote::ToTokens;
use syn::{Attribute, Field, Fields, GenericArgument, Member, Meta, PathArguments, Type};

use crate::errors::fail;
use crate::tokens::{bare_type, is_punct, is_word};

#[derive(Clone, Copy)]
pub(super) struct Delegate<'a> {
    pub(super) position: usize,
    /// The type that answers: the field's, or the one in its `Option`.
    pub(super) ty: &'a Type,
    pub(super) optional: bool,
}

impl<'a> Delegate<'a> {
    /// `chosen` is the value in `delegate = field`.
    pub(super) fn find(
        key: &Ident,
        chosen: Option<&Member>,
        fields: &'a Fields,
    ) -> syn::Result<Self> {
        let position = match chosen {
            Some(chosen) => fields.members().position(|member| member == *chosen),
            None => implied(fields),
        };
        let Some(delegate) = position.and_then(|position| Self::at(position, fields)) else {
            let choices: Vec<_> = (fields.members())
                .map(|member| format!("`delegate = {}`", member.to_token_stream()))
                .collect();
            let choices = choices.join(" or ");
            return match chosen {
                _ if fields.is_empty() => {
                    fail(key, "there is no field to delegate to; add one, or remove `delegate`")
                }
                Some(chosen) => fail(chosen, format!("there is no such field; write {choices}")),
                None => fail(key, format!("which field should `delegate` ask? Write {choices}")),
            };
        };
        Ok(delegate)
    }

    /// The error inside a case with these attributes, and whether an attribute says that it is
    /// one. A field that is only named `source` may be anything.
    pub(super) fn source(attributes: &[Attribute], fields: &'a Fields) -> Option<(Self, bool)> {
        if fields.len() == 1 && attributes.iter().any(is_transparent) {
            return Some((Self::at(0, fields)?, true));
        }
        let position = source(fields)?;
        let field = fields.iter().nth(position)?;
        let is_declared = match listed_as_source(field) {
            Some(false) => return None,
            listed => listed.is_some() || is_marked_as_source(field),
        };
        Some((Self::at(position, fields)?, is_declared))
    }

    fn at(position: usize, fields: &'a Fields) -> Option<Self> {
        let ty = &fields.iter().nth(position)?.ty;
        let inner = argument_of(ty, &["Option"]);
        Some(Self { position, ty: inner.unwrap_or(ty), optional: inner.is_some() })
    }
}

fn is_transparent(attribute: &Attribute) -> bool {
    let Meta::List(list) = &attribute.meta else { return false };
    (list.path.is_ident("error") || list.path.is_ident("snafu"))
        && is_word(list.tokens.clone().into_iter().next().as_ref(), "transparent")
}

fn is_marked_as_source(field: &Field) -> bool {
    field.attrs.iter().any(|a| a.path().is_ident("from") || a.path().is_ident("source"))
}

/// The only field, or else the source.
pub(super) fn implied(fields: &Fields) -> Option<usize> {
    if fields.len() == 1 { Some(0) } else { source(fields) }
}

/// The field that thiserror, snafu or derive_more takes for the error's source.
fn source(fields: &Fields) -> Option<usize> {
    let named = |field: &Field| field.ident.as_ref().is_some_and(|name| name == "source");
    let find = |test: &dyn Fn(&Field) -> bool| fields.iter().position(test);
    find(&is_marked_as_source)
        .or_else(|| find(&|field| named(field) && listed_as_source(field) != Some(false)))
        .or_else(|| find(&|field| listed_as_source(field) == Some(true)))
        .or_else(|| find(&named))
}

/// What `#[snafu(source)]`, `#[snafu(source(false))]` or `#[error(source)]` says of a field.
fn listed_as_source(field: &Field) -> Option<bool> {
    field.attrs.iter().find_map(|attribute| {
        let Meta::List(list) = &attribute.meta else { return None };
        if !(list.path.is_ident("snafu") || list.path.is_ident("error")) {
            return None;
        }
        let tokens: Vec<_> = list.tokens.clone().into_iter().collect();
        let mut entries = tokens.split(|token| is_punct(Some(token), ','));
        let entry = entries.find(|entry| is_word(entry.first(), "source"))?;
        Some(
            !matches!(entry, [_, TokenTree::Group(value)] if value.stream().to_string() == "false"),
        )
    })
}

/// The `T` of a type such as `Option<T>`, if it has one of these names.
pub(super) fn argument_of<'a>(ty: &'a Type, names: &[&str]) -> Option<&'a Type> {
    let Type::Path(path) = bare_type(ty) else { return None };
    let last =
        path.path.segments.last().filter(|last| names.iter().any(|name| last.ident == name))?;
    let PathArguments::AngleBracketed(generics) = &last.arguments else { return None };
    match generics.args.first()? {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    }
}
