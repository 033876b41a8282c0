//! Which arm of a test has won.

use axum::Json;
use axum::extract::{Request, State};
use pgts::serving::Evidence;
use pgts_wire::{Factors, SentArm, SentFeatures};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use super::extract::{self, Name, Named};
use super::refusal::Answer;
use crate::limits;
use crate::offered::Offered;
use crate::quota::ANALYSES;
use crate::service::Service;
use crate::store::evidence;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"arms": ["a", "b"]})))]
pub struct CompareRequest {
    /// Without this, the whole catalog.
    #[schema(min_items = 1, max_items = 1000)]
    arms: Option<Vec<SentArm>>,
    /// A layout, in place of `arms`.
    factors: Option<Factors>,
    /// The factor of the layout whose options are to be compared. They are the answer's `arms`.
    by: Option<String>,
    #[serde(default)]
    context: SentFeatures,
    /// Compare by this metric, or by its negative if less of it is better. Without this, by the goal.
    metric: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Comparison {
    /// The arm that is really better than each of the others, if one is known to be.
    winner: Option<String>,
    /// Whether little is left to gain by going on.
    can_stop: bool,
    /// In the order offered.
    arms: Vec<ComparedArm>,
    /// What the figures rest on: `randomised` decisions, `counts` within blocks of time, or the `model`.
    #[schema(value_type = String)]
    basis: pgts::Basis,
    /// Sentences on what limits the test, such as an arm that has not been shown.
    warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct ComparedArm {
    arm: String,
    /// Its rate or, for amounts, its chance of any reward.
    rate: f64,
    /// Its expected reward in the reward's own unit, times the arm's value and less its price, between the ends of its 95% interval.
    value: f64,
    value_low: f64,
    value_high: f64,
    /// The chance that no other arm is better.
    chance_best: f64,
    /// What keeping only this arm is expected to lose in each decision.
    expected_loss: f64,
    trials: f64,
}

/// Compare arms
///
/// It stores nothing. Without `context`, it is over all visitors.
#[utoipa::path(post, path = "/v1/bandits/{name}/compare", tag = "results", params(Name), request_body = CompareRequest,
    responses((status = OK, description = "The result so far", body = Comparison)))]
pub async fn compare(
    State(service): Shared,
    Named(bandit): Named,
    request: Request,
) -> Answer<Json<Comparison>> {
    let body = extract::json(request, limits::BODY_BYTES).await?;
    let compare = move |service: &Service| {
        // It waits for its turn as text, which takes far less memory.
        let sent: CompareRequest = extract::parse(&body)?;
        let (pool, context) = (bandit.pool()?, sent.context.0);
        pgts_wire::check_features(&context)?;
        let offered = Offered::of(sent.arms, sent.factors, bandit.catalog()?)?;
        let (mut request, model) = (offered.request.context(context), &pool.draws.pool);
        if let Some(factor) = &sent.by {
            request = model.best_pages(&request, factor)?;
        }
        limits::check_count(
            "arms to compare",
            request.arms().len(),
            pgts::limits::COMPARED_ARMS,
        )?;
        let read = |db: &mut _| evidence::read(db, bandit.state.id, Evidence::keys(&request));
        let evidence = Evidence::assemble(&request, &service.database.snapshot(read)?)?;
        let found = (pool.draws).compare(&request, &evidence, sent.metric.as_deref())?;
        let found = (sent.by.iter()).fold(found, |found, factor| found.by_factor(model, factor));
        let compared = |found: pgts::ComparedArm| ComparedArm {
            arm: found.arm,
            rate: found.rate,
            value: found.value,
            value_low: found.value_low,
            value_high: found.value_high,
            chance_best: found.chance_best,
            expected_loss: found.expected_loss,
            trials: found.trials,
        };
        Ok(Comparison {
            winner: found.winner,
            can_stop: found.can_stop,
            arms: found.arms.into_iter().map(compared).collect(),
            basis: found.basis,
            warnings: found.warnings,
        })
    };
    Ok(Json(service.blocking_in(&ANALYSES, compare).await?))
}
