//! The code that starts a call: literal options in a `static`, then the expressions.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;

use crate::attribute::arguments::{Argument, Holding};
use crate::attribute::function::Function;
use crate::attribute::options::{Kind, Options, Setting, Value};
use crate::attribute::usage::{Usage, usage};
use crate::attribute::validate::BACKOFF;
use crate::runtime::{Runtime, generated, local};
use crate::tokens::{bare_type, find_word};

pub(super) fn code(options: &Options, function: &Function) -> TokenStream {
    let (root, glue, call) = (options.runtime.root(), options.runtime.glue(), local("call"));
    let literal = |setting| Some((is_a_setting(setting), literal(setting, &root, &glue)?));
    let (settings, names): (Vec<_>, Vec<_>) =
        options.settings.iter().filter_map(literal).partition(|it| it.0);
    let [settings, names] = [settings, names].map(|fields| fields.into_iter().map(|it| it.1));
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
    let per_call = (!per_call.is_empty()).then(|| quote!(per_call: &[#(#per_call),*],));
    let expressions = expressions.into_iter().map(|setting| expression(setting, &options.runtime));
    let is_timed = options.get("fallback").or(options.get("annotate_err")).is_some();
    let clock = is_timed.then(|| quote!(#call.start_clock();));
    let (converts, repeats, blocks) =
        (options.first_limit().is_some(), !options.single_attempt(), options.blocking);
    let [hedges, falls_back] = ["hedge_after", "fallback"].map(|key| options.get(key).is_some());
    let connections = (function.arguments.iter())
        .filter(|it| repeats && it.holding == Holding::Unique)
.filter(|it| usage(&function.body.to_token_stream(), &it.name) != Usage::Unused)
        .map(|Argument { name, cfgs, .. }| {
            quote!(#(#cfgs)* #glue::maybe_connection(&*#name).__limit_attempts(&mut #call);)
        });
    let faults = nameable(&function.output)
        .filter(|_| !converts)
        .map(|it| quote!(#glue::allow_faults!(#call, #it);));
    quote! {
        enum __Resilient {}
        static __RESILIENT_ANNOTATION: #glue::Annotation = #glue::Annotation::new(#glue::Attribute {
            marker: #glue::type_name::<__Resilient>,
            settings: #glue::Settings { #(#settings,)* ..#glue::Settings::UNSET },
            shape: #glue::Shape { converts: #converts, repeats: #repeats, blocks: #blocks, hedges: #hedges, falls_back: #falls_back },
            #(#names,)*
            #per_call
            ..#glue::Attribute::BARE
        });
        #glue::list_annotation!(__RESILIENT_ANNOTATION);
        let mut #call = __RESILIENT_ANNOTATION.call();
        #(#expressions)*
        #(#connections)*
        #clock
        #faults
    }
}

/// A `Result` with the function's error, unless that is left to inference. An `impl Trait` value is.
pub(super) fn nameable(output: &syn::Type) -> Option<syn::Type> {
    let is_inferred =
        |ty: &syn::Type| find_word(ty.to_token_stream(), &|word| word == "_").is_some();
    let mut output = bare_type(output).clone();
    if let (true, syn::Type::Path(path)) = (is_inferred(&output), &mut output) {
        // Any other alias may ask something of its argument.
        let is_a_result = path.path.segments.last()?.ident == "Result";
        if let syn::PathArguments::AngleBracketed(generics) =
            &mut path.path.segments.last_mut()?.arguments
        {
            let value =
                generics.args.iter_mut().find(|it| matches!(it, syn::GenericArgument::Type(_)));
            *value.filter(|_| is_a_result)? = syn::parse_quote!(());
        }
    }
    (!is_inferred(&output)).then_some(output)
}

/// Whether it is a field of the runtime's `Settings`.
fn is_a_setting(setting: &Setting) -> bool {
    converter(setting.kind).is_some()
}

/// The function that turns an expression into the value of such a field.
fn converter(kind: Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::Retries => "count",
        Kind::Backoff => "backoff",
        Kind::Delay => "delay",
        Kind::Hedge => "hedge",
        Kind::Timeout => "time_limit",
        Kind::Priority => "priority",
        Kind::Flag => "flag",
        _ => return None,
    })
}

fn literal(setting: &Setting, root: &TokenStream, glue: &TokenStream) -> Option<TokenStream> {
    let value = match (&setting.value, setting.kind) {
        (Value::Count(count), _) => quote!(#count),
        (Value::Backoff(variant), _) => quote!(#root::Backoff::#variant),
        (Value::Duration(duration), kind) => {
            let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
            let nanos = quote!(#glue::Nanos::new(#nanos));
            if kind == Kind::Hedge { quote!(#glue::Hedge::After(#nanos)) } else { nanos }
        }
        (Value::Priority(variant), _) => {
            let variant = Ident::new(variant, generated(setting.key.span()));
            quote!(#root::Priority::#variant)
        }
        (Value::Percentile, _) => quote!(#glue::Hedge::P95),
        (Value::Flag(flag), Kind::Budget) => quote!(#glue::Payer::enabled(#flag)),
        (Value::Name(name), Kind::Budget) => quote!(#glue::Payer::Budget(#name)),
        (Value::Flag(flag), _) => quote!(#flag),
        (Value::Name(name), _) => quote!(#name),
        (Value::Expression, _) => return None,
    };
    let field = Ident::new(&setting.key.to_string(), generated(setting.key.span()));
    Some(quote!(#field: #glue::Some(#value)))
}

fn expression(setting: &Setting, runtime: &Runtime) -> TokenStream {
    let (call, expr, span) = (local("call"), &setting.expr, generated(setting.expr.span()));
    let (glue, key) = (runtime.glue_at(expr.span()), Ident::new(&setting.key.to_string(), span));
    if let Some(converter) = converter(setting.kind).map(|name| Ident::new(name, span)) {
        return quote_spanned!(span=> #glue::settings(&mut #call).#key = #glue::#converter(#expr););
    }
    match (&setting.value, setting.kind) {
        (Value::Name(_), _) => quote!(__RESILIENT_ANNOTATION.apply_policy(&mut #call);),
        (_, Kind::Signal) => {
            let (pin, signal) = (runtime.glue(), local("signal"));
            let future = quote_spanned!(span=> #glue::signal(#expr));
            quote!(let #signal = #future; let mut #signal = #pin::pin!(#signal);)
        }
        (_, Kind::Key) => {
            quote_spanned!(span=> #glue::PerValue(#glue::PerShown(&(#expr))).__narrow(&mut #call);)
        }
        (_, Kind::Budget | Kind::Cost) => quote_spanned!(span=> #glue::#key(&mut #call, #expr);),
        _ => quote_spanned!(span=> #glue::#key(&mut #call, &(#expr));),
    }
}
