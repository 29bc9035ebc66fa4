//! Code that never runs, and does not compile if a retry would find an argument used up.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};

use crate::attribute::arguments::{Argument, Holding};
use crate::attribute::function::Function;
use crate::attribute::options::Options;
use crate::attribute::wear::{self, Part, Use};
use crate::runtime::{Runtime, generated, local};

pub(super) fn checks(function: &Function, options: &Options) -> TokenStream {
    let uses = match wear::find(function, options) {
        Ok(uses) if uses.is_empty() => return TokenStream::new(),
        Ok(uses) => uses,
        Err(error) => return error.into_compile_error(),
    };
    let (glue, found) = (options.runtime.glue(), local("found"));
    let checks = (uses.iter())
        .map(|(part, how)| check(&function.arguments[part.argument], part, *how, &options.runtime));
    quote!(if false { let #found = #glue::Fine; #(#checks)* })
}

/// Every token is placed at the argument, and so is the error.
fn check(argument: &Argument, part: &Part, how: Use, runtime: &Runtime) -> TokenStream {
    let (Argument { name, cfgs, .. }, fields) = (argument, &part.fields);
    let (glue, span) = (runtime.glue_at(name.span()), generated(name.span()));
    // Other crates' channels are known only by their names.
    let is_sender = fields.is_empty()
        && matches!(&*argument.type_name(), "Sender" | "SyncSender" | "UnboundedSender");
    let (question, rule) = match how {
        Use::Advanced => ("advanced", "not_a_stream"),
        Use::Appended => ("appended", "not_a_stream"),
        Use::Streamed => ("certain", "not_a_stream"),
        Use::Removed => ("removed", "not_drained"),
        Use::Popped => ("popped", "not_drained"),
        Use::Emptied => ("emptied", "not_drained"),
        Use::Given | Use::Dropped if is_sender => ("certain", "not_a_sender"),
        Use::Given | Use::Dropped => ("given", "not_a_sender"),
        Use::Reset | Use::Refilled => return TokenStream::new(),
    };
    let [question, rule, found] = [question, rule, "__found"].map(|word| Ident::new(word, span));
    let probe = if argument.holding == Holding::Unique && fields.is_empty() {
        quote_spanned!(span=> #glue::Probe::of(&*#name))
    } else {
        quote_spanned!(span=> #glue::Probe::of(&#name #(.#fields)*))
    };
    let mut finding = quote_spanned!(span=> #probe.#question().__finding());
    if argument.holding == Holding::Owned && rule != "not_a_sender" {
        finding = quote_spanned!(span=> #glue::Probe::of(&#name).owned().__if_lent(#finding));
    }
    quote_spanned!(span=> #(#cfgs)* let #found = #glue::#rule(#probe, #found.then(#finding));)
}
