//! What a hedge gains when a few attempts are slow, and what it costs when they all are.

#[path = "../../../examples/examples/tails/hedgers.rs"]
mod hedgers;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hedgers::{Caller, DELAY, Hedger, Sender, caller};
use rand::RngExt;
use resilience_core::resilient;
use tokio::task::spawn_local;
use tokio::time::{Instant, interval, sleep_until, timeout};

use super::Report;
use crate::load::Load;
use crate::servers::Fault;
use crate::sim::{Rng, Stream, extremes, ms, rng, secs, simulate};
use crate::table::{Table, cells, percent, span};

const TIMEOUT: Duration = ms(500);
const STALL: std::ops::Range<Duration> = secs(3)..secs(5);
/// Saved hedges join the queue as a stall begins, and put off recovery. More seconds than this fail.
const KNOWN_LAG: f64 = 0.1;

#[derive(Clone, Copy, PartialEq)]
enum Scenario {
    /// 2% of attempts take a second, and the rest 5 to 15ms.
    Tail,
    /// Every attempt takes 200 to 300ms.
    Slow,
    /// A server of 1,000 attempts a second, in order, which also serves those whose callers have left.
    Stall,
}

struct Server {
    scenario: Scenario,
    rng: Rng,
    busy_until: Duration,
    attempts: u32,
}

impl Server {
    /// When an attempt that arrives `now` is answered.
    fn book(&mut self, now: Duration) -> Duration {
        self.attempts += 1;
        match self.scenario {
            Scenario::Tail if self.rng.random_bool(0.02) => now + secs(1),
            Scenario::Tail => now + self.rng.random_range(ms(5)..=ms(15)),
            Scenario::Slow => now + self.rng.random_range(ms(200)..=ms(300)),
            Scenario::Stall => {
                let turn = now.max(self.busy_until);
                self.busy_until = ms(1) + if STALL.contains(&turn) { STALL.end } else { turn };
                self.busy_until
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Client {
    /// In a stall, its caller leaves after the timeout.
    Once(Hedger),
    /// Three retries, the timeout for each attempt, and the default budget.
    Retrying(Option<Duration>),
}

#[resilient(hedge_after = delay, idempotent = true, retries = 3, timeout = TIMEOUT)]
async fn retrying(send: Sender, delay: Option<Duration>) -> io::Result<()> {
    send().await
}

/// seatbelt's own clock ignores tokio's pause, so this one follows tokio's, by the millisecond.
fn virtual_clock() -> tick::Clock {
    let control = tick::ClockControl::new();
    let clock = control.to_clock();
    spawn_local(async move {
        let mut ticks = interval(ms(1));
        ticks.tick().await;
        loop {
            ticks.tick().await;
            control.advance(ms(1));
        }
    });
    clock
}

struct Run {
    p99: Duration,
    /// Attempts beyond one for each call, as a share of the calls.
    extra: f64,
    /// Seconds from the end of the stall to the start of the last call that failed or took longer
    /// than the timeout. Infinite if that was in the run's last second.
    recovery: f64,
}

fn measure(scenario: Scenario, client: Client, seconds: u64, seed: u32) -> Run {
    simulate(seed, async {
        let rng = rng(seed, Stream::Server);
        let server = Server { scenario, rng, busy_until: Duration::ZERO, attempts: 0 };
        let (server, origin) = (Arc::new(Mutex::new(server)), Instant::now());
        let shared = Arc::clone(&server);
        let send: Sender = Arc::new(move || {
            let done = shared.lock().expect("no panic").book(origin.elapsed());
            Box::pin(async move {
                sleep_until(origin + done).await;
                Ok(())
            })
        });
        let call: Caller = match client {
            Client::Once(hedger) => hedger.caller(send, virtual_clock),
            Client::Retrying(delay) => caller(move || retrying(send.clone(), delay)),
        };
        let leaves = scenario == Scenario::Stall && matches!(client, Client::Once(_));
        let patience = if leaves { TIMEOUT } else { secs(60) };
        let call = async move || match timeout(patience, call()).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Fault::Failed),
            Err(_) => Err(Fault::TimedOut),
        };
        let mut calls = Load::per_second(700, seconds).offer(seed, call).await;

        let last_bad = calls.iter().rfind(|call| !call.succeeded || call.took > TIMEOUT + ms(1));
        let recovery = match last_bad.map_or(Duration::ZERO, |call| call.started) {
            at if at >= secs(seconds - 1) => f64::INFINITY,
            at => at.saturating_sub(STALL.end).as_secs_f64(),
        };
        calls.sort_unstable_by_key(|call| call.took);
        let attempts = f64::from(server.lock().expect("no panic").attempts);
        Run {
            p99: calls[(calls.len() * 99).div_ceil(100) - 1].took,
            extra: attempts / calls.len() as f64 - 1.0,
            recovery,
        }
    })
}

fn table(seconds: u64, seeds: u32) -> Table {
    let mut table = Table::new(
        "Hedging: 700 calls/s",
        &["Scenario", "Client", "p99", "More attempts", "Recovery"],
    );
    for (scenario, name) in [
        (Scenario::Tail, "2% take 1s"),
        (Scenario::Slow, "All are slow"),
        (Scenario::Stall, "A stall of 2s"),
    ] {
        let stalls = scenario == Scenario::Stall;
        let mut clients = Hedger::ALL.map(|one| (one.label(), Client::Once(one))).to_vec();
        if stalls {
            clients.push(("retries, no hedge", Client::Retrying(None)));
            clients.push(("retries, 50ms", Client::Retrying(Some(DELAY))));
        }
        let mut unhedged = Vec::new();
        for (label, client) in clients {
            let runs: Vec<_> =
                (0..seeds).map(|seed| measure(scenario, client, seconds, seed)).collect();
            let p99 = extremes(&runs, |run| run.p99.as_secs_f64() * 1e3);
            let extra = extremes(&runs, |run| run.extra);
            let wait = |s: f64| if s.is_finite() { format!("{s:.2}s") } else { "never".into() };
            table.row(cells![
                name,
                label,
                if stalls { String::new() } else { span(p99, |p99| format!("{p99:.0}ms")) },
                span(extra, |share| percent(share, 2)),
                if stalls {
                    span(extremes(&runs, |run| run.recovery), wait)
                } else {
                    String::new()
                },
            ]);
            match client {
                Client::Once(Hedger::Plain) | Client::Retrying(None) => unhedged = runs,
                Client::Once(Hedger::Tower | Hedger::Seatbelt) => {}
                _ if scenario == Scenario::Tail => {
                    table.target("≤ 80ms, ≤ 3%", p99.1 <= 80.0 && extra.1 <= 0.03);
                }
                _ if scenario == Scenario::Slow => table.target("≤ 10%", extra.1 <= 0.1),
                _ => {
                    let within = |lag: f64| {
                        runs.iter().zip(&unhedged).all(|(with, without)| {
                            with.extra - without.extra <= 0.1
                                && with.recovery <= without.recovery + lag
                        })
                    };
                    if !within(0.0) && within(KNOWN_LAG) {
                        table.aim("≤ 10%, no later", false);
                    } else {
                        table.target("≤ 10%, no later", within(0.0));
                    }
                }
            }
        }
    }
    table
}

pub fn run() -> Report {
    Report { table: table(20, 3), figure: None }
}

#[test]
fn a_hedge_cuts_the_tail_and_adds_little_load() {
    let table = table(11, 1);
    table.assert_met(table.verdicts().len().max(4));
}
