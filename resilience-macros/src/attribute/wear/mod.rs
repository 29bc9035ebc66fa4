//! Finds what an attempt may do to its arguments that the next one would suffer from.
//!
//! Syntax says which parts of them are used, and whether the attempt can still fail afterwards.
//! Most findings are only suspicions, which the part's type then confirms or clears.

mod names;
mod part;
mod walk;

use syn::Expr;
use syn::parse::Parser;
use syn::visit::Visit;

pub(super) use self::names::Use;
pub(super) use self::names::is_infallible_macro;
pub(super) use self::part::Part;
use self::walk::{Fate, Walk};
use super::arguments::{Argument, Holding};
use super::function::Function;
use super::options::Options;
use crate::errors::fail;
use crate::tokens::bare_expr;

/// The uses that nothing makes up for, in the body's order.
pub(super) fn find(function: &Function, options: &Options) -> syn::Result<Vec<(Part, Use)>> {
    let arguments = &function.arguments;
    let mut walk = Walk::new(arguments, options.get("retry_ok_if").is_some());
    let excused = carried_over(options, &walk)?;
    let runs_once = options.single_attempt() && options.get("hedge_after").is_none();
    if runs_once || !arguments.iter().any(may_wear) {
        return Ok(Vec::new());
    }
    // The compiler has more to say about a body that does not parse.
    let Ok(statements) = syn::Block::parse_within.parse2(function.body.stream()) else {
        return Ok(Vec::new());
    };
    walk.result_of_block(&statements);
    let in_body = walk.seen.len();
    if let Some(hook) = options.get("on_retry") {
        walk.visit_expr(&hook.expr);
    }
    let is_undone = |at: usize, part: &Part| {
        let mut of_it = walk.seen.iter().enumerate().filter(|(_, seen)| seen.part.contains(part));
        of_it.any(|(index, seen)| match seen.how {
            // Later in the body, it must be in a branch that fails: a success needs no retry.
            Use::Reset if (at..in_body).contains(&index) => {
                seen.region > at && seen.fate == Fate::Failure
            }
            Use::Reset | Use::Refilled => true,
            _ => false,
        })
    };
    let receives = walk.receives_in_loop || arguments.iter().any(Argument::has_channel);
    let mut found = Vec::new();
    for (at, seen) in walk.seen[..in_body].iter().enumerate() {
        let (argument, may_fail) = (&arguments[seen.part.argument], seen.fate == Fate::Failure);
        let matters = match seen.how {
            Use::Reset | Use::Refilled => false,
            Use::Given => receives,
            Use::Dropped => receives || may_fail,
            // A `mut` argument is put back as it was.
            _ => may_fail && !argument.declared_mut && !walk.records_progress,
        };
        let is_excused =
            excused.iter().any(|whole| whole.contains(&seen.part)) || is_undone(at, &seen.part);
        let finding = (seen.part.clone(), seen.how);
        if matters && may_wear(argument) && !is_excused && !found.contains(&finding) {
            found.push(finding);
        }
    }
    Ok(found)
}

/// Spares most functions the parsing of their body, and the compiler the probes.
fn may_wear(argument: &Argument) -> bool {
    match argument.holding {
        Holding::Shared => false,
        Holding::Unique => true,
        Holding::Owned => !names::is_plain_type(&argument.type_name()),
    }
}

fn carried_over(options: &Options, walk: &Walk<'_>) -> syn::Result<Vec<Part>> {
    let listed = match options.get("carry_over").map(|setting| bare_expr(&setting.expr)) {
        None => Vec::new(),
        Some(Expr::Array(list)) => list.elems.iter().collect(),
        Some(one) => vec![one],
    };
    let message = "`carry_over` needs an argument or a field of one, without quotes, \
                   as in `carry_over = rows` or `carry_over = [self.ids, log]`";
    let part = |expr| walk.scope.part(expr).map_or_else(|| fail(expr, message), Ok);
    listed.into_iter().map(part).collect()
}
