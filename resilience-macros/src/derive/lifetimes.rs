//! Which types a probe may ask about.
//!
//! Method resolution ignores lifetimes. It picks an impl that needs `'static` for a type that
//! borrows, and the borrow checker then rejects the user's program.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{GenericParam, Generics, Token, Type, TypeParamBound, WherePredicate};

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
