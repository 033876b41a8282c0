//! The routes. Each handler's attribute is also its entry in the OpenAPI document.

mod access;
mod bandits;
mod batch;
mod catalogs;
mod census;
mod compare;
mod dashboard;
mod decisions;
mod events;
mod extract;
mod flags;
mod guard;
mod keys;
mod lift;
mod lookup;
mod monitoring;
mod openapi;
mod personalizer;
mod plan;
mod pools;
mod queries;
mod recovery;
mod refusal;
mod results;
mod segment;
mod surrogates;
mod transfer;
mod units;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::guard::Guard;
use self::refusal::Refusal;
use crate::service::Service;

type Shared = axum::extract::State<Arc<Service>>;

pub fn routes(service: Arc<Service>, max_in_flight: usize) -> Router {
    let (router, described) = OpenApiRouter::with_openapi(openapi::outline())
        .routes(routes!(bandits::list_bandits))
        .routes(routes!(
            bandits::put_bandit,
            bandits::patch_bandit,
            bandits::get_bandit,
            bandits::delete_bandit
        ))
        .routes(routes!(plan::plan))
        .routes(routes!(decisions::decide))
        .routes(routes!(decisions::reward))
        .routes(routes!(decisions::activate))
        .routes(routes!(lookup::get_decision))
        .routes(routes!(
            catalogs::put_arms,
            catalogs::patch_arms,
            catalogs::get_arms
        ))
        .routes(routes!(pools::get_pool))
        .routes(routes!(batch::add_batch))
        .routes(routes!(lift::get_lift))
        .routes(routes!(compare::compare))
        .routes(routes!(results::list_tests))
        .routes(routes!(keys::make_key, keys::list_keys))
        .routes(routes!(keys::revoke_key))
        .routes(routes!(keys::get_own_key))
        .routes(routes!(keys::get_audit))
        .routes(routes!(events::add_events, segment::count_events))
        .routes(routes!(flags::evaluate_flag))
        .routes(routes!(units::get_unit, units::erase_unit))
        .routes(routes!(segment::track))
        .routes(routes!(segment::identify))
        .routes(routes!(segment::alias))
        .routes(routes!(segment::add_messages))
        .routes(routes!(transfer::export))
        .routes(routes!(transfer::download_model, transfer::upload_model))
        .routes(routes!(recovery::pause))
        .routes(routes!(recovery::resume))
        .routes(routes!(
            recovery::list_checkpoints,
            recovery::make_checkpoint
        ))
        .routes(routes!(recovery::roll_back))
        .routes(routes!(recovery::retract))
        .routes(routes!(monitoring::get_insight))
        .routes(routes!(monitoring::metrics))
        .routes(routes!(monitoring::health))
        .nest(personalizer::STABLE, personalizer::single_slot())
        .nest(personalizer::PREVIEW, personalizer::multi_slot())
        .split_for_parts();
    let guard = Arc::new(Guard::new(service.clone(), max_in_flight));
    let known = queries::Known::of(&described);
    router
        .merge(personalizer::aliases())
        .route("/", get(dashboard::dashboard))
        .route("/v1/bandits/{name}/charts", get(dashboard::get_charts))
        .route("/v1/bandits/{name}/stored", get(dashboard::count_stored))
        .route("/openapi.json", get(openapi::document(described)))
        .fallback(Refusal::new(
            StatusCode::NOT_FOUND,
            "there is no such route; /openapi.json lists them",
        ))
        .method_not_allowed_fallback(Refusal::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "this route does not take that method",
        ))
        .layer(middleware::from_fn_with_state(known, queries::check))
        .layer(middleware::from_fn_with_state(guard, guard::admit))
        .with_state(service)
}
