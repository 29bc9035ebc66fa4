//! Writes the verdict of one case, as an arm of the `match`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Expr};

use super::delegate::Delegate;
use super::lifetimes::{goes_by_own_bounds, is_static};
use super::marks::FLAGS;
use super::model::{Case, Delegation};
use crate::runtime::{Runtime, generated, local};
use crate::tokens::find_word;

pub(super) struct Arm<'a> {
    pub(super) case: &'a Case<'a>,
    pub(super) input: &'a DeriveInput,
    pub(super) runtime: &'a Runtime,
}

impl Arm<'_> {
    /// The case's own keys override its delegate's answers.
    pub(super) fn tokens(&self) -> TokenStream {
        let (root, glue, marks) = (self.runtime.root(), self.runtime.glue(), &self.case.marks);
        let (pattern, start) = (self.pattern(), self.start());
        let when = marks.when.iter().map(|when| self.evaluate("condition", when));
        let hint = marks.retry_after.iter().map(|hint| self.evaluate("hint", hint));
        let flags = marks.keys.iter().filter(|key| FLAGS.iter().any(|flag| key == flag));
        let breaker = marks.breaker.iter();
        quote! {
            #pattern => #glue::Draft(#start)
                #(.when(#when))* #(.retry_after(#hint))* #(.#flags())*
                #(.breaker(#root::Outcome::#breaker))* .0,
        }
    }

    fn field(position: usize) -> Ident {
        local(&format!("field{position}"))
    }

    fn pattern(&self) -> TokenStream {
        let path = &self.case.path;
        let fields = self.case.fields.members().enumerate().map(|(position, member)| {
            let field = Self::field(position);
            quote!(#member: ref #field)
        });
        quote!(#path { #(#fields),* })
    }

    /// A user's expression through `wrapper`, with the fields that it names in scope.
    fn evaluate(&self, wrapper: &str, expr: &Expr) -> TokenStream {
        let bindings = self.case.fields.iter().enumerate().filter_map(|(position, field)| {
            let name =
                field.ident.as_ref().map_or_else(|| format!("_{position}"), Ident::to_string);
            // The user's own token has the hygiene that the expression needs.
            let name = find_word(expr.to_token_stream(), &|word| *word == name)?;
            let field = Self::field(position);
            // With `ref`, lints take the pattern for generated. An `allow` could be forbidden.
            Some(quote!(let ref #name = *#field; let _ = #name;))
        });
        let (glue, wrapper) =
            (self.runtime.glue_at(expr.span()), Ident::new(wrapper, generated(expr.span())));
        let call = quote_spanned!(generated(expr.span())=> #glue::#wrapper(#expr));
        quote!({ #(#bindings)* #call })
    }

    /// The verdict before any key is applied.
    fn start(&self) -> TokenStream {
        let (glue, label) = (self.runtime.glue(), self.case.name.unraw().to_string());
        let own = if self.case.transient { quote!(transient) } else { quote!(permanent) };
        let own = quote!(#glue::Draft::#own(#label));
        match self.case.delegation {
            Delegation::None => own,
            Delegation::To(field) => self.if_present(field, &self.delegated(field)),
            Delegation::Source { field, is_declared } => {
                self.if_present(field, &self.source(field, is_declared, own))
            }
            Delegation::IfLibraryError(position) => {
                let field = Self::field(position);
                let vouch = self.case.marks.transient.map(|_| quote!(.map(#glue::Draft::vouched)));
                quote!({
                    use #glue::AskLibrary as _;
                    (&&#glue::Field(#field)).__library() #vouch .unwrap_or(#own)
                })
            }
        }
    }

    fn if_present(&self, delegate: Delegate<'_>, verdict: &TokenStream) -> TokenStream {
        if !delegate.optional {
            return verdict.clone();
        }
        let (glue, field) = (self.runtime.glue(), Self::field(delegate.position));
        let label = self.case.name.unraw().to_string();
        quote!(match #field {
            #glue::Some(#field) => #verdict,
            #glue::None => #glue::Draft::absent(#label),
        })
    }

    /// A field that cannot be asked is a compile error, at its type.
    fn delegated(&self, Delegate { position, ty, .. }: Delegate<'_>) -> TokenStream {
        let (span, mut field) = (generated(ty.span()), Self::field(position));
        field.set_span(span);
        if is_static(ty, &self.input.generics) {
            let asked = self.ask(&field);
            return quote_spanned!(span=> #asked.required());
        }
        let root = self.runtime.root_at(ty.span());
        quote_spanned!(span=> #root::Transient::verdict(#field))
    }

    /// A field that cannot be asked is unrecognised, unless it is plainly no error.
    fn source(&self, source: Delegate<'_>, is_declared: bool, own: TokenStream) -> TokenStream {
        let (glue, field, ty) = (self.runtime.glue(), Self::field(source.position), source.ty);
        let is_parameter =
            |word: &Ident| self.input.generics.type_params().any(|one| one.ident == *word);
        let is_error = is_declared || find_word(ty.to_token_stream(), &is_parameter).is_some();
        let otherwise = if is_error { quote!(#glue::Draft::unrecognised()) } else { own };
        if is_static(ty, &self.input.generics) {
            let asked = self.ask(&field);
            quote!(#asked.or(#otherwise))
        } else if goes_by_own_bounds(ty, self.input) {
            quote!({
                use #glue::AskTransient as _;
                (&&#glue::Field(#field)).__transient().unwrap_or(#otherwise)
            })
        } else {
            otherwise
        }
    }

    fn ask(&self, field: &Ident) -> TokenStream {
        let glue = self.runtime.glue();
        quote_spanned!(field.span()=> ({
            use #glue::AskField as _;
            (&&&&#glue::Field(#field)).__ask()
        }))
    }
}
