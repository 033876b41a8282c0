//! Making and revoking keys.

use serde_json::json;

use super::operator::Operator;
use crate::database::Json;
use crate::error::{Result, ensure};
use crate::keys::PREFIX;
use crate::store::keys::{self, Key, Role};
use crate::time::{self, Micros};
use crate::{crypto, limits};

impl Operator<'_> {
    /// Returns the key's id, and the key itself, which is never seen again.
    pub fn make_key(
        &self,
        role: Role,
        bandits: Option<Vec<String>>,
        label: String,
        expires: Option<Micros>,
    ) -> Result<(String, String)> {
        let service = self.service;
        ensure!(
            service.keys.are_required(),
            Conflict,
            "a server without PGTS_API_KEY checks no keys; set it first"
        );
        if let Some(names) = &bandits {
            ensure!(
                !names.is_empty(),
                Invalid,
                "`bandits` is empty; leave it out for a key to all of them"
            );
            limits::check_count("bandits", names.len(), limits::BANDITS)?;
            names.iter().try_for_each(|name| limits::check_name(name))?;
        }
        limits::check_count(
            "characters of a label",
            label.chars().count(),
            limits::ID_CHARACTERS,
        )?;
        ensure!(
            expires.is_none_or(|expires| expires > time::now()),
            Invalid,
            "`expires` is in the past; give a later time, or a length of time such as \"90d\""
        );
        let (id, secret) = (
            crypto::secret::<8>(),
            format!("{PREFIX}{}", crypto::secret::<32>()),
        );
        let detail = json!({"id": id, "role": role, "bandits": bandits, "label": label, "expires": expires.map(time::seconds)});
        service.database.write(|db| {
            keys::lock(db)?;
            ensure!(
                keys::all(db)?.len() < limits::KEYS,
                Conflict,
                "there are {} keys, which is the limit; revoke one first",
                limits::KEYS
            );
            let hash = crypto::sha256(secret.as_bytes()).into();
            let key = Key {
                id: id.clone(),
                hash,
                role: Json(role),
                bandits: bandits.map(Json),
                label: Json(label),
                created: db.now()?,
                expires,
                last_used: None,
            };
            keys::insert(db, &key)?;
            self.record(db, None, "make_key", &detail)
        })?;
        service.keys.sync(&service.database).map(|()| (id, secret))
    }

    pub fn revoke_key(&self, id: &str) -> Result<()> {
        let service = self.service;
        service.database.write(|db| {
            keys::lock(db)?;
            ensure!(
                limits::check_name(id).is_ok() && keys::revoke(db, id)?,
                NotFound,
                "there is no such key"
            );
            self.record(db, None, "revoke_key", &json!({"id": id}))
        })?;
        service.keys.sync(&service.database)
    }
}
