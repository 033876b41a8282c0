//! The immutable draws that decisions are made from.

use std::sync::{Arc, PoisonError, RwLock};

use serde::{Deserialize, Serialize};

use super::Map;
use super::frame::{Frame, Sparse};
use super::layout::Layout;
use super::vocabulary::{Owner, Sides, Vocabulary};
use super::{Request, Settings};
use crate::decide::Scores;
use crate::error::Result;
use crate::linalg::add_rows;
use crate::random::{normal, stream};

/// Draws of some coefficients, which come in groups of one for each context column.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Draws {
    pub mode: Vec<f64>,
    /// All draws of the first coefficient, then of the second, and so on.
    pub values: Vec<f64>,
    /// For each group, how far each draw's score at the average context is from the mode's.
    pub levels: Vec<f64>,
}

impl Draws {
    /// `draws` yields each draw of these coefficients; the first `groups` groups get levels.
    pub fn new<'a>(
        mode: &[f64],
        draws: impl ExactSizeIterator<Item = &'a [f64]>,
        context: &Frame,
        groups: usize,
    ) -> Self {
        let count = draws.len();
        let (mut values, mut levels) = (vec![0.0; mode.len() * count], vec![0.0; groups * count]);
        for (index, draw) in draws.enumerate() {
            for (j, &value) in draw.iter().enumerate() {
                values[j * count + index] = value;
                if let Some(level) = levels.get_mut(j / context.width() * count + index) {
                    *level += context.axes[j % context.width()].average * (value - mode[j]);
                }
            }
        }
        Self {
            mode: mode.to_vec(),
            values,
            levels,
        }
    }

    pub fn coefficient(&self, j: usize) -> &[f64] {
        let count = self.values.len() / self.mode.len();
        &self.values[j * count..][..count]
    }

    /// Adds each draw's score of a context, under one group, to `scores`.
    fn add_scores(
        &self,
        group: usize,
        width: usize,
        context: &Sparse,
        shrink: Shrink,
        scores: &mut [f64],
    ) {
        let count = scores.len();
        let mode = &self.mode[group * width..];
        let at_mode: f64 = context
            .iter()
            .map(|&(column, value)| value * mode[column as usize])
            .sum();
        add_rows(
            scores,
            shrink.slopes,
            &self.values[group * width * count..],
            context,
        );
        for (score, level) in scores.iter_mut().zip(&self.levels[group * count..]) {
            *score += (1.0 - shrink.slopes) * at_mode + (shrink.level - shrink.slopes) * level;
        }
    }
}

/// Factors on a draw's distance from the mode.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Shrink {
    pub slopes: f64,
    /// For an arm's score at the average context.
    pub level: f64,
}

impl Shrink {
    pub const NONE: Self = Self {
        slopes: 1.0,
        level: 1.0,
    };

    /// A fixed factor wins short runs, but in long ones it starves an arm that began unluckily.
    pub fn after(events: f64, exploration: f64) -> Self {
        let faded = events / (events + 10_000.0);
        Self {
            slopes: exploration,
            level: exploration + (1.0 - exploration) * faded,
        }
    }
}

/// Draw j of the shared coefficients goes only with draw j of each arm's: they are correlated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pool {
    #[serde(with = "first_settings")]
    pub settings: Settings,
    pub version: u64,
    /// It fixes the decisions and the refreshes to come.
    pub seed: u64,
    /// It fixes the draws of arms that have no history, and changes with the version.
    pub prior_seed: u64,
    /// Up to date, unlike the layout, so that a feature that changes type is refused at once.
    pub vocabularies: Sides<Arc<Vocabulary>>,
    pub layout: Arc<Layout>,
    pub shrink: Shrink,
    pub shared: Arc<Draws>,
    pub arms: Map<Arc<str>, Arc<Draws>>,
}

pub(super) fn fill(out: &mut Scores, scores: &[f64], arms: usize) {
    let draws = scores.len() / arms;
    let rows = out
        .reset(arms, draws)
        .chunks_mut(draws.next_multiple_of(64));
    for (row, scores) in rows.zip(scores.chunks(draws)) {
        row.iter_mut()
            .zip(scores)
            .for_each(|(to, &x)| *to = x.clamp(-1e30, 1e30) as f32);
    }
}

impl Pool {
    /// Checks the request, and writes every draw's score in the first slot.
    pub fn score(&self, request: &Request, shrunk: bool, out: &mut Scores) -> Result<()> {
        let shrink = if shrunk { self.shrink } else { Shrink::NONE };
        fill(out, &self.scores(request, shrink)?, request.arms().len());
        Ok(())
    }

    /// Each arm's mean score.
    pub fn centres(&self, request: &Request) -> Result<Vec<f32>> {
        let scores = self.scores(request, Shrink::NONE)?;
        let draws = scores.chunks(self.settings.draws);
        Ok(draws
            .map(|draws| crate::linalg::mean(draws) as f32)
            .collect())
    }

    /// This pool keeps no counts.
    pub fn evidence(&self, _arm: &super::Arm) -> crate::compare::Record {
        Default::default()
    }

    /// Every draw's score in the first slot, arm after arm.
    pub fn scores(&self, request: &Request, shrink: Shrink) -> Result<Vec<f64>> {
        request.check()?;
        let (count, width, frames) = (
            self.settings.draws,
            self.layout.context_width(),
            &self.layout.frames,
        );
        let mut context = vec![(0, 1.0)];
        let place = |entry| frames.context.place(entry, &mut context);
        self.vocabularies
            .context
            .read(Owner::Context, &request.context, place)?;

        // A row of shared scores for each arm column, found when an arm first needs it.
        let (mut shared, mut found_at) = (Vec::new(), vec![None; frames.arms.width()]);
        let (mut features, mut prior_sd) = (Sparse::new(), None);
        let mut scores = vec![0.0; request.arms().len() * count];
        for (arm, scores) in request.arms().iter().zip(scores.chunks_exact_mut(count)) {
            frames.arms.encode(&[], &mut features);
            let place = |entry| frames.arms.place(entry, &mut features);
            self.vocabularies
                .arms
                .read(Owner::Arm(&arm.id), &arm.features, place)?;
            for (column, _) in &mut features {
                *column = *found_at[*column as usize].get_or_insert_with(|| {
                    let start = shared.len();
                    shared.resize(start + count, 0.0);
                    self.shared.add_scores(
                        *column as usize,
                        width,
                        &context,
                        shrink,
                        &mut shared[start..],
                    );
                    (start / count) as u32
                });
            }
            add_rows(scores, 1.0, &shared, &features);
            if let Some(own) = self.arms.get(&arm.id) {
                own.add_scores(0, width, &context, shrink, scores);
            } else {
                let sd = *prior_sd.get_or_insert_with(|| self.prior_sd(&context, shrink));
                let rng = &mut stream(self.prior_seed, crc32fast::hash(arm.id.as_bytes()).into());
                scores
                    .iter_mut()
                    .for_each(|score| *score += sd * normal(rng));
            }
        }
        Ok(scores)
    }

    /// The standard deviation of an arm's own score under the prior, after shrinking.
    fn prior_sd(&self, context: &Sparse, shrink: Shrink) -> f64 {
        let axes = self.layout.frames.context.axes.iter();
        let mut weights: Vec<f64> = axes
            .map(|axis| (shrink.level - shrink.slopes) * axis.average)
            .collect();
        context
            .iter()
            .for_each(|&(column, value)| weights[column as usize] += shrink.slopes * value);
        let slopes: f64 = weights[1..].iter().map(|weight| weight * weight).sum();
        let prior = &self.settings.prior;
        (self.layout.own_constant_sd(prior) * weights[0]).hypot(prior.arm_slope * slopes.sqrt())
    }
}

/// The current pool. Its lock is held only to copy or swap a pointer, never through a refresh.
#[derive(Debug)]
pub(super) struct Published(RwLock<Arc<Pool>>);

impl Published {
    pub fn new(pool: Pool) -> Self {
        Self(RwLock::new(Arc::new(pool)))
    }

    pub fn get(&self) -> Arc<Pool> {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// Publishes a changed pool. It is copied first only if a decision is still reading it.
    pub fn change(&self, change: impl FnOnce(&mut Pool)) {
        change(Arc::make_mut(
            &mut self.0.write().unwrap_or_else(PoisonError::into_inner),
        ));
    }

    pub fn replace(&self, pool: Pool) {
        let pool = Arc::new(pool);
        // Named, so that the old pool is freed after the lock is released.
        let _old = std::mem::replace(
            &mut *self.0.write().unwrap_or_else(PoisonError::into_inner),
            pool,
        );
    }
}

/// The settings as format 1 stores them.
mod first_settings {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::settings::{Model, Settings};

    pub fn serialize<S: Serializer>(s: &Settings, to: S) -> Result<S::Ok, S::Error> {
        let spans = (s.half_life, s.retire_after);
        (s.draws, s.floor, s.exploration, s.max_rows, spans, s.prior).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Settings, D::Error> {
        let mut s = Settings::default();
        let spans;
        (s.draws, s.floor, s.exploration, s.max_rows, spans, s.prior) =
            Deserialize::deserialize(from)?;
        (s.half_life, s.retire_after) = spans;
        s.model = Model::Linear;
        Ok(s)
    }
}
