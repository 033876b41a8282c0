//! Simulated experiments, read after every 250 decisions.

use pgts::Group;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::sequence::{Cluster, Stratum};
use super::verdict::{Lift, Verdict};
use crate::settings::Settings;

const RUNS: u64 = 200;
const READINGS: usize = 60;
const VISITORS: usize = 5000;

#[derive(Clone, Copy)]
struct World {
    /// The holdout and the mean rate in each half of a run.
    halves: [(f64, f64); 2],
    /// The bandit's rate over the baseline's.
    ratio: f64,
    /// Whether visitors return, some of them very often, each with a rate of their own.
    has_regulars: bool,
    has_amounts: bool,
    /// A planted bug: every decision is its own unit.
    ignores_units: bool,
}

const PLAIN: World = World {
    halves: [(0.1, 0.05); 2],
    ratio: 1.0,
    has_regulars: false,
    has_amounts: false,
    ignores_units: false,
};
const REGULARS: World = World {
    halves: [(0.5, 0.1); 2],
    has_regulars: true,
    ..PLAIN
};

impl World {
    fn readings(self, seed: u64) -> Vec<Lift> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut uniform = || rng.random::<f64>();
        let mut settings = Settings::default();
        settings.server.holdout = self.halves[1].0;
        if self.has_amounts {
            settings.model.values.outcome = pgts::Outcome::Amount;
        }
        // A visitor's lot in the holdout, and a keenness whose mean is 1.
        let mut visitors: Vec<_> = (0..VISITORS)
            .map(|_| (uniform(), 4.0 * uniform().powi(3), [Cluster::default(); 2]))
            .collect();
        let mut strata = self.halves.map(|(holdout, _)| Stratum {
            holdout,
            has_units: self.has_regulars,
            ..Stratum::default()
        });
        let read = |reading: usize| {
            let (holdout, rate) = self.halves[2 * reading / READINGS];
            let stratum = usize::from(holdout != self.halves[0].0);
            for _ in 0..250 {
                let mut stranger = (uniform(), 1.0, Default::default());
                let regular = &mut visitors[(VISITORS as f64 * uniform().powi(3)) as usize];
                let (lot, keenness, clusters) = if self.has_regulars {
                    regular
                } else {
                    &mut stranger
                };
                let (group, ratio) = if *lot < holdout {
                    (Group::Baseline, 1.0)
                } else {
                    (Group::Bandit, self.ratio)
                };
                // Pareto amounts, with a mean of 50 and barely a variance.
                let size = if self.has_amounts {
                    30.0 * (1.0 - uniform()).powf(-0.4)
                } else {
                    1.0
                };
                if self.ignores_units {
                    *clusters = Default::default();
                }
                strata[stratum].add(
                    group,
                    &mut clusters[stratum],
                    size * f64::from(uniform() < rate * ratio * *keenness),
                );
            }
            Lift::new(&strata, &settings)
        };
        (0..READINGS).map(read).collect()
    }

    /// The share of runs in which some reading is like this.
    fn ever(self, is_so: impl Fn(&Lift) -> bool) -> f64 {
        let share = (0..RUNS)
            .filter(|seed| self.readings(*seed).iter().any(&is_so))
            .count() as f64
            / RUNS as f64;
        println!("{share}");
        share
    }

    fn misses(self, truth: f64) -> f64 {
        self.ever(|lift| {
            lift.difference.low.is_some_and(|low| low > truth)
                || lift.difference.high.is_some_and(|high| high < truth)
        })
    }
}

#[test]
fn equal_groups_are_seldom_told_apart() {
    assert!(PLAIN.misses(0.0) <= 0.05);
    assert!(
        World {
            has_amounts: true,
            ..PLAIN
        }
        .misses(0.0)
            <= 0.05
    );
}

#[test]
fn repeat_visitors_are_allowed_for() {
    assert!(REGULARS.misses(0.0) <= 0.05);
    assert!(
        World {
            ratio: 2.5,
            ..REGULARS
        }
        .ever(|lift| lift.verdict == Verdict::Better)
            > 0.2
    );
    assert!(
        World {
            ignores_units: true,
            ..REGULARS
        }
        .misses(0.0)
            > 0.2
    );
}

#[test]
fn a_holdout_that_changes_with_the_season_makes_no_difference_up() {
    assert!(
        World {
            halves: [(0.5, 0.02), (0.1, 0.2)],
            ..PLAIN
        }
        .misses(0.0)
            <= 0.05
    );
}

#[test]
fn a_real_difference_is_covered_and_called() {
    let world = World {
        halves: [(0.5, 0.02); 2],
        ratio: 2.0,
        ..PLAIN
    };
    assert!(world.misses(0.02) <= 0.05);
    assert!(world.ever(|lift| lift.verdict == Verdict::Better) >= 0.95);
}
