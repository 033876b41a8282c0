//! Outcomes of choices that another system made.

use axum::Json;
use axum::extract::{Request, State};
use pgts::page;
use pgts::serving::FirstKinds;
use pgts_wire::ranking::{Probabilities, first_id, positive_amounts};
use pgts_wire::{Assignment, Event, EventArm, Measured, Outcomes, REWARD, SentArm, check_features};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::Shared;
use super::extract::{self, Name, Named};
use super::refusal::Answer;
use crate::error::{Error, Result, ensure};
use crate::offered::Offered;
use crate::pools::Served;
use crate::ranking::Place;
use crate::service::Service;
use crate::settings::Settings;
use crate::store::record::{EventReward, Extras, Offer, Record, fresh_id};
use crate::{limits, time};

/// An event may have fields of its logger's own, as in a log. But one that is a slip of the finger
/// away from these is refused, since what it holds would be lost in silence.
const GUARDED: [&str; 11] = [
    "context",
    "features",
    "ranking",
    "propensity",
    "probabilities",
    "trials",
    "successes",
    "weight",
    "reward_time",
    "scaled_from",
    "value",
];

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"events": [{"arm": "a", "context": {"device": "ios"}, "reward": 12, "trials": 1000}]})))]
pub struct Events<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<Event>, max_items = 10000)]
    events: Vec<&'a RawValue>,
}

fn read<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Result<T> {
    let mut misspelt = None;
    let notice = |path: serde_ignored::Path| {
        if let serde_ignored::Path::Map { key, .. } = path {
            let lower = key.to_lowercase();
            let is_near = |known: &&str| {
                *known != key
                    && lower.get(..1) == known.get(..1)
                    && lower.len() <= known.len() + 1
                    && strsim::osa_distance(&lower, known) <= 1
            };
            if let Some(known) = GUARDED.into_iter().find(is_near) {
                misspelt = Some(format!("unknown field `{key}`; is it `{known}`?"));
            }
        }
    };
    let source = || serde_json::Deserializer::from_str(json.get());
    match serde_ignored::deserialize(&mut source(), notice) {
        Ok(read) => misspelt.map_or(Ok(read), |cause| Err(Error::Invalid(cause))),
        // Keeping track of the path is slow, so only a second, failing pass does it.
        Err(_) => serde_path_to_error::deserialize(&mut source())
            .map_err(|cause| Error::Invalid(cause.to_string())),
    }
}

/// The arms on offer, or else as many of them as the event names.
fn arms(event: &Event) -> Result<Vec<SentArm>> {
    ensure!(
        event.described.is_none(),
        Invalid,
        "this line lacks its arms' features; export with `?standalone=true`"
    );
    if let Some(arms) = event.arms {
        ensure!(
            !event
                .features
                .is_some_and(|json| json.get().starts_with('{')),
            Invalid,
            "with `arms`, the shown arm's features belong in its entry there"
        );
        let arms: Vec<EventArm> =
            read(arms).map_err(|cause| Error::Invalid(format!("`arms`: {cause}")))?;
        return Ok(arms.into_iter().map(|arm| arm.0).collect());
    }
    let mut features = event.features.map(read).transpose()?;
    let shown = event.arm.as_ref().map(|arm| &arm.0);
    let ids: Vec<_> = match &event.probabilities {
        Some(Probabilities::ByArm(all)) => all.keys().collect(),
        _ => {
            ensure!(
                event.propensity.is_none()
                    && event.probabilities.is_none()
                    && event.ranking.is_none(),
                Invalid,
                "a `propensity` or a `ranking` needs `arms`, the list that the arm was chosen from"
            );
            vec![shown.ok_or_else(|| Error::Invalid("missing field `arm`".into()))?]
        }
    };
    let arm = |id| SentArm::new(id, features.take_if(|_| Some(id) == shown));
    Ok(ids.into_iter().map(arm).collect())
}

/// The event's rewards in the bandit's unit, times its weight.
fn rewards(
    event: &Event,
    outcomes: &Outcomes,
    settings: &Settings,
) -> Result<(EventReward, Extras)> {
    let Outcomes {
        trials,
        weight,
        rewarded,
        ..
    } = *outcomes;
    let most = pgts::limits::TRIALS;
    ensure!(
        trials * weight <= most,
        Invalid,
        "`trials` times `weight` must be at most {most:e}"
    );
    let mut extras = Extras {
        weight: Some(weight).filter(|weight| *weight != 1.0),
        is_untimed: event.time.is_none(),
        ..Extras::default()
    };
    let first = |(reward, successes)| -> Result<_> {
        Ok(EventReward {
            reward,
            trials: trials * weight,
            successes,
            arrived: time::past(event.reward_time.as_ref())?,
            slot: rewarded as i64,
        })
    };
    let values = &settings.model.values;
    if settings.has_metrics() {
        let mut goal = 0.0;
        for (place, slot) in outcomes.slots.iter().enumerate() {
            let Some(reward) = &slot.reward else { continue };
            let counts = event.successes.as_ref().filter(|_| place == rewarded);
            let all = Measured::all(reward, counts, trials, values)?;
            let sum = weight * Measured::goal(&all, values);
            match place == rewarded {
                true => goal = sum,
                false => extras
                    .slots
                    .push((place, settings.counted(sum, trials * weight, None))),
            }
            extras
                .metrics
                .extend(all.iter().map(|of| (place, of.scaled(weight))));
        }
        return Ok((first((goal, None))?, extras));
    }
    let number = |reward: &pgts::Reward| -> Result<f64> {
        (reward.iter().filter_map(|value| value.0))
            .try_for_each(|metric| values.outcome_of(metric).map(drop))?;
        Ok(reward.get(REWARD, values).unwrap_or_default())
    };
    let (reward, successes) = (
        number(&event.reward)?,
        event.successes.as_ref().map(number).transpose()?,
    );
    ensure!(
        settings.has_amounts() || successes.is_none_or(|count| count == reward),
        Invalid,
        "`successes` is for amounts; a rate's successes go in `reward`"
    );
    let earned = |mut reward: f64, successes: Option<f64>| -> Result<_> {
        if let Some([low, high]) = event.scaled_from {
            ensure!(
                (0.0..=trials).contains(&reward),
                Invalid,
                "with `scaled_from`, `reward` must be from 0 to {trials}"
            );
            reward = (low * trials + reward * (high - low)).min(high * trials);
        }
        settings.rules().check_total(reward, trials)?;
        let positives = || positive_amounts(reward, trials, successes.unwrap_or_default());
        let positives = settings.has_amounts().then(positives).transpose()?;
        if positives.is_some() {
            settings
                .rules()
                .check_total(reward * weight, trials * weight)?;
        }
        Ok((reward * weight, positives.map(|count| count * weight)))
    };
    for (place, slot) in outcomes.slots.iter().enumerate() {
        if let Some(reward) = slot.reward.as_ref().filter(|_| place != rewarded) {
            let (reward, positives) = earned(number(reward)?, None)?;
            extras
                .slots
                .push((place, settings.counted(reward, trials * weight, positives)));
        }
    }
    Ok((first(earned(reward, successes)?)?, extras))
}

fn record(
    json: &RawValue,
    service: &Service,
    bandit: &Served,
    kinds: &mut FirstKinds,
) -> Result<Record> {
    ensure!(
        json.get().starts_with('{'),
        Invalid,
        "an event must be an object"
    );
    let (mut event, settings) = (read::<Event>(json)?, &bandit.state.settings);
    let first = first_id(&event.ranking, &event.arm);
    let offered = match event.factors.filter(|_| page::options(first).is_some()) {
        Some(factors) => Offered::of(None, Some(read(factors)?), None)?,
        None => Offered::new(Some(arms(&event)?), bandit.catalog()?)?,
    };
    let arms = offered.around(first)?;
    let outcomes = event.outcomes(&arms)?;
    settings.rules().check_slots(outcomes.slots.len())?;
    let (reward, extras) = rewards(&event, &outcomes, settings)?;
    let (id, context) = (event.id.map_or_else(fresh_id, |id| id.0), event.context.0);
    limits::check_id("an id", &id)?;
    check_features(&context)?;
    let time = time::past(event.time.as_ref())?;
    let skew = kinds.check(Some(&bandit.pool()?.draws.pool), &context, &arms)?;
    let assignment = Assignment {
        group: event.group,
        holdout: event.holdout,
        unit: event.unit.and_then(pgts_wire::Label::visitor),
        baseline: event.baseline,
    };
    let places = outcomes
        .slots
        .into_iter()
        .map(|slot| Place::of(slot, &arms));
    let offer = Offer {
        ranking: places.collect(),
        option_probabilities: event.option_probabilities,
        distinct: event.distinct.map(|name| name.0),
        ..Offer::default()
    };
    let mut record = Record::new(id, &context, &offered, offer, &assignment.checked()?)?;
    (record.time, record.event, record.texts.extras) = (time, Some(reward), extras.to_json());
    service.sightings.skewed(bandit.state.id, skew);
    (service.sightings).offered(
        bandit.state.id,
        &offered.request,
        reward.trials.min(1e9) as i64,
    );
    Ok(record)
}

#[derive(Serialize, ToSchema)]
pub struct EventsReceipt {
    accepted: usize,
    /// Those whose ids were already stored.
    duplicates: usize,
}

/// Learn from choices that another system made
///
/// Either all are stored or none is. They wait for no window.
#[utoipa::path(post, path = "/v1/bandits/{name}/events", tag = "decisions", params(Name), request_body = Events,
    responses((status = OK, description = "How many were new", body = EventsReceipt)))]
pub async fn add_events(
    State(service): Shared,
    Named(bandit): Named,
    request: Request,
) -> Answer<Json<EventsReceipt>> {
    let (id, body) = (
        bandit.state.id,
        extract::json(request, limits::BODY_BYTES).await?,
    );
    let read = move |service: &Service| {
        let Events { events } = extract::parse(&body)?;
        limits::check_count("events", events.len(), limits::ITEMS)?;
        let (mut kinds, mut bytes) = (FirstKinds::default(), 0);
        let numbered = |(index, event): (usize, &RawValue)| {
            let record = record(event, service, &bandit, &mut kinds)
                .map_err(|cause| Error::Invalid(format!("events[{index}]: {cause}")))?;
            record.count_in(&mut bytes).map(|()| record)
        };
        events.into_iter().enumerate().map(numbered).collect()
    };
    let records: Vec<_> = service.blocking(read).await?;
    let count = records.len();
    let accepted = service
        .queue
        .insert(id, records)
        .await?
        .into_iter()
        .filter(|is_new| *is_new)
        .count();
    Ok(Json(EventsReceipt {
        accepted,
        duplicates: count - accepted,
    }))
}
