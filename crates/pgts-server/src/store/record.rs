//! A decision or an event as it is stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use pgts::{Features, OptionChances};
use pgts_wire::{Assignment, Measured, SentArm};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::log::Entry;
use crate::database::{from_json, row, to_json};
use crate::error::{Error, Result, ensure};
use crate::offered::Offered;
use crate::ranking::Place;
use crate::settings::Settings;
use crate::time::Micros;

/// The most that one request's records may take. They can be far longer than its body.
const REQUEST_BYTES: usize = 128 << 20;

/// What was on offer and how it was ranked. An event has whatever its sender knew.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Offer {
    /// The JSON of the arms as they were sent. Without it, the whole catalog was offered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arms: Option<Box<RawValue>>,
    /// The JSON of a layout. `arms` then has only its page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub factors: Option<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub option_probabilities: Option<OptionChances>,
    pub ranking: Vec<Place>,
    /// How many slots were asked for, if the ranking has fewer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub k: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distinct: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_version: Option<i64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub defer: bool,
    /// The ids of a Personalizer page's slots, kept with the first one's decision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slots: Vec<String>,
}

row! {
    /// The JSON of a context, of the arms shown, of an [`Offer`], of an [`Assignment`] and of [`Extras`].
    #[derive(Clone, Debug)]
    pub struct Texts {
        pub context: String,
        pub shown: String,
        pub offer: String,
        pub catalog: Option<i64>,
        pub assignment: Option<String>,
        pub extras: Option<String>,
    }
}

/// An assignment as it is stored.
#[derive(Serialize, Deserialize)]
pub struct Enrolment {
    #[serde(flatten)]
    pub assignment: Assignment,
    /// If the visitor first came under another id than `unit`.
    pub first_id: Option<String>,
    /// Whether it was made for a stranger, whom a login then showed to be that visitor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_merged: bool,
    /// For such a one, the holdout that the visitor first met, and whether it held them out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_placement: Option<(f64, bool)>,
}

impl Enrolment {
    pub fn of(texts: &Texts) -> Result<Self> {
        from_json(texts.assignment.as_deref().unwrap_or("{}"))
    }

    /// The id that all of the visitor's decisions have in common.
    pub fn visitor(&self) -> Option<&str> {
        self.first_id.as_deref().or(self.assignment.unit.as_deref())
    }
}

/// Encoded on a request's own thread, as one thread writes for all.
#[derive(Debug)]
pub struct Record {
    pub id: String,
    /// Without this, it is now.
    pub time: Option<Micros>,
    pub texts: Texts,
    pub unit: Option<String>,
    pub active: bool,
    /// A hash of the first slot's arm.
    pub arm: i64,
    /// Known already for an event, which waits for no reward.
    pub event: Option<EventReward>,
}

#[derive(Clone, Copy, Debug)]
pub struct EventReward {
    pub reward: f64,
    pub trials: f64,
    /// How many amounts were not 0.
    pub successes: Option<f64>,
    pub arrived: Option<Micros>,
    pub slot: i64,
}

/// What only some events have.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Extras {
    /// How many events it stands for. Its trials and all its rewards have been multiplied by this.
    pub weight: Option<f64>,
    /// The places of further slots that earned something, each with its successes and total.
    pub slots: Vec<(usize, (f64, f64))>,
    /// For a bandit with metrics, those of each slot that are not 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<(usize, Measured)>,
    /// Whether it came with no time, so that the stored one is only that of its arrival.
    #[serde(default)]
    pub is_untimed: bool,
}

impl Extras {
    pub fn from_json(json: Option<&str>) -> Result<Self> {
        json.map_or(Ok(Self::default()), from_json)
    }

    pub fn to_json(&self) -> Option<String> {
        (self.weight.is_some()
            || !self.slots.is_empty()
            || !self.metrics.is_empty()
            || self.is_untimed)
            .then(|| to_json(self))
    }

    /// Adds what a decision's further slots have earned.
    pub fn credit(&mut self, entry: &Entry, settings: &Settings) {
        let slots = BTreeSet::from_iter(entry.credits.counted().map(|credit| credit.slot));
        for slot in slots.into_iter().filter(|&slot| slot as i64 != entry.slot) {
            let sum = settings.summed(&entry.credits, slot);
            self.slots
                .extend(sum.map(|sum| (slot, settings.counted(sum, 1.0, None))));
        }
    }

    pub fn of_slot(&self, place: usize) -> Option<(f64, f64)> {
        Some(self.slots.iter().find(|slot| slot.0 == place)?.1)
    }
}

/// A version of a catalog that records refer to, with its JSON if it may be new.
pub type CatalogUse = (i64, Option<Arc<str>>);

impl Record {
    /// `offer.arms` and `offer.factors` are filled in from `offered`.
    pub fn new(
        id: String,
        context: &Features,
        offered: &Offered,
        offer: Offer,
        assignment: &Assignment,
    ) -> Result<Self> {
        let stored = |place: &Place| {
            offered
                .stored(&place.arm)
                .ok_or_else(|| Error::Invalid(format!("arm {:?} is not among `arms`", place.arm)))
        };
        let shown = offer
            .ranking
            .iter()
            .map(stored)
            .collect::<Result<Vec<SentArm>>>()?;
        let offer = Offer {
            arms: match offered.factors {
                Some(_) => Some(to_raw_value(&shown).map_err(Error::system)?),
                None => offered.json.clone(),
            },
            factors: offered.factors.clone(),
            ..offer
        };
        let texts = Texts {
            context: to_json(context),
            shown: to_json(&shown),
            offer: to_json(&offer),
            catalog: offered.catalog,
            assignment: (*assignment != Assignment::default()).then(|| to_json(assignment)),
            extras: None,
        };
        Ok(Self {
            id,
            time: None,
            texts,
            unit: assignment.unit.clone(),
            active: !offer.defer,
            arm: offer
                .ranking
                .first()
                .map_or(0, |place| crate::crypto::number(&place.arm)),
            event: None,
        })
    }

    pub fn bytes(&self) -> usize {
        let Texts {
            context,
            shown,
            offer,
            assignment,
            ..
        } = &self.texts;
        let assignment = assignment.as_ref().map_or(0, String::len);
        size_of::<Self>() + self.id.len() + context.len() + shown.len() + offer.len() + assignment
    }

    /// Adds it to the `bytes` of its request's records, and refuses a request that has too many.
    pub fn count_in(&self, bytes: &mut usize) -> Result<()> {
        *bytes += self.bytes();
        ensure!(
            *bytes <= REQUEST_BYTES,
            TooLarge,
            "the request's decisions would take over {} MiB; send fewer",
            REQUEST_BYTES >> 20
        );
        Ok(())
    }
}

/// 32 hexadecimal digits. They start with the time, so that the index grows only at its end.
pub fn fresh_id() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!(
        "{:016x}{:016x}",
        crate::time::now(),
        RandomState::new().hash_one(())
    )
}
