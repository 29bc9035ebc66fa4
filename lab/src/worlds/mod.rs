//! Trouble that nobody listed: worlds drawn from a seed, each met by the default breaker, a plain
//! timeout and plain backoff, on the same arrivals.

mod cases;
mod options;
mod run;
mod server;
mod shedding;
mod world;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;
use std::sync::LazyLock;

pub use self::cases::cases;
pub use self::options::options;
use self::run::run;
pub use self::shedding::shedding;
use self::world::{Capacity, World};
use crate::clients::Kind;
use crate::experiments::Report;
use crate::sim::{each, extremes, mean};
use crate::table::{Table, cells, percent};

/// The seeds of the manual's figures. Tune on those below 10,000, and never on these.
const REPORTED: Range<u32> = 200_000..200_500;
const CLIENTS: [Kind; 3] = [Kind::Adaptive, Kind::NoRetries, Kind::Backon];

static SCORES: LazyLock<Vec<Score>> = LazyLock::new(|| scores(REPORTED));

#[derive(Clone, Copy, Debug)]
struct Score {
    world: World,
    ours: f64,
    plain: f64,
    backon: f64,
    load: f64,
}

impl Score {
    fn of(world: World) -> Self {
        let [ours, plain, backon] = CLIENTS.map(|kind| run(world, kind));
        Self {
            world,
            ours: ours.success,
            plain: plain.success,
            backon: backon.success,
            load: ours.load(),
        }
    }

    /// In points, over the plain timeout.
    fn lead(&self) -> f64 {
        100.0 * (self.ours - self.plain)
    }
}

fn scores(seeds: Range<u32>) -> Vec<Score> {
    each(&seeds.collect::<Vec<_>>(), |&seed| Score::of(World::drawn(seed)))
}

fn table_of_targets(all: &[Score]) -> Table {
    let mut table = Table::new("Random worlds", &["Figure", "Measured"]);
    let behind = |points: f64| all.iter().filter(|one| one.lead() < -points).count();
    let of_shedding = |says: bool| {
        let sheds = |one: &&Score| matches!(one.world.capacity, Capacity::Sheds { says_so, .. } if says_so == says);
        extremes(&all.iter().filter(sheds).collect::<Vec<_>>(), |one| one.ours / one.plain).0
    };
    let means = [|one: &Score| one.ours, |one: &Score| one.plain, |one: &Score| one.backon];
    let [ours, plain, backon] = means.map(|figure| percent(mean(all, figure), 1));
    let lead = 100.0 * mean(all, |one| one.ours - one.plain.max(one.backon));
    let load = extremes(all, |one| one.load).1;

    table.row(cells![
        "Mean success: default, timeout alone, backon",
        format!("{ours}, {plain}, {backon}")
    ]);
    table.row(cells![
        "Mean lead over the better plain client of each world",
        format!("{lead:.1} points")
    ]);
    table.aim("≥ 3", lead >= 3.0);
    table.row(cells![
        "Worlds more than 2 points behind the timeout alone",
        format!("{} of {}", behind(2.0), all.len())
    ]);
    table.aim("≤ 1 in 50", behind(2.0) * 50 <= all.len());
    let behind_both =
        all.iter().filter(|one| one.lead() < -2.0 && one.ours < one.backon - 0.02).count();
    table.row(cells!["Of those, as far behind backon too", behind_both]);
    table.row(cells!["Worlds more than 10 points behind it", behind(10.0)]);
    table.aim("none", behind(10.0) == 0);
    table.row(cells![
        "The least share of its successes, where the server sheds with a bare 503",
        percent(of_shedding(false), 0)
    ]);
    table.aim("≥ 80%", of_shedding(false) >= 0.8);
    table.row(cells![
        "The same, where it says that it is overloaded",
        percent(of_shedding(true), 0)
    ]);
    table.aim("≥ 97%", of_shedding(true) >= 0.97);
    table.row(cells!["The most attempts for each call", format!("{load:.2}")]);
    table.aim("< 3", load < 3.0);
    table
}

fn table_of_kinds(all: &[Score]) -> Table {
    let headings = [
        "Kind",
        "Worlds",
        "default",
        "timeout alone",
        "backon",
        "Over 2 points behind the timeout",
        "At worst",
    ];
    let (mut table, mut kinds) = (Table::new("By kind", &headings), BTreeMap::<_, Vec<_>>::new());
    for one in all {
        one.world.kinds().into_iter().for_each(|kind| kinds.entry(kind).or_default().push(*one));
    }
    for (kind, some) in kinds {
        let share = |figure: fn(&Score) -> f64| percent(mean(&some, figure), 0);
        let behind = some.iter().filter(|one| one.lead() < -2.0).count();
        let worst = format!("{:+.1}", extremes(&some, Score::lead).0);
        table.row(cells![
            kind,
            some.len(),
            share(|it| it.ours),
            share(|it| it.plain),
            share(|it| it.backon),
            behind,
            worst
        ]);
    }
    table
}

pub fn targets() -> Report {
    Report { table: table_of_targets(&SCORES), figure: None }
}

pub fn kinds() -> Report {
    Report { table: table_of_kinds(&SCORES), figure: None }
}

/// For tuning: the targets on other seeds, and the worlds that we lose.
pub fn survey(seeds: Range<u32>) -> String {
    let mut all = scores(seeds.clone());
    all.sort_by(|one, other| one.lead().total_cmp(&other.lead()));
    let mut text = format!(
        "{}\n{}\n{}\n",
        table_of_targets(&all),
        table_of_kinds(&all),
        shedding::table(seeds)
    );
    for one in all.iter().filter(|one| one.lead() < -2.0 || one.load >= 3.0) {
        let Score { world, ours, plain, backon, load } = one;
        let _ = writeln!(
            text,
            "{:+.1} ({ours:.2} {plain:.2} {backon:.2}, {load:.1}×) {world:.2?}",
            one.lead()
        );
    }
    text
}

/// For each second of one world: successes, calls and requests of each client, and our transitions.
pub fn story(seed: u32) -> String {
    let world = World::drawn(seed);
    let (runs, mut text) =
        (CLIENTS.map(|kind| run(world, kind)), format!("{world:.3?}\n{CLIENTS:?}\n"));
    for second in 0..world.seconds as u32 {
        let is_in = |time: &f64| *time as u32 == second;
        let _ = write!(text, "{second:3}s");
        for run in &runs {
            let calls = || run.calls.iter().filter(|(start, _)| is_in(start));
            let (served, requests) = (
                calls().filter(|call| call.1).count(),
                run.requests.iter().filter(|at| is_in(at)).count(),
            );
            let _ = write!(text, " | {served:4} of {:4}, {requests:4} sent", calls().count());
        }
        let transitions = runs[0].transitions.iter().filter(|(time, _)| is_in(time)).take(6);
        let _ = writeln!(
            text,
            " {}",
            transitions.map(|(time, to)| format!("{time:.2} {to} ")).collect::<String>()
        );
    }
    text
}

#[test]
fn a_few_worlds_are_better_on_the_whole_than_with_either_plain_client() {
    let all = scores(0..24);
    assert!(mean(&all, Score::lead) >= 3.0, "{}", table_of_targets(&all));
    assert!(mean(&all, |one| one.ours - one.backon) > 0.0, "{}", table_of_targets(&all));
}
