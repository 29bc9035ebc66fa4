//! The constant part of one `#[resilient]` attribute.

use super::settings::Settings;
use super::shape::Shape;
use super::written::{Options, Payer};
use crate::base::name::Name;

/// The literal options of one attribute.
#[derive(Debug)]
#[allow(missing_docs, reason = "the options are documented on the attribute")]
pub struct Attribute {
    /// The name of a type declared inside the function, which spells the function's path.
    pub marker: fn() -> &'static str,
    /// The options whose values are expressions.
    pub per_call: &'static [&'static str],
    pub shape: Shape,
    pub name: Option<&'static str>,
    pub settings: Settings,
    pub breaker: Option<&'static str>,
    pub budget: Option<Payer<&'static str>>,
    pub bulkhead: Option<&'static str>,
    pub rate_limit: Option<&'static str>,
    pub policy: Option<&'static str>,
}

impl Attribute {
    /// One with no options.
    pub const BARE: Self = Self {
        marker: || "",
        per_call: &[],
        shape: Shape::PLAIN,
        name: None,
        settings: Settings::UNSET,
        breaker: None,
        budget: None,
        bulkhead: None,
        rate_limit: None,
        policy: None,
    };

    /// The `name` option, or else the function's path.
    pub(crate) fn label(&self) -> String {
        self.name.map(str::to_owned).unwrap_or_else(|| {
            let marker = (self.marker)();
            let path = marker.rsplit_once("::").map_or(marker, |(path, _)| path);
            path.replace("::{{closure}}", "")
        })
    }

    pub(crate) fn options(&self) -> Options {
        Options {
            settings: self.settings,
            breaker: self.breaker.map(Into::into),
            budget: self.budget.map(|payer| payer.map(|name| Name::fixed(name))),
            bulkhead: self.bulkhead.map(Name::fixed),
            rate_limit: self.rate_limit.map(Name::fixed),
        }
    }

    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}
