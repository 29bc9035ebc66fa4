//! The code that keeps the arguments from one attempt to the next.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};

use super::used_up;
use crate::attribute::arguments::{Argument, Holding};
use crate::attribute::closure::is_stateful;
use crate::attribute::function::Function;
use crate::attribute::options::Options;
use crate::attribute::usage::{Usage, usage};
use crate::runtime::{Runtime, generated, local};
use crate::tokens::find_word;

/// What an async block starts with, so that it captures each argument uniquely. Code that
/// only reads would capture by `&`, and the future would need `Sync` to be `Send`.
#[derive(Default)]
pub(super) struct Captures {
    /// Never runs. It decides how a variable is captured, yet needs no `mut` on it.
    pub(super) dead: TokenStream,
    pub(super) live: TokenStream,
}

impl Captures {
    /// `last_use` says which arguments nothing needs after `code`.
    pub(super) fn of(
        arguments: &[Argument],
        code: &TokenStream,
        last_use: impl Fn(&Argument) -> bool,
    ) -> Self {
        let mut captures = Self::default();
        for argument in
            arguments.iter().filter(|argument| usage(code, &argument.name) != Usage::Unused)
        {
            let Argument { name, cfgs, .. } = argument;
            let (list, statement) = match argument.holding {
                Holding::Shared => continue,
                _ if last_use(argument) => (&mut captures.dead, quote!(let _ = { #name };)),
                Holding::Owned => (&mut captures.dead, quote!(let _ = &mut #name;)),
                Holding::Unique if argument.is_self() || argument.declared_mut => {
                    (&mut captures.dead, quote!(let _ = &mut *#name;))
                }
                // A fresh borrow, which the body may pass on by value.
                Holding::Unique => {
                    captures.live.extend(rebind(argument, quote!(), quote!(&mut *#name)));
                    continue;
                }
            };
            list.extend(quote!(#(#cfgs)* #statement));
        }
        captures
    }
}

/// Binds an argument's name again. The name is the user's token, so lints would blame the user.
/// It is used at once, since an `allow` fails in a crate that forbids `unused_variables`.
fn rebind(argument: &Argument, mutability: TokenStream, value: TokenStream) -> TokenStream {
    let Argument { name, cfgs, excused, .. } = argument;
    quote! {
        #(#cfgs)*
        #(#[allow(#excused)])*
        #[allow(clippy::shadow_reuse, clippy::shadow_same, clippy::shadow_unrelated)]
        let #mutability #name = #value;
        #(#cfgs)*
        let _ = &#mutability #name;
    }
}

/// A `Spare` if the argument is `Clone`, or else a `NoSpare`.
fn spare_of(argument: &Argument, runtime: &Runtime) -> TokenStream {
    let (name, glue) = (&argument.name, runtime.glue());
    quote_spanned! {generated(name.span())=> {
        use #glue::{Cloned as _, Lent as _};
        (&#glue::Probe::of(&#name)).__spare(&#name)
    }}
}

/// Whether it is, by its names, a request that the body sends or a transaction that the body ends.
fn is_spent(argument: &Argument, body: &TokenStream) -> bool {
    let mentions = |words: &[&str]| {
        find_word(body.clone(), &|word| words.iter().any(|it| word == it)).is_some()
    };
    match argument.type_name().as_str() {
        "RequestBuilder" => mentions(&["send", "send_checked"]) && !mentions(&["try_clone"]),
        "Transaction" => mentions(&["commit", "rollback"]),
        _ => false,
    }
}

/// Fails to compile unless the argument is `Clone`. The borrow checker's own error would give no fix.
fn reusable(argument: &Argument, runtime: &Runtime) -> TokenStream {
    let (Argument { name, cfgs, .. }, spare) = (argument, spare_of(argument, runtime));
    let glue = runtime.glue_at(name.span());
    quote_spanned!(generated(name.span())=> #(#cfgs)* #glue::reusable(|| #spare);)
}

/// The statements for each point of the loop.
///
/// An argument that is not `mut` rests in a hidden slot between attempts, and is bound anew
/// for each. So the body still cannot change it, as it could if the binding were made `mut`.
#[derive(Default)]
pub(super) struct Keeping {
    pub(super) before_loop: TokenStream,
    pub(super) before_attempt: TokenStream,
    pub(super) captures: Captures,
    pub(super) restore: TokenStream,
    /// After the hooks, before the loop turns or breaks.
    pub(super) stow: TokenStream,
    pub(super) after_loop: TokenStream,
    pub(super) assigns_self: bool,
}

impl Keeping {
    pub(super) fn new(function: &Function, options: &Options, hooks: &TokenStream) -> Self {
        let (body, single) = (function.body.to_token_stream(), options.single_attempt());
        let checks = used_up::checks(function, options);
        if options.get("hedge_after").is_some() {
            let mut keeping = Self::shared(function, &body, &options.runtime);
            keeping.before_loop.extend(checks);
            return keeping;
        }
        let last_use =
            |argument: &Argument| single && usage(hooks, &argument.name) == Usage::Unused;
        let mut keeping = Self {
            before_loop: checks,
            captures: Captures::of(&function.arguments, &body, last_use),
            ..Self::default()
        };
        for (index, argument) in function.arguments.iter().enumerate() {
            // It stays where it is, and each attempt borrows it.
            if !single && is_stateful(argument, function) {
                continue;
            }
            let usage = usage(&body, &argument.name);
            let changes_end_with_attempt = argument.declared_mut && (!single || last_use(argument));
            if usage != Usage::Unused && argument.may_borrow && changes_end_with_attempt {
                keeping.give_own_variable(argument);
            }
            if !single && usage == Usage::MayConsume && is_spent(argument, &body) {
                keeping.before_loop.extend(reusable(argument, &options.runtime));
            }
            match usage {
                Usage::Unused => {}
                _ if single => {}
                _ if argument.declared_mut => {
                    keeping.insist_on_clone(index, argument, &options.runtime)
                }
                Usage::MayConsume if argument.holding == Holding::Owned => {
                    keeping.clone_if_possible(index, argument, &options.runtime);
                }
                _ => {}
            }
        }
        keeping
    }

    /// Attempts that run at once borrow the arguments, and each clones those that it may use up.
    fn shared(function: &Function, body: &TokenStream, runtime: &Runtime) -> Self {
        let mut keeping = Self::default();
        for argument in function.arguments.iter().filter(|argument| !argument.is_self()) {
            let (Argument { name, cfgs, .. }, span) = (argument, generated(argument.name.span()));
            let glue = runtime.glue_at(name.span());
            match usage(body, name) {
                Usage::Unused => {}
                _ if argument.declared_mut => {
                    let clone = spare_of(argument, runtime);
                    let clone = quote_spanned!(span=> #glue::restorable(#clone));
                    keeping.before_loop.extend(quote!(#(#cfgs)* let _ = &mut #name;));
                    keeping.captures.live.extend(rebind(argument, quote!(mut), clone));
                }
                Usage::MayConsume if argument.holding == Holding::Owned => {
                    let share = quote_spanned! {span=> {
                        use #glue::{AllBorrowIt as _, EachGetsOne as _};
                        (&#glue::Probe::of(&#name)).__share(&#name)
                    }};
                    keeping.captures.live.extend(rebind(argument, quote!(), share));
                }
                _ => {}
            }
        }
        keeping
    }

    /// A variable inside the attempt can borrow from the body's locals, as one outside cannot.
    fn give_own_variable(&mut self, argument: &Argument) {
        let Argument { name, cfgs, .. } = argument;
        self.before_loop.extend(quote!(#(#cfgs)* let _ = &mut #name;));
        self.captures.live.extend(rebind(argument, quote!(mut), name.to_token_stream()));
    }

    fn insist_on_clone(&mut self, index: usize, argument: &Argument, runtime: &Runtime) {
        let (Argument { name, cfgs, .. }, spare) = (argument, local(&format!("spare{index}")));
        let glue = runtime.glue_at(name.span());
        let clone = spare_of(argument, runtime);
        let clone = quote_spanned!(generated(name.span())=> #glue::restorable(#clone));
        self.before_attempt.extend(quote!(#(#cfgs)* let #spare = #clone;));
        self.restore.extend(quote!(#(#cfgs)* { #name = #spare; }));
    }

    fn clone_if_possible(&mut self, index: usize, argument: &Argument, runtime: &Runtime) {
        let (Argument { name, cfgs, .. }, glue) = (argument, runtime.glue());
        let [spare, slot, clone] =
            ["spare", "slot", "clone"].map(|role| local(&format!("{role}{index}")));
        let cfgs = quote!(#(#cfgs)*);
        if argument.is_self() {
            self.assigns_self = true;
            self.restore.extend(quote! {
                match #spare.take() {
                    #glue::Some(#clone) => #name = #clone,
                    #glue::None => #spare.lent(),
                }
            });
        } else {
            self.before_loop.extend(quote!(#cfgs let mut #slot = #name;));
            self.before_attempt.extend(rebind(argument, quote!(), slot.to_token_stream()));
            let restored = quote! {
                match #spare.take() {
                    #glue::Some(#clone) => #clone,
                    #[allow(unreachable_code)]
                    #glue::None => { #spare.lent(); #name }
                }
            };
            self.restore.extend(rebind(argument, quote!(), restored));
            self.stow.extend(quote!(#cfgs { #slot = #name; }));
            self.after_loop.extend(rebind(argument, quote!(), slot.to_token_stream()));
        }
        let value = spare_of(argument, runtime);
        self.before_attempt.extend(quote!(#cfgs let mut #spare = #value;));
    }
}
