//! The derived type as a list of cases, checked for marks that make no sense where they stand.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Attribute, Data, DeriveInput, Fields};

use super::delegate::{Delegate, implied};
use super::marks::{Marks, is_mark};
use crate::errors::Errors;
use crate::runtime::Runtime;

pub(super) enum Delegation<'a> {
    None,
    /// The author wrote `delegate`.
    To(Delegate<'a>),
    /// The case has no mark, and this field is its source, by an attribute or only by its name.
    Source {
        field: Delegate<'a>,
        is_declared: bool,
    },
    /// To the field at this position, if its type turns out to be the library's error.
    IfLibraryError(usize),
}

/// A variant, or the whole of a struct.
pub(super) struct Case<'a> {
    pub(super) path: TokenStream,
    pub(super) name: &'a Ident,
    pub(super) fields: &'a Fields,
    pub(super) marks: Marks,
    pub(super) transient: bool,
    pub(super) delegation: Delegation<'a>,
}

pub(super) struct Model<'a> {
    pub(super) input: &'a DeriveInput,
    pub(super) runtime: Runtime,
    pub(super) cases: Vec<Case<'a>>,
}

impl<'a> Model<'a> {
    pub(super) fn new(input: &'a DeriveInput, errors: &mut Errors) -> Self {
        let mut marks = Marks::parse(&input.attrs, errors);
        let runtime = marks.runtime.take().map(|(_, runtime)| runtime).unwrap_or_default();
        let cases = match &input.data {
            Data::Struct(data) => {
                vec![Case::new(
                    quote!(Self),
                    &input.ident,
                    &input.attrs,
                    &data.fields,
                    marks,
                    None,
                    errors,
                )]
            }
            Data::Enum(data) => {
                if let Some(key) = marks.keys.first() {
                    errors.at(key, format!("`{key}` describes one variant; move it there"));
                }
                let default = marks.transient;
                let cases = data.variants.iter().map(|variant| {
                    let (name, marks) = (&variant.ident, Marks::parse(&variant.attrs, errors));
                    Case::new(
                        quote!(Self::#name),
                        name,
                        &variant.attrs,
                        &variant.fields,
                        marks,
                        default,
                        errors,
                    )
                });
                cases.collect()
            }
            Data::Union(data) => {
                errors.at(data.union_token, "`Transient` cannot be derived for a union; use an enum, or implement it by hand");
                Vec::new()
            }
        };
        Self { input, runtime, cases }
    }
}

impl<'a> Case<'a> {
    fn new(
        path: TokenStream,
        name: &'a Ident,
        attributes: &[Attribute],
        fields: &'a Fields,
        marks: Marks,
        default: Option<bool>,
        errors: &mut Errors,
    ) -> Self {
        if let Some((key, _)) = &marks.runtime {
            errors.at(key, "`crate` goes on the type, not on a variant");
        }
        for attribute in fields.iter().flat_map(|field| &field.attrs).filter(is_mark) {
            errors.at(attribute, "this goes on a variant or on the type, not on a field");
        }
        let mark = marks.transient.or(default);
        let delegation = match marks.key("delegate") {
            Some(key) => {
                let delegate = Delegate::find(key, marks.delegate.as_ref(), fields);
                errors.keep(delegate).map_or(Delegation::None, Delegation::To)
            }
            None if marks.transient == Some(false) => Delegation::None,
            None => match Delegate::source(attributes, fields).filter(|_| mark.is_none()) {
                Some((field, is_declared)) => Delegation::Source { field, is_declared },
                None => implied(fields).map_or(Delegation::None, Delegation::IfLibraryError),
            },
        };
        let transient = mark.unwrap_or(false);
        Self { path, name, fields, marks, transient, delegation }
    }
}
