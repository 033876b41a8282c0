//! What requests and events say of a whole page: a layout's factors, and the baseline.

use std::fmt;
use std::marker::PhantomData;

use pgts_decide::schema::page;
use pgts_decide::{Arm, Catalog, Layout, limits};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::{RawValue, to_raw_value};

use crate::{Label, Result, SentArm, check_features};

/// An object by factor. Its order and any repeated name are kept, so that a repeat can be refused.
#[derive(Clone, Debug, PartialEq)]
struct ByFactor<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for ByFactor<PhantomData<T>> {
    type Value = ByFactor<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object by factor, such as {\"headline\": [\"a\", \"b\"]}")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut pairs: A) -> Result<ByFactor<T>, A::Error> {
        let mut all = Vec::new();
        while let Some(pair) = pairs.next_entry()? {
            if all.len() == limits::FACTORS {
                let most = limits::FACTORS;
                return Err(de::Error::custom(format!(
                    "a layout has at most {most} factors"
                )));
            }
            all.push(pair);
        }
        Ok(ByFactor(all))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByFactor<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(ByFactor::<PhantomData<T>>(Vec::new()))
    }
}

/// A layout: for each factor, a list of its options. Each is an id, or has `id` and `features`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Factors(ByFactor<Vec<SentArm>>);

impl Factors {
    /// As a request would give it.
    pub fn of(layout: &Layout) -> Self {
        let sent = |option: &Arm| SentArm::of(option, !option.features().is_empty());
        let factors = layout.factors().iter();
        let factors = factors.map(|factor| {
            (
                factor.name().into(),
                factor.options().iter().map(sent).collect(),
            )
        });
        Self(ByFactor(factors.collect()))
    }

    /// Checks them. A catalog has no part in a layout.
    pub fn layout(&self) -> Result<Layout> {
        let option = |sent: &SentArm| {
            sent.features.iter().try_for_each(check_features)?;
            sent.completed(None)
        };
        let mut factors = Vec::new();
        for (name, options) in &self.0.0 {
            let options = options.iter().map(option).collect::<Result<Vec<_>>>()?;
            factors.push((name.as_str(), options));
        }
        Layout::new(factors)
    }

    /// Its JSON.
    pub fn to_raw(&self) -> Box<RawValue> {
        to_raw_value(self).expect("options hold only text and numbers")
    }
}

impl Serialize for Factors {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.0.iter().map(|(name, options)| (name, options)))
    }
}

/// What the rule in use would show: an arm, a list of them for a ranking, or an object that gives
/// each factor of a layout its option.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baseline(
    /// Best first. A layout's page is one arm.
    pub Vec<String>,
);

impl Baseline {
    /// Whether the caller named none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The arm in its first slot.
    pub fn first(&self) -> Option<&str> {
        self.0.first().map(String::as_str)
    }

    /// Skips the arms that have left the catalog, unless the request describes them itself.
    pub fn skip_missing(&mut self, catalog: &Catalog, offered: &[Arm]) {
        let is_offered = |id: &str| offered.iter().any(|arm| arm.id() == id);
        self.0
            .retain(|id| catalog.get(id).is_some() || is_offered(id));
    }
}

impl Serialize for Baseline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0[..] {
            [only] => only.serialize(serializer),
            all => all.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Baseline {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(Self::default())
    }
}

impl<'de> de::Visitor<'de> for Baseline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or an integer, a list of them, or an object of them by factor")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, id: &str) -> Result<Self, E> {
        Ok(Self(vec![id.into()]))
    }

    fn visit_i64<E: de::Error>(self, id: i64) -> Result<Self, E> {
        self.visit_str(&id.to_string())
    }

    fn visit_u64<E: de::Error>(self, id: u64) -> Result<Self, E> {
        self.visit_str(&id.to_string())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, ids: A) -> Result<Self, A::Error> {
        let ids = Vec::<Label>::deserialize(SeqAccessDeserializer::new(ids))?;
        if ids.len() > limits::SLOTS {
            let most = limits::SLOTS;
            return Err(de::Error::custom(format!(
                "a ranking has at most {most} slots"
            )));
        }
        Ok(Self(ids.into_iter().map(|id| id.0).collect()))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, options: A) -> Result<Self, A::Error> {
        let ByFactor::<Label>(options) =
            Deserialize::deserialize(MapAccessDeserializer::new(options))?;
        let options = options
            .iter()
            .map(|(factor, option)| (&**factor, &*option.0));
        Ok(Self(vec![page::id(options)]))
    }
}
