//! Which calls go last.

use crate::base::spelling::spelled;

/// The option `priority`. A call is in the background if it says so, or if whatever it runs for is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Somebody is waiting for it.
    #[default]
    Normal,
    /// It goes last in every line, and is shed first.
    Background,
}

spelled!(Priority {
    Normal = "normal",
    Background = "background",
});
