//! The variables that a function's arguments bind.

use proc_macro2::Ident;
use syn::visit::{self, Visit};
use syn::{Attribute, FnArg, Pat, PatIdent, Receiver, ReceiverKind, Signature, Type};

use crate::tokens::bare_type;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holding {
    Shared,
    Unique,
    /// Anything not written as a reference.
    Owned,
}

/// One variable. A pattern may bind several.
pub(super) struct Argument {
    pub(super) name: Ident,
    pub(super) holding: Holding,
    pub(super) declared_mut: bool,
    pub(super) cfgs: Vec<Attribute>,
}

impl Argument {
    /// The keyword, which unlike a variable cannot be bound again.
    pub(super) fn is_self(&self) -> bool {
        self.name == "self"
    }
}

/// Also gives the name of `self`, if `#[async_trait]` has renamed it in its `declarations`.
pub(super) fn collect(
    signature: &Signature,
    declarations: Option<Vec<Pat>>,
) -> (Vec<Argument>, Option<Ident>) {
    let mut declarations = declarations.into_iter().flatten();
    let (mut arguments, mut renamed_self) = (Vec::new(), None);
    for input in &signature.inputs {
        match input {
            FnArg::Receiver(receiver) => {
                let holding = holding_of_receiver(receiver);
                let (name, mutability) = match declarations.next() {
                    Some(Pat::Ident(renamed)) => {
                        renamed_self = Some(renamed.ident.clone());
                        (renamed.ident, renamed.mutability)
                    }
                    _ => (Ident::new("self", receiver.self_token.span), receiver.mutability),
                };
                let declared_mut = mutability.is_some() && holding != Holding::Unique;
                arguments.push(Argument { name, holding, declared_mut, cfgs: Vec::new() });
            }
            FnArg::Typed(typed) => {
                let rebound = !matches!(*typed.ty, Type::Reference(_));
                let declared = rebound.then(|| declarations.next()).flatten();
                let pattern = declared.as_ref().unwrap_or(&typed.pat);
                let mut bindings = Bindings(Vec::new());
                bindings.visit_pat(pattern);
                let cfgs = typed.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
                arguments.extend(bindings.0.into_iter().map(|binding| Argument {
                    name: binding.ident.clone(),
                    holding: match (binding.by_ref, binding.mutability, pattern) {
                        (Some(_), Some(_), _) => Holding::Unique,
                        (Some(_), None, _) => Holding::Shared,
                        (None, _, Pat::Ident(_)) => holding_of(&typed.ty),
                        (None, _, _) => Holding::Owned,
                    },
                    declared_mut: binding.mutability.is_some() && binding.by_ref.is_none(),
                    cfgs: cfgs.clone().cloned().collect(),
                }));
            }
        }
    }
    (arguments, renamed_self)
}

fn holding_of(ty: &Type) -> Holding {
    match bare_type(ty) {
        Type::Reference(reference) if reference.mutability.is_some() => Holding::Unique,
        Type::Reference(_) => Holding::Shared,
        _ => Holding::Owned,
    }
}

fn holding_of_receiver(receiver: &Receiver) -> Holding {
    match &receiver.kind {
        ReceiverKind::Reference(_, _, Some(_)) => Holding::Unique,
        ReceiverKind::Reference(_, _, None) => Holding::Shared,
        ReceiverKind::Typed(_, ty) => holding_of(ty),
        _ => Holding::Owned,
    }
}

struct Bindings<'a>(Vec<&'a PatIdent>);

impl<'a> Visit<'a> for Bindings<'a> {
    fn visit_pat_ident(&mut self, binding: &'a PatIdent) {
        // Camel case marks a unit struct, such as `PhantomData`, which binds nothing.
        let name = binding.ident.to_string();
        if !(name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)) {
            self.0.push(binding);
        }
        visit::visit_pat_ident(self, binding);
    }
}
