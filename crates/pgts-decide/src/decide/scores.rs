//! Every arm's score under every draw.

use std::cell::Cell;

use super::fading_floor::FadingFloor;

/// Draws that are ranked together.
pub(super) const LANES: usize = 64;

/// The score of an arm that may not be chosen. An arm that is worth nothing still beats it.
pub(super) const BARRED: f32 = f32::NEG_INFINITY;

/// A thread keeps a buffer of up to this many scores from one decision to the next.
pub(super) const KEPT: usize = 1 << 23;

const CACHE_LINE: usize = 64;

/// Log odds or, for amounts, logs of expected amounts. With a `unit`, they are the goal itself.
#[derive(Clone, Debug, Default)]
pub struct Scores {
    buffer: Vec<f32>,
    /// Where the scores start, so that no vector straddles two cache lines.
    start: usize,
    pub arms: usize,
    pub draws: usize,
    /// For each arm, the first that the model cannot tell from it. Empty if all differ.
    pub twins: Vec<u32>,
    /// It is on only for scores that are to be chosen by.
    pub(super) floor: FadingFloor,
    /// What rates of 0 and 1 stand for, unless that is 0 and 1.
    pub(super) range: Option<[f64; 2]>,
    /// The amount of the goal that a score of 1 stands for.
    pub(super) unit: Option<f64>,
    /// Whether the goal is an amount that has never been seen, so that its unit means nothing yet.
    pub(super) lacks_unit: bool,
    /// What the limits' prices take off each score, in the same unit. Empty if they take nothing.
    pub(super) charges: Vec<f32>,
    /// What each arm's own price has taken off its scores. Empty if there are no prices.
    pub(super) prices: Vec<f32>,
    /// For amounts: each arm that has sold too seldom to show its size, with its claim to the floor.
    pub(super) unsold: Vec<(usize, f32)>,
}

impl Scores {
    /// Lends this thread's scores, so that a decision need not allocate any.
    #[inline]
    pub fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static SPARE: Cell<Option<Box<Scores>>> = const { Cell::new(None) });
        let mut scores = SPARE.take().unwrap_or_default();
        let result = work(&mut scores);
        if scores.buffer.len() <= KEPT {
            SPARE.set(Some(scores));
        }
        result
    }

    /// Room for each arm's draws in turn, [`stride`](Self::stride) apart. It is not cleared, and
    /// what lies between one arm's draws and the next arm's is never read as a score.
    #[inline]
    pub fn reset(&mut self, arms: usize, draws: usize) -> &mut [f32] {
        (self.arms, self.draws) = (arms, draws);
        self.twins.clear();
        self.charges.clear();
        self.prices.clear();
        self.unsold.clear();
        (self.floor, self.unit, self.lacks_unit) = Default::default();
        let needed = arms * self.stride() + CACHE_LINE / size_of::<f32>();
        if self.buffer.len() < needed {
            self.buffer = vec![0.0; needed];
            self.start = self.buffer.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<f32>();
        }
        self.values_mut()
    }

    #[inline]
    pub fn stride(&self) -> usize {
        self.draws.next_multiple_of(LANES)
    }

    #[inline]
    pub fn values(&self) -> &[f32] {
        &self.buffer[self.start..][..self.arms * self.stride()]
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut [f32] {
        let count = self.arms * self.stride();
        &mut self.buffer[self.start..][..count]
    }

    /// One arm's draws.
    #[inline]
    pub fn of(&self, arm: usize) -> &[f32] {
        &self.values()[arm * self.stride()..][..self.draws]
    }

    /// All the scores, arm after arm.
    pub fn to_vec(&self) -> Vec<f64> {
        (0..self.arms)
            .flat_map(|arm| self.of(arm))
            .copied()
            .map(f64::from)
            .collect()
    }

    /// Takes an arm out of the running.
    pub(super) fn bar(&mut self, arm: usize) {
        let stride = self.stride();
        self.values_mut()[arm * stride..][..stride].fill(BARRED);
    }

    /// Becomes a copy of `other`, in the memory that it has.
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.reset(other.arms, other.draws)
            .copy_from_slice(other.values());
        self.twins.clone_from(&other.twins);
        self.charges.clone_from(&other.charges);
        self.prices.clone_from(&other.prices);
        self.unsold.clone_from(&other.unsold);
        self.range = other.range;
        (self.floor, self.unit, self.lacks_unit) = (other.floor, other.unit, other.lacks_unit);
    }
}
