//! The dashboard's page.

use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse};

use crate::crypto::secret;

/// One module, in which each file uses only those before it.
const SCRIPT: &str = concat!(
    include_str!("../../dashboard/format.js"),
    include_str!("../../dashboard/elements.js"),
    include_str!("../../dashboard/charts.js"),
    include_str!("../../dashboard/server.js"),
    include_str!("../../dashboard/warnings.js"),
    include_str!("../../dashboard/overview.js"),
    include_str!("../../dashboard/arms.js"),
    include_str!("../../dashboard/actions.js"),
    include_str!("../../dashboard/page.js"),
);

/// One file with no data in it, so it needs neither a key nor a network.
pub async fn dashboard() -> impl IntoResponse {
    let nonce = secret::<16>();
    let page = format!(
        include_str!("../../dashboard/page.html"),
        nonce = nonce,
        shared_style = pgts_report::STYLE,
        style = include_str!("../../dashboard/page.css"),
        script = SCRIPT,
    );
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:; \
         form-action 'none'; frame-ancestors 'none'"
    );
    ([(CONTENT_SECURITY_POLICY, policy)], Html(page))
}
