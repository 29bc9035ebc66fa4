//! Tells which `mut` arguments are closures, whose state must outlive an attempt.

use syn::{Generics, Type, TypeParamBound, WherePredicate};

use super::arguments::Argument;
use super::function::Function;
use super::usage::is_called;
use crate::tokens::bare_type;

pub(super) fn is_stateful(argument: &Argument, function: &Function) -> bool {
    let is_bound = |ty| is_fn_mut(ty, &function.signature.generics);
    argument.declared_mut
        && (argument.ty.as_ref().is_some_and(is_bound)
            || is_called(function.body.stream(), &argument.name))
}

fn is_fn_mut(ty: &Type, generics: &Generics) -> bool {
    let says_so = |bound: &TypeParamBound| {
        let TypeParamBound::Trait(bound) = bound else { return false };
        bound.path.segments.last().is_some_and(|it| it.ident == "FnMut" || it.ident == "AsyncFnMut")
    };
    let name = match bare_type(ty) {
        Type::ImplTrait(opaque) => return opaque.bounds.iter().any(says_so),
        Type::Path(path) => path.path.get_ident(),
        _ => None,
    };
    let Some(name) = name else { return false };
    let is_named = |ty| matches!(bare_type(ty), Type::Path(path) if path.path.is_ident(name));
    let inline = generics.type_params().filter(|it| it.ident == *name).flat_map(|it| &it.bounds);
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let later = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(it) if is_named(&it.bounded_ty) => Some(&it.bounds),
        _ => None,
    });
    inline.chain(later.flatten()).any(says_so)
}
