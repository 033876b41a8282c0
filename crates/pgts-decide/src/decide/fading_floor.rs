//! A floor under the probability of each arm that could still matter.
//!
//! Sixty-four shrunk draws soon give a trailing arm no chance at all. It then gets no events, so a
//! run of bad luck, or a later change, is never found out. This floor gives each arm a small
//! probability that is lower the more a try would lose, and fades as its gap becomes sure. It
//! depends on the scores alone, so propensities stay exact.
//!
//! Where even the leader seldom pays, a try loses almost nothing, and the floor rises. Without that,
//! narrowed draws keep showing a failing arm to visitors whom the model has wrongly ruled out for
//! the others.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use pgts_simd::single::exp;

use super::draws::Shrink;
use crate::logistic::sigmoid;
use crate::model::Preset;
use crate::settings::Settings;
use crate::tuning::TUNING;

/// Every pool has this many draws, and they are enough to tell the size of what is at stake.
pub(super) const FEW_DRAWS: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FadingFloor {
    share: f64,
    /// About the factor by which the draws were shrunk, which is undone to judge a gap.
    shrink: f32,
    /// See [`Shrink::poor`].
    pub poor: f32,
    /// If the scores are not logarithms or log odds: the most that an arm earns before its prices.
    pub worth: Option<f32>,
    /// What the limits would charge a decision that spent just its allowance.
    pub budget: f32,
}

/// The mean and the variance, over the draws, of `leader - scores`.
#[inline(always)]
fn gap<S: Simd>(simd: S, leader: &[f32], scores: &[f32]) -> (f32, f32) {
    let ((ahead, ahead_rest), (behind, rest)) =
        (leader.as_chunks::<16>(), scores.as_chunks::<16>());
    let [mut sums, mut squares] = [f32x16::splat(simd, 0.0); 2];
    for (a, b) in ahead.iter().zip(behind) {
        let gaps = f32x16::from_slice(simd, a) - f32x16::from_slice(simd, b);
        (sums, squares) = (sums + gaps, gaps.mul_add(gaps, squares));
    }
    let (mut sum, mut square) = (sums.reduce_sum(), squares.reduce_sum());
    for (a, b) in ahead_rest.iter().zip(rest) {
        (sum, square) = (sum + (a - b), square + (a - b) * (a - b));
    }
    let mean = sum / leader.len() as f32;
    (mean, square / leader.len() as f32 - mean * mean)
}

impl FadingFloor {
    /// Exact Thompson sampling has none.
    pub fn new(settings: &Settings, shrink: Shrink) -> Self {
        let is_wanted = Preset::of(settings.model).follows_world && settings.exploration < 1.0;
        Self {
            share: if is_wanted { TUNING.floor.share } else { 0.0 },
            shrink: 0.5 * (shrink.level + shrink.slopes),
            poor: shrink.poor,
            worth: None,
            budget: 0.0,
        }
    }

    /// Lowers the floors of dear arms, so that they take no greater share of the budget than they
    /// would of the decisions. `charges` has what the limits charge each arm under some draws.
    pub fn keep_to_budget<'a>(self, floors: &mut [f64], charges: impl Iterator<Item = &'a [f32]>) {
        let least = f64::from(TUNING.floor.least) * self.share / floors.len() as f64;
        let budget = self.budget.max(0.0);
        for (floor, draws) in floors.iter_mut().zip(charges) {
            let charge = draws.iter().sum::<f32>() / draws.len() as f32;
            if charge > budget {
                let lowered = *floor * f64::from(budget / charge);
                *floor = if lowered >= least { lowered } else { 0.0 };
            }
        }
    }

    #[inline]
    pub fn is_on(self) -> bool {
        self.share > 0.0
    }

    /// Each arm's floor, given the share of the draws under which each arm gets the slot. An
    /// `unsold` arm may yet sell dear, so its gap says little: its claim stands in for its weight.
    pub fn of_arms<'a>(
        self,
        level: Level,
        scores_of: impl Fn(usize) -> &'a [f32],
        wins: &[f64],
        unsold: &[(usize, f32)],
    ) -> Vec<f64> {
        let leader = (0..wins.len()).reduce(|a, b| if wins[b] > wins[a] { b } else { a });
        let leader = scores_of(leader.unwrap_or_default());
        let even = self.share / wins.len() as f64;
        let (mut floors, rise) = (Vec::with_capacity(wins.len()), self.rise(leader));
        let mut parts = Vec::new();
        let mut unsold = unsold.iter().peekable();
        let tuning = &TUNING.floor;
        dispatch!(level, simd => for first in (0..wins.len()).step_by(16) {
            let (arms, [mut means, mut variances]) = (first..wins.len().min(first + 16), [[0.0; 16]; 2]);
            for (at, arm) in arms.clone().enumerate() {
                (means[at], variances[at]) = gap(simd, leader, scores_of(arm));
            }
            let behind = f32x16::from_slice(simd, &means).max(0.0);
            let kept = match self.worth {
                Some(worth) => -behind / worth + 1.0,
                None => exp(-behind),
            };
            let doubt = (f32x16::from_slice(simd, &variances) * tuning.half_faded).max(1e-20);
            let sureness = behind * behind * self.shrink.powi(2) / doubt;
            let faded = sureness * sureness + 1.0;
            if rise > 0.0 {
                let tempered: [f32; 16] = (exp(behind * -tuning.tempering) / faded).into();
                parts.extend(tempered[..arms.len()].iter().map(|&part| if part >= tuning.least { f64::from(part) } else { 0.0 }));
            }
            let (weights, kept): ([f32; 16], [f32; 16]) = ((kept / faded).into(), kept.into());
            for (at, arm) in arms.enumerate() {
                let claim = unsold.next_if(|unsold| unsold.0 == arm).map_or(0.0, |unsold| unsold.1);
                // An arm that is barred, or is worth nothing, has a gap beyond any odds.
                let weight = if means[at].is_finite() && kept[at] > 1e-30 { claim.max(weights[at]) } else { 0.0 };
                floors.push(if weight >= tuning.least { even * f64::from(weight.min(1.0)) } else { 0.0 });
            }
        });
        let all = parts.iter().sum::<f64>().max(1.0);
        for (floor, part) in floors.iter_mut().zip(parts) {
            *floor += rise * part / all;
        }
        floors
    }

    /// The share of the decisions that the floor takes besides its own, given the leader's scores.
    #[inline]
    fn rise(self, leader: &[f32]) -> f64 {
        if self.poor < 1e-6 || self.worth.is_some() {
            return 0.0;
        }
        let mean = leader[..FEW_DRAWS].iter().sum::<f32>() / FEW_DRAWS as f32;
        (1.0 - self.share) * (1.0 - sigmoid(mean.into()) / f64::from(self.poor)).max(0.0)
    }
}

/// Takes the floors from all arms' chances in proportion, and gives each arm its own.
#[inline]
pub(super) fn raise(chances: &mut [f64], floors: &[f64]) {
    let left = 1.0 - floors.iter().sum::<f64>();
    for (chance, floor) in chances.iter_mut().zip(floors) {
        *chance = (left * *chance + floor).min(1.0);
    }
}
