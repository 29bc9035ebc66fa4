//! Writes the `Transient` impl: one `match` over the cases gives the verdict, and that gives the rest.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, Data, DeriveInput, Generics, parse_quote};

use super::arm::Arm;
use super::delegate::Delegate;
use super::lifetimes::is_static;
use super::model::{Delegation, Model};
use crate::tokens::find_word;

pub(super) fn stub(model: &Model<'_>) -> TokenStream {
    let (root, name) = (model.runtime.root(), &model.input.ident);
    let (generics, arguments, bounds) = model.input.generics.split_for_impl();
    quote! {
        impl #generics #root::Transient for #name #arguments #bounds {
            fn is_transient(&self) -> bool { false }
        }
    }
}

pub(super) fn implementation(model: &Model<'_>) -> TokenStream {
    let (root, glue) = (model.runtime.root(), model.runtime.glue());
    // Generated code may name a deprecated type without a warning.
    let mut name = model.input.ident.clone();
    name.set_span(Span::call_site().located_at(name.span()));
    let bounded = bounded_generics(model);
    let (generics, arguments, bounds) = bounded.split_for_impl();
    let arms = model
        .cases
        .iter()
        .map(|case| Arm { case, input: model.input, runtime: &model.runtime }.tokens());
    let answers = [
        ("is_transient", quote!(bool)),
        ("retry_after", quote!(#glue::Option<#glue::Duration>)),
        ("had_no_effect", quote!(bool)),
        ("already_retried", quote!(bool)),
        ("is_over_quota", quote!(bool)),
        ("breaker_outcome", quote!(#root::Outcome)),
        ("label", quote!(&'static str)),
    ];
    let answers = answers.map(|(method, output)| {
        let method = Ident::new(method, Span::call_site());
        quote!(fn #method(&self) -> #output { #root::Transient::verdict(self).#method() })
    });
    let text = may_probe_display(model.input).then(|| {
        quote! {
            fn __text(&self) -> #glue::Option<#glue::String> {
                use #glue::{Unworded as _, Worded as _};
                (&#glue::Probe::<Self>::NEW).__words(self)
            }
        }
    });
    let listing = model.input.generics.params.is_empty().then(|| {
        quote!(#glue::list_error!(#glue::Known {
            in_chain: |link| {
                use #glue::{Chained as _, Unchained as _};
                (&#glue::Probe::<#name>::NEW).__in_chain(link)
            },
            as_any: #glue::downcast::<#name>,
        });)
    });
    quote! {
        #[automatically_derived]
        impl #generics #root::Transient for #name #arguments #bounds {
            fn verdict(&self) -> #root::Verdict { match *self { #(#arms)* } }
            #(#answers)*
            #text
        }
        #listing
    }
}

/// Adds `Transient` for each delegate whose type depends on a parameter.
fn bounded_generics(model: &Model<'_>) -> Generics {
    let (root, input) = (model.runtime.root(), model.input);
    let mut generics = input.generics.clone();
    for case in &model.cases {
        let Delegation::To(Delegate { ty, .. }) = case.delegation else { continue };
        let is_parameter =
            |word: &Ident| input.generics.type_params().any(|parameter| parameter.ident == *word);
        let is_recursive = |word: &Ident| *word == input.ident || word == "Self";
        if find_word(ty.to_token_stream(), &is_parameter).is_some()
            && find_word(ty.to_token_stream(), &is_recursive).is_none()
        {
            generics.make_where_clause().predicates.push(parse_quote!(#ty: #root::Transient));
        }
    }
    generics
}

/// Whether no `Display` that the probe finds can ask for a lifetime that the type lacks. The one
/// that thiserror writes never does.
fn may_probe_display(input: &DeriveInput) -> bool {
    let has_message = |attrs: &[Attribute]| attrs.iter().any(|a| a.path().is_ident("error"));
    is_static(&parse_quote!(Self), &input.generics)
        || has_message(&input.attrs)
        || matches!(&input.data, Data::Enum(data) if data.variants.iter().any(|v| has_message(&v.attrs)))
}
