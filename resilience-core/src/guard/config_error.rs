//! Why a config was refused, and where.

use std::io;

use super::entry::Kind;
use crate::base::check::Invalid;
use crate::base::name::{MAX_NAME_BYTES, MAX_NAMES};
use crate::base::text::{escaped, one_line};

/// A parser's message may quote any amount of its input.
const MAX_MESSAGE: usize = 2_000;

/// How a message about one entry starts.
pub(crate) fn heading(kind: Kind, name: &str) -> String {
    format!("{} {:?}: ", kind.noun(), name.chars().take(200).collect::<String>())
}

/// How a message about the defaults of a kind starts.
pub(crate) fn defaults_heading(kind: Kind) -> String {
    format!("[defaults.{}]: ", kind.noun())
}

pub(crate) fn check_name(kind: Kind, name: &str) -> Result<(), ConfigError> {
    if !name.trim().is_empty() && name.len() <= MAX_NAME_BYTES {
        return Ok(());
    }
    let problem = format!("a name needs from 1 to {MAX_NAME_BYTES} bytes, not all of them spaces");
    Err(ConfigError::about(kind, name, &problem))
}

/// A config that could not be read or installed. The running one is unchanged.
///
/// Its message is one line. It names the entry, the key and the fix, and for a file the path and
/// the line.
///
/// ```
/// use resilience_core::{Config, Policy};
/// use std::time::Duration;
///
/// let config = Config::new().policy("search", Policy::new().timeout(Duration::ZERO));
/// let error = config.install().unwrap_err();
/// assert!(error.to_string().starts_with("policy \"search\": `timeout`"));
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    message: String,
    file: Option<String>,
    line: Option<usize>,
    io_kind: Option<io::ErrorKind>,
}

impl ConfigError {
    /// Why the file could not be opened or read. `None` if the mistake is in the config itself.
    ///
    /// ```
    /// # #[cfg(feature = "toml")] {
    /// use resilience_core::Config;
    /// use std::io::ErrorKind::NotFound;
    ///
    /// let config = match Config::from_file("optional.toml") {
    ///     Err(error) if error.io_kind() == Some(NotFound) => Config::new(),
    ///     other => other.expect("a valid config"),
    /// };
    /// # }
    /// ```
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }

    pub(crate) fn new(message: &str) -> Self {
        Self { message: one_line(message, MAX_MESSAGE), file: None, line: None, io_kind: None }
    }

    #[cfg(feature = "toml")]
    pub(crate) fn unreadable(error: &io::Error) -> Self {
        Self { io_kind: Some(error.kind()), ..Self::new(&format!("cannot be read: {error}")) }
    }

    pub(crate) fn about(kind: Kind, name: &str, problem: &str) -> Self {
        Self::new(&(heading(kind, name) + problem))
    }

    pub(crate) fn invalid(kind: Kind, name: &str, invalid: &Invalid) -> Self {
        Self::about(kind, name, &invalid.to_string())
    }

    pub(crate) fn too_many(kind: Kind) -> Self {
        let kind = kind.noun();
        Self::new(&format!(
            "there can be at most {MAX_NAMES} {kind} names; for one of each host or tenant, use `per`"
        ))
    }

    /// Unless it has a line already, which is then nearer to the mistake.
    pub(crate) fn on_line(self, line: Option<usize>) -> Self {
        Self { line: self.line.or(line), ..self }
    }

    pub(crate) fn in_file(self, file: Option<&str>) -> Self {
        Self { file: file.map(|file| escaped(file).into_owned()), ..self }
    }

    #[cfg(feature = "serde")]
    pub(crate) fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: one_line(&reword(&self.message), MAX_MESSAGE), ..self }
    }

    #[cfg(feature = "toml")]
    pub(crate) fn line(&self) -> Option<usize> {
        self.line
    }
}

impl std::fmt::Display for ConfigError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

/// The message alone, since this is what `?` in `main` and `unwrap` print.
impl std::fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ConfigError({self})")
    }
}
