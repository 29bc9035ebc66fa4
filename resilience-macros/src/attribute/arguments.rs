//! The variables that a body is given: the arguments, and any bound before an async block.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, FnArg, Local, Pat, PatIdent, Receiver, ReceiverKind, Signature, Type};

use crate::tokens::{bare_expr, bare_type, find_word};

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
    /// It is `self`, under whatever name.
    pub(super) is_receiver: bool,
    /// As written, if the variable is the whole of it.
    pub(super) ty: Option<Type>,
    /// Its type may have a lifetime, which the body could shorten by assigning to it.
    pub(super) may_borrow: bool,
    pub(super) cfgs: Vec<Attribute>,
    /// The lints that its `#[allow]` and `#[expect]` excuse, a list for each.
    pub(super) excused: Vec<TokenStream>,
}

impl Argument {
    /// The keyword, which unlike a variable cannot be bound again.
    pub(super) fn is_self(&self) -> bool {
        self.name == "self"
    }

    /// `Sender` for `mpsc::Sender<T>`. Empty unless the type is written as a path.
    pub(super) fn type_name(&self) -> String {
        let Some(Type::Path(path)) = self.ty.as_ref().map(bare_type) else { return String::new() };
        path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
    }

    /// Whether its type mentions the receiving end of a channel.
    pub(super) fn has_channel(&self) -> bool {
        let is_end = |word: &Ident| word == "Receiver" || word == "UnboundedReceiver";
        find_word(self.ty.to_token_stream(), &is_end).is_some()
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
                arguments.push(Argument {
                    name,
                    holding,
                    declared_mut,
                    is_receiver: true,
                    ty: None,
                    may_borrow: false,
                    cfgs: Vec::new(),
                    excused: Vec::new(),
                });
            }
            FnArg::Typed(typed) => {
                let rebound = !matches!(*typed.ty, Type::Reference(_));
                let declared = rebound.then(|| declarations.next()).flatten();
                let pattern = declared.as_ref().unwrap_or(&typed.pat);
                let may_borrow = typed.ty.to_token_stream().to_string().contains(['&', '\'']);
                arguments.extend(bound_by(
                    pattern,
                    holding_of(&typed.ty),
                    Some(&typed.ty),
                    may_borrow,
                    &typed.attrs,
                ));
            }
        }
    }
    (arguments, renamed_self)
}

/// Adds the variables of a `let`, in place of those that they shadow.
pub(super) fn add_local(arguments: &mut Vec<Argument>, local: &Local) {
    let (pattern, holding) = match (&local.pat, local.init.as_ref().map(|it| bare_expr(&it.expr))) {
        (Pat::Type(typed), _) => (&*typed.pat, holding_of(&typed.ty)),
        (pattern, Some(Expr::Reference(to))) if to.mutability.is_some() => {
            (pattern, Holding::Unique)
        }
        (pattern, Some(Expr::Reference(_))) => (pattern, Holding::Shared),
        (pattern, _) => (pattern, Holding::Owned),
    };
    let ty = if let Pat::Type(typed) = &local.pat { Some(&*typed.ty) } else { None };
    for variable in bound_by(pattern, holding, ty, true, &local.attrs) {
        arguments.retain(|earlier| earlier.name != variable.name || !variable.cfgs.is_empty());
        for shadowed in arguments.iter_mut().filter(|earlier| earlier.name == variable.name) {
            shadowed.cfgs.push(unless(&variable.cfgs));
        }
        arguments.push(variable);
    }
}

/// The `#[cfg]` that holds where `cfgs` do not.
fn unless(cfgs: &[Attribute]) -> Attribute {
    let conditions = cfgs.iter().filter_map(|cfg| Some(&cfg.meta.require_list().ok()?.tokens));
    syn::parse_quote!(#[cfg(not(all(#(#conditions),*)))])
}

/// `whole` is how the pattern holds its value, if it is just a name.
fn bound_by(
    pattern: &Pat,
    whole: Holding,
    ty: Option<&Type>,
    may_borrow: bool,
    attributes: &[Attribute],
) -> Vec<Argument> {
    let cfgs = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    let excused = (attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok()))
        .filter(|list| list.path.is_ident("allow") || list.path.is_ident("expect"))
        .map(|list| list.tokens.clone());
    let variables = bindings(pattern).into_iter().map(|binding| Argument {
        name: binding.ident.clone(),
        holding: match (binding.by_ref, binding.mutability, pattern) {
            (Some(_), Some(_), _) => Holding::Unique,
            (Some(_), None, _) => Holding::Shared,
            (None, _, Pat::Ident(_)) => whole,
            (None, _, _) => Holding::Owned,
        },
        declared_mut: binding.mutability.is_some() && binding.by_ref.is_none(),
        is_receiver: false,
        ty: ty.filter(|_| matches!(pattern, Pat::Ident(_))).cloned(),
        may_borrow,
        cfgs: cfgs.clone().cloned().collect(),
        excused: excused.clone().collect(),
    });
    variables.collect()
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

pub(super) fn bindings(pattern: &Pat) -> Vec<&PatIdent> {
    let mut bindings = Bindings(Vec::new());
    bindings.visit_pat(pattern);
    bindings.0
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
