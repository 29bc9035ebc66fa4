//! What calls share: breakers, budgets, their config, and listeners.

mod budget;
mod config;
mod isolation;
mod listeners;
mod manual;
mod payments;
mod probes;
mod tripping;
mod typos;
mod waiting;
