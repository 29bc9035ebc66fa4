//! A reference that is cheap to clone.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;

/// A shared value. What lives as long as the process is held without a count,
/// so that concurrent calls do not contend on one.
#[derive(Debug)]
pub enum Ref<T: ?Sized + 'static> {
    /// It is never freed.
    Static(&'static T),
    /// It is freed with its last reference.
    Counted(Arc<T>),
}

impl<T> Ref<T> {
    pub(crate) fn counted(value: T) -> Self {
        Self::Counted(Arc::new(value))
    }

    /// Identifies the value for as long as it is held.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref::<T>(self).addr()
    }
}

impl<T: ?Sized> Ref<T> {
    /// For a value that its owner keeps for as long as it lives, which may be for ever.
    pub(crate) fn kept(value: Box<T>, for_ever: bool) -> Self {
        if for_ever { Self::Static(Box::leak(value)) } else { Self::Counted(value.into()) }
    }
}

impl<T: ?Sized> Clone for Ref<T> {
    #[inline]
    fn clone(&self) -> Self {
        match self {
            Self::Static(value) => Self::Static(value),
            Self::Counted(value) => Self::Counted(Arc::clone(value)),
        }
    }
}

impl<T: ?Sized> Deref for Ref<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match self {
            Self::Static(value) => value,
            Self::Counted(value) => value,
        }
    }
}

/// Before an insert, drops the dead from a map of weak references. It does so only when the map
/// would grow, which keeps the map within a multiple of the living at a constant cost.
pub(crate) fn sweep<K: Eq + Hash, V>(map: &mut HashMap<K, V>, is_alive: impl Fn(&V) -> bool) {
    if map.len() == map.capacity() {
        map.retain(|_, value| is_alive(value));
        map.reserve(map.len());
    }
}
