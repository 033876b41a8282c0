//! The `reward` of a report: what one slot earned, or what each did.

use std::fmt;

use pgts_decide::{Reward, limits};
use serde::de::IntoDeserializer;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::ensure;
use crate::limits::check_count;

/// What a decision earned.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Earned {
    /// In the slot of the report's `arm`, or else in the first.
    One(Reward),
    /// In each slot, from the first on.
    BySlot(Vec<Reward>),
}

impl Earned {
    /// Says what any bandit would find wrong with it, in a report that `has_arm` or not.
    pub fn check(&self, has_arm: bool) -> crate::Result<()> {
        match self {
            Self::One(reward) => reward.check_form(),
            Self::BySlot(rewards) => {
                check_count("rewards of slots", rewards.len(), limits::SLOTS)?;
                ensure!(
                    !has_arm,
                    "a list has a reward for every slot, so it takes no `arm`"
                );
                rewards.iter().try_for_each(Reward::check_form)
            }
        }
    }

    /// Each value, with its slot and its metric if they are named. A 0 in a list only holds a
    /// slot's place, and is left out, so that a later click on that slot still counts.
    pub fn values(&self) -> impl Iterator<Item = (Option<usize>, Option<&str>, f64)> {
        let (rewards, is_list) = match self {
            Self::One(reward) => (std::slice::from_ref(reward), false),
            Self::BySlot(rewards) => (&rewards[..], true),
        };
        rewards.iter().enumerate().flat_map(move |(slot, reward)| {
            let given = reward
                .iter()
                .filter(move |&(_, value)| !is_list || value != 0.0);
            given.map(move |(metric, value)| (is_list.then_some(slot), metric, value))
        })
    }
}

impl<'de> Deserialize<'de> for Earned {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(Visitor)
    }
}

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = Earned;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(
            "a reward: a number, an object with a number for each metric, or a list by slot",
        )
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Earned, E> {
        Reward::deserialize(value.into_deserializer()).map(Earned::One)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Earned, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Earned, E> {
        self.visit_f64(value as f64)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, metrics: A) -> Result<Earned, A::Error> {
        Reward::deserialize(MapAccessDeserializer::new(metrics)).map(Earned::One)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, slots: A) -> Result<Earned, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(slots)).map(Earned::BySlot)
    }
}
