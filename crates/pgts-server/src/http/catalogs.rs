//! A bandit's catalog: arms that requests can name by id.

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use pgts::Arm;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{self, Acting, Name, Named};
use super::refusal::Answer;
use crate::arms::SentArm;
use crate::error::Result;
use crate::limits;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CatalogRequest {
    #[schema(max_items = 100000)]
    arms: Vec<SentArm>,
}

#[derive(Serialize, ToSchema)]
pub struct CatalogReceipt {
    /// It rises with each change.
    version: i64,
    count: usize,
}

/// Replace the catalog
///
/// A request may then name arms by id, or leave out `arms` to offer all. An empty list removes it.
#[utoipa::path(put, path = "/v1/bandits/{name}/arms", tag = "bandits", params(Name), request_body = CatalogRequest,
    responses((status = OK, description = "Its version", body = CatalogReceipt)))]
pub async fn put_arms(
    acting: Acting,
    Named(bandit): Named,
    request: Request,
) -> Answer<Json<CatalogReceipt>> {
    let _turn = extract::upload_turn()?;
    let body = extract::bytes(request, limits::CATALOG_BYTES).await?;
    let receipt = acting.operate(move |operator| {
        let sent = extract::parse::<CatalogRequest>(&body)?.arms;
        let arms = sent
            .into_iter()
            .map(|arm| arm.completed(None))
            .collect::<Result<Vec<_>>>()?;
        Ok(CatalogReceipt {
            count: arms.len(),
            version: operator.put_arms(&bandit, arms)?,
        })
    });
    Ok(Json(receipt.await?))
}

#[derive(Serialize, ToSchema)]
struct Catalog<'a> {
    version: i64,
    #[schema(value_type = Vec<SentArm>)]
    arms: &'a [Arm],
}

/// Read the catalog
#[utoipa::path(get, path = "/v1/bandits/{name}/arms", tag = "bandits", params(Name),
    responses((status = OK, description = "Its arms, which are none if there is no catalog", body = Catalog)))]
pub async fn get_arms(Named(bandit): Named) -> Answer<Response> {
    let arms = bandit
        .catalog()?
        .map_or(&[][..], |(_, catalog)| catalog.arms());
    Ok(tokio::task::block_in_place(|| {
        Json(Catalog {
            version: bandit.state.catalog,
            arms,
        })
        .into_response()
    }))
}
