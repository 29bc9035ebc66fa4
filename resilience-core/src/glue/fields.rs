//! Classifies a field of a derived error, by the best means that its type allows.

use std::error::Error as StdError;
use std::sync::Arc;

use crate::classify::erased::classify;
use crate::classify::transient::Transient;
use crate::classify::verdict::Verdict;
use crate::report::error::Error;

/// Carries a field into method resolution.
#[derive(Debug)]
pub struct Field<'a, T: ?Sized>(pub &'a T);

/// Called on `&&&&Field`, so that the impl with the most references that applies is chosen.
pub trait AskField {
    /// [`FieldVerdict`] or [`Opaque`].
    type Answer;
    /// Classifies the field.
    fn __ask(&self) -> Self::Answer;
}

impl<T: Transient + ?Sized> AskField for &&&Field<'_, T> {
    type Answer = FieldVerdict;
    fn __ask(&self) -> FieldVerdict {
        FieldVerdict(self.0.verdict())
    }
}

/// A pointer is an error too, but its source chain skips the one that it points to.
macro_rules! ask_through {
    ($($pointer:ty),+) => {$(
        impl<T: StdError + 'static> AskField for &&Field<'_, $pointer> {
            type Answer = FieldVerdict;
            fn __ask(&self) -> FieldVerdict {
                FieldVerdict(classify(&**self.0))
            }
        }
    )+};
}
ask_through!(Box<T>, Arc<T>);

impl<T: StdError + 'static> AskField for &Field<'_, T> {
    type Answer = FieldVerdict;
    fn __ask(&self) -> FieldVerdict {
        FieldVerdict(classify(self.0))
    }
}

impl<'a, T: ?Sized> AskField for Field<'a, T> {
    type Answer = Opaque<'a, T>;
    fn __ask(&self) -> Opaque<'a, T> {
        Opaque(self.0)
    }
}

/// The verdict of a field that is an error.
#[derive(Debug)]
pub struct FieldVerdict(Verdict);

impl FieldVerdict {
    /// For a source.
    pub fn or(self, _: Verdict) -> Verdict {
        self.0
    }

    /// For `delegate`.
    pub fn required(self) -> Verdict {
        self.0
    }
}

/// A field that cannot be asked.
#[derive(Debug)]
pub struct Opaque<'a, T: ?Sized>(&'a T);

impl<T: ?Sized> Opaque<'_, T> {
    /// For a source.
    pub fn or(self, otherwise: Verdict) -> Verdict {
        otherwise
    }

    /// For `delegate`. The bound never holds, and gives the compile error.
    pub fn required(self) -> Verdict
    where
        T: Transient,
    {
        self.0.verdict()
    }
}

/// Called on `&&Field`, for a type that may borrow, and so cannot be a link in a source chain.
pub trait AskTransient {
    /// The field's verdict, if it is `Transient`.
    fn __transient(&self) -> Option<Verdict>;
}

impl<T: Transient + ?Sized> AskTransient for &Field<'_, T> {
    fn __transient(&self) -> Option<Verdict> {
        Some(self.0.verdict())
    }
}

impl<T: ?Sized> AskTransient for Field<'_, T> {
    fn __transient(&self) -> Option<Verdict> {
        None
    }
}

/// Called on `&&Field`.
pub trait AskLibrary {
    /// The field's verdict, if it is the library's error.
    fn __library(&self) -> Option<Verdict>;
}

impl AskLibrary for &Field<'_, Error> {
    fn __library(&self) -> Option<Verdict> {
        Some(self.0.verdict())
    }
}

impl<T: ?Sized> AskLibrary for Field<'_, T> {
    fn __library(&self) -> Option<Verdict> {
        None
    }
}
