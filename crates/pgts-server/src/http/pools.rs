//! The published pool, for clients that decide by themselves.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::Shared;
use super::extract::{Name, Named, Options};
use super::refusal::Answer;
use super::transfer::ModelFile;
use crate::database::to_json;
use crate::settings::Settings;
use crate::store::pools::{Cursor, Update, update_since};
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
    cursor: String,
    version: i64,
    whole: bool,
    /// Each block's number and length.
    blocks: Vec<(usize, usize)>,
    catalog: i64,
    holdout: f64,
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

/// Fetch the pool
///
/// This is for the pgts client. The answer is the length of a JSON header in four bytes, low byte
/// first, then that header, then the blocks that it lists. It holds draws, and no visitor's rows.
#[utoipa::path(get, path = "/v1/bandits/{name}/pool", tag = "decisions", params(Name, PoolOptions),
    responses((status = OK, description = "What has changed", body = ModelFile, content_type = "application/octet-stream")))]
pub async fn get_pool(
    State(service): Shared,
    Named(bandit): Named,
    Options(options): Options<PoolOptions>,
) -> Answer<Vec<u8>> {
    let state = &bandit.state;
    let (id, held) = (
        state.id,
        options.since.and_then(|text| read_cursor(&text, state.id)),
    );
    let Update {
        cursor,
        is_whole,
        blocks,
    } = match held.filter(|held| *held == Cursor::of(state)) {
        Some(cursor) => Update {
            cursor,
            is_whole: false,
            blocks: Vec::new(),
        },
        None => {
            service
                .blocking(move |service| service.database.read(|db| update_since(db, id, held)))
                .await?
        }
    };
    let header = to_json(&Header {
        cursor: format!("{id}.{}.{}", cursor.replaced, cursor.version),
        version: cursor.version,
        whole: is_whole,
        blocks: blocks
            .iter()
            .map(|(number, block)| (*number, block.len()))
            .collect(),
        catalog: state.catalog,
        holdout: state.settings.server.holdout,
        salt: &state.name,
        time: seconds(now()),
        settings: &state.settings,
    });
    let mut answer = [&(header.len() as u32).to_le_bytes(), header.as_bytes()].concat();
    blocks
        .into_iter()
        .for_each(|(_, block)| answer.extend(block));
    Ok(answer)
}
