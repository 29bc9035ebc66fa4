//! Worlds in which a breaker easily does worse than none.

use super::Score;
use super::world::{Arrivals, Capacity, Failures, Latency, Spell, World};
use crate::experiments::Report;
use crate::sim::{each, mean};
use crate::table::{Table, cells, percent};

fn all() -> Vec<(&'static str, World)> {
    let calm = World { seconds: 60.0, ..World::CALM };
    let recurring = |length, period| Failures::Recurring(Spell { first: 4.0, length, period });
    let (bursts, sparse) =
        (Arrivals::Bursts { size: 150, gap: 1.0 }, Arrivals::Sparse { rate: 2.0 });
    let batches = World {
        arrivals: Arrivals::Batches { size: 400, period: 2.0 },
        capacity: Capacity::Queue { drops_leavers: false },
        load: 0.4,
        ..calm
    };
    vec![
        (
            "Bursts, and down for 3s in every 12",
            World { arrivals: bursts, failures: recurring(3.0, 12.0), ..calm },
        ),
        (
            "Latency creeps past the timeout",
            World { latency: Latency::Creeping { to: 0.7, over: 20.0, resets: true }, ..calm },
        ),
        (
            "It comes back at 300ms",
            World { latency: Latency::Changed { by: 0.28, outage: Spell::once(5.0, 8.0) }, ..calm },
        ),
        (
            "Two calls a second, and a long outage",
            World { arrivals: sparse, failures: Failures::Long(Spell::once(5.0, 20.0)), ..calm },
        ),
        ("Outages of a second that recur", World { failures: recurring(1.0, 5.0), ..calm }),
        ("Each batch overflows the queue", batches),
        (
            "One tenant in four always fails",
            World { failures: Failures::Keys { share: 0.25 }, ..calm },
        ),
    ]
}

fn table(seeds: u32) -> Table {
    let mut table =
        Table::new("Known traps", &["World", "A failure", "default", "timeout alone", "backon"]);
    let can_hang = |world: &World| {
        !matches!(world.failures, Failures::None)
            || matches!(world.latency, Latency::Changed { .. })
    };
    for (name, world) in all() {
        for hangs in [false, true].into_iter().take(1 + usize::from(can_hang(&world))) {
            let scores =
                each(&Vec::from_iter(0..seeds), |&seed| Score::of(World { seed, hangs, ..world }));
            let share = |figure: fn(&Score) -> f64| percent(mean(&scores, figure), 1);
            let failure = if hangs {
                "hangs"
            } else if can_hang(&world) {
                "refuses"
            } else {
                ""
            };
            table.row(cells![
                name,
                failure,
                share(|it| it.ours),
                share(|it| it.plain),
                share(|it| it.backon)
            ]);
            table.target("timeout alone − 2 points", mean(&scores, Score::lead) >= -2.0);
        }
    }
    table
}

pub fn cases() -> Report {
    Report { table: table(4), figure: None }
}

#[test]
fn known_traps_cost_no_more_than_two_points() {
    table(1).assert_met(12);
}
