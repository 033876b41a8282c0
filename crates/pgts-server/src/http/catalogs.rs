//! A bandit's catalog: arms that requests can name by id.

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::stream;
use pgts_wire::SentArm;
use pgts_wire::catalog::{CatalogChange, Piece, check_described, pieces};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::census::Census;
use super::extract::{self, Acting, Name, Named, Options};
use super::refusal::Answer;
use crate::database::to_json;
use crate::error::Result;
use crate::limits;
use crate::quota::{ANALYSES, SMALL_BYTES, TRANSFERS, UPLOADS};
use crate::service::Service;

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
    let _turn = UPLOADS.take_at_once(1)?;
    let body = extract::json(request, limits::CATALOG_BYTES).await?;
    let receipt = acting.operate_in(&TRANSFERS, move |operator| {
        limits::check_count("arms", Census::of(&body).arms, limits::CATALOG_ARMS)?;
        let sent = extract::parse::<CatalogRequest>(&body)?.arms;
        let described = |arm: SentArm| {
            let arm = arm.completed(None)?;
            check_described(arm.id(), arm.features()).map(|()| arm)
        };
        let arms = sent
            .into_iter()
            .map(described)
            .collect::<Result<Vec<_>, _>>()?;
        let (version, count) = operator.change_arms(bandit.state.id, |_| Ok(arms.clone()))?;
        Ok(CatalogReceipt { version, count })
    });
    Ok(Json(receipt.await?))
}

/// Change some of the catalog's arms
///
/// It is applied whole or not at all, and is safe to send again.
#[utoipa::path(patch, path = "/v1/bandits/{name}/arms", tag = "bandits", params(Name), request_body = CatalogChange,
    responses((status = OK, description = "Its version", body = CatalogReceipt)))]
pub async fn patch_arms(
    acting: Acting,
    Named(bandit): Named,
    request: Request,
) -> Answer<Json<CatalogReceipt>> {
    let body = extract::json(request, limits::BODY_BYTES).await?;
    let receipt = acting.operate_in(&TRANSFERS, move |operator| {
        let (change, service): (CatalogChange, _) = (extract::parse(&body)?, operator.service);
        let (version, count) = operator.change_arms(bandit.state.id, |current| {
            let found = service
                .catalogs
                .find(&service.database, bandit.state.id, current)?;
            Ok(change.applied(found.as_ref().map(|(_, catalog)| catalog))?)
        })?;
        Ok(CatalogReceipt { version, count })
    });
    Ok(Json(receipt.await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CatalogOptions {
    /// A version that the caller holds. An item of `arms` may then be the start and the end of a run
    /// of that version's arms.
    since: Option<i64>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Catalog {
    version: i64,
    arms: Vec<SentArm>,
}

/// Read the catalog
#[utoipa::path(get, path = "/v1/bandits/{name}/arms", tag = "bandits", params(Name, CatalogOptions),
    responses((status = OK, description = "Its arms, which are none if there is no catalog", body = Catalog)))]
pub async fn get_arms(
    State(service): Shared,
    Named(bandit): Named,
    Options(options): Options<CatalogOptions>,
) -> Answer<impl IntoResponse> {
    let catalog = bandit.catalog()?.map(|(_, catalog)| catalog.clone());
    let start = format!(r#"{{"version":{},"arms":["#, bandit.state.catalog);
    let arms = catalog.as_ref().map_or(&[][..], pgts::Catalog::arms);
    let pieces = match options
        .since
        .filter(|since| (1..=bandit.state.catalog).contains(since))
    {
        None => Vec::from_iter((0..arms.len()).map(Piece::New)),
        Some(since) => {
            let catalog = catalog.clone();
            let compare = move |service: &Service| {
                let held = service
                    .catalogs
                    .find(&service.database, bandit.state.id, since)?;
                let arms = catalog.as_ref().map_or(&[][..], pgts::Catalog::arms);
                let place = |&at: &usize| {
                    let (_, held) = held.as_ref()?;
                    held.position(arms[at].id())
                        .filter(|&place| held.arms()[place] == arms[at])
                };
                Ok(pieces(0..arms.len(), place))
            };
            service.blocking_in(&ANALYSES, compare).await?
        }
    };
    // It is written as it is read, so that no client needs a copy of the whole.
    let mut pieces = pieces.into_iter().enumerate();
    let parts = std::iter::from_fn(move || {
        let (arms, mut part) = (catalog.as_ref()?.arms(), Vec::new());
        while part.len() < SMALL_BYTES
            && let Some((nth, piece)) = pieces.next()
        {
            part.extend((nth > 0).then_some(b','));
            part.extend(
                match piece {
                    Piece::Run(start, end) => to_json(&[start, end]),
                    Piece::New(at) => to_json(&arms[at]),
                }
                .as_bytes(),
            );
        }
        (!part.is_empty()).then_some(part)
    });
    let parts = [start.into()].into_iter().chain(parts).chain(["]}".into()]);
    let body = Body::from_stream(stream::iter(parts.map(Result::<_>::Ok)));
    Ok(([(CONTENT_TYPE, "application/json")], body))
}
