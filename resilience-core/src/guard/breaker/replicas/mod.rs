//! Replicas: the endpoints of one dependency, each with a breaker of its own.
//!
//! Calls share a `list`, which knows whose turn it is. Each call has a `route` through it.

mod key;
mod list;
mod route;

pub(crate) use self::list::{Destination, EndpointLists};
pub(crate) use self::route::Route;
