//! A sample of the rows as points, and the test of whether some cells explain their residuals.

use rand::seq::SliceRandom;

use super::inputs::{Inputs, Point};
use crate::lanes::Entry;
use crate::model::{Table, Visitor};
use crate::random::{normal, stream};
use crate::tuning::TUNING;

/// The most pieces that one row is dealt into.
const MOST_PIECES: usize = 8;

/// The slope and the curvature of a row's log likelihood in its score, scaled up for the rows
/// that were left out in its favour.
#[derive(Clone, Copy)]
pub struct Row {
    pub arm: u32,
    pub slope: f32,
    pub curvature: f32,
}

pub struct Sample {
    /// Arm by arm.
    pub rows: Vec<Row>,
    /// The rows' numbers, in random order.
    pub shuffled: Vec<u32>,
    /// How much each input's feature matters alone.
    pub relevance: Vec<f64>,
    values: Vec<f32>,
}

impl Sample {
    /// Rows that say much, such as the few with a click, are all kept, and the others thinned.
    pub fn new(inputs: &Inputs, relevance: Vec<f64>, most: usize, visit: &dyn Fn(Visitor)) -> Self {
        let (size, mut sizes) = (|slope: f64, bend: f64| slope.abs() + bend, Vec::new());
        visit(&mut |_, _, slope, curvature| sizes.push(size(slope, curvature)));
        // A row is kept with a chance of its size over `step`, which is set to keep about `most`.
        let (mut step, thinned) = (0.0, sizes.len() > most);
        for _ in 0..if thinned { 3 } else { 0 } {
            let light = sizes.iter().filter(|&&size| step == 0.0 || size < step);
            let (sum, count) = light.fold((0.0, 0), |(sum, count), size| (sum + size, count + 1));
            step = sum / (most + count).saturating_sub(sizes.len()).max(1) as f64;
        }
        let (mut rows, mut values, mut owed) = (Vec::new(), Vec::new(), 0.5);
        let (rng, room) = (
            &mut stream(0, sizes.len() as u64),
            (most / sizes.len().max(1)).clamp(1, MOST_PIECES),
        );
        visit(&mut |arm, record, slope, curvature| {
            let chance = (size(slope, curvature) / step).min(1.0);
            owed += chance;
            if owed < 1.0 {
                return;
            }
            owed -= 1.0;
            // A row of many events is dealt into pieces with the noise that its events would give
            // them, so that some can teach and others judge.
            let (point, pieces) = (inputs.read(record), (curvature as usize / 2).clamp(1, room));
            let (mut slope, curvature) = (slope / chance, curvature / chance / pieces as f64);
            for left in (1..=pieces).rev().map(|left| left as f64) {
                let noise = if left > 1.0 { normal(rng) } else { 0.0 };
                let piece = slope / left + noise * (curvature * (1.0 - left.recip())).sqrt();
                slope -= piece;
                values.extend_from_slice(&point[..inputs.len()]);
                rows.push(Row {
                    arm: arm as u32,
                    slope: piece as f32,
                    curvature: curvature as f32,
                });
            }
        });
        let mut shuffled: Vec<u32> = (0..rows.len() as u32).collect();
        shuffled.shuffle(rng);
        Self {
            rows,
            shuffled,
            relevance,
            values,
        }
    }

    pub fn width(&self) -> usize {
        self.relevance.len()
    }

    #[inline]
    pub fn values(&self, row: u32) -> &[f32] {
        &self.values[row as usize * self.width()..][..self.width()]
    }

    /// How far a shape's cells predict the residuals, in standard errors: by each arm's own
    /// effects or by shared ones, whichever do better.
    ///
    /// Each row is predicted from those before it. So if the cells explain nothing, the sum of
    /// predictions times residuals is a martingale. The first `unjudged` rows only teach, since the
    /// shape may have been fitted to their residuals.
    pub fn evidence(&self, locate: impl Fn(&Point, &mut Vec<Entry>), unjudged: usize) -> f64 {
        let (mut point, mut cells): (Point, _) = ([0.0; 256], Vec::new());
        let mut sums: Table<[f32; 2]> = Table::default();
        let mut tests = [(0.0, f64::MIN_POSITIVE); 2];
        for (at, &i) in self.shuffled.iter().enumerate() {
            let row = self.rows[i as usize];
            point[..self.width()].copy_from_slice(self.values(i));
            cells.clear();
            locate(&point, &mut cells);
            for (owner, (score, variance)) in [row.arm, u32::MAX].into_iter().zip(&mut tests) {
                let mut predicted = 0.0;
                for cell in &cells {
                    let key = u64::from(owner) << 32 | u64::from(cell.column);
                    let [slope, curvature] = sums.entry(key).or_default();
                    predicted += cell.value * *slope / (*curvature + TUNING.joint.ridge);
                    *slope += cell.value * row.slope;
                    *curvature += cell.value * cell.value * row.curvature;
                }
                if at >= unjudged {
                    let product = f64::from(predicted) * f64::from(row.slope);
                    *score += product;
                    *variance += product * product;
                }
            }
        }
        let [own, shared] = tests.map(|(score, variance)| score / variance.sqrt());
        own.max(shared)
    }
}
