//! The lab: annotated functions and plain clients, against simulated servers.
//!
//! `cargo run --release -p resilience-lab -- [--write] [EXPERIMENT]` prints the figures. It fails if a
//! target is missed, or if the manual shows other figures. `--write` puts them, and the plots, into
//! the manual. `world SEED` tells the story of one random world. `lab/README.md` has the methods.

mod clients;
mod experiments;
mod load;
mod manual;
mod plot;
mod servers;
mod sim;
mod table;
mod worlds;

use std::error::Error;
use std::process::ExitCode;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (writes, chosen) = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["world", seed] => return Ok(done(worlds::story(seed.parse()?))),
        ["worlds", from, to] => return Ok(done(worlds::survey(from.parse()?..to.parse()?))),
        ["--write", chosen @ ..] => (true, chosen.to_vec()),
        chosen => (false, chosen.to_vec()),
    };
    let names = experiments::ALL.map(|(name, _)| name);
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(name)) {
        return Err(
            format!("there is no experiment {unknown:?}; there are {}", names.join(", ")).into()
        );
    }

    let mut problems = Vec::new();
    for (name, run) in experiments::ALL {
        if !chosen.is_empty() && !chosen.contains(&name) {
            continue;
        }
        let report = run();
        println!("{}\n\n{}", report.table.title(), report.table);
        if report.table.verdicts().contains(&false) {
            problems.push(format!("{name} misses a target"));
        }
        if writes {
            manual::write(name, &report)?;
        } else if !manual::shows(name, &report)? {
            problems
                .push(format!("the manual has other figures for {name}; `--write` renews them"));
        }
    }
    problems.iter().for_each(|problem| eprintln!("error: {problem}"));
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn done(text: String) -> ExitCode {
    println!("{text}");
    ExitCode::SUCCESS
}
