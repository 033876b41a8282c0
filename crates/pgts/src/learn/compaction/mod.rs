//! What keeps a model's size bounded after a full refresh: retiring arms and folding rows.

mod folding;
mod retiring;

pub(super) use folding::{Folder, head_width};

use pgts_decide::tuning::TUNING;

use super::chains::Chains;
use super::design::Design;
use super::rows::Rows;
use crate::model::Table;
use crate::settings::Settings;

/// Retires the arms that are `leaving`, and folds the rows that are over the budget. Returns whether
/// there was anything to do.
pub(super) fn compact(
    rows: &mut Rows,
    design: &mut Design,
    mut chains: Chains,
    mut budget: f64,
    settings: &Settings,
    leaving: &Table<()>,
) -> bool {
    if settings.half_life.is_some() {
        budget = budget.min(
            (TUNING.folding.rows_per_event * rows.total_events()).max(TUNING.folding.least_rows),
        );
    }
    let places: Vec<usize> = leaving
        .keys()
        .filter_map(|key| rows.arms.get_index_of(key))
        .collect();
    if rows.count() as f64 <= budget && places.is_empty() && rows.expiring.is_empty() {
        return false;
    }
    chains.problem.recentre();
    retiring::retire(rows, design, &mut chains, places);
    let count = match rows.count() as f64 > budget {
        true => rows.count() - (TUNING.folding.kept_share * budget) as usize,
        false => 0,
    };
    folding::fold(rows, &design.vocabularies, &chains, count);
    design.freeze(rows);
    true
}
