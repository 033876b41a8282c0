//! Keys, and the record of what was done with them.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::extract::{Acting, Body, KeyId, Options};
use super::refusal::{Answer, Refusal};
use crate::keys::Caller;
use crate::limits;
use crate::settings::Period;
use crate::store::audit;
use crate::store::keys::{self, Role};
use crate::time::{Micros, Time, exact, now, seconds};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRequest {
    role: Role,
    /// The names of the only bandits that it may use. They need not exist yet.
    #[schema(min_items = 1, max_items = 256)]
    bandits: Option<Vec<String>>,
    /// A note of what it is for.
    #[schema(max_length = 256)]
    label: Option<String>,
    /// When it stops working: a time, or a length of time from now such as `90d`. Without this, never.
    expires: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct NewKey {
    id: String,
    /// The server keeps only its hash, so it cannot be shown again.
    key: String,
}

fn expiry(given: &Time) -> Answer<Micros> {
    if let Time::Text(text) = given
        && let Ok(period) = Period::parse(text)
    {
        return Ok(now() + period.micros());
    }
    exact(given).map_err(|cause| {
        Refusal::invalid(format!(
            "expires: {cause}; a length of time such as \"90d\" will also do"
        ))
    })
}

/// Make a key
#[utoipa::path(post, path = "/v1/keys", tag = "access", request_body = KeyRequest, responses((status = OK, description = "The key", body = NewKey)))]
pub async fn make_key(
    acting: Acting,
    Body(KeyRequest {
        role,
        bandits,
        label,
        expires,
    }): Body<KeyRequest>,
) -> Answer<Json<NewKey>> {
    let expires = expires.as_ref().map(expiry).transpose()?;
    let (id, key) = acting
        .operate(move |operator| {
            operator.make_key(role, bandits, label.unwrap_or_default(), expires)
        })
        .await?;
    Ok(Json(NewKey { id, key }))
}

#[derive(Serialize, ToSchema)]
pub struct Keys {
    keys: Vec<ListedKey>,
}

#[derive(Serialize, ToSchema)]
struct ListedKey {
    id: String,
    role: Role,
    bandits: Option<Vec<String>>,
    label: String,
    /// In seconds since 1970.
    created: f64,
    /// When it stops working, or did.
    expires: Option<f64>,
    /// When a request last had it, to within about ten seconds.
    last_used: Option<f64>,
}

/// List the keys, oldest first
#[utoipa::path(get, path = "/v1/keys", tag = "access", responses((status = OK, description = "Those that have not been revoked", body = Keys)))]
pub async fn list_keys(State(service): Shared) -> Answer<Json<Keys>> {
    let listed = |key: keys::Key| ListedKey {
        id: key.id,
        role: key.role.0,
        bandits: key.bandits.map(|names| names.0),
        label: key.label.0,
        created: seconds(key.created),
        expires: key.expires.map(seconds),
        last_used: key.last_used.map(seconds),
    };
    let all = service
        .blocking(|service| {
            // On a full disk the keys must still be listed.
            let _ = service.keys.store_uses(&service.database);
            service.database.read(keys::all)
        })
        .await?;
    Ok(Json(Keys {
        keys: all.into_iter().map(listed).collect(),
    }))
}

/// Revoke a key
///
/// Other replicas refuse it within a second.
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "access", params(KeyId), responses((status = NO_CONTENT, description = "Revoked")))]
pub async fn revoke_key(acting: Acting, KeyId(id): KeyId) -> Answer<StatusCode> {
    acting
        .operate(move |operator| operator.revoke_key(&id))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read what the caller's own key may do
#[utoipa::path(get, path = "/v1/key", tag = "access", responses((status = OK, description = "Its id, role and bandits", body = Caller)))]
pub async fn get_own_key(acting: Acting) -> Json<Caller> {
    Json(Caller::clone(&acting.caller))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditOptions {
    /// Only the changes to the bandit of this name.
    bandit: Option<String>,
    /// Only those before this time. The last one's `time` gives the next page.
    until: Option<String>,
    /// How many to list. Without this, 100.
    #[param(maximum = 10000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct Audit {
    changes: Vec<Change>,
}

#[derive(Serialize, ToSchema)]
struct Change {
    /// In seconds since 1970.
    time: f64,
    /// The id of the key: `admin` for `PGTS_API_KEY`, and `none` on a server that checks no keys.
    key: String,
    bandit: Option<String>,
    /// Such as `settings`, `upload`, `export` or `make_key`.
    action: String,
    #[schema(value_type = Object)]
    detail: Value,
}

/// List the changes, exports and downloads, newest first
#[utoipa::path(get, path = "/v1/audit", tag = "access", params(AuditOptions), responses((status = OK, description = "The record", body = Audit)))]
pub async fn get_audit(
    Acting { service, caller }: Acting,
    Options(options): Options<AuditOptions>,
) -> Answer<Json<Audit>> {
    let AuditOptions {
        bandit,
        until,
        limit,
    } = options;
    if !caller.may_use(bandit.as_deref().unwrap_or_default()) {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "this key is limited to some bandits; name one of them in `bandit`",
        ));
    }
    bandit.as_deref().map_or(Ok(()), limits::check_name)?;
    let (until, limit) = (
        until.map_or(Ok(Micros::MAX), |text| exact(&Time::Text(text)))?,
        limit.unwrap_or(100),
    );
    limits::check_count("changes", limit, limits::ITEMS)?;
    let found = service
        .blocking(move |service| {
            service
                .database
                .read(|db| audit::before(db, until, bandit.as_deref(), limit as i64))
        })
        .await?;
    let change = |audit::Change {
                      time,
                      key,
                      bandit,
                      action,
                      detail,
                  }| Change {
        time: seconds(time),
        key,
        bandit,
        action,
        detail: detail.0,
    };
    Ok(Json(Audit {
        changes: found.into_iter().map(change).collect(),
    }))
}
