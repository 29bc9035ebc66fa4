//! Finds the `.await`s that use a transaction which the body itself began.
//!
//! Tokens cannot tell a type. So each variable that might hold one gets a flag, set beside its `let`.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr, Pat, Stmt, UnOp};

use crate::runtime::local;
use crate::tokens::{bare_expr, find_word};

/// How the methods start that only borrow a transaction. Any other may take it, and commit.
const BORROWING: [&str; 14] = [
    "execute",
    "query",
    "fetch",
    "prepare",
    "batch_execute",
    "simple_query",
    "copy_",
    "bind",
    "savepoint",
    "transaction",
    "begin",
    "rollback",
    "as_",
    "deref",
];

struct Variable {
    name: Ident,
    /// The place of its `let` in its block.
    at: usize,
    is_shadowed: bool,
    is_used: bool,
}

/// The variables in scope that were given by an `.await`.
#[derive(Default)]
pub(super) struct Transactions(Vec<Variable>);

fn flag(index: usize) -> Ident {
    local(&format!("is_transaction{index}"))
}

impl Transactions {
    pub(super) fn candidate(statement: &Stmt) -> Option<Ident> {
        let Stmt::Local(local) = statement else { return None };
        let pattern = match &local.pat {
            Pat::Type(typed) => &*typed.pat,
            pattern => pattern,
        };
        let Pat::Ident(binding) = pattern else { return None };
        let is_awaited =
            || find_word(local.init.as_ref()?.expr.to_token_stream(), &|word| word == "await");
        // Under a `#[cfg]` there may be no such variable.
        (local.attrs.is_empty() && is_awaited().is_some()).then(|| binding.ident.clone())
    }

    pub(super) fn add(&mut self, candidate: Option<Ident>, at: usize) {
        self.0.extend(candidate.map(|name| Variable {
            name,
            at,
            is_shadowed: false,
            is_used: false,
        }));
    }

    /// For good, since it is safe to take a transaction for something else.
    pub(super) fn shadow(&mut self, name: &Ident) {
        self.0.iter_mut().for_each(|variable| variable.is_shadowed |= variable.name == *name);
    }

    pub(super) fn enter_block(&self) -> usize {
        self.0.len()
    }

    /// The flags that the block needs, last first: where each goes, its name and its variable.
    pub(super) fn leave_block(&mut self, outer: usize) -> Vec<(usize, Ident, Ident)> {
        let variables = self.0.split_off(outer).into_iter().enumerate().rev();
        let used = variables.filter(|(_, variable)| variable.is_used);
        used.map(|(index, variable)| (variable.at, flag(outer + index), variable.name)).collect()
    }

    /// The flags of the variables that `awaited` borrows, unless it commits.
    pub(super) fn named_in(&mut self, awaited: &Expr) -> Vec<Ident> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let mut borrows = Borrows::default();
        borrows.visit_expr(awaited);
        let named = self.0.iter_mut().enumerate().filter(|(_, variable)| {
            !variable.is_shadowed && !borrows.commits && borrows.names.contains(&&variable.name)
        });
        let flags = named.map(|(index, variable)| {
            variable.is_used = true;
            flag(index)
        });
        flags.collect()
    }
}

#[derive(Default)]
struct Borrows<'a> {
    names: Vec<&'a Ident>,
    commits: bool,
}

impl<'a> Borrows<'a> {
    fn add(&mut self, place: &'a Expr) {
        match bare_expr(place) {
            Expr::Path(path) => self.names.extend(path.path.get_ident()),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => self.add(&unary.expr),
            Expr::Paren(paren) => self.add(&paren.expr),
            _ => {}
        }
    }
}

impl<'a> Visit<'a> for Borrows<'a> {
    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            // That is another operation.
            Expr::Await(_) => return,
            Expr::Reference(reference) => self.add(&reference.expr),
            Expr::MethodCall(call) => {
                let method = call.method.to_string();
                if BORROWING.iter().any(|start| method.starts_with(start)) {
                    self.add(&call.receiver);
                }
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_lit_str(&mut self, text: &'a syn::LitStr) {
        let text = text.value();
        let mut words = text.split(|c: char| !(c.is_alphanumeric() || c == '_'));
        self.commits |= words.any(|word| word.eq_ignore_ascii_case("commit"));
    }
}
