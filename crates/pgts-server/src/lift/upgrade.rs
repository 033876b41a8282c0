//! The sums that schema 2 kept, as a tally.

use serde::Deserialize;

use super::tally::{Earnings, GroupSums, LOTS, REWARD, Stratum, Tally};
use crate::database::from_json;
use crate::error::Result;
use crate::time::Micros;

#[derive(Deserialize)]
struct OldStratum {
    holdout: f64,
    groups: [UnitMoments; 2],
    has_units: bool,
    peak: f64,
}

/// Sums over a group's units, of n decisions and a total y each.
#[derive(Clone, Copy, Deserialize)]
struct UnitMoments {
    units: f64,
    n: f64,
    y: f64,
    nn: f64,
    ny: f64,
    yy: f64,
    rewarded: f64,
}

impl UnitMoments {
    /// Lots with this size and the group's total, whose squared errors add up to `squares`.
    fn dealt(self, size: f64, squares: f64, breadth: f64, peak: f64) -> GroupSums {
        let mut sums = GroupSums::default();
        let mut earnings = Earnings {
            rewarded: self.rewarded,
            peak,
            ..Earnings::default()
        };
        let lots = (breadth as usize).clamp(1, LOTS);
        let pairs = 2 * (lots / 2);
        for lot in 0..lots {
            let share = ((size - sums.sizes.sum()) / (lots - lot) as f64).round();
            let error = (squares.max(0.0) / pairs as f64).sqrt() * [1.0, -1.0][lot % 2];
            *sums.sizes.at(lot) = share;
            *earnings.totals.at(lot) = match lot + 1 == lots {
                true => self.y - earnings.totals.sum(),
                // A coarse number keeps the sum exact.
                false => f64::from((self.y * share / size + error) as f32),
            };
        }
        sums.metrics.insert(REWARD.into(), earnings);
        sums
    }
}

pub fn tally(sums: &str, now: Micros) -> Result<Tally> {
    let old: Vec<OldStratum> = from_json(sums)?;
    let stratum = |old: &OldStratum| Stratum {
        holdout: old.holdout,
        decisions: old.groups.map(|of| {
            let mean = of.y / of.n;
            let squares = of.yy - 2.0 * mean * of.ny + mean * mean * of.nn;
            of.dealt(of.n, squares, of.n * of.n / of.nn, old.peak)
        }),
        units: (old.groups)
            .map(|of| of.dealt(of.units, of.yy - of.y * of.y / of.units, of.units, old.peak)),
        named: f64::from(old.has_units) * (old.groups[0].n + old.groups[1].n),
        moved: 0.0,
    };
    Ok(Tally {
        strata: old.iter().map(stratum).collect(),
        undated: (!old.is_empty()).then_some(now),
    })
}
