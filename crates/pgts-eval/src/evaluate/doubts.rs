//! The reasons not to trust an estimate.

use pgts::Bandit;
use pgts_data::logs::{Log, spelt};
use pgts_data::text::{counted, grouped, significant};

use super::estimators::Sums;
use crate::rate::percent;

pub(super) const NO_PROPENSITIES: &str = "the log has no propensities, so no estimate for another policy can be trusted. \
    If a column holds the shown arm's probability, name it with --propensity. If the arms were chosen uniformly at random, \
    pass --assume-uniform. Otherwise `pgts train` can still learn a model from this log; serve that with a floor, and its \
    own log will have propensities";

pub(super) const NO_TIMES: &str = " Without times in both the model and the log, it cannot be told whether the model was trained on some of these events.";

/// Below these the interval rests on a handful of events.
const LEAST_EFFECTIVE_EVENTS: f64 = 200.0;
const LEAST_EFFECTIVE_CLICKS: f64 = 10.0;
/// A sample is small too if it is this small both in itself and beside the log.
const MODEST_EFFECTIVE_EVENTS: f64 = 1_000.0;
const MODEST_SHARE: f64 = 0.1;

const NOTABLE_PROBABILITY: f64 = 0.005;
/// In standard errors.
const BEYOND_CHANCE: f64 = 4.0;

pub(super) fn about_weights(sums: &Sums) -> Vec<String> {
    let mut warnings = Vec::new();
    let (size, rate) = (sums.snips.effective_size(), sums.snips.value());
    let is_modest = size < MODEST_EFFECTIVE_EVENTS && size < MODEST_SHARE * sums.events;
    if size < LEAST_EFFECTIVE_EVENTS || is_modest || size * rate < LEAST_EFFECTIVE_CLICKS {
        warnings.push(format!(
            "the effective sample is small: {} weigh as much as {} would, with a total reward of {}; the intervals are rough",
            counted(sums.events as usize, "event"),
            grouped(size.round() as usize),
            significant(if size > 0.0 { size * rate } else { 0.0 })
        ));
    }
    let (unsupported, ratio) = (sums.unsupported.value(), sums.ratio.value());
    let is_off =
        (ratio - 1.0).abs() > NOTABLE_PROBABILITY.max(BEYOND_CHANCE * sums.ratio.variance().sqrt());
    if unsupported > NOTABLE_PROBABILITY {
        warnings.push(format!(
            "the policy puts {} of its probability on arms where the log has none (no support); IPS counts them as earning \
             nothing, and the other estimates guess",
            percent(unsupported)
        ));
    } else if is_off && ratio < 1.0 {
        warnings.push(format!(
            "the importance weights average {}, not 1: the policy puts probability where the log has none or next to none \
             (no support), or the propensities are wrong",
            significant(ratio)
        ));
    } else if is_off {
        warnings.push(format!(
            "the importance weights average {}, not 1: the propensities are too small, or more arms were on offer than the log lists",
            significant(ratio)
        ));
    }
    warnings
}

pub(super) fn about_training(model: &Bandit, log: &Log, sums: &Sums) -> Option<String> {
    let totals = model.totals();
    let same = |a: f64, b: f64| (a - b).abs() <= 1e-9 * a.max(b);
    let is_this_log = totals.trials > 0.0
        && same(
            totals.trials,
            log.survey.arms.values().map(|arm| arm.trials).sum(),
        )
        && totals.arms.iter().all(|arm| {
            let logged = log.survey.arms.get(arm.arm.as_str());
            logged.is_some_and(|logged| {
                same(logged.trials, arm.trials) && same(logged.successes, arm.successes)
            })
        });
    match totals.period {
        _ if is_this_log => Some("the model was trained on these very events, so the estimates flatter it; evaluate it on later ones".into()),
        Some((first, last)) if sums.in_training > 0.0 => Some(format!(
            "the model was trained on the period of {} ({} to {}); if it learnt them, the estimates flatter it; pass a later --since",
            counted(sums.in_training as usize, "event"),
            spelt(first),
            spelt(last)
        )),
        _ => None,
    }
}
