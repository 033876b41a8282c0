//! Reading a request's path, query and body, with errors in the one form.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::body::HttpBody;
use axum::extract::{FromRequest, FromRequestParts, Query, RawPathParams, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::refusal::{Answer, Refusal};
use crate::error::{Error, Result};
use crate::keys::Caller;
use crate::limits;
use crate::operations::Operator;
use crate::pools::Served;
use crate::quota::{BODIES, Quota, READERS, SMALL_BYTES, Share};
use crate::service::Service;
use crate::store::decisions;

/// A body may pause for this long. In all it may take that, and a second for each MiB allowed.
const PAUSE: Duration = Duration::from_secs(10);

pub async fn segment(parts: &mut Parts, name: &str) -> Answer<String> {
    let segments = RawPathParams::from_request_parts(parts, &())
        .await
        .map_err(|cause| Refusal::invalid(cause.body_text()))?;
    Ok(segments
        .iter()
        .find(|(key, _)| *key == name)
        .map(|(_, value)| value.into())
        .unwrap_or_default())
}

/// The name in the path.
#[derive(IntoParams)]
#[into_params(names("name"), parameter_in = Path)]
pub struct Name(
    /// The bandit's name.
    #[param(pattern = "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$", example = "default")]
    pub String,
);

impl<S: Sync> FromRequestParts<S> for Name {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        segment(parts, "name").await.map(Self)
    }
}

/// The bandit that the path names.
pub struct Named(pub Arc<Served>);

impl FromRequestParts<Arc<Service>> for Named {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Answer<Self> {
        Ok(Self(service.bandit(&segment(parts, "name").await?).await?))
    }
}

/// The decision's id in the path.
#[derive(IntoParams)]
#[into_params(names("id"), parameter_in = Path)]
pub struct Id(
    /// The decision's id.
    #[param(min_length = 1, max_length = 256)]
    pub String,
);

impl<S: Sync> FromRequestParts<S> for Id {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let id = segment(parts, "id").await?;
        limits::check_id("an id", &id).map_err(|_| decisions::unknown(&id))?;
        Ok(Self(id))
    }
}

/// The key's id in the path.
#[derive(IntoParams)]
#[into_params(names("id"), parameter_in = Path)]
pub struct KeyId(
    /// The key's id.
    pub String,
);

impl<S: Sync> FromRequestParts<S> for KeyId {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        segment(parts, "id").await.map(Self)
    }
}

pub struct Options<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Options<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let query =
            Query::try_from_uri(&parts.uri).map_err(|cause| Refusal::invalid(cause.body_text()))?;
        Ok(Self(query.0))
    }
}

/// Whoever sent the request, and the service to act on.
pub struct Acting {
    pub service: Arc<Service>,
    pub caller: Arc<Caller>,
}

impl FromRequestParts<Arc<Service>> for Acting {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Answer<Self> {
        let caller = parts
            .extensions
            .remove()
            .expect("the guard names the caller of every route that needs a key");
        Ok(Self {
            service: service.clone(),
            caller,
        })
    }
}

impl Acting {
    /// Makes a change that is recorded with the caller's key.
    pub async fn operate<T: Send + 'static>(
        &self,
        work: impl FnOnce(Operator) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.operate_in(&READERS, work).await
    }

    /// The same on one of these threads.
    pub async fn operate_in<T: Send + 'static>(
        &self,
        threads: &'static Quota,
        work: impl FnOnce(Operator) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let caller = self.caller.clone();
        self.service
            .blocking_in(threads, move |service| {
                work(Operator {
                    service,
                    key: Some(&caller.id),
                })
            })
            .await
    }
}

/// A large body's share of the memory. The guard holds it until the request is answered, since what
/// is parsed from the body lasts that long.
#[derive(Clone, Default)]
pub struct BodyShare(Arc<OnceLock<Share>>);

/// A body that is to be [parsed](parse).
pub async fn json(request: Request, limit: usize) -> Answer<Bytes> {
    let mut body = bytes(request, limit).await?;
    super::surrogates::replace_lone(&mut body);
    Ok(body.freeze())
}

pub async fn bytes(request: Request, limit: usize) -> Answer<BytesMut> {
    let mut deadline = Instant::now() + PAUSE + Duration::from_secs(limit as u64 >> 20);
    let BodyShare(share) = request.extensions().get().cloned().unwrap_or_default();
    let (mut body, mut received) = (request.into_body(), BytesMut::new());
    // Larger files are bounded by the quota of uploads.
    let declared = body.size_hint().upper().unwrap_or(u64::MAX);
    let counted = declared.min(limit.min(limits::BATCH_BYTES) as u64) as usize;
    loop {
        let frame =
            tokio::time::timeout_at(deadline.min(Instant::now() + PAUSE).into(), body.frame())
                .await;
        let Some(frame) = frame
            .map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?
        else {
            return Ok(received);
        };
        let frame =
            frame.map_err(|cause| Refusal::invalid(format!("cannot read the body: {cause}")))?;
        received.extend_from_slice(&frame.into_data().unwrap_or_default());
        if received.len() > limit {
            let message = format!("the body is past the limit of {} MiB", limit >> 20);
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        if received.len() > SMALL_BYTES && share.get().is_none() {
            let start = Instant::now();
            let _ = share.set(BODIES.take(counted).await?);
            deadline += start.elapsed();
        }
    }
}

/// A JSON object, whatever the `Content-Type`. No body at all is the empty object.
pub struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        Ok(Self(parse(&json(request, limits::BODY_BYTES).await?)?))
    }
}

pub fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T> {
    // Windows tools put a byte order mark first.
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let body = match body.trim_ascii_start().first() {
        None => b"{}",
        Some(b'{') => body,
        Some(_) => return Err(Error::Invalid("expected a JSON object, in UTF-8".into())),
    };
    // Keeping track of the path is slow, so only a second, failing pass does it.
    serde_json::from_slice(body).map_err(|cause| {
        let traced = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(body),
        );
        Error::Invalid(
            traced
                .err()
                .map_or(cause.to_string(), |traced| traced.to_string()),
        )
    })
}
