//! What a replay found.

use pgts::Span;
use pgts_data::Hint;
use pgts_data::logs::{Log, Summary};
use pgts_data::text::{counted, listed, quoted_whole};
use serde::Serialize;

use super::curve::{Curve, Trace};
use super::setup::Replay;
use crate::metrics::{MetricTallies, broken_limits};
use crate::policy::PolicySpec;
use crate::rate::Mean;
use crate::rewards::Rewards;
use crate::support::Support;
use crate::tally::Tally;
use crate::verdict::{Verdict, assumption};
use crate::{MetricContrast, Rate};

/// A policy that has kept fewer events has hardly begun to learn.
const FEW_KEPT: usize = 100;
const FEW_REWARDED: usize = 10;

/// The result of a [`Replay`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ReplayResult {
    /// The events in the log.
    pub events: usize,
    /// In the order given.
    pub policies: Vec<ReplayedPolicy>,
    /// The rate of a uniform choice, estimated from every event and not only from kept ones.
    pub uniform: Rate,
    /// What the log's own policy earned.
    pub logged: Rate,
    /// Whether the figures are rates, or mean amounts in the log's unit.
    pub outcome: pgts::Outcome,
    /// A uniform choice's mean probability of arms that the log could not show. Above 0, the
    /// replay is biased.
    pub unsupported: f64,
    /// The mean importance weight of a uniform choice, which should be near 1.
    pub mean_weight: f64,
    /// The seed.
    pub seed: u64,
    /// What was read.
    pub log: Summary,
    /// Reasons to doubt the result.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) name: String,
    #[serde(skip)]
    pub(super) batch: Span,
    #[serde(skip)]
    pub(super) uniform_curve: Curve,
    #[serde(skip)]
    pub(super) logged_curve: Curve,
    #[serde(skip)]
    pub(super) rewards: Rewards,
}

/// What all of a log's events show, whichever are kept.
pub(super) struct Background {
    pub uniform: Curve,
    pub logged: Curve,
    /// A uniform choice, and a policy that keeps no event, each against the log's own.
    pub tallies: [Tally; 2],
    /// The second of those, for each metric.
    pub metrics: MetricTallies,
    pub support: Support,
    pub rewards: Rewards,
}

/// One policy's part in a [`ReplayResult`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ReplayedPolicy {
    /// The policy and its settings.
    pub name: String,
    /// The events on which it agreed with the log.
    pub kept: usize,
    /// Its mean reward on them. It is NaN, and `null` in JSON, if there were none.
    pub reward_rate: f64,
    /// The lower end of the 95% interval, for this run of learning: another seed learns otherwise.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// The rate as a multiple of a uniform choice's.
    pub relative: Rate,
    /// Its rate less that of the log's own policy, paired event by event. For `uniform` it
    /// rests on all events, and not only on those kept.
    pub difference: Rate,
    /// What that difference shows.
    pub verdict: Verdict,
    /// The verdict and its reason, in plain words.
    pub conclusion: String,
    /// Each metric beside the log's own, if the log has metrics. The other figures are then of their goal.
    pub metrics: Vec<MetricContrast>,
    /// The time spent choosing and learning.
    pub seconds: f64,
    #[serde(skip)]
    pub(super) curve: Curve,
}

/// A rate over the uniform one. The kept events are among those behind that, so their errors go
/// together, and to leave out its error makes the interval a little wide, not narrow.
pub(super) fn relative(Rate { value, low, high }: Rate, uniform: Mean) -> Rate {
    // A multiple of a loss would rank the policies backwards.
    let base = if uniform.value() > 0.0 {
        uniform.value()
    } else {
        f64::NAN
    };
    Rate {
        value: value / base,
        low: low / base,
        high: high / base,
    }
}

impl ReplayResult {
    pub(super) fn new(
        replay: &Replay,
        log: &Log,
        Background {
            uniform,
            logged,
            tallies: [of_uniform, of_none],
            metrics,
            support,
            rewards,
        }: Background,
        traces: Vec<Trace>,
        mut warnings: Vec<String>,
    ) -> Self {
        // Replay thins the log to a uniform one, so that is the policy that needs support.
        let unsupported = support.warning(
            "a uniform choice, on which replay rests,",
            "every rate here is then biased towards what the log's own policy chose",
            of_uniform.weight_variance(0),
        );
        let obstacle = match (&unsupported, rewards.has_values && !rewards.are_amounts) {
            (Some(_), _) => Some("the log did not try every arm"),
            (_, has_values) => has_values.then_some("rates leave out the arms' values"),
        };
        warnings.extend(unsupported);
        let mut summary = log.summary().clone();
        if log.survey.least_ratio.is_none() {
            summary.assumed_uniform = summary.events;
        }
        let assumed = assumption(&summary, log.survey.looks_uniform());
        warnings.extend(rewards.warnings());
        let starved = replay
            .policies
            .iter()
            .zip(&traces)
            .filter(|(_, trace)| trace.rewarded < FEW_REWARDED);
        if let Some(most) = starved.clone().map(|(_, trace)| trace.rewarded).max() {
            let names = listed(starved.map(|(spec, _)| spec.to_string()));
            warnings.push(match most {
                0 => format!("no reward was among the events kept by {names}, so nothing was learnt, and a rate of 0 says little"),
                _ => format!("fewer than {FEW_REWARDED} rewards were among the events kept by {names}, too few to learn from or to judge by"),
            });
        }
        let policy = |(spec, trace): (&PolicySpec, Trace)| {
            let mut tally = of_none.clone();
            tally.merge(&trace.tally);
            let own @ Rate { value, low, high } = tally.snips(0, &rewards);
            let mut own_metrics = metrics.clone();
            own_metrics.merge(&trace.metrics);
            let metrics = own_metrics.finish(&summary, 1);
            // A uniform choice learns nothing, so all events judge it better than those it kept.
            let (judged, scope, is_starved) = match spec.is_uniform() {
                true => (&of_uniform, "by all events".into(), false),
                false => (
                    &tally,
                    format!("over its first {}", counted(trace.kept, "visit")),
                    trace.rewarded < FEW_REWARDED || trace.kept < FEW_KEPT,
                ),
            };
            let obstacle = obstacle.or(is_starved.then_some("too few events or rewards were kept"));
            let (both, difference) = (
                [judged.snips(0, &rewards), judged.logged(&rewards)],
                judged.difference(&rewards),
            );
            let verdict = Verdict::of(difference, obstacle);
            let noun = format!("{} {scope}", rewards.noun());
            let figures =
                rewards.compared(&noun, both, difference) + &broken_limits(&metrics) + &assumed;
            let names = [&quoted_whole(&spec.to_string()), "the log's own policy"];
            ReplayedPolicy {
                name: spec.to_string(),
                difference,
                verdict,
                metrics,
                conclusion: verdict.in_words(names, obstacle, &figures),
                kept: trace.kept,
                reward_rate: value,
                low,
                high,
                relative: relative(own, uniform.total()),
                seconds: trace.seconds,
                curve: trace.curve,
            }
        };
        let policies: Vec<_> = replay.policies.iter().zip(traces).map(policy).collect();
        let option = log.options().wording.0(Hint::option("min_propensity"));
        let least = log.survey.least_ratio.unwrap_or(1.0);
        if let Some(policy) = policies.iter().find(|policy| policy.kept < FEW_KEPT) {
            let cause = match least < 0.5 && replay.min_propensity == 0.0 {
                true => format!(
                    "; the share kept is about the log's smallest propensity, and {option} keeps more"
                ),
                false => String::new(),
            };
            warnings.push(format!(
                "{} kept only {}, too few to judge it by{cause}",
                policy.name,
                counted(policy.kept, "event")
            ));
        }
        if replay.min_propensity * log.survey.widest_offer as f64 > least {
            warnings.push(format!(
                "with {option} a policy learns less about rarely shown arms than it would live"
            ));
        }
        Self {
            events: log.summary().events,
            policies,
            uniform: of_uniform.snips(0, &rewards),
            logged: of_uniform.logged(&rewards),
            logged_curve: logged,
            outcome: rewards.outcome(),
            unsupported: support.unsupported(),
            mean_weight: support.mean_weight(),
            rewards,
            seed: replay.seed,
            log: summary,
            warnings,
            name: log.name(),
            batch: replay.batch,
            uniform_curve: uniform,
        }
    }
}
