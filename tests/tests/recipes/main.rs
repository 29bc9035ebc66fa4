//! The manual's longer recipes, against real servers on loopback.
//!
//! The manual shows each file in `code/` word for word. The tests run on a real clock, and print
//! what they measured.
#![cfg(unix)]

mod code {
    pub mod download;
    pub mod webhooks;
}
mod download;
mod webhooks;
