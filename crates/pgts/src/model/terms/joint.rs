//! The joint term: neighbourhoods in the space of all the numbers, which catch their interactions.
//!
//! Each of 64 centres has a column. A row has only its few nearest centres, so it stays sparse.

use std::sync::Arc;

use fearless_simd::dispatch;

use crate::model::{Item, NumberFrame, items};
use crate::posterior::chains::{Entry, LANES, Lanes, level};

const NEAREST: usize = 4;

/// Rounds of Lloyd's method. They also make each centre a mean, and so no one visitor's values.
const ROUNDS: usize = 3;

#[derive(Clone, Debug)]
pub(crate) struct Joint {
    /// The numbers, in rising order of feature, each in the frame that it had when this was made.
    pub numbers: Vec<(u32, Arc<NumberFrame>)>,
    /// For each number, every centre's coordinate.
    pub centres: Vec<Lanes>,
    pub columns: Vec<u32>,
}

impl Joint {
    /// With more numbers than this, all rows are about equally far apart.
    pub const MOST_NUMBERS: usize = 32;

    /// With no columns yet. The sample must have at least as many rows as there are centres.
    pub fn fit(numbers: Vec<(u32, Arc<NumberFrame>)>, sample: &[&[u32]]) -> Self {
        let mut joint = Self {
            centres: vec![Lanes::ZERO; numbers.len()],
            numbers,
            columns: Vec::new(),
        };
        let points: Vec<_> = sample.iter().map(|record| joint.point(record)).collect();
        for (at, centres) in joint.centres.iter_mut().enumerate() {
            centres.0 = std::array::from_fn(|lane| points[lane * points.len() / LANES][at]);
        }
        for _ in 0..ROUNDS {
            let (mut sums, mut counts) = (vec![Lanes::ZERO; joint.centres.len()], [0.0; LANES]);
            for point in &points {
                let nearest = joint.nearest::<1>(point)[0].0;
                counts[nearest] += 1.0;
                sums.iter_mut()
                    .zip(point)
                    .for_each(|(sum, x)| sum.0[nearest] += x);
            }
            // A centre with few points goes to the origin, or a pool would give a visitor's values away.
            let weight = |count: f32| if count < 3.0 { 0.0 } else { count.recip() };
            joint.centres = sums
                .into_iter()
                .map(|sum| sum * Lanes(counts.map(weight)))
                .collect();
        }
        joint
    }

    fn point(&self, record: &[u32]) -> [f32; Self::MOST_NUMBERS] {
        let (mut point, mut next) = ([0.0; Self::MOST_NUMBERS], 0);
        for item in items(record) {
            if let Item::Number { feature, value } = item {
                // Records mostly give their numbers in order.
                let is_next = self
                    .numbers
                    .get(next)
                    .is_some_and(|number| number.0 == feature);
                let found = if is_next {
                    Ok(next)
                } else {
                    self.numbers
                        .binary_search_by_key(&feature, |number| number.0)
                };
                if let Ok(at) = found {
                    (point[at], next) = (self.numbers[at].1.standardise(value), at + 1);
                }
            }
        }
        point
    }

    /// The nearest centres in order, with their squared distances.
    fn nearest<const N: usize>(&self, point: &[f32]) -> [(usize, f32); N] {
        let mut found = [(0, 0.0); N];
        dispatch!(level(), _ => {
            let mut squares = Lanes::ZERO;
            for (&centres, &x) in self.centres.iter().zip(point) {
                squares += (centres - x) * (centres - x);
            }
            // Floats above 0 sort as their bits do, and the lowest six can carry the lane.
            let mut keys = [0; LANES];
            for (lane, key) in keys.iter_mut().enumerate() {
                *key = squares.0[lane].to_bits() & !63 | lane as u32;
            }
            let mut floor = 0u32;
            for found in &mut found {
                let least = keys.iter().fold(u32::MAX, |least, key| least.min(key.wrapping_sub(floor))).wrapping_add(floor);
                *found = (least as usize & 63, f32::from_bits(least & !63));
                floor = least.wrapping_add(1);
            }
        });
        found
    }

    /// A centre's weight falls to 0 just as another takes its place, so the columns are continuous.
    pub fn encode(&self, record: &[u32], cells: &mut Vec<Entry>) {
        let nearest = self.nearest::<{ NEAREST + 1 }>(&self.point(record));
        let weights: [f32; NEAREST] = std::array::from_fn(|at| nearest[NEAREST].1 - nearest[at].1);
        let total: f32 = weights.iter().sum();
        if total.is_normal() {
            cells.extend(
                nearest
                    .iter()
                    .zip(weights)
                    .map(|(centre, weight)| Entry::new(self.columns[centre.0], weight / total)),
            );
        }
    }
}
