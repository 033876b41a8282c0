//! Finding one decision again.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use pgts::{Arm, Features, Group, Request};
use pgts_wire::{SentArm, SentFeatures};
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use super::decisions::Slot;
use super::extract::{Id, Name, Named};
use super::refusal::Answer;
use crate::catalogs::Stored;
use crate::credits::Cell;
use crate::pools::Served;
use crate::quota::ANALYSES;
use crate::service::Service;
use crate::store::decisions::{self, Progress};
use crate::store::retractions::Retractions;
use crate::time::seconds;

#[derive(Serialize, ToSchema)]
struct StoredDecision<'a> {
    id: &'a str,
    /// In seconds since 1970.
    time: f64,
    #[schema(inline)]
    status: Stage,
    #[schema(value_type = SentFeatures)]
    context: &'a Features,
    /// With the features that they had then.
    #[schema(value_type = Vec<SentArm>)]
    arms: &'a [Arm],
    /// The arm in the first slot.
    arm: &'a str,
    propensity: Option<f64>,
    ranking: Vec<Slot<'a>>,
    /// For a layout's page, each factor's option.
    options: Vec<ShownOption>,
    model_version: Option<i64>,
    group: &'static str,
    unit: Option<&'a str>,
    /// In its own unit. It is null if none has come.
    reward: Option<f64>,
    rewarded_arm: Option<&'a str>,
    reward_time: Option<f64>,
    /// What each slot has earned, in each metric.
    earnings: Vec<Earning<'a>>,
    trials: f64,
    #[schema(inline)]
    choice: Choice<'a>,
    /// It is null if today's model cannot give one.
    explanation: Option<Explanation>,
}

#[derive(Serialize, ToSchema)]
struct ShownOption {
    factor: String,
    option: String,
    propensity: Option<f64>,
}

impl ShownOption {
    fn all(stored: &Stored) -> Vec<Self> {
        let chances = stored.offer.option_probabilities.as_ref();
        let shown = |(factor, option): (String, String)| Self {
            propensity: chances.and_then(|all| all.get(&factor, &option)),
            factor,
            option,
        };
        let options = pgts::page::options(&stored.offer.ranking[0].arm);
        options.into_iter().flatten().map(shown).collect()
    }
}

#[derive(Serialize, ToSchema)]
struct Earning<'a> {
    arm: &'a str,
    /// It is null for the plain reward.
    metric: Option<&'a str>,
    value: f64,
}

impl<'a> Earning<'a> {
    /// Events and the decisions of earlier releases have no credits, only a `reward` in one slot.
    fn all(stored: &'a Stored, progress: &'a Progress, reward: Option<f64>) -> Vec<Self> {
        let mut sums = progress.credits.sums();
        if sums.is_empty() {
            sums.extend(reward.map(|reward| ((progress.slot as usize, None), reward)));
            let others = stored.extras.slots.iter();
            sums.extend(others.map(|&(slot, (_, total))| ((slot, None), total)));
        }
        let earning = |((slot, metric), value): (Cell<'a>, f64)| {
            let arm = &stored.offer.ranking.get(slot)?.arm;
            Some(Self { arm, metric, value })
        };
        sums.into_iter().filter_map(earning).collect()
    }
}

/// How the first slot's arm came to be shown.
#[derive(Serialize, ToSchema)]
struct Choice<'a> {
    #[schema(inline)]
    by: Chooser,
    /// The probability that the bandit gave it then, leaving any holdout aside.
    chance: Option<f64>,
    /// The arm that the bandit was most likely to show, if that was another. It then explored.
    favourite: Option<&'a str>,
    favourite_chance: Option<f64>,
}

/// `other` is another system, or a client that had no model yet.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Chooser {
    Bandit,
    Holdout,
    Other,
}

impl<'a> Choice<'a> {
    fn of(stored: &'a Stored) -> Self {
        let first = &stored.offer.ranking[0];
        let by = match (stored.assignment.group, stored.offer.model_version) {
            (Some(Group::Baseline), _) => Chooser::Holdout,
            (_, Some(_)) => Chooser::Bandit,
            (_, None) => Chooser::Other,
        };
        let are_known = matches!(by, Chooser::Bandit)
            && !first.probabilities.is_empty()
            && stored.offer.factors.is_none();
        let chances = stored.own_chances().filter(|_| are_known);
        let arms = || {
            stored
                .arms
                .iter()
                .map(Arm::id)
                .zip(chances.iter().flatten().copied())
        };
        let chance = arms()
            .find(|(arm, _)| *arm == first.arm)
            .map(|(_, chance)| chance);
        // Taking the holdout out leaves rounding errors between equal chances.
        let (favourite, favourite_chance) = arms()
            .filter(|(_, other)| Some(other - 1e-9) > chance)
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .unzip();
        Self {
            by,
            chance,
            favourite,
            favourite_chance,
        }
    }
}

/// Why today's model puts the first slot's arm ahead of the best other one, or behind it. Leads are
/// in log odds or, for amounts and arms with values, logs of the ratio of expected rewards.
#[derive(Serialize, ToSchema)]
struct Explanation {
    runner_up: Option<String>,
    /// `base` plus all the contributions.
    lead: f64,
    /// The lead for a typical visitor, if the two arms had the same features.
    base: f64,
    contributions: Vec<Contribution>,
}

#[derive(Serialize, ToSchema)]
struct Contribution {
    feature: String,
    /// Whether it describes the context. Otherwise the two arms differ in it.
    of_context: bool,
    lead: f64,
}

impl Explanation {
    fn of(bandit: &Served, stored: &Stored) -> Option<Self> {
        let pool = bandit.pool().ok()?;
        let request = Request::new(stored.arms.clone()).context(stored.context.clone());
        let found = pool
            .draws
            .explain_arm(&request, &stored.offer.ranking[0].arm)
            .ok()?;
        let part = |part: pgts::Contribution| Contribution {
            feature: part.feature,
            of_context: part.of_context,
            lead: part.lead,
        };
        Some(Self {
            runner_up: found.runner_up,
            lead: found.lead,
            base: found.base,
            contributions: found.contributions.into_iter().map(part).collect(),
        })
    }
}

/// `waiting` has an open window, `closed` waits for the learner, and `not_shown` was deferred and
/// never activated.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Waiting,
    Closed,
    Learned,
    NotShown,
    Retracted,
}

/// Look up a decision or an event, and explain it
#[utoipa::path(get, path = "/v1/bandits/{name}/decisions/{id}", tag = "decisions", params(Name, Id),
    responses((status = OK, description = "It, and what has become of it", body = StoredDecision)))]
pub async fn get_decision(
    State(service): Shared,
    Named(bandit): Named,
    Id(id): Id,
) -> Answer<Response> {
    let look_up = move |service: &Service| {
        let (database, state) = (&service.database, &bandit.state);
        let (found, retractions) = database.read(|db| {
            Ok((
                decisions::texts(db, state.id, &id)?.zip(decisions::progress(db, state.id, &id)?),
                Retractions::of(db, state.id)?,
            ))
        })?;
        let (texts, progress) = found.ok_or_else(|| decisions::unknown(&id))?;
        let stored = service.catalogs.read(database, state.id, &texts)?;
        let Progress {
            time,
            rewarded,
            trials,
            ..
        } = progress;
        let ranking = &stored.offer.ranking;
        let unscaled = state.settings.unscaled(progress.successes, trials);
        let reward = rewarded.then(|| progress.total.unwrap_or(unscaled));
        let answer = StoredDecision {
            id: &id,
            time: seconds(time),
            status: match progress.number {
                _ if retractions.contain(time) => Stage::Retracted,
                None => Stage::Waiting,
                Some(_) if !progress.active => Stage::NotShown,
                Some(number) if number > state.number => Stage::Closed,
                Some(_) => Stage::Learned,
            },
            context: &stored.context,
            arms: &stored.arms,
            arm: &ranking[0].arm,
            propensity: ranking[0].propensity,
            ranking: ranking
                .iter()
                .filter(|place| place.propensity.is_some())
                .map(|place| Slot::new(&stored.arms, place))
                .collect(),
            options: ShownOption::all(&stored),
            model_version: stored.offer.model_version,
            group: stored.assignment.group.unwrap_or(Group::Bandit).as_str(),
            unit: stored.assignment.unit.as_deref(),
            reward,
            earnings: Earning::all(&stored, &progress, reward),
            rewarded_arm: ranking
                .get(progress.slot as usize)
                .filter(|_| rewarded)
                .map(|place| &*place.arm),
            reward_time: progress.arrived.map(seconds),
            trials,
            choice: Choice::of(&stored),
            explanation: Explanation::of(&bandit, &stored),
        };
        Ok(Json(answer).into_response())
    };
    Ok(service.blocking_in(&ANALYSES, look_up).await?)
}
