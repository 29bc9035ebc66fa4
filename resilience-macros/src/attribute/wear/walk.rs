//! Goes through a body in the order in which it runs, and notes each use of an argument.

use std::mem;

use syn::parse::{ParseStream, Parser};
use syn::visit::{self, Visit};
use syn::{Arm, Attribute, Block, Expr, ExprCall, ExprMethodCall, Item, Local, Macro, Pat, Stmt};

use super::names::{self, Use};
use super::part::{Part, Scope};
use crate::attribute::arguments::{Argument, Holding};
use crate::tokens::bare_expr;

/// How the attempt may end after a use.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Open,
    Failure,
    NoRetry,
}

pub(super) struct Seen {
    pub(super) part: Part,
    pub(super) how: Use,
    pub(super) fate: Fate,
    /// How many uses came before the innermost block, arm or closure around it.
    pub(super) region: usize,
}

/// What holds until the end of a block, an arm or a closure.
#[derive(Clone, Copy, Default)]
struct Region {
    /// How many uses came before it.
    start: usize,
    /// After `mark_effect()`, no retry follows.
    is_marked: bool,
    /// Under a `#[cfg]`, a field may not exist.
    is_conditional: bool,
    is_move: bool,
    is_loop: bool,
}

pub(super) struct Walk<'a> {
    arguments: &'a [Argument],
    retries_ok: bool,
    region: Region,
    failures: usize,
    /// What has been copied, or lent to something that may copy it, since the last `.await`.
    copied: Vec<Part>,
    pub(super) scope: Scope,
    pub(super) seen: Vec<Seen>,
    pub(super) records_progress: bool,
    pub(super) receives_in_loop: bool,
}

impl<'a> Walk<'a> {
    pub(super) fn new(arguments: &'a [Argument], retries_ok: bool) -> Self {
        Self {
            arguments,
            retries_ok,
            region: Region::default(),
            failures: 0,
            copied: Vec::new(),
            scope: Scope::new(arguments),
            seen: Vec::new(),
            records_progress: false,
            receives_in_loop: false,
        }
    }

    fn note(&mut self, part: Part, how: Use) {
        if self.region.is_conditional && !part.fields.is_empty() && how != Use::Reset {
            return;
        }
        let fate = if self.region.is_marked { Fate::NoRetry } else { Fate::Open };
        self.seen.push(Seen { part, how, fate, region: self.region.start });
    }

    fn settle(&mut self, start: usize, fate: impl Fn(Use) -> Fate) {
        for seen in self.seen[start..].iter_mut().filter(|seen| seen.fate == Fate::Open) {
            seen.fate = fate(seen.how);
        }
    }

    /// Every `.await` is such a point, since a timeout can end the attempt there.
    fn may_fail(&mut self) {
        if !self.region.is_marked {
            self.failures += 1;
            self.settle(0, |_| Fate::Failure);
        }
    }

    fn within(&mut self, walk: impl FnOnce(&mut Self)) {
        let (outer, variables) = (self.region, self.scope.0.len());
        self.region.start = self.seen.len();
        walk(self);
        self.region = outer;
        self.scope.0.truncate(variables);
    }

    /// A failure early in one turn follows the uses late in the turn before.
    fn repeatedly(&mut self, walk: impl FnOnce(&mut Self)) {
        let failures = self.failures;
        self.within(|this| {
            this.region.is_loop = true;
            walk(this);
        });
        if self.failures > failures {
            self.may_fail();
        }
    }

    pub(super) fn result_of_block(&mut self, statements: &[Stmt]) {
        self.within(|this| match statements {
            [before @ .., Stmt::Expr(last, None)] => {
                before.iter().for_each(|statement| this.visit_stmt(statement));
                this.result(last);
            }
            _ => statements.iter().for_each(|statement| this.visit_stmt(statement)),
        });
    }

    /// An expression whose value ends the attempt.
    fn result(&mut self, expr: &Expr) {
        match bare_expr(expr) {
            Expr::Block(block) if block.attrs.is_empty() => {
                self.result_of_block(&block.block.stmts)
            }
            Expr::If(branch) => self.within(|this| {
                this.visit_expr(&branch.cond);
                this.result_of_block(&branch.then_branch.stmts);
                branch.else_branch.iter().for_each(|(_, otherwise)| this.result(otherwise));
            }),
            Expr::Match(choice) => self.arms(&choice.expr, &choice.arms, Self::result),
            Expr::Call(call) if last_name(&call.func) == "Ok" => {
                self.visit_expr(expr);
                // What `retry_ok_if` turns down, it has seen. What was written stays written.
                let retries_ok = self.retries_ok;
                self.settle(self.region.start, |how| match how {
                    Use::Advanced | Use::Appended | Use::Streamed if retries_ok => Fate::Failure,
                    _ => Fate::NoRetry,
                });
            }
            Expr::Return(_) => self.visit_expr(expr),
            _ => {
                self.visit_expr(expr);
                self.may_fail();
            }
        }
    }

    fn arms(&mut self, value: &Expr, arms: &[Arm], body: fn(&mut Self, &Expr)) {
        self.visit_expr(value);
        let part = self.scope.lent(value, self.arguments);
        for arm in arms {
            self.within(|this| {
                arm.attrs.iter().for_each(|attribute| this.visit_attribute(attribute));
                this.scope.bind(&arm.pat, part.clone());
                // For its guard.
                visit::visit_pat(this, &arm.pat);
                body(this, &arm.body);
            });
        }
    }

    fn bind(&mut self, pattern: &Pat, value: &Expr) {
        let part = self.scope.lent(value, self.arguments);
        self.scope.bind(pattern, part);
    }

    /// Notes `how` if `expr` is a part, and otherwise looks into it.
    fn apply(&mut self, expr: &Expr, how: Option<Use>) {
        let Some(part) = self.scope.part(expr) else { return self.visit_expr(expr) };
        let argument = &self.arguments[part.argument];
        if self.region.is_move && argument.holding == Holding::Owned {
            self.note(part.clone(), Use::Given);
        }
        // Even `iter` takes from a receiver.
        if let Some(how) = how.or_else(|| argument.has_channel().then_some(Use::Advanced)) {
            self.note(part, how);
        }
    }

    /// `how` is what becomes of `expr` if it is a unique borrow.
    fn pass(&mut self, expr: &Expr, how: Option<Use>) {
        let Some(part) = self.scope.part(expr) else { return self.visit_expr(expr) };
        let argument = &self.arguments[part.argument];
        match bare_expr(expr) {
            Expr::Reference(to) => {
                self.copied.push(part);
                self.apply(expr, how.filter(|_| to.mutability.is_some()));
            }
            Expr::Field(_) | Expr::Unary(_) if argument.holding != Holding::Owned => {}
            Expr::Field(_) | Expr::Unary(_) => self.note(part, Use::Given),
            _ if argument.holding != Holding::Owned => self.apply(expr, how),
            _ => {
                // Only a reference survives this. A probe could sway a type that is left to inference.
                self.apply(expr, how.filter(|_| argument.may_borrow && argument.ty.is_some()));
                self.note(part, Use::Given);
            }
        }
    }

    fn method(&mut self, call: &ExprMethodCall, is_discarded: bool) {
        let (name, count) = (call.method.to_string(), call.args.len());
        self.receives_in_loop |= self.region.is_loop && names::receives(&name);
        // Whoever wrote `&mut` for it means to change it, whatever the method is called.
        let part = self.scope.part(&call.receiver);
        let is_asked_for = part.as_ref().is_some_and(|part| {
            let argument = &self.arguments[part.argument];
            let is_itself = if part.fields.is_empty() {
                !argument.is_receiver
            } else {
                !matches!(*call.receiver, Expr::Field(_))
            };
            argument.holding == Holding::Unique && is_itself
        });
        let is_copied = part.as_ref().is_some_and(|part| self.copied.contains(part));
        self.copied.extend(part.clone().filter(|_| names::copies(&name)));
        let how = match names::method(&name, count) {
            // Items that are thrown away were sent already, or are not wanted.
            Some(Use::Popped | Use::Emptied | Use::Removed) if is_discarded => Some(Use::Advanced),
            _ if names::streams(&name) && part.as_ref().is_some_and(|it| it.is_opaque) => {
                Some(Use::Streamed)
            }
            Some(Use::Reset) if name == "clear" && is_copied => Some(Use::Emptied),
            None if is_asked_for && !names::only_looks(&name) => Some(Use::Advanced),
            how => how,
        };
        if part.is_none() {
            self.visit_expr(&call.receiver);
        }
        call.args.iter().for_each(|it| self.pass(it, names::argument_of(&name, count)));
        if part.is_some() {
            self.apply(&call.receiver, how);
        }
    }

    fn function(&mut self, call: &ExprCall) {
        let name = last_name(&call.func);
        let (how, reach) = match &*name {
            _ if names::empties(&name) => (Use::Emptied, 1),
            "swap" => (Use::Emptied, 2),
            _ if names::resets(&name) => (Use::Reset, 1),
            _ => (Use::Advanced, 0),
        };
        self.apply(&call.func, None);
        for (index, argument) in call.args.iter().enumerate() {
            if name == "drop" && self.owns(argument) {
                self.apply(argument, Some(Use::Dropped));
            } else {
                self.pass(argument, Some(if index < reach { how } else { Use::Advanced }));
            }
        }
        // A bare `progress` is as likely to draw a bar.
        self.records_progress |= name == "checkpoint" || is_path(&call.func, "attempt", "progress");
        if name == "mark_effect" {
            self.settle(self.region.start, |_| Fate::NoRetry);
            self.region.is_marked = true;
        }
    }

    fn owns(&self, expr: &Expr) -> bool {
        let part = self.scope.part(expr);
        part.is_some_and(|part| self.arguments[part.argument].holding == Holding::Owned)
    }

    /// A macro has a syntax of its own, so this takes whatever reads as an expression.
    fn expressions(&mut self, input: ParseStream<'_>, mut first: Use) -> syn::Result<()> {
        while !input.is_empty() {
            if input.fork().parse::<Expr>().is_err() {
                if let proc_macro2::TokenTree::Group(group) = input.parse()? {
                    let inside = |input: ParseStream<'_>| self.expressions(input, Use::Advanced);
                    inside.parse2(group.stream())?;
                }
                continue;
            }
            match (input.parse()?, mem::replace(&mut first, Use::Advanced)) {
                (target, Use::Appended) => self.apply(&target, Some(Use::Appended)),
                // In `select!`, this is a pattern and its future.
                (Expr::Assign(branch), _) if !input.peek(syn::Token![;]) => {
                    self.visit_expr(&branch.right);
                    self.scope.hide(&branch.left);
                }
                (expr, _) => self.visit_expr(&expr),
            }
        }
        Ok(())
    }
}

impl Visit<'_> for Walk<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        if self.scope.part(expr).is_some() {
            return self.pass(expr, Some(Use::Advanced));
        }
        match expr {
            Expr::MethodCall(call) => self.method(call, false),
            Expr::Call(call) => self.function(call),
            Expr::Index(element) => {
                self.apply(&element.expr, None);
                self.visit_expr(&element.index);
            }
            Expr::Assign(assignment) => {
                self.visit_expr(&assignment.right);
                let is_some =
                    matches!(&*assignment.right, Expr::Call(it) if last_name(&it.func) == "Some");
                self.apply(
                    &assignment.left,
                    Some(if is_some { Use::Refilled } else { Use::Reset }),
                );
            }
            Expr::Await(_) | Expr::Try(_) => {
                visit::visit_expr(self, expr);
                self.may_fail();
                self.copied.retain(|_| matches!(expr, Expr::Try(_)));
            }
            Expr::Return(exit) => exit.expr.iter().for_each(|value| self.result(value)),
            Expr::Let(test) => {
                self.visit_expr(&test.expr);
                self.bind(&test.pat, &test.expr);
            }
            Expr::Match(choice) => {
                self.arms(&choice.expr, &choice.arms, |this, arm| this.visit_expr(arm))
            }
            Expr::If(_) => self.within(|this| visit::visit_expr(this, expr)),
            Expr::While(_) | Expr::Loop(_) => self.repeatedly(|this| visit::visit_expr(this, expr)),
            Expr::ForLoop(each) => self.repeatedly(|this| {
                this.visit_expr(&each.expr);
                this.scope.bind(&each.pat, None);
                this.visit_block(&each.body);
            }),
            Expr::Closure(closure) => self.within(|this| {
                this.region.is_move |= closure.capture.is_some();
                closure.inputs.iter().for_each(|input| this.scope.bind(input, None));
                this.visit_expr(&closure.body);
            }),
            Expr::Async(block) => self.within(|this| {
                this.region.is_move |= block.capture.is_some();
                this.visit_block(&block.block);
            }),
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_block(&mut self, block: &Block) {
        self.within(|this| visit::visit_block(this, block));
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        let was_conditional = self.region.is_conditional;
        self.region.is_conditional |= starts_with_cfg(statement);
        match statement {
            Stmt::Expr(Expr::MethodCall(call), Some(_)) => self.method(call, true),
            _ => visit::visit_stmt(self, statement),
        }
        self.region.is_conditional = was_conditional;
    }

    fn visit_local(&mut self, local: &Local) {
        let Some(init) = &local.init else { return self.scope.bind(&local.pat, None) };
        match (&local.pat, &*init.expr) {
            (Pat::Wild(_), Expr::MethodCall(call)) => self.method(call, true),
            // Only another name for it.
            (Pat::Ident(_), value) if self.scope.lent(value, self.arguments).is_some() => {}
            _ => self.visit_local_init(init),
        }
        self.bind(&local.pat, &init.expr);
    }

    fn visit_macro(&mut self, call: &Macro) {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let first = if name.starts_with("write") { Use::Appended } else { Use::Advanced };
        self.within(|this| {
            let _ = call.parse_body_with(|input: ParseStream<'_>| this.expressions(input, first));
        });
        if !names::is_infallible_macro(call) {
            self.may_fail();
        }
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        self.region.is_conditional |= attribute.path().is_ident("cfg");
    }

    fn visit_item(&mut self, _: &Item) {}
}

fn last_name(function: &Expr) -> String {
    let Expr::Path(path) = bare_expr(function) else { return String::new() };
    path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

fn is_path(function: &Expr, module: &str, name: &str) -> bool {
    let Expr::Path(path) = bare_expr(function) else { return false };
    let mut names = path.path.segments.iter().rev().map(|segment| &segment.ident);
    names.next().is_some_and(|it| it == name) && names.next().is_some_and(|it| it == module)
}

/// syn keeps an expression's attributes in a different place for each kind of expression.
fn starts_with_cfg(statement: &Stmt) -> bool {
    struct Finder(bool);

    impl Visit<'_> for Finder {
        fn visit_attribute(&mut self, attribute: &Attribute) {
            self.0 |= attribute.path().is_ident("cfg");
        }

        fn visit_block(&mut self, _: &Block) {}
    }
    let mut finder = Finder(false);
    finder.visit_stmt(statement);
    finder.0
}
