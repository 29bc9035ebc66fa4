//! The code that starts a call: literal options in a `static`, then the expressions.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use crate::attribute::literal::doubt;
use crate::attribute::options::{Kind, Options, Setting, Value};
use crate::attribute::validate::BACKOFF;
use crate::runtime::{Runtime, generated, local};

pub(super) fn code(options: &Options) -> TokenStream {
    let (root, glue, call) = (options.runtime.root(), options.runtime.glue(), local("call"));
    let literals = options.settings.iter().filter_map(|setting| literal(setting, &root, &glue));
    let mut expressions: Vec<_> = (options.settings.iter())
        .filter(|setting| matches!(setting.value, Value::Expression) || setting.key == "policy")
        .filter(|setting| !matches!(setting.kind, Kind::Hook(_) | Kind::Parts))
        .collect();
    // A policy overrides the other options, and `per` and `endpoints` need their result.
    // `stop_on` may take an argument for itself.
    expressions.sort_by_key(|setting| {
        let needs_plan = matches!(setting.kind, Kind::Key | Kind::List);
        (setting.kind == Kind::Signal, needs_plan, setting.key == "policy")
    });
    let per_call: Vec<_> = (expressions.iter())
        .filter(|setting| matches!(setting.value, Value::Expression))
        .map(|setting| setting.key.to_string())
        .chain(options.get("delay").into_iter().flat_map(|_| BACKOFF.map(str::to_owned)))
        .collect();
    let per_call = (!per_call.is_empty()).then(|| quote!(.per_call(&[#(#per_call),*])));
    let doubts: Vec<_> = (options.settings.iter())
        .filter_map(|setting| match setting.value {
            Value::Duration(read) => doubt(&setting.key, &setting.expr, read),
            _ => None,
        })
        .collect();
    let doubts = (!doubts.is_empty()).then(|| quote!(.doubts(&[#(#doubts),*])));
    let keeps_plan = |setting: &&Setting| matches!(setting.kind, Kind::Signal | Kind::Text);
    let new = match (expressions.iter().all(keeps_plan), options.first_limit()) {
        (true, None) => quote!(new(#glue::RetriesOnly::new(__RESILIENT_ANNOTATION.plan()))),
        (true, Some(_)) => quote!(new(__RESILIENT_ANNOTATION.plan())),
        (false, _) => quote!(adjustable(&__RESILIENT_ANNOTATION)),
    };
    let expressions = expressions.into_iter().map(|setting| expression(setting, &options.runtime));
    let is_timed = options.get("fallback").or(options.get("annotate_err")).is_some();
    let clock = is_timed.then(|| quote!(#call.start_clock();));
    quote! {
        enum __Resilient {}
        static __RESILIENT_ANNOTATION: #glue::Annotation =
            #glue::Annotation::new(#glue::type_name::<__Resilient>) #(#literals)* #per_call #doubts;
        #glue::list_annotation!(__RESILIENT_ANNOTATION);
        let mut #call = #glue::Call::#new;
        #(#expressions)*
        #clock
    }
}

fn method(setting: &Setting) -> Ident {
    Ident::new(&setting.key.to_string(), generated(setting.key.span()))
}

fn literal(setting: &Setting, root: &TokenStream, glue: &TokenStream) -> Option<TokenStream> {
    let method = method(setting);
    Some(match &setting.value {
        Value::Count(count) => quote!(.#method(#count)),
        Value::Backoff(variant) => quote!(.#method(#root::Backoff::#variant)),
        Value::Duration(duration) => {
            let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
            let nanos = quote!(#glue::Nanos::new(#nanos));
            if setting.kind == Kind::Hedge {
                quote!(.#method(#glue::Hedge::after(#nanos)))
            } else {
                quote!(.#method(#nanos))
            }
        }
        Value::Percentile => quote!(.#method(#glue::Hedge::P95)),
        Value::Flag(flag) if setting.kind == Kind::Budget => quote!(.budgeted(#flag)),
        Value::Flag(flag) => quote!(.#method(#flag)),
        Value::Name(name) => quote!(.#method(#name)),
        Value::Expression => return None,
    })
}

fn expression(setting: &Setting, runtime: &Runtime) -> TokenStream {
    let (call, method, expr) = (local("call"), method(setting), &setting.expr);
    let span = generated(expr.span());
    let converted = |function: &str| {
        let (glue, function) = (runtime.glue_at(expr.span()), Ident::new(function, span));
        quote_spanned!(span=> #call.#method(#glue::#function(#expr));)
    };
    match (&setting.value, setting.kind) {
        (Value::Name(_), _) => quote!(#call.named_policy(&__RESILIENT_ANNOTATION);),
        (_, Kind::Retries) => converted("count"),
        (_, Kind::Backoff) => converted("backoff"),
        (_, Kind::Delay) => converted("delay"),
        (_, Kind::Hedge) => converted("hedge"),
        (_, Kind::Timeout) => converted("time_limit"),
        (_, Kind::Signal) => {
            let (glue, at, signal) =
                (runtime.glue(), runtime.glue_at(expr.span()), local("signal"));
            let future = quote_spanned!(span=> #at::signal(#expr));
            quote!(let #signal = #future; let mut #signal = #glue::pin!(#signal);)
        }
        (_, Kind::Handle | Kind::Key | Kind::List | Kind::Text) => {
            quote_spanned!(span=> #call.#method(&(#expr));)
        }
        _ => quote_spanned!(span=> #call.#method(#expr);),
    }
}
