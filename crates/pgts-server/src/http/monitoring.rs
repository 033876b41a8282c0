//! What operators watch: health, metrics and the dashboard's figures.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::extract::{Acting, Name, Named, Options};
use super::refusal::{Answer, Refusal};
use crate::insight::{Insight, insight};
use crate::quota::ANALYSES;
use crate::settings::Period;
use crate::{limits, outcomes};

#[derive(Serialize, ToSchema)]
pub struct Health {
    /// Always `ok`.
    status: &'static str,
}

/// Check that this replica can serve
///
/// It gives 503 once the database has been out of reach for five seconds.
#[utoipa::path(get, path = "/healthz", tag = "monitoring", responses((status = OK, description = "It can", body = Health)))]
pub async fn health(State(service): Shared) -> Answer<Json<Health>> {
    match service.pools.are_fresh() {
        true => Ok(Json(Health { status: "ok" })),
        false => Err(Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the database is out of reach",
        )),
    }
}

/// Read the Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "monitoring",
    responses((status = OK, description = "OpenMetrics text", content_type = "application/openmetrics-text")))]
pub async fn metrics(Acting { service, caller }: Acting) -> impl IntoResponse {
    outcomes::refresh(&service).await;
    let mut bandits = service.pools.all();
    bandits.retain(|bandit| caller.may_use(&bandit.state.name));
    (
        [(
            CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        service.metrics.text(&service, &bandits),
    )
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct InsightOptions {
    /// How far back the traffic goes. Without this, `24h`.
    period: Option<String>,
    /// Text that the arms' ids must hold, whatever its case and accents.
    search: Option<String>,
    /// How many arms to list. Without this, 100.
    #[param(maximum = 10000)]
    arms: Option<usize>,
}

/// Read what the dashboard shows
#[utoipa::path(get, path = "/v1/bandits/{name}/insight", tag = "monitoring", params(Name, InsightOptions),
    responses((status = OK, description = "Traffic, arms and gain", body = Insight)))]
pub async fn get_insight(
    State(service): Shared,
    Named(bandit): Named,
    Options(options): Options<InsightOptions>,
) -> Answer<Json<Insight>> {
    let period = Period::parse(options.period.as_deref().unwrap_or("24h"))?.micros();
    let (search, arms) = (
        options.search.unwrap_or_default(),
        options.arms.unwrap_or(100),
    );
    limits::check_count("arms", arms, limits::ARMS)?;
    Ok(Json(
        service
            .blocking_in(&ANALYSES, move |service| {
                insight(service, &bandit, period, &search, arms)
            })
            .await?,
    ))
}
