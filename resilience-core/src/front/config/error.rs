//! Why a config was refused.

use super::Kind;

/// A config that could not be read or installed. The running one is unchanged.
///
/// Its message names the entry, the field and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ConfigError {
    message: String,
}

impl ConfigError {
    pub(super) fn new(message: String) -> Self {
        Self { message }
    }

    pub(super) fn about(kind: Kind, name: &str, field: Option<&str>, problem: String) -> Self {
        let field = field.map(|field| format!("`{field}`: ")).unwrap_or_default();
        let name: String = name.chars().take(200).collect();
        Self::new(format!("{} {name:?}: {field}{problem}", kind.noun()))
    }
}
