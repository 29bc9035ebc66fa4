//! The shapes of function that the attribute accepts.

mod arguments;
mod awaits;
mod bodies;
mod carried;
mod cost;
mod mocks;
mod returned;
mod wrappers;

fn assert_send<T: Send>(value: T) -> T {
    value
}
