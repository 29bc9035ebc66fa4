//! The kinds of trouble, each with its goal.

use super::dependency::Reply::{Fails, Hangs, Succeeds};
use super::dependency::{Model, QUEUES, Reply, scripted};
use super::goal::Goal::{self, *};
use super::goal::TROUBLE;
use super::run::Setup;
use crate::load::Load;

pub type Scenario = (String, Setup, Goal);

const HEALTHY: Reply = Succeeds(10);

fn steady(script: impl Fn(f64, f64) -> Reply + Send + Sync + 'static) -> Setup {
    Setup::new(scripted(script), 500, 60)
}

pub fn flaky(percent: u32, fault: Reply) -> Setup {
    steady(move |_, chance| if chance * 100.0 < f64::from(percent) { fault } else { HEALTHY })
}

/// Healthy, then `fault` for a minute, then as `afterwards` says.
fn outage(fault: Reply, afterwards: impl Fn(f64) -> Reply + Send + Sync + 'static) -> Setup {
    let script = move |second, chance| match second {
        _ if second < TROUBLE.start => HEALTHY,
        _ if second < TROUBLE.end => fault,
        _ => afterwards(chance),
    };
    Setup::new(scripted(script), 500, 100)
}

fn bimodal(chance: f64) -> Reply {
    Succeeds(if (chance * 1_000.0).fract() < 0.5 { 10 } else { 400 })
}

fn fleet(name: String, setup: Setup, processes: u32, goal: Goal) -> Scenario {
    let name = if processes == 1 { name } else { format!("{name}, {processes} processes") };
    (name, setup.processes(processes), goal)
}

fn one(name: &str, setup: Setup, goal: Goal) -> Scenario {
    (name.to_owned(), setup, goal)
}

pub fn trouble() -> Vec<Scenario> {
    let mut all = Vec::new();
    for (verb, fault) in [("fail", Fails), ("hang", Hangs)] {
        for (percent, processes) in [(10, 1), (40, 1), (50, 1), (10, 50), (50, 50)] {
            all.push(fleet(
                format!("{percent}% {verb}"),
                flaky(percent, fault),
                processes,
                NearBackon,
            ));
        }
    }
    for percent in [70, 90] {
        all.push(one(&format!("{percent}% fail"), flaky(percent, Fails), ShareOfNoRetries(1.0)));
    }
    let burst = Some(Load::per_second(810, 10));
    all.extend([
        one("Healthy, slow", steady(|_, _| Succeeds(400)), NoRefusal),
        one("Healthy, bimodal", steady(|_, chance| bimodal(chance)), NoRefusal),
        one("Healthy, a tenfold burst", Setup { burst, ..Setup::new(QUEUES, 90, 60) }, NoRefusal),
        one(
            "Healthy, a cold start",
            steady(|second, _| Succeeds(if second < 3.0 { 440 } else { 10 })),
            NoRefusal,
        ),
        one(
            "Healthy, one call a second",
            Setup::new(scripted(|_, chance| bimodal(chance)), 1, 600),
            NoRefusal,
        ),
    ]);
    for (verb, fault) in [("refuses", Fails), ("hangs", Hangs)] {
        let setup = outage(fault, |_| HEALTHY);
        all.push(one(&format!("An outage that {verb}"), setup.clone(), SparesAndRecovers));
        all.push(one(
            "The same, below three layers",
            Setup { layers: 2, ..setup },
            SparesAndRecovers,
        ));
    }
    all.push(one(
        "It comes back at 400ms",
        outage(Fails, |_| Succeeds(400)),
        Recovers(TROUBLE.end, 2.0),
    ));
    for (processes, within) in [(1, 2.0), (50, 5.0)] {
        for stall in [0.6, 2.0, 5.0, 10.0] {
            let setup =
                Setup::new(Model::Queues { stall: (20.0 - stall, 20.0), cheap: 0.0 }, 700, 40);
            all.push(fleet(
                format!("A stall of {stall}s"),
                setup,
                processes,
                Recovers(20.0, within),
            ));
        }
    }
    for (times, processes, share) in
        [(2, 1, 0.9), (5, 1, 0.9), (2, 50, 0.8), (5, 50, 0.8), (2, 200, 0.7)]
    {
        let setup = Setup::new(QUEUES, times * 1_000, 120);
        all.push(fleet(format!("{times}× load, it queues"), setup, processes, Serves(share)));
    }
    all.push(one("2× load, it shares its time", Setup::new(Model::Shares, 2_000, 60), Serves(0.8)));
    all.push(one("2× load, it sheds", Setup::new(Model::Sheds, 2_000, 60), ShareOfNoRetries(0.85)));
    all
}

/// What has fooled limiters that learn a baseline.
pub fn tricks() -> Vec<Scenario> {
    let hanging = |share: f64, otherwise: fn(f64, f64) -> Reply| {
        steady(move |second, chance| if chance < share { Hangs } else { otherwise(second, chance) })
    };
    let checked = |_, chance: f64| Succeeds(if (chance * 1_000.0).fract() < 0.2 { 1 } else { 250 });
    let slowing = |second, _| Succeeds(if second < 10.0 { 10 } else { 300 });
    let onset = |second, chance| if second > 10.0 && chance < 0.9 { Hangs } else { HEALTHY };
    let cheap = Model::Queues { stall: (0.0, 0.0), cheap: 0.1 };
    let untimed = |setup| Setup { has_timeout: false, ..setup };
    let burst = Some(Load::per_second(2_000, 30));
    vec![
        one("Bimodal, and 20% hang", hanging(0.2, |_, chance| bimodal(chance)), NearBackon),
        fleet("The same".into(), hanging(0.2, |_, chance| bimodal(chance)), 50, NearBackon),
        one("250ms with cheap health checks, and 20% hang", hanging(0.2, checked), NearBackon),
        one("It slows to 300ms, and 5% hang", hanging(0.05, slowing), ShareOfNoRetries(1.0)),
        one("90% start to hang", steady(onset), ShareOfNoRetries(1.0)),
        fleet("90% fail".into(), flaky(90, Fails), 50, ShareOfNoRetries(1.0)),
        one("It comes back bimodal", outage(Hangs, bimodal), Recovers(TROUBLE.end, 15.0)),
        fleet("The same".into(), outage(Hangs, bimodal), 50, Recovers(TROUBLE.end, 15.0)),
        one(
            "Healthy at 400ms, but 2% fail and 2% hang",
            hanging(0.02, |_, chance| if chance > 0.98 { Fails } else { Succeeds(400) }),
            NoRefusal,
        ),
        one("1.05× load for ten minutes", Setup::new(QUEUES, 1_050, 600), Serves(0.9)),
        // The cheap ones take no capacity, and add a ninth to the 90%.
        one("2× load, a tenth of it cheap", Setup::new(cheap, 2_000, 60), Serves(1.0)),
        fleet("5× load".into(), Setup::new(QUEUES, 5_000, 60), 200, Serves(0.7)),
        one(
            "An overload ends",
            Setup { burst, ..Setup::new(QUEUES, 500, 60) },
            Recovers(40.0, 2.0),
        ),
        one(
            "No timeout, it slows to 1.2s",
            untimed(steady(|second, _| Succeeds(if second < 10.0 { 10 } else { 1_200 }))),
            NoRefusal,
        ),
    ]
}
