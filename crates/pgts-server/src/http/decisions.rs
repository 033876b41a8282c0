//! Decisions, and their rewards.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use pgts::page;
use pgts::{Arm, Group, OptionChances};
use pgts_wire::batch::LoggedReward;
use pgts_wire::{DecisionRequest, Reward};
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::Shared;
use super::extract::{self, Body, Id, Name, Named};
use super::refusal::Answer;
use crate::decide::{self as deciding, Decided, Question};
use crate::limits;
use crate::offered::Offered;
use crate::ranking::Place;
use crate::reward::{self, Status};
use crate::store::record::fresh_id;

#[derive(Serialize, ToSchema)]
struct Decision<'a> {
    id: &'a str,
    #[serde(flatten)]
    first: Slot<'a>,
    model_version: i64,
    /// `baseline` if the visitor is held out, and otherwise `bandit`.
    group: &'static str,
    /// Every slot, best first, if `k` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    ranking: Option<Vec<Slot<'a>>>,
    /// With `factors`, the option to show for each. `arm` is then one id for them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    options: Option<BTreeMap<String, String>>,
    /// With `factors`, the exact probability that each option had.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<HashMap<String, HashMap<String, f64>>>)]
    option_probabilities: Option<&'a OptionChances>,
    /// The ids in `arms` that were left out, because the catalog lacks them.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<&'a Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub struct Slot<'a> {
    /// The arm to show.
    arm: &'a str,
    /// Its payload, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<&'a serde_json::Value>,
    /// The exact probability that it had of getting this slot.
    propensity: f64,
    /// In a ranking, that probability given the slots above.
    #[serde(skip_serializing_if = "Option::is_none")]
    conditional: Option<f64>,
    /// Every arm's probability of getting this slot. A layout's pages are not listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<HashMap<String, f64>>)]
    probabilities: Option<ByArm<'a>>,
}

struct ByArm<'a>(&'a [Arm], &'a [f64]);

impl Serialize for ByArm<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(Arm::id).zip(self.1))
    }
}

impl<'a> Slot<'a> {
    pub fn new(arms: &'a [Arm], place: &'a Place) -> Self {
        Self {
            arm: &place.arm,
            payload: (arms.iter().find(|arm| arm.id() == place.arm)).and_then(Arm::payload),
            propensity: place.propensity.unwrap_or_default(),
            conditional: place.conditional,
            probabilities: (!place.probabilities.is_empty())
                .then_some(ByArm(arms, &place.probabilities)),
        }
    }
}

/// Choose what to show
///
/// The decision is stored before it is answered. An id sent again with the same body gets the
/// first answer, and with another body 409. Under `sticky`, a unit gets the decision that it keeps.
#[utoipa::path(post, path = "/v1/bandits/{name}/decisions", tag = "decisions", params(Name), request_body = DecisionRequest,
    responses((status = OK, description = "The decision", body = Decision)))]
pub async fn decide(
    State(service): Shared,
    Named(bandit): Named,
    Body(request): Body<DecisionRequest>,
) -> Answer<Response> {
    let has_own_id = request.id.is_some();
    let (catalog, mut baseline) = (bandit.catalog()?, request.baseline);
    let offered = Offered::in_stock(request.arms, request.factors, catalog)?;
    if let Some((_, catalog)) = catalog.filter(|_| offered.catalog.is_some()) {
        baseline.skip_missing(catalog, offered.arms());
    }
    let (skipped, is_full) = (
        offered.skipped.clone(),
        request.probabilities != Some(false),
    );
    let question = Question {
        id: request.id.unwrap_or_else(fresh_id),
        context: request.context.0,
        offered,
        k: request.k.unwrap_or(1),
        defer: request.defer.unwrap_or(false),
        unit: request.unit.and_then(pgts_wire::Label::visitor),
        baseline,
        distinct: request.distinct,
    };
    let answer = |id: &str, arms: &[Arm], Decided { offer, assignment }: &Decided| {
        let slot = |place| {
            let mut slot = Slot::new(arms, place);
            slot.probabilities.take_if(|_| !is_full);
            slot
        };
        Json(Decision {
            id,
            first: slot(&offer.ranking[0]),
            model_version: offer.model_version.unwrap_or_default(),
            group: assignment.group.unwrap_or(Group::Bandit).as_str(),
            ranking: request.k.map(|_| offer.ranking.iter().map(slot).collect()),
            options: page::options(&offer.ranking[0].arm).map(BTreeMap::from_iter),
            option_probabilities: offer.option_probabilities.as_ref().filter(|_| is_full),
            skipped: Some(&skipped).filter(|ids| !ids.is_empty()),
        })
        .into_response()
    };
    Ok(deciding::decide(&service, &bandit, question, has_own_id, answer).await?)
}

#[derive(Serialize, ToSchema)]
pub struct Receipt {
    status: Status,
}

/// Report a decision's reward
///
/// A decision that has none when its window closes is learnt as a reward of 0.
#[utoipa::path(post, path = "/v1/bandits/{name}/decisions/{id}/reward", tag = "decisions", params(Name, Id), request_body = Reward,
    responses((status = OK, description = "Whether it counts", body = Receipt)))]
pub async fn reward(
    State(service): Shared,
    Named(bandit): Named,
    Id(id): Id,
    request: Request,
) -> Answer<Json<Receipt>> {
    let sent = extract::parse::<Reward>(&extract::json(request, limits::BODY_BYTES).await?);
    let rewards = sent.and_then(|sent| {
        Ok(vec![reward::Reward::checked(
            LoggedReward::of(id, sent),
            false,
        )?])
    });
    Ok(Json(Receipt {
        status: service
            .queue
            .reward_if_valid(bandit.state.id, rewards)
            .await?[0],
    }))
}

/// Report that a deferred decision was shown
#[utoipa::path(post, path = "/v1/bandits/{name}/decisions/{id}/activate", tag = "decisions", params(Name, Id),
    responses((status = OK, description = "Whether it counts", body = Receipt)))]
pub async fn activate(
    State(service): Shared,
    Named(bandit): Named,
    Id(id): Id,
) -> Answer<Json<Receipt>> {
    Ok(Json(Receipt {
        status: service.queue.activate(bandit.state.id, vec![id]).await?[0],
    }))
}
