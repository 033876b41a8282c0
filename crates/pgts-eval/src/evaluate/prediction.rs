//! How well a model predicted the rewards of the arms that were shown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::calibration::{self, CalibrationBin};

/// Predictions that are this close in log odds share a group, whatever part of a log they are in.
const GROUP_WIDTH: f64 = 0.05;
const LEAST_RATE: f64 = 1e-12;

/// A model's predictions against a log. For amounts they are about whether there was any reward.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Prediction {
    /// The mean log loss. Lower is better.
    pub log_loss: f64,
    /// That of predicting the log's own mean rate for every event.
    pub constant_log_loss: f64,
    /// Predicted rates against observed ones, lowest first.
    pub calibration: Vec<CalibrationBin>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct PredictionSums {
    loss: f64,
    /// The predicted successes, the successes and the trials.
    groups: BTreeMap<i16, [f64; 3]>,
}

fn log_loss(rate: f64, successes: f64, trials: f64) -> f64 {
    let rate = rate.clamp(LEAST_RATE, 1.0 - LEAST_RATE);
    -successes * rate.ln() - (trials - successes) * (-rate).ln_1p()
}

impl PredictionSums {
    pub(super) fn add(&mut self, rate: f64, successes: f64, trials: f64) {
        self.loss += log_loss(rate, successes, trials);
        let group = ((rate / (1.0 - rate)).ln() / GROUP_WIDTH).round() as i16;
        self.add_group(group, [rate * trials, successes, trials]);
    }

    fn add_group(&mut self, group: i16, more: [f64; 3]) {
        let sums = self.groups.entry(group).or_default();
        sums.iter_mut()
            .zip(more)
            .for_each(|(sum, more)| *sum += more);
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.loss += other.loss;
        for (group, more) in other.groups {
            self.add_group(group, more);
        }
    }

    pub(super) fn finish(&self) -> Option<Prediction> {
        let groups = self.groups.values().filter(|group| group[2] > 0.0);
        let [successes, trials] =
            [1, 2].map(|at| groups.clone().map(|group| group[at]).sum::<f64>());
        let rows =
            groups.map(|&[predicted, successes, trials]| [predicted / trials, successes, trials]);
        (trials > 0.0).then(|| Prediction {
            log_loss: self.loss / trials,
            constant_log_loss: log_loss(successes / trials, successes, trials) / trials,
            calibration: calibration::bins(rows.collect()),
        })
    }
}
