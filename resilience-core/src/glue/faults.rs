//! Lets a test fail a function that has no limit, if its error can hold the library's.
//!
//! Without the feature `test-util`, the macros here add nothing to a function.

#[cfg(feature = "test-util")]
pub use self::probes::*;

#[cfg(feature = "test-util")]
mod probes {
    use super::super::arguments::Probe;
    use super::super::classify::no_limits;
    use crate::call::Call;
    use crate::report::error::Error;

    /// A method of `&Probe<Result<T, E>>` resolves to this if `E` converts.
    pub trait Converts<E> {
        /// Tells the call.
        fn __allow_faults(&self, call: &mut Call);

        /// Converts.
        fn __convert(&self, error: Error) -> E;
    }

    impl<T, E: From<Error>> Converts<E> for Probe<Result<T, E>> {
        fn __allow_faults(&self, call: &mut Call) {
            call.allow_faults();
        }

        fn __convert(&self, error: Error) -> E {
            error.into()
        }
    }

    /// And otherwise, one autoref later, to this.
    pub trait DoesNotConvert {
        /// Does nothing.
        fn __allow_faults(&self, _: &mut Call) {}

        /// Never runs.
        fn __convert<E>(&self, error: Error) -> E {
            no_limits(error)
        }
    }

    impl<R> DoesNotConvert for &Probe<R> {}
}

#[cfg(feature = "test-util")]
#[doc(hidden)]
#[macro_export]
macro_rules! __allow_faults {
    ($call:ident, $output:ty) => {{
        use $crate::__private::{Converts as _, DoesNotConvert as _};
        (&$crate::__private::Probe::<$output>::NEW).__allow_faults(&mut $call);
    }};
}

#[cfg(feature = "test-util")]
#[doc(hidden)]
#[macro_export]
macro_rules! __unasked_conversion {
    ($output:ty) => {
        |error| {
            use $crate::__private::{Converts as _, DoesNotConvert as _};
            (&$crate::__private::Probe::<$output>::NEW).__convert(error)
        }
    };
}

#[cfg(not(feature = "test-util"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __allow_faults {
    ($($unused:tt)*) => {};
}

#[cfg(not(feature = "test-util"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __unasked_conversion {
    ($($unused:tt)*) => {
        $crate::__private::no_limits
    };
}
