//! The OpenAPI document: what all routes have in common.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use bytes::Bytes;
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, Required, ResponseBuilder};

use super::access::Access;
use super::guard::PERSONALIZER_KEY;
use super::refusal::Refusal;
use crate::database::to_json;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "pgts", version = "1", description = "A decision service: choose what to show, and learn from the clicks."),
    components(schemas(Refusal)),
    security(("bearer" = []), ("personalizer" = []))
)]
struct Outline;

const REFUSALS: [(&str, &str); 2] = [
    (
        "4XX",
        "Refused, and nothing has changed. 429 may be sent again after a pause.",
    ),
    (
        "503",
        "The database is down, full or behind. Send the same request again.",
    ),
];

/// The ends of the routes in whose bodies every field is optional. No body counts as `{}`.
const BODILESS: [&str; 5] = ["/decisions", "/compare", "/arms", "/identify", "/{name}"];

pub fn outline() -> OpenApi {
    <Outline as utoipa::OpenApi>::openapi()
}

pub fn document(mut api: OpenApi) -> impl IntoResponse + Clone {
    let components = api.components.get_or_insert_default();
    components.add_security_scheme(
        "bearer",
        SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)),
    );
    components.add_security_scheme(
        "personalizer",
        SecurityScheme::ApiKey(ApiKey::Header(ApiKeyValue::new(PERSONALIZER_KEY))),
    );
    for (path, item) in &mut api.paths.paths {
        let operations = [
            ("GET", &mut item.get),
            ("PUT", &mut item.put),
            ("POST", &mut item.post),
            ("PATCH", &mut item.patch),
            ("DELETE", &mut item.delete),
        ];
        for (method, operation) in operations {
            let Some(operation) = operation else {
                continue;
            };
            if let Some(RefOr::T(body)) = &mut operation.request_body
                && method != "PUT"
                && BODILESS.iter().any(|end| path.ends_with(end))
            {
                body.required = Some(Required::False);
            }
            let access = Access::of(method, path);
            if access == Access::Open {
                operation.security = Some(Vec::new());
            }
            let text = operation
                .description
                .take()
                .map(|text| text + "\n\n")
                .unwrap_or_default();
            operation.description = Some(format!("{text}It needs {}.", access.needs()));
            for (status, description) in REFUSALS {
                let content = Content::new(Some(Ref::from_schema_name("Refusal")));
                let response = ResponseBuilder::new()
                    .description(description)
                    .content("application/json", content);
                operation
                    .responses
                    .responses
                    .insert(status.into(), response.build().into());
            }
        }
    }
    (
        [(CONTENT_TYPE, "application/json")],
        Bytes::from(to_json(&api)),
    )
}
