//! From the sums to estimates, a verdict, and the reasons not to trust them.

use pgts::Bandit;
use pgts_data::logs::{Log, spelt};
use pgts_data::skew::Known;
use pgts_data::text::{counted, grouped, quoted, significant};

use super::partial::{PartialEvaluation, Side};
use super::result::{Contrast, EvaluationResult, SlotContrast};
use super::setup::Evaluation;
use super::target::Target;
use crate::metrics::broken_limits;
use crate::rewards::Rewards;
use crate::statistics::Z95;
use crate::tally::Tally;
use crate::verdict::{Verdict, assumption};
use crate::{Error, Rate, Result, factors};

const NO_TIMES: &str = " Without times in both the model and the log, a few events that the model was trained on could go unnoticed.";
const INDEPENDENT: &str = " This takes an item to earn the same whatever is above it.";
const DIRECT: &str = "the direct estimate is a reward model's guess, with no interval; it is wrong wherever the log's policy \
    seldom showed an arm, or chose by something that the features do not hold";

const REPEATS: &str = "in this log an item earns differently below one of its own kind, and too few whole pages match to allow \
    for that; the figures for later slots leave it out, so test the policy against a holdout";

/// Below these the interval rests on a handful of events.
const LEAST_EFFECTIVE_EVENTS: f64 = 200.0;
const LEAST_EFFECTIVE_REWARDS: f64 = 10.0;
const LEAST_EFFECTIVE_UNITS: f64 = 30.0;
/// A sample is small too if it is this small both in itself and beside the log.
const MODEST_EFFECTIVE_EVENTS: f64 = 1_000.0;
const MODEST_SHARE: f64 = 0.1;
/// The normal point for a power of 80%.
const Z80: f64 = 0.841_621;
const MOST_EVENTS_NEEDED: f64 = 1e15;

impl Evaluation<'_> {
    /// Estimates the policy's mean reward on the log's events.
    pub fn run(&self, log: &Log) -> Result<EvaluationResult> {
        self.run_with_progress(log, |_| true)
    }

    /// The same, and often tells `progress` the share that is done. If it returns `false`, the
    /// result is [`Error::Cancelled`].
    pub fn run_with_progress(
        &self,
        log: &Log,
        progress: impl Fn(f64) -> bool + Sync,
    ) -> Result<EvaluationResult> {
        self.finish(self.partial(log, progress)?)
    }

    /// The result for the events of these merged [parts](Self::partial).
    pub fn finish(&self, mut partial: PartialEvaluation) -> Result<EvaluationResult> {
        for side in &mut partial.sides {
            side.support
                .acquit(|arm| partial.arms.get(arm).is_some_and(|counts| counts[0] > 0.0));
        }
        // The choice rests on the weights alone, so it favours no verdict.
        let is_chained = partial.chained.events >= partial.events
            && partial.chained.has_enough(LEAST_EFFECTIVE_EVENTS);
        if is_chained {
            partial.pages = std::mem::take(&mut partial.chained);
        }
        let count = 1 + partial.pages.later.len();
        let (mut warnings, mut obstacle) = self.warnings(&partial)?;
        if count > 1 && !is_chained && partial.repeats.do_matter() {
            warnings.push(REPEATS.into());
            obstacle = obstacle.or(Some("what an item earns depends on those above it".into()));
        }
        let (first, rewards, [policy, against]) = (&partial.first, &partial.rewards, self.names());
        let direct = partial
            .sides
            .each_ref()
            .map(|side| side.direct / first.trials());
        let is_against_the_log = matches!(self.against, Target::Logged);
        let weighted = |rate| {
            if partial.has_propensities {
                rate
            } else {
                Rate::bare(f64::NAN)
            }
        };
        let Contrast {
            estimate,
            mut baseline,
            mut difference,
        } = contrast(first, rewards);
        if !partial.has_propensities {
            if !is_against_the_log {
                baseline = Rate::bare(direct[1]);
            }
            difference = Rate::bare(direct[0] - baseline.value);
        }
        let ranking =
            (count > 1).then(|| contrast(&partial.pages.whole, &rewards.over_slots(count)));
        let judged = ranking.map_or(difference, |ranking| ranking.difference);
        let verdict = Verdict::of(judged, obstacle.as_deref());
        let slots = [first]
            .into_iter()
            .chain(&partial.pages.later)
            .enumerate()
            .filter(|_| count > 1);
        let is_blind = matches!(self.target, Target::Model(model) if partial.is_untimed || model.totals().period.is_none());
        let mut result = EvaluationResult {
            policy,
            against,
            outcome: rewards.outcome(),
            events: partial.events.round() as usize,
            ips: weighted(first.ips(rewards)),
            snips: weighted(estimate),
            dr: weighted(first.doubly_robust(rewards)),
            logged: first.logged(rewards),
            baseline,
            difference,
            verdict,
            conclusion: String::new(),
            events_needed: events_needed(judged, partial.events)
                .filter(|_| verdict == Verdict::Undecided && obstacle.is_none()),
            clustered: first.effective_units().is_some(),
            direct: self.is_direct.then_some(direct[0]),
            slots: slots
                .map(|(slot, tally)| SlotContrast {
                    slot,
                    contrast: contrast(tally, rewards),
                })
                .collect(),
            ranking,
            metrics: if partial.has_propensities {
                partial.pages.metrics.finish(&partial.log, count)
            } else {
                Vec::new()
            },
            chained: is_chained && count > 1,
            factors: partial.options.finish(rewards),
            prediction: partial.prediction.finish(),
            effective_sample_size: first.effective_size(0),
            mean_weight: partial.sides[0].support.mean_weight(),
            unsupported: partial.sides[0].support.unsupported(),
            log: partial.log.clone(),
            warnings,
            name: partial.name.clone(),
            note: if is_blind { NO_TIMES } else { "" },
            rewards: *rewards,
            is_against_the_log,
            has_rankings: partial.has_rankings,
        };
        let independence = if count > 1 && !is_chained {
            INDEPENDENT
        } else {
            ""
        };
        let assumed = assumption(&partial.log, partial.looks_uniform) + independence;
        let sentences = [conclusion(&result, obstacle.as_deref(), &assumed)].into_iter();
        result.conclusion =
            Vec::from_iter(sentences.chain(factors::in_words(&result.factors))).join(" ");
        Ok(result)
    }

    /// The warnings, and what among them rules out a verdict.
    fn warnings(&self, partial: &PartialEvaluation) -> Result<(Vec<String>, Option<String>)> {
        let mut warnings: Vec<_> = partial.warnings.iter().cloned().collect();
        let mut obstacle =
            (!partial.has_propensities).then(|| "the log has no propensities".to_owned());
        if partial.left_out > 0.0 {
            warnings.push(format!(
                "left out {} with no propensity",
                counted(partial.left_out as usize, "event")
            ));
        }
        if partial.has_rankings && partial.pages.later.is_empty() {
            warnings.push("only the first slot of each ranking is used: the others need propensities, and two policies that rank".into());
            if self.target.ranks() && self.against.ranks() {
                obstacle = obstacle.or(Some("the later slots have no propensities".into()));
            }
        }
        warnings.extend(self.is_direct.then(|| DIRECT.into()));
        warnings.extend(partial.rewards.warnings());
        if partial.rewards.has_values && !partial.rewards.are_amounts {
            obstacle = obstacle.or(Some("rates leave out the arms' values".into()));
        }
        if let Some(units) = partial
            .first
            .effective_units()
            .filter(|&units| units < LEAST_EFFECTIVE_UNITS)
        {
            let units = counted(units.round() as usize, "unit");
            warnings.push(format!("a few units have most of the events, which weigh as much as {units} would; the intervals are rough. If a column named `unit` is not the visitor, rename it"));
        }
        for (at, (target, name)) in [self.target, self.against]
            .into_iter()
            .zip(self.names())
            .enumerate()
        {
            let side = &partial.sides[at];
            if partial.has_propensities && (at == 0 || !matches!(target, Target::Logged)) {
                warnings.extend(about_size(partial, at, &name));
                if let Some(warning) = side.support.warning(
                    &name,
                    "IPS counts those arms as earning nothing, and the other estimates guess",
                    partial.first.weight_variance(at),
                ) {
                    warnings.push(warning);
                    obstacle = Some(format!("the log does not support {name}"));
                } else if let Some(warning) = about_later_slots(partial, at, &name) {
                    warnings.push(warning);
                    obstacle = Some(format!("the log does not support {name}"));
                }
            }
            match target {
                Target::Always(arm) if side.as_logged == partial.events => {
                    let arms = pgts_data::text::listed(partial.arms.keys());
                    return Err(Error::Setting(format!(
                        "arm {} is never on offer; the log's arms are {arms}",
                        quoted(arm)
                    )));
                }
                Target::Always(arm) if side.as_logged > 0.0 => {
                    let events = counted(side.as_logged as usize, "event");
                    warnings.push(format!(
                        "arm {} is not on offer in {events}, where the policy does as the log did",
                        quoted(arm)
                    ));
                }
                Target::Model(model) => {
                    if let Some(warning) = about_training(model, &name, partial, side) {
                        warnings.push(warning);
                        obstacle = Some(format!("{name} may have been trained on these events"));
                    }
                    warnings.extend(side.missing_features.clone());
                    warnings.extend(
                        Known::of(&model.totals())
                            .iter()
                            .flat_map(|known| side.unknown.warnings(known, &name, partial.events)),
                    );
                }
                _ => {}
            }
        }
        Ok((warnings, obstacle))
    }
}

fn contrast(tally: &Tally, rewards: &Rewards) -> Contrast {
    Contrast {
        estimate: tally.snips(0, rewards),
        baseline: tally.snips(1, rewards),
        difference: tally.difference(rewards),
    }
}

/// An interval narrows with the root of the events. Its end towards 0 is the one that must clear it.
fn events_needed(difference: Rate, events: f64) -> Option<u64> {
    let Rate { value, low, high } = difference;
    let reach = if value > 0.0 {
        value - low
    } else {
        high - value
    };
    let needed = events * ((Z95 + Z80) / Z95 * reach / value).powi(2);
    let step = 10f64.powf((needed.log10().floor() - 1.0).max(0.0));
    (needed < MOST_EVENTS_NEEDED).then(|| ((needed / step).ceil() * step) as u64)
}

fn conclusion(result: &EvaluationResult, obstacle: Option<&str>, assumed: &str) -> String {
    let Contrast {
        estimate,
        baseline,
        difference,
    } = result.judged();
    let needed = result.events_needed.map_or_else(String::new, |events| {
        format!(
            " If that difference is real, about {} events in all would show it.",
            grouped(events as usize)
        )
    });
    let figures = result
        .rewards
        .compared(&result.noun(), [estimate, baseline], difference);
    let broken = broken_limits(&result.metrics);
    let names = [&result.policy, &result.against].map(String::as_str);
    result.verdict.in_words(
        names,
        obstacle,
        &format!("{figures}{broken}{needed}{assumed}"),
    )
}

fn about_size(partial: &PartialEvaluation, side: usize, name: &str) -> Option<String> {
    let (size, mean) = (
        partial.first.effective_size(side),
        partial.first.snips(side, &partial.rewards).value,
    );
    let is_modest = size < MODEST_EFFECTIVE_EVENTS && size < MODEST_SHARE * partial.events;
    (size < LEAST_EFFECTIVE_EVENTS || is_modest || partial.rewards.count_behind(mean, size) < LEAST_EFFECTIVE_REWARDS).then(|| {
        format!(
            "the effective sample is small: {} weigh as much as {} would, with a total reward of {}; the intervals for {name} are rough",
            counted(partial.events as usize, "event"),
            grouped(size.round() as usize),
            significant(if size > 0.0 { size * mean } else { 0.0 })
        )
    })
}

fn about_later_slots(partial: &PartialEvaluation, side: usize, name: &str) -> Option<String> {
    let (slot, mean) = partial.pages.unsupported(side)?;
    Some(format!(
        "in slot {slot} the importance weights average {}, not 1: {name} puts arms there that the log never does (no support), \
         or the propensities are wrong",
        significant(mean)
    ))
}

fn about_training(
    model: &Bandit,
    name: &str,
    partial: &PartialEvaluation,
    side: &Side,
) -> Option<String> {
    let (totals, in_training) = (model.totals(), side.in_training);
    let same = |a: f64, b: f64| (a - b).abs() <= 1e-9 * a.max(b);
    let is_this_log = totals.trials > 0.0
        && same(
            totals.trials,
            partial.arms.values().map(|counts| counts[1]).sum(),
        )
        && totals.arms.iter().all(|arm| {
            let logged = partial.arms.get(&arm.arm);
            logged.is_some_and(|&[_, trials, successes]| {
                same(trials, arm.trials) && same(successes, arm.successes)
            })
        });
    match totals.period {
        _ if is_this_log => Some(format!(
            "{name} was trained on these very events, so the estimates flatter it; evaluate it on later ones"
        )),
        Some((first, last)) if in_training > 0.0 => Some(format!(
            "{name} was trained on the period of {} ({} to {}); if it learnt them, the estimates flatter it; pass a later {}",
            counted(in_training as usize, "event"),
            spelt(first),
            spelt(last),
            partial.since
        )),
        _ if side.overlap.is_found() => Some(format!(
            "the log shows the same arms in the same contexts as {name} was taught, far more often than its propensities explain; \
             if the model learnt these events, the estimates flatter it; evaluate it on later ones"
        )),
        _ => None,
    }
}
