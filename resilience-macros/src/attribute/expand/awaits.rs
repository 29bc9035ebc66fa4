//! Wraps each `.await` of a body, so that the runtime knows where one operation ends.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Macro, PatIdent, Stmt, Token};

use super::transactions::{Transactions, used_after_each};
use crate::runtime::Runtime;
use crate::tokens::{bare_expr, find_word, is_punct, refill};

const JOINS: [&str; 2] = ["join", "try_join"];
const SELECTS: [&str; 2] = ["select", "select_biased"];

/// Code that does not parse stays as it is, so that the compiler and the editor see what was typed.
pub(super) fn wrapped(code: TokenStream, runtime: &Runtime) -> TokenStream {
    let has_work = |word: &Ident| word == "await" || JOINS.iter().any(|join| word == join);
    match find_word(code.clone(), &has_work).map(|_| syn::parse2(code.clone())) {
        Some(Ok(mut code)) => {
            let transactions = Transactions::default();
            Wrapper { runtime, transactions, used_later: Vec::new(), is_inner: false }
                .visit_expr_mut(&mut code);
            code.into_token_stream()
        }
        _ => code,
    }
}

struct Wrapper<'a> {
    runtime: &'a Runtime,
    transactions: Transactions,
    /// The variables that are used again after the statement being visited.
    used_later: Vec<Ident>,
    /// In an async block or a closure.
    is_inner: bool,
}

impl Wrapper<'_> {
    fn wrap(&mut self, awaited: &mut Expr) -> TokenStream {
        let glue = self.runtime.glue();
        let flags = self.transactions.named_in(awaited, &self.used_later);
        let setting = if self.is_inner {
            Some(quote!(#glue::Setting::Inner))
        } else if is_keyed_send(awaited) || is_carried_task(awaited) {
            Some(quote!(#glue::Setting::Safe))
        } else {
            (!flags.is_empty()).then(|| quote!(#glue::Setting::safe_if(#(#flags)||*)))
        };
        self.visit_expr_mut(awaited);
        let whole = awaited.to_token_stream();
        let span =
            whole.clone().into_iter().next().map_or_else(Span::call_site, |first| first.span());
        // As an argument, its own parentheses would be reported as needless.
        let inside = match awaited {
            Expr::Paren(paren) => paren.expr.to_token_stream(),
            _ => whole,
        };
        let glue = self.runtime.glue_as_written_at(span);
        match setting {
            None => quote_spanned!(span=> #glue::Await(#inside)),
            Some(setting) => quote_spanned!(span=> #glue::AwaitAs(#setting, #inside)),
        }
    }

    fn inside(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer =
            (std::mem::take(&mut self.transactions), std::mem::replace(&mut self.is_inner, true));
        visit(self);
        (self.transactions, self.is_inner) = outer;
    }

    /// Each branch is an operation.
    fn join(&mut self, tokens: TokenStream) -> Option<TokenStream> {
        let mut branches = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens).ok()?;
        let glue = self.runtime.glue();
        for branch in &mut branches {
            let wrapped = self.wrap(branch);
            *branch = Expr::Verbatim(quote!(#glue::branch(#wrapped)));
        }
        Some(branches.into_token_stream())
    }

    /// The branches stay as one wait, but the block after each `=>` is code like any other.
    fn select(&mut self, tokens: TokenStream) -> TokenStream {
        let mut tokens: Vec<_> = tokens.into_iter().collect();
        // Its patterns are not parsed, and may shadow a transaction.
        let outer = std::mem::take(&mut self.transactions);
        for at in 2..tokens.len() {
            let follows_arrow =
                is_punct(tokens.get(at - 2), '=') && is_punct(tokens.get(at - 1), '>');
            if let (true, TokenTree::Group(group)) = (follows_arrow, &mut tokens[at]) {
                if let Some(block) = self.block(group) {
                    *group = block;
                }
            }
        }
        self.transactions = outer;
        tokens.into_iter().collect()
    }

    fn block(&mut self, group: &Group) -> Option<Group> {
        let is_block = group.delimiter() == Delimiter::Brace;
        let stmts = Block::parse_within.parse2(group.stream()).ok().filter(|_| is_block)?;
        let mut block = Block { brace_token: Default::default(), stmts };
        self.visit_block_mut(&mut block);
        Some(refill(group, block.stmts.iter().map(ToTokens::to_token_stream).collect()))
    }
}

impl VisitMut for Wrapper<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Await(awaited) => *awaited.base = Expr::Verbatim(self.wrap(&mut awaited.base)),
            Expr::Async(_) | Expr::Closure(_) => {
                self.inside(|inner| visit_mut::visit_expr_mut(inner, expr));
            }
            Expr::Return(_) | Expr::Break(_) => {
                let used_later = std::mem::take(&mut self.used_later);
                visit_mut::visit_expr_mut(self, expr);
                self.used_later = used_later;
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let outer = self.transactions.enter_block();
        let after_block = std::mem::take(&mut self.used_later);
        let used_after = used_after_each(block, &after_block);
        for (at, (statement, used_later)) in block.stmts.iter_mut().zip(used_after).enumerate() {
            self.used_later = used_later;
            let candidate = Transactions::candidate(statement).filter(|_| !self.is_inner);
            self.visit_stmt_mut(statement);
            self.transactions.add(candidate, at);
        }
        self.used_later = after_block;
        for (at, flag, name) in self.transactions.leave_block(outer) {
            let glue = self.runtime.glue();
            let statement = quote!(let #flag = #glue::is_transaction(&#name););
            block.stmts.insert(at + 1, Stmt::Expr(Expr::Verbatim(statement), None));
        }
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        self.transactions.shadow(&binding.ident);
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    /// Any other macro may print its input, or give it a meaning of its own.
    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let is_among = |names: [&str; 2]| {
            call.path
                .segments
                .last()
                .is_some_and(|last| names.iter().any(|name| last.ident == name))
        };
        if is_among(JOINS) {
            if let Some(tokens) = self.join(call.tokens.clone()) {
                call.tokens = tokens;
            }
        } else if is_among(SELECTS) {
            call.tokens = self.select(call.tokens.clone());
        }
    }

    /// A nested function is not part of the body.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// A plain `send()` with a named step, or with a key that was made from the finished request.
fn is_keyed_send(awaited: &Expr) -> bool {
    let chain = std::iter::successors(Some(awaited), |link| match bare_expr(link) {
        Expr::MethodCall(call) => Some(&call.receiver),
        _ => None,
    });
    let mut methods = chain.filter_map(|link| match bare_expr(link) {
        Expr::MethodCall(call) => Some((&call.method, call.args.len())),
        _ => None,
    });
    let is_keyed = |(at, (method, arguments)): (usize, (&Ident, usize))| match arguments {
        0 => at == 0 && method == "idempotency_key",
        _ => method == "idempotency_key_for",
    };
    methods.next().is_some_and(|(last, _)| last == "send") && methods.enumerate().any(is_keyed)
}

/// `spawn(attempt::carry(..))`, whose task reports its own waits.
fn is_carried_task(awaited: &Expr) -> bool {
    fn argument_of<'a>(function: &str, expr: &'a Expr) -> Option<&'a Expr> {
        let Expr::Call(call) = bare_expr(expr) else { return None };
        let Expr::Path(path) = bare_expr(&call.func) else { return None };
        call.args
            .first()
            .filter(|_| path.path.segments.last().is_some_and(|it| it.ident == function))
    }
    argument_of("spawn", awaited).and_then(|task| argument_of("carry", task)).is_some()
}
