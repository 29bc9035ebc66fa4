//! Parses the attribute's options, each by itself.

use std::time::Duration;

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Lit, Token, UnOp};

use super::literal;
use super::receiver::rename_self;
use crate::errors::{Errors, fail, unknown};
use crate::runtime::Runtime;
use crate::tokens::bare_expr;

/// What an option accepts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Retries,
    Backoff,
    Delay,
    Timeout,
    Priority,
    /// An expression giving a whole number, which a literal is too.
    Cost,
    Flag,
    /// A name, or an expression giving a handle.
    Handle,
    Budget,
    Name,
    Key,
    /// An expression giving a slice of strings.
    List,
    /// A duration, or `"p95"`.
    Hedge,
    /// An expression giving a future.
    Signal,
    /// An expression giving something to display.
    Text,
    /// A word that stands alone.
    Word,
    /// A closure of this shape.
    Hook(&'static str),
    /// Arguments or their fields, which are only named.
    Parts,
    Crate,
}

const OPTIONS: &[(&str, Kind)] = &[
    ("retries", Kind::Retries),
    ("backoff", Kind::Backoff),
    ("base_delay", Kind::Delay),
    ("max_delay", Kind::Delay),
    ("timeout", Kind::Timeout),
    ("total_timeout", Kind::Timeout),
    ("idle_timeout", Kind::Timeout),
    ("max_retry_after", Kind::Delay),
    ("retry_for", Kind::Timeout),
    ("hedge_after", Kind::Hedge),
    ("stop_on", Kind::Signal),
    ("delay", Kind::Hook("|retry| Duration::from_secs(retry.into())")),
    ("breaker", Kind::Handle),
    ("per", Kind::Key),
    ("endpoints", Kind::List),
    ("budget", Kind::Budget),
    ("bulkhead", Kind::Name),
    ("rate_limit", Kind::Name),
    ("cost", Kind::Cost),
    ("priority", Kind::Priority),
    ("idempotent", Kind::Flag),
    ("idempotency_key", Kind::Text),
    ("retry_nested", Kind::Flag),
    ("retry_if", Kind::Hook("|error| true")),
    ("retry_ok_if", Kind::Hook("|value| true")),
    ("on_retry", Kind::Hook("|error, retry| ()")),
    ("fallback", Kind::Hook("async |error, why| Err(error)")),
    ("fallback_if", Kind::Hook("|error, why| true")),
    ("into_error", Kind::Hook("|error| MyError::new(error)")),
    ("annotate_err", Kind::Hook("|error, why| error")),
    ("carry_over", Kind::Parts),
    ("blocking", Kind::Word),
    ("policy", Kind::Handle),
    ("name", Kind::Name),
    ("crate", Kind::Crate),
];

/// The options through which the library can end or refuse an attempt.
const LIMITS: &[&str] = &[
    "timeout",
    "total_timeout",
    "idle_timeout",
    "breaker",
    "bulkhead",
    "policy",
    "endpoints",
    "stop_on",
    "rate_limit",
];

pub(super) enum Value {
    Count(u32),
    Backoff(Ident),
    Duration(Duration),
    Percentile,
    /// The variant's name.
    Priority(&'static str),
    Flag(bool),
    Name(String),
    /// Known only at run time: see [`Setting::expr`].
    Expression,
}

pub(super) struct Setting {
    pub(super) key: Ident,
    pub(super) kind: Kind,
    pub(super) expr: Expr,
    pub(super) value: Value,
}

#[derive(Default)]
pub(super) struct Options {
    pub(super) settings: Vec<Setting>,
    pub(super) runtime: Runtime,
    pub(super) blocking: bool,
}

impl Options {
    /// Where `self` is renamed in the body, the options must follow.
    pub(super) fn parse(tokens: TokenStream, renamed_self: Option<&Ident>) -> syn::Result<Self> {
        let tokens = match renamed_self {
            Some(name) => rename_self(tokens, name),
            None => tokens,
        };
        let (mut options, mut errors, mut seen) = (Self::default(), Errors::default(), Vec::new());
        for (key, expr) in pairs.parse2(tokens)? {
            let name = key.to_string();
            let Some(&(_, kind)) = OPTIONS.iter().find(|(known, _)| *known == name) else {
                let known: Vec<_> = OPTIONS.iter().map(|(known, _)| *known).collect();
                errors.at(&key, unknown("option", &name, &known));
                continue;
            };
            if seen.contains(&name) {
                errors.at(&key, format!("`{key}` is given twice; keep one"));
                continue;
            }
            seen.push(name);
            match expr {
                None if kind == Kind::Word => options.blocking = true,
                Some(expr) if kind == Kind::Word => errors.at(
                    expr,
                    format!("`{key}` takes no value; write the word alone, or remove it"),
                ),
                None if kind == Kind::Flag => {
                    errors.at(&key, format!("write `{key} = true` or `{key} = false`"))
                }
                None => errors.at(&key, format!("`{key}` needs a value: write `{key} = ...`")),
                Some(expr) if kind == Kind::Crate => {
                    options.runtime =
                        errors.keep(Runtime::parse(bare_expr(&expr))).unwrap_or_default();
                }
                Some(expr) => {
                    let value = errors.keep(value(&key, kind, bare_expr(&expr)));
                    options.settings.extend(value.map(|value| Setting { key, kind, expr, value }));
                }
            }
        }
        errors.finish().map(|()| options)
    }

    pub(super) fn get(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.key == key)
    }

    pub(super) fn value(&self, key: &str) -> Option<&Value> {
        self.get(key).map(|setting| &setting.value)
    }

    /// No second attempt is possible, whatever happens at run time.
    pub(super) fn single_attempt(&self) -> bool {
        matches!(self.value("retries"), Some(Value::Count(0))) && self.get("policy").is_none()
    }

    /// The first option through which the library can end or refuse an attempt.
    pub(super) fn first_limit(&self) -> Option<&Setting> {
        self.settings.iter().find(|setting| LIMITS.iter().any(|limit| setting.key == limit))
    }
}

fn pairs(input: ParseStream<'_>) -> syn::Result<Vec<(Ident, Option<Expr>)>> {
    let mut pairs = Vec::new();
    while !input.is_empty() {
        let expected = |what| {
            input.error(format!("expected {what}, as in `retries = 3, timeout = \"500ms\"`"))
        };
        if !input.peek(Ident::peek_any) {
            return Err(expected("the name of an option"));
        }
        let key = Ident::parse_any(input)?;
        let value = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
            return Err(expected(if value.is_some() { "`,`" } else { "`=`" }));
        }
        pairs.push((key, value));
    }
    Ok(pairs)
}

fn value(key: &Ident, kind: Kind, expr: &Expr) -> syn::Result<Value> {
    let word = expr.to_token_stream().to_string();
    match expr {
        Expr::Lit(literal) => literal_value(key, kind, &literal.lit),
        Expr::Unary(negated)
            if matches!((&negated.op, &*negated.expr), (UnOp::Neg(_), Expr::Lit(_))) =>
        {
            fail(expr, format!("`{key}` cannot be negative; remove the minus sign"))
        }
        _ if kind == Kind::Backoff && literal::is_backoff(&word)
            || kind == Kind::Priority && word == "background"
            || kind == Kind::Retries && word == "unlimited" =>
        {
            fail(expr, format!("put it in quotes: `{key} = \"{word}\"`"))
        }
        Expr::Array(list) if kind == Kind::List && list.elems.is_empty() => {
            fail(expr, "with no endpoint, every call would fail; list at least one")
        }
        Expr::Await(awaited) if kind == Kind::Signal => {
            fail(awaited.await_token, "`stop_on` takes the future itself; remove `.await`")
        }
        Expr::Closure(_) if kind == Kind::Signal => fail(
            expr,
            "`stop_on` takes a future, not a closure, as in `stop_on = token.cancelled()`",
        ),
        Expr::Closure(closure)
            if closure.asyncness.is_some()
                && ["delay", "annotate_err", "fallback_if"].iter().any(|it| key == it) =>
        {
            fail(closure.asyncness, format!("`{key}` cannot wait for anything; remove `async`"))
        }
        _ if kind == Kind::Name => {
            fail(expr, format!("`{key}` needs a name in quotes, such as `{key} = \"payments\"`"))
        }
        _ => Ok(Value::Expression),
    }
}

fn literal_value(key: &Ident, kind: Kind, literal: &Lit) -> syn::Result<Value> {
    Ok(match (kind, literal) {
        (Kind::Retries, _) => Value::Count(literal::retries(literal)?),
        (Kind::Backoff, _) => Value::Backoff(literal::backoff(literal)?),
        (Kind::Hedge, Lit::Str(text)) if text.value() == "p95" => Value::Percentile,
        (Kind::Hedge, Lit::Str(text)) if text.value().starts_with(['p', 'P']) => {
            return fail(
                literal,
                "the only percentile is \"p95\"; write that, or a duration such as \"60ms\"",
            );
        }
        (Kind::Hedge, _) => match literal::duration(key, literal)? {
            Duration::ZERO => {
                return fail(
                    literal,
                    "a hedge is for an attempt that is slow; give a delay above zero",
                );
            }
            delay => Value::Duration(delay),
        },
        (Kind::Delay, _) => Value::Duration(literal::duration(key, literal)?),
        (Kind::Timeout, _) => Value::Duration(literal::timeout(key, literal)?),
        (Kind::Flag, _) | (Kind::Budget, Lit::Bool(_)) => Value::Flag(literal::flag(key, literal)?),
        (Kind::Handle | Kind::Budget | Kind::Name | Kind::Crate | Kind::Word, _) => {
            Value::Name(literal::name(key, literal)?)
        }
        (Kind::Priority, Lit::Str(text)) if text.value() == "background" => {
            Value::Priority("Background")
        }
        (Kind::Priority, Lit::Str(text)) if text.value() == "normal" => Value::Priority("Normal"),
        (Kind::Priority, _) => {
            return fail(
                literal,
                "`priority` is \"background\" or \"normal\", which is the default",
            );
        }
        (Kind::Cost, Lit::Int(_)) | (Kind::Parts, _) => Value::Expression,
        (Kind::Cost, _) => {
            return fail(
                literal,
                "`cost` needs a whole number of permits, or an expression such as `cost = prompt.len()`, without quotes",
            );
        }
        (Kind::Key, _) => {
            return fail(
                literal,
                "`per` needs an expression that differs between calls, such as `per = host`, without quotes",
            );
        }
        (Kind::List, _) => {
            return fail(
                literal,
                "`endpoints` needs a list, such as `endpoints = self.urls` or `endpoints = [\"a:80\", \"b:80\"]`",
            );
        }
        (Kind::Signal, _) => {
            return fail(
                literal,
                "`stop_on` needs a future, such as `stop_on = token.cancelled()`; to stop after a time, use `retry_for`",
            );
        }
        (Kind::Text, _) => {
            return fail(
                literal,
                "with a constant key, every call would pass for a repeat of the first; name the tenant and the \
                 operation, as in `idempotency_key = format!(\"charge/{shop}/{order}\")`",
            );
        }
        (Kind::Hook(_), _) if key == "delay" => {
            return fail(
                literal,
                "`delay` needs a closure from the retry's number to a `Duration`; for one fixed wait, write \
                 `backoff = \"constant\", base_delay = \"1s\"`",
            );
        }
        (Kind::Hook(shape), _) => {
            return fail(
                literal,
                format!("`{key}` needs a closure or a function, such as `{key} = {shape}`"),
            );
        }
    })
}
