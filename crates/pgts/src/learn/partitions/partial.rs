//! What one partition of a log says under a model's present draws. Its size is the model's.

use std::sync::Arc;

use pgts_decide::tuning::TUNING;

use crate::decide::{Pool, Posterior, RewardSums};
use crate::learn::chains::{Chains, Layout, Start};
use crate::learn::clock::Clock;
use crate::learn::compaction::{Folder, head_width};
use crate::learn::drift::{Stratum, without_offset};
use crate::learn::learner::{Learner, sums_of};
use crate::learn::observation::Observation;
use crate::learn::part::Part;
use crate::learn::reason::Reason;
use crate::learn::rows::{Folded, History, add_tail};
use crate::model::terms::{Codes, Kernel, Pairs, Rules, Shape};
use crate::model::{Family, Ordered, Sides, Vocabulary, columns_of};
use crate::posterior::chains::{Block, Expansion, LANES, Normal};

/// The most values that one partition may bring to the model's notice.
const NEW_VALUES: usize = 50_000;

/// How many events had each of one side's columns and features.
#[derive(Clone, Debug, Default)]
pub(crate) struct Weights {
    pub columns: Vec<f64>,
    pub features: Vec<f64>,
    /// The values that have no column yet, by their keys, each with its feature and its text.
    pub values: Ordered<(u32, Arc<str>, f64)>,
}

/// One part's share of a [`Partial`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Piece {
    /// With no rows. An arm that the model does not know yet has only its totals.
    pub arms: Ordered<History>,
    pub tails: Ordered<Normal>,
    pub weights: Sides<Weights>,
    /// With k the number of the tail's coefficients in a row: the sums over the rows of curvature
    /// times k, and times k². They say how far the tail's diagonal curvature is too small.
    pub crossing: (f64, f64),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Partial {
    /// The version of the pool that it was made under.
    pub version: u64,
    pub pieces: Vec<Piece>,
    pub total: RewardSums,
    pub period: Option<(f64, f64)>,
    /// Of the chance of a reward, at the posterior mean: the summed log loss, and its trials.
    pub loss: (f64, f64),
    /// What each period of the model's timeline says of motion.
    pub strata: Vec<Stratum>,
}

impl Weights {
    fn of(counted: &Vocabulary, known: &Vocabulary) -> Self {
        let key = |at: usize| known.columns.get(at).map(|column| column.key);
        let mut weights = Self {
            columns: vec![0.0; known.columns.len()],
            ..Self::default()
        };
        for (at, column) in counted.columns.iter().enumerate() {
            let feature = column.term.feature();
            if key(at) == Some(column.key) {
                weights.columns[at] = column.weight;
            } else if let (Some(text), Some(_)) = (&column.label, known.feature(feature))
                && column.term.family() == Family::CATEGORY
                && column.weight >= TUNING.admission.least_events
            {
                weights
                    .values
                    .insert(column.key, (feature as u32, text.clone(), column.weight));
            }
        }
        weights.values.sort_by(|_, a, _, b| b.2.total_cmp(&a.2));
        weights.values.truncate(NEW_VALUES);
        let weight = |id| counted.feature(id).map_or(0.0, |feature| feature.weight);
        weights.features = (0..known.features.len()).map(weight).collect();
        weights
    }
}

/// The columns that keep their whole curvature. They follow from the model alone, so that every
/// partition's factor is over the same ones.
fn head(part: &Part, history: &History, ranked: &[u64], layout: &Layout) -> Vec<u64> {
    let products = layout.keys.iter().filter(|&&key| columns_of(key).0 != 0);
    ranked
        .iter()
        .chain(products)
        .copied()
        .take(head_width(&part.rows, history.weight))
        .collect()
}

/// The context's live columns: those of numbers and vectors, and then the commonest others.
fn ranked_columns(context: &Vocabulary) -> Vec<u64> {
    let mut keys: Vec<u64> = (0..)
        .zip(&context.columns)
        .filter(|(_, column)| column.is_live)
        .map(|(key, _)| key)
        .collect();
    let rank = |key: &u64| match &context.columns[*key as usize] {
        column
            if [Pairs::FAMILY, Codes::FAMILY, Kernel::FAMILY, Rules::FAMILY]
                .contains(&column.term.family()) =>
        {
            f64::from(column.average) * context.weight()
        }
        column if column.key == 0 => f64::INFINITY,
        column => column.weight,
    };
    keys.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
    keys
}

fn log_loss(block: &Block, centre: &[f64]) -> (f64, f64) {
    block
        .counts
        .iter()
        .enumerate()
        .fold((0.0, 0.0), |(loss, trials), (i, counts)| {
            let score: f64 = block
                .rows
                .row(i)
                .iter()
                .map(|entry| f64::from(entry.value) * centre[entry.at()])
                .sum();
            let softplus = score.max(0.0) + (-score.abs()).exp().ln_1p();
            (
                loss + counts.trials * softplus - counts.successes * score,
                trials + counts.trials,
            )
        })
}

impl Piece {
    fn note_crossing(&mut self, block: &Block, expansion: &Expansion, places: &[Option<usize>]) {
        let mut coefficients = vec![0.0; block.width];
        let columns = block
            .links
            .iter()
            .map(|link| &link.column)
            .chain(&block.own_columns);
        columns
            .filter(|&&column| places[column as usize].is_none())
            .for_each(|&column| coefficients[column as usize] += 1.0);
        for (i, moments) in expansion.moments.iter().enumerate() {
            let count: f64 = block
                .rows
                .row(i)
                .iter()
                .map(|entry| coefficients[entry.at()])
                .sum();
            self.crossing.0 += f64::from(moments.curvature) * count;
            self.crossing.1 += f64::from(moments.curvature) * count * count;
        }
    }
}

/// One part's summary, with its log loss and trials.
///
/// `counted` is a cleared copy of `part`, which has since had a partition's rows.
fn piece(
    part: &Part,
    mut counted: Part,
    posterior: &Posterior,
    groups: usize,
) -> (Piece, (f64, f64)) {
    let (known, new) = (&part.design.vocabularies, &counted.design.vocabularies);
    let weights = Sides {
        context: Weights::of(&new.context, &known.context),
        arms: Weights::of(&new.arms, &known.arms),
    };
    let (mut piece, mut loss) = (
        Piece {
            weights,
            ..Piece::default()
        },
        (0.0, 0.0),
    );
    let start = Start {
        draws: posterior,
        groups,
        kicks: part.kicks,
        seed: 0,
        is_partial: true,
    };
    let strangers = counted.rows.arms.split_off(part.rows.arms.len());
    (counted.design.vocabularies, counted.rows.weight) = (known.clone(), part.rows.weight);

    let (layouts, ranked) = (
        Chains::new(
            &part.rows,
            &part.design,
            Start {
                groups: 1,
                is_partial: false,
                ..start
            },
        )
        .layouts,
        ranked_columns(&known.context),
    );
    for ((history, model), layout) in counted
        .rows
        .arms
        .values_mut()
        .zip(part.rows.arms.values())
        .zip(&layouts)
    {
        let head = head(part, model, &ranked, layout);
        if !history.rows.is_empty() {
            history
                .folded
                .get_or_insert_default()
                .widen(head.into_iter());
        }
    }
    let Chains {
        mut problem,
        layouts,
        shared,
    } = Chains::new(&counted.rows, &counted.design, start);
    problem.recentre();
    for ((history, block), layout) in counted
        .rows
        .arms
        .values_mut()
        .zip(&problem.blocks)
        .zip(&layouts)
    {
        let Some(folded): Option<&mut Folded> = history.folded.as_deref_mut() else {
            continue;
        };
        let expansion = &Expansion::over_chains(block, &problem.shared);
        let folder = Folder {
            block,
            layout,
            shared: &problem.shared,
            expansion,
        };
        let remains = folder.fold(folded, &(0..layout.kept).collect::<Vec<_>>(), 0);
        piece.note_crossing(block, expansion, &remains.places);
        remains
            .tails
            .into_iter()
            .for_each(|(j, normal)| add_tail(&mut piece.tails, shared[j as usize], normal));
        let (sum, trials) = log_loss(block, &expansion.centre);
        loss = (loss.0 + sum, loss.1 + trials);
    }
    let seen = counted
        .rows
        .arms
        .into_iter()
        .chain(strangers)
        .filter(|(_, history)| !history.rows.is_empty());
    piece.arms = seen
        .map(|(key, history)| {
            (
                key,
                History {
                    rows: Ordered::default(),
                    ..history
                },
            )
        })
        .collect();
    (piece, loss)
}

impl Partial {
    /// For observations that have been checked. They age up to the learner's own clock.
    pub fn of(learner: &Learner, pool: &Pool, observations: &[Observation]) -> Partial {
        let (settings, mut counted) = (&pool.settings, learner.clone());
        counted.parts_mut().for_each(Part::clear);
        counted.forget_motion_of_sizes();
        let mut partial = Partial {
            version: pool.version,
            strata: learner.drift.strata(),
            ..Partial::default()
        };
        for observation in observations {
            let Some(tally) = observation
                .tally(settings.outcome)
                .ok()
                .filter(|tally| !tally.is_empty())
            else {
                continue;
            };
            let seconds = observation
                .time
                .zip(learner.clock.seconds)
                .map(|(time, now)| time.min(now));
            let at = Clock {
                seconds,
                ..learner.clock
            };
            let weight = observation.weight * learner.clock.decay_since(at, settings.half_life);
            let Part {
                design, records, ..
            } = &mut counted.chance;
            design.record(observation, records);
            let mut counts = tally.counts().scaled(weight);
            if let Some((time, last)) = observation.time.zip(partial.strata.len().checked_sub(1)) {
                let stratum = &mut partial.strata[learner.drift.timeline.before(time).min(last)];
                counted.fresh.encode(design, records);
                stratum.add(
                    counted
                        .fresh
                        .event(observation.arm.key, counts, &pool.chance),
                );
                counts = without_offset(counts, stratum.tide, &learner.chance.rows, false);
            }
            counted.add_recorded(observation, (tally, counts), at, weight, Reason::Counted);
            let (sums, history) = (
                sums_of(tally, settings.outcome),
                &mut counted.chance.rows.arms[&observation.arm.key],
            );
            (history.total, partial.total) = (history.total.plus(sums), partial.total.plus(sums));
            partial.widen_period(observation.time.map(|time| (time, time)));
        }
        let counted = [counted.chance]
            .into_iter()
            .chain(counted.sizes.map(|sizes| sizes.part));
        for ((part, counted), posterior) in learner.parts().zip(counted).zip(pool.posteriors()) {
            let (piece, loss) = piece(part, counted, posterior, settings.draws.div_ceil(LANES));
            partial.pieces.push(piece);
            if !part.rows.is_size {
                partial.loss = loss;
            }
        }
        partial
    }

    pub(super) fn widen_period(&mut self, other: Option<(f64, f64)>) {
        self.period = self
            .period
            .into_iter()
            .chain(other)
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}
