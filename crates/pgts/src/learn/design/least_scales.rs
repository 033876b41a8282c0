//! The smallest scale that each group of coefficients may learn.
//!
//! A majority's data would otherwise shrink a scale to nothing, and so rule out a minority's taste
//! before it had been tried.

use pgts_decide::tuning::TUNING;

use super::Design;
use crate::learn::rows::Rows;
use crate::model::{Evidence, Family, Group, Table, TermId};

/// The variance of each of so many `terms` of the context, for each of so many `rivals`.
fn least_variance(rivals: usize, terms: usize) -> f64 {
    let share = (TUNING.scales.varied_arms / rivals as f64).min(1.0);
    share * TUNING.scales.least_variety / terms as f64
}

impl Design {
    /// One step of the scales. Returns the largest change in standard errors.
    pub fn step_scales(&mut self, evidence: &[(Group, Evidence)], rows: &Rows) -> f64 {
        let is_own = |group: &Group| group.arm.is_none() && group.context != TermId::CONSTANT;
        let owned = evidence.iter().filter(|of| is_own(&of.0)).count();
        let (rarest, options) = (self.rarest_shares(rows), &self.vocabularies.arms);
        let least = |group: Group| match group.arm {
            None if group.context == TermId::CONSTANT => TUNING.scales.smallest_of_arms,
            None if group.context.family().has_products => {
                least_variance(rows.arms.len(), owned).sqrt()
            }
            Some(arm) if arm.family() == Family::CATEGORY => {
                let factor = options.feature(arm.feature());
                let rarest_here = rarest.get(&group.context.number().into());
                let least = factor.zip(rarest_here).map_or(0.0, |(factor, share)| {
                    let variance = least_variance(factor.values as usize, rarest.len());
                    variance.sqrt() * (TUNING.scales.minority / share).min(1.0)
                });
                least.max(TUNING.scales.smallest)
            }
            _ => TUNING.scales.smallest,
        };
        self.scales.step(evidence, least)
    }

    /// In a model of pages, the share of the rarest value of each category of the context.
    fn rarest_shares(&self, rows: &Rows) -> Table<f64> {
        let mut rarest = Table::default();
        let columns = self.vocabularies.context.columns.iter();
        for column in columns.filter(|_| rows.has_pages()) {
            if column.has_products && column.term.family() == Family::CATEGORY {
                let share = rarest.entry(column.term.number().into()).or_insert(1.0);
                *share = f64::from(column.average).min(*share);
            }
        }
        rarest
    }
}
