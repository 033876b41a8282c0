//! What every request passes first: the key, its role, and the limits on what is under way.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::RequestExt;
use axum::body::{Body, HttpBody};
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::access::Access;
use super::extract::{BodyShare, Name};
use super::refusal::{Answer, Refusal};
use super::{personalizer, segment};
use crate::keys::{Caller, PREFIX};
use crate::operations::DEFAULT;
use crate::quota::{self, ANSWERS, SMALL_BYTES, Share};
use crate::service::Service;

pub const PERSONALIZER_KEY: &str = "Ocp-Apim-Subscription-Key";

pub struct Guard {
    service: Arc<Service>,
    /// Who calls a server that checks no keys.
    anybody: Arc<Caller>,
    in_flight: Semaphore,
}

impl Guard {
    pub fn new(service: Arc<Service>, max_in_flight: usize) -> Self {
        Self {
            service,
            anybody: Caller::administrator("none"),
            in_flight: Semaphore::new(max_in_flight),
        }
    }

    async fn enter(
        &self,
        request: &mut Request,
        route: &str,
        bandit: Option<&str>,
    ) -> Answer<Option<SemaphorePermit<'_>>> {
        let access = Access::of(request.method().as_str(), route);
        if access == Access::Open {
            return Ok(None);
        }
        if segment::ROUTES.contains(&route)
            && self.service.keys.are_required()
            && sent_keys(request.headers()).next().is_none()
        {
            segment::bring_out_key(request).await?;
        }
        let caller = self.identify(request.headers()).await?;
        let forbidden = |message: String| Refusal::new(StatusCode::FORBIDDEN, message);
        if !access.admits(&caller) {
            return Err(forbidden(format!("this route needs {}", access.needs())));
        }
        if bandit.is_some_and(|name| !caller.may_use(name)) {
            return Err(forbidden("this key is limited to other bandits".into()));
        }
        request.extensions_mut().insert(caller);
        // An overloaded server must still say so.
        if route == "/metrics" {
            return Ok(None);
        }
        let busy = |_| {
            Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too many requests are under way",
            )
        };
        self.in_flight.try_acquire().map(Some).map_err(busy)
    }

    async fn identify(&self, headers: &HeaderMap) -> Answer<Arc<Caller>> {
        let keys = &self.service.keys;
        if !keys.are_required() {
            let message = "a server without a key answers only to a loopback name, and not to other sites' pages; set PGTS_API_KEY";
            return is_local(headers)
                .then(|| self.anybody.clone())
                .ok_or_else(|| Refusal::new(StatusCode::FORBIDDEN, message));
        }
        let find = || sent_keys(headers).find_map(|key| keys.caller(&key));
        if let Some(caller) = find() {
            return Ok(caller);
        }
        if let Some(time) = sent_keys(headers).find_map(|key| keys.expired(&key)) {
            let message = format!("the key expired at {}", crate::time::spelt(time));
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, message));
        }
        // Another replica may have made it a moment ago. Wrong keys take turns, to spare the database.
        if self.service.database.is_shared()
            && sent_keys(headers).any(|key| key.starts_with(PREFIX))
        {
            static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
            let _turn = TURN.lock().await;
            self.service
                .blocking(|service| service.keys.sync(&service.database))
                .await?;
        }
        find().ok_or_else(|| {
            Refusal::new(
                StatusCode::UNAUTHORIZED,
                "the key is missing or wrong; send it as `Authorization: Bearer KEY`",
            )
        })
    }
}

/// Segment's libraries send a key as the user of Basic authentication, and OpenFeature's may use `X-API-Key`.
fn sent_keys(headers: &HeaderMap) -> impl Iterator<Item = Cow<'_, str>> {
    let credentials = text(headers.get(AUTHORIZATION)).and_then(|value| value.split_once(' '));
    let key = credentials.and_then(|(scheme, rest)| {
        if scheme.eq_ignore_ascii_case("basic") {
            let pair = String::from_utf8(BASE64_STANDARD.decode(rest.trim()).ok()?).ok()?;
            return Some(
                pair.rsplit_once(':')
                    .map_or(&*pair, |(user, _)| user)
                    .to_owned()
                    .into(),
            );
        }
        scheme
            .eq_ignore_ascii_case("bearer")
            .then(|| rest.trim_start().into())
    });
    let others = [PERSONALIZER_KEY, "X-API-Key"].map(|name| text(headers.get(name)));
    key.into_iter()
        .chain(others.into_iter().flatten().map(Cow::from))
}

/// Any web page can make a browser call loopback, by its address or by a name that points there.
fn is_local(headers: &HeaderMap) -> bool {
    let is_loopback = |host: Authority| {
        let name = host.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
    };
    let host = text(headers.get(HOST));
    host.is_none_or(|host| host.parse().is_ok_and(is_loopback))
        && text(headers.get(ORIGIN)).is_none_or(|origin| {
            origin.split_once("://").is_some_and(|(scheme, origin)| {
                ["http", "https"].contains(&scheme) && Some(origin) == host
            })
        })
}

fn text(value: Option<&HeaderValue>) -> Option<&str> {
    value.map(|value| value.to_str().unwrap_or_default())
}

/// Makes a large answer hold a share of the memory until it has been sent.
fn counted(response: Response) -> Response {
    struct Held {
        bytes: Bytes,
        _share: Arc<Share>,
    }

    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }

    let size = response.body().size_hint().lower() as usize;
    if size <= SMALL_BYTES {
        return response;
    }
    let share = match ANSWERS.take_at_once(size) {
        Ok(share) => Arc::new(share),
        // Not 429, which would say that nothing was stored.
        Err(cause) => {
            return Refusal::new(StatusCode::SERVICE_UNAVAILABLE, cause.to_string())
                .into_response();
        }
    };
    let hold = move |bytes| {
        Bytes::from_owner(Held {
            bytes,
            _share: share.clone(),
        })
    };
    let (mut head, body) = response.into_parts();
    head.headers.insert(CONTENT_LENGTH, size.into());
    let body = body.map_frame(move |frame| frame.map_data(&hold));
    Response::from_parts(head, Body::new(body))
}

pub async fn admit(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let (start, matched) = (
        Instant::now(),
        request.extensions().get::<MatchedPath>().cloned(),
    );
    let route = matched.as_ref().map_or("other", MatchedPath::as_str);
    // Clients must not be able to invent labels.
    let method = [Method::GET, Method::POST, Method::PUT, Method::DELETE]
        .into_iter()
        .find(|known| known == request.method());
    let bandit = match route.starts_with(personalizer::ROOT) {
        true => Some(DEFAULT.into()),
        false if route.contains("{name}") => {
            let name = request.extract_parts::<Name>().await;
            Some(name.map_or(String::new(), |Name(name)| name))
        }
        false => None,
    };
    let response = match guard.enter(&mut request, route, bandit.as_deref()).await {
        Ok(_place) => {
            let body_share = BodyShare::default();
            request.extensions_mut().insert(body_share.clone());
            let answer = async { counted(next.run(request).await) };
            quota::on_behalf_of(bandit.unwrap_or_default(), answer).await
        }
        Err(refusal) => refusal.into_response(),
    };
    let response = personalizer::in_its_words(route, response);
    let method = method.as_ref().map_or("other", Method::as_str);
    guard
        .service
        .metrics
        .answered(method, route, response.status().as_str(), start.elapsed());
    response
}
