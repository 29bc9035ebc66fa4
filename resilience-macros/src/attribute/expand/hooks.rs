//! The code that calls the user's hooks.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Pat, ReturnType};

use super::{Expansion, keep, statics};
use crate::runtime::{generated, local};
use crate::tokens::bare_expr;

impl Expansion<'_> {
    /// Calls a hook where it is needed, so that it borrows `self` and the arguments only there.
    pub(super) fn hook(
        &self,
        key: &str,
        caller: &str,
        arguments: TokenStream,
    ) -> Option<TokenStream> {
        let hook = &self.options.get(key)?.expr;
        let (glue, span) = (self.options.runtime.glue_at(hook.span()), generated(hook.span()));
        let caller = proc_macro2::Ident::new(caller, span);
        Some(quote_spanned!(span=> #glue::#caller(#arguments, #hook)))
    }

    pub(super) fn schedule(&self) -> TokenStream {
        let [retry, error] = ["retry", "error"].map(local);
        let (caller, arguments) = match self.options.get("delay").map(|it| bare_expr(&it.expr)) {
            Some(Expr::Closure(closure)) if closure.inputs.len() == 2 => {
                ("delay_by_error", quote!(#retry, #error))
            }
            Some(Expr::Closure(_)) => ("delay_by_number", quote!(#retry)),
            // A `retry_ok_if` has no error to give.
            _ if self.options.get("retry_ok_if").is_some() => ("delay_by_number", quote!(#retry)),
            _ => ("delay_by_either", quote!(#retry, #error)),
        };
        self.optional(
            self.hook("delay", caller, arguments).map(|call| quote!(|#retry, #error| #call)),
        )
    }

    pub(super) fn schedule_of_values(&self) -> TokenStream {
        let retry = local("retry");
        let call = self.hook("delay", "delay_by_number", quote!(#retry));
        self.optional(call.map(|call| quote!(|#retry| #call)))
    }

    fn optional(&self, closure: Option<TokenStream>) -> TokenStream {
        let glue = self.options.runtime.glue();
        closure.map_or_else(|| quote!(#glue::None), |closure| quote!(#glue::Some(&mut #closure)))
    }

    pub(super) fn classifier(&self) -> TokenStream {
        let (glue, error) = (self.options.runtime.glue(), local("error"));
        let Some(ask) = self.hook("retry_if", "ask", quote!(#error)) else {
            let place = error_type_span(&self.function.output);
            let glue = self.options.runtime.glue_at(place);
            return quote_spanned!(generated(place)=> |error| #glue::Verdict::of(error));
        };
        let statics = statics::declared_in(&self.function.signature.generics);
        quote! {
            |#error| {
                use #glue::{Hinted as _, Unhinted as _};
                (&#glue::Probe::of(#error)).__hints(#error, &[#({
                    use #glue::{IsOther as _, IsStatic as _};
                    (&#glue::compare::<#statics, _>(#error)).__erase(#error)
                }),*]).overruled(#ask)
            }
        }
    }

    pub(super) fn converter(&self) -> TokenStream {
        let (glue, error) = (self.options.runtime.glue(), local("error"));
        if let Some(convert) = self.hook("into_error", "convert", quote!(#error)) {
            let convert = quote!(|#error| #convert);
            return if self.options.single_attempt() {
                quote!(#glue::once(#convert))
            } else {
                convert
            };
        }
        let Some(place) = self.options.first_limit().map(|limit| limit.key.span()) else {
            let output = super::setup::nameable(&self.function.output);
            return output
                .map_or(quote!(#glue::no_limits), |it| quote!(#glue::unasked_conversion!(#it)));
        };
        let glue = self.options.runtime.glue_at(place);
        quote_spanned!(generated(place)=> |error| #glue::from_limit(error))
    }

    pub(super) fn retry(&self) -> Option<TokenStream> {
        let (glue, stow) = (self.options.runtime.glue(), &self.keeping.stow);
        let [call, error, next, retry] = ["call", "error", "next", "retry"].map(local);
        let keep_text = (self.options.first_limit())
            .map(|_| quote!(#call.keep_text(#glue::ErrorText(&#error).__text());));
        let notify = self.async_on_retry().or_else(|| {
            let notify = self.hook("on_retry", "notify", quote!(&#error, &#retry))?;
            Some(quote!(#call.hook(|| #notify);))
        });
        let again = quote!(#keep_text #notify #stow continue;);
        (!self.options.single_attempt())
            .then(|| quote!(if let #glue::Next::Retry(#retry) = #next { #again }))
    }

    /// Written out in place, as an async fallback is.
    fn async_on_retry(&self) -> Option<TokenStream> {
        let hook = &self.options.get("on_retry")?.expr;
        let ([first, second], code) = async_closure(hook)?;
        let (glue, [call, error, retry]) =
            (self.options.runtime.glue(), ["call", "error", "retry"].map(local));
        let keep::Captures { dead, live } =
            keep::Captures::of(&self.function.arguments, &code, |_| false);
        let code = self.with_awaits_wrapped(&code);
        let statements = quote! {
            #[allow(unreachable_code)]
            if false {
                return;
                #dead
            }
            #live
            let #first = &#error;
            let #second = &#retry;
            match () { () => #code }
        };
        let block = quote_spanned!(generated(hook.span())=> async { #statements });
        Some(quote!(#glue::notifying(&mut #call, #block).await;))
    }

    /// An async closure is written out in place. As a value it would capture by shared
    /// reference, and make the future need `Sync`.
    pub(super) fn fallback(&self) -> Option<TokenStream> {
        let fallback = &self.options.get("fallback")?.expr;
        let (glue, [call, error, why]) =
            (self.options.runtime.glue(), ["call", "error", "why"].map(local));
        let (bind, code) = match async_closure(fallback).filter(|_| !self.options.blocking) {
            // The braces move the error in, even where the pattern is `_`.
            Some(([first, second], code)) => {
                (quote!(let #first = { #error }; let #second = #why;), code)
            }
            None => {
                let rescue = self.hook("fallback", "rescue", quote!(#error, #why));
                let span = generated(fallback.span());
                let glue = self.options.runtime.glue_at(fallback.span());
                let awaited = quote_spanned!(span=> #glue::awaitable(#rescue).await);
                (TokenStream::new(), if self.options.blocking { rescue? } else { awaited })
            }
        };
        let mut captures = keep::Captures::of(&self.function.arguments, &code, |_| false);
        captures.live.extend(bind);
        let block = self.block(&code, &captures, fallback.span());
        Some(if self.options.blocking {
            quote!(#glue::blocking_fallback(&mut #call, #block))
        } else {
            quote!(#glue::fallback(&mut #call, #block).await)
        })
    }
}

/// The two parameters and the code of `async |a, b| code`.
fn async_closure(hook: &Expr) -> Option<([&Pat; 2], TokenStream)> {
    let Expr::Closure(closure) = bare_expr(hook) else { return None };
    let (body, result) = (&closure.body, local("result"));
    let code = match &closure.output {
        ReturnType::Default => body.to_token_stream(),
        ReturnType::Type(_, output) => quote!({ let #result: #output = #body; #result }),
    };
    (closure.asyncness.is_some() && closure.inputs.len() == 2)
        .then(|| ([&closure.inputs[0], &closure.inputs[1]], code))
}

/// The `E` of `Result<T, E>` where it is written out, or else the whole type.
fn error_type_span(output: &syn::Type) -> Span {
    let syn::Type::Path(path) = output else { return output.span() };
    match path.path.segments.last().map(|last| &last.arguments) {
        Some(syn::PathArguments::AngleBracketed(generics)) if generics.args.len() == 2 => {
            generics.args[1].span()
        }
        _ => output.span(),
    }
}
