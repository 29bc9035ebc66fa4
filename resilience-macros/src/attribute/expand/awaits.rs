//! Wraps each `.await` of a body, so that the runtime knows where one operation ends.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Macro, PatIdent, Stmt, Token};

use super::transactions::{Transactions, used_after_each};
use crate::runtime::Runtime;
use crate::tokens::{bare_expr, find_word, is_punct, refill};

const JOINS: [&str; 2] = ["join", "try_join"];
const SELECTS: [&str; 2] = ["select", "select_biased"];
const SPAWNS: [&str; 3] = ["spawn", "spawn_blocking", "spawn_local"];
/// Functions that await the futures among their arguments.
const COMBINATORS: [&str; 6] = ["timeout", "timeout_at", "join", "join3", "try_join", "try_join3"];

/// Code that does not parse stays as it is, so that the compiler and the editor see what was typed.
pub(super) fn wrapped(code: TokenStream, runtime: &Runtime) -> TokenStream {
    let has_work = |word: &Ident| {
        word == "await" || JOINS.iter().chain(&SELECTS).chain(&SPAWNS).any(|it| word == it)
    };
    let Some(Ok(mut code)) = find_word(code.clone(), &has_work).map(|_| syn::parse2(code.clone()))
    else {
        return code;
    };
    let mut wrapper = Wrapper {
        runtime,
        transactions: Transactions::default(),
        used_later: Vec::new(),
        is_inner: false,
        has_branches: false,
        before_statement: TokenStream::new(),
    };
    wrapper.visit_expr_mut(&mut code);
    if !wrapper.has_branches {
        return code.into_token_stream();
    }
    let glue = runtime.glue();
    quote!({
        #[allow(unused_imports)]
        use #glue::NotAFuture as _;
        #code
    })
}

struct Wrapper<'a> {
    runtime: &'a Runtime,
    transactions: Transactions,
    /// The variables that are used again after the statement being visited.
    used_later: Vec<Ident>,
    /// In an async block or a closure.
    is_inner: bool,
    has_branches: bool,
    /// What the runtime must be told before the statement being visited.
    before_statement: TokenStream,
}

fn first_span(code: &impl ToTokens) -> Span {
    code.to_token_stream().into_iter().next().map_or_else(Span::call_site, |first| first.span())
}

impl Wrapper<'_> {
    /// Visits what is awaited, and gives what the code around it says of it.
    fn setting(&mut self, awaited: &mut Expr) -> Option<TokenStream> {
        let glue = self.runtime.glue();
        let flags = self.transactions.named_in(awaited, &self.used_later);
        let setting = if self.is_inner {
            Some(quote!(#glue::Setting::Inner))
        } else if is_keyed_send(awaited) || argument_of("spawn", awaited).is_some_and(is_carried) {
            Some(quote!(#glue::Setting::Safe))
        } else {
            (!flags.is_empty()).then(|| quote!(#glue::Setting::safe_if(#(#flags)||*)))
        };
        match awaited {
            Expr::Call(call)
                if last_name(&call.func).is_some_and(|it| is_among(it, &COMBINATORS)) =>
            {
                // A timeout's first argument is its length.
                let lengths = usize::from(
                    last_name(&call.func).is_some_and(|it| is_among(it, &COMBINATORS[..2])),
                );
                for (at, argument) in call.args.iter_mut().enumerate() {
                    if at < lengths { self.visit_expr_mut(argument) } else { self.branch(argument) }
                }
            }
            _ => self.visit_expr_mut(awaited),
        }
        setting
    }

    fn wrap(&mut self, awaited: &mut Expr) {
        let (setting, span) = (self.setting(awaited), first_span(awaited));
        let (glue, inside) = (self.runtime.glue_as_written_at(span), as_argument(awaited));
        *awaited = Expr::Verbatim(match setting {
            None => quote_spanned!(span=> #glue::Await(#inside)),
            Some(setting) => quote_spanned!(span=> #glue::AwaitAs(#setting, #inside)),
        });
    }

    /// Makes it an operation of its own, if it is a future.
    fn branch(&mut self, branch: &mut Expr) {
        if matches!(bare_expr(branch), Expr::Closure(_) | Expr::Lit(_)) {
            return self.visit_expr_mut(branch);
        }
        let (setting, span) = (self.setting(branch), first_span(branch));
        let (glue, inside) = (self.runtime.glue_as_written_at(span), as_argument(branch));
        let setting = setting.unwrap_or_else(|| quote!(#glue::Setting::Plain));
        *branch =
            Expr::Verbatim(quote_spanned!(span=> #glue::Branch(#setting, #inside).__branch()));
        self.has_branches = true;
    }

    fn note_task(&mut self, function: &Ident, task: Option<&Expr>) {
        // The task that drives a connection writes nothing of its own.
        let drives = |word: &Ident| word == "conn" || word == "connection";
        let is_harmless =
            |task: &Expr| is_carried(task) || find_word(task.to_token_stream(), &drives).is_some();
        if is_among(function, &SPAWNS) && !task.is_some_and(is_harmless) {
            let glue = self.runtime.glue_as_written_at(function.span());
            self.before_statement.extend(quote_spanned!(function.span()=> #glue::starts_a_task();));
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
        let parse = |input: ParseStream<'_>| {
            let is_biased = input.peek(syn::Ident) && input.peek2(Token![;]);
            let order = is_biased.then(|| {
                Ok::<_, syn::Error>((input.parse::<Ident>()?, input.parse::<Token![;]>()?))
            });
            Ok((order.transpose()?, Punctuated::<Expr, Token![,]>::parse_terminated(input)?))
        };
        let (order, mut branches) = parse.parse2(tokens).ok()?;
        branches.iter_mut().for_each(|branch| self.branch(branch));
        let order = order.map(|(word, end)| quote!(#word #end));
        Some(quote!(#order #branches))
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
            Expr::Await(awaited) => self.wrap(&mut awaited.base),
            Expr::Call(call) => {
                last_name(&call.func).inspect(|name| self.note_task(name, call.args.first()));
                visit_mut::visit_expr_call_mut(self, call);
            }
            Expr::MethodCall(call) => {
                self.note_task(&call.method, call.args.first());
                visit_mut::visit_expr_method_call_mut(self, call);
            }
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
        let before_block = std::mem::take(&mut self.before_statement);
        let used_after = used_after_each(block, &after_block);
        for (at, (statement, used_later)) in block.stmts.iter_mut().zip(used_after).enumerate() {
            self.used_later = used_later;
            let candidate = Transactions::candidate(statement).filter(|_| !self.is_inner);
            self.visit_stmt_mut(statement);
            self.transactions.add(candidate, at);
            let before = std::mem::take(&mut self.before_statement);
            if !before.is_empty() {
                *statement = Stmt::Expr(Expr::Verbatim(quote!(#before #statement)), None);
            }
        }
        (self.used_later, self.before_statement) = (after_block, before_block);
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
        let is = |names| call.path.segments.last().is_some_and(|last| is_among(&last.ident, names));
        let (is_join, is_select) = (is(&JOINS), is(&SELECTS));
        if let Some(tokens) = is_join.then(|| self.join(call.tokens.clone())).flatten() {
            call.tokens = tokens;
            return;
        }
        if is_select || is_join || find_word(call.tokens.clone(), &|word| word == "await").is_some()
        {
            let glue = self.runtime.glue();
            self.before_statement.extend(quote!(#glue::next_operation();));
        }
        if is_select {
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

/// `attempt::carry(..)`, whose task reports its own waits.
fn is_carried(task: &Expr) -> bool {
    let Expr::Call(call) = bare_expr(task) else { return false };
    let Expr::Path(path) = bare_expr(&call.func) else { return false };
    let mut names = path.path.segments.iter().rev().map(|segment| &segment.ident);
    names.next().is_some_and(|name| is_among(name, &["carry", "carry_blocking"]))
        && names.next().is_some_and(|module| module == "attempt")
}

fn argument_of<'a>(function: &str, expr: &'a Expr) -> Option<&'a Expr> {
    let Expr::Call(call) = bare_expr(expr) else { return None };
    call.args.first().filter(|_| last_name(&call.func).is_some_and(|name| name == function))
}

fn last_name(function: &Expr) -> Option<&Ident> {
    let Expr::Path(path) = bare_expr(function) else { return None };
    path.path.segments.last().map(|last| &last.ident)
}

fn is_among(name: &Ident, names: &[&str]) -> bool {
    names.iter().any(|it| name == it)
}

/// Its own parentheses would be reported as needless.
fn as_argument(expr: &Expr) -> &Expr {
    if let Expr::Paren(paren) = expr { &paren.expr } else { expr }
}
