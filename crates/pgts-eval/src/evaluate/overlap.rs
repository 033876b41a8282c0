//! Whether a model has learnt some of the events on which it is being evaluated.
//!
//! In a new event the arm is a fresh draw, whatever the model was taught in that context. So if f is
//! the shown arm's share of the model's trials there, f / propensity has a mean of 1. An event that
//! the model has learnt is itself among those trials, which raises it.

use pgts::serving::Recall;
use pgts_data::logs::Event;
use serde::{Deserialize, Serialize};

/// In standard errors.
const BEYOND_CHANCE: f64 = 4.0;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Overlap {
    excess: f64,
    squares: f64,
}

impl Overlap {
    pub(super) fn add(&mut self, recall: &Recall, event: &Event) {
        let trials = recall.trials(&event.context, &event.arms);
        let all: f64 = trials.iter().sum();
        if let Some(propensity) = event.shown.propensity.filter(|_| all > 0.0) {
            // A row of counts is one term, since its trials may not have been drawn one by one.
            let term =
                event.weight * event.trials * (trials[event.shown.arm] / all / propensity - 1.0);
            self.merge(Self {
                excess: term,
                squares: term * term,
            });
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.excess += other.excess;
        self.squares += other.squares;
    }

    /// A millionth of an event is only rounding.
    pub(super) fn is_found(&self) -> bool {
        self.excess > BEYOND_CHANCE * self.squares.sqrt().max(1e-6)
    }
}
