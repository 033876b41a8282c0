//! A few values by the names of their metrics. They lie inline, so that settings stay `Copy`.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::error::{Result, ensure};

/// Bytes in a metric's name.
pub const NAME_BYTES: usize = 40;

/// Metrics in one bandit.
pub const METRICS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
struct Name {
    bytes: [u8; NAME_BYTES],
    length: u8,
}

impl Name {
    fn new(text: &str) -> Result<Self> {
        check_name(text)?;
        let mut bytes = [0; NAME_BYTES];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        let length = text.len() as u8;
        Ok(Self { bytes, length })
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    #[inline]
    fn text(&self) -> &str {
        str::from_utf8(self.bytes()).expect("it was copied from text")
    }
}

/// Says what is wrong with a metric's name, if anything.
pub fn check_name(name: &str) -> Result<()> {
    ensure!(
        (1..=NAME_BYTES).contains(&name.len()),
        Invalid,
        "a metric's name has {} bytes, but must have from 1 to {NAME_BYTES}",
        name.len()
    );
    ensure!(
        !name.contains(char::is_control),
        Invalid,
        "the metric's name {name:?} holds a control character"
    );
    Ok(())
}

/// A value for each of some metrics, in the order of their names. In JSON it is an object, or null
/// if it is empty.
#[derive(Clone, Copy, PartialEq)]
pub struct ByMetric<T>([Option<(Name, T)>; METRICS]);

impl<T: Copy> Default for ByMetric<T> {
    fn default() -> Self {
        Self([None; METRICS])
    }
}

impl<T: Copy> ByMetric<T> {
    /// A name that comes twice keeps its last value.
    pub fn new<'a>(pairs: impl IntoIterator<Item = (&'a str, T)>) -> Result<Self> {
        let (sorted, mut all) = (BTreeMap::from_iter(pairs), Self::default());
        ensure!(
            sorted.len() <= METRICS,
            Limit,
            "{} metrics are named, but a bandit has at most {METRICS}",
            sorted.len()
        );
        for (place, (name, value)) in all.0.iter_mut().zip(sorted) {
            *place = Some((Name::new(name)?, value));
        }
        Ok(all)
    }

    /// Whether no metric is named.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0[0].is_none()
    }

    /// Each name with its value.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&str, T)> + Clone {
        let pairs = self.0.iter().map_while(Option::as_ref);
        pairs.map(|(name, value)| (name.text(), *value))
    }

    /// The value of the metric with this name.
    #[inline]
    pub fn get(&self, name: &str) -> Option<T> {
        let mut pairs = self.0.iter().map_while(Option::as_ref);
        Some(pairs.find(|pair| pair.0.bytes() == name.as_bytes())?.1)
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for ByMetric<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl<T: Copy + Serialize> Serialize for ByMetric<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.is_empty() {
            true => serializer.serialize_none(),
            false => serializer.collect_map(self.iter()),
        }
    }
}

impl<'de, T: Copy + Deserialize<'de>> Deserialize<'de> for ByMetric<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let pairs = Option::<BTreeMap<String, T>>::deserialize(deserializer)?;
        let pairs = pairs
            .iter()
            .flatten()
            .map(|(name, &value)| (&**name, value));
        Self::new(pairs).map_err(de::Error::custom)
    }
}
