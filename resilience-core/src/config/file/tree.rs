//! A config as its format gave it, before any key is understood.

use std::fmt;
use std::fmt::Display;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::base::name::MAX_NAMES;
use crate::base::scalar::Scalar;
use crate::guard::config_error::ConfigError;

/// A valid config has four levels.
pub(super) const MAX_DEPTH: usize = 16;

pub(super) struct Node {
    /// As it was spelt. An item of a list has none.
    pub(super) key: String,
    pub(super) line: Option<usize>,
    pub(super) shape: Shape,
}

pub(super) enum Shape {
    Single(Scalar),
    List(Vec<Node>),
    Table(Vec<Node>),
}

impl Node {
    pub(super) fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        NodeAt(0).deserialize(from)
    }

    pub(super) fn expected(&self, what: impl Display) -> ConfigError {
        let found = match &self.shape {
            Shape::Single(value) => value.to_string(),
            Shape::List(_) => "a list".to_owned(),
            Shape::Table(_) => "a table".to_owned(),
        };
        ConfigError::new(&format!("expected {what}, found {found}")).on_line(self.line)
    }

    /// `what` says what the table is for.
    pub(super) fn table(&self, what: impl Display) -> Result<&[Self], ConfigError> {
        if let Shape::Table(nodes) = &self.shape { Ok(nodes) } else { Err(self.expected(what)) }
    }
}

/// Reads a node at this depth.
#[derive(Clone, Copy)]
struct NodeAt(usize);

impl NodeAt {
    fn gather<E: de::Error>(
        self,
        mut next: impl FnMut(Self) -> Result<Option<Node>, E>,
    ) -> Result<Vec<Node>, E> {
        let mut nodes = Vec::new();
        while self.0 < MAX_DEPTH && nodes.len() <= MAX_NAMES {
            let Some(node) = next(Self(self.0 + 1))? else { return Ok(nodes) };
            nodes.push(node);
        }
        Err(E::custom(format!(
            "a config can nest at most {MAX_DEPTH} deep, with at most {MAX_NAMES} names in a table; for \
             one of each host or tenant, use `per`"
        )))
    }
}

impl<'de> DeserializeSeed<'de> for NodeAt {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Node, D::Error> {
        Ok(Node { key: String::new(), line: None, shape: from.deserialize_any(self)? })
    }
}

impl<'de> Visitor<'de> for NodeAt {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table, a list or a single value")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Shape, E> {
        Ok(Shape::Single(Scalar::Bool(value)))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Shape, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Shape, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Shape, E> {
        Ok(Shape::Single(Scalar::Number(value)))
    }

    fn visit_str<E>(self, value: &str) -> Result<Shape, E> {
        Ok(Shape::Single(Scalar::Text(value.to_owned())))
    }

    /// In YAML, a heading with nothing under it is a null.
    fn visit_unit<E>(self) -> Result<Shape, E> {
        Ok(Shape::Table(Vec::new()))
    }

    fn visit_none<E: de::Error>(self) -> Result<Shape, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Shape, A::Error> {
        self.gather(|below| list.next_element_seed(below)).map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        let next = |below| {
            Ok(map.next_entry_seed(PhantomData, below)?.map(|(key, node)| Node { key, ..node }))
        };
        self.gather(next).map(Shape::Table)
    }
}
