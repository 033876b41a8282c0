//! The term of numbers: each gets a straight line and, as the data grow, a curve.

mod bends;
mod frame;

use std::sync::Arc;

pub use frame::NumberFrame;
use frame::{Marker, Sample};
use prost::Message;

use crate::error::{Result, ensure};
use crate::lanes::Entry;
use crate::model::term::{Due, thinned};
use crate::model::{
    Family, Feature, Fitting, Item, Kind, Residuals, Term, TermId, Vocabulary, items,
};
use crate::stored::{Stored, form, invalid};
use crate::tuning::TUNING;

#[derive(Clone, Debug, Default)]
pub struct Numbers {
    /// By feature.
    frames: Vec<Option<Arc<NumberFrame>>>,
    /// Each number that has a live column for being absent, with that column.
    usually_given: Vec<(u32, u32)>,
}

impl Numbers {
    #[inline(always)]
    pub fn frame(&self, feature: usize) -> Option<&Arc<NumberFrame>> {
        self.frames.get(feature)?.as_ref()
    }

    fn is_due(&self, id: u32, feature: &Feature, total: f64) -> bool {
        matches!(feature.kind, Kind::Number | Kind::Match)
            && match self.frame(id as usize) {
                None => {
                    feature.has_grown(1.0)
                        && feature.weight
                            >= TUNING
                                .admission
                                .least_events
                                .min(TUNING.frames.common * total)
                }
                Some(frame) if frame.gain == 0.0 && feature.count < TUNING.frames.patient_count => {
                    feature.has_grown(1.0)
                }
                Some(_) => feature.has_grown(TUNING.frames.growth),
            }
    }

    fn list_usually_given(&mut self, vocabulary: &Vocabulary) {
        let marker = |(id, frame): (u32, &Option<Arc<NumberFrame>>)| {
            let column = frame.as_ref()?.marker.absence()?;
            vocabulary.columns[column as usize]
                .is_live
                .then_some((id, column))
        };
        self.usually_given = (0..).zip(&self.frames).filter_map(marker).collect();
    }

    #[inline(always)]
    fn encode_given(&self, record: &[u32], cells: &mut Vec<Entry>) {
        for item in items(record) {
            if let Item::Number { feature, value } = item
                && let Some(frame) = self.frame(feature as usize)
            {
                frame.encode(value, cells);
            }
        }
    }

    fn encode_absent(&self, record: &[u32], cells: &mut Vec<Entry>) {
        let number = |item| match item {
            Item::Number { feature, .. } => Some(feature),
            _ => None,
        };
        let mut given: Vec<u32> = items(record).filter_map(number).collect();
        given.sort_unstable();
        let absent = self
            .usually_given
            .iter()
            .filter(|(id, _)| given.binary_search(id).is_err());
        cells.extend(absent.map(|&(_, column)| Entry::new(column, 1.0)));
    }
}

impl Term for Numbers {
    fn name(&self) -> &'static str {
        form::NumberFrames::NAME
    }

    fn families(&self) -> &'static [&'static Family] {
        &[frame::SLOPE, frame::CURVE, frame::FINE_CURVE]
    }

    fn fit(&mut self, fitting: &mut Fitting) -> bool {
        let (total, mut is_changed) = (fitting.vocabulary.weight(), false);
        self.frames.resize(fitting.vocabulary.features.len(), None);
        // The test for a bend can miss a step. Where curves cost little, every number gets one.
        let features = fitting.vocabulary.listed();
        let numbers = features.filter(|(_, it)| it.kind == Kind::Number).count();
        let all_bend = !fitting.data.is_context() || numbers <= TUNING.frames.untested_numbers;
        for due in fitting.gather(|id, feature| self.is_due(id, feature, total)) {
            is_changed |= refit(&mut self.frames[due.id as usize], due, all_bend, fitting);
        }
        for (id, place) in self.frames.iter_mut().enumerate() {
            let Some(frame) = place else { continue };
            match fitting.lasting(id).cloned() {
                Some(feature) => {
                    let scale = |family| fitting.scale(TermId::new(id as u32, family));
                    let is_idle = || {
                        !all_bend
                            && scale(frame::CURVE) < TUNING.frames.idle_curve
                            && (frame.curve.len() <= 4
                                || scale(frame::FINE_CURVE) < TUNING.frames.idle_curve)
                    };
                    if !frame.curve.is_empty()
                        && (!fitting.scales.preset().finds_shapes || is_idle())
                    {
                        fitting
                            .vocabulary
                            .dismiss(std::mem::take(&mut Arc::make_mut(frame).curve));
                    }
                    maintain(frame, &feature, fitting);
                }
                None => {
                    fitting.vocabulary.dismiss(frame.columns());
                    *place = None;
                }
            }
        }
        self.list_usually_given(fitting.vocabulary);
        is_changed
    }

    /// Gives a curve to each straight number whose residuals bend.
    fn propose(&mut self, fitting: &mut Fitting, residuals: &mut dyn Residuals) -> bool {
        let may_bend = |id: usize| {
            let (frame, feature) = (self.frame(id)?, fitting.lasting(id)?);
            let is_straight = frame.curve.is_empty() && frame.knots.len() > 2 && frame.gain > 0.0;
            (is_straight
                && feature.kind == Kind::Number
                && tent_widths(id as u32, feature, fitting) > 0)
                .then_some(&**frame)
        };
        let straight: Vec<_> = (0..self.frames.len()).map(may_bend).collect();
        let tried = straight.iter().flatten().count();
        if tried == 0 {
            return false;
        }
        // The more numbers have bent so far, the likelier the others are to.
        let bent = self
            .frames
            .iter()
            .flatten()
            .filter(|frame| !frame.curve.is_empty())
            .count();
        let needed = TUNING.frames.bend_evidence
            + (tried as f64 / (bent + TUNING.frames.few_numbers) as f64)
                .ln()
                .max(0.0);
        let mut bends = vec![false; straight.len()];
        let arms = residuals.prepare().len() as f64;
        for (id, verdicts) in bends::test(&straight, residuals).into_iter().enumerate() {
            let Some(feature) = fitting.lasting(id).filter(|_| straight[id].is_some()) else {
                continue;
            };
            bends[id] = verdicts.iter().any(|verdict| verdict.gain > needed);
            // Without a curve, its scales widen predicted intervals: by the chance that there is a
            // bend, and the size of one that the test could have missed.
            let information =
                feature.weight * fitting.data.information() * f64::from(frame::CURVE_SQUARE);
            let missed = |at: usize| {
                let precision = TUNING.priors.own_curve.powi(-2) + information / [arms, 1.0][at];
                let chance = (1.0 + (needed - verdicts[at].gain).exp()).recip();
                (chance / precision).sqrt().max(TUNING.scales.smallest)
            };
            let scales = match bends[id] {
                true => verdicts.map(|verdict| verdict.scale),
                false => [0, 1].map(missed),
            };
            fitting.start(TermId::new(id as u32, frame::CURVE), scales);
        }
        for due in fitting.gather(|id, _| bends.get(id as usize) == Some(&true)) {
            let (place, feature) = (&mut self.frames[due.id as usize], due.feature.clone());
            refit(place, due, true, fitting);
            place
                .iter()
                .for_each(|frame| maintain(frame, &feature, fitting));
        }
        self.list_usually_given(fitting.vocabulary);
        bends.contains(&true)
    }

    fn encode(&self, record: &[u32], _: &Vocabulary, cells: &mut Vec<Entry>) {
        self.encode_given(record, cells);
        if !self.usually_given.is_empty() {
            self.encode_absent(record, cells);
        }
    }

    fn encode_matches(&self, record: &[u32], cells: &mut Vec<Entry>) {
        self.encode_given(record, cells);
    }

    fn omitted(
        &self,
        cells: &[Entry],
        vocabulary: &Vocabulary,
        report: &mut dyn FnMut(TermId, f32),
    ) {
        for cell in cells {
            let id = vocabulary.columns[cell.at()].term.feature();
            if let Some(frame) = self.frame(id).filter(|frame| frame.slope == cell.column) {
                let (family, square) = frame.missing_tents();
                report(TermId::new(id as u32, family), square);
            }
        }
    }

    fn columns(&self) -> Vec<u32> {
        self.frames
            .iter()
            .flatten()
            .flat_map(|frame| frame.columns())
            .collect()
    }

    /// A number that has had only one value is framed around that value, and has no effect yet.
    fn conceal(&mut self) {
        for frame in self
            .frames
            .iter_mut()
            .flatten()
            .filter(|frame| frame.gain == 0.0)
        {
            let frame = Arc::make_mut(frame);
            (frame.centre, frame.bounds, frame.knots) = (0.0, (0.0, 0.0), vec![0.0]);
        }
    }

    fn store(&self) -> Vec<u8> {
        let frames = self.frames.iter().flatten().map(Stored::store).collect();
        form::NumberFrames { frames }.encode_to_vec()
    }

    fn restore(&mut self, bytes: &[u8], vocabulary: &Vocabulary) -> Result<()> {
        self.frames.resize(vocabulary.features.len(), None);
        for stored in form::NumberFrames::decode(bytes).map_err(invalid)?.frames {
            let frame = NumberFrame::restore(stored)?;
            ensure!(
                frame.is_valid(vocabulary),
                Invalid,
                "a number's frame is not valid"
            );
            let id = vocabulary.columns[frame.slope as usize].term.feature();
            let kind = vocabulary.feature(id).map(|feature| feature.kind);
            ensure!(
                matches!(kind, Some(Kind::Number | Kind::Match)),
                Invalid,
                "a frame is of no number"
            );
            self.frames[id] = Some(Arc::new(frame));
        }
        self.list_usually_given(vocabulary);
        Ok(())
    }
}

/// Fits one number's frame, with a curve if it `bends` or has one. Returns whether the chains must
/// restart.
fn refit(
    place: &mut Option<Arc<NumberFrame>>,
    due: Due,
    bends: bool,
    fitting: &mut Fitting,
) -> bool {
    let Due { id, feature, items } = due;
    let number = |(item, weight)| match item {
        Item::Number { value, .. } => Some((value, weight)),
        _ => None,
    };
    let values: Vec<_> = items.into_iter().filter_map(number).collect();
    let (rows, sample) = (
        values.len(),
        Sample::new(thinned(values, 2.0 * TUNING.frames.sampled)),
    );
    if sample.is_empty() {
        return false;
    }
    let (preset, share) = (fitting.scales.preset(), fitting.vocabulary.share(&feature));
    let is_match = feature.kind == Kind::Match;
    let term = TermId::new(
        id,
        if is_match {
            Family::MATCH
        } else {
            frame::SLOPE
        },
    );
    let [slope, marker] = match place {
        Some(old) => [old.slope, old.marker.column()],
        None => [(); 2].map(|()| fitting.vocabulary.add_part(term, None)),
    };
    let marker = match is_match || share > (preset.usual_number)() {
        true => Marker::Absent(marker),
        false => Marker::Given(marker),
    };
    let bends = bends || place.as_ref().is_some_and(|old| !old.curve.is_empty());
    let (mut frame, mut is_changed) = (NumberFrame::fit(&sample, slope, marker), false);
    match place {
        Some(old) if feature.is_frozen => {
            frame = refit_frozen(
                old,
                frame,
                rows >= TUNING.frames.drift_rows,
                fitting.vocabulary,
            );
            is_changed = frame.slope != old.slope;
        }
        Some(old) => {
            frame.curve.clone_from(&old.curve);
            is_changed = old.marker != frame.marker
                || (old.gain > 0.0
                    && !(old.gain / TUNING.frames.rescaled..=TUNING.frames.rescaled * old.gain)
                        .contains(&frame.gain));
        }
        None => {}
    }
    if bends && preset.finds_shapes && !is_match && frame.knots.len() > 2 {
        let before = frame.curve.len();
        frame.bend(tent_widths(id, &feature, fitting), id, fitting.vocabulary);
        is_changed |= frame.curve.len() > before && share > TUNING.frames.influential;
    }
    frame.set_averages(
        &sample,
        if is_match { 0.0 } else { share },
        fitting.vocabulary,
    );
    *place = Some(Arc::new(frame));
    is_changed
}

/// How many widths of tent a number's data can support.
fn tent_widths(id: u32, feature: &Feature, fitting: &Fitting) -> usize {
    let information = feature.weight * fitting.data.information();
    let is_bent = fitting.scale(TermId::new(id, frame::CURVE)) >= TUNING.frames.bent;
    let wait = if is_bent { 1.0 } else { TUNING.frames.patience };
    let finer = TUNING.frames.finer_information;
    let thresholds = [1.0, finer * wait, finer * finer * wait].into_iter();
    match thresholds
        .filter(|times| information >= times * TUNING.frames.curve_information)
        .count()
    {
        0 => 0,
        passed => passed + 1,
    }
}

/// A frame for a number that a summary relies on. Its columns keep their meaning or, if the number
/// has drifted far from them, are replaced.
fn refit_frozen(
    old: &NumberFrame,
    new: NumberFrame,
    has_rows: bool,
    vocabulary: &mut Vocabulary,
) -> NumberFrame {
    let (marker, distance) = (old.marker, (new.centre - old.centre).abs());
    if old.gain == 0.0 {
        let is_near = distance * new.gain <= TUNING.frames.drifted;
        let centre = if is_near { old.centre } else { new.centre };
        return NumberFrame {
            centre,
            marker,
            ..new
        };
    }
    let has_drifted = distance * old.gain > TUNING.frames.drifted
        || new.gain > TUNING.frames.drifted * old.gain
        || (new.gain > 0.0 && TUNING.frames.drifted * new.gain < old.gain);
    if has_drifted && has_rows {
        vocabulary.dismiss([old.slope].into_iter().chain(old.curve.iter().copied()));
        let slope = vocabulary.add_part(vocabulary.columns[old.slope as usize].term, None);
        return NumberFrame {
            slope,
            marker,
            ..new
        };
    }
    // The bounds may widen. But wild values among a few kept rows can set the new ones, and under
    // the old gain those would be huge entries, so they are limited.
    let reach = TUNING.frames.drifted / old.gain;
    let limited = |x: f64| {
        x.clamp(
            old.centre - TUNING.frames.widest_bounds * reach,
            old.centre + TUNING.frames.widest_bounds * reach,
        )
    };
    let bounds = (
        limited(new.bounds.0).min(old.bounds.0.max(old.centre - reach)),
        limited(new.bounds.1).max(old.bounds.1.min(old.centre + reach)),
    );
    let mut kept = NumberFrame {
        bounds,
        ..old.clone()
    };
    // A curve is flat beyond its knots, so a number that has left them needs a new one.
    let span = old.knots[0]..=old.knots[old.knots.len() - 1];
    if old.curve.is_empty() || (!span.contains(&new.centre) && has_rows) {
        vocabulary.dismiss(std::mem::take(&mut kept.curve));
        kept.knots = new.knots;
    }
    kept
}

/// Brings a frame's columns up to date with its number's weight.
fn maintain(frame: &NumberFrame, feature: &Feature, fitting: &mut Fitting) {
    let (preset, vocabulary) = (fitting.scales.preset(), &mut *fitting.vocabulary);
    let (share, total) = (vocabulary.share(feature), vocabulary.weight());
    for at in frame.columns() {
        let column = &mut vocabulary.columns[at as usize];
        (column.weight, column.is_rare) = (feature.weight, share < (preset.rare_number)());
    }
    vocabulary.columns[frame.slope as usize].is_live = frame.gain > 0.0;

    let is_absence = frame.marker.absence().is_some();
    let (label, share) = if is_absence {
        ("absent", 1.0 - share)
    } else {
        ("given", share)
    };
    let marker = &mut vocabulary.columns[frame.marker.column() as usize];
    (marker.weight, marker.average) = (share * total, share as f32);
    marker.is_live = feature.kind != Kind::Match && (!is_absence || share > 1e-9);
    if marker.label.as_deref() != Some(label) {
        marker.label = Some(label.into());
    }
}
