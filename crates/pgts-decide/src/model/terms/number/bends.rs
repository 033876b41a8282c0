//! A test of whether a number's straight line leaves a bend in the residuals.

use super::NumberFrame;
use crate::model::term::{Verdict, trial_scales};
use crate::model::{Item, Residuals, items};
use crate::tuning::TUNING;

/// Rows are summed at this many places, evenly spread over the knots.
const PLACES: usize = 9;

/// At each place, sums over rows: of the slope, the curvature, and that times the number.
type Sums = [[f64; 3]; PLACES];

/// Adds the log Bayes factor of the curve's first eight columns, under each of the trial scales.
///
/// Each column is first made orthogonal to the constant, the line and the columns before it.
fn add_gains(sums: &Sums, gains: &mut [f64; 4]) {
    let product = |a: &[f64; PLACES], b: &[f64; PLACES]| -> f64 {
        (0..PLACES).map(|at| sums[at][1] * a[at] * b[at]).sum()
    };
    let shape = |of: &dyn Fn(f64) -> f64| std::array::from_fn(|at| of(at as f64 / 8.0));
    let tent = |middle: f64, reach: f64| {
        shape(&|x| (0.5 * reach).sqrt() * (1.0 - (x - middle).abs() / reach).max(0.0))
    };
    let mut columns: [[f64; PLACES]; 10] = [
        [1.0; PLACES],
        sums.map(|[_, curvature, sum]| sum / curvature.max(f64::MIN_POSITIVE)),
        tent(0.5, 0.5),
        shape(&|x| x),
        tent(0.25, 0.25),
        tent(0.75, 0.25),
        tent(0.125, 0.125),
        tent(0.375, 0.125),
        tent(0.625, 0.125),
        tent(0.875, 0.125),
    ];
    for at in 0..columns.len() {
        let column = columns[at];
        let information = product(&column, &column);
        if information < 1e-9 {
            continue;
        }
        for later in &mut columns[at + 1..] {
            let share = product(later, &column) / information;
            crate::linalg::add_each(later, -share, &column);
        }
        let slope: f64 = (0..PLACES).map(|at| sums[at][0] * column[at]).sum();
        for (gain, scale) in gains.iter_mut().zip(trial_scales()).filter(|_| at >= 2) {
            // A tent is far lower than a cell of a grid, so its scales are larger.
            let variance = (TUNING.frames.bend_scale * scale).powi(2);
            let growth = 1.0 + information * variance;
            *gain += 0.5 * (slope * slope * variance / growth - growth.ln());
        }
    }
}

/// For each feature that has a frame in `straight`, what its rows say of the arms' own curves and
/// of a shared one.
pub fn test(straight: &[Option<&NumberFrame>], residuals: &mut dyn Residuals) -> Vec<[Verdict; 2]> {
    let (events, count) = (residuals.prepare(), straight.len());
    let least = events.iter().sum::<f64>() / (2 * TUNING.pairs.most_arms) as f64;
    let (mut own, mut all) = (vec![Sums::default(); count], vec![Sums::default(); count]);
    let mut gains = vec![[[0.0; 4]; 2]; count];
    for (arm, &events) in events.iter().enumerate() {
        let sums = if events >= least { &mut own } else { &mut all };
        residuals.visit(arm, &mut |record, slope, curvature| {
            for item in items(record) {
                if let Item::Number { feature, value } = item
                    && let Some(Some(frame)) = straight.get(feature as usize)
                {
                    let place = (frame.position(value) * 8.0 + 0.5) as usize;
                    let sum = &mut sums[feature as usize][place.min(PLACES - 1)];
                    let line = curvature * f64::from(frame.standardise(value));
                    *sum = [sum[0] + slope, sum[1] + curvature, sum[2] + line];
                }
            }
        });
        for id in (0..count).filter(|&id| events >= least && straight[id].is_some()) {
            let own = std::mem::take(&mut own[id]);
            add_gains(&own, &mut gains[id][0]);
            crate::linalg::add_each(all[id].as_flattened_mut(), 1.0, own.as_flattened());
        }
    }
    let verdicts = |(mut gains, all): ([[f64; 4]; 2], Sums)| {
        add_gains(&all, &mut gains[1]);
        gains.map(|gains| Verdict::best(gains).scaled(TUNING.frames.bend_scale))
    };
    gains.into_iter().zip(all).map(verdicts).collect()
}
