//! Format 1, which the first release wrote: these types, field by field, in the postcard format.
//! A map is stored as its list of pairs. The body is (learner, pool, number of decisions).

use std::sync::Arc;

use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
pub(super) enum Span {
    Events(f64),
    Seconds(f64),
}

#[derive(Deserialize)]
pub(super) struct Settings {
    pub draws: usize,
    pub floor: f64,
    pub exploration: f64,
    pub max_rows: usize,
    pub half_life: Option<Span>,
    pub retire_after: Option<Span>,
    pub prior: [f64; 7],
}

/// A column, and its value in the user's unit.
pub(super) type Entries = Vec<(u32, f64)>;

/// Successes and trials.
pub(super) type Counts = (f64, f64);

/// Events, and seconds.
pub(super) type Clock = (f64, Option<f64>);

#[derive(Deserialize)]
pub(super) enum Feature {
    Number(u32),
    Category(Vec<(Arc<str>, u32)>),
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum Column {
    Constant,
    Number { presence: Option<u32> },
    Presence,
    Category,
}

#[derive(Deserialize)]
pub(super) struct Vocabulary {
    pub features: Vec<(Arc<str>, Feature)>,
    pub columns: Vec<Column>,
    pub _used: bool,
}

#[derive(Deserialize)]
pub(super) struct Axis {
    pub kind: Column,
    pub centre: f64,
    pub gain: f64,
    pub average: f64,
}

/// Shared coefficient f·C + c is for the arm's column f times the context's c. The slots' come last.
#[derive(Deserialize)]
pub(super) struct Layout {
    /// Of the context, and of the arms.
    pub frames: [Vec<Axis>; 2],
    pub later_slots: usize,
}

#[derive(Deserialize)]
pub(super) struct Draws {
    pub mode: Vec<f64>,
    /// All draws of the first coefficient, then of the second, and so on.
    pub values: Vec<f64>,
    pub _levels: Vec<f64>,
}

/// As a manifest, its draws are empty.
#[derive(Deserialize)]
pub(super) struct Pool {
    pub settings: Settings,
    pub version: u64,
    pub seed: u64,
    pub prior_seed: u64,
    pub vocabularies: [Vocabulary; 2],
    pub layout: Layout,
    /// For slopes, and for levels.
    pub shrink: (f64, f64),
    pub shared: Draws,
    pub arms: Vec<(Arc<str>, Draws)>,
}

#[derive(Deserialize)]
pub(super) struct Anchor {
    pub group: (u32, u32),
    pub row: Vec<f64>,
    pub trials: f64,
}

/// Its columns are the context's times each of the arm's columns in `groups`, and then the slots.
#[derive(Deserialize)]
pub(super) struct Folded {
    pub context_width: usize,
    pub groups: Vec<u32>,
    pub _fixed: Entries,
    pub later_slots: usize,
    pub order: usize,
    pub precision: Vec<f64>,
    pub shift: Vec<f64>,
    pub anchors: Vec<Anchor>,
}

#[derive(Deserialize)]
pub(super) struct Row {
    pub context: Entries,
    pub features: Option<Entries>,
    pub slot: u8,
    pub counts: Counts,
}

#[derive(Deserialize)]
pub(super) struct History {
    pub first: Entries,
    pub latest: Entries,
    pub _varying: Vec<u32>,
    pub rows: Vec<Row>,
    pub folded: Option<Folded>,
    pub total: Counts,
    pub weight: Counts,
    pub fresh: Counts,
    pub last_seen: Clock,
}

#[derive(Deserialize)]
pub(super) struct Learner {
    pub arms: Vec<(Arc<str>, History)>,
    pub legacy: Option<Folded>,
    /// For each column of each side: its weight, mean and sum of squares.
    pub moments: [Vec<[f64; 3]>; 2],
    pub later_slots: usize,
    pub _squared_groups: usize,
    pub clock: Clock,
    pub began: Option<f64>,
    pub origin: Clock,
    pub successes: f64,
    pub weight: f64,
    pub fresh: f64,
    pub acceptance: f64,
    pub failure: Option<String>,
}
