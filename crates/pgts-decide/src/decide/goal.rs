//! From the scores of each metric's gains and losses to those of the goal, less the limits' prices.

use std::cell::Cell;
use std::slice;

use fearless_simd::{dispatch, f32x16, prelude::*};
use pgts_simd::single::exp;

use super::draws::Shrink;
use super::pool::Pool;
use super::scoring::{Batch, OnFault};
use super::{Request, Scores, twins};
use crate::error::Result;
use crate::linalg::add_scaled;
use crate::settings::Outcome;
use crate::tuning::TUNING;

/// The logarithm of the most that one model may add to a score, so that sums stay finite.
pub(super) const LARGEST: f32 = 65.0;

/// One model's part in a sum of expected rewards.
#[derive(Clone, Copy, Debug)]
pub struct Summand<'a> {
    pub pool: &'a Pool,
    /// The factor on its expected reward in the goal, in the sum's unit.
    pub goal: f64,
    /// The same in what the limits charge.
    pub charge: f64,
}

/// The models that a decision weighs. Their factors are relative to `unit`, so that the currency
/// never matters to single precision.
#[derive(Clone, Debug)]
pub struct Goal<'a> {
    pub summands: Vec<Summand<'a>>,
    pub unit: f64,
    /// Whether none of the goal's metrics has shown its size.
    pub lacks_unit: bool,
}

/// Adds `factor` times the expected rewards of a `model`, given its [relative](Pool::score_relative) scores.
pub(super) fn add_rewards(sums: &mut [f32], scores: &Scores, model: &Pool, factor: f64) {
    let (outcome, factor) = (
        model.settings.outcome,
        factor * model.usual_size().unwrap_or(1.0),
    );
    let (log, sign) = (factor.abs().ln() as f32, factor.signum() as f32);
    let factor = sign * log.min(LARGEST).exp();
    let pairs = sums
        .as_chunks_mut::<16>()
        .0
        .iter_mut()
        .zip(scores.values().as_chunks::<16>().0);
    dispatch!(pgts_simd::level(), simd => for (sums, scores) in pairs {
        let x = f32x16::from_slice(simd, scores);
        let reward = match outcome {
            Outcome::Rate => f32x16::splat(simd, factor) / (exp(-x) + 1.0),
            Outcome::Amount => exp((x + log).min(LARGEST)) * sign,
        };
        (f32x16::from_slice(simd, sums) + reward).store_slice(sums);
    });
}

impl Pool {
    /// Whether its own model's scores rank as the goal does.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.others.is_empty() && self.settings.has_one_reward()
    }

    /// The usual size of its own model's rewards, unless it is of an amount that has never come.
    pub fn usual_size(&self) -> Option<f64> {
        let Some(size) = self.size.as_ref().map(|size| &size.shared) else {
            return Some(1.0);
        };
        (size.weight > 0.0).then(|| (size.log_unit - size.scales.constant).exp())
    }

    /// One of its models' scores, with amounts in their usual size. They then round alike in any
    /// currency, which matters since a price is often just where an arm ties with another.
    pub(super) fn score_relative(
        &self,
        model: &Self,
        batch: &Batch,
        outs: &mut [Scores],
        on_fault: OnFault,
    ) -> Result<()> {
        // An arm that began unluckily may be the only one that keeps a limit, so the doubt about
        // its level is not shrunk.
        let (mut shrink, mut limits) = (batch.shrink, self.settings.limits.iter());
        if batch.is_choosing && limits.any(|(metric, _)| *metric == *model.role.metric) {
            shrink.level = 1.0;
        }
        let log_size = model.usual_size().map_or(0.0, f64::ln);
        model.score_in(log_size, &Batch { shrink, ..*batch }, outs, on_fault)
    }

    /// The goal, and what these prices of the limits charge.
    pub fn goal(&self, prices: &[f64]) -> Goal<'_> {
        let weight = |pool: &Pool| pool.role.sign() * self.settings.weight(&pool.role.metric);
        let sizes = self
            .models()
            .filter_map(|pool| Some(weight(pool).abs() * pool.usual_size()?));
        let known = sizes.fold(0.0, f64::max);
        let unit = if known.is_normal() { known } else { 1.0 };
        let summand = |pool| {
            let goal = weight(pool);
            let mut limits = self.settings.limits.iter().zip(prices);
            let price = limits.find(|((metric, _), _)| **metric == *pool.role.metric);
            let charge = price.map_or(0.0, |((_, limit), price)| {
                pool.role.sign() * limit.sign() * price
            });
            // An amount that has never come is hoped to be large if it is wanted, and else ignored.
            let (goal, charge) = match pool.usual_size() {
                Some(_) => (goal / unit, charge / unit),
                None if goal <= 0.0 => (0.0, 0.0),
                None if known > 0.0 => (TUNING.limits.hoped_size, 0.0),
                None => (1.0, 0.0),
            };
            Summand { pool, goal, charge }
        };
        let summands = self.models().map(summand);
        let summands: Vec<_> = summands
            .filter(|of| of.goal != 0.0 || of.charge != 0.0)
            .collect();
        Goal {
            lacks_unit: known == 0.0 && summands.iter().any(|of| of.goal > 0.0),
            summands,
            unit,
        }
    }

    /// Writes every draw's score in the first slot, for each context in turn.
    #[inline]
    pub(super) fn score_batch(
        &self,
        batch: &Batch,
        outs: &mut [Scores],
        on_fault: OnFault,
    ) -> Result<()> {
        match self.is_plain() {
            true => self.score_own(batch, outs, on_fault),
            false => self.score_goal(&self.goal(&self.prices), batch, outs, on_fault),
        }
    }

    pub(super) fn score_goal(
        &self,
        goal: &Goal,
        batch: &Batch,
        outs: &mut [Scores],
        on_fault: OnFault,
    ) -> Result<()> {
        thread_local!(static SPARE: Cell<Vec<Scores>> = const { Cell::new(Vec::new()) });
        let mut parts = SPARE.take();
        parts.resize_with(outs.len(), Scores::default);
        // The first model is scored in any case, since it knows the features' types.
        self.score_relative(self, batch, &mut parts, on_fault)?;
        for (out, part) in outs.iter_mut().zip(&parts) {
            out.copy_from(part);
            out.values_mut().fill(0.0);
            (out.unit, out.lacks_unit) = (Some(goal.unit), goal.lacks_unit);
            out.floor.budget = (self.budget / goal.unit) as f32;
            if self.settings.weight(&self.role.metric) < 0.0 {
                out.unsold.clear();
            }
        }
        for &Summand { pool, goal, charge } in &goal.summands {
            if !std::ptr::eq(pool, self) {
                self.score_relative(pool, batch, &mut parts, on_fault)?;
            }
            for (out, part) in outs.iter_mut().zip(&parts) {
                if goal != 0.0 {
                    add_rewards(out.values_mut(), part, pool, goal);
                }
                if charge != 0.0 {
                    out.charges.resize(part.values().len(), 0.0);
                    add_rewards(&mut out.charges, part, pool, charge);
                }
                twins::split(&mut out.twins, |arm| {
                    part.twins.get(arm).map_or(arm as u32, |&first| first)
                });
            }
        }
        if parts.iter().map(|part| part.values().len()).sum::<usize>() <= super::scores::KEPT {
            SPARE.set(parts);
        }
        Ok(())
    }

    /// The scores of one request, which it checks.
    #[inline]
    pub fn score(&self, request: &Request, shrunk: bool, out: &mut Scores) -> Result<()> {
        request.check_listed()?;
        let shrink = if shrunk {
            self.shrink(request.arms())
        } else {
            Shrink::NONE
        };
        let batch = Batch::of(request, shrink, shrunk)?;
        self.score_batch(&batch, slice::from_mut(out), &mut |_, fault| Err(fault))
    }

    /// Weighs what `of` gives for each model's own rewards, as the goal does.
    pub fn weighed(&self, of: impl Fn(&Self) -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        let mut sums = of(self)?;
        if self.is_plain() {
            return Ok(sums);
        }
        let weight = |pool: &Self| match pool.usual_size() {
            Some(_) => pool.role.sign() * self.settings.weight(&pool.role.metric),
            None => 0.0,
        };
        sums.iter_mut().for_each(|sum| *sum *= weight(self));
        for other in self.others.iter().filter(|other| weight(other) != 0.0) {
            add_scaled(&mut sums, weight(other), &of(other)?);
        }
        Ok(sums)
    }

    /// Every draw's expected goal, before shrinking, arm after arm. Prices are not taken off.
    pub fn rewards(&self, request: &Request) -> Result<Vec<f64>> {
        self.weighed(|pool| pool.own_rewards(request))
    }
}
