//! Everything that learning relies on, checked for a learner that was read.

use crate::decide::{Pool, Posterior};
use crate::error::{Result, ensure};
use crate::learn::{Clock, Folded, History, Learner, Part};
use crate::limits;
use crate::model::{Item, Ordered, Sides, Vocabulary, columns_of, items};
use crate::posterior::Counts;
use crate::posterior::chains::Normal;
use crate::settings::Outcome;
use pgts_decide::format::validation::{are_scales, are_sums};
use pgts_decide::stored::{are_numbers, are_weights};

fn are_counts(counts: &Counts) -> bool {
    are_weights([counts.successes, counts.trials])
}

fn is_clock(clock: &Clock) -> bool {
    are_weights([clock.events])
        && clock
            .seconds
            .is_none_or(|seconds| seconds.abs() <= limits::TIME)
}

fn is_record(words: &[u32], vocabulary: &Vocabulary) -> bool {
    let exists = |column: u32| {
        vocabulary
            .columns
            .get(column as usize)
            .is_some_and(|column| column.key != 0)
    };
    items(words).all(|item| match item {
        Item::Indicator { column } => exists(column),
        Item::Weighted { column, value } => exists(column) && value.abs() <= 1e3,
        Item::Number { feature, value } => {
            vocabulary.feature(feature as usize).is_some() && value.abs() <= limits::MAGNITUDE
        }
        Item::Vector { feature, values } => {
            vocabulary.feature(feature as usize).is_some()
                && values
                    .iter()
                    .all(|&bits| f32::from_bits(bits).abs() <= 2e15)
        }
    })
}

fn is_key(key: u64, vocabularies: &Sides<Vocabulary>) -> bool {
    let (arm, context) = columns_of(key);
    (arm as usize) < vocabularies.arms.columns.len()
        && (context as usize) < vocabularies.context.columns.len()
}

fn are_tails(tails: &Ordered<Normal>, vocabularies: &Sides<Vocabulary>) -> bool {
    tails.iter().all(|(&key, normal)| {
        is_key(key, vocabularies) && are_weights([normal.precision, normal.shift.abs()])
    })
}

fn is_folded(
    Folded {
        keys,
        factor,
        anchors,
        tails,
    }: &Folded,
    vocabularies: &Sides<Vocabulary>,
) -> bool {
    keys.iter().all(|&key| is_key(key, vocabularies))
        && keys.iter().collect::<foldhash::HashSet<_>>().len() == keys.len()
        && (factor.width(), factor.precision.len()) == (keys.len(), keys.len() * keys.len())
        && are_numbers(factor.shift.iter().chain(&factor.precision))
        && anchors.iter().all(|anchor| {
            anchor.row.len() == keys.len()
                && anchor.row.iter().all(|x| x.is_finite())
                && are_weights([anchor.trials])
        })
        && are_tails(tails, vocabularies)
}

fn is_history(history: &History, vocabularies: &Sides<Vocabulary>) -> bool {
    let mut features = history
        .all_rows()
        .filter_map(|row| row.features.as_deref())
        .chain([&*history.first]);
    features.all(|record| is_record(record, &vocabularies.arms))
        && history
            .all_rows()
            .all(|row| is_record(&row.context, &vocabularies.context) && are_counts(&row.counts))
        && [&history.total, &history.sums, &history.waiting_sums]
            .into_iter()
            .all(are_sums)
        && [&history.weight, &history.drawn]
            .into_iter()
            .all(are_counts)
        && is_clock(&history.last_seen)
        && history.kicks <= 64
        && history.tracker.root.is_valid()
        && history.tracker.slope.len() == history.tracker.root.diagonal.len()
        && history
            .folded
            .as_deref()
            .is_none_or(|folded| is_folded(folded, vocabularies))
}

fn check_part(part: &Part) -> Result<()> {
    for history in part.rows.arms.values() {
        ensure!(
            is_history(history, &part.design.vocabularies),
            Invalid,
            "the history of arm {:?} is not valid",
            history.id
        );
    }
    ensure!(
        part.rows
            .retired
            .as_ref()
            .is_none_or(|retired| is_folded(retired, &part.design.vocabularies))
            && are_tails(&part.rows.tails, &part.design.vocabularies),
        Invalid,
        "its summaries are not valid"
    );
    let schedule = &part.schedule;
    ensure!(
        are_scales(&part.design.scales)
            && are_counts(&part.rows.weight)
            && are_weights([
                part.rows.temper - 0.01,
                part.design.strictness - 1.0,
                part.design.epochs.since,
                schedule.drawn,
                schedule.decayed,
                schedule.observations,
                schedule.credit,
                schedule.cost
            ])
            && part.design.epochs.starts.is_sorted()
            && part.kicks <= 64
            && schedule.refreshes < 1 << 63,
        Invalid,
        "its totals are not valid"
    );
    Ok(())
}

/// A refresh of one arm reads the learner's columns beside the pool's draws.
fn agree(part: &Part, posterior: &Posterior) -> bool {
    let (own, published) = (
        &part.design.vocabularies.context.columns,
        &posterior.shared.vocabularies.context.columns,
    );
    part.schedule.must_restart
        || own
            .iter()
            .enumerate()
            .all(|(at, column)| !column.is_live || at < published.len())
}

pub(crate) fn check_learner(learner: &Learner, pool: &Pool) -> Result<()> {
    learner.parts().try_for_each(check_part)?;
    let are_sizes = |sizes: &crate::learn::Sizes| {
        sizes.part.rows.is_size
            && are_weights([sizes.unit, sizes.median - 1e-9, sizes.squares, sizes.errors])
            && are_numbers(&sizes.recent)
            && sizes.big.iter().all(|sale| {
                are_weights([sale.units, sale.learnt, sale.weight])
                    && sale.shown.check(Outcome::Amount).is_ok()
            })
            && sizes.sales < 1 << 63
    };
    ensure!(
        learner.sizes.is_some() == pool.size.is_some()
            && !learner.chance.rows.is_size
            && learner.sizes.as_ref().is_none_or(are_sizes)
            && learner
                .parts()
                .zip(pool.posteriors())
                .all(|(part, posterior)| agree(part, posterior))
            && super::drift::is_drift(&learner.drift)
            && super::scorebook::is_scorebook(&learner.scorebook)
            && learner
                .sizes
                .iter()
                .all(|sizes| super::drift::is_drift(&sizes.drift))
            && are_sums(&learner.total)
            && is_clock(&learner.clock)
            && is_clock(&learner.origin)
            && learner.guard.support.max(learner.report.patience as usize) < 1 << 20
            && learner.reservoir.offered < 1 << 63
            && learner
                .guard
                .held
                .iter()
                .all(|held| held.observation.check(pool.settings.outcome).is_ok()),
        Invalid,
        "its totals are not valid"
    );
    Ok(())
}
