//! Which types a probe may ask about.
//!
//! Method resolution ignores lifetimes. It picks an impl that needs `'static` for a type that
//! borrows, and the borrow checker then rejects the user's program.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{DeriveInput, GenericParam, Generics, Token, Type, TypeParamBound, WherePredicate};

use super::delegate::argument_of;
use crate::tokens::{bare_type, find_word};

/// Whether every parameter that `ty` names is declared `'static`. `Self` names them all.
pub(super) fn is_static(ty: &Type, generics: &Generics) -> bool {
    let names = |name: &Ident| {
        find_word(ty.to_token_stream(), &|word| word == name || word == "Self").is_some()
    };
    generics.params.iter().all(|parameter| match parameter {
        GenericParam::Lifetime(parameter) => !names(&parameter.lifetime.ident),
        GenericParam::Type(parameter) => {
            !names(&parameter.ident)
                || has_static(&parameter.bounds)
                || is_static_by_clause(&parameter.ident, generics)
        }
        GenericParam::Const(_) => true,
    })
}

/// Whether `ty` is `Transient`, if at all, by the bounds of the impl that is being written: it is
/// a parameter, a parameter's associated type or the derived type, perhaps behind a pointer.
pub(super) fn goes_by_own_bounds(ty: &Type, input: &DeriveInput) -> bool {
    if let Some(inner) = argument_of(ty, &["Box", "Arc"]) {
        return goes_by_own_bounds(inner, input);
    }
    let Type::Path(path) = bare_type(ty) else { return false };
    let Some(first) = path.path.segments.first() else { return false };
    let (_, own_arguments, _) = input.generics.split_for_impl();
    let text = |tokens: &dyn ToTokens| tokens.to_token_stream().to_string().replace(' ', "");
    input.generics.type_params().any(|parameter| parameter.ident == first.ident)
        || path.path.is_ident("Self")
        || first.ident == input.ident && text(&first.arguments) == text(&own_arguments)
}

fn is_static_by_clause(name: &Ident, generics: &Generics) -> bool {
    generics.where_clause.iter().flat_map(|clause| &clause.predicates).any(|predicate| {
        let WherePredicate::Type(predicate) = predicate else { return false };
        matches!(bare_type(&predicate.bounded_ty), Type::Path(ty) if ty.path.is_ident(name))
            && has_static(&predicate.bounds)
    })
}

fn has_static(bounds: &Punctuated<TypeParamBound, Token![+]>) -> bool {
    bounds.iter().any(|bound| matches!(bound, TypeParamBound::Lifetime(l) if l.ident == "static"))
}
