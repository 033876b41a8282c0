//! Rank, reward and activate, for one slot.

use std::collections::HashSet;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use pgts::Arm;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::features::{Objects, RankableAction, event_id, features};
use crate::decide::{Decided, Question, decide};
use crate::error::Result;
use crate::http::Shared;
use crate::http::extract::{self, Body, Id};
use crate::http::refusal::{Answer, Refusal};
use crate::limits;
use crate::offered::Offered;
use crate::operations::DEFAULT;
use crate::reward::{Part, Reward};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(examples(json!({"contextFeatures": [{"device": "ios"}], "actions": [{"id": "a", "features": [{"price": 3.5}]}]})))]
pub struct RankRequest {
    #[schema(value_type = Option<Vec<Object>>)]
    context_features: Objects,
    #[schema(min_items = 1)]
    actions: Vec<RankableAction>,
    excluded_actions: Option<Vec<String>>,
    #[schema(max_length = 256)]
    event_id: Option<String>,
    defer_activation: Option<bool>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RankResponse {
    /// The action to show, then the others by probability, then those that were excluded.
    ranking: Vec<RankedAction>,
    event_id: String,
    reward_action_id: String,
}

#[derive(Serialize, ToSchema)]
struct RankedAction {
    id: String,
    probability: f64,
}

/// Choose an action
#[utoipa::path(post, path = "/rank", tag = "personalizer", request_body = RankRequest,
    responses((status = CREATED, description = "The ranking", body = RankResponse)))]
pub async fn rank(
    State(service): Shared,
    Body(request): Body<RankRequest>,
) -> Answer<(StatusCode, Json<RankResponse>)> {
    let bandit = service.bandit(DEFAULT).await?;
    let barred: HashSet<String> = request.excluded_actions.into_iter().flatten().collect();
    let (excluded, offered): (Vec<_>, Vec<_>) = request
        .actions
        .into_iter()
        .partition(|action| barred.contains(&action.id));
    if offered.is_empty() {
        return Err(Refusal::invalid(
            "`actions` needs at least one action that is not excluded",
        ));
    }
    let arms = offered
        .into_iter()
        .map(|action| action.into_arm(&bandit))
        .collect::<Result<_>>()?;
    let question = Question {
        id: event_id(request.event_id),
        context: features(&bandit, [("FromUrl", request.context_features)]),
        offered: Offered::new(Some(arms), None)?,
        k: 1,
        defer: request.defer_activation.unwrap_or(false),
        unit: None,
        baseline: Default::default(),
        distinct: None,
    };
    let mut answer = decide(&service, &bandit, question, true, RankResponse::new).await?;
    answer
        .ranking
        .extend(excluded.into_iter().map(|action| RankedAction {
            id: action.id,
            probability: 0.0,
        }));
    Ok((StatusCode::CREATED, Json(answer)))
}

impl RankResponse {
    fn new(event_id: &str, arms: &[Arm], decided: &Decided) -> Self {
        let chosen = &decided.offer.ranking[0];
        let ranked = |(arm, &probability): (&Arm, &f64)| RankedAction {
            id: arm.id().into(),
            probability,
        };
        let mut ranking: Vec<_> = arms.iter().zip(&chosen.probabilities).map(ranked).collect();
        ranking.sort_by(|a, b| {
            (b.id == chosen.arm)
                .cmp(&(a.id == chosen.arm))
                .then(b.probability.total_cmp(&a.probability))
        });
        Self {
            ranking,
            event_id: event_id.into(),
            reward_action_id: chosen.arm.clone(),
        }
    }
}

#[derive(Deserialize, ToSchema)]
pub struct RewardRequest {
    /// Within the bandit's `reward_range`.
    value: f64,
}

/// Report an event's reward
#[utoipa::path(post, path = "/events/{id}/reward", tag = "personalizer", params(Id), request_body = RewardRequest,
    responses((status = NO_CONTENT, description = "Stored, unless it is late or a duplicate")))]
pub async fn reward_event(
    State(service): Shared,
    Id(id): Id,
    request: Request,
) -> Answer<StatusCode> {
    let bandit = service.bandit(DEFAULT).await?.state.id;
    let sent = extract::parse(&extract::json(request, limits::BODY_BYTES).await?);
    let rewards = sent.map(|RewardRequest { value }| {
        vec![Reward {
            decision: id,
            parts: Part::only(value),
            ..Reward::default()
        }]
    });
    service.queue.reward_if_valid(bandit, rewards).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Report that a deferred event was shown
#[utoipa::path(post, path = "/events/{id}/activate", tag = "personalizer", params(Id),
    responses((status = NO_CONTENT, description = "Stored, unless it is late or a duplicate")))]
pub async fn activate_event(State(service): Shared, Id(id): Id) -> Answer<StatusCode> {
    let bandit = service.bandit(DEFAULT).await?.state.id;
    service.queue.activate(bandit, vec![id]).await?;
    Ok(StatusCode::NO_CONTENT)
}
