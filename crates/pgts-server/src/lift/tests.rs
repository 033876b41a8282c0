//! Simulated experiments, read after every 250 decisions or so.
//!
//! `PGTS_LONG=2 cargo test -p pgts-server --lib lift -- --nocapture` prints the manual's table.

use pgts::Group;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::tally::{Placement, REWARD, Tally, Visit};
use super::upgrade;
use super::verdict::{Difference, Gain, Lift, Verdict};
use crate::settings::Settings;

const READINGS: usize = 60;
const VISITORS: usize = 5000;

fn settings(holdout: f64, has_amounts: bool) -> Settings {
    let mut settings = Settings::default();
    settings.server.holdout = holdout;
    if has_amounts {
        settings.model.values.outcome = pgts::Outcome::Amount;
    }
    settings
}

fn visit(placement: Placement, lot: usize, is_first: bool, reward: f64) -> Visit {
    Visit {
        placement,
        enrolment: placement,
        is_first,
        has_unit: true,
        lot,
        rewards: Vec::from_iter((reward != 0.0).then(|| (REWARD.into(), reward))),
    }
}

/// Pareto, with a mean of 50 and barely a variance.
fn amount(uniform: f64) -> f64 {
    30.0 * (1.0 - uniform).powf(-0.4)
}

/// For each of some things, the share of the runs in which it happened.
fn shares<const N: usize>(run: impl Fn(u64) -> [bool; N]) -> [f64; N] {
    let runs = 200 * std::env::var("PGTS_LONG").map_or(1, |factor| factor.parse().unwrap());
    let found: Vec<_> = (0..runs).map(run).collect();
    std::array::from_fn(|at| found.iter().filter(|run| run[at]).count() as f64 / runs as f64)
}

fn misses(found: &Difference, truth: f64) -> bool {
    found.low.is_some_and(|low| low > truth) || found.high.is_some_and(|high| high < truth)
}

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
    fn readings(self, seed: u64) -> Vec<Gain> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut uniform = || rng.random::<f64>();
        let (settings, mut tally) = (
            settings(self.halves[1].0, self.has_amounts),
            Tally::default(),
        );
        // A visitor's place in the holdout, a keenness whose mean is 1, and whether they are new.
        let mut visitors: Vec<_> = (0..VISITORS)
            .map(|_| (uniform(), 4.0 * uniform().powi(3), true))
            .collect();
        let read = |reading: usize| {
            let (holdout, rate) = self.halves[2 * reading / READINGS];
            for _ in 0..250 {
                let mut stranger = (uniform(), 1.0, true);
                let (place, keenness, is_new) = match self.has_regulars {
                    true => &mut visitors[(VISITORS as f64 * uniform().powi(3)) as usize],
                    false => &mut stranger,
                };
                let (group, ratio) = match *place < holdout {
                    true => (Group::Baseline, 1.0),
                    false => (Group::Bandit, self.ratio),
                };
                let size = if self.has_amounts {
                    amount(uniform())
                } else {
                    1.0
                };
                let reward = size * f64::from(uniform() < rate * ratio * *keenness);
                let has_unit = self.has_regulars && !self.ignores_units;
                let lot = (1e12 * if has_unit { *place } else { uniform() }) as usize;
                let visit = visit(
                    (holdout, group),
                    lot,
                    std::mem::take(is_new) || !has_unit,
                    reward,
                );
                tally.enter(&Visit { has_unit, ..visit }, 1.0);
            }
            Lift::new(&tally, &settings).goal
        };
        (0..READINGS).map(read).collect()
    }

    /// The share of runs in which some reading is like this.
    fn ever(self, is_so: impl Fn(&Gain) -> bool) -> f64 {
        shares(|seed| [self.readings(seed).iter().any(&is_so)])[0]
    }

    fn misses(self, truth: f64) -> f64 {
        self.ever(|lift| misses(&lift.difference, truth))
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

/// New visitors keep coming, and how often they come back depends on their group.
#[derive(Clone, Copy)]
struct Returns {
    holdout: f64,
    /// For the bandit's group and the baseline's: a visit's chance of a reward, and a visitor's mean
    /// chance of a visit before each later reading.
    rates: [f64; 2],
    returns: [f64; 2],
    has_amounts: bool,
    /// The first reading of the period that is read.
    since: usize,
}

impl Returns {
    const NEW: usize = 80;

    /// What the bandit has added in the period for each unit enrolled, on average.
    fn truth(self, reading: usize) -> f64 {
        let earned = |side: usize| {
            let visits = |at: usize| 1.0 + self.returns[side] * at as f64;
            self.rates[side] * (self.since..=reading).map(visits).sum::<f64>()
        };
        (earned(0) - earned(1)) / (reading + 1) as f64 * if self.has_amounts { 50.0 } else { 1.0 }
    }

    /// Whether the interval for each unit ever missed the truth, whether the verdict was ever the
    /// wrong way round and ever the right way, the same for a verdict by decision, and whether the
    /// split was ever called uneven.
    fn run(self, seed: u64) -> [bool; 5] {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (mut all, mut period, mut ever) = (Tally::default(), Tally::default(), [false; 5]);
        let mut due = vec![Vec::new(); READINGS];
        for reading in 0..READINGS {
            let mut visitors = std::mem::take(&mut due[reading]);
            visitors.extend((0..Self::NEW).map(|_| {
                let (side, lot) = (
                    usize::from(rng.random_bool(self.holdout)),
                    rng.random::<u32>(),
                );
                // How keen they are to come back, and to buy. Each has a mean of 1.
                let keenness = [(); 2].map(|()| 3.0 * rng.random::<f64>().powi(2));
                (side, lot as usize, keenness, true)
            }));
            for (side, lot, keenness, is_first) in visitors {
                let size = if self.has_amounts {
                    amount(rng.random())
                } else {
                    1.0
                };
                let reward = size * f64::from(rng.random_bool(self.rates[side] * keenness[1]));
                let group = [Group::Bandit, Group::Baseline][side];
                let visit = visit((self.holdout, group), lot, is_first, reward);
                all.enter(&visit, 1.0);
                if reading >= self.since {
                    period.enter(&visit, 1.0);
                }
                let gap = rng.random::<f64>().ln() / (-self.returns[side] * keenness[0]).ln_1p();
                if let Some(later) = due.get_mut(reading + 1 + gap.min(1e6) as usize) {
                    later.push((side, lot, keenness, false));
                }
            }
            if reading < self.since {
                continue;
            }
            period.enrol(&all);
            let lift = Lift::new(&period, &settings(self.holdout, self.has_amounts));
            let (
                truth,
                Gain {
                    verdict,
                    difference,
                    ..
                },
            ) = (self.truth(reading), &lift.goal);
            let (is_better, is_worse) = (*verdict == Verdict::Better, *verdict == Verdict::Worse);
            let found = [
                misses(&lift.goal.per_unit.unwrap(), truth),
                (is_better && truth <= 0.0) || (is_worse && truth >= 0.0),
                (is_better && truth > 0.0) || (is_worse && truth < 0.0),
                misses(difference, 0.0) && difference.value.unwrap() * truth <= 0.0,
                !lift.warnings.is_empty(),
            ];
            ever = std::array::from_fn(|at| ever[at] || found[at]);
        }
        ever
    }
}

#[test]
fn the_lift_for_each_unit_is_covered_when_return_visits_depend_on_the_group() {
    let equal = Returns {
        holdout: 0.5,
        rates: [0.1; 2],
        returns: [0.07; 2],
        has_amounts: false,
        since: 0,
    };
    let drives_away = Returns {
        rates: [0.13, 0.1],
        returns: [0.01, 0.12],
        ..equal
    };
    let brings_back = Returns {
        rates: [0.08, 0.1],
        returns: [0.14, 0.03],
        ..equal
    };
    let worlds = [
        ("Equal groups", equal),
        ("More for each visit, but fewer visits", drives_away),
        (
            "The same, over the last third",
            Returns {
                since: 40,
                ..drives_away
            },
        ),
        ("Less for each visit, but more visits", brings_back),
        (
            "The same with amounts, at a holdout of 0.1",
            Returns {
                holdout: 0.1,
                has_amounts: true,
                ..brings_back
            },
        ),
    ];
    for (at, (name, world)) in worlds.into_iter().enumerate() {
        let found @ [missed, wrong, right, by_decision, uneven] = shares(|seed| world.run(seed));
        let cells = found.map(|share| format!("{:.1}%", 100.0 * share));
        println!("| {name} | {} |", cells.join(" | "));
        assert!(missed <= 0.05 && wrong <= 0.05 && uneven <= 0.01, "{name}");
        assert!(at == 0 || world.has_amounts || right > 0.9, "{name}");
        assert!(
            at != 1 || by_decision > 0.1,
            "the lift for each decision must mislead"
        );
    }
}

#[test]
fn an_uneven_split_withholds_the_verdict() {
    let read = |bandit: usize, baseline: usize| {
        let mut tally = Tally::default();
        for (group, units, every) in [(Group::Bandit, bandit, 3), (Group::Baseline, baseline, 7)] {
            for unit in 0..units {
                tally.enter(
                    &visit((0.2, group), unit, true, (unit % every == 0).into()),
                    1.0,
                );
            }
        }
        let lift = Lift::new(&tally, &settings(0.2, false));
        (lift.goal.verdict, lift.warnings.len())
    };
    // The baseline's count has a standard deviation of 40.
    assert_eq!(read(7900, 2100), (Verdict::Better, 0));
    assert_eq!(read(7750, 2250), (Verdict::Undecided, 1));
    assert_eq!(read(8250, 1750), (Verdict::Undecided, 1));
}

#[test]
fn the_sums_of_schema_2_give_the_same_means_and_about_the_same_interval() {
    // Each unit has two decisions. Of 1,000, so many earned 1 in both.
    let group = |rewarded: f64| {
        serde_json::json!({"units": 1000, "n": 2000, "y": 2.0 * rewarded, "nn": 4000,
            "ny": 4.0 * rewarded, "yy": 4.0 * rewarded, "rewarded": rewarded, "largest": 2})
    };
    let old = serde_json::json!([{"holdout": 0.5, "groups": [group(300.0), group(200.0)], "has_units": true, "peak": 1}]);
    let lift = Lift::new(
        &upgrade::tally(&old.to_string(), 0).unwrap(),
        &settings(0.5, false),
    )
    .goal;
    let error = ((0.3 * 0.7 + 0.2 * 0.8) / 1000.0f64).sqrt();
    for (found, visits) in [(lift.difference, 1.0), (lift.per_unit.unwrap(), 2.0)] {
        assert!((found.value.unwrap() - 0.1 * visits).abs() < 1e-12);
        let radius = (found.high.unwrap() - found.value.unwrap()) / visits;
        assert!((2.9..3.4).contains(&(radius / error)), "{}", radius / error);
    }
}
