//! The size of a reward that is above 0.
//!
//! A sale of amount y is one success and y / unit failures. The unit is tiny beside the amounts, so
//! the likelihood is an exponential's whose mean is unit × exp(-score). Raised to one over the
//! dispersion it is a gamma's, which estimates the mean whatever the amounts' real distribution is.

use super::observation::{Observation, Tally};
use super::part::Part;
use crate::posterior::Counts;

/// The first amount, in units.
const UNITS: f64 = 1e4;

/// For learning, an amount is cut to this many times the usual one.
const CAP: f64 = 20.0;

/// From this many sales on, the cap grows with their root.
const CAP_GROWS_FROM: f64 = 2000.0;

const REMEMBERED: usize = 255;

/// Until this many sales, earlier ones are cut again as the median settles.
const EARLY: u64 = 16;

#[derive(Clone, Debug)]
pub(crate) struct Sizes {
    pub part: Part,
    /// It is 0 until the first sale.
    pub unit: f64,
    /// The latest amounts in units, and their median.
    pub recent: Vec<f64>,
    pub median: f64,
    pub sales: u64,
    /// The squared errors of each amount over its arm's earlier mean, and how many there are.
    pub squares: f64,
    pub errors: f64,
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            part: Part::new(true),
            unit: 0.0,
            recent: Vec::new(),
            median: UNITS,
            sales: 0,
            squares: 0.0,
            errors: 0.0,
        }
    }
}

fn mean_units(counts: Counts) -> f64 {
    counts.trials / counts.successes - 1.0
}

impl Sizes {
    /// The logarithm of the amount at which the score is 0.
    pub fn log_unit(&self) -> f64 {
        if self.unit > 0.0 {
            self.unit.ln()
        } else {
            -UNITS.ln()
        }
    }

    fn remember(&mut self, units: f64) {
        match self.recent.get_mut(self.sales as usize % REMEMBERED) {
            Some(oldest) => *oldest = units,
            None => self.recent.push(units),
        }
        self.sales += 1;
        if self.sales <= EARLY || self.sales.is_multiple_of(EARLY) {
            let mut sorted = self.recent.clone();
            self.median = *sorted
                .select_nth_unstable_by((self.recent.len() - 1) / 2, f64::total_cmp)
                .1;
        }
        if (3..=EARLY).contains(&self.sales) {
            self.cut_earlier();
        }
    }

    fn cut_earlier(&mut self) {
        for history in self.part.arms.values_mut() {
            for row in history
                .rows
                .values_mut()
                .filter(|row| row.counts.successes <= EARLY as f64)
            {
                let excess =
                    (row.counts.trials - row.counts.successes * (1.0 + CAP * self.median)).max(0.0);
                row.counts.trials -= excess;
                history.weight.trials = (history.weight.trials - excess).max(row.counts.trials);
                self.part.weight.trials = (self.part.weight.trials - excess).max(row.counts.trials);
                self.part.schedule.must_restart |= excess > 0.0;
            }
        }
    }

    /// Learns the sales among some trials. With `is_new` they also move the cap and the dispersion.
    pub fn add(
        &mut self,
        observation: &Observation,
        tally: Tally,
        weight: f64,
        is_waiting: bool,
        is_new: bool,
    ) {
        if self.unit == 0.0 {
            self.unit = (tally.total / tally.successes / UNITS).max(f64::MIN_POSITIVE);
        }
        let units = (tally.total / tally.successes / self.unit).clamp(1e-4, 1e12);
        if is_new || self.sales == 0 {
            self.remember(units);
        }
        let earlier = self
            .part
            .arms
            .get(&observation.arm.key)
            .map(|history| history.weight)
            .filter(|weight| weight.successes > 0.5);
        let usual = earlier
            .filter(|weight| weight.successes >= 3.0)
            .map_or(0.0, mean_units)
            .max(self.median);
        // The mean of many sales is seldom wild, and may well be another arm's usual amount.
        let cap = CAP
            * usual
            * (self.sales as f64 / CAP_GROWS_FROM).max(1.0).sqrt()
            * tally.successes.max(1.0);
        let units = units.min(cap);
        if let Some(earlier) = earlier.filter(|weight| is_new && weight.successes >= 3.0) {
            let error = (units / mean_units(earlier) - 1.0).powi(2)
                / (tally.successes.recip() + earlier.successes.recip());
            (self.squares, self.errors) = (self.squares + error.min(CAP * CAP), self.errors + 1.0);
        }
        let counts = Counts {
            successes: tally.successes,
            trials: tally.successes * (1.0 + units),
        };
        self.part
            .add(observation, counts.scaled(weight), is_waiting);
    }

    /// Takes in the latest estimates, before a full refresh.
    pub fn prepare(&mut self) {
        self.part.temper = ((self.errors + 5.0) / (self.squares + 5.0)).clamp(0.1, 20.0);
        self.part.scales.constant = -self.median.ln();
    }

    pub fn decay(&mut self, factor: f64) {
        self.part.decay(factor);
        (self.squares, self.errors) = (factor * self.squares, factor * self.errors);
    }
}
