//! Arms' values from the model's draws.
//!
//! Counting wins among a few draws is coarse. So a normal distribution is fitted to the arms'
//! scores, with their correlations, and the wins are counted among many draws from that.

use pgts_decide::tuning::TUNING;

use super::verdict::{ComparedArm, Contrast, TAIL};
use super::worth::Worth;
use crate::diagnostics::{quantile, sorted};
use crate::linalg::{add_scaled, dot, mean, scale, variance};
use crate::random::{normal, stream};
use crate::schema::Arm;
use crate::settings::Outcome;

/// So many of the samples give an interval, since sorting costs more than drawing.
const SORTED: usize = SAMPLES / 4;

/// Half of them mirror the others. The standard error of a chance is then at most 0.003.
const SAMPLES: usize = 32_768;

/// What the model says of each arm.
pub(super) struct Scored {
    /// Its expected reward under every draw.
    pub rewards: Vec<Vec<f64>>,
    /// What kind of number that is, unless it is a sum that may have any sign.
    pub outcome: Option<Outcome>,
    /// The mean of that sum, if all its terms were added.
    pub gross: Vec<f64>,
    /// Its mean chance of any reward.
    pub rates: Vec<f64>,
    /// The factor by which the draws understate the variance.
    pub effect: f64,
}

pub(super) fn figures(
    arms: &[Arm],
    scored: &Scored,
    worths: &[Worth],
    trials: &[f64],
) -> Vec<ComparedArm> {
    let to_score = |reward: f64| match scored.outcome {
        Some(Outcome::Rate) => (reward.max(1e-300) / (1.0 - reward).max(1e-16)).ln(),
        Some(_) => reward.max(1e-300).ln(),
        None => reward,
    };
    let scores = scored
        .rewards
        .iter()
        .map(|draws| draws.iter().map(|&x| to_score(x)).collect());
    let mut samples = sample_alike(scores.collect(), scored.effect);
    if let Some(outcome) = scored.outcome {
        samples
            .iter_mut()
            .for_each(|scores| outcome.make_rewards(scores));
    }
    let means: Vec<f64> = samples.iter().map(|samples| mean(samples)).collect();

    // Of each sample: the highest value, and how many arms have it.
    let mut best = vec![(f64::NEG_INFINITY, 0); SAMPLES];
    for (samples, worth) in samples.iter_mut().zip(worths) {
        for (sample, best) in samples.iter_mut().zip(&mut best) {
            *sample = worth.times(*sample);
            *best = if *sample > best.0 {
                (*sample, 1)
            } else {
                (best.0, best.1 + u32::from(*sample == best.0))
            };
        }
    }
    let compared = |at: usize| {
        let pairs = || samples[at].iter().zip(&best);
        let wins = pairs()
            .filter(|(sample, best)| **sample == best.0)
            .map(|(_, best)| f64::from(best.1).recip());
        let some = sorted(samples[at][..SORTED].to_vec());
        ComparedArm {
            arm: arms[at].id().into(),
            rate: if scored.outcome == Some(Outcome::Rate) {
                means[at]
            } else {
                scored.rates[at]
            },
            value: worths[at].times(means[at]),
            value_low: quantile(&some, TAIL),
            value_high: quantile(&some, 1.0 - TAIL),
            chance_best: wins.fold(0.0, |sum, share| sum + share) / SAMPLES as f64,
            expected_loss: pairs().map(|(sample, best)| best.0 - sample).sum::<f64>()
                / SAMPLES as f64,
            trials: trials[at],
        }
    };
    (0..arms.len()).map(compared).collect()
}

/// How far arm a is ahead of arm b.
pub(super) fn contrast(scored: &Scored, worths: &[Worth], a: usize, b: usize) -> Contrast {
    let draws = scored.rewards[a].iter().zip(&scored.rewards[b]);
    let gaps: Vec<f64> = (draws.map(|(&x, &y)| worths[a].times(x) - worths[b].times(y))).collect();
    // The relative standard error of a variance from n normal draws is about √(2 / n).
    let doubt = 1.0 + TUNING.verdicts.variance_errors * (2.0 / gaps.len() as f64).sqrt();
    Contrast {
        difference: mean(&gaps),
        variance: doubt * scored.effect * variance(&gaps),
        unit: mean(&[a, b].map(|at| worths[at].factor * scored.gross[at])),
    }
}

/// Many normal draws for each arm, with the means of these few and `effect` times their covariances.
fn sample_alike(mut scores: Vec<Vec<f64>>, effect: f64) -> Vec<Vec<f64>> {
    let rng = &mut stream(0, 0);
    let mut noise = || -> Vec<f64> { (0..SAMPLES / 2).map(|_| normal(rng)).collect() };
    let centres: Vec<f64> = scores.iter().map(|draws| mean(draws)).collect();
    for (draws, centre) in scores.iter_mut().zip(&centres) {
        let gain = (effect / (draws.len() as f64 - 1.0)).sqrt();
        draws
            .iter_mut()
            .for_each(|score| *score = (*score - centre) * gain);
    }
    // Gram-Schmidt, widest arm first: each direction gets one stream of noise.
    let mut deviations = vec![vec![0.0; SAMPLES / 2]; scores.len()];
    for _ in 0..TUNING.verdicts.directions.min(scores.len()) {
        let widest = scores.iter().max_by(|a, b| dot(a, a).total_cmp(&dot(b, b)));
        let mut direction = widest.expect("a request has an arm").clone();
        let length = dot(&direction, &direction).sqrt();
        if length < 1e-12 {
            break;
        }
        scale(&mut direction, length.recip());
        let noise = noise();
        for (draws, deviations) in scores.iter_mut().zip(&mut deviations) {
            let along = dot(draws, &direction);
            add_scaled(draws, -along, &direction);
            add_scaled(deviations, along, &noise);
        }
    }
    let finish = |((mut deviations, rest), centre): ((Vec<f64>, Vec<f64>), f64)| {
        let sd = dot(&rest, &rest).sqrt();
        if sd > 1e-9 {
            add_scaled(&mut deviations, sd, &noise());
        }
        deviations
            .iter()
            .flat_map(|x| [centre + x, centre - x])
            .collect()
    };
    deviations
        .into_iter()
        .zip(scores)
        .zip(centres)
        .map(finish)
        .collect()
}
