//! OpenFeature's remote evaluation protocol (OFREP): a bandit is a flag, and its arms are the variants.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use pgts::{Arm, Group};
use pgts_wire::{Label, SentFeatures};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Shared;
use super::extract::{self, Name, parse};
use super::refusal::{Answer, Refusal};
use crate::database::to_json;
use crate::decide::{self, Decided, Question};
use crate::error::Error;
use crate::limits;
use crate::offered::Offered;
use crate::service::Service;
use crate::store::record::fresh_id;

pub const ROUTE: &str = "/ofrep/v1/evaluate/flags/{name}";

#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"context": {"targetingKey": "u1", "device": "ios"}})))]
pub struct FlagRequest<'a> {
    /// `targetingKey` is the unit, and the rest is the context.
    #[serde(borrow, default)]
    #[schema(value_type = Option<Object>)]
    context: Option<std::collections::BTreeMap<String, &'a RawValue>>,
}

#[derive(Serialize, ToSchema)]
pub struct Flag {
    key: String,
    /// The arm's `payload`, or else its id.
    value: Value,
    /// The arm's id.
    variant: String,
    /// Always `SPLIT`.
    reason: &'static str,
    #[schema(inline)]
    metadata: FlagMetadata,
}

#[derive(Serialize, ToSchema)]
struct FlagMetadata {
    /// The decision's id.
    decision: String,
    propensity: f64,
    group: &'static str,
}

/// A refusal with one of the protocol's codes, or one for which it has none.
enum Failure {
    Coded(&'static str, Error),
    Plain(Refusal),
}

impl Failure {
    /// For a step that only a bad request fails with this code.
    fn of(code: &'static str) -> impl Fn(Error) -> Self {
        move |cause| match cause {
            Error::Invalid(_) | Error::NotFound(_) => Self::Coded(code, cause),
            _ => Self::Plain(cause.into()),
        }
    }
}

async fn flag(service: &Arc<Service>, key: &str, body: &[u8]) -> Result<Flag, Failure> {
    let bandit = service
        .bandit(key)
        .await
        .map_err(Failure::of("FLAG_NOT_FOUND"))?;
    let sent: FlagRequest = parse(body).map_err(Failure::of("PARSE_ERROR"))?;
    let (mut context, invalid) = (
        sent.context.unwrap_or_default(),
        Failure::of("INVALID_CONTEXT"),
    );
    let unit = context
        .remove("targetingKey")
        .map(|json| serde_json::from_str::<Option<Label>>(json.get()));
    let unit = unit
        .transpose()
        .map_err(|_| invalid(Error::Invalid("`targetingKey` must be a string".into())))?;
    let unit = unit.flatten().and_then(Label::visitor);
    if unit.is_none() && bandit.state.settings.needs_unit() {
        let cause = "the bandit is sticky or lists events, so the context needs a `targetingKey`";
        return Err(Failure::Coded(
            "TARGETING_KEY_MISSING",
            Error::Invalid(cause.into()),
        ));
    }
    let general = Failure::of("GENERAL");
    let lacking = || {
        Error::Invalid(format!(
            "the bandit has no catalog; PUT /v1/bandits/{key}/arms gives it one"
        ))
    };
    let catalog = bandit
        .catalog()
        .and_then(|catalog| catalog.ok_or_else(lacking))
        .map_err(general)?;
    let context: SentFeatures = parse(to_json(&context).as_bytes()).map_err(&invalid)?;
    let question = Question {
        id: fresh_id(),
        context: context.0,
        offered: Offered::whole(catalog),
        k: 1,
        defer: false,
        unit,
        baseline: Default::default(),
        distinct: None,
    };
    let answer = |id: &str, _: &[Arm], Decided { offer, assignment }: &Decided| {
        let place = &offer.ranking[0];
        // A kept decision gets today's payload.
        let payload = catalog.1.get(&place.arm).and_then(Arm::payload);
        Flag {
            key: key.into(),
            value: payload
                .cloned()
                .unwrap_or_else(|| place.arm.as_str().into()),
            variant: place.arm.clone(),
            reason: "SPLIT",
            metadata: FlagMetadata {
                decision: id.into(),
                propensity: place.propensity.unwrap_or_default(),
                group: assignment.group.unwrap_or(Group::Bandit).as_str(),
            },
        }
    };
    decide::decide(service, &bandit, question, false, answer)
        .await
        .map_err(invalid)
}

/// Evaluate a bandit as a feature flag
///
/// It is a decision among the catalog's arms, and counts as shown. A 400 or a 404 has the protocol's `errorCode` and `errorDetails`.
#[utoipa::path(post, path = "/ofrep/v1/evaluate/flags/{name}", tag = "visitors", params(Name), request_body = FlagRequest,
    responses((status = OK, description = "The arm", body = Flag)))]
pub async fn evaluate_flag(
    State(service): Shared,
    Name(key): Name,
    request: Request,
) -> Answer<Response> {
    let body = extract::json(request, limits::BODY_BYTES).await?;
    match flag(&service, &key, &body).await {
        Ok(flag) => Ok(Json(flag).into_response()),
        Err(Failure::Plain(refusal)) => Err(refusal),
        Err(Failure::Coded(code, cause)) => {
            let status = match cause {
                Error::NotFound(_) => StatusCode::NOT_FOUND,
                _ => StatusCode::BAD_REQUEST,
            };
            let (key, cause) = (crate::error::shortened(&key), cause.to_string());
            // `error` is the form that every other route has.
            let body = json!({"key": key, "errorCode": code, "errorDetails": cause, "error": {"code": code, "message": cause}});
            Ok((status, Json(body)).into_response())
        }
    }
}
