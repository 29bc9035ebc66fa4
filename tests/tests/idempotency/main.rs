//! `IdempotencyLayer`: one suite for every store, and then what does not depend on the store.

#[macro_use]
mod suite;

mod clients;
mod exactly_once;
mod input;
mod layers;
mod memory;
mod postgres;
mod postgres_proxy;
mod redis;
mod redis_setups;
mod support;
