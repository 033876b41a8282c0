//! The sums behind every estimate, with enough of their products to give any a variance.
//!
//! Each estimate is a ratio of two sums, so its error is to first order a linear function of the
//! events' terms (the delta method). A paired difference is one more such function.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

use pgts_data::logs::{Event, Slot};
use serde::{Deserialize, Serialize};

use crate::rate::Rate;
use crate::rewards::{Part, Rewards, Spread};
use crate::statistics::{Z95, student_95};

/// Units are hashed into this many groups. A group of whole units is as independent of the rest as
/// one unit is, so the variance stays right while the memory is bounded.
const CLUSTERS: u64 = 4096;

/// What one event adds, with r its reward, and ρ a policy's probability of the shown arm over the
/// log's. Where there are two, the first is the policy's and the second its rival's.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms {
    /// 1, or less while its reward may still come.
    pub trial: f64,
    pub reward: f64,
    /// ρ, times the trial.
    pub ratio: [f64; 2],
    /// ρ r
    pub weighted: [f64; 2],
    /// The policy's mean of a model q, plus ρ (r - q).
    pub robust: f64,
}

impl Terms {
    /// For an event with this reward and these two values of ρ, and no model.
    pub(crate) fn new(trial: f64, reward: f64, ratios: [f64; 2]) -> Self {
        Self {
            trial,
            reward,
            ratio: ratios.map(|ratio| ratio * trial),
            weighted: ratios.map(|ratio| ratio * reward),
            robust: 0.0,
        }
    }
}

type Vector = [f64; 7];
const TRIAL: usize = 0;
const REWARD: usize = 1;
const RATIO: [usize; 2] = [2, 3];
const WEIGHTED: [usize; 2] = [4, 5];
const ROBUST: usize = 6;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    sums: Vector,
    products: [Vector; 7],
    /// The products of the events that have no unit, and the sums of those that have.
    unclustered: [Vector; 7],
    clusters: BTreeMap<u16, Vector>,
    /// The sum and the sum of squares of the gap between the ratios, where each is the larger.
    gaps: [[f64; 2]; 2],
}

fn add_to(sum: &mut Vector, factor: f64, terms: &Vector) {
    sum.iter_mut()
        .zip(terms)
        .for_each(|(sum, term)| *sum += factor * term);
}

fn dot(a: &Vector, b: &Vector) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Tally {
    /// Adds `count` events, each of which stands for `weight` in a log that was thinned.
    /// A negative count takes events out.
    pub(crate) fn add(&mut self, terms: Terms, weight: f64, count: f64, unit: Option<&str>) {
        let Terms {
            trial,
            reward,
            ratio,
            weighted,
            robust,
        } = terms;
        let terms = [
            trial,
            reward,
            ratio[0],
            ratio[1],
            weighted[0],
            weighted[1],
            robust,
        ]
        .map(|term| weight * term);
        add_to(&mut self.sums, count, &terms);
        for (at, term) in terms.iter().enumerate() {
            add_to(&mut self.products[at], count * term, &terms);
            if unit.is_none() {
                add_to(&mut self.unclustered[at], count * term, &terms);
            }
        }
        if let Some(unit) = unit {
            let mut hasher = DefaultHasher::new();
            hasher.write(unit.as_bytes());
            let cluster = self.clusters.entry((hasher.finish() % CLUSTERS) as u16);
            add_to(cluster.or_default(), count, &terms);
        }
        let gap = weight * (ratio[0] - ratio[1]);
        let [sum, squares] = &mut self.gaps[usize::from(gap < 0.0)];
        *sum += count * gap.abs();
        *squares += count * gap * gap;
    }

    /// Adds the sum over an event's first slots, each weighed by its own `ratios`, or with a `sign`
    /// of -1 takes it out. `parts` gives a slot's rewards.
    pub(crate) fn add_page(
        &mut self,
        event: &Event,
        ratios: &[[f64; 2]],
        maturity: f64,
        sign: f64,
        parts: impl Fn(&Slot) -> [Part; 2],
    ) {
        let (mut page, unit) = (
            Terms {
                trial: maturity,
                ..Terms::default()
            },
            event.unit.as_deref(),
        );
        for (slot, &pair) in event.slots().zip(ratios) {
            let parts = parts(slot);
            let mean = parts
                .iter()
                .map(|part| part.reward * part.count)
                .sum::<f64>()
                / event.trials;
            // A row of counts enters by its mean. These terms cancel in every sum, and give back
            // the variance among its trials.
            for Part { reward, count } in parts.into_iter().filter(|_| event.trials != 1.0) {
                for gap in [reward - mean, mean - reward] {
                    self.add(
                        Terms::new(0.0, gap, pair),
                        event.weight,
                        sign * count / 2.0,
                        unit,
                    );
                }
            }
            let own = Terms::new(maturity, mean, pair);
            for side in 0..2 {
                page.ratio[side] += own.ratio[side] / ratios.len() as f64;
                page.weighted[side] += own.weighted[side];
            }
        }
        self.add(page, event.weight, sign * event.trials, unit);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        add_to(&mut self.sums, 1.0, &other.sums);
        for at in 0..self.products.len() {
            add_to(&mut self.products[at], 1.0, &other.products[at]);
            add_to(&mut self.unclustered[at], 1.0, &other.unclustered[at]);
        }
        for (&cluster, terms) in &other.clusters {
            add_to(self.clusters.entry(cluster).or_default(), 1.0, terms);
        }
        let gaps = self.gaps.as_flattened_mut().iter_mut();
        gaps.zip(other.gaps.as_flattened())
            .for_each(|(sum, more)| *sum += more);
    }

    pub(crate) fn trials(&self) -> f64 {
        self.sums[TRIAL]
    }

    /// Kish's: how many events of this side's own would be as precise.
    pub(crate) fn effective_size(&self, side: usize) -> f64 {
        self.size_of(RATIO[side])
    }

    fn size_of(&self, at: usize) -> f64 {
        match self.products[at][at] {
            0.0 => 0.0,
            squares => self.sums[at].powi(2) / squares,
        }
    }

    /// How many units of equal traffic would be as precise, if any event has a unit.
    pub(crate) fn effective_units(&self) -> Option<f64> {
        let squares: f64 = self
            .clusters
            .values()
            .map(|terms| terms[TRIAL].powi(2))
            .sum();
        (squares > 0.0).then(|| self.trials().powi(2) / (squares + self.unclustered[TRIAL][TRIAL]))
    }

    /// A ratio of two sums, and its slope in each term.
    fn ratio(&self, above: usize, below: usize) -> (f64, Vector) {
        let (value, mut slopes) = (self.sums[above] / self.sums[below], Vector::default());
        slopes[above] = self.sums[below].recip();
        slopes[below] = -value / self.sums[below];
        (value, slopes)
    }

    fn spread(&self, slopes: &Vector) -> Spread {
        let form =
            |products: &[Vector; 7]| dot(slopes, &products.map(|row| dot(slopes, &row))).max(0.0);
        let Some(units) = self.effective_units() else {
            return Spread {
                variance: form(&self.products),
                critical: Z95,
            };
        };
        let between: f64 = self
            .clusters
            .values()
            .map(|terms| dot(slopes, terms).powi(2))
            .sum();
        let clustered = (between + form(&self.unclustered)) * units / (units - 1.0).max(1.0);
        Spread {
            variance: clustered.max(form(&self.products)),
            critical: student_95(units - 1.0),
        }
    }

    pub(crate) fn mean_weight(&self, side: usize) -> f64 {
        self.ratio(RATIO[side], TRIAL).0
    }

    /// The variance of one side's mean weight.
    pub(crate) fn weight_variance(&self, side: usize) -> f64 {
        self.spread(&self.ratio(RATIO[side], TRIAL).1).variance
    }

    fn estimate(&self, above: usize, below: usize, size: f64, rewards: &Rewards) -> Rate {
        let (value, slopes) = self.ratio(above, below);
        rewards.interval(value, self.spread(&slopes), size)
    }

    pub(crate) fn logged(&self, rewards: &Rewards) -> Rate {
        self.estimate(REWARD, TRIAL, self.size_of(TRIAL), rewards)
    }

    pub(crate) fn ips(&self, rewards: &Rewards) -> Rate {
        self.estimate(WEIGHTED[0], TRIAL, self.effective_size(0), rewards)
    }

    pub(crate) fn snips(&self, side: usize, rewards: &Rewards) -> Rate {
        self.estimate(
            WEIGHTED[side],
            RATIO[side],
            self.effective_size(side),
            rewards,
        )
    }

    pub(crate) fn doubly_robust(&self, rewards: &Rewards) -> Rate {
        self.estimate(ROBUST, TRIAL, self.effective_size(0), rewards)
    }

    /// The policy's self-normalised estimate less its rival's, on the same events.
    pub(crate) fn difference(&self, rewards: &Rewards) -> Rate {
        let [(own, mut slopes), (rival, others)] =
            [0, 1].map(|side| self.ratio(WEIGHTED[side], RATIO[side]));
        add_to(&mut slopes, -1.0, &others);
        // Two policies that are the same must not be told apart by rounding.
        let is_rounding = (own - rival).abs() <= 1e-9 * own.abs();
        let (value, spread, most) = (
            if is_rounding { 0.0 } else { own - rival },
            self.spread(&slopes),
            rewards.ceiling(),
        );
        if value.is_nan() {
            return Rate {
                value,
                low: -most,
                high: most,
            };
        }
        // A reward that is missing where one side weighs more, or one too many where the other does.
        let (above, below) = (
            rewards.room_above(own.min(rival)),
            rewards.room_below(own.max(rival)),
        );
        let step = |side: usize, room: f64| match self.gaps[side] {
            // Events that were taken out may leave a rounding error.
            [..1e-6, _] => 0.0,
            [sum, squares] => room * squares / sum / self.trials(),
        };
        Rate {
            value,
            low: (value - spread.reach(step(1, above).max(step(0, below)))).max(value.min(-most)),
            high: (value + spread.reach(step(0, above).max(step(1, below)))).min(value.max(most)),
        }
    }
}
