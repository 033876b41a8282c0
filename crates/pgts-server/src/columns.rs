//! Mending features so that a model can take them: whatever was acknowledged must be learnt.

use foldhash::{HashMap, HashSet};
use pgts::serving::Snapshot;
use pgts::{Arm, Features, KnownFeature, Value};

use crate::limits::CATEGORIES;

pub const OTHER: &str = "(other)";

#[derive(Clone, Copy, Debug)]
pub enum Side {
    Context,
    Arms,
}

/// Why a value was changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// A number where there have been categories, or the reverse. It counts as absent.
    WrongType,
    /// A category that there is no column for. It counts as [`OTHER`].
    Other,
    /// A new feature that there is no column for. It counts as absent.
    NoRoom,
}

#[derive(Clone, Debug)]
enum Kind {
    Number,
    Categories(HashSet<String>),
}

/// The features that a model knows. Each is counted with the column that it may still need: for a
/// number's absence, or for other categories.
#[derive(Clone, Debug)]
pub struct Columns {
    kinds: [HashMap<String, Kind>; 2],
    widths: [usize; 2],
}

fn category(value: &Value) -> Option<&str> {
    match value {
        Value::Category(text) => Some(text),
        Value::Boolean(value) => Some(if *value { "true" } else { "false" }),
        _ => None,
    }
}

fn is_within_limits([context, arms]: [usize; 2]) -> bool {
    context <= pgts::limits::CONTEXT_COLUMNS && context * arms <= pgts::limits::SHARED_COLUMNS
}

impl Columns {
    pub fn of(pool: &Snapshot) -> Self {
        let kind = |feature: KnownFeature| {
            let named = |all: Vec<String>| {
                Kind::Categories(all.into_iter().filter(|text| text != OTHER).collect())
            };
            (feature.name, feature.categories.map_or(Kind::Number, named))
        };
        let width = |kind: &Kind| match kind {
            Kind::Number => 2,
            Kind::Categories(known) => known.len() + 1,
        };
        let kinds: [HashMap<_, _>; 2] = pool
            .features()
            .map(|side| side.into_iter().map(kind).collect());
        Self {
            widths: kinds
                .each_ref()
                .map(|side| 1 + side.values().map(width).sum::<usize>()),
            kinds,
        }
    }

    pub fn knows(&self, side: Side, name: &str) -> bool {
        self.kinds[side as usize].contains_key(name)
    }

    /// How many columns a value would add, or why it cannot be taken as it is.
    fn cost(&self, side: Side, name: &str, value: &Value) -> Result<usize, Fault> {
        let (cost, fault) = match (self.kinds[side as usize].get(name), category(value)) {
            _ if *value == Value::Absent => return Ok(0),
            (Some(Kind::Number), None) => return Ok(0),
            (Some(Kind::Categories(known)), Some(text))
                if known.contains(text) || text == OTHER =>
            {
                return Ok(0);
            }
            (Some(Kind::Categories(known)), Some(_)) if known.len() >= CATEGORIES => {
                return Err(Fault::Other);
            }
            (Some(Kind::Categories(_)), Some(_)) => (1, Fault::Other),
            (Some(_), _) => return Err(Fault::WrongType),
            (None, text) => (if text == Some(OTHER) { 1 } else { 2 }, Fault::NoRoom),
        };
        let mut widths = self.widths;
        widths[side as usize] += cost;
        is_within_limits(widths).then_some(cost).ok_or(fault)
    }

    /// The features as the model would learn them next, if any must change.
    pub fn mend(&self, side: Side, features: &Features) -> Option<Features> {
        let mut mended = None;
        for (name, value) in features.iter() {
            if let Err(fault) = self.cost(side, name, value) {
                mended = Some(
                    mended
                        .unwrap_or_else(|| features.clone())
                        .with(name, fault.stand_in()),
                );
            }
        }
        mended
    }

    /// The arms as the model would learn them next, if any must change.
    pub fn mend_arms(&self, arms: &[Arm]) -> Option<Vec<Arm>> {
        let mut mended = None;
        for (index, arm) in arms.iter().enumerate() {
            if let Some(features) = self.mend(Side::Arms, arm.features()) {
                mended.get_or_insert_with(|| arms.to_vec())[index] =
                    arm.clone().with_features(features);
            }
        }
        mended
    }

    /// Mends features that are about to be learnt, and gives columns to what is new.
    pub fn admit(
        &mut self,
        side: Side,
        features: &Features,
        mut noted: impl FnMut(Fault),
    ) -> Features {
        let mut mended = features.clone();
        for (name, value) in features.iter() {
            match self.cost(side, name, value) {
                Ok(0) => {}
                Ok(cost) => self.add(side, name, value, cost),
                Err(fault) => {
                    noted(fault);
                    mended = mended.with(name, fault.stand_in());
                }
            }
        }
        mended
    }

    pub fn admit_arm(&mut self, arm: &Arm, noted: impl FnMut(Fault)) -> Arm {
        arm.clone()
            .with_features(self.admit(Side::Arms, arm.features(), noted))
    }

    fn add(&mut self, side: Side, name: &str, value: &Value, cost: usize) {
        self.widths[side as usize] += cost;
        let new = category(value).map_or(Kind::Number, |_| Kind::Categories(HashSet::default()));
        if let Kind::Categories(known) = self.kinds[side as usize].entry(name.into()).or_insert(new)
        {
            known.extend(
                category(value)
                    .filter(|text| *text != OTHER)
                    .map(String::from),
            );
        }
    }
}

impl Fault {
    fn stand_in(self) -> Value {
        match self {
            Self::Other => OTHER.into(),
            Self::WrongType | Self::NoRoom => Value::Absent,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::WrongType => "wrong_type",
            Self::Other => "other_category",
            Self::NoRoom => "no_room",
        }
    }
}
