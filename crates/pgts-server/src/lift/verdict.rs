//! The lift as it is shown.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use pgts::Outcome;
use serde::Serialize;
use utoipa::ToSchema;

use super::sequence::{self, Goal, Trial};
use super::tally::{Stratum, Tally};
use crate::settings::Settings;

/// A warning says so if this share of the decisions were not in their unit's first group.
const MANY_MOVED: f64 = 0.01;

const UNEVEN: &str = "the two groups' sizes do not fit the holdout";

/// The bandit against the baseline, over decisions whose windows have closed.
#[derive(Serialize, ToSchema)]
pub struct Lift {
    #[serde(flatten)]
    pub goal: Gain,
    /// The same for each metric, if the bandit has `metrics`. The figures above are then the goal's.
    pub metrics: BTreeMap<String, Gain>,
    /// Sentences on what makes the figures doubtful.
    pub warnings: Vec<String>,
    /// The ends of the period that was counted, in seconds since 1970. An open one is null.
    pub since: Option<f64>,
    pub until: Option<f64>,
    /// Whether part of the log has yet to be counted.
    pub catching_up: bool,
}

/// What the bandit adds.
#[derive(Serialize, ToSchema)]
pub struct Gain {
    /// For each decision.
    pub difference: Difference,
    /// For each unit that has been enrolled, whether or not it came back. It is null with no units.
    pub per_unit: Option<Difference>,
    // That of `per_unit` or, with no units, of `difference`. An inline enum takes no description.
    #[schema(inline)]
    pub verdict: Verdict,
    /// Why it is undecided.
    pub reason: Option<&'static str>,
    #[schema(inline)]
    groups: Groups,
}

/// The bandit's mean reward less the baseline's, with a 95% interval that holds however often it
/// is read. Whatever is not known yet is null.
#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Difference {
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The two means, with each value of the holdout weighed by its traffic.
    bandit: Option<f64>,
    baseline: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Better,
    Worse,
    Undecided,
    // Only of a metric that neither the goal nor a limit says is good or bad.
    Higher,
    Lower,
}

impl Verdict {
    /// From the verdict that holds if more is better.
    fn of_metric(self, direction: Ordering) -> Self {
        match (self, direction) {
            (Self::Better, Ordering::Less) => Self::Worse,
            (Self::Worse, Ordering::Less) => Self::Better,
            (Self::Better, Ordering::Equal) => Self::Higher,
            (Self::Worse, Ordering::Equal) => Self::Lower,
            _ => self,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Groups {
    bandit: GroupTotals,
    baseline: GroupTotals,
}

#[derive(Serialize, ToSchema)]
struct GroupTotals {
    decisions: i64,
    /// Those enrolled by the period's end. A decision without a unit counts as one.
    units: i64,
    /// The reward per decision, with each value of the holdout weighed by its traffic.
    mean: Option<f64>,
}

impl Difference {
    /// Also says why it has no interval, in case it has none.
    fn new(trials: &[Trial], holdout: f64) -> (Self, &'static str) {
        let paired: Vec<_> = trials.iter().filter(|of| of.has_both_groups()).collect();
        let broad: Vec<_> = trials.iter().filter(|of| of.is_broad()).collect();
        let used = if broad.is_empty() { &paired } else { &broad };
        let means = (!used.is_empty()).then(|| sequence::means(used));
        let value = means.map(|[bandit, baseline]| bandit - baseline);
        let interval = value.zip(sequence::radius(&broad));
        let difference = Self {
            value,
            low: interval.map(|(value, radius)| value - radius),
            high: interval.map(|(value, radius)| value + radius),
            bandit: means.map(|means| means[0]),
            baseline: means.map(|means| means[1]),
        };
        let lack = match holdout {
            1.0 => {
                "the holdout is 1, so the baseline serves everybody and there is no bandit's group to compare it with"
            }
            0.0 if paired.is_empty() => "the holdout is 0, so nobody gets the baseline",
            _ if paired.is_empty() => {
                "the two groups do not both have decisions whose windows have closed"
            }
            _ if broad.is_empty() => "a group's decisions come from too few units so far",
            _ => "there has been no reward yet",
        };
        (difference, lack)
    }

    fn verdict(&self, lack: &'static str) -> (Verdict, Option<&'static str>) {
        match self.low.zip(self.high) {
            Some((low, _)) if low > 0.0 => (Verdict::Better, None),
            Some((_, high)) if high < 0.0 => (Verdict::Worse, None),
            Some(_) => (Verdict::Undecided, Some("the interval still includes 0")),
            None => (Verdict::Undecided, Some(lack)),
        }
    }
}

impl Gain {
    /// `range` is how far apart two rewards can be, if that is bounded.
    fn new(tally: &Tally, goal: Goal, range: Option<f64>, holdout: f64) -> Self {
        let trials = |of: fn(&Stratum, Goal) -> Trial| -> Vec<_> {
            (tally.strata.iter().map(|stratum| of(stratum, goal))).collect()
        };
        let (decisions, units) = (trials(Trial::per_decision), trials(Trial::per_unit));
        let (mut difference, lack) = Difference::new(&decisions, holdout);
        let has_units = tally.sum(|stratum| stratum.named) > 0.0;
        let per_unit = has_units.then(|| Difference::new(&units, holdout));
        let (judged, lack) = per_unit.unwrap_or((difference, lack));
        let (verdict, reason) = match tally.strata.iter().any(sequence::is_uneven) {
            true => (Verdict::Undecided, Some(UNEVEN)),
            false => judged.verdict(lack),
        };
        // Without an estimate of the spread, all that is known is how large a reward can be.
        let peaks = decisions.iter().flat_map(|of| of.groups.map(|of| of.peak));
        let widest = peaks.fold(range.unwrap_or(0.0), f64::max);
        if widest > 0.0 && (range.is_some() || difference.low.is_none()) {
            difference.low = Some(difference.low.map_or(-widest, |low| low.max(-widest)));
            difference.high = Some(difference.high.map_or(widest, |high| high.min(widest)));
        }
        let [bandit, baseline] = [0, 1].map(|side| {
            let size = |trials: &[Trial]| trials.iter().map(|of| of.groups[side].size).sum::<f64>();
            let total: f64 = decisions.iter().map(|of| of.groups[side].total).sum();
            let plain = (size(&decisions) > 0.0).then(|| total / size(&decisions));
            GroupTotals {
                decisions: size(&decisions) as i64,
                units: size(&units) as i64,
                mean: [difference.bandit, difference.baseline][side].or(plain),
            }
        });
        Self {
            difference,
            per_unit: per_unit.map(|(difference, _)| difference),
            verdict,
            reason,
            groups: Groups { bandit, baseline },
        }
    }
}

impl Lift {
    pub(super) fn new(tally: &Tally, settings: &Settings) -> Self {
        let holdout = settings.server.holdout;
        let range = (!settings.has_amounts()).then(|| settings.unscaled(1.0, 0.0));
        let values = &settings.model.values;
        let goal: Vec<_> = values
            .metrics()
            .map(|(name, _)| (name, values.weight(name)))
            .collect();
        let of_metric = |(name, outcome): (&str, _)| {
            let mut gain = Gain::new(
                tally,
                &[(name, 1.0)],
                (outcome == Outcome::Rate).then_some(1.0),
                holdout,
            );
            gain.verdict = gain.verdict.of_metric(values.direction(name));
            (name.into(), gain)
        };
        Self {
            goal: Gain::new(
                tally,
                &goal,
                range.map(|range| range * values.weight(values.leading_metric()).abs()),
                holdout,
            ),
            metrics: values.metrics.iter().map(of_metric).collect(),
            warnings: warnings(tally),
            since: None,
            until: None,
            catching_up: false,
        }
    }
}

fn warnings(tally: &Tally) -> Vec<String> {
    let uneven = tally.strata.iter().filter(|of| sequence::is_uneven(of));
    let uneven = uneven.map(|stratum| {
        let [bandit, baseline] = stratum.units.each_ref().map(|of| of.sizes.sum());
        format!(
            "The split is uneven: at a holdout of {}, the bandit has {bandit} units and the baseline {baseline}. One group is losing visitors before they are counted, as when its decisions are activated or sent less often, so the two are not alike.",
            stratum.holdout
        )
    });
    let decisions = tally.sum(|of| of.decisions.iter().map(|group| group.sizes.sum()).sum());
    let moved = tally.sum(|stratum| stratum.moved) / decisions;
    let moved = (moved >= MANY_MOVED).then(|| {
        format!(
            "{:.0}% of the decisions were not in their unit's first group, as after a change of the holdout or a login on a second device. They count for that first group, so the lift for each unit understates the difference.",
            100.0 * moved
        )
    });
    uneven.chain(moved).collect()
}
