//! How a decision ranked its arms.

use pgts::Arm;
use pgts_wire::ranking::Shown;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub arm: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub propensity: Option<f64>,
    /// Given the slots above.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditional: Option<f64>,
    /// In the order of the arms on offer.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "packed")]
    pub probabilities: Vec<f64>,
}

impl Place {
    pub fn of(shown: Shown, arms: &[Arm]) -> Self {
        Self {
            arm: arms[shown.arm].id().into(),
            propensity: shown.propensity,
            conditional: shown.conditional,
            probabilities: shown.probabilities,
        }
    }
}

/// Most arms have the lowest probability, so only the others are written out.
mod packed {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Form {
        All(Vec<f64>),
        Packed {
            count: usize,
            rest: f64,
            at: Vec<(usize, f64)>,
        },
    }

    pub fn serialize<S: Serializer>(all: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
        let rest = all.iter().copied().fold(1.0, f64::min);
        let at: Vec<_> = all
            .iter()
            .copied()
            .enumerate()
            .filter(|(_, value)| *value != rest)
            .collect();
        match 2 * at.len() + 8 < all.len() {
            true => Form::Packed {
                count: all.len(),
                rest,
                at,
            }
            .serialize(serializer),
            false => all.serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
        match Form::deserialize(deserializer)? {
            Form::All(all) => Ok(all),
            Form::Packed { count, rest, at } => {
                let mut all = vec![rest; count.min(crate::limits::PROBABILITIES)];
                for (index, value) in at {
                    *all.get_mut(index)
                        .ok_or_else(|| serde::de::Error::custom("a probability has no arm"))? =
                        value;
                }
                Ok(all)
            }
        }
    }
}
