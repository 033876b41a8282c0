//! A floor under the probability of each arm that could still matter.
//!
//! Sixty-four shrunk draws soon give a trailing arm no chance at all. It then gets no events, so a
//! run of bad luck, or a later change, is never found out. This floor gives each arm a small
//! probability that is lower the more a try would lose, and fades as its gap becomes sure. It
//! depends on the scores alone, so propensities stay exact.

use fearless_simd::{Level, dispatch};

use super::draws::Shrink;
use crate::model::Preset;
use crate::settings::Settings;
use crate::tuning::TUNING;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FadingFloor {
    share: f64,
    /// About the factor by which the draws were shrunk, which is undone to judge a gap.
    shrink: f32,
    /// If the scores are not logarithms or log odds: the most that an arm earns before its prices.
    pub worth: Option<f32>,
}

/// The mean and the variance, over the draws, of `leader - scores`.
#[inline(always)]
fn gap(leader: &[f32], scores: &[f32]) -> (f32, f32) {
    let (mut sums, mut squares) = ([0.0; 8], [0.0; 8]);
    let mut add = |leader: &[f32], scores: &[f32]| {
        for (lane, (leader, score)) in leader.iter().zip(scores).enumerate() {
            sums[lane] += leader - score;
            squares[lane] += (leader - score) * (leader - score);
        }
    };
    let ((ahead, ahead_rest), (behind, rest)) = (leader.as_chunks::<8>(), scores.as_chunks::<8>());
    ahead.iter().zip(behind).for_each(|(a, b)| add(a, b));
    add(ahead_rest, rest);
    let mean = |x: [f32; 8]| {
        (((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))) / leader.len() as f32
    };
    (mean(sums), mean(squares) - mean(sums).powi(2))
}

impl FadingFloor {
    /// Exact Thompson sampling has none.
    pub fn new(settings: &Settings, shrink: Shrink) -> Self {
        let is_wanted = Preset::of(settings.model).follows_world && settings.exploration < 1.0;
        Self {
            share: if is_wanted { TUNING.floor.share } else { 0.0 },
            shrink: 0.5 * (shrink.level + shrink.slopes),
            worth: None,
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
        let mut floors = Vec::with_capacity(wins.len());
        let mut unsold = unsold.iter().peekable();
        dispatch!(level, _ => for arm in 0..wins.len() {
            let (mean, variance) = gap(leader, scores_of(arm));
            let behind = mean.max(0.0);
            let kept = self.worth.map_or_else(|| (-behind).exp(), |worth| 1.0 - behind / worth);
            let sureness = (behind * self.shrink).powi(2) / (TUNING.floor.half_faded * variance).max(1e-20);
            let claim = unsold.next_if(|unsold| unsold.0 == arm).map_or(0.0, |unsold| unsold.1);
            // An arm that is barred has no finite gap.
            let weight = if mean.is_finite() && kept > 0.0 { claim.max(kept / (1.0 + sureness * sureness)) } else { 0.0 };
            floors.push(if weight >= TUNING.floor.least { even * f64::from(weight.min(1.0)) } else { 0.0 });
        });
        floors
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
