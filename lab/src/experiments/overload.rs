//! One stall fills a queue. Can the server catch up while its clients time out and retry?

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use resilience_core::{BudgetConfig, Config};
use tokio::time::{Instant, sleep_until};

use super::Report;
use crate::clients::{Client, Kind};
use crate::load::{Load, success};
use crate::plot::{Figure, Line, Panel};
use crate::servers::{Fault, Server};
use crate::sim::{each, extremes, mean, ms, secs, simulate_in_a_fleet};
use crate::table::{Table, cells, percent, span};

const SERVICE_TIME: Duration = ms(1);
const CALLS_PER_SECOND: u64 = 700;
const TIMEOUT: Duration = ms(500);
/// The stall that the targets are for. Others show how much its length matters.
const STALL: Duration = secs(5);
const OTHER_STALLS: [Duration; 3] = [ms(600), secs(1), secs(6)];
/// The second at which every stall ends.
const RESUMES: usize = 15;
const SECONDS: u64 = 60;
const SEEDS: [u32; 3] = [0, 1, 2];
/// Each process earns its own ten retries a second.
const FLEETS: [u32; 2] = [10, 50];
/// These divide one budget.
const JOINED_FLEETS: [u32; 2] = [50, 500];

/// Serves one request at a time, in order, whether or not its client is still waiting.
struct Fifo {
    origin: Instant,
    stall: Range<Duration>,
    busy_until: Cell<Duration>,
    /// The requests that arrived in each second.
    arrivals: RefCell<Vec<u32>>,
}

impl Server for Fifo {
    async fn serve(&self) -> Result<(), Fault> {
        let now = self.origin.elapsed();
        if let Some(count) = self.arrivals.borrow_mut().get_mut(now.as_secs() as usize) {
            *count += 1;
        }
        let turn = now.max(self.busy_until.get());
        let done = SERVICE_TIME + if self.stall.contains(&turn) { self.stall.end } else { turn };
        // The time is booked now, so a client that gives up does not free it.
        self.busy_until.set(done);
        sleep_until(self.origin + done).await;
        Ok(())
    }
}

struct Run {
    /// By the second in which the calls started.
    success_by_second: Vec<f64>,
    arrivals_by_second: Vec<u32>,
    success: f64,
}

impl Run {
    /// Whole seconds from the end of the stall until success stays at 99% or more. Infinite if
    /// the run ends first.
    fn recovery(&self) -> f64 {
        let after = &self.success_by_second[RESUMES..];
        let took = after.iter().rposition(|&share| share < 0.99).map_or(0, |last| last + 1);
        if took < after.len() { took as f64 } else { f64::INFINITY }
    }

    /// With more arriving than it can serve, the server will not recover after the run either.
    fn is_stuck(&self) -> bool {
        let still_growing = |&arrivals: &u32| SERVICE_TIME * arrivals > secs(1);
        self.recovery().is_infinite() && self.arrivals_by_second.last().is_some_and(still_growing)
    }
}

fn measure(kind: Kind, seed: u32, stall: Duration, seconds: u64) -> Run {
    measure_client(Client::new(kind, seed), 1, seed, stall, seconds)
}

fn measure_joined(processes: u32, seed: u32, seconds: u64) -> Run {
    let client = Client::new(Kind::Budget, seed).processes(processes);
    measure_client(client, processes, seed, STALL, seconds)
}

/// Each process gets one of this many `shares` of the budget.
fn measure_client(client: Client, shares: u32, seed: u32, stall: Duration, seconds: u64) -> Run {
    simulate_in_a_fleet(seed, shares, async {
        let budget = Config::new().default_budget(BudgetConfig::new().fleet(true));
        budget.install().expect("the config is valid");
        let resumes = secs(RESUMES as u64);
        let server = Rc::new(Fifo {
            origin: Instant::now(),
            stall: resumes - stall..resumes,
            busy_until: Cell::default(),
            arrivals: RefCell::new(vec![0; seconds as usize]),
        });
        let load = Load::per_second(CALLS_PER_SECOND, seconds);
        let calls = client.timeout(TIMEOUT).send(load, &server).await;
        let by_second = calls.chunk_by(|a, b| a.started.as_secs() == b.started.as_secs());
        Run {
            success_by_second: by_second.map(success).collect(),
            arrivals_by_second: server.arrivals.take(),
            success: success(&calls),
        }
    })
}

fn target(kind: Kind, runs: &[Run]) -> (&'static str, bool) {
    let (_, slowest) = extremes(runs, Run::recovery);
    match kind {
        Kind::Backon | Kind::NoRetries => ("never", runs.iter().all(Run::is_stuck)),
        Kind::Budget => ("≤ 15s", slowest <= 15.0),
        Kind::Breaker | Kind::Adaptive => ("≤ 3s", slowest <= 3.0),
    }
}

fn wait(took: f64) -> String {
    if took.is_finite() { format!("{took}s") } else { "never".into() }
}

pub fn run() -> Report {
    let mut table = Table::new(
        "Overload: 700 calls/s for 60s, a server of 1,000/s, a 500ms timeout, one stall",
        &["Stall", "Client", "Success", "Back to 99% after"],
    );
    let mut plotted = Vec::new();
    for stall in [STALL].into_iter().chain(OTHER_STALLS) {
        for kind in Kind::ALL {
            let mut runs = each(&SEEDS, |&seed| measure(kind, seed, stall, SECONDS));
            table.row(cells![
                format!("{stall:?}"),
                kind.label(),
                percent(mean(&runs, |run| run.success), 1),
                span(extremes(&runs, Run::recovery), wait),
            ]);
            if stall == STALL {
                let (target, met) = target(kind, &runs);
                table.target(target, met);
                plotted.push((kind, runs.swap_remove(0)));
            }
        }
    }
    Report { table, figure: Some(figure(&plotted)) }
}

pub fn fleets() -> Report {
    let mut table = Table::new(
        "The same, from many processes",
        &["Stall", "Client", "Success", "Back to 99% after"],
    );
    for (processes, kind) in FLEETS
        .into_iter()
        .flat_map(|size| [Kind::Budget, Kind::Breaker, Kind::Adaptive].map(|kind| (size, kind)))
    {
        let run = measure_client(Client::new(kind, 0).processes(processes), 1, 0, STALL, SECONDS);
        let client = format!("{}, {processes} processes", kind.label());
        table.row(cells![
            format!("{STALL:?}"),
            client,
            percent(run.success, 1),
            wait(run.recovery())
        ]);
    }
    for processes in JOINED_FLEETS {
        let runs = each(&SEEDS, |&seed| measure_joined(processes, seed, SECONDS));
        table.row(cells![
            format!("{STALL:?}"),
            format!("fleet budget, {processes} processes"),
            percent(mean(&runs, |run| run.success), 1),
            span(extremes(&runs, Run::recovery), wait),
        ]);
        let (target, met) = target(Kind::Budget, &runs);
        table.target(target, met);
    }
    Report { table, figure: None }
}

fn figure(runs: &[(Kind, Run)]) -> Figure {
    let panel = |title: &str, y, value: fn(&Run, usize) -> f64| {
        let points = |run| (0..SECONDS as usize).map(move |at| (at as f64 + 0.5, value(run, at)));
        Panel {
            title: title.into(),
            x: ("time (s)", 0.0..SECONDS as f64),
            y,
            lines: runs.iter().map(|(kind, run)| Line::of(*kind, points(run))).collect(),
            shaded: Some(("stall", RESUMES as f64 - STALL.as_secs_f64()..RESUMES as f64)),
        }
    };
    Figure {
        file: "overload.svg",
        title: "A server stalls for 5s under 700 calls/s, with a 500ms timeout and three retries",
        columns: 1,
        panel_height: 240,
        panels: vec![
            panel("Calls that succeed", ("success (%)", 0.0..115.0), |run, at| {
                run.success_by_second[at] * 100.0
            }),
            panel(
                "Load on the server, which can serve 1,000 attempts/s",
                ("attempts/s", 0.0..3_400.0),
                |run, at| run.arrivals_by_second[at].into(),
            ),
        ],
    }
}

#[test]
fn five_hundred_processes_that_share_a_budget_recover_too() {
    let runs = [measure_joined(500, 0, 32)];
    assert!(target(Kind::Budget, &runs).1, "they recovered after {}s", runs[0].recovery());
}

#[test]
fn we_recover_from_a_stall_and_backon_does_not() {
    for (kind, seconds) in
        [(Kind::Backon, 22), (Kind::Budget, 32), (Kind::Breaker, 20), (Kind::Adaptive, 20)]
    {
        let runs = [measure(kind, 0, STALL, seconds)];
        let (target, met) = target(kind, &runs);
        assert!(met, "{kind:?} recovered after {}s; the target is {target}", runs[0].recovery());
    }
}
