//! From scores to one served ranking: values, twins, the two floors and shares, in that order.

use fearless_simd::Level;
use rand::RngExt;
use rand::seq::{SliceRandom, index};

use super::bounds::check_shares;
use super::holdout::Mixture;
use super::ranking::{Leader, Leaders, first_chances, sample_or_none};
use super::shares::{bounded_chances, bounded_ranking};
use super::{Ranking, Request, Row, Scores, Slot, fading_floor, sample, twins};
use crate::error::Result;
use crate::random::Stream;
use crate::settings::{Outcome, Settings};

/// How to choose for one request, which has been checked. Its methods use up the scores.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub request: &'a Request,
    pub floor: f64,
    pub outcome: Outcome,
    /// Eligibility is only for requests of one slot.
    pub row: &'a Row<'a>,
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

    /// The slots of a decision.
    #[inline]
    pub fn serve(&self, scores: &mut Scores, rng: &mut Stream) -> Result<Vec<Slot>> {
        if self.request.slots > 1 {
            return Ok(Slot::all(self.request, self.rank(scores, rng)?));
        }
        let chances = self.probabilities(scores)?;
        Ok(vec![Slot::new(
            self.request,
            sample(&chances, rng),
            chances,
        )])
    }

    /// Ranks by one draw or, with probability `floor`, uniformly at random. The fading floor may
    /// then give the last slot to an arm that has none.
    pub fn rank(&self, scores: &mut Scores, rng: &mut Stream) -> Result<Ranking> {
        let slots = self.request.slots;
        if slots == 1 {
            let chances = self.probabilities(scores)?;
            return Ok(vec![(sample(&chances, rng), chances)]);
        }
        scores.weigh(&self.request.offer, self.row, self.outcome);
        let leaders = Leaders::new(self.level, scores, slots)?;
        if self.request.offer.has_shares {
            let first = self.bounded(scores)?;
            return Ok(bounded_ranking(&leaders, first, slots, self.floor, rng));
        }
        let (mut served, mut chances) = (Vec::with_capacity(slots), leaders.chances());
        let floors = self.fading_floors(scores, &chances[slots - 1]);
        if rng.random_bool(self.floor) {
            served.extend(index::sample(rng, scores.arms, slots));
        } else {
            for tied in leaders.ties(rng.random_range(0..scores.draws)) {
                let first = served.len();
                served.extend(tied.iter().map(Leader::arm));
                served[first..].shuffle(rng);
            }
            served.truncate(slots);
            twins::shuffle(&scores.twins, &mut served, rng);
            if let Some(floors) = &floors {
                let arm = sample_or_none(floors, rng).filter(|arm| !served.contains(arm));
                served[slots - 1] = arm.unwrap_or(served[slots - 1]);
            }
        }
        if let Some(floors) = &floors {
            leaders.raise_last(&mut chances, floors);
        }
        for chances in &mut chances {
            twins::level(&scores.twins, chances, |_| true);
            self.add_floor(chances);
        }
        Ok(served.into_iter().zip(chances).collect())
    }

    fn bounded(&self, scores: &mut Scores) -> Result<Vec<f64>> {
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
    fn fading_floors(&self, scores: &Scores, wins: &[f64]) -> Option<Vec<f64>> {
        scores.floor.is_on().then(|| {
            // Only tries in the first slot are counted against an unsold arm's claim.
            let unsold = if self.request.slots == 1 {
                &scores.unsold[..]
            } else {
                &[]
            };
            let mut floors = scores
                .floor
                .of_arms(self.level, |arm| scores.of(arm), wins, unsold);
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
