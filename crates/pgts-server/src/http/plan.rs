//! A dry run of a change of settings.

use axum::Json;
use serde_json::{Map, Value};

use super::extract::{Acting, Body, Name};
use super::refusal::Answer;
use crate::operations::Plan;
use crate::settings::Settings;

/// See what it would take to have exactly these settings
///
/// A setting that is left out is to have its default. Nothing is changed. `pgts apply` uses this.
#[utoipa::path(post, path = "/v1/bandits/{name}/plan", tag = "bandits", params(Name), request_body = Option<Settings>,
    responses((status = OK, description = "The difference", body = Plan)))]
pub async fn plan(
    acting: Acting,
    Name(name): Name,
    Body(settings): Body<Map<String, Value>>,
) -> Answer<Json<Plan>> {
    let planned = acting.operate(move |operator| operator.plan(&name, settings));
    Ok(Json(planned.await?))
}
