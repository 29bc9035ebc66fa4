//! Which part of which argument an expression names.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::parse::Parser;
use syn::{Expr, Member, Pat, UnOp};

use super::names;
use crate::attribute::arguments::{Argument, Holding, bindings};

/// An argument, or a field of it at any depth.
#[derive(Clone)]
pub(in crate::attribute) struct Part {
    /// Its position among the function's arguments.
    pub(in crate::attribute) argument: usize,
    pub(in crate::attribute) fields: Vec<Member>,
    /// Reached through a method such as `unwrap`, so that no further field can be named.
    pub(super) is_opaque: bool,
}

impl Part {
    pub(super) fn contains(&self, other: &Self) -> bool {
        let same = |(ours, theirs): (&Member, &Member)| match (ours, theirs) {
            (Member::Named(ours), Member::Named(theirs)) => ours == theirs,
            (Member::Unnamed(ours), Member::Unnamed(theirs)) => ours.index == theirs.index,
            _ => false,
        };
        self.argument == other.argument
            && self.fields.len() <= other.fields.len()
            && self.fields.iter().zip(&other.fields).all(same)
    }

    fn field(mut self, member: &Member) -> Option<Self> {
        self.fields.push(member.clone());
        (!self.is_opaque).then_some(self)
    }

    fn inside(self) -> Self {
        Self { is_opaque: true, ..self }
    }
}

impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        self.contains(other) && other.contains(self)
    }
}

/// The variables in sight, innermost last, each with the part that it stands for.
pub(super) struct Scope(pub(super) Vec<(Ident, Option<Part>)>);

impl Scope {
    pub(super) fn new(arguments: &[Argument]) -> Self {
        let variables = arguments.iter().enumerate().map(|(argument, Argument { name, .. })| {
            (name.clone(), Some(Part { argument, fields: Vec::new(), is_opaque: false }))
        });
        Self(variables.collect())
    }

    pub(super) fn part(&self, expr: &Expr) -> Option<Part> {
        match expr {
            Expr::Path(path) => {
                let name = path.path.get_ident()?;
                self.0.iter().rfind(|(variable, _)| variable == name)?.1.clone()
            }
            Expr::Field(field) => self.part(&field.base)?.field(&field.member),
            Expr::Group(group) => self.part(&group.expr),
            Expr::Paren(paren) => self.part(&paren.expr),
            Expr::Reference(reference) => self.part(&reference.expr),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => self.part(&unary.expr),
            Expr::Try(tried) => self.part(&tried.expr).map(Part::inside),
            Expr::MethodCall(call) if names::reaches_inside(&call.method.to_string()) => {
                self.part(&call.receiver).map(Part::inside)
            }
            _ => None,
        }
    }

    /// The part that `value` lends. A field or a `*` by itself gives a copy.
    pub(super) fn lent(&self, value: &Expr, arguments: &[Argument]) -> Option<Part> {
        let part = self.part(value).filter(|_| !matches!(value, Expr::Field(_) | Expr::Unary(_)));
        part.filter(|part| arguments[part.argument].holding != Holding::Shared)
    }

    /// Adds the variables of a pattern that was read as an expression.
    pub(super) fn hide(&mut self, pattern: &Expr) {
        if let Ok(pattern) = Pat::parse_multi.parse2(pattern.to_token_stream()) {
            self.bind(&pattern, None);
        }
    }

    /// Adds the variables of a pattern that is matched against `part`.
    pub(super) fn bind(&mut self, pattern: &Pat, part: Option<Part>) {
        match pattern {
            Pat::Ident(variable) => self.0.push((variable.ident.clone(), part)),
            Pat::Type(typed) => self.bind(&typed.pat, part.map(Part::inside)),
            Pat::TupleStruct(some) if some.path.is_ident("Some") && some.elems.len() == 1 => {
                self.bind(&some.elems[0], part.map(Part::inside));
            }
            // Under another name it may be a variant, whose fields no expression can name.
            Pat::Struct(fields) if fields.path.is_ident("Self") => {
                for field in &fields.fields {
                    self.bind(&field.pat, part.clone().and_then(|part| part.field(&field.member)));
                }
            }
            _ => self.0.extend(bindings(pattern).iter().map(|it| (it.ident.clone(), None))),
        }
    }
}
