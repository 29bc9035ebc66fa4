//! One call: its waits, its limits, and the rules that end it.

mod backoff;
mod context;
mod interruptions;
mod last_words;
mod quotas;
mod rules;
mod timeouts;
