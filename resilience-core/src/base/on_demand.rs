//! A value that is made when something first changes it.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

pub(crate) trait Blank: Sized + 'static {
    fn make() -> Self;

    /// The same in a `static`, which cannot be generic.
    fn blank() -> &'static Self;
}

/// Reads as blank until then. Most calls never change theirs, and so have nothing to build, check or drop.
#[derive(Debug)]
pub(crate) struct OnDemand<T>(ManuallyDrop<Option<T>>);

/// The compiler's own code would make a call, and save its registers, before it found nothing to drop.
impl<T> Drop for OnDemand<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.is_blank() {
            *self.0 = None;
        }
    }
}

impl<T> OnDemand<T> {
    /// Not a constant, all of whose bytes would be copied.
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(ManuallyDrop::new(None))
    }

    #[inline(always)]
    pub(crate) fn make(&mut self) -> &mut T
    where
        T: Blank,
    {
        self.0.get_or_insert_with(T::make)
    }

    #[inline]
    pub(crate) fn is_blank(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub(crate) fn made(&self) -> Option<&T> {
        self.0.as_ref()
    }

    #[inline]
    pub(crate) fn made_mut(&mut self) -> Option<&mut T> {
        self.0.as_mut()
    }
}

impl<T: Blank> Deref for OnDemand<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.0.as_ref().unwrap_or(T::blank())
    }
}

impl<T: Blank> DerefMut for OnDemand<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.make()
    }
}
