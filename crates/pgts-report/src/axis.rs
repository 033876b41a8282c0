//! Scales, and round numbers to mark on them.

/// A chart's direction, with its title and the way its numbers are written.
#[derive(Debug, Clone)]
pub struct Axis {
    pub(crate) title: String,
    logarithmic: bool,
    is_time: bool,
    reach: Option<f64>,
    label: fn(f64) -> String,
}

/// The steps of a clock and a calendar, in seconds.
const TIME_STEPS: [u32; 20] = [
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    3600,
    7200,
    10_800,
    21_600,
    43_200,
    DAY,
    2 * DAY,
    7 * DAY,
];
const DAY: u32 = 86_400;

/// An axis stretched over its data.
#[derive(Debug)]
pub(crate) struct Scale {
    logarithmic: bool,
    low: f64,
    high: f64,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Equal steps are equal distances.
    pub fn linear(title: impl Into<String>, label: fn(f64) -> String) -> Self {
        Self {
            title: title.into(),
            logarithmic: false,
            is_time: false,
            reach: None,
            label,
        }
    }

    /// A linear axis whose ticks have as many digits as they need.
    pub fn numbers(title: impl Into<String>) -> Self {
        Self::linear(title, exact)
    }

    /// The same for shares, in percent.
    pub fn percent(title: impl Into<String>) -> Self {
        Self::linear(title, |share| exact(100.0 * share) + "%")
    }

    /// Equal ratios are equal distances.
    pub fn logarithmic(title: impl Into<String>, label: fn(f64) -> String) -> Self {
        Self {
            logarithmic: true,
            ..Self::linear(title, label)
        }
    }

    /// Seconds from a midnight, marked at round times of day.
    pub fn time(title: impl Into<String>, label: fn(f64) -> String) -> Self {
        Self {
            is_time: true,
            ..Self::linear(title, label)
        }
    }

    /// Makes it cover this value as well as its data.
    #[must_use]
    pub fn reaching(mut self, value: f64) -> Self {
        self.reach = Some(value);
        self
    }

    /// A scale that covers `values`, with at most about `ticks` ticks.
    pub(crate) fn scale(&self, values: impl Iterator<Item = f64>, ticks: f64) -> Scale {
        let (low, high) = values
            .chain(self.reach)
            .map(|value| {
                if self.logarithmic {
                    value.log10()
                } else {
                    value
                }
            })
            .filter(|value| value.is_finite())
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
                (low.min(value), high.max(value))
            });
        let (low, high) = match high - low {
            span if span > 1e-9 * high.abs() && span.is_finite() => (low, high),
            span if span >= 0.0 && span.is_finite() => match low {
                0.0 => (0.0, 1.0),
                _ => (low - low.abs() / 2.0, low + low.abs() / 2.0),
            },
            _ => (0.0, 1.0),
        };
        // Rounding must not push a round step up to the next.
        let rough = (high - low) / ticks * (1.0 - 1e-9);
        let power = 10f64.powf(rough.log10().floor());
        let step = power
            * [1.0, 2.0, 5.0]
                .into_iter()
                .find(|round| round * power >= rough)
                .unwrap_or(10.0);
        let step = if self.logarithmic {
            step.max(1.0)
        } else if self.is_time {
            let round = TIME_STEPS
                .map(f64::from)
                .into_iter()
                .find(|&step| step >= rough);
            round.unwrap_or((rough / f64::from(DAY)).ceil() * f64::from(DAY))
        } else {
            step
        };
        let (low, high) = if self.logarithmic {
            (low.floor(), high.ceil())
        } else {
            (low, high)
        };
        let tick = |nth: i64| {
            let value = if self.logarithmic {
                10f64.powf(nth as f64 * step)
            } else {
                nth as f64 * step
            };
            (value, without_trailing_zeros(&(self.label)(value)))
        };
        let ticks = ((low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64)
            .map(tick)
            .collect();
        Scale {
            logarithmic: self.logarithmic,
            low,
            high,
            ticks,
        }
    }
}

impl Scale {
    /// How far along the scale `value` lies, from 0 to 1.
    pub(crate) fn share(&self, value: f64) -> f64 {
        let value = if self.logarithmic {
            value.log10()
        } else {
            value
        };
        let share = (value - self.low) / (self.high - self.low);
        if share.is_nan() {
            0.0
        } else {
            share.clamp(0.0, 1.0)
        }
    }
}

/// A round number in full, without the noise of binary fractions. Thousands are set apart from
/// 10,000 on, so that a year stays a year.
fn exact(value: f64) -> String {
    let value: f64 = format!("{value:.11e}").parse().unwrap_or(value);
    match value.abs() {
        0.0 => "0".into(),
        size if !(1e-4..1e7).contains(&size) => format!("{value:e}"),
        size if size >= 1e4 && size.fract() == 0.0 => {
            let mut text = value.to_string();
            for digits in [6, 3]
                .into_iter()
                .filter(|&digits| size >= 10f64.powi(digits))
            {
                text.insert(text.len() - digits as usize, ',');
            }
            text
        }
        _ => value.to_string(),
    }
}

/// `2.50 ms` becomes `2.5 ms`.
fn without_trailing_zeros(label: &str) -> String {
    let end = label
        .find(|c: char| !c.is_ascii_digit() && !"-.,".contains(c))
        .unwrap_or(label.len());
    match label.split_at(end) {
        (number, unit) if number.contains('.') => format!(
            "{}{unit}",
            number.trim_end_matches('0').trim_end_matches('.')
        ),
        _ => label.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(value: f64) -> String {
        format!("{value:.3}")
    }

    fn labels(axis: Axis, values: &[f64]) -> Vec<String> {
        axis.scale(values.iter().copied(), 5.0)
            .ticks
            .into_iter()
            .map(|tick| tick.1)
            .collect()
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(
            labels(Axis::linear("", plain), &[0.0, 1000.0]),
            ["0", "200", "400", "600", "800", "1000"]
        );
        assert_eq!(
            labels(Axis::linear("", plain), &[-0.26, 0.11]),
            ["-0.2", "-0.1", "0", "0.1"]
        );
        let minutes = Axis::time("", |seconds| (seconds / 60.0).to_string());
        assert_eq!(
            labels(minutes.reaching(4000.0), &[100.0]),
            ["15", "30", "45", "60"]
        );
        let time = Axis::logarithmic("", |seconds| format!("{:.2} ms", 1e3 * seconds));
        assert_eq!(
            labels(time, &[0.0, 2e-5, 9e-4]),
            ["0.01 ms", "0.1 ms", "1 ms"]
        );
    }

    #[test]
    fn ticks_on_a_narrow_range_all_differ() {
        let numbers = |values| labels(Axis::numbers(""), values);
        assert_eq!(
            numbers(&[40.69, 40.79]),
            ["40.7", "40.72", "40.74", "40.76", "40.78"]
        );
        assert_eq!(
            numbers(&[-1e6, 1e6]),
            ["-1,000,000", "-500,000", "0", "500,000", "1,000,000"]
        );
        assert_eq!(
            labels(Axis::percent(""), &[0.12341, 0.12344]),
            ["12.341%", "12.342%", "12.343%", "12.344%"]
        );
    }

    #[test]
    fn flat_or_absent_data_still_gets_a_scale() {
        for values in [
            &[][..],
            &[0.0],
            &[3e8, 3e8],
            &[f64::NAN],
            &[-f64::MAX, f64::MAX],
        ] {
            assert!(
                (2..8).contains(&labels(Axis::linear("", plain), values).len()),
                "{values:?}"
            );
        }
    }
}
