//! Finds the `.await`s that use a transaction which the body itself began.
//!
//! Tokens cannot tell a type. So each variable that might hold one gets a flag, set beside its `let`.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Block, Expr, ExprMacro, ExprPath, Pat, PatIdent, Stmt, StmtMacro, UnOp};

use crate::attribute::wear::is_infallible_macro;
use crate::runtime::local;
use crate::tokens::{bare_expr, find_word};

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
    pub(super) fn named_in(&mut self, awaited: &Expr, used_later: &[Ident]) -> Vec<Ident> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let mut borrows = Borrows { used_later, names: Vec::new(), commits: false };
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

struct Borrows<'a> {
    used_later: &'a [Ident],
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
            // A method that takes a transaction may commit it. One that is followed by another use cannot have.
            Expr::MethodCall(call) if call.method != "commit" => {
                let is_used_later =
                    |path: &ExprPath| self.used_later.iter().any(|name| path.path.is_ident(name));
                if call.method == "rollback"
                    || matches!(bare_expr(&call.receiver), Expr::Path(path) if is_used_later(path))
                {
                    self.add(&call.receiver);
                }
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_lit_str(&mut self, text: &'a syn::LitStr) {
        let text = text.value();
        let mut first_words = text.split(';').filter_map(|sql| sql.split_whitespace().next());
        self.commits |= first_words.any(|word| ["commit", "end"].contains(&&*word.to_lowercase()));
    }
}

/// For each statement, the variables that are used again after it. `after` are those of the whole block.
pub(super) fn used_after_each(block: &Block, after: &[Ident]) -> Vec<Vec<Ident>> {
    let may_leave = match block.stmts.last() {
        Some(Stmt::Expr(Expr::Return(_) | Expr::Break(_) | Expr::Continue(_), _)) => true,
        Some(
            Stmt::Macro(StmtMacro { mac, .. }) | Stmt::Expr(Expr::Macro(ExprMacro { mac, .. }), _),
        ) => !is_infallible_macro(mac),
        _ => false,
    };
    let mut each = vec![if may_leave { Vec::new() } else { after.to_vec() }];
    for statement in block.stmts.iter().skip(1).rev() {
        let mut names = Names { used: each.last().cloned().unwrap_or_default(), bound: Vec::new() };
        names.visit_stmt(statement);
        names.used.retain(|name| !names.bound.contains(&name));
        each.push(names.used);
    }
    each.reverse();
    each
}

struct Names<'a> {
    used: Vec<Ident>,
    bound: Vec<&'a Ident>,
}

impl<'a> Visit<'a> for Names<'a> {
    fn visit_expr_path(&mut self, path: &'a ExprPath) {
        self.used.extend(path.path.get_ident().filter(|name| !self.used.contains(name)).cloned());
    }

    fn visit_pat_ident(&mut self, binding: &'a PatIdent) {
        self.bound.push(&binding.ident);
    }

    fn visit_expr_assign(&mut self, assign: &'a syn::ExprAssign) {
        if let Expr::Path(path) = bare_expr(&assign.left) {
            self.bound.extend(path.path.get_ident());
        }
        visit::visit_expr_assign(self, assign);
    }
}
