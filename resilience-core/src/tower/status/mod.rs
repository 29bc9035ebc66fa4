//! A page that says what is failing, why it was not retried, and what to change.

mod history;
mod markup;
mod page;
mod plot;
mod service;
mod words;

pub use self::service::StatusPage;
