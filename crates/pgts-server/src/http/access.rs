//! Which keys may use which route.

use super::{flags, personalizer, segment};
use crate::keys::Caller;
use crate::store::keys::Role;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Open,
    AnyKey,
    Read,
    Decide,
    Catalog,
    Admin,
    /// An admin key that is not limited to some bandits.
    Owner,
}

impl Access {
    /// `route` is the pattern that matched, or `other`. A route that has no rule is closed to all but the owner.
    pub fn of(method: &str, route: &str) -> Self {
        let method = if method == "HEAD" { "GET" } else { method };
        match route.strip_prefix("/v1/bandits/{name}") {
            Some(rest) => match (method, rest) {
                ("GET", "" | "/arms") => Self::AnyKey,
                (
                    "GET",
                    "/insight" | "/charts" | "/lift" | "/tests" | "/checkpoints" | "/events",
                )
                | ("POST", "/compare" | "/plan") => Self::Read,
                ("PATCH", "/arms") => Self::Catalog,
                ("GET", "/pool") => Self::Decide,
                (
                    "POST",
                    "/decisions"
                    | "/decisions/{id}/reward"
                    | "/decisions/{id}/activate"
                    | "/batch"
                    | "/events",
                ) => Self::Decide,
                ("GET", "/export" | "/model" | "/decisions/{id}" | "/stored")
                | ("PUT", "" | "/arms" | "/model")
                | ("PATCH" | "DELETE", "") => Self::Admin,
                ("POST", "/pause" | "/resume" | "/checkpoints" | "/rollback" | "/retractions") => {
                    Self::Admin
                }
                _ => Self::Owner,
            },
            None => match (method, route) {
                (_, "/" | "/healthz") => Self::Open,
                (_, "other") | ("GET", "/openapi.json" | "/v1/key" | "/v1/bandits") => Self::AnyKey,
                ("GET", "/metrics") => Self::Read,
                ("GET", "/v1/audit") | (_, "/v1/units/{id}") => Self::Admin,
                ("POST", flags::ROUTE) => Self::Decide,
                ("POST", _) if segment::ROUTES.contains(&route) => Self::Decide,
                ("POST", _) if route.starts_with(personalizer::ROOT) => Self::Decide,
                _ => Self::Owner,
            },
        }
    }

    pub fn admits(self, caller: &Caller) -> bool {
        match (self, caller.role) {
            (Self::Owner, role) => role == Role::Admin && caller.bandits.is_none(),
            (_, Role::Catalog) => matches!(self, Self::Open | Self::Catalog),
            (Self::Open | Self::AnyKey, _) | (_, Role::Admin) => true,
            (Self::Read, Role::Read) | (Self::Decide, Role::Decide) => true,
            _ => false,
        }
    }

    pub fn needs(self) -> &'static str {
        match self {
            Self::Open => "no key",
            Self::AnyKey => "a key with the role read, decide or admin",
            Self::Catalog => "a key with the role catalog or admin",
            Self::Read => "a key with the role read or admin",
            Self::Decide => "a key with the role decide or admin",
            Self::Admin => "a key with the role admin",
            Self::Owner => "an admin key that is not limited to some bandits",
        }
    }
}
