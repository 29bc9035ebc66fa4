//! Mistakes that involve more than one token.

use std::time::Duration;

use syn::{Expr, Type};

use super::options::{Options, Value};
use crate::errors::Errors;
use crate::tokens::{bare_expr, bare_type};

const DEFAULT_BASE_DELAY: Duration = Duration::from_millis(100);

/// The options that `delay` replaces.
pub(super) const BACKOFF: [&str; 3] = ["backoff", "base_delay", "max_delay"];

pub(super) fn options(options: &Options, errors: &mut Errors) {
    if options.get("delay").is_none() {
        delays(options, errors);
    }
    let has = |key| options.get(key).is_some();
    let mut refuse = |key, applies: bool, message: &str| {
        if let Some(setting) = options.get(key).filter(|_| applies) {
            errors.at(&setting.key, message);
        }
    };
    let named_budget = matches!(options.value("budget"), Some(Value::Name(_)));
    refuse(
        "per",
        has("endpoints"),
        "`per` cannot be combined with `endpoints`, which already gives each endpoint its own breaker; remove `per`",
    );
    refuse(
        "per",
        !(has("endpoints")
            || has("breaker")
            || has("policy")
            || has("rate_limit")
            || has("bulkhead")
            || named_budget),
        "`per` has nothing to key; add `breaker = \"name\"`, or a `budget`, `bulkhead` or `rate_limit`, or remove it",
    );
    refuse(
        "cost",
        !has("rate_limit") && !has("policy"),
        "`cost` counts permits of a rate limit; add `rate_limit = \"name\"`, or remove it",
    );
    refuse(
        "fallback_if",
        !has("fallback"),
        "`fallback_if` decides when a fallback runs; add `fallback`, or remove it",
    );
    refuse(
        "idle_timeout",
        options.blocking,
        "`idle_timeout` cannot interrupt a blocking function; set a read timeout on its socket or client instead",
    );
    let length = |key| {
        if let Some(Value::Duration(length)) = options.value(key) { Some(*length) } else { None }
    };
    refuse(
        "idle_timeout",
        length("idle_timeout").zip(length("timeout")).is_some_and(|(idle, whole)| idle >= whole),
        "`idle_timeout` can never pass before `timeout`, which limits the whole attempt; for a stream, remove `timeout`",
    );
    for key in ["on_retry", "delay"] {
        let message =
            format!("`{key}` can never run with `retries = 0`; allow a retry, or remove it");
        refuse(key, options.single_attempt(), &message);
    }
    for key in ["stop_on", "retry_for"] {
        let message = format!(
            "`{key}` only ends retries, and `retries = 0` makes none; allow a retry, or remove it"
        );
        let stops_a_hedge = key == "stop_on" && has("hedge_after");
        refuse(key, options.single_attempt() && !stops_a_hedge && !has("rate_limit"), &message);
    }
    let replaced: Vec<_> = BACKOFF.into_iter().filter(|key| has(key)).collect();
    refuse(
        "delay",
        !replaced.is_empty() && !options.single_attempt(),
        &format!(
            "`delay` takes the place of the backoff; remove it, or `{}`",
            replaced.join("` and `")
        ),
    );
    refuse(
        "timeout",
        options.blocking,
        "`timeout` cannot interrupt a blocking function; set one on the socket or client that it uses instead",
    );
    refuse(
        "total_timeout",
        options.blocking,
        "`total_timeout` cannot interrupt a blocking function; to stop retrying after that time, use `retry_for`",
    );
    let is_async = |key| {
        let hook = options.get(key).map(|setting| bare_expr(&setting.expr));
        matches!(hook, Some(Expr::Closure(closure)) if closure.asyncness.is_some())
    };
    refuse(
        "fallback",
        options.blocking && is_async("fallback"),
        "the fallback of a blocking function blocks too; remove its `async`",
    );
    refuse(
        "on_retry",
        options.blocking && is_async("on_retry"),
        "a blocking function cannot await `on_retry`; remove its `async`",
    );
    let delay = options.get("delay").map(|setting| bare_expr(&setting.expr));
    refuse(
        "delay",
        has("retry_ok_if") && matches!(delay, Some(Expr::Closure(it)) if it.inputs.len() == 2),
        "a value that `retry_ok_if` turns down has no error to give `delay`; write `delay = |retry| ...`",
    );
    refuse(
        "retry_ok_if",
        options.single_attempt() && !has("breaker"),
        "`retry_ok_if` does nothing with `retries = 0` and no breaker; allow a retry, or remove it",
    );
    refuse(
        "into_error",
        options.first_limit().is_none(),
        "`into_error` can never run without `timeout`, `total_timeout`, `breaker`, `bulkhead` or `policy`; remove it",
    );
}

fn delays(options: &Options, errors: &mut Errors) {
    let (Some(setting), Some(Value::Duration(max))) =
        (options.get("max_delay"), options.value("max_delay"))
    else {
        return;
    };
    let (base, which) = match options.value("base_delay") {
        Some(Value::Duration(base)) => (*base, "the"),
        None => (DEFAULT_BASE_DELAY, "the default"),
        Some(_) => return,
    };
    if *max < base {
        let message = format!(
            "`max_delay` is below {which} `base_delay` of {base:?}; raise it, or set a lower `base_delay`"
        );
        errors.at(&setting.expr, message);
    }
}

/// Catches what is plainly not a `Result`. Any other name may be an alias, so rustc decides.
pub(super) fn output(output: &Type, errors: &mut Errors) {
    let plain = match bare_type(output) {
        Type::Path(path) => path.path.segments.last().is_some_and(|last| last.ident == "Option"),
        Type::Macro(_) | Type::Verbatim(_) => false,
        _ => true,
    };
    if plain {
        errors.at(output, NEEDS_RESULT);
    }
}

pub(super) const NEEDS_RESULT: &str = "#[resilient] needs a function that returns a `Result`, to tell a failure from a success; \
     change the return type to `Result<T, YourError>`";
