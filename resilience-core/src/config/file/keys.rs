//! The keys of a table: their spellings, and which of two that mean the same wins.

use std::fmt::Display;

use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};

use super::tree::{Node, Shape};
use crate::base::scalar::Scalar;
use crate::base::spelling::{each_letter, fits_a_variable, letters, one_typo_apart};
use crate::config::section::Source;
use crate::guard::config_error::ConfigError;

impl Source {
    /// The source of what is under `key`.
    pub(super) fn under(self, key: &str) -> Self {
        if fits_a_variable(key) { self } else { Self::File }
    }
}

/// What one key was given, by a file and by a variable. The one that wins is last.
pub(super) struct Layers<'a>(pub(super) Vec<(&'a Node, Source)>);

impl<'a> Layers<'a> {
    fn winner(&self) -> &'a Node {
        self.0[self.0.len() - 1].0
    }

    /// What each of the `known` keys under it was given. A list gives them in order.
    pub(super) fn by_key(
        &self,
        known: &[&'static str],
    ) -> Result<Vec<(&'static str, Self)>, ConfigError> {
        let mut found: Vec<_> = known.iter().map(|key| (*key, Self(Vec::new()))).collect();
        for &(parent, source) in &self.0 {
            let (Shape::List(nodes) | Shape::Table(nodes)) = &parent.shape else { continue };
            for (position, node) in nodes.iter().enumerate() {
                let (at, source) = match parent.shape {
                    Shape::List(_) => (position, source),
                    _ => (
                        find(&node.key, known).map_err(|error| error.on_line(node.line))?,
                        source.under(&node.key),
                    ),
                };
                let problem = match found.get_mut(at) {
                    None => format!("expected only `{}`", known.join("` and `")),
                    Some((key, Self(given))) if given.iter().any(|(_, other)| *other == source) => {
                        format!("`{key}` is given twice; keep one")
                    }
                    Some((_, Self(given))) => {
                        given.push((node, source));
                        given.sort_by_key(|(_, source)| *source);
                        continue;
                    }
                };
                return Err(ConfigError::new(&problem).on_line(node.line));
            }
        }
        found.retain(|(_, given)| !given.0.is_empty());
        Ok(found)
    }

    /// Reads the value of `key`, and says so in any error.
    pub(super) fn read<T>(
        self,
        key: &str,
        read: impl FnOnce(Self) -> Result<T, Mistake>,
    ) -> Result<T, ConfigError> {
        let line = self.winner().line;
        read(self)
            .map_err(|Mistake(error)| error.on_line(line).reworded(|it| format!("`{key}`: {it}")))
    }
}

fn find(text: &str, known: &[&str]) -> Result<usize, ConfigError> {
    let spelling = letters(text);
    known.iter().position(|key| each_letter(key).eq(spelling.iter().copied())).ok_or_else(|| {
        let shown: String = text.chars().take(60).collect();
        ConfigError::new(&match known.iter().find(|key| one_typo_apart(&letters(key), &spelling)) {
            Some(key) => format!("unknown key `{shown}`; did you mean `{key}`?"),
            None if ["idempotent", "retry_nested"].contains(&text) => {
                format!(
                    "`{text}` is a safety rule, which only code can set; move it to the attribute"
                )
            }
            None if text == "track_latency" => {
                format!("`{text}` is for the whole config; move it above the first table")
            }
            None => format!("unknown key `{shown}`; expected one of `{}`", known.join("`, `")),
        })
    })
}

/// A [`ConfigError`] that serde can make.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(super) struct Mistake(#[from] pub(super) ConfigError);

impl de::Error for Mistake {
    fn custom<T: Display>(message: T) -> Self {
        Self(ConfigError::new(&message.to_string()))
    }
}

impl<'de> Deserializer<'de> for Layers<'_> {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match &self.winner().shape {
            Shape::Single(Scalar::Bool(value)) => visitor.visit_bool(*value),
            Shape::Single(Scalar::Number(value)) => visitor.visit_f64(*value),
            Shape::Single(Scalar::Text(value)) => visitor.visit_str(value),
            Shape::List(_) | Shape::Table(_) => {
                Err(self.winner().expected("a single value").into())
            }
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        if let Some((single, _)) =
            self.0.iter().find(|(node, _)| matches!(node.shape, Shape::Single(_)))
        {
            return Err(single.expected(&visitor as &dyn de::Expected).into());
        }
        visitor.visit_map(Fields(self.by_key(fields)?.into()))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

struct Fields<'a>(std::collections::VecDeque<(&'static str, Layers<'a>)>);

impl<'de> MapAccess<'de> for Fields<'_> {
    type Error = Mistake;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Mistake> {
        self.0.front().map(|(key, _)| seed.deserialize(key.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Mistake> {
        let (key, given) = self.0.pop_front().expect("a value is asked for after its key");
        Ok(given.read(key, |given| seed.deserialize(given))?)
    }
}
