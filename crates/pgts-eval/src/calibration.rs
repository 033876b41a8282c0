//! Predicted rates against observed ones.

use pgts_report::{Axis, Chart, Series};
use serde::Serialize;

use crate::statistics::Z95;

const BINS: usize = 10;
/// A bin with fewer successes or failures than this says little.
const FEWEST_EVENTS: f64 = 10.0;

/// Events whose predicted rates are alike.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct CalibrationBin {
    /// Their mean predicted rate.
    pub predicted: f64,
    /// Their observed rate.
    pub observed: f64,
    /// The lower end of Wilson's 95% interval for it.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// How many they are.
    pub events: f64,
}

impl CalibrationBin {
    fn point(&self) -> [f64; 4] {
        [self.predicted, self.observed, self.low, self.high]
    }
}

pub(crate) fn chart(bins: &[CalibrationBin]) -> Chart {
    let top = (1.05 * bins.iter().map(|bin| bin.predicted).fold(0.0, f64::max)).min(1.0);
    let series = vec![
        Series::guide("perfect calibration", [(0.0, 0.0), (top, top)]),
        Series::whiskers("observed", 0, bins.iter().map(CalibrationBin::point)),
    ];
    let [across, up] = ["Predicted rate", "Observed rate"].map(Axis::percent);
    Chart::new(&across, &up, series)
}

/// Groups rows of `[predicted rate, successes, trials]` into bins of about equal trials.
pub(crate) fn bins(mut rows: Vec<[f64; 3]>) -> Vec<CalibrationBin> {
    rows.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let [successes, trials] = [1, 2].map(|at| rows.iter().map(|row| row[at]).sum::<f64>());
    let count = ((successes.min(trials - successes) / FEWEST_EVENTS) as usize).clamp(3, BINS);
    let (mut totals, mut passed) = (vec![[0.0; 3]; count], 0.0);
    // Rows with one prediction stay together: to split them would show the file's order.
    for equal in rows.chunk_by(|a, b| a[0] == b[0]) {
        let weight: f64 = equal.iter().map(|row| row[2]).sum();
        let total = &mut totals
            [(((passed + weight / 2.0) / trials * count as f64) as usize).min(count - 1)];
        total[0] += equal[0][0] * weight;
        total[1] += equal.iter().map(|row| row[1]).sum::<f64>();
        total[2] += weight;
        passed += weight;
    }
    let summarise = |[expected, successes, trials]: [f64; 3]| {
        let centre = successes + Z95 * Z95 / 2.0;
        let reach = Z95 * (successes * (trials - successes) / trials + Z95 * Z95 / 4.0).sqrt();
        let [low, high] = [centre - reach, centre + reach].map(|end| end / (trials + Z95 * Z95));
        CalibrationBin {
            predicted: expected / trials,
            observed: successes / trials,
            low: low.max(0.0),
            high: high.min(1.0),
            events: trials,
        }
    };
    totals
        .into_iter()
        .filter(|total| total[2] > 0.0)
        .map(summarise)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_predictions_share_a_bin() {
        let bins = bins(vec![
            [0.5, 50.0, 50.0],
            [0.2, 10.0, 100.0],
            [0.5, 0.0, 50.0],
        ]);
        // The intervals are SciPy's: binomtest(k, 100).proportion_ci(method="wilson").
        let expected = [
            [0.2, 0.1, 0.055229, 0.174366],
            [0.5, 0.5, 0.403832, 0.596168],
        ];
        assert_eq!(bins.len(), 2);
        assert!(
            bins.iter()
                .flat_map(CalibrationBin::point)
                .zip(expected.as_flattened())
                .all(|(a, b)| (a - b).abs() < 1e-6)
        );
    }
}
