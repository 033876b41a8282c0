//! One number's frame: a straight line, and a curve over its quantiles.
//!
//! The curve's prior is a random walk from knot to knot. It is written as a tilt and as tents of
//! halving width (Lévy's construction), so coefficients are independent and a row has one tent of
//! each width.

use crate::error::Result;
use crate::lanes::Entry;
use crate::model::{Family, MeanSquare, TermId, Vocabulary};
use crate::stored::{Stored, are_numbers, are_weights, form, stored, stored_as};
use crate::tuning::TUNING;

/// About the mean height of the widest tent over the events, most of which lie near the middle
/// knot.
const WIDEST_MEAN: f32 = 0.7;

/// About the mean square of one of a curve's first columns.
pub const CURVE_SQUARE: f32 = 0.02;

/// A number's straight line, and whether it is given.
pub const SLOPE: &Family = &Family {
    number: 2,
    own_scale: Some(|| TUNING.priors.own_slope),
    context_scale: || TUNING.priors.shared_slope,
    arm_scale: || TUNING.priors.feature_slope,
    mean_square: MeanSquare::Standardised,
    ..*Family::CATEGORY
};

/// Its curve's tilt, and the two widest sizes of tent.
pub const CURVE: &Family = &Family {
    number: 3,
    has_products: false,
    own_scale: Some(|| TUNING.priors.own_curve),
    mean_square: MeanSquare::About(CURVE_SQUARE),
    ..*Family::CATEGORY
};

/// The finer tents.
pub const FINE_CURVE: &Family = &Family {
    number: 4,
    mean_square: MeanSquare::About(0.005),
    ..*CURVE
};

/// The lower half of the knots' quantiles. They crowd in the tails, where rare outcomes often lie.
const KNOTS: [f64; 8] = [0.0, 0.004, 0.015, 0.04, 0.09, 0.17, 0.27, 0.38];

/// The heights of the tents, widest first.
const HEIGHTS: [f32; 4] = [0.5, 0.353_553_4, 0.25, 0.176_776_7];

/// A spread this small beside the mean is rounding, such as 0.1 + 0.2 against 0.3.
const NO_SPREAD: f64 = 1e-14;

/// Values in rising order, with their weights.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    values: Vec<(f64, f64)>,
    weight: f64,
}

impl Sample {
    pub fn new(mut values: Vec<(f64, f64)>) -> Self {
        values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        Self {
            weight: values.iter().map(|value| value.1).sum(),
            values,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.weight <= 0.0
    }

    /// The quantiles at rising shares. Each is one of the values, so it is exact in any unit.
    fn quantiles<const N: usize>(&self, shares: [f64; N]) -> [f64; N] {
        let (mut at, mut below) = (0, self.values[0].1);
        shares.map(|share| {
            while below < share * self.weight && at + 1 < self.values.len() {
                at += 1;
                below += self.values[at].1;
            }
            self.values[at].0
        })
    }

    /// Moves one of the values a third of the way to the next, and never past `toward`. Frames go
    /// to every client, so they should not quote a visitor. A common value stays as it is.
    fn blurred(&self, value: f64, toward: f64) -> f64 {
        let start = self.values.partition_point(|other| other.0 < value);
        let end = self.values.partition_point(|other| other.0 <= value);
        let weight: f64 = self.values[start..end].iter().map(|same| same.1).sum();
        if start == end
            || weight
                >= TUNING
                    .frames
                    .public_events
                    .max(TUNING.frames.public_share * self.weight)
        {
            return value;
        }
        let next = match toward < value {
            true => self.values[..start].last().map(|next| next.0.max(toward)),
            false => self.values.get(end).map(|next| next.0.min(toward)),
        };
        value + (next.unwrap_or(toward) - value) / 3.0
    }

    pub fn mean_of(&self, function: impl Fn(f64) -> f64) -> f64 {
        self.values
            .iter()
            .map(|&(value, weight)| weight * function(value))
            .sum::<f64>()
            / self.weight
    }

    /// The range in which a value is taken as it is. A few wild ones do not move it, and it ends just
    /// past those that were seen, so that a row number or a time is not extrapolated.
    pub fn bounds(&self) -> (f64, f64) {
        // Just over one event at each end.
        let trimmed =
            (1.01 / self.weight).clamp(TUNING.frames.least_trimmed, TUNING.frames.most_trimmed);
        let [low, high] = self.quantiles([trimmed, 1.0 - trimmed]);
        let [low, high] = [self.blurred(low, high), self.blurred(high, low)];
        let mut range = high - low;
        if range <= NO_SPREAD * low.abs() {
            // Nearly all values are the same, so the range comes from the distances of the others.
            let others = self
                .values
                .iter()
                .map(|&(value, weight)| ((value - low).abs(), weight));
            let others = Self::new(
                others
                    .filter(|other| other.0 > NO_SPREAD * low.abs())
                    .collect(),
            );
            range = if others.is_empty() {
                0.0
            } else {
                others.quantiles([0.5])[0]
            };
        }
        let (wild, unseen) = (TUNING.frames.margin * range, TUNING.frames.overhang * range);
        let [least, most] = [self.values[0].0, self.values[self.values.len() - 1].0];
        (
            (low - wild).max(least - unseen),
            (high + wild).min(most + unseen),
        )
    }
}

/// The column that tells a number that is left out from one that is at its centre.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    Given(u32),
    Absent(u32),
}

impl Marker {
    pub fn absence(self) -> Option<u32> {
        if let Self::Absent(column) = self {
            Some(column)
        } else {
            None
        }
    }

    pub fn column(self) -> u32 {
        let (Self::Given(column) | Self::Absent(column)) = self;
        column
    }
}

#[derive(Clone, Debug)]
pub struct NumberFrame {
    pub centre: f64,
    /// One over the standard deviation. A number with no spread yet has 0, and so no effect.
    pub gain: f64,
    pub bounds: (f64, f64),
    /// Rising, and all different.
    pub knots: Vec<f64>,
    pub slope: u32,
    pub marker: Marker,
    /// The tilt's column, and then the tents': one, two, four and eight.
    pub curve: Vec<u32>,
}

impl NumberFrame {
    /// A frame with the given columns, and no curve yet.
    pub fn fit(sample: &Sample, slope: u32, marker: Marker) -> Self {
        let bounds = sample.bounds();
        let [median] = sample.quantiles([0.5]);
        let centre = median + sample.mean_of(|x| x.clamp(bounds.0, bounds.1) - median);
        let sd = sample
            .mean_of(|x| (x.clamp(bounds.0, bounds.1) - centre).powi(2))
            .sqrt();
        let gain = if sd > (NO_SPREAD * centre.abs()).max(1e-100) {
            sd.recip()
        } else {
            0.0
        };
        let shares: [f64; 17] = std::array::from_fn(|at| match at {
            ..8 => KNOTS[at],
            8 => 0.5,
            _ => 1.0 - KNOTS[16 - at],
        });
        let mut knots = sample
            .quantiles(shares)
            .map(|x| sample.blurred(x.clamp(bounds.0, bounds.1), centre))
            .to_vec();
        knots.dedup_by(|next, last| (*next - *last) * gain < 1e-9);
        Self {
            centre,
            gain,
            bounds,
            knots,
            slope,
            marker,
            curve: Vec::new(),
        }
    }

    /// Gives the curve up to `levels` widths of tent, as far as the knots allow.
    pub fn bend(&mut self, levels: usize, feature: u32, vocabulary: &mut Vocabulary) {
        let intervals = self.knots.len() - 1;
        let levels = levels.min(intervals.next_power_of_two().ilog2() as usize);
        for at in self.curve.len()..if levels == 0 { 0 } else { 1 << levels } {
            let family = if at < 4 { CURVE } else { FINE_CURVE };
            self.curve.push(vocabulary.add_part(
                TermId::new(feature, family),
                Some(format!("curve {}", at + 1)),
            ));
        }
    }

    /// The family whose scale stands for the tents that the curve has yet to get, and the mean
    /// square of those tents.
    pub fn missing_tents(&self) -> (&'static Family, f32) {
        let levels = self.curve.len().max(1).ilog2() as usize;
        let most = (self.knots.len() - 1).next_power_of_two().ilog2() as usize;
        let heights = HEIGHTS.iter().take(most).skip(levels);
        let family = if levels > 2 { FINE_CURVE } else { CURVE };
        (family, heights.map(|height| height * height / 3.0).sum())
    }

    pub fn columns(&self) -> impl Iterator<Item = u32> {
        [self.slope, self.marker.column()]
            .into_iter()
            .chain(self.curve.iter().copied())
    }

    #[inline(always)]
    pub fn standardise(&self, value: f64) -> f32 {
        ((value.max(self.bounds.0).min(self.bounds.1) - self.centre) * self.gain) as f32
    }

    /// From 0 at the first knot to 1 at the last, by equal steps from knot to knot.
    #[inline(always)]
    pub fn position(&self, value: f64) -> f32 {
        let intervals = self.knots.len() - 1;
        let at = self.knots[1..intervals]
            .iter()
            .map(|&knot| usize::from(knot <= value))
            .sum::<usize>();
        let (from, to) = (self.knots[at], self.knots[at + 1]);
        (at as f32 + (((value - from) / (to - from)) as f32).clamp(0.0, 1.0)) / intervals as f32
    }

    #[inline(always)]
    pub fn encode(&self, value: f64, cells: &mut Vec<Entry>) {
        if let Marker::Given(column) = self.marker {
            cells.push(Entry::new(column, 1.0));
        }
        if self.gain == 0.0 {
            return;
        }
        let slope = Entry::new(self.slope, self.standardise(value));
        if self.curve.is_empty() || self.knots.len() < 2 {
            return cells.push(slope);
        }
        let (position, levels) = (self.position(value), self.curve.len().ilog2() as usize);
        let (mut all, mut count) = ([slope; 2 + HEIGHTS.len()], 2);
        all[1] = Entry::new(self.curve[0], position - 0.5);
        for (level, scale) in HEIGHTS.into_iter().enumerate().take(levels) {
            let stretched = position * (1 << level) as f32;
            let tent = (stretched as i32).min((1 << level) - 1);
            let height = 1.0 - (2.0 * (stretched - tent as f32) - 1.0).abs();
            // Every row has an entry for the widest tent anyway, so it is centred near its mean.
            let height = if level == 0 {
                height - WIDEST_MEAN
            } else {
                height
            };
            all[count] = Entry::new(self.curve[((1 << level) + tent) as usize], scale * height);
            // Zeros are left out. They are frequent: a common value is a knot, where tents end.
            count += usize::from(height != 0.0);
        }
        cells.extend_from_slice(&all);
        cells.truncate(cells.len() - all.len() + count);
    }

    /// Whether a frame that was read is safe to use.
    pub fn is_valid(&self, vocabulary: &Vocabulary) -> bool {
        let (low, high) = self.bounds;
        self.columns().all(|column| (column as usize) < vocabulary.columns.len())
            && are_numbers([&self.centre, &low, &high].into_iter().chain(&self.knots))
            && are_weights([self.gain, high - low])
            // The farthest value must stay finite once it is scaled and squared.
            && [low, high].iter().all(|end| ((end - self.centre) * self.gain).abs() < 1e18)
            && (1..=17).contains(&self.knots.len())
            && self.knots.is_sorted_by(|a, b| a < b)
            && [0, 2, 4, 8, 16].contains(&self.curve.len())
    }

    /// Sets each column's mean, for a number that is given in `share` of the events.
    pub fn set_averages(&self, sample: &Sample, share: f64, vocabulary: &mut Vocabulary) {
        self.columns()
            .for_each(|column| vocabulary.columns[column as usize].average = 0.0);
        let mut cells = Vec::new();
        for &(value, weight) in &sample.values {
            cells.clear();
            self.encode(value, &mut cells);
            for cell in &cells {
                vocabulary.columns[cell.at()].average +=
                    cell.value * (share * weight / sample.weight) as f32;
            }
        }
    }
}

stored! {
    NumberFrame as form::NumberFrame { centre, gain, bounds, knots, slope, marker, curve }
}

stored_as! {
    Marker as form::Marker:
        |marker| form::Marker { is_absence: marker.absence().is_some(), column: marker.column() },
        |form| Ok(if form.is_absence { Marker::Absent(form.column) } else { Marker::Given(form.column) });
}
