//! Lets a test fail a function that has no limit, if its error can hold the library's.
//!
//! Without the feature `test-util`, the macros here add nothing to a function.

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
