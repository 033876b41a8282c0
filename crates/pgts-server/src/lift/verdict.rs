//! The lift as it is shown.

use serde::Serialize;
use utoipa::ToSchema;

use super::sequence::{self, Stratum};
use crate::database::{Connection, from_json};
use crate::error::Result;
use crate::settings::Settings;
use crate::store::{bandits, lifts};

/// The bandit against the baseline, over decisions whose windows have closed.
#[derive(Serialize, ToSchema)]
pub struct Lift {
    pub difference: Difference,
    #[schema(inline)]
    pub verdict: Verdict,
    /// Why it is undecided.
    reason: Option<&'static str>,
    #[schema(inline)]
    groups: Groups,
    /// Whether part of the log has yet to be counted.
    catching_up: bool,
}

/// The bandit's mean reward per decision less the baseline's, with a 95% interval that holds
/// however often it is read. Whatever is not known yet is null.
#[derive(Serialize, ToSchema)]
pub struct Difference {
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Better,
    Worse,
    Undecided,
}

#[derive(Serialize, ToSchema)]
struct Groups {
    bandit: GroupTotals,
    baseline: GroupTotals,
}

#[derive(Serialize, ToSchema)]
struct GroupTotals {
    decisions: i64,
    /// A decision without a unit counts as one.
    units: i64,
    /// The reward per decision, with each value of the holdout weighed by its traffic.
    mean: Option<f64>,
}

impl Lift {
    pub(super) fn new(strata: &[Stratum], settings: &Settings) -> Self {
        let paired: Vec<_> = strata
            .iter()
            .filter(|stratum| stratum.has_both_groups())
            .collect();
        let broad: Vec<_> = strata.iter().filter(|stratum| stratum.is_broad()).collect();
        let used = if broad.is_empty() { &paired } else { &broad };
        let means = (!used.is_empty()).then(|| sequence::means(used));
        let value = means.map(|[bandit, baseline]| bandit - baseline);
        // Without an estimate of the spread, all that is known is how large a reward can be.
        let widest = match settings.has_amounts() {
            true => strata
                .iter()
                .map(|stratum| stratum.peak)
                .reduce(f64::max)
                .filter(|peak| *peak > 0.0),
            false => Some(settings.unscaled(1.0, 0.0)),
        };
        let interval = value
            .zip(sequence::radius(&broad))
            .map(|(value, radius)| (value - radius, value + radius));
        let (low, high) = match (interval, widest) {
            (Some((low, high)), Some(widest)) if !settings.has_amounts() => {
                Some((low.max(-widest), high.min(widest)))
            }
            _ => interval.or(widest.map(|widest| (-widest, widest))),
        }
        .unzip();
        let holdout = settings.server.holdout;
        let (verdict, reason) = match interval {
            Some((low, _)) if low > 0.0 => (Verdict::Better, None),
            Some((_, high)) if high < 0.0 => (Verdict::Worse, None),
            Some(_) => (Verdict::Undecided, Some("the interval still includes 0")),
            None if holdout == 1.0 => (
                Verdict::Undecided,
                Some(
                    "the holdout is 1, so the baseline serves everybody and there is no bandit's group to compare it with",
                ),
            ),
            None if holdout == 0.0 && paired.is_empty() => (
                Verdict::Undecided,
                Some("the holdout is 0, so nobody gets the baseline"),
            ),
            None if paired.is_empty() => (
                Verdict::Undecided,
                Some("the two groups do not both have decisions whose windows have closed"),
            ),
            None if broad.is_empty() => (
                Verdict::Undecided,
                Some("a group's decisions come from too few units so far"),
            ),
            None => (Verdict::Undecided, Some("there has been no reward yet")),
        };
        let [bandit, baseline] = [0, 1].map(|group| {
            let sum = |part: fn(&sequence::Sums) -> f64| {
                strata
                    .iter()
                    .map(|stratum| part(&stratum.groups[group]))
                    .sum::<f64>()
            };
            let (decisions, total) = (sum(|sums| sums.n), sum(|sums| sums.y));
            GroupTotals {
                decisions: decisions as i64,
                units: sum(|sums| sums.units) as i64,
                mean: means
                    .map(|means| means[group])
                    .or((decisions > 0.0).then(|| total / decisions)),
            }
        });
        Self {
            difference: Difference { value, low, high },
            verdict,
            reason,
            groups: Groups { bandit, baseline },
            catching_up: false,
        }
    }

    pub fn is_catching_up(&self) -> bool {
        self.catching_up
    }
}

/// It is catching up while it has counted less than `sealed` entries of the log.
pub fn read(db: &mut Connection, bandit: i64, sealed: i64) -> Result<Lift> {
    let (state, count) = (bandits::get(db, bandit)?, lifts::get(db, bandit)?);
    let strata: Vec<Stratum> = count
        .as_ref()
        .map_or(Ok(Vec::new()), |count| from_json(&count.sums))?;
    Ok(Lift {
        catching_up: count.is_some_and(|count| count.number < sealed),
        ..Lift::new(&strata, &state.settings)
    })
}
