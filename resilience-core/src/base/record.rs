//! The plain structs that a snapshot is made of.

/// Declares a record that may gain fields, and serializes.
macro_rules! record {
    ($($record:item)+) => {$(
        #[derive(Clone, Debug, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        $record
    )+};
}
pub(crate) use record;

#[cfg(feature = "serde")]
pub(crate) fn seconds<S: serde::Serializer>(
    duration: &(impl Copy + Into<Option<std::time::Duration>>),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(
        &(*duration).into().map(|duration| duration.as_secs_f64()),
        serializer,
    )
}
