//! Arms as a request names them, and how a catalog completes them.

use std::fmt;
use std::sync::Arc;

use pgts::{Arm, Catalog, Features, Request};
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::{RawValue, to_raw_value};

use crate::error::{Error, Result};
use crate::limits;

/// The id of an arm or a unit. An integer means its digits.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Label(pub String);

/// An arm that has no `features` takes the catalog's, if there is a catalog.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct SentArm {
    #[serde(deserialize_with = "text_or_digits")]
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<Features>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_share: Option<f64>,
}

impl SentArm {
    pub fn new(id: impl Into<String>, features: Option<Features>) -> Self {
        Self {
            id: id.into(),
            features,
            value: None,
            min_share: None,
            max_share: None,
        }
    }

    pub fn completed(&self, catalog: Option<&Catalog>) -> Result<Arm> {
        let unknown = || {
            let id = &self.id[..self.id.floor_char_boundary(100)];
            Error::Invalid(format!(
                "arm {id:?} is not in the catalog; to offer it all the same, give it `features`, even empty ones"
            ))
        };
        let arm = match (&self.features, catalog) {
            (None, Some(catalog)) => catalog.get(&self.id).ok_or_else(unknown)?.clone(),
            (features, _) => {
                Arm::new(&*self.id).with_features(features.clone().unwrap_or_default())
            }
        };
        let arm = self.value.into_iter().fold(arm, Arm::with_value);
        let arm = self.min_share.into_iter().fold(arm, Arm::with_min_share);
        Ok(self.max_share.into_iter().fold(arm, Arm::with_max_share))
    }
}

impl Serialize for SentArm {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self {
                features: None,
                value: None,
                min_share: None,
                max_share: None,
                id,
            } => id.serialize(serializer),
            _ => Self::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for SentArm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ArmVisitor {
            takes_objects: true,
        })
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        text_or_digits(deserializer).map(Self)
    }
}

fn text_or_digits<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(deserializer
        .deserialize_any(ArmVisitor {
            takes_objects: false,
        })?
        .id)
}

struct ArmVisitor {
    takes_objects: bool,
}

impl<'de> de::Visitor<'de> for ArmVisitor {
    type Value = SentArm;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.takes_objects {
            "an arm such as \"a\" or {\"id\": \"a\"}"
        } else {
            "a string or an integer"
        })
    }

    fn visit_str<E>(self, id: &str) -> Result<SentArm, E> {
        Ok(SentArm::new(id, None))
    }

    fn visit_i64<E>(self, id: i64) -> Result<SentArm, E> {
        Ok(SentArm::new(id.to_string(), None))
    }

    fn visit_u64<E>(self, id: u64) -> Result<SentArm, E> {
        Ok(SentArm::new(id.to_string(), None))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<SentArm, A::Error> {
        match self.takes_objects {
            true => SentArm::deserialize(MapAccessDeserializer::new(fields)),
            false => Err(de::Error::invalid_type(de::Unexpected::Map, &self)),
        }
    }
}

/// A catalog, with its version.
pub type Version = (i64, Catalog);

/// The arms of a request: complete and checked, and in the form that is stored.
#[derive(Clone)]
pub struct Offered {
    /// It has no context yet.
    pub request: Request,
    /// The version of the catalog that they need.
    pub catalog: Option<i64>,
    pub json: Option<Box<RawValue>>,
    listed: Listed,
}

#[derive(Clone)]
enum Listed {
    Sent(Vec<SentArm>),
    Whole(Catalog),
}

impl Offered {
    /// Without `sent`, the whole catalog is offered.
    pub fn new(sent: Option<Vec<SentArm>>, catalog: Option<&Version>) -> Result<Self> {
        let Some(sent) = sent else {
            let missing = || {
                Error::Invalid(
                    "missing field `arms`, which only a bandit with a catalog can do without"
                        .into(),
                )
            };
            return Ok(Self::whole(catalog.ok_or_else(missing)?));
        };
        limits::check_count("arms", sent.len(), limits::ARMS)?;
        sent.iter()
            .flat_map(|arm| &arm.features)
            .try_for_each(limits::check_features)?;
        let catalog = catalog.filter(|_| sent.iter().any(|arm| arm.features.is_none()));
        let arms = sent
            .iter()
            .map(|arm| arm.completed(catalog.map(|(_, catalog)| catalog)));
        let request = Request::new(arms.collect::<Result<Arc<_>>>()?);
        request.check()?;
        Ok(Self {
            request,
            catalog: catalog.map(|(version, _)| *version),
            json: Some(to_raw_value(&sent).map_err(Error::system)?),
            listed: Listed::Sent(sent),
        })
    }

    pub fn whole((version, catalog): &Version) -> Self {
        Self {
            request: catalog.into(),
            catalog: Some(*version),
            json: None,
            listed: Listed::Whole(catalog.clone()),
        }
    }

    pub fn arms(&self) -> &[Arm] {
        self.request.arms()
    }

    /// The arm with this id, as it is stored.
    pub fn stored(&self, id: &str) -> Option<SentArm> {
        match &self.listed {
            Listed::Sent(sent) => sent.iter().find(|arm| arm.id == id).cloned(),
            Listed::Whole(catalog) => catalog.get(id).map(|_| SentArm::new(id, None)),
        }
    }
}
