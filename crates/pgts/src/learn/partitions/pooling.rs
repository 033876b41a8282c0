//! Adding up the partitions' summaries, and making the sum a learner's whole history.
//!
//! Drawing the posterior from that sum is one step of Newton's method. The tail's curvature is only
//! diagonal, so its step would overshoot, and is shortened.

use std::sync::Arc;

use pgts_decide::tuning::TUNING;

use super::partial::{Partial, Piece, Weights};
use crate::decide::{Pool, Posterior};
use crate::error::{Result, ensure};
use crate::learn::learner::Learner;
use crate::learn::part::Part;
use crate::learn::rows::{History, add_tail};
use crate::linalg::add_scaled;
use crate::model::{Column, Family, Kind, TermId, Vocabulary};
use crate::posterior::chains::{Coefficients, Normal};
use crate::settings::Settings;

fn check_same(is_same: bool) -> Result<()> {
    ensure!(is_same, Invalid, "a summary was made under another model");
    Ok(())
}

impl Weights {
    fn merge(&mut self, other: &Self) -> Result<()> {
        check_same(
            (self.columns.len(), self.features.len())
                == (other.columns.len(), other.features.len()),
        )?;
        add_scaled(&mut self.columns, 1.0, &other.columns);
        add_scaled(&mut self.features, 1.0, &other.features);
        for (&key, value) in &other.values {
            self.values
                .entry(key)
                .and_modify(|sum| sum.2 += value.2)
                .or_insert_with(|| value.clone());
        }
        Ok(())
    }

    fn set(&self, vocabulary: &mut Vocabulary) -> Result<()> {
        check_same(
            (self.columns.len(), self.features.len())
                == (vocabulary.columns.len(), vocabulary.features.len()),
        )?;
        vocabulary
            .columns
            .iter_mut()
            .zip(&self.columns)
            .for_each(|(column, &weight)| column.weight = weight);
        for (feature, &weight) in vocabulary.features.iter_mut().zip(&self.features) {
            feature
                .iter_mut()
                .for_each(|feature| feature.weight = weight);
        }
        for (&key, (id, text, weight)) in &self.values {
            if let Some(feature) = vocabulary
                .feature_mut(*id as usize)
                .filter(|feature| feature.kind == Kind::Category)
            {
                feature.values += 1;
                vocabulary.add_column(Column {
                    weight: *weight,
                    ..Column::new(TermId::new(*id, Family::CATEGORY), key, Some(text.clone()))
                });
            }
        }
        Ok(())
    }
}

fn merge_histories(sum: &mut History, other: &History) -> Result<()> {
    (sum.total, sum.sums) = (sum.total.plus(other.total), sum.sums.plus(other.sums));
    sum.weight += other.weight;
    sum.last_seen.catch_up(other.last_seen);
    if let (Some(sum), Some(part)) = (&mut sum.folded, &other.folded) {
        check_same(
            sum.keys == part.keys
                && sum.factor.precision.len() == part.factor.precision.len()
                && sum.factor.width() == part.factor.width(),
        )?;
        let factor = Arc::make_mut(&mut sum.factor);
        add_scaled(&mut factor.precision, 1.0, &part.factor.precision);
        add_scaled(&mut factor.shift, 1.0, &part.factor.shift);
        part.tails
            .iter()
            .for_each(|(&key, &normal)| add_tail(&mut sum.tails, key, normal));
    }
    Ok(())
}

impl Partial {
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        check_same((self.version, self.pieces.len()) == (other.version, other.pieces.len()))?;
        for (sum, piece) in self.pieces.iter_mut().zip(&other.pieces) {
            for (key, history) in &piece.arms {
                match sum.arms.get_mut(key) {
                    Some(known) => merge_histories(known, history)?,
                    None => drop(sum.arms.insert(*key, history.clone())),
                }
            }
            piece
                .tails
                .iter()
                .for_each(|(&key, &normal)| add_tail(&mut sum.tails, key, normal));
            sum.weights.context.merge(&piece.weights.context)?;
            sum.weights.arms.merge(&piece.weights.arms)?;
            sum.crossing = (
                sum.crossing.0 + piece.crossing.0,
                sum.crossing.1 + piece.crossing.1,
            );
        }
        check_same(self.strata.len() == other.strata.len())?;
        let strata = self.strata.iter_mut().zip(&other.strata);
        strata.for_each(|(sum, stratum)| sum.merge(stratum));
        self.total = self.total.plus(other.total);
        self.loss = (self.loss.0 + other.loss.0, self.loss.1 + other.loss.1);
        self.widen_period(other.period);
        Ok(())
    }
}

/// Ties a coefficient to where it is, with this precision.
fn tie(set: &mut Coefficients, j: usize, precision: f64) {
    set.normals[j].precision += precision;
    set.normals[j].shift += precision * set.centre[j];
}

/// Makes a summary all of a part's data.
fn adopt(part: &mut Part, piece: &Piece) -> Result<()> {
    part.clear();
    piece
        .weights
        .context
        .set(&mut part.design.vocabularies.context)?;
    piece.weights.arms.set(&mut part.design.vocabularies.arms)?;
    for (&key, history) in &piece.arms {
        let first = match part.rows.arms.get(&key) {
            Some(known) => known.first.clone(),
            None => {
                part.design
                    .vocabularies
                    .arms
                    .intern(&history.latest, &mut part.records.arms);
                part.records.arms.0[..].into()
            }
        };
        part.rows.weight += history.weight;
        part.rows.arms.insert(
            key,
            History {
                first,
                ..history.clone()
            },
        );
    }
    part.rows.tails.clone_from(&piece.tails);
    Ok(())
}

/// Finds the mode with the tail tied to its last place, and then replaces each tie by its pull
/// there. The spreads stay as the summary has them, and a settled model feels no pull.
fn shorten_step(
    part: &mut Part,
    old: &Posterior,
    settings: &Settings,
    (count, square): (f64, f64),
) {
    if count <= 0.0 {
        return;
    }
    let extra = TUNING.folding.pass_damping * square / count - 1.0;
    let mut chains = part.assemble(old, settings, 0);
    let problem = &mut chains.problem;
    problem.recentre();
    for (j, key) in chains.shared.iter().enumerate() {
        tie(
            &mut problem.shared,
            j,
            extra * part.rows.tails.get(key).map_or(0.0, |tail| tail.precision),
        );
    }
    for (block, layout) in problem.blocks.iter_mut().zip(&chains.layouts) {
        layout
            .tails
            .iter()
            .enumerate()
            .for_each(|(j, tail)| tie(&mut block.own, j, extra * tail.precision));
    }
    let start = problem.clone();
    problem.centre_at_mode();
    let pull = |tail: Option<&mut Normal>, from: f64, to: f64| {
        tail.into_iter()
            .for_each(|tail| tail.shift += extra * tail.precision * (from - to))
    };
    for (j, key) in chains.shared.iter().enumerate() {
        pull(
            part.rows.tails.get_mut(key),
            start.shared.centre[j],
            problem.shared.centre[j],
        );
    }
    for (at, history) in part.rows.arms.values_mut().enumerate() {
        let (Some(folded), block) = (&mut history.folded, &problem.blocks[at]) else {
            continue;
        };
        for (j, &column) in block.own_columns.iter().enumerate() {
            pull(
                folded
                    .tails
                    .get_mut(&chains.layouts[at].keys[column as usize]),
                start.blocks[at].own.centre[j],
                block.own.centre[j],
            );
        }
    }
}

impl Partial {
    /// Replaces all that the learner has learnt, but for the columns and the scales. A check must follow,
    /// and then [`prepare_step`](Self::prepare_step).
    pub fn replace_rows(&self, learner: &mut Learner, pool: &Pool) -> Result<()> {
        check_same((self.version, self.pieces.len()) == (pool.version, learner.parts().count()))?;
        learner
            .parts_mut()
            .zip(&self.pieces)
            .try_for_each(|(part, piece)| adopt(part, piece))?;
        learner.forget_motion_of_sizes();
        let (drift, rows) = (&learner.drift, &learner.chance.rows);
        learner.drift = drift.replayed(&self.strata, rows, &pool.chance);
        (learner.total, learner.period) = (self.total, self.period);
        learner.clock.events = self.total.trials;
        learner.origin = learner.clock;
        learner.score_totals();
        Ok(())
    }

    pub fn prepare_step(&self, learner: &mut Learner, pool: &Pool) {
        for ((part, piece), old) in learner.parts_mut().zip(&self.pieces).zip(pool.posteriors()) {
            part.design.freeze(&part.rows);
            shorten_step(part, old, &pool.settings, piece.crossing);
            part.schedule.must_restart = true;
        }
    }
}
