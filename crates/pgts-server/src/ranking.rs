//! How a decision ranked its arms, and which group it was in.

use pgts::Group;
use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::limits;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub arm: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub propensity: Option<f64>,
    /// In the order of the arms on offer.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "packed")]
    pub probabilities: Vec<f64>,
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

/// A decision's part in the comparison with the baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Group>,
    /// The share of traffic that was held out at the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdout: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
}

impl Assignment {
    /// Checks it, and drops what says only that there was no holdout.
    pub fn checked(mut self) -> Result<Self> {
        ensure!(
            self.unit
                .as_deref()
                .is_none_or(|unit| limits::check_id(unit).is_ok()),
            Invalid,
            "`unit` must have 1 to {} characters, none of them a control character",
            limits::ID_CHARACTERS
        );
        match (self.holdout, self.group) {
            (None | Some(0.0), None | Some(Group::Bandit)) => {
                (self.holdout, self.group) = (None, None)
            }
            (None, _) => {}
            (Some(share), group) => {
                ensure!(
                    (0.0..=1.0).contains(&share),
                    Invalid,
                    "`holdout` must be from 0 to 1"
                );
                ensure!(group.is_some(), Invalid, "`holdout` needs `group`");
            }
        }
        Ok(self)
    }
}
