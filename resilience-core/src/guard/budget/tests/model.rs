//! The budget against exact arithmetic.

use proptest::prelude::*;

use crate::base::name::Name;
use crate::base::time::{Nanos, Time};
use crate::guard::budget::bucket::Bucket;
use crate::guard::budget::{Budget, BudgetConfig};
use crate::test_support::seeded;

/// The model counts in these parts of a token, in which every step is whole.
const PARTS: u64 = 10_000;

#[derive(Clone, Copy, Debug)]
struct Tenths {
    ratio: u64,
    per_second: u64,
    burst: u64,
}

impl Tenths {
    fn config(self) -> BudgetConfig {
        let config = BudgetConfig::new().burst(self.burst as u32);
        config.ratio(self.ratio as f64 / 10.0).per_second(self.per_second as f64 / 10.0)
    }
}

#[derive(Clone, Debug)]
enum Step {
    Earn,
    Take,
    Jump(u64),
    Configure(Tenths),
    Inspect,
}

fn tenths() -> impl Strategy<Value = Tenths> {
    let per_second = prop_oneof![1 => Just(0), 3 => 1..50u64];
    (0..15u64, per_second, 1..5u64).prop_map(|(ratio, per_second, burst)| Tenths {
        ratio,
        per_second,
        burst,
    })
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => Just(Step::Earn),
        8 => Just(Step::Take),
        4 => (0..600u64).prop_map(Step::Jump),
        1 => tenths().prop_map(Step::Configure),
        3 => Just(Step::Inspect),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_bucket_agrees_with_the_model(mut rates in tenths(), steps in prop::collection::vec(step(), 0..100)) {
        let (bucket, mut level, mut now) = (Bucket::new(rates.config().share_of(1)), rates.burst * PARTS, Time(0));
        for step in steps {
            match step {
                Step::Earn => {
                    bucket.earn();
                    level += rates.ratio * PARTS / 10;
                }
                Step::Take => {
                    prop_assert_eq!(bucket.take(now), level >= PARTS);
                    level = level.checked_sub(PARTS).unwrap_or(level);
                }
                Step::Jump(millis) => {
                    now = now + Nanos::from_millis(millis);
                    level += rates.per_second * millis;
                }
                Step::Configure(new) => {
                    bucket.configure(new.config().share_of(1), now);
                    level = if level == rates.burst * PARTS { new.burst * PARTS } else { level };
                    rates = new;
                }
                Step::Inspect => {
                    let wait = match (PARTS.saturating_sub(level), rates.per_second) {
                        (0, _) => Nanos::ZERO,
                        (_, 0) => Nanos::MAX,
                        (short, rate) => Nanos::new((short * 1_000_000).div_ceil(rate)),
                    };
                    prop_assert_eq!(bucket.balance(1, now), (level as f64 / PARTS as f64, wait));
                }
            }
            level = level.min(rates.burst * PARTS);
        }
    }
}

#[test]
fn fractions_of_a_billionth_add_up() {
    let bucket = Bucket::new(BudgetConfig::new().per_second(0.3).burst(1).share_of(1));
    assert!(bucket.take(Time(0)));
    let level = (1..=1_000).map(|nanos| bucket.balance(1, Time(nanos)).0).last();
    assert_eq!(level, Some(300e-9));
}

#[test]
fn keys_share_the_settings_and_the_warning_but_not_the_tokens() {
    let budget = Budget::new(Name::new("hosts"));
    let early = budget.for_key("a", 10).unwrap();
    let config = BudgetConfig::new().per_second(0.0).burst(1);
    budget.configure(&config, 1, Time(0));
    let late = budget.for_key("b", 10).unwrap();
    for key in [&early, &late] {
        assert_eq!([key.bucket.take(Time(0)), key.bucket.take(Time(0))], [true, false]);
    }
    let at = |millis| Time(0) + Nanos::from_millis(millis);
    assert_eq!(
        [early.refuse(at(0)), late.refuse(at(59_999)), late.refuse(at(60_000))],
        [true, false, true]
    );
    assert_eq!((budget.refused(), budget.config()), (3, config));
}
