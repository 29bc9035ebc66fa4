//! Clients race to write one versioned row: a check of our backoffs against an outside model.
//!
//! `aws_backoff.csv` holds means of 100 runs of aws-samples/aws-arch-backoff-simulator, the
//! simulator behind the AWS article on backoff and jitter.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use rand_distr::{Distribution, Normal};
use resilience_core::{Backoff, resilient};
use tokio::time::{Instant, sleep};

use super::Report;
use crate::load::Load;
use crate::plot::{COLOURS, Figure, Line, Panel};
use crate::servers::Fault;
use crate::sim::{Rng, Stream, deviation, mean, rng, secs, simulate};
use crate::table::{Table, cells};

const REFERENCE: &str = include_str!("../aws_backoff.csv");
/// Each with its name in the reference.
const BACKOFFS: [(Backoff, &str); 5] = [
    (Backoff::None, "None"),
    (Backoff::Exponential, "Exponential"),
    (Backoff::EqualJitter, "EqualJitter"),
    (Backoff::FullJitter, "FullJitter"),
    (Backoff::DecorrelatedJitter, "Decorr"),
];

#[derive(Clone, Copy, Debug)]
struct Cost {
    writes: f64,
    /// Until the last client is done. The model's unit of time is a second here, so that
    /// tokio's rounding to milliseconds does not show.
    time: f64,
}

struct Comparison {
    backoff: Backoff,
    clients: u64,
    ours: Cost,
    reference: Cost,
}

struct Row {
    version: Cell<u64>,
    writes: Cell<u64>,
    network: RefCell<Rng>,
}

impl Row {
    fn leg(&self) -> Duration {
        let delay = Normal::new(10.0_f64, 2.0).expect("a finite deviation");
        Duration::from_secs_f64(delay.sample(&mut *self.network.borrow_mut()).abs())
    }
}

#[resilient(
    retries = "unlimited",
    backoff = backoff,
    base_delay = secs(if backoff == Backoff::DecorrelatedJitter { 5 } else { 10 }),
    max_delay = "2000s",
    budget = false
)]
async fn update(row: &Row, backoff: Backoff) -> Result<(), Fault> {
    sleep(row.leg()).await;
    let read = row.version.get();
    // The answer to the read comes back, and the write goes out.
    sleep(row.leg() + row.leg()).await;
    row.writes.update(|writes| writes + 1);
    let current = row.version.get() == read;
    if current {
        row.version.set(read + 1);
    }
    sleep(row.leg()).await;
    if current { Ok(()) } else { Err(Fault::Failed) }
}

fn measure(backoff: Backoff, clients: u64, seed: u32) -> Cost {
    let network = RefCell::new(rng(seed, Stream::Server));
    let row = Rc::new(Row { version: Cell::new(0), writes: Cell::new(0), network });
    let shared = Rc::clone(&row);
    simulate(seed, async {
        let start = Instant::now();
        let together = Load { calls: clients, over: Duration::ZERO };
        together.offer(seed, async move || update(&shared, backoff).await).await;
        assert_eq!(row.version.get(), clients, "every client writes once");
        Cost { writes: row.writes.get() as f64, time: start.elapsed().as_secs_f64() }
    })
}

/// Reruns each line of the reference that has at most `max_clients`.
fn compare(max_clients: u64) -> Vec<Comparison> {
    let rerun = |line: &str| {
        let fields: Vec<_> = line.split(',').collect();
        let number = |column: usize| fields[column].parse::<f64>().expect("a number");
        let clients = Some(number(0) as u64).filter(|&clients| clients <= max_clients)?;
        let (backoff, _) =
            BACKOFFS.into_iter().find(|(_, name)| *name == fields[1]).expect("a known backoff");
        // Large crowds take most of the lab's time, and their runs vary least.
        let seeds = if clients <= 10 { 100 } else { 20 };
        let runs: Vec<_> = (0..seeds).map(|seed| measure(backoff, clients, seed)).collect();
        let ours =
            Cost { writes: mean(&runs, |run| run.writes), time: mean(&runs, |run| run.time) };
        let reference = Cost { writes: number(2), time: number(3) };
        Some(Comparison { backoff, clients, ours, reference })
    };
    REFERENCE.lines().skip(1).filter_map(rerun).collect()
}

fn table(comparisons: &[Comparison]) -> Table {
    let mut table = Table::new(
        "Contention: clients race to write one row, beside aws-arch-backoff-simulator",
        &["Clients", "Backoff", "Writes", "Reference", "Time", "Reference"],
    );
    for Comparison { backoff, clients, ours, reference } in comparisons {
        let writes = deviation(ours.writes, reference.writes);
        let time = deviation(ours.time, reference.time);
        table.row(cells![
            clients,
            backoff,
            format!("{:.1} ({:+.1}%)", ours.writes, writes * 100.0),
            format!("{:.1}", reference.writes),
            format!("{:.0} ({:+.1}%)", ours.time, time * 100.0),
            format!("{:.0}", reference.time),
        ]);
        table.target("±5%, ±15%", writes.abs() <= 0.05 && time.abs() <= 0.15);
    }
    table
}

fn figure(comparisons: &[Comparison]) -> Figure {
    let panel = |title: &str, y: (_, std::ops::Range<f64>), value: fn(Cost) -> f64| {
        let line = |((backoff, _), colour): ((Backoff, _), _)| {
            let rows = comparisons.iter().filter(|row| row.backoff == backoff);
            let points = |cost: fn(&Comparison) -> Cost| {
                rows.clone().map(|row| (row.clients as f64, value(cost(row)))).collect()
            };
            let (points, reference) = (points(|row| row.ours), points(|row| row.reference));
            Line { label: backoff.to_string(), colour, points, reference }
        };
        let mut lines: Vec<_> = BACKOFFS.into_iter().zip(COLOURS).map(line).collect();
        // One line that is off the scale should not flatten the others.
        lines.retain(|line| line.points.iter().all(|(_, value)| y.1.contains(value)));
        Panel { title: title.into(), x: ("clients", 0.0..200.0), y, lines, shaded: None }
    };
    Figure {
        file: "contention.svg",
        title: "Contending clients: lines are ours, rings are the AWS simulator's",
        columns: 2,
        panel_height: 350,
        panels: vec![
            panel("Work", ("writes", 0.0..9_000.0), |cost| cost.writes),
            panel("Time (exponential is off the scale)", ("time (s)", 0.0..11_000.0), |cost| {
                cost.time
            }),
        ],
    }
}

pub fn run() -> Report {
    let comparisons = compare(u64::MAX);
    Report { table: table(&comparisons), figure: Some(figure(&comparisons)) }
}

#[test]
fn ten_contending_clients_match_the_reference() {
    table(&compare(10)).assert_met(BACKOFFS.len());
}
