//! Everything that deciding relies on, checked for a pool that was read.
//!
//! A checksum shows only that the bytes are as their writer left them.

use std::sync::Arc;

use crate::decide::{ArmShifts, Draws, Pool, Posterior, Present, RewardSums, Shift};
use crate::error::{Result, ensure};
use crate::lanes::LANES;
use crate::model::{Column, Feature, Scales, TermId};
use crate::settings::Outcome;
use crate::stored::{are_lanes, are_numbers, are_weights};

/// Whether each is a weight.
pub fn are_sums(sums: &RewardSums) -> bool {
    are_weights([
        sums.successes,
        sums.trials,
        sums.total,
        sums.total_of_squares,
    ])
}

pub(super) fn check_vocabulary(features: &[Option<Feature>], columns: &[Column]) -> Result<()> {
    let is_feature = |feature: &Feature| {
        are_weights([feature.weight]) && feature.count < 1 << 62 && feature.values < 1 << 30
    };
    let is_column = |column: &Column| {
        are_weights([column.weight])
            && column.average.abs() < 1e3
            && (!column.term.has_feature()
                || matches!(features.get(column.term.feature()), Some(Some(_))))
    };
    ensure!(
        columns
            .first()
            .is_some_and(|constant| constant.term == TermId::CONSTANT
                && constant.key == 0
                && constant.is_live)
            && columns.iter().all(is_column)
            && features.iter().flatten().all(is_feature),
        Invalid,
        "its features and columns disagree"
    );
    Ok(())
}

/// Whether each is in its range.
pub fn are_scales(scales: &Scales) -> bool {
    let logs = scales
        .groups
        .values()
        .map(|learnt| learnt.log_sd)
        .chain(scales.families.values().copied());
    let pasts = scales.groups.values().flat_map(|learnt| {
        [
            &learnt.past.squares,
            &learnt.past.determined,
            &learnt.past.information,
        ]
    });
    logs.chain([scales.matching, scales.constant / 4.0])
        .all(|log| log.abs() < 10.0)
        && are_numbers(pasts)
        && scales.fixed.check_range().is_ok()
}

/// What `earlier` shares with it has been checked already.
fn is_posterior(posterior: &Posterior, draws: usize, earlier: Option<&Posterior>) -> bool {
    let (shared, groups) = (&*posterior.shared, draws.div_ceil(LANES));
    let earlier = earlier.filter(|earlier| Arc::ptr_eq(&earlier.shared, &posterior.shared));
    let are_draws = |draws: &Draws| {
        draws
            .columns
            .iter()
            .all(|&column| (column as usize) < shared.vocabularies.context.columns.len())
            && draws.centres.iter().all(|centre| centre.abs() < 1e7)
            && draws.deviations.len() == groups
            && draws
                .deviations
                .iter()
                .all(|group| group.len() == draws.len() + 1 && are_lanes(group, 1e12))
    };
    let is_held = |key, arm| {
        earlier
            .and_then(|earlier| earlier.arms.get(key))
            .is_some_and(|held| Arc::ptr_eq(held, arm))
    };
    shared
        .draws
        .first()
        .is_some_and(|(&key, first)| key == 0 && first.deviations.len() == groups)
        && (earlier.is_some()
            || shared.draws.iter().all(|(&key, draws)| {
                key < shared.vocabularies.arms.columns.len() as u64 && are_draws(draws)
            }))
        && are_scales(&shared.scales)
        && are_weights([shared.weight])
        && shared.log_unit.abs() < 1e3
        && posterior
            .arms
            .iter()
            .all(|(key, arm)| is_held(key, arm) || (are_draws(&arm.draws) && are_sums(&arm.sums)))
}

pub fn is_shift(shift: Shift) -> bool {
    shift.mean.abs() <= 1e3 && (0.0..=1e6).contains(&shift.variance)
}

fn is_present(present: &Present) -> bool {
    let are_shifts =
        |arm: &ArmShifts| is_shift(arm.level) && arm.tastes.iter().all(|taste| is_shift(taste.1));
    is_shift(present.tide) && present.arms.values().all(are_shifts)
}

pub(super) fn check_pool(pool: &Pool, earlier: Option<&Pool>) -> Result<()> {
    pool.settings.check()?;
    let mut earlier = earlier.into_iter().flat_map(Pool::posteriors);
    ensure!(
        pool.version < 1 << 63
            && is_present(&pool.present)
            && is_present(&pool.size_present)
            && pool.size.is_some() == (pool.settings.outcome == Outcome::Amount)
            && pool.posteriors().all(|posterior| is_posterior(
                posterior,
                pool.settings.draws,
                earlier.next()
            )),
        Invalid,
        "its pool is not valid"
    );
    Ok(())
}

/// Whether a bandit's first pool holds just the others that its settings call for.
pub(super) fn check_roles(pool: &Pool) -> Result<()> {
    let settings = &pool.settings;
    let count = |metric, is_loss| {
        pool.models_of(metric)
            .filter(|of| of.role.is_loss == is_loss)
            .count()
    };
    let is_other = |other: &Arc<Pool>| {
        let wanted = settings.of_metric(&other.role.metric);
        other.others.is_empty() && wanted.is_ok_and(|wanted| wanted == other.settings)
    };
    ensure!(
        !pool.role.is_loss
            && *pool.role.metric == *settings.leading_metric()
            && pool.others.iter().all(is_other)
            && settings.metrics().all(|(metric, outcome)| {
                count(metric, false) == 1
                    && count(metric, true) <= usize::from(outcome == Outcome::Amount)
            })
            && pool.prices.len() <= settings.limits.iter().count()
            && !pool.budget.is_nan()
            && pool.prices.iter().all(|&price| are_weights([price])),
        Invalid,
        "its metrics and pools disagree"
    );
    Ok(())
}
