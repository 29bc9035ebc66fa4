//! Writes the verdict of one case, as an arm of the `match`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::delegate::Delegate;
use super::marks::FLAGS;
use super::model::{Case, Delegation};
use crate::runtime::{Runtime, generated, local};
use crate::tokens::find_word;

pub(super) struct Arm<'a> {
    pub(super) case: &'a Case<'a>,
    pub(super) runtime: &'a Runtime,
}

impl Arm<'_> {
    /// The case's own keys override its delegate's answers.
    pub(super) fn tokens(&self) -> TokenStream {
        let (root, glue, marks) = (self.runtime.root(), self.runtime.glue(), &self.case.marks);
        let (pattern, start) = (self.pattern(), self.start());
        let when = marks.when.iter().map(|when| self.evaluate("condition", when));
        let hint = marks.retry_after.iter().map(|hint| self.evaluate("hint", hint));
        let flags = marks.keys.iter().filter(|key| FLAGS.iter().any(|flag| key == &flag));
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
            Delegation::To(Delegate { position, ty, optional }) => {
                let place = ty.span();
                let (root, span, mut field) =
                    (self.runtime.root_at(place), generated(place), Self::field(position));
                field.set_span(span);
                let theirs = quote_spanned!(span=> #root::Transient::verdict(#field));
                if !optional {
                    return theirs;
                }
                quote!(match #field {
                    #glue::Some(#field) => #theirs,
                    #glue::None => #glue::Draft::absent(#label),
                })
            }
            Delegation::IfLibraryError(position) => {
                let field = Self::field(position);
                let vouch = self.case.marks.transient.map(|_| quote!(.map(#glue::Draft::vouched)));
                quote!({
                    use #glue::{LibraryField as _, OtherField as _};
                    (&#glue::Probe::of(#field)).__library(#field) #vouch .unwrap_or(#own)
                })
            }
        }
    }
}
