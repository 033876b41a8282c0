//! A confidence sequence for the difference of two ratio estimators, clustered by unit.
//!
//! Its boundary is the normal mixture of Robbins (1970), with the variance estimated as in
//! Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas (2024), so its coverage is asymptotic.

use super::tally::{GroupSums, LOTS, Lots, Stratum};

const ERROR: f64 = 0.05;

/// A fair split is ever called uneven with at most this probability.
const FALSE_ALARMS: f64 = 0.001;

/// The mixture's precision, in rewarded units. The boundary is tightest at about ten times this.
const PRECISION: f64 = 30.0;

/// With fewer effective units than this in a group, its variance cannot be estimated.
const FEWEST_UNITS: f64 = 30.0;

/// A lot may be this many standard deviations from its mean with no large unit in it.
const ORDINARY: f64 = 2.5;

/// Some metrics, each with its weight.
pub type Goal<'a> = &'a [(&'a str, f64)];

/// What the interval needs to know of one group.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Its decisions or units, and what they earned.
    pub size: f64,
    pub total: f64,
    /// The variance of the total, at that size.
    variance: f64,
    rewarded: f64,
    /// The largest reward of one decision, and about the largest total of one unit.
    pub peak: f64,
    largest: f64,
    /// How many equal lots would be as well spread.
    breadth: f64,
}

impl Sample {
    fn new(sums: &GroupSums, goal: Goal) -> Self {
        let (mut totals, mut rewarded, mut peak) = (Lots(vec![0.0; LOTS]), 0.0f64, 0.0f64);
        for (metric, weight) in goal.iter().filter(|part| part.1 != 0.0) {
            if let Some(earnings) = sums.metrics.get(*metric).filter(|of| of.rewarded > 0.0) {
                totals.add(&earnings.totals, *weight);
                rewarded = rewarded.max(earnings.rewarded);
                peak = peak.max(weight.abs() * earnings.peak);
            }
        }
        let (size, total, sizes) = (sums.sizes.sum(), totals.sum(), &sums.sizes.0);
        let errors = (totals.0.iter().zip(sizes)).map(|(sum, n)| (sum - total * n / size).abs());
        let squares: f64 = errors.clone().map(|error| error * error).sum();
        let breadth = size * size / sizes.iter().map(|n| n * n).sum::<f64>();
        let unusual = errors.fold(0.0, f64::max) - ORDINARY * (squares / breadth).sqrt();
        Self {
            size,
            total,
            variance: squares * breadth / (breadth - 1.0),
            rewarded,
            peak,
            largest: peak.max(unusual),
            breadth,
        }
    }
}

/// The bandit's group and the baseline's, at one holdout.
pub struct Trial {
    holdout: f64,
    pub groups: [Sample; 2],
    /// Whether its units may be in other strata too.
    shares_units: bool,
}

impl Trial {
    pub fn per_decision(stratum: &Stratum, goal: Goal) -> Self {
        Self {
            holdout: stratum.holdout,
            groups: (stratum.decisions.each_ref()).map(|sums| Sample::new(sums, goal)),
            shares_units: stratum.named > 0.0,
        }
    }

    pub fn per_unit(stratum: &Stratum, goal: Goal) -> Self {
        Self {
            holdout: stratum.holdout,
            groups: stratum.units.each_ref().map(|sums| Sample::new(sums, goal)),
            shares_units: false,
        }
    }

    fn size(&self) -> f64 {
        self.groups[0].size + self.groups[1].size
    }

    pub fn has_both_groups(&self) -> bool {
        self.groups.iter().all(|group| group.size > 0.0)
    }

    /// Whether neither group rests on a few units. So many equal units fill only so many lots.
    pub fn is_broad(&self) -> bool {
        let fewest = FEWEST_UNITS / (1.0 + FEWEST_UNITS / LOTS as f64);
        self.has_both_groups() && self.groups.iter().all(|group| group.breadth >= fewest)
    }

    /// A group that has been lucky so far looks steadier than it is. So each takes at least the
    /// spread of both together, and allows for one more unit as large as the largest yet.
    fn variance(&self) -> f64 {
        let [a, b] = &self.groups;
        let (pooled, largest) = (
            (a.variance + b.variance) / self.size(),
            a.largest.max(b.largest),
        );
        let of_mean = |group: &Sample| {
            (group.variance.max(pooled * group.size) + largest * largest) / group.size.powi(2)
        };
        of_mean(a) + of_mean(b)
    }
}

/// The square of the normal score that a test with this information ever passes with the
/// probability `error`.
fn boundary(information: f64, error: f64) -> f64 {
    (1.0 + PRECISION / information) * ((information / PRECISION).ln_1p() - 2.0 * error.ln())
}

/// The bandit's mean and the baseline's, with each stratum weighed by its size.
pub fn means(trials: &[&Trial]) -> [f64; 2] {
    let all: f64 = trials.iter().map(|trial| trial.size()).sum();
    [0, 1].map(|side| {
        let mean = |trial: &Trial| trial.groups[side].total / trial.groups[side].size;
        trials.iter().map(|of| of.size() / all * mean(of)).sum()
    })
}

/// Half the width of the interval around the difference of the means, once there is a reward.
pub fn radius(trials: &[&Trial]) -> Option<f64> {
    let all: f64 = trials.iter().map(|trial| trial.size()).sum();
    let (mut independent, mut shared, mut information) = (0.0, 0.0, 0.0);
    for trial in trials {
        let error = trial.size() / all * trial.variance().sqrt();
        // Strata that share units have their errors added as if they moved together.
        match trial.shares_units {
            true => shared += error,
            false => independent += error * error,
        }
        let rewarded = (trial.groups[0].rewarded + trial.groups[1].rewarded).min(trial.size());
        information += 4.0 * trial.holdout * (1.0 - trial.holdout) * rewarded;
    }
    (information > 0.0)
        .then(|| (boundary(information, ERROR) * (independent + shared * shared)).sqrt())
}

/// Whether the baseline's share of a stratum's units is further from its holdout than chance allows,
/// however often that is asked.
pub fn is_uneven(stratum: &Stratum) -> bool {
    let ([bandit, baseline], holdout) = (
        stratum.units.each_ref().map(|of| of.sizes.sum()),
        stratum.holdout,
    );
    let (excess, variance) = (
        baseline - holdout * (bandit + baseline),
        holdout * (1.0 - holdout) * (bandit + baseline),
    );
    variance > 0.0 && excess * excess > variance * boundary(variance, FALSE_ALARMS)
}
