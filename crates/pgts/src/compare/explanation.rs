//! One arm's lead over another, split among the features.
//!
//! Coefficients that are only identified together mean nothing one by one, so only contrasts are
//! used. A walk starts from a typical visitor and two arms with the same features, and puts in the
//! real features one at a time. A feature gets its mean change in the lead over many walks in
//! random order, which is its Shapley value.

use pgts_decide::tuning::TUNING;
use rand::seq::SliceRandom;
use serde::Serialize;

use crate::decide::Request;
use crate::error::{Error, Result};
use crate::posterior::sigmoid;
use crate::random::stream;
use crate::schema::{Arm, Features, Value};
use crate::settings::Outcome;

/// Why one arm is ahead of another in one context, under the posterior mean.
///
/// Leads are in log odds. For amounts, or if either arm has a value, they are logarithms of the
/// ratio of the expected values. Where a value may be negative, as with metrics, prices or losses,
/// they are plain differences.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The arm that is explained.
    pub arm: String,
    /// The best of the others. A lone arm has none.
    pub runner_up: Option<String>,
    /// How far the arm is ahead: `base` plus all the contributions.
    pub lead: f64,
    /// The lead for a typical visitor, if the two arms had the same features.
    pub base: f64,
    /// What each feature adds, largest in size first.
    pub contributions: Vec<Contribution>,
    /// Whether the leads are on a log scale.
    pub is_log: bool,
    /// Of a decision: whether another arm was the favourite then, so that this one was served to explore.
    pub explored: bool,
    /// Of a decision: whether a holdout's rule made it.
    pub held_out: bool,
}

/// One feature's part in an [`Explanation`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Contribution {
    /// Its name.
    pub feature: String,
    /// Whether it describes the context. Otherwise the two arms differ in it.
    pub of_context: bool,
    /// What it adds to the lead, beside a typical visitor's value or the other arm's.
    pub lead: f64,
}

/// Explains `arm`, or else the best. `centres` gives each arm's score under the posterior mean,
/// which with no `outcome` is its expected goal. `typical` has at least one visitor.
pub(crate) fn explain(
    request: &Request,
    arm: Option<&str>,
    typical: &[Features],
    outcome: Option<Outcome>,
    centres: impl Fn(&Request) -> Result<Vec<f32>>,
) -> Result<Explanation> {
    let (arms, scores) = (request.arms(), centres(request)?);
    let merit = |arm: &Arm, score: f32| {
        let log_reward = match outcome {
            Some(Outcome::Rate) => sigmoid(score.into()).max(f64::MIN_POSITIVE).ln(),
            Some(_) => score.into(),
            None => {
                return arm.value().unwrap_or(1.0) * f64::from(score) - arm.price().unwrap_or(0.0);
            }
        };
        log_reward + arm.value().unwrap_or(1.0).max(f64::MIN_POSITIVE).ln()
    };
    let best_but = |left_out: Option<usize>| {
        let key = |at: usize| merit(&arms[at], scores[at]);
        let others = (0..arms.len()).rev().filter(|&at| Some(at) != left_out);
        others.max_by(|&a, &b| {
            key(a)
                .total_cmp(&key(b))
                .then(scores[a].total_cmp(&scores[b]))
        })
    };
    let first = match arm {
        Some(id) => arms.iter().position(|arm| arm.id() == id),
        None => best_but(None),
    };
    let first = first.ok_or_else(|| {
        Error::Invalid(format!("arm {:?} is not on offer", arm.unwrap_or_default()))
    })?;
    let mut explanation = Explanation {
        arm: arms[first].id().into(),
        runner_up: None,
        lead: 0.0,
        base: 0.0,
        contributions: Vec::new(),
        is_log: outcome.is_some(),
        explored: false,
        held_out: false,
    };
    let Some(second) = best_but(Some(first)) else {
        return Ok(explanation);
    };
    let pair = [&arms[first], &arms[second]];
    let lead = |context: &Features, features: &[Features; 2]| {
        let offered =
            [0, 1].map(|at| Arm::new(pair[at].id.clone()).with_features(features[at].clone()));
        let scores = centres(&Request::new(offered).context(context.clone()).tolerant())?;
        Ok(
            match outcome.is_none() || pair.iter().any(|arm| arm.value().is_some()) {
                true => merit(pair[0], scores[0]) - merit(pair[1], scores[1]),
                false => f64::from(scores[0]) - f64::from(scores[1]),
            },
        )
    };
    explanation.runner_up = Some(pair[1].id().into());
    explanation.walk(&request.context, pair.map(Arm::features), typical, lead)?;
    Ok(explanation)
}

impl Explanation {
    fn walk(
        &mut self,
        context: &Features,
        arms: [&Features; 2],
        typical: &[Features],
        lead: impl Fn(&Features, &[Features; 2]) -> Result<f64>,
    ) -> Result<()> {
        let of_context = names(typical.iter().chain([context]))
            .into_iter()
            .map(|name| (name, true));
        let differing = names(arms)
            .into_iter()
            .filter(|name| arms[0].get(name) != arms[1].get(name));
        let steps: Vec<(&str, bool)> = of_context
            .chain(differing.map(|name| (name, false)))
            .collect();
        let visitors = &typical[..(TUNING.verdicts.explanation_work / steps.len().max(1).pow(2))
            .clamp(1, typical.len())];
        let (mut sums, mut order) = (vec![0.0; steps.len()], Vec::from_iter(0..steps.len()));
        let (rng, walks) = (&mut stream(0, 0), (2 * visitors.len()) as f64);
        let copy = |name: &str, from: &Features, to: &mut Features| {
            *to = std::mem::take(to).with(name, from.get(name).cloned().unwrap_or(Value::Absent));
        };
        for visitor in visitors {
            order.shuffle(rng);
            for kept in 0..2 {
                order.reverse();
                let (mut seen, mut both) =
                    (visitor.clone(), [arms[kept].clone(), arms[kept].clone()]);
                let mut before = lead(&seen, &both)?;
                self.base += before / walks;
                for &at in &order {
                    match steps[at] {
                        (name, true) => copy(name, context, &mut seen),
                        (name, false) => copy(name, arms[1 - kept], &mut both[1 - kept]),
                    }
                    let after = lead(&seen, &both)?;
                    sums[at] += (after - before) / walks;
                    before = after;
                }
                self.lead = before;
            }
        }
        let part = |(&(name, of_context), lead): (&(&str, bool), f64)| Contribution {
            feature: name.into(),
            of_context,
            lead,
        };
        self.contributions = steps.iter().zip(sums).map(part).collect();
        self.contributions
            .sort_by(|a, b| b.lead.abs().total_cmp(&a.lead.abs()));
        Ok(())
    }
}

fn names<'a>(sets: impl IntoIterator<Item = &'a Features>) -> std::collections::BTreeSet<&'a str> {
    let features = sets.into_iter().flat_map(Features::iter);
    features
        .filter(|(_, value)| **value != Value::Absent)
        .map(|(name, _)| name)
        .collect()
}
