//! The attribute: its options, the shapes of function that it takes, and the API that it leans on.

mod api;
mod attribute;
mod options;
