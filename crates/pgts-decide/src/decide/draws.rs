//! The draws of some coefficients, one for each of some columns of the context.

use fearless_simd::Simd;

use crate::lanes::{Entry, Lanes, Wide};
use crate::model::{Column, Preset, Table};
use crate::tuning::TUNING;

const NONE: u32 = u32::MAX;

/// Factors on a draw's distance from the posterior mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shrink {
    pub slopes: f32,
    /// For an arm's score in the average context.
    pub level: f32,
    /// A leader whose rate is below this has little to lose, so other arms are tried more.
    pub poor: f32,
}

impl Shrink {
    pub const NONE: Self = Self {
        slopes: 1.0,
        level: 1.0,
        poor: 0.0,
    };

    /// Every draw is the posterior mean.
    pub const FULLY: Self = Self {
        slopes: 0.0,
        level: 0.0,
        poor: 0.0,
    };

    /// For a layout. Its options have so many effects that exploring all in full never pays, so
    /// they shrink as slopes that decide the outcome do, for good.
    pub fn of_options(preset: &Preset, exploration: f64) -> Self {
        let factor = exploration.powf((preset.steepest)().recip()) as f32;
        Self {
            slopes: factor,
            level: factor,
            poor: 0.0,
        }
    }

    /// `events` and `rate` are of the arms on offer, and `variety` is the prior variance of their
    /// own effects of the context.
    ///
    /// The level's factor fades to 1, since a fixed one starves an arm that began unluckily. Slopes
    /// shrink more where they are small, since trying small effects costs more than it finds.
    /// Both shrink more where features all but settle the outcome. The contexts then differ enough
    /// to give every arm its tries, and a doubt of many log odds would waste sure rewards.
    pub fn new(preset: &Preset, exploration: f64, events: f64, rate: f64, variety: f64) -> Self {
        let (steepest, faded) = (
            (preset.steepest)(),
            events / (events + (preset.half_faded)()),
        );
        let power = steepest
            + (steepest.recip() - steepest) * variety / (variety + TUNING.exploration.half_variety);
        let sure = variety.powi(2) / (variety.powi(2) + TUNING.exploration.sure_variety.powi(2));
        let narrower = |power: f64| {
            (exploration as f32).powf((power + TUNING.exploration.sure_power * sure) as f32)
        };
        Self {
            slopes: narrower(power),
            level: faded as f32 + (1.0 - faded as f32) * narrower(1.0),
            poor: (TUNING.floor.poor * sure * rate) as f32,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Draws {
    pub columns: Vec<u32>,
    pub centres: Vec<f64>,
    /// For each group of chains, each coefficient's distance from its centre. One more item, the
    /// level, is the score's distance in the average context.
    pub deviations: Vec<Vec<Lanes>>,
    /// The place and centre of each of the first columns, which most requests have.
    near: Vec<(u32, f32)>,
    far: Table<(u32, f32)>,
}

impl Draws {
    /// `deviations` has no levels yet. They come from the means of the `context`'s columns.
    pub fn new(
        columns: Vec<u32>,
        centres: Vec<f64>,
        mut deviations: Vec<Vec<Lanes>>,
        context: &[Column],
    ) -> Self {
        for group in &mut deviations {
            let mut level = Lanes::ZERO;
            for (&column, &lanes) in columns.iter().zip(&*group) {
                level += lanes * context[column as usize].average;
            }
            group.reserve_exact(1);
            group.push(level);
        }
        Self::with_levels(columns, centres, deviations)
    }

    pub fn with_levels(columns: Vec<u32>, centres: Vec<f64>, deviations: Vec<Vec<Lanes>>) -> Self {
        let reach = 16 * columns.len() as u32;
        let width = columns
            .iter()
            .filter(|&&column| column < reach)
            .max()
            .map_or(0, |last| last + 1);
        let (mut near, mut far) = (vec![(NONE, 0.0); width as usize], Table::default());
        for ((&column, &centre), place) in columns.iter().zip(&centres).zip(0..) {
            match near.get_mut(column as usize) {
                Some(found) => *found = (place, centre as f32),
                None => drop(far.insert(column.into(), (place, centre as f32))),
            }
        }
        Self {
            columns,
            centres,
            deviations,
            near,
            far,
        }
    }

    /// Moves every draw by the same `change`, which has a value for each coefficient.
    pub fn shift(&mut self, change: &[f32]) {
        for ((centre, &change), &column) in self.centres.iter_mut().zip(change).zip(&self.columns) {
            *centre += f64::from(change);
            let found = self
                .near
                .get_mut(column as usize)
                .or_else(|| self.far.get_mut(&column.into()));
            found.into_iter().for_each(|found| found.1 = *centre as f32);
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.columns.len()
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    #[inline(always)]
    fn find(&self, column: u32) -> Option<(u32, f32)> {
        match self.near.get(column as usize) {
            Some(&found) => (found.0 != NONE).then_some(found),
            None => self.far.get(&column.into()).copied(),
        }
    }

    /// Reads what leads to the draws, and those of the first `count` coefficients.
    #[inline(always)]
    pub(super) fn touch(&self, count: usize) -> u32 {
        let lanes = self
            .deviations
            .first()
            .map_or(&[][..], |group| &group[..count.min(group.len())]);
        let first = self.near.first().map_or(0, |found| found.0) ^ lanes.len() as u32;
        lanes.iter().fold(first, |sum, lanes| {
            sum ^ lanes.0[0].to_bits() ^ lanes.0[32].to_bits()
        })
    }

    #[inline]
    pub fn place(&self, column: u32) -> Option<usize> {
        self.find(column).map(|found| found.0 as usize)
    }

    /// The first `count` draws of one coefficient.
    pub fn values(&self, place: usize, count: usize) -> Vec<f64> {
        let deviations = self.deviations.iter().flat_map(|group| group[place].0);
        deviations
            .take(count)
            .map(|deviation| self.centres[place] + f64::from(deviation))
            .collect()
    }

    /// A row's score at the centres.
    #[inline]
    pub fn mean_score(&self, cells: &[Entry]) -> f32 {
        let term = |cell: &Entry| Some(cell.value * self.find(cell.column)?.1);
        cells.iter().filter_map(term).sum()
    }

    /// One group's scores of a row. `missing` gets each cell that has no coefficient here.
    #[inline(always)]
    pub fn score<S: Simd>(
        &self,
        simd: S,
        cells: &[Entry],
        group: usize,
        shrink: Shrink,
        mut missing: impl FnMut(Entry),
    ) -> Wide<S> {
        let deviations = &self.deviations[group][..];
        let (mut sum, mut centre) = (Wide::splat(simd, 0.0), 0.0);
        for &cell in cells {
            match self.find(cell.column) {
                Some((place, value)) => {
                    sum = sum.plus(cell.value, &deviations[place as usize]);
                    centre += cell.value * value;
                }
                None => missing(cell),
            }
        }
        let level = &deviations[self.columns.len()];
        Wide::splat(simd, centre)
            .plus_wide(shrink.slopes, sum)
            .plus(shrink.level - shrink.slopes, level)
    }
}
