//! One file for each experiment, with a quick version of it as a test.

mod amplification;
mod blips;
mod brownout;
mod contention;
mod hedging;
mod herd;
mod outage;
mod overload;
mod partial;
mod quota;
mod replicas;
mod short_timeout;

use crate::plot::Figure;
use crate::table::Table;
use crate::worlds;

type Experiment = fn() -> Report;

pub const ALL: [(&str, Experiment); 19] = [
    ("worlds", worlds::targets),
    ("kinds", worlds::kinds),
    ("cases", worlds::cases),
    ("options", worlds::options),
    ("shedding", worlds::shedding),
    ("fleets", overload::fleets),
    ("partial", partial::trouble),
    ("tricks", partial::tricks),
    ("overload", overload::run),
    ("outage", outage::run),
    ("blips", blips::run),
    ("brownout", brownout::run),
    ("short_timeout", short_timeout::run),
    ("replicas", replicas::run),
    ("quota", quota::run),
    ("hedging", hedging::run),
    ("herd", herd::run),
    ("contention", contention::run),
    ("amplification", amplification::run),
];

#[derive(Debug)]
pub struct Report {
    pub table: Table,
    pub figure: Option<Figure>,
}
