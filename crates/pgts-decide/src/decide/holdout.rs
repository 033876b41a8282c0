//! Mixing the bandit's choice with the rule that it is to be compared with.

use rand::RngExt;

use super::bounds::{Bounds, check_shares};
use super::groups::Groups;
use super::ranking::conditionals;
use super::{Group, Ranking, Request, Row};
use crate::error::{Error, Result, check_fraction, ensure};
use crate::random::Stream;
use crate::schema::{Arm, check_slot, check_text, key, pair};

/// The share of traffic that gets a baseline in place of the bandit's choice.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holdout<'a> {
    /// From 0 to 1.
    pub share: f64,
    /// The arms that the rule in use would show, best first. Slots that it leaves get the other arms
    /// in the order offered. For a layout it is a page's id, and by default each first option.
    pub baseline: &'a [String],
    /// A visitor's id. It fixes the group, and a larger share only adds to the visitors held out.
    pub unit: Option<&'a str>,
    /// The experiment's name, so that different experiments hold out different visitors.
    pub salt: &'a str,
}

/// A holdout that has been checked against a request.
#[derive(Clone, Copy, Default)]
pub struct Mixture {
    share: f64,
    /// The arm in the baseline's first slot.
    baseline: usize,
}

impl Holdout<'_> {
    pub(crate) fn check(&self) -> Result<()> {
        check_fraction("holdout", self.share)?;
        check_text("a unit", self.unit.unwrap_or_default())
    }

    /// The places of the arms that the held-out group sees. The rule's own need not be distinct.
    pub(crate) fn ranking(&self, request: &Request) -> Result<Vec<usize>> {
        check_slot(self.baseline.len().saturating_sub(1))?;
        let mut ranking = Vec::with_capacity(request.slots());
        for id in self.baseline {
            check_text("the baseline's id", id)?;
            let found = request.arms().iter().position(|arm| arm.id() == id);
            let missing = || Error::Invalid(format!("the baseline {id:?} is not on offer"));
            let arm = found.ok_or_else(missing)?;
            ensure!(
                !ranking.contains(&arm),
                Invalid,
                "the baseline has {id:?} twice"
            );
            ranking.push(arm);
        }
        if request.slots() == 1 {
            ranking.resize(1, 0);
            return Ok(ranking);
        }
        let groups = Groups::new(request, &Row::default())?;
        let slots = request.slots().min(groups.count());
        for arm in 0..request.arms().len() {
            if ranking.len() < slots && !groups.clashes(arm, &ranking) {
                ranking.push(arm);
            }
        }
        ranking.truncate(slots);
        Ok(ranking)
    }

    pub(crate) fn mixture(&self, ranking: &[usize]) -> Mixture {
        Mixture {
            share: self.share,
            baseline: ranking[0],
        }
    }

    pub(crate) fn group(&self, rng: &mut Stream) -> Group {
        // Stored experiments depend on this, so it must never change.
        let of_unit = |unit| (pair(key(self.salt), key(unit)) >> 11) as f64 / (1u64 << 53) as f64;
        match self.unit.map_or_else(|| rng.random(), of_unit) < self.share {
            true => Group::Baseline,
            false => Group::Bandit,
        }
    }
}

impl Mixture {
    /// Turns the bandit's own probabilities into those of both groups together.
    pub(super) fn mix(self, ranking: &mut Ranking, baseline: &[usize]) {
        for (chances, &arm) in ranking.chances.iter_mut().zip(baseline) {
            chances.iter_mut().for_each(|p| *p *= 1.0 - self.share);
            chances[arm] = f64::min(chances[arm] + self.share, 1.0);
        }
        let chance = |is_rule: usize, slot: usize| match is_rule {
            0 => ranking.conditionals[slot],
            _ => f64::from(ranking.served[slot] == baseline[slot]),
        };
        let weights = vec![1.0 - self.share, self.share];
        ranking.conditionals = conditionals(weights, baseline.len(), chance);
    }

    /// The bounds on the bandit's own probabilities that keep the mixture's within the arms' shares.
    pub(super) fn bounds(self, arms: &[Arm]) -> Result<Vec<Bounds>> {
        let mut bounds: Vec<Bounds> = arms.iter().map(Arm::shares).collect();
        if self.share > 0.0 {
            let (least, most) = bounds[self.baseline];
            ensure!(
                most >= self.share,
                Invalid,
                "the shares cannot all hold: the baseline {:?} has a max_share of {most}, but the holdout alone gives it {}",
                arms[self.baseline].id,
                self.share
            );
            bounds[self.baseline] = ((least - self.share).max(0.0), most - self.share);
            for (least, most) in &mut bounds {
                *least /= 1.0 - self.share;
                *most = (*most / (1.0 - self.share)).min(1.0);
            }
            check_shares(bounds.iter().copied(), " that the holdout leaves")?;
        }
        Ok(bounds)
    }
}

/// Serves these arms with certainty.
pub(super) fn certain(served: Vec<usize>, request: &Request) -> Ranking {
    let chances_of = |&arm: &usize| {
        let mut chances = vec![0.0; request.arms().len()];
        chances[arm] = 1.0;
        chances
    };
    Ranking {
        chances: served.iter().map(chances_of).collect(),
        conditionals: vec![1.0; served.len()],
        served,
    }
}
