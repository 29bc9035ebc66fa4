//! A healthy server that takes 300 to 400ms, behind a timeout of 100ms. Every attempt is wasted.

use std::time::Duration;

use resilience_core::snapshot::{LatencySnapshot, TimeoutAdvice};
use resilience_core::{Config, snapshot};

use super::Report;
use crate::clients::{Client, Kind, Totals};
use crate::load::{Load, STEADY};
use crate::servers::Flaky;
use crate::sim::{ms, secs, simulate};
use crate::table::{Table, cells, percent, times};

const SEED: u32 = 0;
const TOO_SHORT: Duration = ms(100);
const GENEROUS: Duration = secs(2);

fn measure(kind: Kind, timeout: Duration, load: Load) -> (Totals, Option<LatencySnapshot>) {
    simulate(SEED, async {
        Config::new().track_latency(true).install().expect("a valid config");
        let client = Client::new(kind, SEED).timeout(timeout);
        let function = client.function();
        let totals = client.totals(load, Flaky::new(SEED, 0.0).latency(ms(300)..=ms(400))).await;
        (totals, snapshot().function(function).and_then(|function| function.latency.clone()))
    })
}

fn describe(latency: &LatencySnapshot) -> String {
    let (timed_out, timed) = (latency.timed_out, latency.answered + latency.timed_out);
    match latency.advice {
        TimeoutAdvice::TimeoutTooShort => format!("too short: {timed_out} of {timed} timed out"),
        TimeoutAdvice::Suggested(timeout) => format!("use {timeout:?}"),
        _ => format!("none yet: only {timed} attempts"),
    }
}

pub fn run() -> Report {
    let mut table = Table::new(
        "Timeout too short: 500 calls/s for 60s, the server takes 300 to 400ms",
        &["Timeout", "Client", "Success", "Load", "Wasted attempts", "The snapshot's advice"],
    );
    let mut row = |kind: Kind, timeout: Duration| {
        let (totals, latency) = measure(kind, timeout, STEADY);
        let useful = (totals.success * STEADY.calls as f64).round() as u64;
        table.row(cells![
            format!("{timeout:?}"),
            kind.label(),
            percent(totals.success, 0),
            times(totals.load),
            totals.attempts - useful,
            latency.as_ref().map(describe).unwrap_or_default(),
        ]);
        latency.map(|latency| latency.advice)
    };
    for kind in Kind::ALL {
        row(kind, TOO_SHORT);
    }
    // What an operator would do next: raise the timeout, then take the advice.
    if let Some(TimeoutAdvice::Suggested(timeout)) = row(Kind::Adaptive, GENEROUS) {
        row(Kind::Adaptive, timeout);
    }
    Report { table, figure: None }
}

#[test]
fn a_short_timeout_wastes_little_and_the_advice_repairs_it() {
    let load = Load::per_second(500, 3);
    assert_eq!(measure(Kind::Backon, TOO_SHORT, load).0.load, 4.0);
    let (totals, latency) = measure(Kind::Budget, TOO_SHORT, load);
    assert!(totals.success == 0.0 && totals.load < 1.1, "{totals:?}");
    assert_eq!(latency.unwrap().advice, TimeoutAdvice::TimeoutTooShort);

    let advice = measure(Kind::Breaker, GENEROUS, load).1.unwrap().advice;
    let TimeoutAdvice::Suggested(timeout) = advice else { panic!("{advice:?}") };
    let (totals, _) = measure(Kind::Breaker, timeout, load);
    assert_eq!((totals.success, totals.load), (1.0, 1.0));
}
