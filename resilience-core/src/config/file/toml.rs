//! TOML text and files, with the line of each mistake.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::nesting::too_deep;
use super::tables;
use super::tree::{MAX_DEPTH, Node, Shape};
use crate::base::scalar::Scalar;
use crate::base::spelling::letters;
use crate::config::data::Config;
use crate::config::section::Source;
use crate::guard::config_error::ConfigError;
use crate::registry::installed::Installed;

const MAX_BYTES: usize = 4 << 20;

impl Config {
    /// Reads TOML with a table for each name, such as `[breakers.NAME]` or `[policies.NAME]`,
    /// whose keys are the names of the setters.
    ///
    /// ```
    /// let text = r#"
    ///     [breakers.payments]
    ///     failure_rate = "25%"
    ///     open_for = "10s"
    /// "#;
    /// resilience_core::Config::from_toml(text)?.install()?;
    /// # Ok::<(), resilience_core::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// For anything unknown, ambiguous or out of range, with the line, the key and the fix;
    /// and for text over 4 MiB, or nested more than 16 deep.
    pub fn from_toml(text: impl AsRef<str>) -> Result<Self, ConfigError> {
        parse(text.as_ref())
    }

    /// Reads a file as [`from_toml`](Self::from_toml) reads text. It blocks while it does.
    ///
    /// # Errors
    ///
    /// As that function, with the path; and if the file cannot be read, which
    /// [`ConfigError::io_kind`] tells apart.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let file = path.as_ref().display().to_string();
        let mut config = read(path.as_ref()).map_err(|error| error.in_file(Some(&file)))?;
        config.origin.file = Some(file);
        Ok(config)
    }
}

fn check_size(bytes: usize) -> Result<(), ConfigError> {
    let problem = "a config can be at most 4 MiB; check that this is the right file, or split it";
    if bytes <= MAX_BYTES { Ok(()) } else { Err(ConfigError::new(problem)) }
}

fn read(path: &Path) -> Result<Config, ConfigError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|open| open.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| ConfigError::unreadable(&error))?;
    check_size(bytes.len())?;
    // A byte order mark makes it UTF-16, which Windows tools write.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    // Without a mark, UTF-16 shows as zeros between the letters.
    if is_malformed || text.contains('\0') {
        let line = text.find([char::REPLACEMENT_CHARACTER, '\0']).map(|at| Lines::of(&text).at(at));
        return Err(
            ConfigError::new("this is not UTF-8 text; save the file as UTF-8").on_line(line)
        );
    }
    parse(&text)
}

/// Where each line ends.
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset) + 1
    }
}

fn parse(text: &str) -> Result<Config, ConfigError> {
    check_size(text.len())?;
    let text = text.trim_start_matches('\u{FEFF}');
    let lines = Lines::of(text);
    let text_of =
        |line: Option<usize>| line.and_then(|line| text.lines().nth(line - 1)).unwrap_or("");
    if let Some(at) = too_deep(text) {
        let problem = format!(
            "brackets and dotted keys can nest at most {MAX_DEPTH} deep; check that this is the right file, \
             and that each bracket is closed"
        );
        return Err(ConfigError::new(&problem).on_line(Some(lines.at(at))));
    }
    let document = DeTable::parse(text).map_err(|error| {
        let line = error.span().map(|span| lines.at(span.start));
        ConfigError::new(&explain_syntax(error.message(), text_of(line))).on_line(line)
    })?;
    let root = node("", 0, DeValue::Table(document.into_inner()), &lines);
    let config = tables::config(&root, Source::File).map_err(|error| {
        let line = text_of(error.line());
        error.reworded(|message| explain_entry(message, line))
    })?;
    config.breakers.check_over(&Installed::default())?;
    config.budgets.check_over(&Installed::default())?;
    config.bulkheads.check_over(&Installed::default())?;
    config.rate_limits.check_over(&Installed::default())?;
    config.policies.check_over(&Installed::default())?;
    config.functions.check_over(&Installed::default())?;
    Ok(config)
}

fn node(key: &str, offset: usize, value: DeValue<'_>, lines: &Lines) -> Node {
    let number =
        |number: Option<f64>| Shape::Single(Scalar::Number(number.unwrap_or(f64::INFINITY)));
    let shape = match value {
        DeValue::Boolean(flag) => Shape::Single(Scalar::Bool(flag)),
        DeValue::String(text) => Shape::Single(Scalar::Text(text.into_owned())),
        DeValue::Datetime(time) => Shape::Single(Scalar::Text(time.to_string())),
        DeValue::Float(float) => number(float.as_str().parse().ok()),
        DeValue::Integer(whole) => {
            number(i128::from_str_radix(whole.as_str(), whole.radix()).ok().map(|it| it as f64))
        }
        DeValue::Array(items) => Shape::List(
            items
                .into_iter()
                .map(|item| node("", item.span().start, item.into_inner(), lines))
                .collect(),
        ),
        DeValue::Table(table) => Shape::Table(
            (table.into_iter())
                .map(|(key, value)| {
                    node(key.get_ref(), key.span().start, value.into_inner(), lines)
                })
                .collect(),
        ),
    };
    Node { key: key.to_owned(), line: Some(lines.at(offset)), shape }
}

/// Quotes the line's key, and gives the fix for the usual mistakes, such as `timeout = 500ms`.
fn explain_syntax(message: &str, line: &str) -> String {
    if line.contains('\r') {
        return "a line ends in a lone carriage return; save the file with LF or CRLF".to_owned();
    }
    if line.trim_start().starts_with("```") {
        return "this is a Markdown fence; remove it, and the one that closes it".to_owned();
    }
    let code = line.split('#').next().unwrap_or("");
    let line: String = code.trim().chars().take(100).collect();
    let invisible =
        |c: &char| c.is_whitespace() && !c.is_ascii() || "\u{200B}\u{FEFF}".contains(*c);
    if let Some(space) = code.chars().find(invisible) {
        let space = u32::from(space);
        return format!("`{line}` has the invisible character U+{space:04X}; retype that line");
    }
    let heading = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.split_once('.'));
    if let Some((section, name)) =
        heading.filter(|_| line.contains("::") && !line.contains(['"', '\'']))
    {
        return format!("a path needs quotes, as in [{section}.\"{name}\"]");
    }
    let plain = |value: &str| {
        !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || " ._-%/".contains(c))
    };
    match line.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
        _ if message.contains("duplicate") => format!("{message}, in `{line}`; keep one"),
        Some((key, value)) if value.starts_with(['“', '”', '„', '‘', '’']) => {
            format!("`{key}`: {value} has curly quotes; write straight ones (\")")
        }
        Some((key, value))
            if value.contains(',') && value.replace(',', "").parse::<f64>().is_ok() =>
        {
            format!("`{key}`: {value} has a comma; write a number such as 0.5 or 1000")
        }
        Some((key, value)) if plain(value) && value.parse::<f64>().is_err() => {
            format!("`{key}`: text needs quotes; write `{key} = \"{value}\"`")
        }
        _ => format!("{message}, in `{line}`"),
    }
}

/// Gives the fix for `[breakers.example.com]`, which TOML reads as nested tables.
fn explain_entry(message: &str, line: &str) -> String {
    let heading = line.trim().strip_prefix('[').and_then(|rest| rest.split_once(']'));
    match (
        message.split_once("; expected one of"),
        heading.and_then(|(path, _)| path.split_once('.')),
    ) {
        (Some((unknown, _)), Some((section, name)))
            if !unknown.starts_with("unknown")
                && letters(section) != letters("defaults")
                && name.contains('.')
                && !name.contains(['"', '\'']) =>
        {
            format!("{unknown}; a name with dots needs quotes, as in [{section}.\"{name}\"]")
        }
        _ => message.to_owned(),
    }
}
