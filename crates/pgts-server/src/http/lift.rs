//! Whether the bandit beats the baseline.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::Shared;
use super::extract::{Name, Named, Options};
use super::refusal::Answer;
use crate::error::Error;
use crate::lift::{self, Lift};
use crate::quota::ANALYSES;
use crate::service::Service;
use crate::settings::Period;
use crate::store::{bandits, lifts};
use crate::time::{self, Time, exact};

/// How long a reader waits for the count to reach the end of the log.
const COUNTING: Duration = Duration::from_secs(2);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LiftOptions {
    /// The first time to include: seconds since 1970, or such as `2026-03-01T12:00:00Z`.
    since: Option<String>,
    /// The first time to leave out.
    until: Option<String>,
    /// In place of `since`: how far to go back from `until` or from now, such as `7d`.
    period: Option<String>,
}

/// Read whether the bandit beats the baseline
///
/// It compares the two groups of a holdout, over the decisions of a period or of all time. The
/// interval holds however often it is read.
#[utoipa::path(get, path = "/v1/bandits/{name}/lift", tag = "results", params(Name, LiftOptions), responses((status = OK, description = "The lift", body = Lift)))]
pub async fn get_lift(
    State(service): Shared,
    Named(bandit): Named,
    Options(options): Options<LiftOptions>,
) -> Answer<Json<Lift>> {
    let read = |text: Option<String>| text.map(|text| exact(&Time::Text(text))).transpose();
    let (mut since, until) = (read(options.since)?, read(options.until)?);
    if let Some(period) = &options.period {
        let start = until.unwrap_or_else(time::now) - Period::parse(period)?.micros();
        if since.replace(start.max(0)).is_some() {
            return Err(Error::Invalid("give `since` or `period`, but not both".into()).into());
        }
    }
    if since
        .zip(until)
        .is_some_and(|(since, until)| since >= until)
    {
        return Err(Error::Invalid("`since` must be before `until`".into()).into());
    }
    let (id, start) = (bandit.state.id, Instant::now());
    let state = move |service: &Service| service.database.read(|db| bandits::get(db, id));
    let sealed = service.blocking(state).await?.sealed;
    let count = move |service: &Service| service.database.read(|db| lifts::get(db, id));
    while (service.blocking(count).await?).is_some_and(|count| count.number < sealed)
        && start.elapsed() < COUNTING
    {
        tokio::time::sleep(COUNTING / 50).await;
    }
    let read = move |service: &Service| {
        (service.database).snapshot(|db| lift::read(db, id, sealed, since..until))
    };
    Ok(Json(service.blocking_in(&ANALYSES, read).await?))
}
