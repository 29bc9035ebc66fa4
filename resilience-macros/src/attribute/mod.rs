//! `#[resilient]`.

mod arguments;
mod blocking;
mod closure;
mod expand;
mod function;
mod hedge;
mod literal;
mod options;
mod receiver;
mod returned;
mod usage;
mod validate;
mod wear;
mod wrappers;

use proc_macro2::TokenStream;
use quote::quote;

use self::function::Function;
use self::options::Options;
use crate::errors::Errors;

pub(crate) fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    // After a mistake the function is still emitted, so that its callers and the editor go on working.
    try_expand(options, item.clone()).unwrap_or_else(|error| {
        let error = error.into_compile_error();
        // What only the options used must not be reported as unused.
        quote!(#[allow(unused_variables)] #item #error)
    })
}

fn try_expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let mut errors = Errors::default();
    let function = Function::parse(item, &options)?;
    let options = Options::parse(options, function.renamed_self.as_ref())?;
    validate::options(&options, &mut errors);
    hedge::check(&function, &options, &mut errors);
    validate::output(&function.output, &mut errors);
    errors.finish()?;
    Ok(expand::function(function, &options))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_that_is_not_used_generates_no_code() {
        let words = [
            "ask",
            "retries_value",
            "notify",
            "fallback",
            "convert",
            "__narrow",
            "apply_policy",
            "per_call",
        ];
        let used = |options| {
            let function = quote!(
                async fn get(&self, host: &str) -> Result<u8, E> {
                    Ok(1)
                }
            );
            let code = try_expand(options, function).unwrap();
            words.map(|word| {
                crate::tokens::find_word(code.clone(), &|ident| ident == word).is_some()
            })
        };
        assert_eq!(used(quote!(retries = 3, timeout = "1s", breaker = "a")), [false; 8]);
        let all = quote!(
            retry_ok_if = f,
            on_retry = f,
            fallback = f,
            into_error = f,
            per = host,
            policy = "a"
        );
        assert_eq!(used(all), [true; 8]);
    }
}
