//! The size of a reward that is above 0.
//!
//! A sale of amount y is one success and y / unit failures. The unit is tiny beside the amounts, so
//! the likelihood is an exponential's whose mean is unit × exp(-score). Raised to one over the
//! dispersion it is a gamma's, which estimates the mean whatever the amounts' real distribution is.
//!
//! One freak amount would move that mean for a long time, so amounts are cut at a cap. What is cut
//! off is held back, and is learnt after all once sales of that size have come again.

use pgts_decide::tuning::TUNING;

use super::drift::{Arrival, Drift};
use super::observation::{Observation, Tally};
use super::part::Part;
use super::reason::{Reason, follows_drift};
use super::rows::History;
use super::tracking::Fresh;
use crate::decide::Posterior;
use crate::posterior::Counts;

/// The first amount, in units.
const UNITS: f64 = 1e4;

/// The fewest and the most units in a row's sale. The sampler keeps its digits between them.
const ROW_UNITS: (f64, f64) = (1e-8, 1e12);

/// What is held back comes as this part of a sale, since a row must have some weight.
const TOKEN_SALE: f64 = 0.01;

/// A sale that was past the cap.
#[derive(Clone, Debug)]
pub(crate) struct BigSale {
    pub shown: Observation,
    /// Its amount, and how much of that has been learnt.
    pub units: f64,
    pub learnt: f64,
    pub weight: f64,
    /// How many sales there had been.
    pub at: u64,
}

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
    /// The largest of late, largest first.
    pub big: Vec<BigSale>,
    /// How sizes move. Its tide is taken out of each amount before anything else sees it.
    pub drift: Drift,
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
            big: Vec::new(),
            drift: Drift::default(),
        }
    }
}

fn mean_units(counts: Counts) -> f64 {
    counts.trials / counts.successes - 1.0
}

/// Publishes with an arm's draws how much of its mean rests on big sales, given more of their squares.
fn note_big(history: &mut History, squares: f64) {
    history.sums.total_of_squares += squares;
    history.sums.successes = history.weight.successes;
    history.sums.total = history.weight.trials;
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

    /// The first amount sets the unit.
    fn in_units(&mut self, amount: f64) -> f64 {
        if self.unit == 0.0 {
            self.unit = (amount / UNITS).max(f64::MIN_POSITIVE);
        }
        (amount / self.unit).clamp(1e-250, 1e250)
    }

    fn remember(&mut self, amount: f64) {
        let units = self.in_units(amount);
        match self
            .recent
            .get_mut(self.sales as usize % TUNING.sizes.remembered)
        {
            Some(oldest) => *oldest = units,
            None => self.recent.push(units),
        }
        self.sales += 1;
        if self.sales <= TUNING.sizes.early_sales
            || self.sales.is_multiple_of(TUNING.sizes.early_sales)
        {
            self.set_median(self.recent.clone());
        }
    }

    /// Comes before the `waiting` are added. Until enough windows have closed, they must say what
    /// is usual, and until the first has, how much amounts vary.
    pub fn foresee(&mut self, waiting: &[Observation]) {
        if self.sales == 0 {
            (self.squares, self.errors) = (0.0, 0.0);
        }
        let sales = waiting.iter().filter(|event| event.counts.successes > 0.0);
        let mut sample = self.recent.clone();
        for sale in sales.take(TUNING.sizes.remembered.saturating_sub(sample.len())) {
            sample.push(self.in_units(sale.total.unwrap_or_default() / sale.counts.successes));
        }
        if sample.len() > self.recent.len() {
            self.set_median(sample);
        }
    }

    fn set_median(&mut self, mut sample: Vec<f64>) {
        let count = sample.len();
        let (_, &mut median, _) = sample.select_nth_unstable_by((count - 1) / 2, f64::total_cmp);
        self.median = median.clamp(ROW_UNITS.0, ROW_UNITS.1);
        if count < 3 || self.sales > TUNING.sizes.early_sales {
            return;
        }
        let mut factor = 1.0;
        if !(UNITS / TUNING.sizes.wild_unit..=UNITS * TUNING.sizes.wild_unit).contains(&median)
            && !self.part.rows.is_folded()
        {
            factor = UNITS / median;
            (self.unit, self.median) = ((self.unit / factor).max(f64::MIN_POSITIVE), UNITS);
            self.recent
                .iter_mut()
                .for_each(|units| *units = (*units * factor).clamp(1e-250, 1e250));
            self.big.clear();
        }
        self.revise_rows(factor);
    }

    /// The most that is believed of an amount past the cap: a margin over the largest size that keeps
    /// coming, such as that of a few customers who buy in bulk.
    fn believed(&self) -> f64 {
        let mut recent = self.recent.clone();
        let of_recent = match recent.len().checked_sub(TUNING.sizes.recurring) {
            Some(at) => *recent.select_nth_unstable_by(at, f64::total_cmp).1,
            None => 0.0,
        };
        let of_big = self
            .big
            .get(TUNING.sizes.recurring - 1)
            .map_or(0.0, |sale| sale.units);
        (TUNING.sizes.recurring_margin * of_recent.max(of_big)).min(ROW_UNITS.1)
    }

    /// Keeps a sale that was cut, and learns more of each kept one if their size has now recurred.
    fn hold_back(&mut self, sale: BigSale) {
        self.big
            .retain(|kept| kept.at.saturating_add(TUNING.sizes.big_memory) > sale.at);
        let place = self.big.partition_point(|kept| kept.units >= sale.units);
        self.big.insert(place, sale);
        self.big.truncate(TUNING.sizes.big_kept);
        let believed = self.believed();
        for sale in &mut self.big {
            let learnt = sale.units.min(believed);
            if learnt > sale.learnt && self.part.rows.arms.contains_key(&sale.shown.arm.key) {
                let counts = Counts {
                    successes: TOKEN_SALE,
                    trials: TOKEN_SALE + learnt - sale.learnt,
                };
                let history = self
                    .part
                    .add(&sale.shown, counts.scaled(sale.weight), false);
                note_big(
                    history,
                    sale.weight * (learnt.powi(2) - sale.learnt.powi(2)),
                );
                sale.learnt = learnt;
            }
        }
    }

    /// Multiplies the earlier sales' units by `factor`, and cuts them again.
    fn revise_rows(&mut self, factor: f64) {
        // Equal events share a row, so only the remembered amounts tell how many of one are wild.
        let cap = TUNING.sizes.cap * self.median;
        let wild = match self.part.rows.weight.successes <= self.recent.len() as f64 {
            true => self.recent.iter().filter(|&&units| units > cap).count() as f64,
            false => f64::INFINITY,
        };
        for history in self.part.rows.arms.values_mut() {
            for row in history
                .rows
                .values_mut()
                .chain(history.waiting.values_mut())
            {
                let Counts { successes, trials } = row.counts;
                let most = successes * (1.0 + ROW_UNITS.1);
                let change = (factor - 1.0) * (trials - successes);
                let mut revised = (trials + change).clamp(successes, most);
                if successes <= TUNING.sizes.early_sales as f64 && revised > successes * (1.0 + cap)
                {
                    let cut = successes.min(wild);
                    revised = successes + cut * cap + (successes - cut) * self.median;
                }
                row.counts.trials = revised;
                for weight in [&mut history.weight, &mut self.part.rows.weight] {
                    weight.trials = (weight.trials + (revised - trials)).max(revised);
                }
                if revised != trials {
                    history.sums.total_of_squares = 0.0;
                    self.part.schedule.must_restart = true;
                }
            }
        }
        self.part.schedule.must_restart |= factor != 1.0;
    }

    /// The offset of a sale's score. If the filter of drift is to learn the sale, also the posterior
    /// that predicts it.
    fn arrive<'a>(&mut self, arm: u64, reason: Reason<'a>) -> (f64, Option<&'a Posterior>) {
        let (mut known, mut posterior) = (None, None);
        if let Reason::New(arrival, pool) = reason
            && follows_drift(&pool.settings)
        {
            let has_both = self.sales > TUNING.drift.settled_sales;
            known = self.drift.arrive(Arrival {
                has_both,
                shortest: TUNING.drift.sales_together * self.part.rows.information(),
                ..arrival
            });
            posterior = pool.size.as_ref().filter(|_| known.is_none());
        }
        let (offset, most) = (
            known.unwrap_or(self.drift.offset(arm)),
            TUNING.drift.largest_offset,
        );
        (offset.clamp(-most, most), posterior)
    }

    /// Learns the sales among some trials. New ones also move the cap and the dispersion.
    pub(super) fn add(
        &mut self,
        observation: &Observation,
        tally: Tally,
        weight: f64,
        reason: Reason,
    ) {
        let (is_new, is_waiting) = (
            matches!(reason, Reason::New(..)),
            matches!(reason, Reason::Waiting(_)),
        );
        let (offset, present) = self.arrive(observation.arm.key, reason);
        let weight = weight * present.map_or(1.0, |_| self.drift.weight(observation.arm.key));
        let amount = tally.total / tally.successes * offset.exp();
        if is_new {
            self.remember(amount);
        }
        let (units, informs_dispersion) = (
            self.in_units(amount),
            is_new || (is_waiting && self.sales == 0),
        );
        let earlier = self
            .part
            .rows
            .arms
            .get(&observation.arm.key)
            .map(|history| history.weight)
            .filter(|weight| weight.successes > 0.5);
        let usual = earlier
            .filter(|weight| weight.successes >= TUNING.sizes.known_mean)
            .map_or(0.0, mean_units)
            .max(self.median);
        // The mean of many sales is seldom wild, and may well be another arm's usual amount.
        let big = TUNING.sizes.cap * usual * tally.successes.max(1.0);
        let cap = big
            * (self.sales as f64 / TUNING.sizes.cap_grows_from)
                .max(1.0)
                .sqrt();
        let whole = units;
        let units = if units > cap {
            units.min(cap.max(self.believed()))
        } else {
            units
        };
        let units = units.clamp(ROW_UNITS.0, ROW_UNITS.1);
        if let Some(earlier) = earlier
            .filter(|weight| informs_dispersion && weight.successes >= TUNING.sizes.known_mean)
        {
            let error = (units / mean_units(earlier) - 1.0).powi(2)
                / (tally.successes.recip() + earlier.successes.recip());
            (self.squares, self.errors) = (
                self.squares + error.min(TUNING.sizes.cap * TUNING.sizes.cap),
                self.errors + 1.0,
            );
        }
        let counts = Counts {
            successes: tally.successes,
            trials: tally.successes * (1.0 + units),
        };
        let (history, weight) = (
            self.part
                .add(observation, counts.scaled(weight), is_waiting),
            weight * tally.successes,
        );
        note_big(
            history,
            if is_new && whole > big {
                weight * units * units
            } else {
                0.0
            },
        );
        if let Some(posterior) = present {
            let trials = tally.successes * (1.0 + units / offset.exp());
            let mut fresh = Fresh::default();
            fresh.encode(&self.part.design, &self.part.records);
            let event = fresh.event(observation.arm.key, Counts { trials, ..counts }, posterior);
            self.drift.add(event, &self.part.rows, posterior);
        }
        if is_new && whole > big {
            let shown = Observation {
                offer: None,
                ..observation.clone()
            };
            self.hold_back(BigSale {
                shown,
                units: whole,
                learnt: units,
                weight,
                at: self.sales,
            });
        }
    }

    /// Takes in the latest estimates, before a full refresh.
    pub fn prepare(&mut self) {
        let guessed = TUNING.sizes.guessed_sales;
        self.part.rows.temper = ((self.errors + guessed) / (self.squares + guessed))
            .clamp(TUNING.sizes.least_shape, TUNING.sizes.most_shape);
        self.part.design.scales.constant = -self.median.ln();
    }

    pub fn decay(&mut self, factor: f64) {
        self.part.decay(factor);
        self.big.iter_mut().for_each(|sale| sale.weight *= factor);
        (self.squares, self.errors) = (factor * self.squares, factor * self.errors);
    }
}
