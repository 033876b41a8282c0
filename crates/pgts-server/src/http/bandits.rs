//! Making, reading and deleting bandits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::Shared;
use super::extract::{Acting, Body, Name, Named};
use super::refusal::Answer;
use crate::chores::FOLLOWING;
use crate::database::{Connection, from_json};
use crate::error::Result;
use crate::learning::{Diagnostics, Summary};
use crate::operations::Operator;
use crate::service::Service;
use crate::settings::Settings;
use crate::store::bandits;
use crate::store::traffic::{self, Receipts};
use crate::time::{HOUR, seconds};

/// How long a change waits for the learner to apply it. It is stored in any case.
const APPLYING: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

/// A bandit's counts since it was made, and the state of its model.
#[derive(Serialize, ToSchema)]
pub struct Bandit {
    name: String,
    /// Decisions stored.
    decisions: i64,
    /// Other systems' events stored.
    events: i64,
    /// Rewards accepted.
    rewards: i64,
    /// Rewards that happened after their window.
    late: i64,
    /// Ids that were left out of requests, because the catalog lacked them.
    skipped_arms: i64,
    /// Rewards for an unknown id.
    unmatched: i64,
    /// Rewards that were not valid, or happened before their decision.
    refused: i64,
    /// A batch's rewards that wait for their decisions.
    waiting_rewards: i64,
    recent: Receipts,
    /// The database's clock, in seconds since 1970.
    time: f64,
    /// When a decision or an event was last stored.
    last_decision: Option<f64>,
    /// Why learning has stopped, if it has.
    failure: Option<String>,
    /// Decisions, events and late rewards that wait for their window, or for the learner.
    pending: i64,
    /// The seconds that a decision waits before it enters the log: its window, or as long as rewards take.
    wait: f64,
    /// The model's own count of trials.
    learned: Total,
    /// The model's own count of successes.
    successes: Total,
    /// With `learn_early`, the waiting decisions that the pool has learnt from. They are not in `learned`.
    learned_early: usize,
    /// The sum of the rewards that the model has learnt, in their own unit.
    total: Total,
    /// The version of the catalog, or 0.
    catalog: i64,
    paused: bool,
    /// Whether the learner has yet to apply the latest change by an operator.
    catching_up: bool,
    model_version: i64,
    /// The seconds since the pool was published.
    pool_age: f64,
    settings: Settings,
    #[schema(inline)]
    diagnostics: Findings,
}

#[derive(Serialize, ToSchema)]
struct Findings {
    #[serde(flatten)]
    model: Diagnostics,
    /// For each feature that the model did not know, the requests that had it.
    unknown_features: BTreeMap<String, i64>,
    /// For each feature that nearly every event has had, the requests that lacked it.
    missing_features: BTreeMap<String, i64>,
    /// For each feature, the requests and events in which its value was odd, and so counted as absent.
    odd_features: BTreeMap<String, i64>,
    /// The features of any of these kinds that a request of the last hour added to.
    recently_skewed: BTreeSet<String>,
}

/// Written without a fraction if it has none, so that clients can read it as an integer.
#[derive(ToSchema)]
struct Total(f64);

impl Serialize for Total {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 as i64 {
            whole if whole as f64 == self.0 => serializer.serialize_i64(whole),
            _ => serializer.serialize_f64(self.0),
        }
    }
}

impl Bandit {
    fn read(
        service: &Service,
        db: &mut Connection,
        (state, summary): (bandits::State, String),
    ) -> Result<Self> {
        let (mut summary, now) = (from_json::<Summary>(&summary)?, db.now()?);
        let failure = service
            .failures
            .of(&state)
            .or(summary.diagnostics.failure.take());
        summary.diagnostics.failure = failure.clone();
        let skew = service.sightings.skew(state.id);
        let named = |kind: &str| {
            skew.iter()
                .filter(|skew| skew.kind == kind)
                .map(|skew| (skew.name.0.clone(), skew.requests))
                .collect()
        };
        let recent = skew.iter().filter(|skew| skew.latest > now - HOUR);
        let total = summary.total_under(&state.settings);
        Ok(Self {
            refused: state.refused,
            waiting_rewards: state.waiting_rewards,
            recent: traffic::recent(db, state.id, now)?,
            time: seconds(now),
            last_decision: state.last_decision.map(seconds),
            failure,
            learned_early: summary.waiting,
            total: Total(total),
            catalog: state.catalog,
            decisions: state.decisions,
            events: state.events,
            rewards: state.rewards,
            late: state.late,
            skipped_arms: state.skipped,
            unmatched: state.unmatched,
            pending: state.pending(),
            wait: seconds(state.sealed_after()),
            learned: Total(summary.trials),
            successes: Total(summary.successes),
            paused: state.paused,
            catching_up: state.applied < state.revision,
            model_version: state.version,
            pool_age: seconds((now - state.published).max(0)),
            name: state.name,
            settings: state.settings,
            diagnostics: Findings {
                model: summary.diagnostics,
                unknown_features: named("unknown"),
                missing_features: named("missing"),
                odd_features: named("odd"),
                recently_skewed: recent.map(|skew| skew.name.0.clone()).collect(),
            },
        })
    }
}

async fn status(service: &Arc<Service>, id: i64) -> Result<Bandit> {
    let read = move |service: &Service| {
        if service.sightings.has_new_skew() {
            // On a full disk the counts must still be readable.
            let _ = service.sightings.flush(&service.database);
        }
        service.database.read(|db| {
            let found = bandits::with_summary(db, id)?;
            Bandit::read(service, db, found)
        })
    };
    service.blocking(read).await
}

/// The bandit, once this replica decides by its latest change.
pub async fn applied(service: &Arc<Service>, id: i64) -> Result<Bandit> {
    let start = Instant::now();
    loop {
        let bandit = status(service, id).await?;
        if !bandit.catching_up || start.elapsed() > APPLYING {
            // Until another replica has polled, it would drop the events that are newly listed.
            if service.database.is_shared() && !bandit.settings.server.events.is_empty() {
                tokio::time::sleep(3 * FOLLOWING).await;
            }
            return service.blocking(Service::sync).await.map(|()| bandit);
        }
        tokio::time::sleep(POLL).await;
    }
}

pub async fn change(
    acting: &Acting,
    work: impl FnOnce(Operator) -> Result<bandits::State> + Send + 'static,
) -> Answer<Json<Bandit>> {
    let id = acting.operate(work).await?.id;
    Ok(Json(applied(&acting.service, id).await?))
}

#[derive(Serialize, ToSchema)]
pub struct Bandits {
    bandits: Vec<Bandit>,
}

/// List the bandits, by name
#[utoipa::path(get, path = "/v1/bandits", tag = "bandits", responses((status = OK, description = "Those that the key may use", body = Bandits)))]
pub async fn list_bandits(Acting { service, caller }: Acting) -> Answer<Json<Bandits>> {
    let read = move |service: &Service| {
        service.database.read(|db| {
            let all = bandits::with_summaries(db)?
                .into_iter()
                .filter(|(state, _)| caller.may_use(&state.name));
            all.map(|found| Bandit::read(service, db, found)).collect()
        })
    };
    Ok(Json(Bandits {
        bandits: service.blocking(read).await?,
    }))
}

/// Make a bandit, or change its settings
///
/// What was learnt is never discarded.
#[utoipa::path(put, path = "/v1/bandits/{name}", tag = "bandits", params(Name), request_body = Option<Settings>,
    responses((status = OK, description = "The bandit", body = Bandit)))]
pub async fn put_bandit(
    acting: Acting,
    Name(name): Name,
    Body(changes): Body<Map<String, Value>>,
) -> Answer<Json<Bandit>> {
    change(&acting, move |operator| operator.put(&name, &changes)).await
}

/// Change a bandit's settings
///
/// It is `PUT`, except that it never makes a bandit.
#[utoipa::path(patch, path = "/v1/bandits/{name}", tag = "bandits", params(Name), request_body = Settings,
    responses((status = OK, description = "The bandit", body = Bandit)))]
pub async fn patch_bandit(
    acting: Acting,
    Named(bandit): Named,
    Body(changes): Body<Map<String, Value>>,
) -> Answer<Json<Bandit>> {
    change(&acting, move |operator| {
        let database = &operator.service.database;
        let state = database.read(|db| bandits::get(db, bandit.state.id))?;
        operator.configure(state, &changes)
    })
    .await
}

/// Read a bandit's counts, settings and diagnostics
#[utoipa::path(get, path = "/v1/bandits/{name}", tag = "bandits", params(Name), responses((status = OK, description = "The bandit", body = Bandit)))]
pub async fn get_bandit(State(service): Shared, Named(bandit): Named) -> Answer<Json<Bandit>> {
    Ok(Json(status(&service, bandit.state.id).await?))
}

/// Delete a bandit, with its log and its checkpoints
#[utoipa::path(delete, path = "/v1/bandits/{name}", tag = "bandits", params(Name), responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete_bandit(acting: Acting, Named(bandit): Named) -> Answer<StatusCode> {
    acting
        .operate(move |operator| operator.delete(bandit.state.id))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
