//! A confidence sequence for the difference of two ratio estimators, clustered by unit.
//!
//! Its boundary is the normal mixture of Robbins (1970), with the variance estimated as in
//! Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas (2024), so its coverage is asymptotic.

use pgts::Group;
use serde::{Deserialize, Serialize};

const ERROR: f64 = 0.05;

/// The mixture's precision, in rewarded units. The boundary is tightest at about ten times this.
const PRECISION: f64 = 30.0;

/// With fewer effective units than this in a group, its variance cannot be estimated.
const FEWEST_UNITS: f64 = 30.0;

/// A unit's decisions and the sum of their rewards.
#[derive(Clone, Copy, Default)]
pub struct Cluster {
    pub decisions: f64,
    pub total: f64,
}

/// Sums over a group's units, of n decisions and a total y each.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    pub units: f64,
    pub n: f64,
    pub y: f64,
    nn: f64,
    ny: f64,
    yy: f64,
    rewarded: f64,
    largest: f64,
}

impl Sums {
    fn add(&mut self, unit: &mut Cluster, reward: f64) {
        let Cluster {
            decisions: n,
            total: y,
        } = *unit;
        *unit = Cluster {
            decisions: n + 1.0,
            total: y + reward,
        };
        self.units += f64::from(n == 0.0);
        self.rewarded += f64::from(y == 0.0 && reward != 0.0);
        self.n += 1.0;
        self.y += reward;
        self.nn += 2.0 * n + 1.0;
        self.ny += y + reward * (n + 1.0);
        self.yy += reward * (2.0 * y + reward);
        self.largest = self.largest.max(unit.total.abs());
    }

    pub fn mean(&self) -> f64 {
        self.y / self.n
    }

    /// Σ (y − mean × n)²
    fn squares(&self) -> f64 {
        let mean = self.mean();
        (self.yy - 2.0 * mean * self.ny + mean * mean * self.nn).max(0.0)
    }
}

/// The decisions that were made at one holdout. Only within it are the two groups alike.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stratum {
    pub holdout: f64,
    /// The bandit's group, and the baseline's.
    pub groups: [Sums; 2],
    pub has_units: bool,
    /// The largest single reward.
    pub peak: f64,
}

impl Stratum {
    pub fn add(&mut self, group: Group, unit: &mut Cluster, reward: f64) {
        self.groups[usize::from(group == Group::Baseline)].add(unit, reward);
        self.peak = self.peak.max(reward.abs());
    }

    pub fn decisions(&self) -> f64 {
        self.groups[0].n + self.groups[1].n
    }

    pub fn has_both_groups(&self) -> bool {
        self.groups.iter().all(|group| group.n > 0.0)
    }

    /// Whether neither group rests on a few units.
    pub fn is_broad(&self) -> bool {
        self.groups
            .iter()
            .all(|group| group.n > 0.0 && group.n * group.n >= FEWEST_UNITS * group.nn)
    }

    /// A group that has been lucky so far looks steadier than it is. So each takes at least the
    /// spread of both together, and allows for one more unit as large as the largest yet.
    fn variance(&self) -> f64 {
        let [a, b] = &self.groups;
        let (pooled, largest) = (
            (a.squares() + b.squares()) / (a.nn + b.nn),
            a.largest.max(b.largest),
        );
        let of_mean = |group: &Sums| {
            (group.squares().max(pooled * group.nn) + largest * largest) / (group.n * group.n)
        };
        of_mean(a) + of_mean(b)
    }
}

/// The bandit's mean and the baseline's, with each stratum weighed by its decisions.
pub fn means(strata: &[&Stratum]) -> [f64; 2] {
    let all: f64 = strata.iter().map(|stratum| stratum.decisions()).sum();
    [0, 1].map(|group| {
        strata
            .iter()
            .map(|stratum| stratum.decisions() / all * stratum.groups[group].mean())
            .sum()
    })
}

/// Half the width of the interval around the difference of the means, once there is a reward.
pub fn radius(strata: &[&Stratum]) -> Option<f64> {
    let all: f64 = strata.iter().map(|stratum| stratum.decisions()).sum();
    let (mut independent, mut shared, mut information) = (0.0, 0.0, 0.0);
    for stratum in strata {
        let error = stratum.decisions() / all * stratum.variance().sqrt();
        // A unit may be in several strata, so their errors are added as if they moved together.
        match stratum.has_units {
            true => shared += error,
            false => independent += error * error,
        }
        let rewarded = stratum.groups[0].rewarded + stratum.groups[1].rewarded;
        information += 4.0 * stratum.holdout * (1.0 - stratum.holdout) * rewarded;
    }
    let boundary =
        (1.0 + PRECISION / information) * ((1.0 + information / PRECISION).ln() - 2.0 * ERROR.ln());
    (information > 0.0).then(|| (boundary * (independent + shared * shared)).sqrt())
}
