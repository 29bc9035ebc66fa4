//! What generated code calls. Not public API: it changes with the macro crate, whose exact
//! version this crate pins.

mod annotation;
mod arguments;
mod awaits;
mod blocking;
mod classify;
mod derive;
mod endpoints;
mod expressions;
#[cfg(feature = "test-util")]
mod fault_probes;
mod faults;
mod fields;
mod futures;
mod hedging;
mod hooks;
mod in_transaction;
mod keeping;
mod listing;
mod register;
mod stopping;
mod used_up;

pub use std::any::type_name;
pub use std::option::Option::{self, None, Some};
pub use std::pin::pin;
pub use std::result::Result::{Err, Ok};
pub use std::string::String;
pub use std::time::Duration;

#[cfg(feature = "discovery")]
pub use linkme;

pub use self::annotation::Annotation;
pub use self::arguments::*;
pub use self::awaits::*;
pub use self::blocking::*;
pub use self::classify::*;
pub use self::derive::*;
pub use self::endpoints::*;
pub use self::expressions::*;
#[cfg(feature = "test-util")]
pub use self::fault_probes::*;
pub use self::fields::*;
pub use self::futures::*;
pub use self::hedging::*;
pub use self::hooks::*;
pub use self::in_transaction::maybe_connection;
pub use self::keeping::*;
pub use self::register::*;
pub use self::stopping::*;
pub use self::used_up::{Fine, not_a_sender, not_a_stream, not_drained};
pub use crate::__allow_faults as allow_faults;
pub use crate::__list_annotation as list_annotation;
pub use crate::__list_error as list_error;
pub use crate::__list_registered as list_registered;
pub use crate::__unasked_conversion as unasked_conversion;
pub use crate::base::time::Nanos;
pub use crate::call::Call;
pub use crate::call::blocking::wait_for_token as block_for_token;
pub use crate::call::halt::Next;
#[cfg(feature = "discovery")]
pub use crate::classify::erased::RESILIENCE_KNOWN_ERRORS;
pub use crate::classify::erased::{Known, downcast};
pub use crate::options::attribute::Attribute;
#[cfg(feature = "discovery")]
pub use crate::options::linked::RESILIENCE_ANNOTATIONS;
pub use crate::options::settings::Settings;
pub use crate::options::shape::Shape;
pub use crate::options::written::Payer;

/// Stands for a value in code that never runs.
pub fn never<T>() -> T {
    unreachable!()
}
