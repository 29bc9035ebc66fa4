//! A server that fails often but has capacity to spare: here, holding back costs successes.

use super::Report;
use crate::clients::{Client, Kind, Totals};
use crate::load::{Load, STEADY};
use crate::plot::{Figure, Line, Panel};
use crate::servers::Flaky;
use crate::sim::{each, mean, simulate};
use crate::table::{Table, cells, percent};

const SEEDS: u32 = 3;
/// Percentages of attempts that fail.
const RATES: [u32; 6] = [10, 20, 30, 40, 50, 70];

fn measure(kind: Kind, seed: u32, failing: u32, load: Load) -> Totals {
    let server = Flaky::new(seed, f64::from(failing) / 100.0);
    simulate(seed, Client::new(kind, seed).totals(load, server))
}

pub fn run() -> Report {
    let labels = Kind::ALL.map(Kind::label);
    let mut table = Table::new(
        "Brown-out: 500 calls/s for 60s",
        &[&["Attempts that fail"], &labels[..]].concat(),
    );
    let mut successes = Kind::ALL.map(|kind| Line::of(kind, []));
    let mut loads = Kind::ALL.map(|kind| Line::of(kind, []));
    for failing in RATES {
        let figures = each(&Kind::ALL, |&kind| {
            let runs: Vec<_> =
                (0..SEEDS).map(|seed| measure(kind, seed, failing, STEADY)).collect();
            (mean(&runs, |run| run.success), mean(&runs, |run| run.load))
        });
        let mut row = cells![format!("{failing}%")];
        for (at, &(success, load)) in figures.iter().enumerate() {
            successes[at].points.push((failing.into(), success * 100.0));
            loads[at].points.push((failing.into(), load));
            row.push(format!("{}, {load:.2}×", percent(success, 1)));
        }
        table.row(row);
        if failing <= 50 {
            let least = figures[Kind::Budget as usize].0.min(figures[Kind::Adaptive as usize].0);
            table.target("backon − 1.5 points, but for classic", least >= figures[0].0 - 0.015);
        }
    }

    let panel = |title: &str, y, lines: [Line; 4]| Panel {
        title: title.into(),
        x: ("attempts that fail (%)", 10.0..70.0),
        y,
        lines: lines.into(),
        shaded: None,
    };
    let figure = Figure {
        file: "brownout.svg",
        title: "Brown-out: a server with room to spare fails at random",
        columns: 2,
        panel_height: 330,
        panels: vec![
            panel("Success", ("calls that succeed (%)", 0.0..105.0), successes),
            panel("Load", ("attempts per call", 0.0..3.0), loads),
        ],
    };
    Report { table, figure: Some(figure) }
}

#[test]
fn our_defaults_keep_the_successes_of_plain_backoff() {
    for kind in [Kind::Budget, Kind::Adaptive] {
        let totals = measure(kind, 0, 30, Load::per_second(500, 10));
        assert!(totals.success > 0.99, "{totals:?}");
    }
}

#[test]
fn a_seed_repeats_its_figures() {
    for kind in Kind::ALL {
        let run = |seed| measure(kind, seed, 30, Load::per_second(500, 2));
        assert_eq!(run(0), run(0));
        assert_ne!(run(0), run(1));
    }
}
