//! Small pieces of arithmetic that simulations and fits share.

/// The two-sided 95% point of the normal distribution.
pub(crate) const Z95: f64 = 1.959_963_984_540_054;

/// The two-sided 95% point of Student's t. From four degrees of freedom it is Fisher's expansion,
/// which is then good to three digits.
pub(crate) fn student_95(freedom: f64) -> f64 {
    match freedom {
        ..1.0 => f64::INFINITY,
        ..2.0 => 12.706,
        ..3.0 => 4.303,
        ..4.0 => 3.182,
        _ => {
            Z95 + [2.372_27, 2.822_50, 2.555_85, 1.589_53]
                .iter()
                .rfold(0.0, |sum, term| (sum + term) / freedom)
        }
    }
}

/// The point of Student's t with this small probability above it. The normal point is formula
/// 26.2.23 of Abramowitz and Stegun, and the first two terms of Fisher's expansion widen it.
pub(crate) fn student_point(tail: f64, freedom: f64) -> f64 {
    let root = (-2.0 * tail.ln()).sqrt();
    let series = |terms: &[f64]| terms.iter().rfold(0.0, |sum, term| sum * root + term);
    let z = root
        - series(&[2.515_517, 0.802_853, 0.010_328])
            / series(&[1.0, 1.432_788, 0.189_269, 0.001_308]);
    let second = (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / 96.0;
    z + ((z.powi(3) + z) / 4.0 + second / freedom) / freedom
}

/// The rate that has these log odds.
pub(crate) fn logistic(logit: f64) -> f64 {
    (1.0 + (-logit).exp()).recip()
}

/// The mean and its standard error, which is NaN for a single value.
pub(crate) fn mean_and_error(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    let squares: f64 = values.map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (count - 1.0) / count).sqrt())
}

/// Quantiles by linear interpolation, of at least one value.
pub(crate) fn quantiles<const N: usize>(
    values: impl Iterator<Item = f64>,
    shares: [f64; N],
) -> [f64; N] {
    let mut sorted: Vec<_> = values.collect();
    sorted.sort_by(f64::total_cmp);
    shares.map(|share| {
        let at = share * (sorted.len() - 1) as f64;
        let (below, above) = (sorted[at.floor() as usize], sorted[at.ceil() as usize]);
        below + at.fract() * (above - below)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summaries_match_values_worked_on_paper() {
        assert_eq!(mean_and_error([1.0, 3.0].into_iter()), (2.0, 1.0));
        // SciPy's t.ppf(0.975, df).
        for (freedom, point) in [(4.0, 2.776), (9.0, 2.262), (100.0, 1.984)] {
            assert!((student_95(freedom) - point).abs() < 2e-3);
        }
        assert!((student_point(0.005, 63.0) - 2.656).abs() < 2e-3);
        assert!(mean_and_error([1.0].into_iter()).1.is_nan());
        assert_eq!(
            quantiles([4.0, 1.0, 2.0].into_iter(), [0.0, 0.75, 1.0]),
            [1.0, 3.0, 4.0]
        );
    }
}
