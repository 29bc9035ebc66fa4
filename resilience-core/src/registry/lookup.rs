//! Remembers an answer of the registry, so that a call looks no name up.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::Registry;

#[derive(Clone, Debug)]
pub(crate) struct Lookup<T>(OnceLock<T>);

impl<T: Clone> Lookup<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Only the global registry's answer is kept. A test's private one is asked every time.
    #[inline]
    pub(crate) fn get(&self, ask: impl Fn(&Registry) -> T) -> Cow<'_, T> {
        match Registry::isolated() {
            None => Cow::Borrowed(self.0.get_or_init(|| ask(&Registry::current()))),
            Some(private) => Cow::Owned(ask(&private)),
        }
    }
}
