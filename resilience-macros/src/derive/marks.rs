//! Parses `#[transient(..)]` and `#[permanent(..)]`.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Expr, ExprLit, Lit, Member, Meta, Token};

use crate::errors::{Errors, fail, unknown};
use crate::runtime::Runtime;
use crate::tokens::bare_expr;

const KEYS: [&str; 8] = [
    "delegate",
    "when",
    "retry_after",
    "no_effect",
    "over_quota",
    "already_retried",
    "breaker",
    "crate",
];
/// The keys that take no value, and state a fact.
pub(super) const FLAGS: [&str; 3] = ["no_effect", "over_quota", "already_retried"];
const OUTCOMES: [&str; 3] = ["success", "failure", "ignore"];

/// What the attributes on a type or a variant say.
#[derive(Default)]
pub(super) struct Marks {
    /// `None` where unmarked.
    pub(super) transient: Option<bool>,
    /// The keys given, but for `crate`.
    pub(super) keys: Vec<Ident>,
    /// The field in `delegate = field`.
    pub(super) delegate: Option<Member>,
    pub(super) when: Option<Expr>,
    pub(super) retry_after: Option<Expr>,
    /// The variant of `Outcome`.
    pub(super) breaker: Option<Ident>,
    pub(super) runtime: Option<(Ident, Runtime)>,
}

pub(super) fn is_mark(attribute: &&Attribute) -> bool {
    attribute.path().is_ident("transient") || attribute.path().is_ident("permanent")
}

impl Marks {
    pub(super) fn parse(attributes: &[Attribute], errors: &mut Errors) -> Self {
        let mut marks = Self::default();
        for attribute in attributes.iter().filter(is_mark) {
            errors.keep(marks.add(attribute));
        }
        marks
    }

    pub(super) fn key(&self, name: &str) -> Option<&Ident> {
        self.keys.iter().find(|key| *key == name)
    }

    fn add(&mut self, attribute: &Attribute) -> syn::Result<()> {
        let transient = attribute.path().is_ident("transient");
        let before = (self.keys.len(), self.runtime.is_some());
        match &attribute.meta {
            Meta::Path(_) => {}
            Meta::List(_) => attribute.parse_nested_meta(|meta| self.add_key(&meta, transient))?,
            Meta::NameValue(_) => {
                return fail(
                    attribute,
                    "write `#[transient]`, `#[permanent]` or `#[transient(when = condition)]`",
                );
            }
        }
        // `#[transient(crate = ..)]` by itself says nothing about the error.
        if before.0 == self.keys.len() && before.1 != self.runtime.is_some() {
            return Ok(());
        }
        match self.transient.replace(transient) {
            None => Ok(()),
            Some(earlier) if earlier == transient => {
                fail(attribute, "this is marked twice; merge the two attributes")
            }
            Some(_) => {
                fail(attribute, "this cannot be both `#[transient]` and `#[permanent]`; keep one")
            }
        }
    }

    fn add_key(&mut self, meta: &ParseNestedMeta<'_>, transient: bool) -> syn::Result<()> {
        let name = meta.path.to_token_stream().to_string();
        let Some(key) = meta.path.get_ident().filter(|_| KEYS.contains(&&*name)) else {
            return fail(&meta.path, unknown("option", &name, &KEYS));
        };
        if self.key(&name).is_some() || name == "crate" && self.runtime.is_some() {
            return fail(key, format!("`{key}` is given twice; keep one"));
        }
        if !transient && name != "breaker" {
            return fail(
                key,
                format!(
                    "`#[permanent]` takes only `breaker`; use `#[transient({key} ..)]` instead"
                ),
            );
        }
        let value: Option<Expr> =
            meta.input.peek(Token![=]).then(|| meta.value()?.parse()).transpose()?;
        match (&*name, value) {
            (word, None) if word == "delegate" || FLAGS.contains(&word) => {}
            ("delegate", Some(value)) => {
                let message = "`delegate` takes a field's name or position, such as `delegate = cause` or `delegate = 0`";
                let member = syn::parse2(value.to_token_stream());
                self.delegate = Some(member.or_else(|_| fail(value, message))?);
            }
            (word, Some(value)) if FLAGS.contains(&word) => {
                return fail(value, format!("`{key}` takes no value; write just `{key}`"));
            }
            (_, None) => return fail(key, format!("`{key}` needs a value: write `{key} = ...`")),
            ("crate", Some(value)) => {
                self.runtime = Some((key.clone(), Runtime::parse(bare_expr(&value))?));
                return Ok(());
            }
            ("breaker", Some(value)) => self.breaker = Some(outcome(bare_expr(&value))?),
            (_, Some(Expr::Lit(ExprLit { lit, .. }))) if !matches!(lit, Lit::Bool(_)) => {
                let example =
                    if name == "when" { "*status >= 500" } else { "Duration::from_secs(1)" };
                return fail(
                    lit,
                    format!(
                        "`{key}` needs an expression without quotes, such as `{key} = {example}`"
                    ),
                );
            }
            ("when", value) => self.when = value,
            (_, value) => self.retry_after = value,
        }
        self.keys.push(key.clone());
        Ok(())
    }
}

fn outcome(value: &Expr) -> syn::Result<Ident> {
    let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = value else {
        return fail(value, "`breaker` needs \"success\", \"failure\" or \"ignore\", in quotes");
    };
    let name = text.value();
    if !OUTCOMES.contains(&&*name) {
        return fail(text, unknown("outcome", &name, &OUTCOMES));
    }
    Ok(Ident::new(&(name[..1].to_uppercase() + &name[1..]), proc_macro2::Span::call_site()))
}
