//! How each arm would do if everybody were shown it.

use std::collections::BTreeMap;

use pgts::ArmTotals;
use serde::Serialize;

use super::group::Group;
use crate::Rate;

/// One arm's part in an [`Inspection`](super::Inspection).
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ArmRate {
    /// Its id.
    pub arm: String,
    /// Its trials.
    pub trials: f64,
    /// The sum of their rewards or, for amounts, how many were above 0.
    pub successes: f64,
    /// The sum of their rewards.
    pub total: f64,
    /// The posterior mean of its rate over the visitors, with its latest features. For
    /// amounts it is the chance of any.
    pub rate: f64,
    /// Its expected reward there: the rate, or the mean amount, less any price.
    pub value: f64,
    /// The lower end of the 95% interval for `value`.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// The chance that no known arm would do better, were everybody shown the same one. It is
    /// NaN, and `null` in JSON, if the rewards tell no arm from another.
    pub chance_best: f64,
    /// The share of the visitors for whom it is the best arm, if it was among those compared.
    pub share: Option<f64>,
    /// Its lead over the control, if one was named.
    pub over_control: Option<Rate>,
    /// The mean of each metric that it would give, if the bandit has metrics.
    pub metrics: BTreeMap<String, f64>,
}

/// In the order of `everybody`'s arms, and without their shares. `chances` are those of any reward.
pub(super) fn rates(
    totals: &[ArmTotals],
    everybody: &Group,
    chances: &[f64],
    metrics: &[BTreeMap<String, f64>],
    control: Option<usize>,
) -> Vec<ArmRate> {
    let describe = |(arm, (totals, chance_best)): (usize, (&ArmTotals, f64))| {
        let Rate { value, low, high } = everybody.reward(arm);
        ArmRate {
            arm: totals.arm.clone(),
            trials: totals.trials,
            successes: totals.successes,
            total: totals.total,
            rate: chances[arm],
            value,
            low,
            high,
            chance_best,
            share: None,
            metrics: metrics[arm].clone(),
            over_control: control.map(|control| everybody.lead(arm, control).summary()),
        }
    };
    totals
        .iter()
        .zip(everybody.chances_best())
        .enumerate()
        .map(describe)
        .collect()
}
