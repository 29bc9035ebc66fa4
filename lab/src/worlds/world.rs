//! A world: one kind each of arrivals, latency, failure and server, with numbers drawn from a seed.
//!
//! Times are in seconds.

use rand::RngExt;

use crate::sim::{Rng, Stream, rng};

/// Every client's timeout.
pub const TIMEOUT: f64 = 0.5;

#[derive(Clone, Copy, Debug)]
pub enum Arrivals {
    Steady {
        rate: f64,
    },
    Sparse {
        rate: f64,
    },
    /// At random times, each spread over 20ms.
    Bursts {
        size: u32,
        gap: f64,
    },
    /// On a schedule, all at one instant.
    Batches {
        size: u32,
        period: f64,
    },
    Surges {
        rate: f64,
        times: f64,
        spell: Spell,
    },
    /// Each thinks, calls, and waits for the result.
    Workers {
        count: u32,
        think: f64,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Latency {
    Narrow,
    Wide,
    TwoSpeeds {
        share: f64,
        slow: f64,
    },
    HeavyTail,
    /// A delay that grows whatever the load, and then stays or starts again.
    Creeping {
        to: f64,
        over: f64,
        resets: bool,
    },
    /// A delay that begins after an outage.
    Changed {
        by: f64,
        outage: Spell,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Failures {
    None,
    Random {
        share: f64,
    },
    /// This share of the calls always fails.
    Keys {
        share: f64,
    },
    Runs(Spell),
    Recurring(Spell),
    Long(Spell),
    /// The server stands still, and then goes on.
    Pauses(Spell),
}

#[derive(Clone, Copy, Debug)]
pub enum Capacity {
    Ample,
    Queue {
        drops_leavers: bool,
    },
    SharedTime,
    /// It refuses what would queue for longer than `after`, at this share of the cost of serving it.
    Sheds {
        says_so: bool,
        after: f64,
        cost: f64,
    },
    /// So many in each second, and then 429.
    Quota {
        hints: bool,
    },
    /// A queue whose work takes this many times as long at the start and after an idle second.
    ColdCache {
        times: f64,
    },
}

/// A stretch of time that comes back.
#[derive(Clone, Copy, Debug)]
pub struct Spell {
    pub first: f64,
    pub length: f64,
    pub period: f64,
}

impl Spell {
    pub fn once(first: f64, length: f64) -> Self {
        Self { first, length, period: f64::INFINITY }
    }

    /// If this time is in one, when that ends.
    pub fn end(self, time: f64) -> Option<f64> {
        let into = (time - self.first) % self.period;
        (0.0..self.length).contains(&into).then_some(time - into + self.length)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct World {
    pub seed: u32,
    pub seconds: f64,
    pub arrivals: Arrivals,
    pub processes: u32,
    /// The median time of the work, but for a second speed.
    pub work: f64,
    pub latency: Latency,
    pub failures: Failures,
    /// A failure is silence, and not a refusal.
    pub hangs: bool,
    pub capacity: Capacity,
    /// The mean rate of calls, as a share of the capacity.
    pub load: f64,
}

struct Dice(Rng);

impl Dice {
    fn even(&mut self, low: f64, high: f64) -> f64 {
        self.0.random_range(low..high)
    }

    /// Each doubling is as likely as the next.
    fn wide(&mut self, low: f64, high: f64) -> f64 {
        self.even(low.ln(), high.ln()).exp()
    }

    fn coin(&mut self) -> bool {
        self.0.random()
    }

    fn one_of(&mut self, count: u32) -> u32 {
        self.0.random_range(0..count)
    }

    fn spell(&mut self, (shortest, longest): (f64, f64), (least, most): (f64, f64)) -> Spell {
        let length = self.wide(shortest, longest);
        Spell { first: self.even(2.0, 8.0), length, period: length + self.even(least, most) }
    }

    fn arrivals(&mut self) -> Arrivals {
        match self.one_of(6) {
            0 => Arrivals::Steady { rate: self.wide(20.0, 500.0) },
            1 => Arrivals::Sparse { rate: self.wide(0.5, 5.0) },
            2 => Arrivals::Bursts { size: self.even(60.0, 250.0) as u32, gap: self.even(0.5, 2.0) },
            3 => Arrivals::Batches {
                size: self.wide(100.0, 1_000.0) as u32,
                period: self.even(2.0, 6.0),
            },
            4 => Arrivals::Surges {
                rate: self.wide(20.0, 200.0),
                times: self.even(3.0, 10.0),
                spell: self.spell((1.0, 5.0), (5.0, 12.0)),
            },
            _ => Arrivals::Workers {
                count: self.wide(4.0, 200.0) as u32,
                think: self.wide(0.1, 1.0),
            },
        }
    }

    fn latency(&mut self) -> Latency {
        match self.one_of(6) {
            0 => Latency::Narrow,
            1 => Latency::Wide,
            2 => Latency::TwoSpeeds { share: self.even(0.1, 0.5), slow: self.even(0.2, 0.4) },
            3 => Latency::HeavyTail,
            4 => Latency::Creeping {
                to: self.even(0.3, 0.7),
                over: self.even(8.0, 25.0),
                resets: self.coin(),
            },
            _ => Latency::Changed {
                by: self.even(0.1, 0.33),
                outage: Spell::once(self.even(4.0, 12.0), self.even(1.0, 5.0)),
            },
        }
    }

    fn failures(&mut self) -> Failures {
        match self.one_of(7) {
            0 => Failures::None,
            1 => Failures::Random { share: self.even(0.02, 0.7) },
            2 => Failures::Keys { share: self.even(0.05, 0.5) },
            3 => Failures::Runs(self.spell((0.03, 0.3), (0.5, 3.0))),
            4 => Failures::Recurring(self.spell((0.5, 3.0), (3.0, 9.0))),
            5 => Failures::Long(Spell::once(self.even(3.0, 10.0), self.even(5.0, 15.0))),
            _ => Failures::Pauses(self.spell((0.2, 3.0), (5.0, 15.0))),
        }
    }

    fn capacity(&mut self) -> Capacity {
        match self.one_of(7) {
            0 => Capacity::Ample,
            kind @ (1 | 2) => Capacity::Queue { drops_leavers: kind == 2 },
            3 => Capacity::SharedTime,
            4 => Capacity::Sheds {
                says_so: self.coin(),
                after: self.even(0.02, 0.1),
                cost: self.even(0.0, 0.1),
            },
            5 => Capacity::Quota { hints: self.coin() },
            _ => Capacity::ColdCache { times: self.even(2.0, 5.0) },
        }
    }
}

impl World {
    /// A healthy server with room, and one process that calls it 200 times a second.
    pub const CALM: Self = Self {
        seed: 0,
        seconds: 30.0,
        arrivals: Arrivals::Steady { rate: 200.0 },
        processes: 1,
        work: 0.02,
        latency: Latency::Narrow,
        failures: Failures::None,
        hangs: false,
        capacity: Capacity::Ample,
        load: 0.5,
    };

    pub fn drawn(seed: u32) -> Self {
        let mut dice = Dice(rng(seed, Stream::World));
        let arrivals = dice.arrivals();
        Self {
            seed,
            // A sparse world needs longer, or one call would be several points.
            seconds: if matches!(arrivals, Arrivals::Sparse { .. }) { 120.0 } else { 30.0 },
            arrivals,
            processes: if dice.coin() { 1 } else { dice.wide(2.0, 201.0) as u32 },
            work: dice.wide(0.005, 0.15),
            latency: dice.latency(),
            failures: dice.failures(),
            hangs: dice.coin(),
            capacity: dice.capacity(),
            load: dice.wide(0.3, 3.0),
        }
    }

    pub fn mean_work(&self) -> f64 {
        match self.latency {
            Latency::Wide => self.work * (WIDTH * WIDTH / 2.0).exp(),
            Latency::TwoSpeeds { share, slow } => self.work * (1.0 - share) + slow * share,
            Latency::HeavyTail => self.work * 0.5f64.powf(TAIL.recip()) * TAIL / (TAIL - 1.0),
            Latency::Narrow | Latency::Creeping { .. } | Latency::Changed { .. } => self.work,
        }
    }

    pub fn draw_work(&self, rng: &mut Rng) -> f64 {
        let jitter = rng.random_range(0.9..1.1);
        match self.latency {
            Latency::Wide => {
                self.work * (WIDTH * rng.sample::<f64, _>(rand_distr::StandardNormal)).exp()
            }
            Latency::TwoSpeeds { share, slow } if rng.random_bool(share) => slow * jitter,
            Latency::HeavyTail => {
                self.work * (2.0 * (1.0 - rng.random::<f64>())).powf(-TAIL.recip())
            }
            _ => self.work * jitter,
        }
    }

    /// The delay that takes no capacity.
    pub fn delay(&self, time: f64) -> f64 {
        match self.latency {
            Latency::Creeping { to, over, resets: true } => to * (time / over).fract(),
            Latency::Creeping { to, over, .. } => to * (time / over).min(1.0),
            Latency::Changed { by, outage } if time >= outage.first => by,
            _ => 0.0,
        }
    }

    /// Calls a second. For workers, that is while nothing goes wrong.
    pub fn mean_rate(&self) -> f64 {
        match self.arrivals {
            Arrivals::Steady { rate } | Arrivals::Sparse { rate } => rate,
            Arrivals::Bursts { size, gap: period } | Arrivals::Batches { size, period } => {
                f64::from(size) / period
            }
            Arrivals::Surges { rate, times, spell } => {
                rate * (1.0 + (times - 1.0) * spell.length / spell.period)
            }
            Arrivals::Workers { count, think } => f64::from(count) / (think + self.mean_work()),
        }
    }

    /// When each call starts, in order. Workers have no such list.
    pub fn starts(&self) -> Vec<f64> {
        let (mut rng, mut starts) = (rng(self.seed, Stream::Arrivals), Vec::new());
        let mut time = 0.0;
        while time < self.seconds {
            let luck: f64 = rng.sample(rand_distr::Exp1);
            let (count, spread, gap) = match self.arrivals {
                Arrivals::Steady { rate } | Arrivals::Sparse { rate } => (1, 0.0, luck / rate),
                Arrivals::Bursts { size, gap } => (size, 0.02, luck * gap),
                Arrivals::Batches { size, period } => (size, 0.0, period),
                Arrivals::Surges { rate, times, spell } => {
                    (1, 0.0, luck / rate / spell.end(time).map_or(1.0, |_| times))
                }
                Arrivals::Workers { .. } => break,
            };
            starts.extend((0..count).map(|_| time + spread * rng.random::<f64>()));
            time += gap;
        }
        starts.sort_by(f64::total_cmp);
        starts
    }

    /// Its kind in each respect, in words.
    pub fn kinds(&self) -> [&'static str; 5] {
        let arrivals = match self.arrivals {
            Arrivals::Steady { .. } => "Arrivals: steady",
            Arrivals::Sparse { .. } => "Arrivals: sparse",
            Arrivals::Bursts { .. } => "Arrivals: bursts",
            Arrivals::Batches { .. } => "Arrivals: batches",
            Arrivals::Surges { .. } => "Arrivals: surges",
            Arrivals::Workers { .. } => "Arrivals: workers",
        };
        let processes = match self.processes {
            1 => "Processes: 1",
            ..20 => "Processes: 2 to 19",
            _ => "Processes: 20 to 200",
        };
        let latency = match self.latency {
            Latency::Narrow => "Latency: narrow",
            Latency::Wide => "Latency: wide",
            Latency::TwoSpeeds { .. } => "Latency: two speeds",
            Latency::HeavyTail => "Latency: a heavy tail",
            Latency::Creeping { .. } => "Latency: creeping",
            Latency::Changed { .. } => "Latency: changed by an outage",
        };
        let failures = match self.failures {
            Failures::None => "Failures: none",
            Failures::Random { .. } => "Failures: at random",
            Failures::Keys { .. } => "Failures: for some keys",
            Failures::Runs(_) => "Failures: in runs",
            Failures::Recurring(_) => "Failures: recurring outages",
            Failures::Long(_) => "Failures: a long outage",
            Failures::Pauses(_) => "Failures: pauses",
        };
        let server = match self.capacity {
            Capacity::Ample => "Server: ample",
            Capacity::Queue { drops_leavers: false } => "Server: a queue",
            Capacity::Queue { .. } => "Server: a queue that drops leavers",
            Capacity::SharedTime => "Server: shared time",
            Capacity::Sheds { says_so: false, .. } => "Server: sheds with a bare 503",
            Capacity::Sheds { .. } => "Server: sheds and says so",
            Capacity::Quota { .. } => "Server: a quota",
            Capacity::ColdCache { .. } => "Server: a cold cache",
        };
        [arrivals, processes, latency, failures, server]
    }
}

/// The deviation of a wide latency's logarithm, and the shape of a heavy tail's Pareto distribution.
const WIDTH: f64 = 0.7;
const TAIL: f64 = 1.5;
