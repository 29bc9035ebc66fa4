//! The verdict on an error, for users' types and for each client that we know.

mod clients;
mod errors;
mod grpc;
mod http;
mod redis;
mod sql;
