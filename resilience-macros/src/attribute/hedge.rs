//! What `hedge_after` asks of the other options and of the arguments.

use quote::ToTokens;

use super::arguments::Holding;
use super::closure::is_stateful;
use super::function::Function;
use super::options::{Options, Value};
use super::usage::{Usage, usage};
use crate::errors::Errors;

/// Reports at most one mistake, since fixing it may mean removing the option.
pub(super) fn check(function: &Function, options: &Options, errors: &mut Errors) {
    let Some(key) = options.get("hedge_after").map(|setting| &setting.key) else { return };
    let body = function.body.to_token_stream();
    let unshareable = function.arguments.iter().find(|argument| {
        let is_exclusive = argument.holding == Holding::Unique
            || argument.is_self() && argument.declared_mut
            || is_stateful(argument, function);
        is_exclusive && usage(&body, &argument.name) != Usage::Unused
    });
    if options.blocking {
        errors.at(key, "a blocking function cannot run two attempts at once; remove `hedge_after`");
    } else if !matches!(options.value("idempotent"), Some(Value::Flag(true))) {
        errors.at(
            key,
            "a hedge runs the body twice at once; if that is safe, say `idempotent = true`",
        );
    } else if options.get("retry_ok_if").is_some() {
        errors.at(
            key,
            "the first `Ok` ends a hedged call, so it cannot have `retry_ok_if`; return a transient error for that value",
        );
    } else if let Some(argument) = unshareable {
        errors.at(
            &argument.name,
            "a hedge runs the body twice at once, so both attempts need this argument; take it by `&`, \
             with a `Mutex` for what must change, or remove `hedge_after`",
        );
    }
}
