//! Format 2, which the second release wrote: these fields, one after another, in the postcard format.
//!
//! It is read straight into format 3's messages, whose other fields stay empty. No declaration here
//! may change the bytes that it reads.

use indexmap::IndexMap;
use prost::Message;
use serde::Deserialize;

use super::invalid;
use super::v3::*;
use crate::error::{Result, ensure};
use pgts_decide::stored::form::*;

trait Read: Sized {
    /// Takes a value off the front of `from`.
    fn read(from: &mut &[u8]) -> Result<Self>;
}

macro_rules! by_postcard {
    ($($type:ty),*) => {$(
        impl Read for $type {
            #[inline]
            fn read(from: &mut &[u8]) -> Result<Self> {
                let value;
                (value, *from) = postcard::take_from_bytes(from).map_err(invalid)?;
                Ok(value)
            }
        }
    )*};
}
by_postcard!(bool, u8, u32, u64, f32, f64, String, [u8; 8]);

/// Declares a struct's fields in order, each with the type that it was written as.
macro_rules! fields {
    ($($name:ty { $($field:ident: $type:ty),* })*) => {$(
        impl Read for $name {
            #[allow(clippy::needless_update, clippy::useless_conversion)]
            fn read(from: &mut &[u8]) -> Result<Self> {
                Ok(Self { $($field: <$type>::read(from)?.into(),)* ..Self::default() })
            }
        }
    )*};
}

/// Declares a type that was written as another.
macro_rules! written_as {
    ($($name:ty as $type:ty: |$written:pat_param| $convert:expr;)*) => {$(
        impl Read for $name {
            fn read(from: &mut &[u8]) -> Result<Self> {
                let $written = <$type>::read(from)?;
                Ok($convert)
            }
        }
    )*};
}

fields! {
    Two { first: f64, second: f64 }
    Counts { successes: f64, trials: f64 }
    RewardSums { successes: f64, trials: f64, total: f64, total_of_squares: f64 }
    Clock { events: f64, seconds: Option<f64> }

    Marker { is_absence: bool, column: u32 }
    NumberFrame { centre: f64, gain: f64, bounds: Two, knots: Vec<f64>, slope: u32, marker: Marker, curve: Vec<u32> }
    Projection { mean: Vec<f32>, basis: Lanes, columns: Vec<u32> }
    Cut { number: Option<NumberFrame>, values: Vec<u32> }
    Axis { feature: u32, cut: Cut }
    Pair { term: u32, axes: [Axis; 2], columns: Vec<u32> }
    Column { term: u32, key: u64, label: Option<String>, weight: f64, average: f32, is_live: bool, is_rare: bool, has_products: bool }
    Sides<Vocabulary> { context: Vocabulary, arms: Vocabulary }

    PriorScales { shared_constant: f64, feature_slope: f64, shared_slope: f64, arm_constant: f64, arm_residual: f64, arm_slope: f64, slot: f64 }
    Evidence { squares: f64, determined: f64, information: f64 }
    GroupScale { key: u64, log_sd: f64, past: Evidence }
    FamilyScale { key: u64, log_sd: f64 }
    Scales { model: bool, fixed: PriorScales, arms_have_features: bool, constant: f64, matching: f64, groups: Vec<GroupScale>, families: Vec<FamilyScale> }

    SharedDraws { arm_column: u64, draws: Draws }
    Shared { vocabularies: Sides<Vocabulary>, scales: Scales, draws: Vec<SharedDraws>, weight: f64, log_unit: f64 }
    ArmDraws { id: String, draws: Draws, sums: RewardSums }
    Posterior { shared: Shared, arms: Keyed<ArmDraws> }
    Manifest { settings: String, version: u64, seed: u64, prior_seed: u64 }
    NewKind { name: String, kind: Kind }
    NewKinds { features: Keyed<NewKind> }
    Sides<NewKinds> { context: NewKinds, arms: NewKinds }

    DenseFactor { precision: Vec<f64>, shift: Vec<f64> }
    Anchor { group: u64, row: Vec<f32>, trials: f64 }
    Folded { keys: Vec<u64>, factor: DenseFactor, anchors: Vec<Anchor>, tails: Tails }
    Root { diagonal: Vec<f32>, head: Vec<u32>, upper: Vec<f32> }
    Tracker { root: Root, slope: Vec<f32>, information: f32 }
    History {
        id: String, first: Vec<u32>, latest: Features, rows: Rows, waiting: Rows, folded: Option<Folded>,
        total: RewardSums, sums: RewardSums, waiting_sums: RewardSums, weight: Counts, drawn: Counts, last_seen: Clock, kicks: u8, tracker: Tracker
    }
    Arms { histories: Keyed<History> }
    Schedule { drawn: f64, decayed: f64, observations: f64, credit: f64, cost: f64, refreshes: u64, must_restart: bool }
    Part {
        is_size: bool, vocabularies: Sides<Vocabulary>, scales: Scales, arms: Arms, retired: Option<Folded>, tails: Tails,
        weight: Counts, temper: f64, strictness: f64, kicks: u8, schedule: Schedule
    }
    Sizes { part: Part, unit: f64, recent: Vec<f64>, median: f64, sales: u64, squares: f64, errors: f64 }
    Texts { items: Vec<String> }
    Numbers { items: Vec<f64> }
    Features { entries: Vec<Entry> }
    Arm { id: String, features: Features }
    Observation { arm: Arm, context: Features, counts: Counts, total: Option<f64>, slot: u64, time: Option<f64> }
    Held { observation: Observation, learnt_at: f64 }
    Guard { held: Vec<Held>, support: u64 }
    Report { acceptance: f64, failure: Option<String>, waits: u64, patience: u64 }
    Reservoir { contexts: Vec<Features>, offered: u64 }
    Learner {
        chance: Part, sizes: Option<Sizes>, clock: Clock, guard: Guard, origin: Clock, period: Option<Two>, total: RewardSums,
        pending: f64, reservoir: Reservoir, report: Report
    }

    Arrivals { window: f64, arrived: Vec<f64>, watched: Vec<f64>, late: f64 }
    // What follows the queue of waiting decisions.
    Waiting {
        arrivals: Option<Arrivals>, now: Option<f64>, ahead: u32, earliest_ahead: f64, behind: u32, patience: u64, told_at: Option<f64>
    }
}

written_as! {
    [Axis; 2] as (Axis, Axis): |axes| axes.into();
    Kind as u64: |tag| Kind { class: tag.min(3) as u32, length: tag.saturating_sub(3) };
    Draws as (Vec<u32>, Vec<f64>, Vec<Lanes>): |(columns, centres, groups)|
        Draws { columns, centres, deviations: groups.into_iter().map(Vec::from).collect() };
    Tails as Vec<(u64, f64, f64)>: |tails| {
        let (keys, precisions, shifts) = tails.into_iter().collect();
        Tails { keys, precisions, shifts }
    };
    Rows as Keyed<(Vec<u32>, Option<Vec<u32>>, Counts)>: |written| {
        let mut rows = Rows::default();
        for (context, features, counts) in Vec::from(written) {
            rows.push(&context, features.as_deref(), counts);
        }
        rows
    };
}

/// A feature, with the frame of a number or the projection of a vector.
struct Framed(Feature, Option<NumberFrame>, Option<Projection>);

impl Read for Framed {
    fn read(from: &mut &[u8]) -> Result<Self> {
        let (name, key, kind) = Read::read(from)?;
        let (frame, projection) = Read::read(from)?;
        let ((weight, count, framed_at), is_frozen, values) = Read::read(from)?;
        let feature = Feature {
            name,
            key,
            kind,
            weight,
            count,
            framed_at,
            is_frozen,
            values,
        };
        Ok(Self(feature, frame, projection))
    }
}

impl Read for Vocabulary {
    fn read(from: &mut &[u8]) -> Result<Self> {
        let (mut features, mut frames, mut projections) = (Vec::new(), Vec::new(), Vec::new());
        for place in Vec::<Option<Framed>>::read(from)? {
            let feature = place.map(|Framed(feature, frame, projection)| {
                frames.extend(frame);
                projections.extend(projection);
                feature
            });
            features.push(FeaturePlace { feature });
        }
        let (columns, pairs) = Read::read(from)?;
        let terms = [
            (NumberFrames::NAME, NumberFrames { frames }.encode_to_vec()),
            (Vectors::NAME, Vectors { projections }.encode_to_vec()),
            (Pairs::NAME, Pairs { pairs }.encode_to_vec()),
        ];
        let terms = terms.into_iter().filter(|(_, bytes)| !bytes.is_empty());
        let terms = terms
            .map(|(name, bytes)| Term {
                name: name.into(),
                bytes,
            })
            .collect();
        Ok(Self {
            features,
            columns,
            terms,
            ..Self::default()
        })
    }
}

/// A list of 64 little-endian `f32`s at a time.
struct Lanes(Vec<u8>);

impl Read for Lanes {
    fn read(from: &mut &[u8]) -> Result<Self> {
        let length = (u64::read(from)? as usize).saturating_mul(256);
        let bytes = from.split_off(..length);
        Ok(Self(
            bytes.ok_or_else(|| invalid("it ends too soon"))?.into(),
        ))
    }
}

impl From<Lanes> for Vec<u8> {
    fn from(lanes: Lanes) -> Self {
        lanes.0
    }
}

/// A list whose items each come after a key that follows from them.
struct Keyed<T>(Vec<(u64, T)>);

impl<T: Read> Read for Keyed<T> {
    fn read(from: &mut &[u8]) -> Result<Self> {
        Vec::read(from).map(Self)
    }
}

impl<T> From<Keyed<T>> for Vec<T> {
    fn from(list: Keyed<T>) -> Self {
        list.0.into_iter().map(|(_, item)| item).collect()
    }
}

impl<T: Read> Read for Option<T> {
    fn read(from: &mut &[u8]) -> Result<Self> {
        bool::read(from)?.then(|| T::read(from)).transpose()
    }
}

impl<T: Read> Read for Vec<T> {
    fn read(from: &mut &[u8]) -> Result<Self> {
        let count = u64::read(from)?;
        ensure!(
            count <= from.len() as u64,
            Invalid,
            "a list is longer than the file"
        );
        (0..count).map(|_| T::read(from)).collect()
    }
}

impl<A: Read, B: Read> Read for (A, B) {
    fn read(from: &mut &[u8]) -> Result<Self> {
        Ok((A::read(from)?, B::read(from)?))
    }
}

impl<A: Read, B: Read, C: Read> Read for (A, B, C) {
    fn read(from: &mut &[u8]) -> Result<Self> {
        Ok((A::read(from)?, B::read(from)?, C::read(from)?))
    }
}

impl Read for Entry {
    fn read(from: &mut &[u8]) -> Result<Self> {
        let name = String::read(from)?;
        let value = match u8::read(from)? {
            0 => None,
            1 => Some(Value::Boolean(Read::read(from)?)),
            2 => Some(Value::Number(Read::read(from)?)),
            3 => Some(Value::Category(Read::read(from)?)),
            4 => Some(Value::List(Read::read(from)?)),
            5 => Some(Value::Vector(Read::read(from)?)),
            _ => return Err(invalid("a feature is not valid")),
        };
        Ok(Self { name, value })
    }
}

/// A feature's value in the JSON of the waiting decisions.
#[derive(Deserialize)]
#[serde(untagged)]
enum JsonValue {
    Boolean(bool),
    Number(f64),
    Category(String),
    List(Vec<String>),
    Vector(Vec<f64>),
}

type JsonFeatures = IndexMap<String, Option<JsonValue>>;

#[derive(Deserialize)]
struct JsonArm {
    id: String,
    features: JsonFeatures,
}

fn features(json: JsonFeatures) -> Features {
    let value = |json| match json {
        JsonValue::Boolean(flag) => Value::Boolean(flag),
        JsonValue::Number(number) => Value::Number(number),
        JsonValue::Category(text) => Value::Category(text),
        JsonValue::List(items) => Value::List(Texts { items }),
        JsonValue::Vector(items) => Value::Vector(Numbers { items }),
    };
    let entries = json.into_iter().map(|(name, json)| Entry {
        name,
        value: json.map(value),
    });
    Features {
        entries: entries.collect(),
    }
}

/// A waiting slot: its id, its row and time, and its reward with its delay.
type Slot = ([u8; 8], (u32, f64), Option<(f64, f32)>);

fn waiting(mut bytes: &[u8]) -> Result<Waiting> {
    let (json, queue, mut waiting) = <(String, Vec<Slot>, Waiting)>::read(&mut bytes)?;
    let rows: Vec<(JsonArm, JsonFeatures, u64)> = serde_json::from_str(&json).map_err(invalid)?;
    let shown = rows.into_iter().map(|(arm, context, slot)| Shown {
        arm: Arm {
            id: arm.id,
            features: features(arm.features),
        },
        context: features(context),
        slot,
        repeats: Vec::new(),
    });
    waiting.shown = shown.collect();
    for (id, (row, time), reward) in queue {
        waiting.push(u64::from_le_bytes(id), row, time, reward);
    }
    Ok(waiting)
}

/// The body of a model file. It ends before the waiting decisions if none has ever waited.
pub(super) fn model(mut body: &[u8]) -> Result<Model> {
    let (learner, mut manifest) = <(Learner, Manifest)>::read(&mut body)?;
    let (chance, size) = <(Posterior, Option<Posterior>)>::read(&mut body)?;
    (manifest.arms, manifest.new_kinds) = (chance.arms.len() as u64, Read::read(&mut body)?);
    Ok(Model {
        learner: Some(learner),
        pool: Some(Pool {
            manifest: Some(manifest),
            chance: Some(chance),
            size,
            others: Vec::new(),
        }),
        decisions: Read::read(&mut body)?,
        waiting: (!body.is_empty()).then(|| waiting(body)).transpose()?,
        ..Default::default()
    })
}

/// A pool that a server stored: its manifest, its shared block, and one for each arm.
pub(super) fn pool(blocks: &[&[u8]]) -> Result<Pool> {
    let [first, shared, arms @ ..] = blocks else {
        return Err(invalid("a block is missing"));
    };
    let (_version, mut manifest, rest) = <(u8, Manifest, _)>::read(&mut &**first)?;
    (manifest.arms, manifest.new_kinds) = rest;
    let (chance, size) = <(Shared, Option<Shared>)>::read(&mut &**shared)?;
    let posterior = |shared| Posterior {
        shared: Some(shared),
        arms: Vec::new(),
    };
    let (mut chance, mut size) = (posterior(chance), size.map(posterior));
    for block in arms.iter().take(manifest.arms as usize) {
        let (of_chance, of_size) = <(ArmDraws, Option<ArmDraws>)>::read(&mut &**block)?;
        chance.arms.push(of_chance);
        if let Some(size) = &mut size {
            size.arms.extend(of_size);
        }
    }
    Ok(Pool {
        manifest: Some(manifest),
        chance: Some(chance),
        size,
        others: Vec::new(),
    })
}
