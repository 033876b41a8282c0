//! A bound on a metric.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::error::{Error, Result, check_number, ensure};

/// The shortest and the longest period, in seconds. The longest is a hundred years.
const PERIODS: std::ops::RangeInclusive<f64> = 1.0..=3.2e9;

/// A bound on a metric, which the bandit keeps at the least loss to its goal.
///
/// In JSON, a number is a mean. The others are `{"at_least": 0.9}` and
/// `{"total": 2000, "per": 604800}`, which may also have a `"start"`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, try_from = "Json")]
#[non_exhaustive]
pub enum Limit {
    /// The most that its mean for each decision may be.
    Mean(f64),
    /// The least that its mean may be.
    Least {
        /// That mean.
        at_least: f64,
    },
    /// The most that it may add up to over the decisions of each period.
    Total {
        /// That sum.
        total: f64,
        /// The length of a period, in seconds.
        per: f64,
        /// When any one period starts. By default the first decision starts one.
        #[serde(skip_serializing_if = "Option::is_none")]
        start: Option<f64>,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a number or an object")]
struct Fields {
    mean: Option<f64>,
    at_least: Option<f64>,
    total: Option<f64>,
    per: Option<f64>,
    start: Option<f64>,
}

impl TryFrom<Json> for Limit {
    type Error = Error;

    fn try_from(given: Json) -> Result<Self> {
        if let Some(mean) = given.as_f64() {
            return Ok(Self::Mean(mean));
        }
        let of = Fields::deserialize(given).map_err(|cause| Error::Invalid(cause.to_string()))?;
        match (of.mean, of.at_least, of.total, of.per, of.start) {
            (Some(mean), None, None, None, None) => Ok(Self::Mean(mean)),
            (None, Some(at_least), None, None, None) => Ok(Self::Least { at_least }),
            (None, None, Some(total), Some(per), start) => Ok(Self::Total { total, per, start }),
            _ => Err(Error::Invalid(
                "a limit has either a mean, or at_least, or a total with its period in per".into(),
            )),
        }
    }
}

impl Limit {
    /// Its mean or its total.
    pub fn amount(self) -> f64 {
        let (Self::Mean(amount)
        | Self::Least { at_least: amount }
        | Self::Total { total: amount, .. }) = self;
        amount
    }

    /// 1 for a limit from above, and -1 for one from below.
    #[doc(hidden)]
    pub fn sign(self) -> f64 {
        match self {
            Self::Least { .. } => -1.0,
            _ => 1.0,
        }
    }

    /// The length of its period, if it is a total.
    pub fn period(self) -> Option<f64> {
        match self {
            Self::Total { per, .. } => Some(per),
            _ => None,
        }
    }

    pub(super) fn check(self, metric: &str) -> Result<()> {
        if let Self::Total { per, start, .. } = self {
            ensure!(
                PERIODS.contains(&per),
                Invalid,
                "the limit on {metric:?} is per {per:?} seconds, but a period must be from a second to a hundred years"
            );
            ensure!(
                start.is_none_or(|start| start.abs() <= 1e11),
                Invalid,
                "the start of the limit on {metric:?} must be in seconds since 1970"
            );
        }
        check_number(format_args!("the limit on {metric:?}"), self.amount())
    }
}
