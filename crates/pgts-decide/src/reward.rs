//! What one decision earned.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::error::{Result, ensure};
use crate::settings::{METRICS, Settings, check_name};

/// What a decision earned: one number, or a value for each of some metrics. A metric that is left
/// out is 0. In JSON it is a number or an object.
#[derive(Clone, Debug, PartialEq)]
pub enum Reward {
    /// The value of the only metric, or of the one named `reward`.
    Number(f64),
    /// Values by their metrics' names.
    Metrics(Vec<(Arc<str>, f64)>),
}

impl Default for Reward {
    fn default() -> Self {
        Self::Number(0.0)
    }
}

impl From<f64> for Reward {
    #[inline]
    fn from(value: f64) -> Self {
        Self::Number(value)
    }
}

impl<N: Into<Arc<str>>> FromIterator<(N, f64)> for Reward {
    fn from_iter<I: IntoIterator<Item = (N, f64)>>(values: I) -> Self {
        let values = values.into_iter().map(|(name, value)| (name.into(), value));
        Self::Metrics(values.collect())
    }
}

impl<const N: usize> From<[(&str, f64); N]> for Reward {
    fn from(values: [(&str, f64); N]) -> Self {
        Self::from_iter(values)
    }
}

impl Reward {
    /// Its value, if it is one number.
    #[inline]
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Number(value) => Some(value),
            Self::Metrics(_) => None,
        }
    }

    /// Each value, with its metric's name if it has one.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Option<&str>, f64)> {
        let (number, named) = match self {
            Self::Number(value) => (Some((None, *value)), &[][..]),
            Self::Metrics(values) => (None, &values[..]),
        };
        let named = named.iter().map(|(name, value)| (Some(&**name), *value));
        number.into_iter().chain(named)
    }

    /// Its value of one of these settings' metrics, if it gives one.
    pub fn get(&self, metric: &str, settings: &Settings) -> Option<f64> {
        let is_it =
            |name: Option<&str>| name.or_else(|| settings.unnamed_metric().ok()) == Some(metric);
        Some(self.iter().find(|&(name, _)| is_it(name))?.1)
    }

    /// Says what a bandit with these settings would find wrong with it, if anything.
    #[inline]
    pub fn check(&self, settings: &Settings) -> Result<()> {
        self.iter()
            .try_for_each(|(metric, value)| settings.check_metric(metric, value))?;
        self.check_form()
    }

    /// Says what any bandit would find wrong with it, if anything.
    #[inline]
    pub fn check_form(&self) -> Result<()> {
        for (at, (metric, value)) in self.iter().enumerate() {
            metric.map_or(Ok(()), check_name)?;
            ensure!(
                at < METRICS,
                Limit,
                "a reward has at most {METRICS} metrics"
            );
            ensure!(
                value.is_finite(),
                Invalid,
                "the reward is {value}, but must be finite"
            );
            ensure!(
                self.iter().take(at).all(|(earlier, _)| earlier != metric),
                Invalid,
                "the metric {:?} is given twice",
                metric.unwrap_or_default()
            );
        }
        Ok(())
    }
}

impl Serialize for Reward {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(value) => value.serialize(serializer),
            Self::Metrics(values) => {
                serializer.collect_map(values.iter().map(|(name, value)| (&**name, value)))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Reward {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Visitor)
    }
}

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = Reward;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a reward: a number, or an object with a number for each metric")
    }

    fn visit_f64<E>(self, value: f64) -> Result<Reward, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Reward, E> {
        Ok(Reward::Number(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Reward, E> {
        Ok(Reward::Number(value as f64))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Reward, A::Error> {
        let mut values = Vec::new();
        while let Some(pair) = map.next_entry::<String, f64>()? {
            if values.len() == METRICS {
                return Err(de::Error::custom(format_args!(
                    "a reward has at most {METRICS} metrics"
                )));
            }
            values.push(pair);
        }
        Ok(Reward::from_iter(values))
    }
}
