//! What each SQL server's errors mean, and the clients that report them.

mod fault;
#[cfg(feature = "sqlx")]
mod mysql;
mod postgres;
#[cfg(feature = "sqlx")]
mod sqlite;
#[cfg(feature = "sqlx")]
pub mod with_sqlx;
#[cfg(feature = "tokio-postgres")]
pub mod with_tokio_postgres;
