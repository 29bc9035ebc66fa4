//! Cheap shared references, and the names built on them.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

/// A shared value. What lives as long as the process is held without a count,
/// so that concurrent calls do not contend on one.
#[derive(Debug)]
pub(crate) enum Ref<T: ?Sized + 'static> {
    Static(&'static T),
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

/// The name of a function, breaker, bulkhead or key: a string that is cheap to clone.
#[derive(Clone)]
pub struct Name(Ref<str>);

impl Name {
    pub(crate) fn new(text: &str) -> Self {
        Self(Ref::Counted(text.into()))
    }

    pub(crate) const fn fixed(text: &'static str) -> Self {
        Self(Ref::Static(text))
    }

    /// The name as a string slice.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Name {}

impl PartialEq<str> for Name {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl PartialEq<&str> for Name {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

/// Gives a fieldless enum `as_str`, `Display`, `Serialize` and the list of its variants.
macro_rules! spelled {
    ($name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        impl $name {
            #[allow(dead_code, reason = "only some of the enums are listed, under some features")]
            pub(crate) const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The snake-case spelling used in logs, metrics and files.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text),+
                }
            }
        }

        #[cfg(feature = "serde")]
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use spelled;
