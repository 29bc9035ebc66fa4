//! A server that fails often but has capacity to spare: here, holding back costs successes.

use resilience_core::{BreakerConfig, BudgetConfig, Config};

use super::Report;
use crate::clients::{Client, Kind, Totals};
use crate::lab::{extremes, mean, simulate};
use crate::load::{Load, STEADY};
use crate::plot::{Figure, Line, Panel};
use crate::servers::Flaky;
use crate::table::{Table, cells, percent, span, times};

const SEEDS: u32 = 5;
/// Percentages of attempts that fail.
const RATES: [u32; 6] = [10, 20, 30, 40, 50, 70];

fn measure(kind: Kind, seed: u32, failing: u32, load: Load) -> Totals {
    let server = Flaky::new(seed, f64::from(failing) / 100.0);
    simulate(seed, Client::new(kind, seed).totals(load, server))
}

/// The remedy for a dependency that is known to be flaky rather than overloaded.
fn tolerant(failing: u32, load: Load) -> Totals {
    simulate(0, async {
        let breaker = BreakerConfig::new().failure_rate(0.9).min_calls(100);
        let config = Config::new()
            .breaker("server", breaker)
            .budget("server", BudgetConfig::new().ratio(1.0));
        config.install().expect("a valid config");
        Client::new(Kind::Breaker, 0).totals(load, Flaky::new(0, f64::from(failing) / 100.0)).await
    })
}

pub fn run() -> Report {
    let mut table = Table::new(
        "Brown-out: 500 calls/s for 60s",
        &["Attempts that fail", "Client", "Success", "Range of success", "Load"],
    );
    let mut successes = Kind::ALL.map(|kind| Line::of(kind, []));
    let mut loads = Kind::ALL.map(|kind| Line::of(kind, []));
    for failing in RATES {
        for kind in Kind::ALL {
            let runs: Vec<_> =
                (0..SEEDS).map(|seed| measure(kind, seed, failing, STEADY)).collect();
            let (success, load) = (mean(&runs, |run| run.success), mean(&runs, |run| run.load));
            successes[kind as usize].points.push((failing.into(), success * 100.0));
            loads[kind as usize].points.push((failing.into(), load));
            // The first rate has its own table, as blips.
            if failing != RATES[0] {
                let range = span(extremes(&runs, |run| run.success), |share| percent(share, 1));
                let failing = format!("{failing}%");
                table.row(cells![failing, kind.label(), percent(success, 1), range, times(load)]);
            }
        }
        if failing != RATES[0] {
            let Totals { success, load, .. } = tolerant(failing, STEADY);
            table.row(cells![
                format!("{failing}%"),
                "tolerant settings",
                percent(success, 1),
                "",
                times(load)
            ]);
        }
    }

    let panel = |title: &str, y, lines: [Line; 3]| Panel {
        title: title.into(),
        x: ("attempts that fail (%)", 10.0..70.0),
        y,
        lines: lines.into(),
        shaded: None,
    };
    let figure = Figure {
        file: "brownout.svg",
        title: "Brown-out: less load on the server, paid for in failed calls",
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
fn our_defaults_trade_successes_for_load() {
    let [backon, budget, breaker] =
        Kind::ALL.map(|kind| measure(kind, 0, 50, Load::per_second(500, 10)));
    assert!(backon.success > 0.92 && backon.load > 1.8, "{backon:?}");
    assert!((0.5..0.65).contains(&budget.success) && budget.load < 1.2, "{budget:?}");
    assert!(breaker.success < 0.1 && breaker.load < 0.2, "{breaker:?}");
}

#[test]
fn a_seed_repeats_its_figures() {
    for kind in Kind::ALL {
        let run = |seed| measure(kind, seed, 30, Load::per_second(500, 2));
        assert_eq!(run(0), run(0));
        assert_ne!(run(0), run(1));
    }
}

#[test]
fn tolerant_settings_keep_the_successes() {
    let totals = tolerant(40, Load::per_second(500, 10));
    assert!(totals.success > 0.96 && totals.breaker_openings == 0, "{totals:?}");
}
