//! Single values in a config file. Each may come as text, as it does from the environment or in quotes.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

use super::duration;
use super::name::Name;
use super::spelling::each_letter;
use super::time::Nanos;

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a single value")]
pub(crate) enum Scalar {
    Bool(bool),
    Number(f64),
    Text(String),
}

pub(crate) type Parsed<T> = Result<T, String>;

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Text(text) => write!(f, "{:?}", text.chars().take(60).collect::<String>()),
        }
    }
}

/// Moves the decimal point, since a division would turn 33.3 into 0.33299999999999996.
fn hundredth(number: f64) -> f64 {
    format!("{number}e-2").parse().unwrap_or(number)
}

impl Scalar {
    pub(crate) fn expected<T>(&self, what: &str) -> Parsed<T> {
        Err(format!("expected {what}, found {self}"))
    }

    fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text.trim()) } else { None }
    }

    /// Equal but for letter case and separators.
    pub(crate) fn is_word(&self, word: &str) -> bool {
        self.text().is_some_and(|text| each_letter(text).eq(each_letter(word)))
    }

    pub(crate) fn means_off(&self) -> bool {
        ["false", "off", "no", "none", "disabled"].iter().any(|word| self.is_word(word))
    }

    pub(crate) fn plain_number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => self.text()?.parse().ok(),
        }
    }

    fn percentage(&self) -> Option<f64> {
        self.text()?.strip_suffix('%')?.trim_end().parse().ok().map(hundredth)
    }

    pub(crate) fn number(&self) -> Parsed<f64> {
        self.plain_number().map_or_else(|| self.expected("a number, such as 10 or 0.5"), Ok)
    }

    /// A number or a percentage, of any size.
    pub(crate) fn ratio(&self) -> Parsed<f64> {
        let ratio = self.percentage().or(self.plain_number());
        ratio.map_or_else(|| self.expected("a number or a percentage, such as 0.2 or \"20%\""), Ok)
    }

    pub(crate) fn share(&self) -> Parsed<f64> {
        match self.plain_number() {
            Some(number) if number > 1.0 && number <= 100.0 => Err(format!(
                "{number} is not a share between 0 and 1; write \"{number}%\" or {}",
                hundredth(number)
            )),
            _ => self.ratio(),
        }
    }

    pub(crate) fn count(&self) -> Parsed<u32> {
        if self.text().is_some_and(|text| text.ends_with(".000")) {
            return Err(format!("{self} is ambiguous; write the number without a point"));
        }
        match self.plain_number() {
            Some(number) if f64::from(number as u32) == number => Ok(number as u32),
            Some(number) if number < 0.0 => self.expected("a whole number that is not negative"),
            Some(number) if number > f64::from(u32::MAX) => self.expected("a smaller number"),
            _ => self.expected("a whole number, such as 10"),
        }
    }

    pub(crate) fn duration(&self) -> Parsed<Nanos> {
        let what = "a duration such as \"500ms\", \"2s\" or \"1m 30s\"";
        match (self.plain_number(), self.text()) {
            (Some(number), _) if duration::takes_a_unit(&number.to_string()) => {
                Err(format!("{number} has no unit; write \"{number}ms\" or \"{number}s\""))
            }
            (None, Some(text)) => match duration::ambiguity(text) {
                Some(fix) => Err(format!("{self} is ambiguous; {fix}")),
                None => {
                    duration::parse(text).map(Nanos::of).map_or_else(|| self.expected(what), Ok)
                }
            },
            _ => self.expected(what),
        }
    }

    /// For a key that refuses zero, so that a bare 0 is not told to add a unit.
    pub(crate) fn positive_duration(&self) -> Parsed<Nanos> {
        if self.plain_number() == Some(0.0) { Ok(Nanos::ZERO) } else { self.duration() }
    }

    pub(crate) fn flag(&self) -> Parsed<bool> {
        match self {
            Self::Bool(flag) => Ok(*flag),
            _ if self.is_word("true") || self.is_word("false") => Ok(self.is_word("true")),
            _ => self.expected("true or false"),
        }
    }

    pub(crate) fn name(&self) -> Parsed<Name> {
        if self.means_off() {
            return Err(format!(
                "{self} would be taken as a name; to have none, leave the key out"
            ));
        }
        let name = self.text().filter(|name| !name.is_empty());
        name.map_or_else(|| self.expected("a name in quotes"), |name| Ok(Name::new(name)))
    }
}

/// Reads the value of one key with `parse`.
pub(crate) fn read<'de, D: Deserializer<'de>, T>(
    from: D,
    parse: impl FnOnce(&Scalar) -> Parsed<T>,
) -> Result<Option<T>, D::Error> {
    parse(&Scalar::deserialize(from)?).map(Some).map_err(de::Error::custom)
}

/// Defines functions for serde's `deserialize_with`, each from a parser of a [`Scalar`].
macro_rules! readers {
    ($($(#[$doc:meta])* $name:ident -> $type:ty = $parse:expr;)+) => {$(
        $(#[$doc])*
        pub(crate) fn $name<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<$type>, D::Error> {
            $crate::base::scalar::read(from, $parse)
        }
    )+};
}
pub(crate) use readers;

readers! {
    count -> u32 = Scalar::count;
    duration -> Nanos = Scalar::duration;
    flag -> bool = Scalar::flag;
    name -> Name = Scalar::name;
    number -> f64 = Scalar::number;
    positive_duration -> Nanos = Scalar::positive_duration;
    share -> f64 = Scalar::share;
}
