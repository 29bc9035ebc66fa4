//! How generated code names the runtime crate and its own locals.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprLit, Lit, Path};

use crate::errors::fail;

/// The path of the runtime crate, from the `crate` option.
#[derive(Default)]
pub(crate) struct Runtime(Option<Path>);

impl Runtime {
    pub(crate) fn parse(value: &Expr) -> syn::Result<Self> {
        match value {
            Expr::Path(path) => Ok(Self(Some(path.path.clone()))),
            Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Ok(Self(Some(text.parse()?))),
            _ => fail(
                value,
                "`crate` needs the path of the runtime crate, such as `crate = ::my_resilience`",
            ),
        }
    }

    pub(crate) fn root(&self) -> TokenStream {
        self.0.as_ref().map_or_else(|| quote!(::resilience_core), Path::to_token_stream)
    }

    pub(crate) fn glue(&self) -> TokenStream {
        let root = self.root();
        quote!(#root::__private)
    }

    /// The same path, placed so that an error about it points at `place`.
    pub(crate) fn root_at(&self, place: Span) -> TokenStream {
        let relocated = self.root().into_iter().map(|mut token| {
            token.set_span(token.span().located_at(place));
            token
        });
        relocated.collect()
    }

    /// A path that the compiler takes for the user's own token at `place`, as it must to offer a
    /// fix for an expression that starts there.
    pub(crate) fn glue_as_written_at(&self, place: Span) -> TokenStream {
        let root = self.0.as_ref().map(|_| self.root_at(place));
        let root = root.unwrap_or_else(|| quote_spanned!(place=> ::resilience_core));
        quote_spanned!(place=> #root::__private)
    }

    pub(crate) fn glue_at(&self, place: Span) -> TokenStream {
        let root = self.root_at(place);
        quote_spanned!(generated(place)=> #root::__private)
    }
}

/// A span that errors report at `place`, but that lints know as generated.
pub(crate) fn generated(place: Span) -> Span {
    Span::mixed_site().located_at(place)
}

/// A local that user code cannot see or shadow.
pub(crate) fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}
