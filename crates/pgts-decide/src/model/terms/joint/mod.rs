//! The terms of many features together. Each cuts the contexts into cells, with a column for each.
//!
//! A [`Shape`] says how. The rest is common: a joint term enters once its cells predict what the
//! model has left over, grows afresh as the data grow or the visitors change, and leaves once its
//! scales have shrunk to nothing.

mod inputs;
mod kernel;
mod rules;
mod sample;

use std::fmt::Debug;
use std::sync::Arc;

use inputs::{Inputs, Point};
pub use kernel::Kernel;
use prost::Message;
pub use rules::Rules;
use sample::Sample;

use crate::error::{Result, ensure};
use crate::lanes::Entry;
use crate::model::{
    Column, Family, Fitting, Residuals, Term, TermId, Visitor, Vocabulary, record_key,
};
use crate::stored::{are_weights, form, invalid};
use crate::tuning::TUNING;

/// What the families of all shapes have in common.
const fn family() -> Family {
    Family {
        has_feature: false,
        has_products: false,
        ..*Family::CATEGORY
    }
}

/// One way of cutting points into cells.
pub trait Shape: Clone + Debug + Send + Sync + 'static {
    /// What model files know the term by.
    const NAME: &str;
    const FAMILY: &Family;
    /// Whether it is fitted to the rows' residuals, so that other rows must judge it.
    const READS_RESIDUALS: bool;

    /// Fits as many cells as this much `information` can fill, to some `rows` in random order.
    fn grow(sample: &Sample, rows: &[u32], information: f64) -> Option<Self>;

    fn cells(&self) -> usize;

    /// Appends the cells of a point, by their numbers. The squares of their shares sum to 1.
    fn locate(&self, point: &Point, cells: &mut Vec<Entry>);

    /// Each cell's name, for people to read.
    fn labels(&self, inputs: &Inputs, vocabulary: &Vocabulary) -> Vec<String>;

    fn store(&self, form: &mut form::Joint);

    fn restore(form: &mut form::Joint) -> Result<Self>;
}

#[derive(Debug)]
struct Grown<S> {
    inputs: Inputs,
    shape: S,
    /// One for each cell.
    columns: Vec<u32>,
    /// What the kept rows had when it was grown.
    information: f64,
}

#[derive(Clone, Debug)]
pub struct Joint<S>(Option<Arc<Grown<S>>>);

impl<S> Default for Joint<S> {
    fn default() -> Self {
        Self(None)
    }
}

fn kept_information(fitting: &Fitting) -> f64 {
    let records = fitting.data.records();
    records.iter().map(|record| record.1).sum::<f64>() * fitting.data.information()
}

/// About how many rows a shape is grown on.
fn sampled(information: f64) -> usize {
    let tuning = &TUNING.joint;
    ((tuning.sampled * information) as usize).clamp(tuning.least_sampled, tuning.most_sampled)
}

impl<S: Shape> Joint<S> {
    const TERM: TermId = TermId::new(0, S::FAMILY);

    fn dismiss(&mut self, vocabulary: &mut Vocabulary) {
        vocabulary.dismiss(self.columns());
        self.0 = None;
    }

    /// Replaces its cells with new ones, fitted to the rewards. Returns whether it could.
    fn grow(&mut self, fitting: &mut Fitting, information: f64) -> bool {
        let Some((inputs, relevance)) = Inputs::choose(fitting) else {
            return false;
        };
        let rewards = |visit: Visitor| fitting.data.visit_rewards(visit);
        let sample = Sample::new(&inputs, relevance, sampled(information), &rewards);
        let shape = S::grow(&sample, &sample.shuffled, information);
        let Some(shape) = shape.filter(|shape| shape.cells() <= fitting.data.room()) else {
            return false;
        };
        self.dismiss(fitting.vocabulary);
        let labels = shape.labels(&inputs, fitting.vocabulary).into_iter();
        let columns = labels.map(|label| fitting.vocabulary.add_part(Self::TERM, Some(label)));
        self.0 = Some(Arc::new(Grown {
            columns: columns.collect(),
            inputs,
            shape,
            information,
        }));
        fitting.set_averages(self);
        true
    }

    /// Grows some cells on trial, and tests them against the residuals.
    fn is_called_for(
        fitting: &Fitting,
        residuals: &mut dyn Residuals,
        information: f64,
        spread: f64,
    ) -> bool {
        let Some((inputs, relevance)) = Inputs::choose(fitting) else {
            return false;
        };
        let (arms, tuning) = (residuals.prepare().len(), &TUNING.joint);
        let all = |visit: Visitor| {
            for arm in 0..arms {
                residuals.visit(arm, &mut |record, slope, bend| {
                    visit(arm, record, slope, bend)
                });
            }
        };
        let most = (tuning.rows_per_information * information) as usize;
        let sample = Sample::new(&inputs, relevance, most.min(tuning.judged), &all);
        if sample.rows.iter().map(|row| row.curvature).sum::<f32>() < tuning.least_doubt {
            return false;
        }
        let is_joint =
            |column: &Column| [Kernel::FAMILY, Rules::FAMILY].contains(&column.term.family());
        let is_second = fitting
            .vocabulary
            .columns
            .iter()
            .any(|column| column.is_live && is_joint(column));
        // A model that all but separates its rows leaves no residuals to show what it lacks.
        if S::READS_RESIDUALS && !is_second && spread > tuning.separating {
            return true;
        }
        let (rows, unjudged) = match (S::READS_RESIDUALS, sample.rows.len() / 2) {
            (true, half) => (&sample.shuffled[..half], half),
            (false, _) => (&sample.shuffled[..], 0),
        };
        let needed = if is_second {
            tuning.second_evidence
        } else {
            tuning.evidence
        };
        let passes = |teaching: &Sample, rows: &[u32], judging: &Sample, unjudged| {
            S::grow(teaching, rows, information * tuning.trial_share).is_some_and(|shape| {
                judging.evidence(|point, cells| shape.locate(point, cells), unjudged) > needed
            })
        };
        // Once the pairs have explained what they can of a conjunction, no first split gains on the
        // residuals. It still does on the rewards, so those of half the contexts are tried too.
        let passes_on_rewards = || {
            let half = |half: u64, rows: &dyn Fn(Visitor)| {
                Sample::new(
                    &inputs,
                    sample.relevance.clone(),
                    sampled(information),
                    &|visit| {
                        rows(&mut |arm, record, slope, bend| {
                            if record_key(record) >> 63 == half {
                                visit(arm, record, slope, bend);
                            }
                        });
                    },
                )
            };
            let teaching = half(0, &|visit| fitting.data.visit_rewards(visit));
            passes(&teaching, &teaching.shuffled, &half(1, &all), 0)
        };
        passes(&sample, rows, &sample, unjudged)
            || (S::READS_RESIDUALS && most > tuning.judged && passes_on_rewards())
    }

    /// Whether the visitors fill its cells quite differently than when it was grown.
    fn is_outdated(&self, fitting: &Fitting) -> bool {
        let averages = fitting.averages(self);
        let (mut moved, mut total) = (0.0, 0.0);
        for (column, now) in averages {
            let then = fitting.vocabulary.columns[column as usize].average;
            (moved, total) = (moved + (now - then).abs(), total + now + then);
        }
        moved > TUNING.joint.moved * total
    }
}

impl<S: Shape> Term for Joint<S> {
    fn name(&self) -> &'static str {
        S::NAME
    }

    fn families(&self) -> &'static [&'static Family] {
        const { &[S::FAMILY] }
    }

    fn fit(&mut self, fitting: &mut Fitting) -> bool {
        let Some(grown) = &self.0 else { return false };
        let stays = fitting.scales.preset().finds_shapes
            && grown.inputs.are_live(fitting.vocabulary, fitting.earlier())
            && grown.columns.len() <= fitting.data.room()
            && fitting.scale(Self::TERM) >= TUNING.joint.idle;
        if !stays {
            self.dismiss(fitting.vocabulary);
            return false;
        }
        let information = kept_information(fitting);
        information >= TUNING.joint.growth * grown.information
            && grown.information < TUNING.joint.settled
            && self.grow(fitting, information)
    }

    fn propose(&mut self, fitting: &mut Fitting, residuals: &mut dyn Residuals) -> bool {
        let information = kept_information(fitting);
        if self.0.is_some() {
            return self.is_outdated(fitting) && self.grow(fitting, information);
        }
        // The spread that the features' separate effects give to a score.
        let spread = fitting.relevance().iter().sum::<f64>().sqrt();
        let enters = fitting.data.is_context()
            && information < TUNING.joint.most_information
            && Self::is_called_for(fitting, residuals, information, spread)
            && self.grow(fitting, information);
        if enters {
            let scale = (TUNING.joint.start_share * spread).max(TUNING.joint.least_start);
            fitting.start(Self::TERM, [scale, 0.5 * scale]);
        }
        enters
    }

    fn waits(&self) -> bool {
        true
    }

    fn encode(&self, record: &[u32], _: &Vocabulary, cells: &mut Vec<Entry>) {
        let Some(grown) = &self.0 else { return };
        let start = cells.len();
        grown.shape.locate(&grown.inputs.read(record), cells);
        for cell in &mut cells[start..] {
            cell.column = grown.columns[cell.at()];
        }
    }

    fn columns(&self) -> Vec<u32> {
        self.0
            .as_ref()
            .map_or_else(Vec::new, |grown| grown.columns.clone())
    }

    fn store(&self) -> Vec<u8> {
        let mut form = form::Joint::default();
        if let Some(grown) = &self.0 {
            (form.inputs, form.columns) = (grown.inputs.store(), grown.columns.clone());
            form.information = grown.information;
            grown.shape.store(&mut form);
        }
        form.encode_to_vec()
    }

    fn restore(&mut self, bytes: &[u8], vocabulary: &Vocabulary) -> Result<()> {
        let mut form = form::Joint::decode(bytes).map_err(invalid)?;
        let shape = S::restore(&mut form)?;
        ensure!(
            shape.cells() == form.columns.len() && are_weights([form.information]),
            Invalid,
            "a joint term's cells and columns disagree"
        );
        self.0 = Some(Arc::new(Grown {
            inputs: Inputs::restore(form.inputs, vocabulary)?,
            shape,
            columns: form.columns,
            information: form.information,
        }));
        Ok(())
    }
}
