//! The published pool, for clients that decide by themselves.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, USER_AGENT};
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::stream;
use pgts::serving::POOL_FORMAT;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::Shared;
use super::extract::{Name, Named, Options};
use super::refusal::{Answer, Refusal};
use super::transfer::ModelFile;
use crate::database::to_json;
use crate::quota::{ANSWERS, SMALL_BYTES};
use crate::service::Service;
use crate::settings::Settings;
use crate::store::pools::Cursor;
use crate::time::{now, seconds};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PoolOptions {
    /// The `cursor` of the last answer. Only what has changed since is then sent.
    since: Option<String>,
}

#[derive(Serialize)]
struct Header<'a> {
    /// Tells this bandit from any other of its name.
    instance: i64,
    cursor: String,
    version: i64,
    whole: bool,
    /// Each block's number and length.
    blocks: Vec<(usize, usize)>,
    catalog: i64,
    holdout: f64,
    /// In seconds.
    sticky: Option<f64>,
    /// Whether the bandit is sticky or lists events.
    needs_unit: bool,
    salt: &'a str,
    time: f64,
    settings: &'a Settings,
}

/// Another bandit's cursor, or text that is none, holds nothing.
fn read_cursor(text: &str, bandit: i64) -> Option<Cursor> {
    let numbers: Vec<i64> = text
        .split('.')
        .map(|part| part.parse().ok())
        .collect::<Option<_>>()?;
    let [id, replaced, version] = numbers.try_into().ok()?;
    (id == bandit).then_some(Cursor { replaced, version })
}

/// A client of another format may only be able to call the pool damaged, but it shows a refusal.
/// One of format 2 names no format.
fn check_format(headers: &HeaderMap) -> Answer<()> {
    let agent = headers
        .get(USER_AGENT)
        .and_then(|value| value.to_str().ok());
    match agent.and_then(|agent| agent.strip_prefix("pgts-client/")) {
        Some(rest)
            if !rest
                .split(' ')
                .any(|word| word == format!("pool/{POOL_FORMAT}")) =>
        {
            Err(Refusal::invalid(format!(
                "this client cannot read the server's pool, which has format {POOL_FORMAT}; use the same release of pgts as the server"
            )))
        }
        _ => Ok(()),
    }
}

/// Fetch the pool
///
/// This is for the pgts client. The answer is the length of a JSON header in four bytes, low byte
/// first, then that header, then the blocks that it lists. It holds draws and hashes of categories,
/// and no visitor's rows.
#[utoipa::path(get, path = "/v1/bandits/{name}/pool", tag = "decisions", params(Name, PoolOptions),
    responses((status = OK, description = "What has changed", body = ModelFile, content_type = "application/octet-stream")))]
pub async fn get_pool(
    State(service): Shared,
    Named(mut bandit): Named,
    Options(options): Options<PoolOptions>,
    headers: HeaderMap,
) -> Answer<impl IntoResponse> {
    check_format(&headers)?;
    let held = |id| read_cursor(options.since.as_deref()?, id);
    // The client may have heard from a replica that is a moment ahead, and must not be sent back.
    if held(bandit.state.id) > Some(Cursor::of(&bandit.state)) {
        service.blocking(Service::sync).await?;
        bandit = service.bandit(&bandit.state.name).await?;
    }
    let (state, pool) = (&bandit.state, bandit.pool()?);
    let (id, cursor) = (state.id, pool.cursor);
    let (is_whole, blocks) = pool.blocks_since(held(id));
    let lengths: Vec<_> = blocks
        .clone()
        .map(|(number, block)| (number, block.len()))
        .collect();
    let length: usize = lengths.iter().map(|(_, length)| length).sum();
    let header = to_json(&Header {
        instance: state.instance,
        cursor: format!("{id}.{}.{}", cursor.replaced, cursor.version),
        version: cursor.version,
        whole: is_whole,
        blocks: lengths,
        catalog: state.catalog,
        holdout: state.settings.server.holdout,
        sticky: (state.settings.server.sticky.as_ref()).map(|span| span.seconds()),
        salt: &state.name,
        time: seconds(now()),
        needs_unit: state.settings.needs_unit(),
        settings: &state.settings,
    });
    // The header is all that each client has a copy of.
    let header = Bytes::from([&(header.len() as u32).to_le_bytes(), header.as_bytes()].concat());
    let share = (header.len() > SMALL_BYTES)
        .then(|| ANSWERS.take_at_once(header.len()))
        .transpose()?;
    let length = [(CONTENT_LENGTH, header.len() + length)];
    let blocks = blocks.map(move |(_, block)| {
        let _held = &share;
        block
    });
    let parts = [header].into_iter().chain(blocks);
    let body = Body::from_stream(stream::iter(parts.map(Ok::<_, Infallible>)));
    Ok(([(CONTENT_TYPE, "application/octet-stream")], length, body))
}
