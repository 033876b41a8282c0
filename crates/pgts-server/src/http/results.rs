//! Which tests a bandit has run.

use axum::Json;
use axum::extract::State;
use pgts_wire::{Factors, SentArm};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::extract::{Name, Named, Options};
use super::refusal::{Answer, Refusal};
use crate::database::from_json;
use crate::error::Result;
use crate::limits;
use crate::service::Service;
use crate::sightings::searchable;
use crate::store::sightings;
use crate::time::seconds;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TestOptions {
    /// Text that one of the arms' ids must hold, whatever its case and accents.
    search: Option<String>,
    /// Only the test with this id.
    id: Option<String>,
    /// How many to list. Without this, 100.
    #[param(maximum = 1000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct Tests {
    tests: Vec<Test>,
}

#[derive(Serialize, ToSchema)]
struct Test {
    /// The same for the same ids, in any order.
    id: String,
    /// A layout has none.
    arms: Vec<SentArm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    factors: Option<Factors>,
    decisions: i64,
    /// When these arms were first and last offered together, in seconds since 1970.
    earliest: f64,
    latest: f64,
}

/// Find tests, the last to start first
///
/// A test is a set of 2 to 32 arms that have been offered together, or a layout of up to 256 options.
/// `compare` gives its result.
#[utoipa::path(get, path = "/v1/bandits/{name}/tests", tag = "results", params(Name, TestOptions),
    responses((status = OK, description = "Those that match", body = Tests)))]
pub async fn list_tests(
    State(service): Shared,
    Named(bandit): Named,
    Options(options): Options<TestOptions>,
) -> Answer<Json<Tests>> {
    let (search, limit) = (
        options.search.unwrap_or_default(),
        options.limit.unwrap_or(100),
    );
    // Earlier releases stored the words with their accents.
    let accented = search.to_lowercase().replace(char::is_control, " ");
    let id = options.id.map(|id| u64::from_str_radix(&id, 16));
    let id = id
        .transpose()
        .map_err(|_| Refusal::invalid("`id` must be the id of a test"))?;
    limits::check_count("tests", limit, 1000)?;
    let listed = |test: sightings::Test| {
        let (arms, factors) = match test.arms.starts_with('{') {
            true => (Vec::new(), Some(from_json(&test.arms)?)),
            false => (from_json(&test.arms)?, None),
        };
        Ok(Test {
            id: format!("{:016x}", test.id),
            arms,
            factors,
            decisions: test.decisions,
            earliest: seconds(test.earliest),
            latest: seconds(test.latest),
        })
    };
    let find = move |service: &Service| {
        // On a full disk, those that are stored can still be listed.
        let _ = service.sightings.flush(&service.database);
        let found = service.database.read(|db| {
            let (texts, id) = ([&*searchable(&search), &accented], id.map(u64::cast_signed));
            sightings::tests(db, bandit.state.id, texts, id, limit as i64)
        })?;
        found.into_iter().map(listed).collect::<Result<_>>()
    };
    Ok(Json(Tests {
        tests: service.blocking(find).await?,
    }))
}
