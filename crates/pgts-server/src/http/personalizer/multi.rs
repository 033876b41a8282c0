//! Pages of several slots. Each slot has its own features, exclusions and reward, so each is a
//! decision of its own, among the actions that the slots before it have left.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use pgts::Features;
use pgts_wire::SentArm;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::features::{Objects, RankableAction, event_id, features};
use super::matching::{Choices, spare};
use crate::decide::{Question, find, taken};
use crate::error::{Error, Result, ensure};
use crate::http::Shared;
use crate::http::extract::{Body, Id};
use crate::http::refusal::Answer;
use crate::offered::Offered;
use crate::operations::DEFAULT;
use crate::pools::Served;
use crate::reward::{Part, Reward};
use crate::service::Service;
use crate::store::decisions;
use crate::store::record::Record;
use crate::{crypto, limits};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(examples(json!({"actions": [{"id": "a", "features": []}, {"id": "b", "features": []}], "slots": [{"id": "top", "baselineAction": "a"}]})))]
pub struct MultiSlotRankRequest {
    #[schema(value_type = Option<Vec<Object>>)]
    context_features: Objects,
    #[schema(min_items = 1)]
    actions: Vec<RankableAction>,
    #[schema(min_items = 1, max_items = 100)]
    slots: Vec<SlotRequest>,
    #[schema(max_length = 256)]
    event_id: Option<String>,
    defer_activation: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SlotRequest {
    id: String,
    #[schema(value_type = Option<Vec<Object>>)]
    features: Objects,
    excluded_actions: Option<HashSet<String>>,
    /// What the held-out group gets in this slot.
    baseline_action: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MultiSlotRankResponse {
    event_id: String,
    slots: Vec<SlotResponse>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SlotResponse {
    id: String,
    reward_action_id: String,
}

/// The first slot's decision has the event's own id.
fn decision_id(event: &str, slot: usize) -> String {
    match slot {
        0 => event.into(),
        _ if event.len() + 8 > limits::ID_CHARACTERS => {
            format!("{:x}#slot{slot}", crypto::number(event))
        }
        _ => format!("{event}#slot{slot}"),
    }
}

struct Page {
    event: String,
    actions: Vec<SentArm>,
    slots: Vec<SlotRequest>,
    contexts: Vec<Features>,
    choices: Vec<Choices>,
    defer: bool,
}

impl Page {
    fn new(request: MultiSlotRankRequest, bandit: &Served) -> Result<Self> {
        let (event, slots) = (event_id(request.event_id), request.slots);
        limits::check_id("an id", &event)?;
        ensure!(
            !slots.is_empty(),
            Invalid,
            "`slots` needs at least one slot"
        );
        limits::check_count("slots", slots.len(), pgts::limits::SLOTS)?;
        limits::check_count(
            "actions in all slots",
            slots.len() * request.actions.len(),
            limits::ARMS,
        )?;
        let actions = request
            .actions
            .into_iter()
            .map(|action| action.into_arm(bandit))
            .collect::<Result<Vec<_>>>()?;
        let (mut ids, mut baselines) = (HashSet::new(), HashSet::new());
        let (mut contexts, mut choices) = (Vec::new(), Vec::new());
        for slot in &slots {
            let (id, excluded) = (&slot.id, slot.excluded_actions.as_ref());
            ensure!(ids.insert(id), Invalid, "slot {id:?} is listed twice");
            let allows = |action: &SentArm| excluded.is_none_or(|ids| !ids.contains(&action.id));
            let baseline = actions
                .iter()
                .position(|action| action.id == slot.baseline_action && allows(action))
                .filter(|baseline| baselines.insert(*baseline));
            let unfit = || {
                Error::Invalid(format!(
                    "the baselineAction of slot {id:?} must be among `actions`, not excluded, and no other slot's"
                ))
            };
            choices.push(Choices {
                allows: actions.iter().map(allows).collect(),
                baseline: baseline.ok_or_else(unfit)?,
            });
            let namespaces = [
                ("FromUrl", request.context_features.clone()),
                ("slot", slot.features.clone()),
            ];
            contexts.push(features(bandit, namespaces).with("slot^id", id.as_str()));
        }
        Ok(Self {
            event,
            actions,
            slots,
            contexts,
            choices,
            defer: request.defer_activation.unwrap_or(false),
        })
    }

    fn question(&self, index: usize, shown: &[String]) -> Result<Question> {
        let shown: HashSet<_> = shown.iter().collect();
        let is_free = self
            .actions
            .iter()
            .map(|action| !shown.contains(&action.id));
        let is_spare = spare(&self.choices[index + 1..], &is_free.collect::<Vec<_>>());
        let Choices { allows, baseline } = &self.choices[index];
        let is_open = |action: &usize| allows[*action] && is_spare[*action];
        let arms = (0..self.actions.len()).filter(is_open);
        Ok(Question {
            id: decision_id(&self.event, index),
            context: self.contexts[index].clone(),
            baseline: pgts_wire::Baseline(Vec::from_iter(
                is_open(baseline).then(|| self.actions[*baseline].id.clone()),
            )),
            distinct: None,
            offered: Offered::new(
                Some(arms.map(|at| self.actions[at].clone()).collect()),
                None,
            )?,
            k: 1,
            defer: self.defer,
            unit: Some(self.event.clone()),
        })
    }

    /// The action for each slot, and the decisions to store. The whole page is in one group.
    fn decide(&self, service: &Service, bandit: &Served) -> Result<(Vec<String>, Vec<Record>)> {
        let (mut shown, mut records, mut first, mut bytes) = (Vec::new(), Vec::new(), None, 0);
        // The chance that the page is held out, given the slots so far.
        let mut held_out = bandit.state.settings.server.holdout;
        for index in 0..self.slots.len() {
            let question = self.question(index, &shown)?;
            let mut decided =
                question.decide(service, bandit, if index == 0 { held_out } else { 0.0 })?;
            match &first {
                None => {
                    decided.offer.slots = self.slots.iter().map(|slot| slot.id.clone()).collect()
                }
                Some(first) => decided.follow(&question, first, held_out),
            }
            first.get_or_insert_with(|| decided.assignment.clone());
            let place = &decided.offer.ranking[0];
            held_out = match question.baseline.first() == Some(&place.arm) {
                true => (held_out / place.propensity.unwrap_or(1.0)).min(1.0),
                false => 0.0,
            };
            shown.push(place.arm.clone());
            let record = question.record(&decided)?;
            record.count_in(&mut bytes)?;
            records.push(record);
        }
        Ok((shown, records))
    }

    /// What this event was first answered with, if it has been.
    async fn first_answer(
        &self,
        service: &Arc<Service>,
        bandit: i64,
    ) -> Result<Option<Vec<String>>> {
        let mut shown = Vec::new();
        for index in 0..self.slots.len() {
            let question = self.question(index, &shown)?;
            let Some(first) = find(service, bandit, question.id.clone()).await? else {
                return if index == 0 {
                    Ok(None)
                } else {
                    Err(taken(&self.event))
                };
            };
            let has_same_slots = index > 0 || first.offer.slots.len() == self.slots.len();
            ensure!(
                has_same_slots && question.is_same_as(&first),
                Conflict,
                "{}",
                taken(&self.event)
            );
            shown.push(first.offer.ranking[0].arm.clone());
        }
        Ok(Some(shown))
    }
}

/// Choose an action for each slot
#[utoipa::path(post, path = "/multislot/rank", tag = "personalizer", request_body = MultiSlotRankRequest,
    responses((status = CREATED, description = "Each slot's action", body = MultiSlotRankResponse)))]
pub async fn rank_slots(
    State(service): Shared,
    Body(request): Body<MultiSlotRankRequest>,
) -> Answer<(StatusCode, Json<MultiSlotRankResponse>)> {
    let bandit = service.bandit(DEFAULT).await?;
    let (page, id) = (Page::new(request, &bandit)?, bandit.state.id);
    let shown = match page.first_answer(&service, id).await? {
        Some(shown) => shown,
        None => {
            let (shown, records) = page.decide(&service, &bandit)?;
            match service.queue.insert(id, records).await?.contains(&false) {
                true => page
                    .first_answer(&service, id)
                    .await?
                    .ok_or_else(|| taken(&page.event))?,
                false => shown,
            }
        }
    };
    let slots = page
        .slots
        .into_iter()
        .zip(shown)
        .map(|(slot, action)| SlotResponse {
            id: slot.id,
            reward_action_id: action,
        });
    Ok((
        StatusCode::CREATED,
        Json(MultiSlotRankResponse {
            event_id: page.event,
            slots: slots.collect(),
        }),
    ))
}

async fn slots_of(service: &Arc<Service>, bandit: i64, event: &str) -> Result<Vec<String>> {
    let slots = find(service, bandit, event.into())
        .await?
        .ok_or_else(|| decisions::unknown(event))?
        .offer
        .slots;
    ensure!(
        !slots.is_empty(),
        Invalid,
        "event {event:?} has no slots; use the routes without `multislot`"
    );
    Ok(slots)
}

#[derive(Deserialize, ToSchema)]
pub struct MultiSlotRewardRequest {
    #[schema(max_items = 100)]
    reward: Vec<SlotReward>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SlotReward {
    slot_id: String,
    value: f64,
}

/// Report the rewards of an event's slots
#[utoipa::path(post, path = "/multislot/events/{id}/reward", tag = "personalizer", params(Id), request_body = MultiSlotRewardRequest,
    responses((status = NO_CONTENT, description = "Stored, unless they are late or duplicates")))]
pub async fn reward_slots(
    State(service): Shared,
    Id(event): Id,
    Body(request): Body<MultiSlotRewardRequest>,
) -> Answer<StatusCode> {
    limits::check_count("rewards", request.reward.len(), pgts::limits::SLOTS)?;
    let bandit = service.bandit(DEFAULT).await?;
    let (id, settings) = (bandit.state.id, &bandit.state.settings);
    let checked = slots_of(&service, id, &event).await.and_then(|slots| {
        let reward = |SlotReward { slot_id, value }| {
            let unknown = || Error::Invalid(format!("event {event:?} has no slot {slot_id:?}"));
            let index = slots
                .iter()
                .position(|slot| *slot == slot_id)
                .ok_or_else(unknown)?;
            let reward = Reward {
                decision: decision_id(&event, index),
                parts: Part::only(value),
                ..Reward::default()
            };
            settings.rules().check_reward(None, value)?;
            Ok(reward)
        };
        request.reward.into_iter().map(reward).collect()
    });
    service.queue.reward_if_valid(id, checked).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Report that a deferred event's slots were shown
#[utoipa::path(post, path = "/multislot/events/{id}/activate", tag = "personalizer", params(Id),
    responses((status = NO_CONTENT, description = "Stored, unless it is late or a duplicate")))]
pub async fn activate_slots(State(service): Shared, Id(event): Id) -> Answer<StatusCode> {
    let bandit = service.bandit(DEFAULT).await?.state.id;
    let count = slots_of(&service, bandit, &event).await?.len();
    service
        .queue
        .activate(
            bandit,
            (0..count).map(|index| decision_id(&event, index)).collect(),
        )
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
