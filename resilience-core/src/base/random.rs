//! Random values from the operating system.
//!
//! A generator in memory would be copied by a fork, so that two children made the same
//! idempotency keys. One in a thread-local would be gone while that thread's destructors run.

/// It panics on a system that has no randomness, as the standard library's `HashMap` does.
pub(crate) fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system gives random numbers");
    bytes
}

/// Uniform between 0 and 1.
pub(crate) fn share() -> f64 {
    f64::from(u32::from_ne_bytes(bytes())) / (f64::from(u32::MAX) + 1.0)
}
