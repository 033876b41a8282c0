//! Arms as a request names them, and how a catalog completes them.

use std::fmt;

use pgts_decide::{Arm, Catalog, Features};
use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::limits::{PAYLOAD_BYTES, fits};
use crate::node::Key;
use crate::text::quoted;
use crate::{Result, ensure, invalid};

/// Features, of which null means none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Option<Features>")]
pub struct SentFeatures(pub Features);

impl From<Option<Features>> for SentFeatures {
    fn from(features: Option<Features>) -> Self {
        Self(features.unwrap_or_default())
    }
}

/// The id of an arm or a unit. An integer means its digits.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Label(pub String);

impl Label {
    /// As a visitor's id, unless it [stands for none](crate::message::is_no_id).
    pub fn visitor(self) -> Option<String> {
        Some(self.0).filter(|id| !crate::message::is_no_id(id))
    }
}

impl<T: Into<String>> From<T> for Label {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

/// An arm in a request: an object, or only its id.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(remote = "Self")]
pub struct SentArm {
    /// Its id.
    pub id: String,
    /// Without these it has the catalog's, if there is a catalog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<Features>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<serde_json::Value>,
}

const FIELDS: &[&str] = &[
    "id",
    "features",
    "value",
    "price",
    "min_share",
    "max_share",
    "payload",
];

/// An arm in an event. It may have fields of its logger's own, and is always written as an object.
#[derive(Clone, Debug)]
pub struct EventArm(pub SentArm);

impl SentArm {
    /// With no value, price or shares.
    pub fn new(id: impl Into<String>, features: Option<Features>) -> Self {
        Self {
            id: id.into(),
            features,
            ..Self::default()
        }
    }

    /// An arm's id, value, price and shares, and its features only if it is `with_features`.
    /// No log needs its payload.
    pub fn of(arm: &Arm, with_features: bool) -> Self {
        Self {
            id: arm.id().into(),
            features: with_features.then(|| arm.features().clone()),
            value: arm.value(),
            price: arm.price(),
            min_share: arm.min_share(),
            max_share: arm.max_share(),
            payload: None,
        }
    }

    /// The arm itself. Its own value, price, shares and payload take the place of the catalog's.
    pub fn completed(&self, catalog: Option<&Catalog>) -> Result<Arm> {
        let unknown = || {
            let id = &self.id[..self.id.floor_char_boundary(100)];
            invalid(format!(
                "arm {id:?} is not in the catalog; to offer it all the same, give it `features`, even empty ones"
            ))
        };
        let arm = match (&self.features, catalog) {
            (None, Some(catalog)) => catalog.get(&self.id).ok_or_else(unknown)?.clone(),
            (features, _) => {
                Arm::new(&*self.id).with_features(features.clone().unwrap_or_default())
            }
        };
        ensure!(
            fits(&self.payload, PAYLOAD_BYTES),
            "the payload of arm {} is past the limit of {} KiB",
            quoted(&self.id),
            PAYLOAD_BYTES >> 10
        );
        let arm = self.payload.iter().cloned().fold(arm, Arm::with_payload);
        let arm = self.value.into_iter().fold(arm, Arm::with_value);
        let arm = self.price.into_iter().fold(arm, Arm::with_price);
        let arm = self.min_share.into_iter().fold(arm, Arm::with_min_share);
        Ok(self.max_share.into_iter().fold(arm, Arm::with_max_share))
    }
}

impl Serialize for SentArm {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (
            &self.features,
            [self.value, self.price, self.min_share, self.max_share],
        ) {
            (None, [None, None, None, None]) if self.payload.is_none() => {
                self.id.serialize(serializer)
            }
            _ => Self::serialize(self, serializer),
        }
    }
}

impl Serialize for EventArm {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SentArm::serialize(&self.0, serializer)
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(deserializer.deserialize_any(Reading::Id)?.id))
    }
}

impl<'de> Deserialize<'de> for SentArm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Reading::OfRequest)
    }
}

impl<'de> Deserialize<'de> for EventArm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Reading::OfEvent).map(Self)
    }
}

#[derive(PartialEq)]
enum Reading {
    Id,
    OfRequest,
    OfEvent,
}

impl<'de> de::Visitor<'de> for Reading {
    type Value = SentArm;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Id => "a string or an integer",
            _ => "an arm such as \"a\" or {\"id\": \"a\"}",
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

    fn visit_map<A: de::MapAccess<'de>>(self, mut fields: A) -> Result<SentArm, A::Error> {
        if self == Self::Id {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        let (mut arm, mut seen) = (SentArm::default(), [false; FIELDS.len()]);
        while let Some(Key(name)) = fields.next_key()? {
            match &*name {
                "id" => arm.id = fields.next_value::<Label>()?.0,
                "features" => arm.features = fields.next_value()?,
                "value" => arm.value = fields.next_value()?,
                "price" => arm.price = fields.next_value()?,
                "min_share" => arm.min_share = fields.next_value()?,
                "max_share" => arm.max_share = fields.next_value()?,
                _ if self == Self::OfEvent => drop(fields.next_value::<IgnoredAny>()?),
                "payload" => arm.payload = fields.next_value()?,
                _ => return Err(de::Error::unknown_field(&name, FIELDS)),
            }
            if let Some(place) = FIELDS.iter().position(|known| *known == name)
                && std::mem::replace(&mut seen[place], true)
            {
                return Err(de::Error::duplicate_field(FIELDS[place]));
            }
        }
        seen[0]
            .then_some(arm)
            .ok_or_else(|| de::Error::missing_field("id"))
    }
}
