//! Giving numbers and vectors their centres, scales, knots and projections, from the kept rows.

use std::sync::Arc;

use super::admission::{FADED, LEAST_EVENTS};
use super::history::History;
use super::part::Part;
use crate::model::{
    Family, Feature, Item, Joint, Kind, Marker, NumberFrame, Ordered, Projection, Sample, Shape,
    Term, Vocabulary, items,
};
use crate::posterior::chains::LANES;

/// About so many values make a number's frame.
const SAMPLED: usize = 2048;

/// A frame that is off by this many standard deviations is replaced, even if a summary relies on it.
const DRIFTED: f64 = 30.0;

/// A number's curve starts with two widths of tent at this much information. Each fivefold adds one.
const CURVE_INFORMATION: f64 = 32.0;

const LEAST_VECTORS: u64 = 16;

const COMPONENTS: usize = 64;

/// The joint term waits for so many rows, and so much information.
const LEAST_JOINT_ROWS: usize = 256;
const JOINT_INFORMATION: f64 = 200.0;

/// A record and its weight.
type Weighted<'a> = (&'a [u32], f64);

#[derive(Default)]
struct Values<'a> {
    numbers: Vec<(f64, f64)>,
    vectors: Vec<&'a [u32]>,
}

fn is_due(feature: &Feature, total: f64) -> bool {
    let (count, framed_at) = (feature.count as f64, feature.framed_at as f64);
    let has_grown = |factor: f64| {
        count > framed_at && (count >= factor * framed_at || count >= framed_at + 20_000.0)
    };
    match (&feature.shape, feature.kind) {
        (_, Kind::Category) => false,
        (Shape::None, Kind::Vector(_)) => has_grown(1.25),
        (Shape::None, _) => has_grown(1.0) && feature.weight >= LEAST_EVENTS.min(0.05 * total),
        (Shape::Number(frame), _) => has_grown(if frame.gain == 0.0 && count < 1000.0 {
            1.0
        } else {
            1.5
        }),
        (Shape::Vector(_), _) => !feature.is_frozen && has_grown(2.5) && framed_at < 20_000.0,
    }
}

fn evenly<T: Copy>(all: &[T], most: usize) -> Vec<T> {
    let count = all.len().min(most);
    (0..count).map(|at| all[at * all.len() / count]).collect()
}

fn gather<'a>(due: &[u32], records: &[Weighted<'a>]) -> Ordered<Values<'a>> {
    let mut values: Ordered<Values> = due
        .iter()
        .map(|&id| (id.into(), Values::default()))
        .collect();
    for &(record, weight) in records {
        for item in items(record) {
            match item {
                Item::Number { feature, value } => values
                    .get_mut(&u64::from(feature))
                    .into_iter()
                    .for_each(|found| found.numbers.push((value, weight))),
                Item::Vector {
                    feature,
                    values: bits,
                } => values
                    .get_mut(&u64::from(feature))
                    .into_iter()
                    .for_each(|found| found.vectors.push(bits)),
                _ => {}
            }
        }
    }
    values
}

/// Keeps every heavy value, and an even share of the light ones.
fn thinned(values: Vec<(f64, f64)>) -> Sample {
    let (step, mut owed) = (
        values.iter().map(|value| value.1).sum::<f64>() / SAMPLED as f64,
        0.0,
    );
    if values.len() <= SAMPLED {
        return Sample::new(values);
    }
    let kept = values.into_iter().filter_map(|(value, weight)| {
        owed += weight;
        (owed >= step).then(|| (value, std::mem::take(&mut owed)))
    });
    Sample::new(kept.collect())
}

/// Frames one side's features.
struct Framer<'a> {
    vocabulary: &'a mut Vocabulary,
    is_auto: bool,
    information: f64,
    /// Whether well-filled columns have come, or changed their meaning.
    is_changed: bool,
}

impl Framer<'_> {
    fn dismiss(&mut self, columns: impl IntoIterator<Item = u32>) {
        columns
            .into_iter()
            .for_each(|column| self.vocabulary.columns[column as usize].is_live = false);
    }

    fn share(&self, feature: &Feature) -> f64 {
        (feature.weight / self.vocabulary.weight().max(f64::MIN_POSITIVE)).min(1.0)
    }

    /// A frame for a number that a summary relies on. Its columns must keep their meaning.
    fn kept(&mut self, old: &NumberFrame, new: NumberFrame, id: u32, rows: usize) -> NumberFrame {
        if old.gain == 0.0 {
            let is_near = (new.centre - old.centre).abs() * new.gain <= DRIFTED;
            return NumberFrame {
                centre: if is_near { old.centre } else { new.centre },
                marker: old.marker,
                ..new
            };
        }
        let is_off = (new.centre - old.centre).abs() * old.gain > DRIFTED
            || new.gain > DRIFTED * old.gain
            || (new.gain > 0.0 && DRIFTED * new.gain < old.gain);
        if is_off && rows >= 100 {
            self.dismiss([old.slope].into_iter().chain(old.curve.iter().copied()));
            self.is_changed = true;
            let term = Term::new(
                id,
                self.vocabulary.columns[old.slope as usize].term.family(),
            );
            return NumberFrame {
                slope: self.vocabulary.add_part(term, None),
                marker: old.marker,
                ..new
            };
        }
        let reach = DRIFTED / old.gain;
        // Among a few kept rows, wild values can set the new bounds, which the old gain must bear.
        let bearable = |x: f64| x.clamp(old.centre - 10.0 * reach, old.centre + 10.0 * reach);
        let bounds = (
            bearable(new.bounds.0).min(old.bounds.0.max(old.centre - reach)),
            bearable(new.bounds.1).max(old.bounds.1.min(old.centre + reach)),
        );
        let mut kept = NumberFrame {
            bounds,
            ..old.clone()
        };
        // A curve is flat beyond its knots, so a number that has left them needs a new one.
        let span = old.knots[0]..=old.knots[old.knots.len() - 1];
        if old.curve.is_empty() || (!span.contains(&new.centre) && rows >= 100) {
            self.dismiss(std::mem::take(&mut kept.curve));
            kept.knots = new.knots;
        }
        kept
    }

    fn number(&mut self, id: u32, feature: &Feature, values: Vec<(f64, f64)>) -> Shape {
        let (rows, sample, share) = (values.len(), thinned(values), self.share(feature));
        if sample.is_empty() {
            return feature.shape.clone();
        }
        let is_match = feature.kind == Kind::Match;
        let term = Term::new(
            id,
            if is_match {
                Family::Match
            } else {
                Family::Slope
            },
        );
        let old = if let Shape::Number(frame) = &feature.shape {
            Some(frame)
        } else {
            None
        };
        let (slope, marker) = match old {
            Some(old) => (old.slope, old.marker.column()),
            None => (
                self.vocabulary.add_part(term, None),
                self.vocabulary.add_part(term, None),
            ),
        };
        let is_usual = is_match || share > if self.is_auto { 0.5 } else { 1.0 - 1e-9 };
        let mut frame = NumberFrame::fit(
            &sample,
            slope,
            if is_usual {
                Marker::Absent(marker)
            } else {
                Marker::Given(marker)
            },
        );
        match old {
            Some(old) if feature.is_frozen => frame = self.kept(old, frame, id, rows),
            Some(old) => {
                frame.curve.clone_from(&old.curve);
                self.is_changed |= old.marker != frame.marker
                    || !(0.5 * old.gain..=2.0 * old.gain).contains(&frame.gain);
            }
            None => {}
        }
        let before = frame.curve.len();
        if self.is_auto && !is_match && frame.knots.len() > 2 {
            let information = feature.weight * self.information;
            let levels = [1.0, 5.0, 25.0]
                .iter()
                .filter(|&&times| information >= times * CURVE_INFORMATION)
                .count();
            frame.bend(
                if levels == 0 { 0 } else { levels + 1 },
                id,
                self.vocabulary,
            );
        }
        self.is_changed |= frame.curve.len() > before && share > 0.1;
        frame.set_averages(&sample, if is_match { 0.0 } else { share }, self.vocabulary);
        Shape::Number(Arc::new(frame))
    }

    fn vector(&mut self, id: u32, feature: &Feature, vectors: &[&[u32]]) -> Shape {
        if vectors.len() < 2 || feature.count < LEAST_VECTORS {
            return feature.shape.clone();
        }
        let (mut projection, components) = Projection::fit(&evenly(vectors, 1024), COMPONENTS);
        if let Shape::Vector(old) = &feature.shape {
            self.dismiss(old.columns.iter().copied());
        }
        let part = |at| {
            self.vocabulary.add_part(
                Term::new(id, Family::Vector),
                Some(format!("component {}", at + 1)),
            )
        };
        projection.columns = (0..components).map(part).collect();
        self.is_changed = true;
        if components == 0 {
            Shape::None
        } else {
            Shape::Vector(Arc::new(projection))
        }
    }

    fn set_shape(&mut self, id: u32, shape: Shape) {
        self.vocabulary
            .feature_mut(id as usize)
            .into_iter()
            .for_each(|feature| feature.shape = shape.clone());
    }

    /// Brings a framed feature's columns up to date with its weight.
    fn maintain(&mut self, id: u32, feature: &Feature) {
        let (share, total) = (self.share(feature), self.vocabulary.weight());
        let has_faded = feature.weight < FADED.min(1e-6 * total);
        match &feature.shape {
            Shape::None => {}
            Shape::Vector(projection) if has_faded => {
                self.dismiss(projection.columns.iter().copied())
            }
            Shape::Vector(_) => {}
            Shape::Number(frame) if has_faded => self.dismiss(frame.columns()),
            Shape::Number(frame) => {
                let is_rare = self.is_auto && share < 1.0 / 64.0;
                for at in frame.columns() {
                    let column = &mut self.vocabulary.columns[at as usize];
                    (column.weight, column.is_rare) = (feature.weight, is_rare);
                }
                self.vocabulary.columns[frame.slope as usize].is_live = frame.gain > 0.0;
                let (marker, is_absence) = (
                    &mut self.vocabulary.columns[frame.marker.column() as usize],
                    frame.marker.absence().is_some(),
                );
                let share = if is_absence { 1.0 - share } else { share };
                (marker.weight, marker.average) = (share * total, share as f32);
                marker.is_live = feature.kind != Kind::Match && (!is_absence || share > 1e-9);
                let label = if is_absence { "absent" } else { "given" };
                if marker.label.as_deref() != Some(label) {
                    marker.label = Some(label.into());
                }
                if !self.is_auto && !frame.curve.is_empty() {
                    self.dismiss(frame.curve.iter().copied());
                    self.set_shape(
                        id,
                        Shape::Number(Arc::new(NumberFrame {
                            curve: Vec::new(),
                            ..NumberFrame::clone(frame)
                        })),
                    );
                }
            }
        }
        if has_faded {
            self.set_shape(id, Shape::None);
        }
    }

    fn frame<'a>(&mut self, records: impl FnOnce() -> Vec<Weighted<'a>>) {
        let total = self.vocabulary.weight();
        let due: Vec<u32> = self
            .vocabulary
            .listed()
            .filter(|(_, feature)| is_due(feature, total))
            .map(|(id, _)| id)
            .collect();
        let gathered = if due.is_empty() {
            Ordered::default()
        } else {
            gather(&due, &records())
        };
        for (id, values) in gathered {
            let Some(feature) = self.vocabulary.feature_mut(id as usize) else {
                continue;
            };
            feature.framed_at = feature.count;
            let (id, feature) = (id as u32, feature.clone());
            let shape = match feature.kind {
                Kind::Vector(_) => self.vector(id, &feature, &values.vectors),
                _ => self.number(id, &feature, values.numbers),
            };
            self.set_shape(id, shape);
        }
        for id in 0..self.vocabulary.features.len() {
            if let Some(feature) = self
                .vocabulary
                .feature(id)
                .filter(|feature| !matches!(feature.shape, Shape::None))
                .cloned()
            {
                self.maintain(id as u32, &feature);
            }
        }
        self.vocabulary.list_usually_given();
    }

    /// The numbers that most events have, and that take more than two values.
    fn joint_numbers(&self) -> Vec<(u32, Arc<NumberFrame>)> {
        let usual = self
            .vocabulary
            .listed()
            .filter(|(_, feature)| feature.kind == Kind::Number && self.share(feature) > 0.5);
        let frames = usual.filter_map(|(id, feature)| {
            if let Shape::Number(frame) = &feature.shape {
                Some((id, frame.clone()))
            } else {
                None
            }
        });
        frames.filter(|(_, frame)| frame.knots.len() > 2).collect()
    }

    fn set_joint(&mut self, joint: Option<Joint>) {
        let old = std::mem::replace(&mut self.vocabulary.joint, joint.map(Arc::new));
        old.iter()
            .for_each(|old| self.dismiss(old.columns.iter().copied()));
        self.is_changed = true;
    }

    fn fit_joint(&mut self, numbers: Vec<(u32, Arc<NumberFrame>)>, records: &[Weighted]) {
        let sample: Vec<&[u32]> = evenly(records, 1024)
            .into_iter()
            .map(|record| record.0)
            .collect();
        let mut joint = Joint::fit(numbers, &sample);
        let part = |at| {
            self.vocabulary.add_part(
                Term::new(0, Family::Joint),
                Some(format!("neighbourhood {}", at + 1)),
            )
        };
        joint.columns = (0..LANES).map(part).collect();
        joint.columns.iter().for_each(|&column| {
            self.vocabulary.columns[column as usize].average = (LANES as f32).recip()
        });
        self.set_joint(Some(joint));
    }
}

/// Each description of an arm counts once: by traffic, the favourite would soon be all of them.
fn descriptions(history: &History) -> impl Iterator<Item = Weighted<'_>> {
    let others = history.all_rows().filter_map(|row| row.features.as_deref());
    [&*history.first]
        .into_iter()
        .chain(others)
        .map(|record| (record, 1.0))
}

impl Part {
    /// Returns whether the columns have changed too much for the chains to follow.
    pub(super) fn frame(&mut self) -> bool {
        let (is_auto, information, rows, is_size) = (
            self.scales.is_auto,
            self.information(),
            self.row_count(),
            self.is_size,
        );
        let has_evidence = self.events(self.weight) * information >= JOINT_INFORMATION;
        let contexts = || -> Vec<Weighted> {
            let rows = self.arms.values().flat_map(History::all_rows);
            rows.map(|row| {
                (
                    &*row.context,
                    if is_size {
                        row.counts.successes
                    } else {
                        row.counts.trials
                    },
                )
            })
            .collect()
        };
        let mut framer = Framer {
            vocabulary: &mut self.vocabularies.arms,
            is_auto,
            information,
            is_changed: false,
        };
        framer.frame(|| self.arms.values().flat_map(descriptions).collect());
        framer.vocabulary = &mut self.vocabularies.context;
        framer.frame(contexts);

        let is_framed = |id: u32| {
            framer
                .vocabulary
                .feature(id as usize)
                .is_some_and(|feature| !matches!(feature.shape, Shape::None))
        };
        if framer.vocabulary.joint.as_ref().is_some_and(|joint| {
            !is_auto || !joint.numbers.iter().all(|number| is_framed(number.0))
        }) {
            framer.set_joint(None);
            self.joint_rows = 0.0;
        }
        if is_auto
            && has_evidence
            && rows >= LEAST_JOINT_ROWS
            && rows as f64 >= 4.0 * self.joint_rows
            && self.joint_rows < 1024.0
        {
            let numbers = framer.joint_numbers();
            if (2..=Joint::MOST_NUMBERS).contains(&numbers.len()) {
                framer.fit_joint(numbers, &contexts());
                self.joint_rows = rows as f64;
            }
        }
        framer.is_changed
    }
}
