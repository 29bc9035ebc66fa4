//! A thousand clients fail at one instant, and keep failing. When do their retries arrive?

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use resilience_core::{Backoff, resilient};
use tokio::time::{Instant, sleep};

use super::Report;
use crate::clients::{Client, Kind};
use crate::load::Load;
use crate::plot::{Figure, Line, Panel};
use crate::servers::{Fault, Server};
use crate::sim::{ms, simulate};
use crate::table::{Table, cells};

const SEED: u32 = 0;
const HERD: Load = Load { calls: 1_000, over: Duration::ZERO };
const BIN_MILLIS: usize = 10;
const PLOTTED_MILLIS: usize = 1_500;

#[derive(Clone, Copy, Debug)]
enum Herd {
    /// Clients that share nothing, as if each were a process: only the backoff spreads them.
    Apart(Backoff),
    Sharing(Kind),
}

const HERDS: [Herd; 8] = [
    Herd::Apart(Backoff::None),
    Herd::Apart(Backoff::Constant),
    Herd::Apart(Backoff::Exponential),
    Herd::Apart(Backoff::EqualJitter),
    Herd::Apart(Backoff::FullJitter),
    Herd::Apart(Backoff::DecorrelatedJitter),
    Herd::Sharing(Kind::Backon),
    Herd::Sharing(Kind::Budget),
];

/// Fails every request after 10ms, and notes when it arrived.
#[derive(Default)]
struct Down {
    arrivals: RefCell<Vec<Instant>>,
}

impl Server for Down {
    async fn serve(&self) -> Result<(), Fault> {
        self.arrivals.borrow_mut().push(Instant::now());
        sleep(ms(10)).await;
        Err(Fault::Failed)
    }
}

#[resilient(retries = 3, idempotent = true, backoff = backoff, budget = false)]
async fn call_apart(server: &Down, backoff: Backoff) -> Result<(), Fault> {
    server.serve().await
}

/// The retries that arrive in each bin, up to the last one.
fn measure(herd: Herd) -> Vec<u32> {
    let server = Rc::new(Down::default());
    let called = Rc::clone(&server);
    simulate(SEED, async {
        match herd {
            Herd::Apart(backoff) => {
                HERD.offer(SEED, async move || call_apart(&called, backoff).await).await
            }
            Herd::Sharing(kind) => Client::new(kind, SEED).send(HERD, &called).await,
        }
    });
    let arrivals = server.arrivals.take();
    let mut bins = Vec::new();
    for retry in &arrivals[HERD.calls as usize..] {
        let bin = (*retry - arrivals[0]).as_millis() as usize / BIN_MILLIS;
        bins.resize(bins.len().max(bin + 1), 0);
        bins[bin] += 1;
    }
    bins
}

fn peak(bins: &[u32]) -> u32 {
    bins.iter().copied().max().unwrap_or(0)
}

fn panel(title: String, herd: Herd, bins: &[u32]) -> Panel {
    let points = (0..=PLOTTED_MILLIS / BIN_MILLIS)
        .map(|bin| ((bin * BIN_MILLIS) as f64, bins.get(bin).copied().unwrap_or(0).into()));
    let line = match herd {
        Herd::Sharing(kind) => Line::of(kind, points),
        Herd::Apart(_) => Line {
            label: "#[resilient]: backoff alone".into(),
            colour: crate::plot::COLOURS[3],
            ..Line::of(Kind::Budget, points)
        },
    };
    let top = if peak(bins) > 250 { 1_050.0 } else { 250.0 };
    Panel {
        title,
        x: ("time (ms)", 0.0..PLOTTED_MILLIS as f64),
        y: ("retries per 10ms", 0.0..top),
        lines: vec![line],
        shaded: None,
    }
}

pub fn run() -> Report {
    let mut table = Table::new(
        "Herd: 1,000 clients fail at one instant, three retries",
        &["Backoff", "Retries", "Peak in 10ms", "All sent within"],
    );
    let mut panels = Vec::new();
    for herd in HERDS {
        let label = match herd {
            Herd::Apart(backoff) => backoff.to_string(),
            Herd::Sharing(Kind::Backon) => "backon".into(),
            Herd::Sharing(kind) => format!("full_jitter, one shared {}", kind.label()),
        };
        let bins = measure(herd);
        let within = format!("{}ms", bins.len() * BIN_MILLIS);
        table.row(cells![label, bins.iter().sum::<u32>(), peak(&bins), within]);
        panels.push(panel(format!("{label}: peak {}", peak(&bins)), herd, &bins));
    }
    let figure = Figure {
        file: "herd.svg",
        title: "Retries after 1,000 clients fail at one instant (note the two vertical scales)",
        columns: 2,
        panel_height: 200,
        panels,
    };
    Report { table, figure: Some(figure) }
}

#[test]
fn jitter_spreads_a_herd_and_a_budget_thins_it() {
    for herd in HERDS {
        let expected = match herd {
            Herd::Apart(Backoff::None | Backoff::Constant | Backoff::Exponential) => 1_000..=1_000,
            Herd::Sharing(Kind::Budget) => 1..=25,
            _ => 50..=250,
        };
        let peak = peak(&measure(herd));
        assert!(expected.contains(&peak), "{herd:?} peaked at {peak}");
    }
}
