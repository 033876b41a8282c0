//! One visitor: all that is stored of them, and their erasure.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use pgts_wire::{Assignment, SentArm, SentFeatures};
use serde::Serialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::extract::Acting;
use super::refusal::{Answer, Refusal};
use crate::database::from_json;
use crate::error::{Result, ensure};
use crate::limits;
use crate::operations::{Holding, Operator};
use crate::store::accounts::Progress;
use crate::store::events::Event;
use crate::store::record::Texts;
use crate::time::seconds;

/// The visitor's id in the path.
#[derive(IntoParams)]
#[into_params(names("id"), parameter_in = Path)]
pub struct UnitId(
    /// Any of the visitor's ids.
    #[param(min_length = 1, max_length = 256)]
    String,
);

impl<S: Sync> FromRequestParts<S> for UnitId {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let id = super::extract::segment(parts, "id").await?;
        limits::check_id("a unit", &id)?;
        Ok(Self(id))
    }
}

#[derive(Serialize, ToSchema)]
pub struct StoredUnit {
    id: String,
    /// The visitor's other ids.
    aliases: Vec<String>,
    /// The latest 1,000 of each id in each bandit, oldest first.
    #[schema(inline)]
    decisions: Vec<UnitDecision>,
    #[schema(inline)]
    events: Vec<UnitEvent>,
}

#[derive(Serialize, ToSchema)]
struct UnitDecision {
    bandit: String,
    id: String,
    /// The id that it was made for.
    unit: Option<String>,
    time: f64,
    last_shown: f64,
    context: SentFeatures,
    /// The arm in each slot.
    arms: Vec<String>,
    /// The first rewarded slot's. It is null if none has come.
    reward: Option<f64>,
}

#[derive(Serialize, ToSchema)]
struct UnitEvent {
    bandit: String,
    id: String,
    unit: String,
    event: String,
    time: f64,
    metric: Option<String>,
    value: f64,
    /// As the bandit's `/events` counts it, such as `credited`.
    status: &'static str,
    /// The decision that it rewards.
    decision: Option<String>,
}

impl UnitDecision {
    fn new(bandit: &str, decision: Progress, texts: &Texts) -> Result<Self> {
        let assignment = texts.assignment.as_deref().map(from_json::<Assignment>);
        let shown: Vec<SentArm> = from_json(&texts.shown)?;
        Ok(Self {
            bandit: bandit.into(),
            unit: assignment.transpose()?.and_then(|found| found.unit),
            time: seconds(decision.time),
            last_shown: seconds(decision.last_shown.unwrap_or(decision.time)),
            context: from_json(&texts.context)?,
            arms: shown.into_iter().map(|arm| arm.id).collect(),
            reward: (decision.rewarded).then(|| decision.total.unwrap_or(decision.successes)),
            id: decision.id,
        })
    }
}

impl UnitEvent {
    fn new(bandit: &str, event: Event) -> Self {
        Self {
            bandit: bandit.into(),
            id: event.id,
            unit: event.unit,
            event: event.name,
            time: seconds(event.time),
            metric: event.metric,
            value: event.value,
            status: event.fate.name(),
            decision: event.decision,
        }
    }
}

/// Read what is stored of a visitor
#[utoipa::path(get, path = "/v1/units/{id}", tag = "visitors", params(UnitId),
    responses((status = OK, description = "It, in the bandits that the key may use", body = StoredUnit)))]
pub async fn get_unit(acting: Acting, UnitId(id): UnitId) -> Answer<Json<StoredUnit>> {
    let caller = acting.caller.clone();
    let read = move |operator: Operator| {
        let unit = operator.unit(&caller, &id)?;
        let is_known = unit.ids.len() > 1 || !unit.holdings.iter().all(Holding::is_empty);
        ensure!(is_known, NotFound, "nothing is stored of this unit");
        let mut found = StoredUnit {
            aliases: unit.ids.into_iter().filter(|other| *other != id).collect(),
            id,
            decisions: Vec::new(),
            events: Vec::new(),
        };
        for holding in unit
            .holdings
            .into_iter()
            .filter(|holding| !holding.is_empty())
        {
            let name = &holding.bandit.name;
            operator.note_reading(name, "unit", &json!({}));
            for (decision, texts) in holding.decisions {
                found
                    .decisions
                    .push(UnitDecision::new(name, decision, &texts)?);
            }
            let events = holding.events.into_iter();
            found
                .events
                .extend(events.map(|event| UnitEvent::new(name, event)));
        }
        Ok(found)
    };
    Ok(Json(acting.operate(read).await?))
}

#[derive(Serialize, ToSchema)]
pub struct Erasure {
    /// The visitor's ids, with the one that was given.
    ids: usize,
    decisions: usize,
    events: usize,
}

/// Erase a visitor, under all their ids
///
/// It answers once the log, the export, the lookups and a download are clean. It is safe to send again.
#[utoipa::path(delete, path = "/v1/units/{id}", tag = "visitors", params(UnitId),
    responses((status = OK, description = "What was erased, in the bandits that the key may use", body = Erasure)))]
pub async fn erase_unit(acting: Acting, UnitId(id): UnitId) -> Answer<Json<Erasure>> {
    let caller = acting.caller.clone();
    let [ids, decisions, events] = acting
        .operate(move |operator| operator.erase(&caller, &id))
        .await?;
    Ok(Json(Erasure {
        ids,
        decisions,
        events,
    }))
}
