//! The annotations that the linker has gathered.

use super::attribute::Attribute;

/// Every annotated function in the program, whether it has run or not.
#[resilience_macros::link_time_list]
pub static RESILIENCE_ANNOTATIONS: [&'static Attribute];
