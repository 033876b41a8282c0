//! The sums behind the lift. They are all linear, so periods add up, and a change can be undone.
//!
//! Units are dealt into lots by a hash. The lots' totals vary as the units' own do, so they give
//! the variance with no total kept for each unit (the method of random groups).

use std::collections::BTreeMap;

use pgts::Group;
pub use pgts_wire::REWARD;
use serde::{Deserialize, Serialize};

use crate::time::Micros;

pub const LOTS: usize = 128;

/// Later values of the holdout are left out.
const STRATA: usize = 1000;

/// A number for each lot. It is empty while all are 0.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lots(pub Vec<f64>);

impl Lots {
    pub fn at(&mut self, lot: usize) -> &mut f64 {
        self.0.resize(LOTS, 0.0);
        &mut self.0[lot % LOTS]
    }

    pub fn add(&mut self, other: &Self, factor: f64) {
        for (lot, number) in other.0.iter().enumerate() {
            *self.at(lot) += factor * number;
        }
    }

    pub fn sum(&self) -> f64 {
        self.0.iter().fold(0.0, |sum, number| sum + number)
    }
}

/// What a group has earned of one metric.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Earnings {
    pub totals: Lots,
    /// How many decisions earned something.
    pub rewarded: f64,
    /// The largest size that one decision's reward has had.
    pub peak: f64,
}

/// One group's decisions or units, and what they earned.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GroupSums {
    pub sizes: Lots,
    pub metrics: BTreeMap<String, Earnings>,
}

impl GroupSums {
    fn earnings(&mut self, metric: &str) -> &mut Earnings {
        if !self.metrics.contains_key(metric) {
            self.metrics.insert(metric.into(), Earnings::default());
        }
        self.metrics.get_mut(metric).expect("it was just added")
    }

    fn enter(&mut self, visit: &Visit, size: f64, sign: f64) {
        *self.sizes.at(visit.lot) += sign * size;
        for (metric, reward) in visit.rewards.iter().filter(|part| part.1 != 0.0) {
            let earnings = self.earnings(metric);
            *earnings.totals.at(visit.lot) += sign * reward;
            earnings.rewarded += sign;
            earnings.peak = earnings.peak.max(reward.abs());
        }
    }

    fn add(&mut self, other: &Self, sign: f64) {
        self.sizes.add(&other.sizes, sign);
        for (metric, more) in &other.metrics {
            let earnings = self.earnings(metric);
            earnings.totals.add(&more.totals, sign);
            earnings.rewarded += sign * more.rewarded;
            earnings.peak = earnings.peak.max(more.peak);
        }
    }
}

/// What belongs to one value of the holdout. Only within it are the two groups alike. Each pair is
/// the bandit's group, and the baseline's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stratum {
    pub holdout: f64,
    /// The decisions that were made at this holdout.
    pub decisions: [GroupSums; 2],
    /// The units that were enrolled at it, with all that they have earned since.
    pub units: [GroupSums; 2],
    /// How many of the decisions named a unit, and how many were not in that unit's first group.
    pub named: f64,
    pub moved: f64,
}

/// A holdout, and a group under it.
pub type Placement = (f64, Group);

/// A decision as the lift sees it. One with no unit is a unit of its own.
#[derive(Clone, Debug)]
pub struct Visit {
    pub placement: Placement,
    /// That of its unit's first decision, and whether this is that one.
    pub enrolment: Placement,
    pub is_first: bool,
    pub has_unit: bool,
    /// Any number that depends on the unit alone.
    pub lot: usize,
    /// Of each metric, over all slots.
    pub rewards: Vec<(String, f64)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub strata: Vec<Stratum>,
    /// If it holds an earlier release's sums, which have no times: when it took them over.
    pub undated: Option<Micros>,
}

impl Tally {
    fn stratum(&mut self, holdout: f64) -> Option<&mut Stratum> {
        if self.strata.len() < STRATA && self.strata.iter().all(|of| of.holdout != holdout) {
            self.strata.push(Stratum {
                holdout,
                ..Stratum::default()
            });
        }
        self.strata.iter_mut().find(|of| of.holdout == holdout)
    }

    /// A sign of -1 takes the visit out again.
    pub fn enter(&mut self, visit: &Visit, sign: f64) {
        let side = |(_, group): Placement| usize::from(group == Group::Baseline);
        if let Some(stratum) = self.stratum(visit.placement.0) {
            stratum.decisions[side(visit.placement)].enter(visit, 1.0, sign);
            stratum.named += sign * f64::from(visit.has_unit);
            stratum.moved += sign * f64::from(visit.placement.1 != visit.enrolment.1);
        }
        if let Some(stratum) = self.stratum(visit.enrolment.0) {
            stratum.units[side(visit.enrolment)].enter(visit, visit.is_first.into(), sign);
        }
    }

    pub fn add(&mut self, other: &Self, sign: f64) {
        for more in &other.strata {
            let Some(stratum) = self.stratum(more.holdout) else {
                continue;
            };
            for side in 0..2 {
                stratum.decisions[side].add(&more.decisions[side], sign);
                stratum.units[side].add(&more.units[side], sign);
            }
            stratum.named += sign * more.named;
            stratum.moved += sign * more.moved;
        }
    }

    /// Counts all units that `so_far` has enrolled, whether or not they came back in this tally's
    /// period. Who comes back depends on the group, so those alone would be no fair sample.
    pub fn enrol(&mut self, so_far: &Self) {
        for earlier in &so_far.strata {
            if let Some(stratum) = self.stratum(earlier.holdout) {
                for (units, earlier) in stratum.units.iter_mut().zip(&earlier.units) {
                    units.sizes.clone_from(&earlier.sizes);
                }
            }
        }
    }

    pub fn sum(&self, part: impl Fn(&Stratum) -> f64) -> f64 {
        self.strata.iter().fold(0.0, |sum, of| sum + part(of))
    }
}
