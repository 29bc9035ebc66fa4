//! `ShedLayer` in front of a world's server, with a goal of 200ms and clients that leave after 600ms.

use std::cell::Cell;
use std::convert::Infallible;
use std::ops::Range;
use std::rc::Rc;

use http::{Request, Response};
use resilience_core::tower::ShedLayer;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;
use tower::{Layer, ServiceExt, service_fn};

use super::REPORTED;
use super::run::offer;
use super::server::Site;
use super::world::{Arrivals, Capacity, Failures, Latency, World};
use crate::experiments::Report;
use crate::sim::{each, extremes, mean, ms, simulate};
use crate::table::{Table, cells, percent};

/// The share of requests that it refused, and the answers a second that came in time.
fn measure(world: World) -> (f64, f64) {
    simulate(world.seed, async {
        // A service must be `Send`, and the site is not.
        let (site, (jobs, mut queue)) =
            (Site::new(world), mpsc::unbounded_channel::<oneshot::Sender<()>>());
        let worker = Rc::clone(&site);
        spawn_local(async move {
            while let Some(reply) = queue.recv().await {
                let site = Rc::clone(&worker);
                spawn_local(async move { site.serve(0.0).await.map(|()| reply.send(())) });
            }
        });
        let app = ShedLayer::new("api", ms(200)).layer(service_fn(move |_: Request<()>| {
            let (reply, answer) = oneshot::channel();
            jobs.send(reply).expect("the site runs");
            async { Ok::<_, Infallible>(Response::new(answer.await.is_ok())) }
        }));
        let refused = Rc::new(Cell::new(0));
        let count = Rc::clone(&refused);
        let call = async move |site: &Site, _, _| {
            let start = site.now();
            let Ok(response) = app.clone().oneshot(Request::new(())).await;
            count.update(|count| count + u32::from(!response.body()));
            *response.body() && site.now() - start <= 0.6
        };
        let calls = offer(world, &site, call).await;
        (
            f64::from(refused.get()) / calls.len() as f64,
            calls.iter().filter(|call| call.1).count() as f64 / world.seconds,
        )
    })
}

/// Any arrivals and any latency, which no load makes worse.
fn with_room(seed: u32) -> World {
    let mut world =
        World { capacity: Capacity::Ample, failures: Failures::None, ..World::drawn(seed) };
    if let Latency::Changed { outage, .. } = &mut world.latency {
        outage.length = 0.0;
    }
    world
}

/// A pool of workers, offered three times what it can do.
fn overloaded(seed: u32) -> World {
    let world = World::drawn(seed);
    let latency = match world.latency {
        Latency::Creeping { .. } | Latency::Changed { .. } => Latency::Narrow,
        steady => steady,
    };
    let (capacity, failures) = (Capacity::Queue { drops_leavers: false }, Failures::None);
    let world = World { latency, capacity, failures, load: 3.0, seconds: 20.0, ..world };
    let workers = f64::from(2 + seed % 15);
    World { arrivals: Arrivals::Steady { rate: 3.0 * workers / world.mean_work() }, ..world }
}

pub fn table(seeds: Range<u32>) -> Table {
    let seeds: Vec<_> = seeds.collect();
    let refused = each(&seeds, |&seed| measure(with_room(seed)).0);
    let served =
        each(&seeds, |&seed| 3.0 * measure(overloaded(seed)).1 / overloaded(seed).mean_rate());
    let mut table =
        Table::new("ShedLayer", &["Figure", "Mean", "Worst", "Worlds that miss the target"]);
    let misses = |count: usize| format!("{count} of {}", seeds.len());
    let (typical, worst) = (mean(&refused, |it| *it), extremes(&refused, |it| *it).1);
    table.row(cells![
        "Refused when there is room",
        percent(typical, 2),
        percent(worst, 2),
        misses(refused.iter().filter(|it| **it >= 0.002).count())
    ]);
    table.target("a mean under 0.2%", typical < 0.002);
    let (typical, worst) = (mean(&served, |it| *it), extremes(&served, |it| *it).0);
    table.row(cells![
        "Capacity served in time at 3×",
        percent(typical, 0),
        percent(worst, 0),
        misses(served.iter().filter(|it| **it < 0.85).count())
    ]);
    table.target("a mean of 85%", typical >= 0.85);
    table
}

pub fn shedding() -> Report {
    Report { table: table(REPORTED.start..REPORTED.start + 200), figure: None }
}

#[test]
fn it_refuses_nothing_with_room_and_serves_the_capacity_without() {
    table(0..6).assert_met(2);
}
