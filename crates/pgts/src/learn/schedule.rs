//! When to refresh: by how far the posterior has moved, and by what a refresh costs.

use super::part::Part;
use crate::decide::Posterior;

/// A full refresh is worth having once this share of the data is new.
const WORTHWHILE: f64 = 0.14;

/// From this share on it is made whatever it costs.
const OVERDUE: f64 = 0.2;

/// Past this share the chains cannot follow, and start again from the mode.
pub(super) const TOO_FAR: f64 = 0.3;

/// The entries of a refresh that one event pays for.
const CREDIT: f64 = 250.0;

/// An arm is redrawn alone once its news are this share of what was known of it.
const ARM_NEWS: f64 = 0.4;

/// The weight, as news, of the squared gap between its rewards and those that were expected.
const SURPRISE: f64 = 0.5;

/// With over this many arms for each draw, most arms win no draw.
const CROWD: usize = 4;

/// An observation of many trials pays as this many events do.
pub(super) const MOST_CREDIT: f64 = 32.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Schedule {
    /// The weight that the last full refresh saw, with decay.
    pub drawn: f64,
    /// Since then: the share of the weight that has decayed, the new observations, and what they paid.
    pub decayed: f64,
    pub observations: f64,
    pub credit: f64,
    /// What it cost, in entries.
    pub cost: f64,
    pub refreshes: u64,
    /// Whether the chains no longer fit the columns.
    pub must_restart: bool,
}

impl Schedule {
    /// The share of the posterior that the pool does not reflect.
    pub fn staleness(&self, weight: f64) -> f64 {
        let new = if weight > 0.0 {
            (weight - self.drawn).abs() / weight
        } else {
            0.0
        };
        new.max(self.decayed)
    }

    /// `room` is the rows that a refresh reads at most. A long run then keeps a steady pace.
    pub fn is_due(&self, weight: f64, decayed: f64, room: f64) -> bool {
        let staleness = self
            .staleness(weight)
            .max(decayed)
            .max(self.observations / room);
        let is_paid = self.credit * CREDIT >= self.cost;
        staleness >= OVERDUE || (staleness >= WORTHWHILE && is_paid)
    }
}

impl Part {
    /// Whether an arm has had enough news to be redrawn alone.
    pub(super) fn is_arm_due(&self, key: u64, posterior: &Posterior, draws: usize) -> bool {
        let Some(history) = self.arms.get(&key) else {
            return false;
        };
        // In a crowd, a young arm's failures alone would take long to pass its draw on to others.
        let has_had_its_turn = self.arms.len() > CROWD * draws
            && history.rows.len() <= 4
            && history.weight.successes == 0.0
            && self.events(history.weight) >= self.events(history.drawn) + 2.0;
        let [now, drawn] = [history.weight, history.drawn].map(|counts| counts.scaled(self.temper));
        let (rate, prior) = (
            self.rate(),
            f64::from(posterior.shared.own_variances[0][1]).recip(),
        );
        let pseudo_trials = prior / (rate * (1.0 - rate));
        let rate = ((drawn.successes + rate * pseudo_trials) / (drawn.trials + pseudo_trials))
            .clamp(1e-9, 1.0 - 1e-9);
        let (trials, variance) = (now.trials - drawn.trials, rate * (1.0 - rate));
        let surprise = now.successes - drawn.successes - trials * rate;
        let news = (trials * variance).max(SURPRISE * surprise * surprise);
        has_had_its_turn
            || news > ARM_NEWS * (drawn.trials * variance + prior)
            || trials * variance.max(0.05) > 0.5 * drawn.trials * variance.max(0.05) + 0.15
    }
}
