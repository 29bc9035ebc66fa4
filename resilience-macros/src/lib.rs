//! The macros of `resilience-core`. Depend on that crate, which re-exports and documents them.
//!
//! Each macro parses, validates, then expands in a step that cannot fail. The generated code
//! is glue: every policy decision is made in the runtime.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod attribute;
mod derive;
mod duration;
mod errors;
mod guide;
mod linked;
mod runtime;
mod tokens;

use proc_macro::TokenStream;

#[allow(missing_docs, reason = "documented at the re-export")]
#[proc_macro_attribute]
pub fn resilient(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(options.into(), item.into()).into()
}

#[allow(missing_docs, reason = "documented at the re-export")]
#[proc_macro_derive(Transient, attributes(transient, permanent))]
pub fn derive_transient(input: TokenStream) -> TokenStream {
    derive::expand(&syn::parse_macro_input!(input)).into()
}

/// The text of a file in `docs`, for the `guide` module of `resilience-core`. Not public API.
#[doc(hidden)]
#[proc_macro]
pub fn guide_page(file: TokenStream) -> TokenStream {
    guide::expand(&syn::parse_macro_input!(file)).into()
}

/// This crate's parser of durations, as a module of `resilience-core`. Not public API.
#[doc(hidden)]
#[proc_macro]
pub fn duration_module(_: TokenStream) -> TokenStream {
    let module = concat!("pub(crate) mod duration {", include_str!("duration.rs"), "}");
    module.parse().expect("this crate has compiled the same text")
}

/// Declares a link-time list in `resilience-core`. Not public API.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn link_time_list(_: TokenStream, item: TokenStream) -> TokenStream {
    linked::expand(item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
