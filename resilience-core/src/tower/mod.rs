//! Layers for tower services: one that retries a client, one that makes a chain of
//! servers behave like one nested call, and one that sheds load.

mod client;
mod lag;
mod server;
mod shed;
mod status;

pub use self::client::{ClientLayer, ClientService};
pub use self::server::{ServerFuture, ServerLayer, ServerService};
pub use self::shed::{ShedLayer, ShedService};
pub use self::status::StatusPage;
pub use crate::server::wire::NoEffect;
