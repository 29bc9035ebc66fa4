//! `#[derive(Transient)]`.

mod arm;
mod delegate;
mod expand;
mod lifetimes;
mod marks;
mod model;

use proc_macro2::TokenStream;
use syn::DeriveInput;

use self::model::Model;
use crate::errors::Errors;

pub(crate) fn expand(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let model = Model::new(input, &mut errors);
    match errors.finish() {
        Ok(()) => expand::implementation(&model),
        // With a stub, the mistake is not followed by "does not implement `Transient`".
        Err(error) => [error.into_compile_error(), expand::stub(&model)].into_iter().collect(),
    }
}
