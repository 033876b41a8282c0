use std::fmt;
use std::sync::Arc;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value as Json;

use super::{Features, Symbol, check_text, limits, page};
use crate::error::{Result, check_fraction, check_number, ensure};

/// Something that can be shown. Cloning is cheap.
///
/// In JSON it is an object with an `id`, or the id alone. An integer id stands for its digits.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Arm {
    #[doc(hidden)]
    pub id: Arc<str>,
    #[serde(skip)]
    #[doc(hidden)]
    pub key: u64,
    #[doc(hidden)]
    pub features: Features,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) price: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) min_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) max_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<Arc<Json>>,
}

impl Arm {
    /// An arm with no features.
    pub fn new(id: impl Into<Arc<str>>) -> Self {
        Symbol::new(id).into()
    }

    /// Describes the arm, for this call only: features are never remembered.
    #[must_use]
    #[inline]
    pub fn with_features(self, features: Features) -> Self {
        let of_page = self
            .is_page()
            .then(|| page::with_options(&self.id, &features));
        Self {
            features: of_page.flatten().unwrap_or(features),
            ..self
        }
    }

    /// The keys of its categories' values. Those of a page are its options and their kinds.
    #[doc(hidden)]
    pub fn category_keys(&self) -> impl Iterator<Item = u64> {
        let entries = self.features.entries().iter();
        entries.flat_map(|entry| entry.category_keys())
    }

    /// A page whose `features` have its options among them.
    #[doc(hidden)]
    pub fn page(id: Arc<str>, features: Features) -> Self {
        Self::plain(id, page::KEY, features)
    }

    #[inline]
    fn plain(id: Arc<str>, key: u64, features: Features) -> Self {
        Self {
            id,
            key,
            features,
            value: None,
            price: None,
            min_share: None,
            max_share: None,
            payload: None,
        }
    }

    /// Whether it is a page of a [`Layout`](crate::Layout), as its id shows.
    #[inline]
    pub fn is_page(&self) -> bool {
        self.key == page::KEY
    }

    /// Makes its features [tolerant](Features::tolerant).
    #[must_use]
    pub fn tolerant(mut self) -> Self {
        self.features = self.features.tolerant();
        self
    }

    /// What a success is worth, such as a bid. Arms are ranked by drawn rate times value, and one
    /// without a value is worth 1.
    #[must_use]
    pub fn with_value(mut self, value: f64) -> Self {
        self.value = Some(value);
        self
    }

    /// What showing the arm is known to cost, in the goal's unit. Arms are ranked by drawn reward
    /// times value, less the price.
    #[must_use]
    pub fn with_price(mut self, price: f64) -> Self {
        self.price = Some(price);
        self
    }

    /// The least probability that the arm may have of getting the first slot.
    #[must_use]
    pub fn with_min_share(mut self, share: f64) -> Self {
        self.min_share = Some(share);
        self
    }

    /// The greatest probability that the arm may have of getting the first slot.
    #[must_use]
    pub fn with_max_share(mut self, share: f64) -> Self {
        self.max_share = Some(share);
        self
    }

    /// What your own code needs in order to show the arm, such as a title. The bandit never reads it.
    #[must_use]
    pub fn with_payload(mut self, payload: Json) -> Self {
        self.payload = Some(payload.into());
        self
    }

    /// Its payload, if it was given one.
    pub fn payload(&self) -> Option<&Json> {
        self.payload.as_deref()
    }

    /// The name under which the arm's history is kept.
    #[inline]
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its features as given.
    #[inline]
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// Its value, if it was given one.
    pub fn value(&self) -> Option<f64> {
        self.value
    }

    /// Its price, if it was given one.
    pub fn price(&self) -> Option<f64> {
        self.price
    }

    /// Its least share, if it was given one.
    pub fn min_share(&self) -> Option<f64> {
        self.min_share
    }

    /// Its greatest share, if it was given one.
    pub fn max_share(&self) -> Option<f64> {
        self.max_share
    }

    /// Says what is wrong with the arm's id, features, value, price or shares, if anything.
    #[inline]
    pub fn check(&self) -> Result<()> {
        let is_plain = self.value.is_none() && self.price.is_none() && !self.has_shares();
        if is_plain && self.id.len() <= limits::TEXT_BYTES && self.features.is_sound() {
            return Ok(());
        }
        self.check_each_part()
    }

    fn check_each_part(&self) -> Result<()> {
        let id = &self.id;
        check_text("an arm's id", id)?;
        self.features.check_of(format_args!(" of arm {id:?}"))?;
        if let Some(value) = self.value {
            check_number(format_args!("the value of arm {id:?}"), value)?;
            ensure!(
                value >= 0.0,
                Invalid,
                "the value of arm {id:?} is negative: {value}"
            );
        }
        check_number(
            format_args!("the price of arm {id:?}"),
            self.price.unwrap_or_default(),
        )?;
        let (least, most) = self.shares();
        check_fraction(format_args!("the min_share of arm {id:?}"), least)?;
        check_fraction(format_args!("the max_share of arm {id:?}"), most)?;
        ensure!(
            least <= most,
            Invalid,
            "the min_share of arm {id:?} is {least}, which is above its max_share of {most}"
        );
        Ok(())
    }

    #[inline]
    pub(crate) fn has_shares(&self) -> bool {
        self.min_share.is_some() || self.max_share.is_some()
    }

    /// The bounds on its probability.
    pub(crate) fn shares(&self) -> (f64, f64) {
        (self.min_share.unwrap_or(0.0), self.max_share.unwrap_or(1.0))
    }
}

impl From<Symbol> for Arm {
    #[inline]
    fn from(id: Symbol) -> Self {
        if id.text.starts_with(page::ALL)
            && let Some(options) = page::with_options(&id.text, &Features::new())
        {
            return Self::page(id.text, options);
        }
        Self::plain(id.text, id.key, Features::new())
    }
}

impl<'de> Deserialize<'de> for Arm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ArmVisitor { id_only: false })
    }
}

#[derive(Deserialize)]
struct Fields {
    #[serde(deserialize_with = "read_id")]
    id: Arm,
    #[serde(default)]
    features: Features,
    #[serde(default)]
    value: Option<f64>,
    #[serde(default)]
    price: Option<f64>,
    #[serde(default)]
    min_share: Option<f64>,
    #[serde(default)]
    max_share: Option<f64>,
    #[serde(default)]
    payload: Option<Json>,
}

fn read_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arm, D::Error> {
    deserializer.deserialize_any(ArmVisitor { id_only: true })
}

struct ArmVisitor {
    id_only: bool,
}

impl ArmVisitor {
    fn fields<'de, D: Deserializer<'de>>(
        self,
        source: D,
        found: de::Unexpected,
    ) -> Result<Arm, D::Error> {
        if self.id_only {
            return Err(de::Error::invalid_type(found, &self));
        }
        let fields = Fields::deserialize(source)?;
        Ok(Arm {
            value: fields.value,
            price: fields.price,
            min_share: fields.min_share,
            max_share: fields.max_share,
            payload: fields.payload.map(Arc::new),
            ..fields.id.with_features(fields.features)
        })
    }
}

impl<'de> de::Visitor<'de> for ArmVisitor {
    type Value = Arm;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.id_only {
            true => "an arm's id: a string or an integer",
            false => "an arm: a string, an integer, or an object with an \"id\"",
        })
    }

    fn visit_str<E>(self, id: &str) -> Result<Arm, E> {
        Ok(Arm::new(id))
    }

    fn visit_i64<E>(self, id: i64) -> Result<Arm, E> {
        Ok(Arm::new(id.to_string()))
    }

    fn visit_u64<E>(self, id: u64) -> Result<Arm, E> {
        Ok(Arm::new(id.to_string()))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Arm, A::Error> {
        self.fields(MapAccessDeserializer::new(fields), de::Unexpected::Map)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, fields: A) -> Result<Arm, A::Error> {
        self.fields(SeqAccessDeserializer::new(fields), de::Unexpected::Seq)
    }
}
