//! With 10% of attempts failing, two retries should make 1 + 0.1 + 0.01 attempts a call.

use super::Report;
use crate::clients::{Client, Kind, Totals};
use crate::load::Load;
use crate::servers::Flaky;
use crate::sim::{deviation, extremes, secs, simulate};
use crate::table::{Table, cells, percent, span};

const LOAD: Load = Load { calls: 10_000, over: secs(60) };

fn measure(kind: Kind, seed: u32) -> Totals {
    simulate(seed, Client::new(kind, seed).retries(2).totals(LOAD, Flaky::new(seed, 0.1)))
}

fn table(kinds: &[Kind], seeds: u32) -> Table {
    let mut table = Table::new(
        "Attempts: 10,000 calls in a minute, 10% of attempts fail, two retries",
        &["Client", "Attempts", "Success"],
    );
    for &kind in kinds {
        let runs: Vec<_> = (0..seeds).map(|seed| measure(kind, seed)).collect();
        table.row(cells![
            kind.label(),
            span(extremes(&runs, |run| run.attempts as f64), |count| count.to_string()),
            span(extremes(&runs, |run| run.success), |share| percent(share, 2)),
        ]);
        if kind != Kind::Backon {
            let near = |run: &Totals| deviation(run.attempts as f64, 11_100.0).abs() <= 0.015;
            table.target("11100, within 1.5%", runs.iter().all(near));
        }
    }
    table
}

pub fn run() -> Report {
    Report { table: table(&Kind::ALL, 10), figure: None }
}

#[test]
fn two_retries_add_eleven_percent() {
    table(&[Kind::Breaker], 1).assert_met(1);
}
