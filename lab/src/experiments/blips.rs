//! Occasional failures are what retries are for: the budget and breaker must stay out of the way.

use super::Report;
use crate::clients::{Client, Kind, Totals};
use crate::load::STEADY;
use crate::servers::Flaky;
use crate::sim::{extremes, simulate};
use crate::table::{Table, cells, percent, span, times};

fn measure(kind: Kind, seed: u32) -> Totals {
    simulate(seed, Client::new(kind, seed).totals(STEADY, Flaky::new(seed, 0.1)))
}

fn table(kinds: &[Kind], seeds: u32) -> Table {
    let mut table = Table::new(
        "Blips: 500 calls/s for 60s, 10% of attempts fail",
        &["Client", "Success", "Load", "Breaker openings"],
    );
    for &kind in kinds {
        let runs: Vec<_> = (0..seeds).map(|seed| measure(kind, seed)).collect();
        let success = extremes(&runs, |run| run.success);
        let load = extremes(&runs, |run| run.load);
        let openings: u64 = runs.iter().map(|run| run.breaker_openings).sum();
        table.row(cells![
            kind.label(),
            span(success, |share| percent(share, 3)),
            span(load, times),
            if matches!(kind, Kind::Breaker | Kind::Adaptive) {
                openings.to_string()
            } else {
                String::new()
            },
        ]);
        if kind != Kind::Backon {
            let met = success.0 >= 0.9997 && load.1 <= 1.12 && openings == 0;
            table.target("≥ 99.97%, ≤ 1.12×, never opens", met);
        }
    }
    table
}

pub fn run() -> Report {
    Report { table: table(&Kind::ALL, 10), figure: None }
}

#[test]
fn blips_are_retried_away_and_open_no_breaker() {
    table(&[Kind::Adaptive], 1).assert_met(1);
}
