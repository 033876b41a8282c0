//! Refuses query parameters that a route does not know. Ignoring one such as `dry_run` would make
//! a change that its sender did not mean.

use std::sync::Arc;

use axum::extract::{MatchedPath, Query, Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use pgts_wire::text::{listed, quoted};
use serde_json::{Value, json};
use utoipa::openapi::OpenApi;

use super::refusal::{Answer, Refusal};

/// The other routes follow other products' protocols, whose senders add parameters of their own.
const STRICT: [&str; 4] = ["/v1/bandits", "/v1/key", "/v1/audit", "/v1/units"];

/// The `paths` of the OpenAPI document, which list each route's parameters.
#[derive(Clone)]
pub struct Known(Arc<Value>);

impl Known {
    pub fn of(api: &OpenApi) -> Self {
        Self(json!(api.paths).into())
    }

    fn check(&self, request: &Request) -> Answer<()> {
        let route = request.extensions().get().map_or("", MatchedPath::as_str);
        let method = match request.method() {
            &Method::HEAD => "get".into(),
            method => method.as_str().to_ascii_lowercase(),
        };
        let operation = &self.0[route][method];
        if operation.is_null() || !STRICT.iter().any(|start| route.starts_with(start)) {
            return Ok(());
        }
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        let in_query = parameters.filter(|parameter| parameter["in"] == "query");
        let known = Vec::from_iter(in_query.filter_map(|parameter| parameter["name"].as_str()));
        let Query(sent): Query<Vec<(String, String)>> = Query::try_from_uri(request.uri())
            .map_err(|cause| Refusal::invalid(cause.body_text()))?;
        let Some((name, _)) = sent.iter().find(|(name, _)| !known.contains(&&**name)) else {
            return Ok(());
        };
        let taken = match known.is_empty() {
            true => "none".into(),
            false => listed(known),
        };
        Err(Refusal::invalid(format!(
            "unknown query parameter {}; this route takes {taken}",
            quoted(name)
        )))
    }
}

pub async fn check(State(known): State<Known>, request: Request, next: Next) -> Answer<Response> {
    if request.uri().query().is_some() {
        known.check(&request)?;
    }
    Ok(next.run(request).await)
}
