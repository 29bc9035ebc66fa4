//! `register_transient!` with a closure. A rule holds for a whole program, so these tests have
//! their own.

mod built_in;
mod foreign;
#[allow(dead_code, reason = "shared with the tests of `send_checked`")]
#[path = "../classify/http/peers.rs"]
mod peers;
mod sent;

use std::error::Error;

type Boxed = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[error("unknown")]
struct Unknown(#[source] Boxed);
