//! The options for queues, streams and quotas, all in one function, against the default client.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use resilience_core::{
    BulkheadConfig, Config, Policy, Priority, RateLimitConfig, attempt, resilient, snapshot,
};
use tokio::time::timeout;

use super::REPORTED;
use super::run::offer;
use super::server::{Site, Visit};
use super::world::{Arrivals, TIMEOUT, World};
use crate::clients::{Client, Kind};
use crate::experiments::Report;
use crate::servers::Fault;
use crate::sim::{each, extremes, mean, secs, simulate};
use crate::table::{Table, cells, percent};

const BACKGROUND_SHARE: f64 = 0.25;
const MEAN_COST: f64 = 2.0;
/// A call that takes this long has hung.
const HANG: Duration = secs(120);

#[derive(Clone, Copy, PartialEq)]
enum Caller {
    Default,
    /// Its rate limit and bulkhead never fill, so they cannot make up for harm by another option.
    Roomy,
    Tight,
}

/// The shares of calls that the server answered, and counts.
struct Outcome {
    normal: f64,
    background: f64,
    refused: u64,
    hung: u64,
}

/// From a key's later digits, since its first ones decide whether it always fails.
fn priority(key: f64) -> Priority {
    if (key * 1e3).fract() < BACKGROUND_SHARE { Priority::Background } else { Priority::Normal }
}

fn cost(key: f64) -> u32 {
    1 + (key * 1e6) as u32 % 3
}

/// Gives whether the server answered. Every attempt gets the same start, and then waits for the rest.
#[resilient(policy = "options", idempotent = true, per = process, idle_timeout = "500ms",
            priority = priority(key), cost = MEAN_COST as u32,
            fallback = |_, _| Ok(false), fallback_if = |_, _| priority(key) == Priority::Background)]
async fn fetch(site: &Site, process: u32, key: f64) -> Result<bool, Fault> {
    attempt::progress(1);
    site.serve(key).await?;
    attempt::set_cost(cost(key));
    Ok(true)
}

fn install(world: &World, caller: Caller) {
    let share = world.mean_rate() / f64::from(world.processes);
    let (calls, slots) = match caller {
        Caller::Tight => ((2.0 * share).max(5.0), 100),
        _ => (1e6, 1_000_000),
    };
    let permits = (calls * MEAN_COST).ceil() as u32;
    let policy = Policy::new().retries(3).breaker("server").bulkhead("slots").rate_limit("quota");
    Config::new()
        .bulkhead("slots", BulkheadConfig::new().max_concurrent(slots).max_waiting(1_000))
        .rate_limit("quota", RateLimitConfig::new().rate(permits, secs(1)).burst(permits))
        .policy("options", policy)
        .install()
        .expect("a valid config");
}

fn measure(world: World, caller: Caller) -> Outcome {
    simulate(world.seed, async {
        install(&world, caller);
        let client = Client::new(Kind::Adaptive, world.seed).processes(world.processes);
        let client = client.timeout(Duration::from_secs_f64(TIMEOUT));
        // Calls made and calls answered, for each priority.
        let (counts, hung) = (Rc::<[[Cell<u32>; 2]; 2]>::default(), Rc::new(Cell::new(0)));
        let (tally, hangs) = (Rc::clone(&counts), Rc::clone(&hung));
        let call = async move |site: &Site, process, key| {
            let call = async {
                match caller {
                    Caller::Default => {
                        client.call_from(process, &Visit { site, key }).await.is_ok()
                    }
                    _ => fetch(site, process, key).await.unwrap_or(false),
                }
            };
            let ending = timeout(HANG, call).await;
            hangs.update(|count| count + u64::from(ending.is_err()));
            let [made, answered] = &tally[usize::from(priority(key) == Priority::Background)];
            made.update(|count| count + 1);
            answered.update(|count| count + u32::from(ending == Ok(true)));
            ending == Ok(true)
        };
        offer(world, &Site::new(world), call).await;

        let success = |[made, answered]: &[Cell<u32>; 2], share: f64| {
            let possible = match world.arrivals {
                Arrivals::Workers { .. } => share * world.mean_rate() * world.seconds,
                _ => made.get().into(),
            };
            f64::from(answered.get()) / possible
        };
        let figures = snapshot();
        Outcome {
            normal: success(&counts[0], 1.0 - BACKGROUND_SHARE),
            background: success(&counts[1], BACKGROUND_SHARE),
            refused: figures.bulkheads.iter().map(|it| it.refused).sum::<u64>()
                + figures.rate_limits.iter().map(|it| it.refused).sum::<u64>(),
            hung: hung.get(),
        }
    })
}

fn table(seeds: Range<u32>) -> Table {
    let headings = [
        "Client",
        "Normal calls",
        "Background calls",
        "Mean lead",
        "At worst",
        "Worlds with a refusal by a limit",
        "Calls that hang",
    ];
    let (mut table, seeds) = (Table::new("Options together", &headings), Vec::from_iter(seeds));
    let run = |caller| each(&seeds, |&seed| measure(World::drawn(seed), caller));
    let [default, roomy, tight] = [Caller::Default, Caller::Roomy, Caller::Tight].map(run);
    for (name, all) in [("default", &default), ("roomy limits", &roomy), ("tight limits", &tight)] {
        let lead = |(ours, theirs): (&Outcome, &Outcome)| 100.0 * (ours.normal - theirs.normal);
        let leads: Vec<_> = all.iter().zip(&default).map(lead).collect();
        let (lead, hung) = (mean(&leads, |it| *it), all.iter().map(|it| it.hung).sum::<u64>());
        table.row(cells![
            name,
            percent(mean(all, |it| it.normal), 1),
            percent(mean(all, |it| it.background), 1),
            format!("{lead:+.1}"),
            format!("{:+.1}", extremes(&leads, |it| *it).0),
            all.iter().filter(|it| it.refused > 0).count(),
            hung
        ]);
        if name != "default" {
            table.target("default − 2 points, none hangs", lead >= -2.0 && hung == 0);
        }
    }
    table
}

pub fn options() -> Report {
    Report { table: table(REPORTED.start..REPORTED.start + 60), figure: None }
}

#[test]
fn normal_calls_do_not_pay_for_the_options() {
    table(0..8).assert_met(2);
}
