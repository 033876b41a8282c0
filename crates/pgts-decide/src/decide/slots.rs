//! Serving a ranking, with each slot's probability by itself and given the slots above it.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::groups::Groups;
use super::ranking::{Leader, Leaders, conditionals, sample_or_none};
use super::shares::BoundedRankings;
use super::{Policy, Ranking, Scores, Slot, sample, twins};
use crate::error::Result;
use crate::random::Stream;

/// How rankings come about where no arm has a share: by one draw or, with probability `floor`, at
/// random. In a draw's ranking, the fading floor may give the last slot to another arm.
struct Rankings<'a> {
    leaders: &'a Leaders,
    groups: &'a Groups,
    twins: &'a [u32],
    floor: f64,
    fading: Option<Vec<f64>>,
}

impl Rankings<'_> {
    fn sample(&self, rng: &mut Stream) -> Vec<usize> {
        let slots = self.leaders.slots();
        if rng.random_bool(self.floor) {
            return self.groups.sample(slots, rng);
        }
        let mut served = Vec::with_capacity(slots);
        for tied in self.leaders.ties(rng.random_range(0..self.leaders.draws())) {
            let first = served.len();
            served.extend(tied.iter().map(Leader::arm));
            served[first..].shuffle(rng);
        }
        served.truncate(slots);
        twins::shuffle(self.twins, &mut served, rng);
        let offered = (self.fading.as_ref()).and_then(|floors| sample_or_none(floors, rng));
        if let Some(arm) = offered.filter(|&arm| !self.groups.clashes(arm, &served[..slots - 1])) {
            served[slots - 1] = arm;
        }
        served
    }

    /// Turns the shares of the draws into probabilities.
    fn settle(&self, chances: &mut [Vec<f64>]) {
        if let Some(floors) = &self.fading {
            self.leaders.raise_last(chances, floors, self.groups);
        }
        for chances in chances {
            twins::level(self.twins, chances, |_| true);
            for arm in (0..chances.len()).filter(|_| self.floor > 0.0) {
                chances[arm] += self.floor * (self.groups.chance(arm, &[]) - chances[arm]);
            }
        }
    }

    fn conditionals(&self, served: &[usize]) -> Vec<f64> {
        let (draws, last) = (self.leaders.draws(), self.leaders.slots() - 1);
        let kind = |arm: usize| self.twins.get(arm).map_or(arm, |&first| first as usize);
        let alike = |arms: &[usize], slot: usize| {
            let is_alike = |&&arm: &&usize| kind(arm) == kind(served[slot]);
            arms.iter().filter(is_alike).count()
        };
        // How many of a slot's arm and its twins are not above it.
        let unused = |slot: usize| {
            let all = self
                .twins
                .iter()
                .filter(|&&first| first as usize == kind(served[slot]));
            (all.count().max(1) - alike(&served[..slot], slot)) as f64
        };
        let unused: Vec<f64> = (0..served.len()).map(unused).collect();
        // The chance that the fading floor gives the last slot to its arm, and that it leaves it.
        let (mut given, mut left) = (0.0, 1.0);
        if let (Some(floors), Some(&arm)) = (&self.fading, served.get(last)) {
            let (above, pooled) = (&served[..last], self.groups.pooled(floors));
            given = floors[arm] * f64::from(!self.groups.clashes(arm, above));
            left += above.iter().map(|&arm| pooled[arm]).sum::<f64>() - floors.iter().sum::<f64>();
        }
        let mut weights = vec![(1.0 - self.floor) / draws as f64; draws];
        weights.push(self.floor);
        conditionals(weights, served.len(), |draw, slot| {
            if draw == draws {
                return self.groups.chance(served[slot], &served[..slot]);
            }
            let (first, tied) = self.leaders.tie_at(draw, slot);
            let is_alike = |leader: &&Leader| kind(leader.arm()) == kind(served[slot]);
            let fitting = tied.iter().filter(is_alike).count() - alike(&served[first..slot], slot);
            let chance = fitting as f64 / (first + tied.len() - slot) as f64 / unused[slot];
            if slot == last {
                given + left * chance
            } else {
                chance
            }
        })
    }
}

impl Policy<'_> {
    /// The slots of a decision.
    #[inline]
    pub fn serve(&self, scores: &mut Scores, rng: &mut Stream) -> Result<Vec<Slot>> {
        if self.request.slots() > 1 {
            return Ok(self.rank(scores, None, rng)?.into_slots(self.request));
        }
        let chances = self.probabilities(scores)?;
        let served = sample(&chances, rng);
        Ok(vec![Slot::new(
            &self.request.arms()[served],
            chances[served],
            chances,
        )])
    }

    /// Serves a ranking or, if one is `given`, says how likely that one is. The page is shorter
    /// than the request asks if there are too few arms, or too few distinct ones.
    pub fn rank(
        &self,
        scores: &mut Scores,
        given: Option<&[usize]>,
        rng: &mut Stream,
    ) -> Result<Ranking> {
        let groups = (self.request.slots() > 1).then(|| Groups::new(self.request, self.row));
        let Some(groups) = groups.transpose()?.filter(|groups| groups.count() > 1) else {
            let chances = self.probabilities(scores)?;
            let arm = given.map_or_else(|| sample(&chances, rng), |given| given[0]);
            return Ok(Ranking {
                served: vec![arm],
                conditionals: vec![chances[arm]],
                chances: vec![chances],
            });
        };
        let slots = self.request.slots().min(groups.count());
        let given = given.map(|given| given[..slots.min(given.len())].to_vec());
        scores.weigh(&self.request.offer, self.row, self.outcome);
        self.part_twins(scores, &groups);
        if self.request.offer.has_shares {
            let mut lower = Scores::default();
            lower.copy_from(scores);
            let leaders = self.leaders(&mut lower, &groups, slots)?;
            let bounded =
                BoundedRankings::new(&leaders, &groups, self.bounded(scores)?, self.floor);
            let served = given.unwrap_or_else(|| bounded.sample(rng));
            return Ok(Ranking {
                conditionals: bounded.conditionals(&served),
                chances: bounded.chances(),
                served,
            });
        }
        let leaders = self.leaders(scores, &groups, slots)?;
        let mut chances = leaders.chances();
        let rankings = Rankings {
            leaders: &leaders,
            groups: &groups,
            twins: &scores.twins,
            floor: self.floor,
            fading: self.fading_floors(scores, &chances[slots - 1]),
        };
        rankings.settle(&mut chances);
        let served = given.unwrap_or_else(|| rankings.sample(rng));
        Ok(Ranking {
            conditionals: rankings.conditionals(&served),
            chances,
            served,
        })
    }

    /// Twins may differ in a value that has no column yet, and still counts as a repeat.
    fn part_twins(&self, scores: &mut Scores, groups: &Groups) {
        if !self.repeats.is_empty() || groups.are_binding() {
            twins::split(&mut scores.twins, |arm| {
                (
                    self.repeats.key(arm),
                    groups.of(arm).filter(|_| groups.are_binding()),
                )
            });
        }
    }

    fn leaders(&self, scores: &mut Scores, groups: &Groups, slots: usize) -> Result<Leaders> {
        match self.repeats.is_empty() && !groups.are_binding() {
            true => Leaders::new(self.level, scores, slots),
            false => self.repeats.fill(self.level, scores, groups, slots),
        }
    }
}
