//! Segment's tracking API, and what has become of the events that came through it.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, CONTENT_ENCODING};
use axum::http::{HeaderValue, StatusCode};
use bytes::Bytes;
use futures_util::future::try_join_all;
use pgts_wire::message::{Kind, Message};
use pgts_wire::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::extract::{self, Acting, Name, Named, parse};
use super::refusal::{Answer, Refusal};
use crate::error::{Error, Result};
use crate::limits;
use crate::service::Service;
use crate::store::arrivals::{self, Fate};
use crate::visitors::News;
use crate::visitors::messages::Sorter;
use crate::writer::Changes;

pub const ROUTES: [&str; 4] = ["/v1/track", "/v1/identify", "/v1/alias", "/v1/batch"];

/// What is read of a body before its key is known. Segment itself takes half of this.
const KEYLESS_BYTES: usize = 1 << 20;

/// The body, unzipped if it was zipped.
async fn body(request: Request, limit: usize) -> Answer<Bytes> {
    let is_zipped = request
        .headers()
        .get(CONTENT_ENCODING)
        .is_some_and(|name| name == "gzip");
    let mut body = extract::bytes(request, limit).await?;
    if is_zipped {
        let mut plain = Vec::new();
        let mut source = flate2::read::MultiGzDecoder::new(&*body).take(limit as u64 + 1);
        (source.read_to_end(&mut plain))
            .map_err(|cause| Refusal::invalid(format!("cannot unzip the body: {cause}")))?;
        if plain.len() > limit {
            let message = format!("the unzipped body is past the limit of {} MiB", limit >> 20);
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        body = Bytes::from(plain).into();
    }
    super::surrogates::replace_lone(&mut body);
    Ok(body.freeze())
}

/// Moves the body's `writeKey`, if it has one, to where the guard looks for a key.
pub async fn bring_out_key(request: &mut Request) -> Answer<()> {
    #[derive(Deserialize)]
    struct Keyed {
        #[serde(rename = "writeKey")]
        key: String,
    }
    let (mut head, sent) = std::mem::take(request).into_parts();
    let plain = body(Request::from_parts(head.clone(), sent), KEYLESS_BYTES).await?;
    head.headers.remove(CONTENT_ENCODING);
    if let Ok(Keyed { key }) = parse(&plain)
        && let Ok(header) = HeaderValue::try_from(format!("Bearer {key}"))
    {
        head.headers.insert(AUTHORIZATION, header);
    }
    *request = Request::from_parts(head, plain.into());
    Ok(())
}

/// Returns once every bandit has stored its part.
pub async fn deliver(service: &Service, all: Vec<(i64, News)>) -> Result<()> {
    let store = |(bandit, news)| async move {
        let changes = Changes {
            news,
            ..Changes::default()
        };
        match service.queue.store(bandit, changes).await {
            // The bandit was deleted meanwhile.
            Ok(_) | Err(Error::NotFound(_)) => Ok(()),
            Err(cause) => Err(cause),
        }
    };
    try_join_all(all.into_iter().map(store)).await.map(drop)
}

#[derive(Default, Serialize, ToSchema)]
pub struct MessagesReceipt {
    /// Always true, as Segment's own answer has it.
    success: bool,
    /// The messages that are stored, now or before.
    accepted: usize,
    /// Those that no bandit wants.
    ignored: usize,
    /// Sending these again would not help.
    #[schema(inline)]
    refused: Vec<RefusedMessage>,
}

#[derive(Serialize, ToSchema)]
struct RefusedMessage {
    /// Its place in the batch, from 0.
    index: usize,
    message: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(examples(json!({"batch": [{"type": "track", "userId": "u1", "event": "Order Completed"}]})))]
pub struct Messages<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<Message>, max_items = 10000)]
    batch: Vec<&'a RawValue>,
    /// A clock that is off by over ten seconds is corrected by this.
    sent_at: Option<Time>,
}

/// Takes one message of a kind, or else a batch.
async fn take(
    Acting { service, caller }: Acting,
    request: Request,
    kind: Option<Kind>,
) -> Answer<Json<MessagesReceipt>> {
    let body = body(request, limits::BODY_BYTES).await?;
    let is_small = body.len() <= limits::MESSAGE_BYTES;
    let sort = move |service: &Service| {
        let Messages { batch, sent_at } = match kind {
            Some(_) => Messages {
                batch: vec![parse(&body)?],
                sent_at: None,
            },
            None => parse(&body)?,
        };
        limits::check_count("messages", batch.len(), limits::ITEMS)?;
        let (mut sorter, mut receipt) = (
            Sorter::new(service, &caller, sent_at, None),
            MessagesReceipt::default(),
        );
        for (index, message) in batch.into_iter().enumerate() {
            match sorter.add(message, kind) {
                Ok(true) => receipt.accepted += 1,
                Ok(false) => receipt.ignored += 1,
                Err(cause) => receipt.refused.push(RefusedMessage {
                    index,
                    message: cause.to_string(),
                }),
            }
        }
        Ok((sorter.finish(), receipt))
    };
    let (all, mut receipt) = if is_small {
        sort(&service)
    } else {
        service.blocking(sort).await
    }?;
    let is_stored = all.iter().any(|(_, news)| !news.events.is_empty());
    deliver(&service, all).await?;
    // A 400 says that nothing was stored, so it is not for an event that another bandit took.
    if let Some(refused) = receipt.refused.pop_if(|_| kind.is_some() && !is_stored) {
        return Err(Refusal::invalid(refused.message));
    }
    Ok(Json(MessagesReceipt {
        success: true,
        ..receipt
    }))
}

/// Report what a visitor did
///
/// In each bandit that lists the event, it rewards the latest decision that the visitor was shown before it.
#[utoipa::path(post, path = "/v1/track", tag = "visitors", request_body = Message,
    responses((status = OK, description = "Whether any bandit wants it", body = MessagesReceipt)))]
pub async fn track(acting: Acting, request: Request) -> Answer<Json<MessagesReceipt>> {
    take(acting, request, Some(Kind::Track)).await
}

/// Report that an anonymous visitor has logged in
#[utoipa::path(post, path = "/v1/identify", tag = "visitors", request_body = Message,
    responses((status = OK, description = "Whether it links two ids", body = MessagesReceipt)))]
pub async fn identify(acting: Acting, request: Request) -> Answer<Json<MessagesReceipt>> {
    take(acting, request, Some(Kind::Identify)).await
}

/// Report that two ids are one person's
#[utoipa::path(post, path = "/v1/alias", tag = "visitors", request_body = Message,
    responses((status = OK, description = "It is stored", body = MessagesReceipt)))]
pub async fn alias(acting: Acting, request: Request) -> Answer<Json<MessagesReceipt>> {
    take(acting, request, Some(Kind::Alias)).await
}

/// Report several messages
///
/// A message that is not valid is listed in `refused`, and the others are stored all the same.
#[utoipa::path(post, path = "/v1/batch", tag = "visitors", request_body = Messages,
    responses((status = OK, description = "What became of them", body = MessagesReceipt)))]
pub async fn add_messages(acting: Acting, request: Request) -> Answer<Json<MessagesReceipt>> {
    take(acting, request, None).await
}

#[derive(Default, Serialize, ToSchema)]
struct EventCounts {
    /// `identify` stands for all links of two ids.
    name: String,
    /// Those that found a decision, or linked two ids.
    credited: i64,
    /// Those that had come before.
    duplicate: i64,
    /// Those that happened after the window of the visitor's latest decision.
    late: i64,
    /// Those whose visitor has decisions, but was shown none before the event, or none with its item.
    before_decision: i64,
    /// Those whose visitor has no decision. One that comes, or a login, may yet claim them.
    unknown_visitor: i64,
    /// Those that were not valid.
    refused: i64,
    /// Why the latest of them was not.
    cause: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct EventsReport {
    /// The last day's, by name.
    #[schema(inline)]
    events: Vec<EventCounts>,
    /// The events that no bandit lists, since this replica started. A key that is limited to some bandits sees none.
    unlisted: BTreeMap<String, i64>,
    /// The messages that could not be read, by cause, likewise.
    unreadable: BTreeMap<String, i64>,
}

/// See which events arrive, and why some found no decision
#[utoipa::path(get, path = "/v1/bandits/{name}/events", tag = "visitors", params(Name),
    responses((status = OK, description = "Their counts", body = EventsReport)))]
pub async fn count_events(
    Acting { service, caller }: Acting,
    Named(bandit): Named,
) -> Answer<Json<EventsReport>> {
    let (id, service): (_, Arc<Service>) = (bandit.state.id, service);
    let rows = service
        .blocking(move |service| service.database.read(|db| arrivals::recent(db, id)))
        .await?;
    let listed = bandit.state.settings.server.events.keys();
    let mut by_name: BTreeMap<_, _> = listed
        .map(|name| (name.clone(), EventCounts::default()))
        .collect();
    for row in rows {
        let counts = by_name.entry(row.name).or_default();
        *match row.fate {
            Fate::Credited => &mut counts.credited,
            Fate::Duplicate => &mut counts.duplicate,
            Fate::Late => &mut counts.late,
            Fate::BeforeDecision => &mut counts.before_decision,
            Fate::UnknownVisitor => &mut counts.unknown_visitor,
            Fate::Refused => &mut counts.refused,
        } += row.events;
        counts.cause = row.cause.or(counts.cause.take());
    }
    let [unlisted, unreadable] =
        [&service.strays.unlisted, &service.strays.unreadable].map(|counts| match caller.bandits {
            None => counts.lock().clone(),
            Some(_) => BTreeMap::new(),
        });
    Ok(Json(EventsReport {
        events: by_name
            .into_iter()
            .map(|(name, counts)| EventCounts { name, ..counts })
            .collect(),
        unlisted,
        unreadable,
    }))
}
