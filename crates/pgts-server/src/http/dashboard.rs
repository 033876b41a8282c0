//! The dashboard's page, and the routes that only it uses. The OpenAPI document leaves them out.

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse};
use serde::{Deserialize, Serialize};

use super::Shared;
use super::extract::{Named, Options};
use super::refusal::Answer;
use crate::charts::{Charts, charts};
use crate::crypto::secret;
use crate::quota::ANALYSES;
use crate::service::Service;
use crate::settings::Period;
use crate::store::traffic;
use crate::time::{Micros, micros, seconds};

/// Each uses only those before it, so without their imports they make one module.
const MODULES: &str = concat!(
    include_str!("../../dashboard/format.js"),
    include_str!("../../dashboard/elements.js"),
    include_str!("../../dashboard/server.js"),
    include_str!("../../dashboard/warnings.js"),
    include_str!("../../dashboard/overview.js"),
    include_str!("../../dashboard/demo.js"),
    include_str!("../../dashboard/events.js"),
    include_str!("../../dashboard/lift.js"),
    include_str!("../../dashboard/cost.js"),
    include_str!("../../dashboard/motion.js"),
    include_str!("../../dashboard/tests.js"),
    include_str!("../../dashboard/arms.js"),
    include_str!("../../dashboard/decision.js"),
    include_str!("../../dashboard/settings.js"),
    include_str!("../../dashboard/actions.js"),
    include_str!("../../dashboard/page.js"),
);

fn script() -> String {
    let mut is_in_import = false;
    let is_kept = |line: &&str| {
        let is_import = is_in_import || line.starts_with("import ");
        is_in_import = is_import && !line.trim_end().ends_with(';');
        !is_import
    };
    MODULES.split_inclusive('\n').filter(is_kept).collect()
}

/// One file with no data in it, so it needs neither a key nor a network.
pub async fn dashboard() -> impl IntoResponse {
    let nonce = secret::<16>();
    let page = format!(
        include_str!("../../dashboard/page.html"),
        nonce = nonce,
        shared_style = pgts_report::STYLE,
        style = include_str!("../../dashboard/page.css"),
        script = script(),
    );
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:; \
         form-action 'none'; frame-ancestors 'none'"
    );
    ([(CONTENT_SECURITY_POLICY, policy)], Html(page))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChartOptions {
    period: String,
    /// How many minutes the reader's clock is ahead of UTC.
    zone: i16,
}

pub async fn get_charts(
    State(service): Shared,
    Named(bandit): Named,
    Options(options): Options<ChartOptions>,
) -> Answer<Json<Charts>> {
    let (period, zone) = (
        Period::parse(&options.period)?.micros(),
        60.0 * f64::from(options.zone),
    );
    let draw = move |service: &_| charts(service, &bandit, period, zone);
    Ok(Json(service.blocking(draw).await?))
}

/// Counting stops here, so that it stays quick.
const MOST_COUNTED: i64 = 5_000_000;

#[derive(Deserialize)]
pub struct StoredOptions {
    since: Option<f64>,
    until: Option<f64>,
    /// A length of time, in place of `until`.
    older_than: Option<String>,
}

#[derive(Serialize)]
pub struct Stored {
    count: i64,
    /// Whether there may be more than were counted.
    is_cut: bool,
    /// The end of the range.
    until: f64,
}

/// How many decisions and events a range of time holds, so that an action can say what it destroys.
pub async fn count_stored(
    State(service): Shared,
    Named(bandit): Named,
    Options(options): Options<StoredOptions>,
) -> Answer<Json<Stored>> {
    let age = options
        .older_than
        .as_deref()
        .map(Period::parse)
        .transpose()?;
    let count = move |service: &Service| {
        service.database.read(|db| {
            let until = match &age {
                Some(age) => db.now()? - age.micros(),
                None => options.until.map_or(Micros::MAX, micros),
            };
            let range = options.since.map_or(Micros::MIN, micros)..until;
            let count = traffic::stored(db, bandit.state.id, &range, MOST_COUNTED)?;
            Ok(Stored {
                count,
                is_cut: count == MOST_COUNTED,
                until: seconds(until),
            })
        })
    };
    Ok(Json(service.blocking_in(&ANALYSES, count).await?))
}
