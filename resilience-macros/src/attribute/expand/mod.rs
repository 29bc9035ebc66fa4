//! Writes the retry loop, inline around `async { body }`. A closure in its place could not
//! lend `&mut self` or a borrowed argument to each attempt. A blocking function has the same loop,
//! with a new closure for each attempt.

mod awaits;
mod hooks;
mod keep;
mod setup;
mod statics;
mod transactions;
mod used_up;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::FnArg;
use syn::spanned::Spanned;

use self::keep::Keeping;
use super::function::Function;
use super::options::{Kind, Options};
use crate::runtime::{generated, local};
use crate::tokens::{as_block, is_punct, refill};

pub(super) fn function(mut function: Function, options: &Options) -> TokenStream {
    let hooks = options.settings.iter().filter(|setting| matches!(setting.kind, Kind::Hook(_)));
    let hooks = hooks.map(|hook| hook.expr.to_token_stream()).collect();
    let keeping = Keeping::new(&function, options, &hooks);
    let code = Expansion { function: &function, options, keeping: &keeping }.code();
    if let Some(FnArg::Receiver(receiver)) = function.signature.inputs.first_mut() {
        if keeping.assigns_self {
            receiver.mutability.get_or_insert_default();
        }
    }
    function.with_body(code)
}

struct Expansion<'a> {
    function: &'a Function,
    options: &'a Options,
    keeping: &'a Keeping,
}

impl Expansion<'_> {
    fn code(&self) -> TokenStream {
        let glue = self.options.runtime.glue();
        let [call, failed, error, next, why] =
            ["call", "failed", "error", "next", "why"].map(local);
        let Keeping { before_loop, before_attempt, stow, after_loop, .. } = self.keeping;
        let setup = setup::code(self.options, self.function);
        let attempt = self.attempt();
        let is_hedged = self.options.get("hedge_after").is_some();
        let classify = if is_hedged { quote!(#glue::classified) } else { self.classifier() };
        let convert = self.converter();
        let retry = self.retry();
        let annotate = self.hook("annotate_err", "annotate", quote!(&mut #call, #error));
        let last_error = annotate.clone().unwrap_or_else(|| error.to_token_stream());
        let give_up = self.exit(quote!(#glue::Err(#last_error)));
        let annotate = annotate.map(|annotate| quote!(.map_err(|#error| #annotate)));
        let schedule = self.schedule();
        let judge = self.with_token_wait(quote! {
            let #glue::Some((#error, #next)) = #glue::judged(&mut #call, #failed, #classify, #convert, #schedule) else {
                return #glue::never();
            };
        });
        let turn = quote!(#before_attempt #attempt #judge #retry);
        let falls_back = match self.hook("fallback_if", "ask_why", quote!(&#error, #why)) {
            Some(ask) => quote!(#call.may_fall_back(#next).filter(|#why| #call.hook(|| #ask))),
            None => quote!(#call.falls_back(#next)),
        };
        let rest = match self.fallback() {
            None => quote!(loop { #turn #give_up }),
            Some(fallback) => quote! {
                let (#error, #why) = loop {
                    #turn
                    if let #glue::Some(#why) = #falls_back {
                        #stow
                        break (#error, #why);
                    }
                    #give_up
                };
                #after_loop
                return #fallback #annotate;
            },
        };
        // Without the `drop`, `clippy::significant_drop_tightening` asks the user for one.
        quote!(#setup #before_loop #rest #[allow(unreachable_code)] ::core::mem::drop(#call);)
    }

    /// Follows `judge`, which binds the error and what is next, with any wait for the budget.
    fn with_token_wait(&self, judge: TokenStream) -> TokenStream {
        let glue = self.options.runtime.glue();
        let [call, error, next, kept, signal] =
            ["call", "error", "next", "kept", "signal"].map(local);
        let stops = self.options.get("stop_on").is_some();
        if self.options.single_attempt() {
            return judge;
        }
        if self.options.blocking {
            let signal = if stops {
                quote!(#signal.as_mut())
            } else {
                quote!(#glue::pin!(#glue::NO_SIGNAL))
            };
            return quote! {
                #judge
                let #next = if let #glue::Next::Wait = #next { #glue::block_for_token(&mut #call, #signal) } else { #next };
            };
        }
        let wait = quote!(#glue::wait_for_token(&mut #call, #kept));
        let wait = if stops { quote!(#glue::stop_on(#wait, #signal.as_mut())) } else { wait };
        let judged = syn::Lifetime::new("'__judged", Span::mixed_site());
        // The error's own scope ends before the wait, or the future would be taken to hold it.
        quote! {
            let (#error, #next) = #judged: {
                let #kept = {
                    use #glue::{CannotKeep as _, Keeps as _};
                    #judge
                    let #glue::Next::Wait = #next else { break #judged (#error, #next) };
                    match #glue::Probe::of(&#error).__keep(#error) {
                        #glue::Ok(#kept) => #kept,
                        #glue::Err(#error) => break #judged (#error, #call.do_without_token()),
                    }
                };
                #wait.await
            };
        }
    }

    /// Converts to or from `Result`. Every such call is placed at the return type, so that
    /// one that is no `Result` makes one error.
    fn fallible(&self, method: &str, argument: TokenStream) -> TokenStream {
        let output = &self.function.output;
        let (glue, span) = (self.options.runtime.glue_at(output.span()), generated(output.span()));
        let method = proc_macro2::Ident::new(method, span);
        quote_spanned!(span=> #glue::#method::<#output, _, _>(#argument))
    }

    fn exit(&self, result: TokenStream) -> TokenStream {
        let result = self.fallible("from_result", result);
        quote!(return #result;)
    }

    /// An async block, or a closure, of the function's own type, so that `?`, `return` and coercions in
    /// `code` work as they would without the attribute.
    fn block(&self, code: &TokenStream, captures: &keep::Captures, span: Span) -> TokenStream {
        let (glue, output, result) =
            (self.options.runtime.glue(), &self.function.output, local("result"));
        let keep::Captures { dead, live } = captures;
        let code = self.with_awaits_wrapped(&with_needed_braces(code));
        let statements = quote! {
            #[allow(unreachable_code)]
            if false {
                return #glue::never::<#output>();
                #dead
            }
            #live
            // In an arm, the code may be just a `panic!` without an `allow` for clippy.
            let #result: #output = match () { () => #code };
            #[allow(unreachable_code)]
            #result
        };
        if self.options.blocking {
            return quote_spanned!(generated(span)=> || { #statements });
        }
        quote_spanned!(generated(span)=> async { #statements })
    }

    fn with_awaits_wrapped(&self, code: &TokenStream) -> TokenStream {
        if self.options.blocking {
            return code.clone();
        }
        awaits::wrapped(code.clone(), &self.options.runtime)
    }

    /// Runs one attempt. Execution goes on only after a failure, with the arguments restored.
    fn attempt(&self) -> TokenStream {
        let glue = self.options.runtime.glue();
        let [call, failed, value, attempted] = ["call", "failed", "value", "attempted"].map(local);
        let Keeping { captures, restore, stow, .. } = self.keeping;
        let body = &self.function.body;
        let body = self.block(&body.to_token_stream(), captures, body.span());
        let into_result = self.fallible("into_result", value.to_token_stream());
        let (arguments, signal) = (quote!(#body, |#value| #into_result), local("signal"));
        let future = match self.options.get("hedge_after").map(|_| self.classifier()) {
            Some(classify) => quote!(#glue::hedged(&mut #call, || #arguments, #classify)),
            None => quote!(#glue::attempt(&mut #call, #arguments)),
        };
        let attempt = match (self.options.blocking, self.options.get("stop_on").is_some()) {
            (false, false) => quote!(#future.await),
            (false, true) => quote!(#glue::stop_on(#future, #signal.as_mut()).await),
            (true, false) => {
                quote!(#glue::blocking_attempt(&mut #call, #arguments, #glue::pin!(#glue::NO_SIGNAL)))
            }
            (true, true) => {
                quote!(#glue::blocking_attempt(&mut #call, #arguments, #signal.as_mut()))
            }
        };
        let exit = self.exit(quote!(#glue::Ok(#value)));
        let Some(ask) = self.hook("retry_ok_if", "ask", quote!(&#value)) else {
            return quote! {
                let #failed = match #attempt {
                    #glue::Ok(#value) => { #call.succeed(); #exit }
                    #glue::Err(#failed) => #failed,
                };
                #restore
            };
        };
        let schedule = self.schedule_of_values();
        let again = (!self.options.single_attempt()).then(|| quote!(#stow continue;));
        quote! {
            let #attempted = #attempt;
            #restore
            let #failed = match { #attempted } {
                #glue::Ok(#value) => {
                    if !#call.hook(|| #ask) { #call.succeed(); } else if #call.retries_value(#schedule) { #again }
                    #exit
                }
                #glue::Err(#failed) => #failed,
            };
        }
    }
}

/// A body of one expression becomes a match arm, where rustc would advise removing the function's braces.
fn with_needed_braces(code: &TokenStream) -> TokenStream {
    let Some(body) = code.clone().into_iter().next().as_ref().and_then(as_block) else {
        return code.clone();
    };
    let inside = body.stream();
    if code.clone().into_iter().count() > 1
        || inside.clone().into_iter().any(|it| is_punct(Some(&it), ';') || is_punct(Some(&it), '#'))
    {
        return code.clone();
    }
    refill(&body, quote!(const _: () = (); #inside)).into_token_stream()
}
