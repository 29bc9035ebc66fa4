//! The nesting of a config: its sections, their named entries, and each entry's keys.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::entries::{Entry, SLOW_CALLS};
use super::values::{Read, Scalar};
use crate::front::config::Config;
use crate::front::config::error::ConfigError;
use crate::front::config::typo::{letters, one_typo_apart};
use crate::front::policy::Policy;
use crate::registry::table::MAX_NAMES;
use crate::value::name::Name;

const SECTIONS: &[&str] = &["breakers", "budgets", "bulkheads", "policies", "track_latency"];

/// Makes a visitor of a map its own seed.
macro_rules! seed_of_map {
    ([$($generics:tt)*] $visitor:ty, $method:ident) => {
        impl<'de, $($generics)*> DeserializeSeed<'de> for $visitor {
            type Value = <Self as Visitor<'de>>::Value;

            fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
                deserializer.$method(self)
            }
        }
    };
}

/// One of the `known` keys, given at most once.
struct Key<'a> {
    context: &'a str,
    known: &'static [&'static str],
    given: &'a mut Vec<&'static str>,
}
seed_of_map!([] Key<'_>, deserialize_identifier);

impl Visitor<'_> for Key<'_> {
    type Value = &'static str;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<&'static str, E> {
        let (spelling, shown) = (letters(text), text.chars().take(60).collect::<String>());
        let fail = |problem: String| Err(E::custom(format!("{}{problem}", self.context)));
        if let Some(key) = self.known.iter().find(|key| letters(key) == spelling) {
            if self.given.contains(key) {
                return fail(format!("`{key}` is given twice; keep one"));
            }
            self.given.push(key);
            return Ok(key);
        }
        fail(match self.known.iter().find(|key| one_typo_apart(&letters(key), &spelling)) {
            Some(key) => format!("unknown key `{shown}`; did you mean `{key}`?"),
            None if ["idempotent", "retry_nested"].contains(&text) => {
                format!(
                    "`{text}` is a safety rule, which only code can set; move it to the attribute"
                )
            }
            None if text == "track_latency" => {
                format!("`{text}` is for the whole config; move it above the first table")
            }
            None => format!("unknown key `{shown}`; expected one of `{}`", self.known.join("`, `")),
        })
    }
}

struct Sections;

impl<'de> Visitor<'de> for Sections {
    type Value = Config;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of breakers, budgets, bulkheads and policies")
    }

    /// In YAML, a heading with nothing under it is a null.
    fn visit_unit<E: de::Error>(self) -> Result<Config, E> {
        Ok(Config::new())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Config, A::Error> {
        let (mut config, mut given) = (Config::new(), Vec::new());
        while let Some(key) =
            map.next_key_seed(Key { context: "", known: SECTIONS, given: &mut given })?
        {
            match key {
                "breakers" => config.breakers = map.next_value_seed(Section(PhantomData))?,
                "budgets" => config.budgets = map.next_value_seed(Section(PhantomData))?,
                "bulkheads" => config.bulkheads = map.next_value_seed(Section(PhantomData))?,
                "policies" => config.policies = map.next_value_seed(Section(PhantomData))?,
                _ => map.next_value_seed(Read {
                    context: "`track_latency`",
                    apply: |value: &Scalar| {
                        value.flag().map(|flag| config.track_latency = Some(flag))
                    },
                })?,
            }
        }
        Ok(config)
    }
}

struct Section<T>(PhantomData<T>);
seed_of_map!([T: Entry] Section<T>, deserialize_map);

impl<'de, T: Entry> Visitor<'de> for Section<T> {
    type Value = Vec<(Name, T)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a table for each name, such as [{}.NAME]", T::KIND.section())
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(name) = map.next_key::<String>()? {
            if entries.len() == MAX_NAMES {
                return Err(de::Error::custom(ConfigError::too_many(T::KIND)));
            }
            let name = Name::new(name.trim());
            let entry = map.next_value_seed(Fields { name: Some(&name), entry: PhantomData })?;
            entries.push((name, entry));
        }
        Ok(entries)
    }
}

/// One entry. A policy that stands alone in an application's settings has no name.
struct Fields<'a, T> {
    name: Option<&'a str>,
    entry: PhantomData<T>,
}
seed_of_map!([T: Entry] Fields<'_, T>, deserialize_map);

impl<'de, T: Entry> Visitor<'de> for Fields<'_, T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the settings of a {}, under a heading such as [{}.NAME]",
            T::KIND.noun(),
            T::KIND.section()
        )
    }

    fn visit_unit<E: de::Error>(self) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        let context = self.name.map(|name| T::KIND.heading(name)).unwrap_or_default();
        let (mut entry, mut given) = (T::default(), Vec::new());
        Keys { context: &context, known: T::KEYS, entry: &mut entry, given: &mut given }
            .visit_map(map)?;
        match entry.validate(&given) {
            Ok(()) => Ok(entry),
            Err(invalid) => {
                Err(de::Error::custom(format!("{context}`{}`: {}", invalid.field, invalid.problem)))
            }
        }
    }
}

/// Sets keys on an entry: its own, or the parts of `slow_calls`.
struct Keys<'a, T> {
    context: &'a str,
    known: &'static [&'static str],
    entry: &'a mut T,
    given: &'a mut Vec<&'static str>,
}
seed_of_map!([T: Entry] Keys<'_, T>, deserialize_any);

impl<'de, T: Entry> Visitor<'de> for Keys<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let setting = self.context.trim_end_matches([':', ' ']);
        write!(f, "{{ slower_than = \"2s\", rate = 0.5 }} for {setting}")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { context, known, entry, given } = self;
        while let Some(key) = map.next_key_seed(Key { context, known, given })? {
            let context = format!("{context}`{key}`");
            if key == SLOW_CALLS.0 {
                map.next_value_seed(Keys {
                    context: &format!("{context}: "),
                    known: SLOW_CALLS.1,
                    entry,
                    given,
                })?;
            } else {
                map.next_value_seed(Read {
                    context: &context,
                    apply: |value: &Scalar| entry.set(key, value),
                })?;
            }
        }
        Ok(())
    }

    /// `slow_calls = ["2s", 0.5]`, in the order of the setter's arguments.
    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<(), A::Error> {
        for key in self.known {
            let context = format!("{}`{key}`", self.context);
            let read =
                Read { context: &context, apply: |value: &Scalar| self.entry.set(key, value) };
            self.given.extend(parts.next_element_seed(read)?.map(|()| key));
        }
        match parts.next_element::<de::IgnoredAny>()? {
            Some(_) => Err(de::Error::custom(format!(
                "{}expected only a duration and a rate",
                self.context
            ))),
            None => Ok(()),
        }
    }
}

/// The tables of a config file, from any self-describing format.
impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Sections)
    }
}

/// The keys of a `[policies.NAME]` table, from any self-describing format.
impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Fields { name: None, entry: PhantomData }.deserialize(deserializer)
    }
}
