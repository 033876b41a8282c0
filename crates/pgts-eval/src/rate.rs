//! Rates estimated from weighted events, with intervals that hold up when clicks are rare.

use std::ops::AddAssign;

use pgts_data::text::significant;
use serde::Serialize;

use crate::statistics::Z95;

/// An estimate of a mean reward, with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rate {
    /// The estimate. It is NaN, and `null` in JSON, if no event bears on it.
    pub value: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Rate {
    pub(crate) fn interval(&self) -> String {
        format!("{} to {}", percent(self.low), percent(self.high))
    }
}

pub(crate) fn percent(rate: f64) -> String {
    if rate.is_finite() {
        format!("{}%", significant(100.0 * rate))
    } else {
        "n/a".into()
    }
}

/// The running sums behind the mean of values `x` with weights `w`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Mean {
    w: f64,
    wx: f64,
    ww: f64,
    wwx: f64,
    wwxx: f64,
}

impl Mean {
    /// Adds `count` events that have this value and weight.
    pub(crate) fn add(&mut self, x: f64, w: f64, count: f64) {
        *self += Self {
            w: count * w,
            wx: count * w * x,
            ww: count * w * w,
            wwx: count * w * w * x,
            wwxx: count * (w * x).powi(2),
        };
    }

    pub(crate) fn value(&self) -> f64 {
        self.wx / self.w
    }

    /// By the delta method for a ratio.
    pub(crate) fn variance(&self) -> f64 {
        let mean = self.value();
        (self.wwxx - 2.0 * mean * self.wwx + mean * mean * self.ww).max(0.0) / (self.w * self.w)
    }

    /// Kish's: how many unweighted events would be as precise.
    pub(crate) fn effective_size(&self) -> f64 {
        if self.ww > 0.0 {
            self.w * self.w / self.ww
        } else {
            0.0
        }
    }

    pub(crate) fn rate(&self) -> Rate {
        self.rate_given(self.effective_size())
    }

    /// A score interval, for values that come from rewards with this effective sample size.
    ///
    /// The sample's variance is too small just when a few heavy clicks are missing by chance. So
    /// each end at distance d solves d² = z² (variance + d · room / size), where the second term is
    /// the variance of the clicks, or non-clicks, that would move the mean that far.
    pub(crate) fn rate_given(&self, size: f64) -> Rate {
        let value = self.value();
        if size == 0.0 {
            return Rate {
                value,
                low: value.min(0.0),
                high: value.max(1.0),
            };
        }
        let reach = |room: f64| {
            let half = Z95 * Z95 * room.clamp(0.0, 1.0) / size / 2.0;
            half + (half * half + Z95 * Z95 * self.variance()).sqrt()
        };
        Rate {
            value,
            low: (value - reach(value)).max(value.min(0.0)),
            high: (value + reach(1.0 - value)).min(value.max(1.0)),
        }
    }
}

impl AddAssign for Mean {
    fn add_assign(&mut self, other: Self) {
        self.w += other.w;
        self.wx += other.wx;
        self.ww += other.ww;
        self.wwx += other.wwx;
        self.wwxx += other.wwxx;
    }
}
