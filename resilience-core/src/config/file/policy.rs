//! A policy's keys in a config file.

use crate::context::Priority;
use serde::{Deserialize, Deserializer};

use crate::base::name::Name;
use crate::base::scalar::{self, readers};
use crate::base::time::Nanos;
use crate::options::backoff::Backoff;
use crate::options::hedge::Hedge;
use crate::options::settings::{NO_LIMIT, Settings, UNLIMITED};
use crate::options::written::{Options, Payer};

#[derive(Default, Deserialize)]
#[serde(default)]
struct PolicyKeys {
    #[serde(deserialize_with = "retries")]
    retries: Option<u32>,
    #[serde(deserialize_with = "backoff")]
    backoff: Option<Backoff>,
    #[serde(deserialize_with = "scalar::duration")]
    base_delay: Option<Nanos>,
    #[serde(deserialize_with = "scalar::duration")]
    max_delay: Option<Nanos>,
    #[serde(deserialize_with = "time_limit")]
    timeout: Option<Nanos>,
    #[serde(deserialize_with = "time_limit")]
    total_timeout: Option<Nanos>,
    #[serde(deserialize_with = "time_limit")]
    idle_timeout: Option<Nanos>,
    #[serde(deserialize_with = "scalar::duration")]
    max_retry_after: Option<Nanos>,
    #[serde(deserialize_with = "time_limit")]
    retry_for: Option<Nanos>,
    #[serde(deserialize_with = "hedge")]
    hedge_after: Option<Hedge>,
    #[serde(deserialize_with = "scalar::name")]
    breaker: Option<Name>,
    #[serde(deserialize_with = "budget")]
    budget: Option<Payer<Name>>,
    #[serde(deserialize_with = "scalar::name")]
    bulkhead: Option<Name>,
    #[serde(deserialize_with = "scalar::name")]
    rate_limit: Option<Name>,
    #[serde(deserialize_with = "priority")]
    priority: Option<Priority>,
}

impl<'de> Deserialize<'de> for Options {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let keys = PolicyKeys::deserialize(from)?;
        let settings = Settings {
            retries: keys.retries,
            backoff: keys.backoff,
            base_delay: keys.base_delay,
            max_delay: keys.max_delay,
            timeout: keys.timeout,
            total_timeout: keys.total_timeout,
            max_retry_after: keys.max_retry_after,
            idle_timeout: keys.idle_timeout,
            priority: keys.priority,
            retry_for: keys.retry_for,
            hedge_after: keys.hedge_after,
            ..Settings::UNSET
        };
        let PolicyKeys { breaker, budget, bulkhead, rate_limit, .. } = keys;
        Ok(Self { settings, breaker: breaker.map(Into::into), budget, bulkhead, rate_limit })
    }
}

readers! {
    retries -> u32 = |value| {
        if value.is_word("unlimited") {
            return Ok(UNLIMITED);
        }
        value.count().or_else(|_| value.expected("a whole number from 0, or \"unlimited\""))
    };
    backoff -> Backoff = |value| {
        let names = || Backoff::ALL.iter().map(|backoff| backoff.as_str()).collect::<Vec<_>>();
        match Backoff::ALL.iter().find(|backoff| value.is_word(backoff.as_str())) {
            Some(backoff) => Ok(*backoff),
            None => value.expected(&format!("one of {}", names().join(", "))),
        }
    };
    priority -> Priority = |value| {
        match Priority::ALL.iter().find(|priority| value.is_word(priority.as_str())) {
            Some(priority) => Ok(*priority),
            None => value.expected("\"background\" or \"normal\""),
        }
    };

    time_limit -> Nanos = |value| {
        if value.is_word("none") {
            return Ok(NO_LIMIT);
        }
        let meant_as_none = value.means_off()
            || value.flag() == Ok(false)
            || ["unlimited", "never", "infinite"].iter().any(|word| value.is_word(word))
            || value.plain_number().is_some_and(|number| number <= 0.0 || number.is_infinite());
        if meant_as_none {
            return value.expected("a duration above zero, such as \"500ms\", or \"none\" for no limit");
        }
        value.duration()
    };
    hedge -> Hedge = |value| {
        if value.is_word("p95") {
            return Ok(Hedge::P95);
        }
        if value.is_word("none") || value.flag() == Ok(false) {
            return Ok(Hedge::Off);
        }
        let what = "a duration such as \"60ms\", \"p95\", or \"none\" for no hedging";
        value.duration().map(Hedge::After).or_else(|_| value.expected(what))
    };
    budget -> Payer<Name> = |value| {
        if value.means_off() && value.flag().is_err() {
            return Err(format!("{value} would be taken as a name; to have no budget, write false"));
        }
        let payer = value.flag().map(Payer::enabled).or_else(|_| value.name().map(Payer::Budget));
        payer.or_else(|_| value.expected("a name in quotes, or false"))
    };
}
