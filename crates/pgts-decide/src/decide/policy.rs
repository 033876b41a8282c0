//! From scores to the first slot's probabilities: values, twins, the two floors and shares, in
//! that order.

use fearless_simd::Level;

use super::bounds::check_shares;
use super::fading_floor::FEW_DRAWS;
use super::holdout::Mixture;
use super::ranking::first_chances;
use super::repeats::Repeats;
use super::shares::bounded_chances;
use super::{Request, Row, Scores, fading_floor, twins};
use crate::error::Result;
use crate::settings::{Outcome, Settings};

/// How to choose for one request, which has been checked. Its methods use up the scores.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub request: &'a Request,
    pub floor: f64,
    pub outcome: Outcome,
    pub row: &'a Row<'a>,
    pub repeats: &'a Repeats,
    /// It only tightens the shares. The caller mixes the baseline in.
    pub mixture: Mixture,
    pub level: Level,
}

impl<'a> Policy<'a> {
    #[inline]
    pub fn new(request: &'a Request, settings: &Settings) -> Self {
        Self {
            request,
            floor: settings.floor,
            outcome: settings.outcome,
            row: &Row {
                seed: 0,
                key: &[],
                eligible: &[],
                values: &[],
                prices: &[],
            },
            repeats: Repeats::NONE,
            mixture: Mixture::default(),
            level: pgts_simd::level(),
        }
    }

    /// The share of the draws under which each arm is best, with no floor and no shares.
    #[inline]
    pub fn chances_best(&self, scores: &mut Scores) -> Result<Vec<f64>> {
        scores.weigh(&self.request.offer, self.row, self.outcome);
        let mut chances = first_chances(self.level, scores)?;
        twins::level(&scores.twins, &mut chances, |_| true);
        Ok(chances)
    }

    /// Each arm's probability of the first slot.
    #[inline]
    pub fn probabilities(&self, scores: &mut Scores) -> Result<Vec<f64>> {
        if self.request.offer.has_shares {
            scores.weigh(&self.request.offer, self.row, self.outcome);
            return self.bounded(scores);
        }
        let mut chances = self.chances_best(scores)?;
        if let Some(floors) = self.fading_floors(scores, &chances) {
            fading_floor::raise(&mut chances, &floors);
        }
        self.add_floor(&mut chances);
        Ok(chances)
    }

    /// Each arm's reward × value - price under each draw, arm after arm.
    pub fn net_rewards(&self, scores: &mut Scores) -> Vec<f32> {
        let unit = scores.net_rewards(&self.request.offer, self.row, self.outcome);
        let mut rewards = Vec::with_capacity(scores.arms * scores.draws);
        for arm in 0..scores.arms {
            rewards.extend(scores.of(arm).iter().map(|&x| (f64::from(x) * unit) as f32));
        }
        rewards
    }

    pub(super) fn bounded(&self, scores: &mut Scores) -> Result<Vec<f64>> {
        let mut bounds = self.mixture.bounds(self.request.arms())?;
        if self.row.eligible.contains(&false) {
            let barred = (0..scores.arms).filter(|&arm| !self.row.allows(arm));
            barred.for_each(|arm| bounds[arm] = (0.0, 0.0));
            check_shares(bounds.iter().copied(), ", counting only eligible arms")?;
        }
        let wins = scores
            .floor
            .is_on()
            .then(|| first_chances(self.level, scores));
        let floors = wins
            .transpose()?
            .and_then(|wins| self.fading_floors(scores, &wins));
        bounded_chances(self.level, scores, &bounds, self.floor, floors)
    }

    /// Each arm's fading floor for a slot, given its share of the draws there. Twins get equal ones.
    #[inline]
    pub(super) fn fading_floors(&self, scores: &Scores, wins: &[f64]) -> Option<Vec<f64>> {
        scores.floor.is_on().then(|| {
            // An unsold arm's claim is of the first slot, and a later slot's leader is always poorer.
            let (mut floor, mut unsold) = (scores.floor, &scores.unsold[..]);
            if self.request.slots() > 1 {
                (floor.poor, unsold) = (0.0, &[]);
            }
            let mut floors = floor.of_arms(self.level, |arm| scores.of(arm), wins, unsold);
            let charges = scores.charges.chunks(scores.stride());
            (scores.floor).keep_to_budget(&mut floors, charges.map(|draws| &draws[..FEW_DRAWS]));
            twins::level(&scores.twins, &mut floors, |_| true);
            floors
        })
    }

    /// Mixes in a uniform choice among the eligible arms.
    #[inline]
    fn add_floor(&self, chances: &mut [f64]) {
        if self.floor == 0.0 {
            return;
        }
        let barred = self
            .row
            .eligible
            .iter()
            .filter(|&&allowed| !allowed)
            .count();
        let uniform = ((chances.len() - barred) as f64).recip();
        for (arm, chance) in chances.iter_mut().enumerate() {
            if self.row.allows(arm) {
                *chance += self.floor * (uniform - *chance);
            }
        }
    }
}
