//! Sets the metrics of named things. Labels are names from code or config, never a `per` value.

use std::collections::HashSet;

use metrics::{counter, describe_counter, describe_gauge, gauge};

use crate::base::name::MAX_NAMES;
use crate::base::sync::{Mutex, lock};
use crate::base::text::escaped;

/// What kind of thing a metric is about, and the thing's name.
pub(crate) type Label<'a> = (&'static str, &'a str);

/// A name as the value of a label. Not every exporter escapes what it is given.
pub(crate) fn label_value(name: &str) -> String {
    escaped(name).into_owned()
}

/// A metric's name and its description.
#[derive(Clone, Copy)]
pub(crate) struct Metric(pub(crate) &'static str, pub(crate) &'static str);

impl Metric {
    pub(crate) fn set(self, label: Label<'_>, value: f64) {
        describe_gauge!(self.0, self.1);
        gauge!(self.0, label.0 => label_value(label.1)).set(value);
    }

    pub(crate) fn add(self, label: Label<'_>, amount: u64) {
        counter!(self.0, label.0 => label_value(label.1)).increment(amount);
    }

    /// For a counter that is kept elsewhere.
    pub(crate) fn reach(self, label: Label<'_>, total: u64) {
        self.describe_counter();
        counter!(self.0, label.0 => label_value(label.1)).absolute(total);
    }

    pub(crate) fn describe_counter(self) {
        describe_counter!(self.0, self.1);
    }
}

/// The names of one kind that have gauges. An instance can be dropped, and its gauges must not go on
/// saying that it is in trouble.
#[derive(Debug, Default)]
pub(crate) struct Gauged(Mutex<HashSet<String>>);

impl Gauged {
    pub(crate) fn note(&self, name: &str) {
        let mut names = lock(&self.0);
        if names.len() < MAX_NAMES {
            names.insert(name.to_owned());
        }
    }

    /// Publishes each name with the records that have it, and then those that none has any more.
    pub(crate) fn publish<T>(&self, sorted: &[T], name: fn(&T) -> &str, publish: fn(&str, &[T])) {
        let mut gone = std::mem::take(&mut *lock(&self.0));
        for namesakes in sorted.chunk_by(|a, b| name(a) == name(b)) {
            let name = name(&namesakes[0]);
            gone.remove(name);
            self.note(name);
            publish(name, namesakes);
        }
        gone.iter().for_each(|name| publish(name, &[]));
    }
}
