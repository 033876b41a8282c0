//! One pass over a log, from its events to the sums.

use foldhash::HashSet;
use pgts::serving::{Recall, Snapshot};
use pgts_data::logs::{Event, Log};
use pgts_data::skew::Known;
use pgts_data::{Hint, hinted};

use super::partial::PartialEvaluation;
use super::reward_model::{Predicted, RewardModel, Splitter};
use super::setup::Evaluation;
use super::target::{Action, Policy, Target};
use crate::rewards::{Part, parts, price};
use crate::support::never_shown;
use crate::tally::Terms;
use crate::{Error, Result};

/// A policy, with what is known of it if it is a model.
struct Contender<'a> {
    policy: Policy<'a>,
    known: Option<Known>,
    trained: Option<(f64, f64)>,
    /// What it was taught, where times cannot show whether that was this log.
    recall: Option<Recall>,
}

struct Pass<'a> {
    log: &'a Log,
    contenders: [Contender<'a>; 2],
    model: RewardModel,
    /// The model whose predictions are scored.
    scored: Option<RewardModel>,
    is_direct: bool,
    both_rank: bool,
    never_shown: HashSet<&'a str>,
    splitter: Splitter,
    partial: PartialEvaluation,
}

impl<'a> Evaluation<'a> {
    /// Reads one part of a log. Merge the parts, and give the whole to [`finish`](Self::finish).
    ///
    /// For a trained model, the result does not depend on how the log was split. For any other
    /// policy, the doubly robust estimate does a little, as each part learns its own reward model.
    pub fn partial(
        &self,
        log: &Log,
        progress: impl Fn(f64) -> bool + Sync,
    ) -> Result<PartialEvaluation> {
        if log.survey.least_ratio.is_none() && !self.is_direct {
            return Err(log.error(hinted!(
                "the log has no propensities, so no estimate for another policy can be trusted. If a column holds the shown \
                 arm's probability, name it with {}. If the arms were chosen uniformly at random, pass {}. For a model's guess, \
                 pass {}. `pgts train` can still learn a model from this log; serve that with a floor, and its own log will \
                 have propensities",
                Hint::option("propensity"),
                Hint::switch("assume_uniform"),
                Hint::switch("direct"),
            )));
        }
        let scoring = log.options().scoring()?;
        let mut partial = PartialEvaluation::new(log, &scoring);
        let mut contender = |side: usize, target: Target<'a>| -> Result<_> {
            let policy = Policy::new(target, log, &|_| progress(0.0))?;
            let model = if let Target::Model(model) = target {
                Some(model)
            } else {
                None
            };
            partial.sides[side].reads_probabilities = matches!(policy, Policy::Probabilities(..));
            partial.sides[side].missing_features =
                model.and_then(|model| log.missing_features(model));
            if self.is_direct && partial.sides[side].reads_probabilities {
                return Err(Error::Setting(
                    "a direct estimate needs a rule's choices, and not its probabilities".into(),
                ));
            }
            let trained = model.and_then(|model| model.totals().period);
            let is_blind = trained.is_none() || partial.is_untimed;
            Ok(Contender {
                policy,
                recall: model.filter(|_| is_blind).map(Recall::of),
                known: model.and_then(|model| Known::of(&model.totals())),
                trained,
            })
        };
        let contenders = [contender(0, self.target)?, contender(1, self.against)?];
        let goal = |settings: &pgts::Settings| (settings.outcome, settings.metrics, settings.goal);
        let scored = match self.target {
            Target::Model(model)
                if model.totals().trials > 0.0 && goal(&model.settings()) == goal(&scoring) =>
            {
                Some(model)
            }
            _ => None,
        };
        // A model chooses the arms that it overrates, so its own means would flatter it.
        let (model, done) = match scored.filter(|_| !self.is_direct) {
            Some(model) => (RewardModel::given(model), 0.0),
            None => (
                RewardModel::fit(log, self.seed, &|share| progress(share / 2.0))?,
                0.5,
            ),
        };
        let mut pass = Pass {
            log,
            contenders,
            model,
            scored: scored
                .filter(|model| Snapshot::of(model).pool.is_plain())
                .map(RewardModel::given),
            is_direct: self.is_direct,
            both_rank: self.target.ranks() && self.against.ranks(),
            never_shown: never_shown(&log.survey),
            splitter: Splitter::new(self.seed),
            partial,
        };
        log.each(
            &|share| progress(done + share * (1.0 - done)),
            |event, origin| pass.add(&event).map_err(|cause| origin.error(cause)),
        )?;
        Ok(pass.partial)
    }
}

impl Pass<'_> {
    fn add(&mut self, event: &Event) -> Result<(), String> {
        let halves = self.splitter.split(parts(event, &event.shown));
        if event.shown.propensity.is_none() && self.partial.has_propensities {
            self.partial.left_out += event.trials;
            return Ok(());
        }
        if self.is_direct && event.layout.is_some() {
            return Err("a direct estimate needs a list of arms, and this is a layout".into());
        }
        let [own, rival] = &self.contenders;
        let actions = [own.policy.act(event)?, rival.policy.act(event)?];
        let ratios = actions
            .each_ref()
            .map(|action| action.ratio(event, 0).unwrap_or(0.0));
        let maturity = self.log.maturity(event);
        self.partial.events += event.trials;
        self.partial.rewards.add(event);
        self.add_checks(event, &actions, ratios);

        let asked = if self.is_direct {
            &actions[..]
        } else {
            &actions[..1]
        };
        let is_needed = |arm| {
            asked
                .iter()
                .any(|action| action.probabilities().get(arm) > Some(&0.0))
        };
        let mut chance = 0.0;
        for (half, Part { reward, count }) in halves {
            let reward = reward - price(event, &event.shown, maturity);
            let predicted = self
                .model
                .predict(event, half, is_needed)
                .map_err(|cause| cause.to_string())?;
            let modelled = actions
                .each_ref()
                .map(|action| modelled(action, &predicted, event).map(|mean| maturity * mean));
            let robust = modelled[0][0] + ratios[0] * (reward - modelled[0][1]);
            let terms = Terms {
                robust,
                ..Terms::new(maturity, reward, ratios)
            };
            self.partial
                .first
                .add(terms, event.weight, count, event.unit.as_deref());
            for (side, [expected, _]) in self.partial.sides.iter_mut().zip(modelled) {
                side.direct += event.weight * count * expected;
            }
            chance = predicted.chance;
        }
        if let Some(scored) = &self.scored {
            if self.is_direct {
                chance = scored
                    .predict(event, 0, |_| false)
                    .map_err(|cause| cause.to_string())?
                    .chance;
            }
            let successes = if self.partial.rewards.are_amounts {
                event.shown.successes
            } else {
                event.shown.reward
            };
            self.partial.prediction.add(
                maturity * chance,
                event.weight * successes,
                event.weight * event.trials,
            );
        }
        self.partial.options.add(event, maturity);
        self.partial.repeats.add(event);
        let slots = if self.both_rank {
            1 + event.later.len()
        } else {
            1
        };
        let of_slots = |ratio: fn(&Action, &Event, usize) -> Option<f64>| -> Option<Vec<_>> {
            (0..slots)
                .map(|slot| {
                    Some([
                        ratio(&actions[0], event, slot)?,
                        ratio(&actions[1], event, slot)?,
                    ])
                })
                .collect()
        };
        if let Some(ratios) = of_slots(Action::ratio) {
            self.partial.pages.add(event, &ratios, maturity);
        } else {
            self.partial
                .pages
                .metrics
                .add(event, &[ratios], maturity, 1.0);
        }
        if let Some(ratios) = of_slots(Action::chained_ratio).filter(|_| self.partial.has_rankings)
        {
            self.partial.chained.add(event, &ratios, maturity);
        }
        Ok(())
    }

    fn add_checks(&mut self, event: &Event, actions: &[Action; 2], ratios: [f64; 2]) {
        for (at, side) in self.partial.sides.iter_mut().enumerate() {
            let (contender, probabilities) = (&self.contenders[at], actions[at].probabilities());
            side.support.add(
                event,
                ratios[at],
                probabilities.iter().copied(),
                &self.never_shown,
            );
            if let Some(known) = &contender.known {
                side.unknown.add(known, event);
            }
            if contender
                .trained
                .zip(event.time)
                .is_some_and(|((first, last), time)| (first..=last).contains(&time))
            {
                side.in_training += event.trials;
            }
            if let Some(recall) = contender.recall.as_ref().filter(|_| !event.arm().is_page()) {
                side.overlap.add(recall, event);
            }
            if matches!(actions[at], Action::AsLogged) {
                side.as_logged += event.trials;
            }
        }
    }
}

/// The model's mean under a policy, and for the shown arm. A policy that is known only by the shown
/// arm's probability has no such mean, so its model is 0, which leaves plain weighting.
fn modelled(action: &Action, predicted: &Predicted, event: &Event) -> [f64; 2] {
    let shown = predicted.means[event.shown.arm];
    match action {
        Action::Slots(slots, _) => [
            slots[0]
                .iter()
                .zip(&predicted.means)
                .map(|(probability, mean)| probability * mean)
                .sum(),
            shown,
        ],
        Action::AsLogged => [shown; 2],
        Action::Shown(_) => [0.0; 2],
    }
}
