//! The checks and the joins that all formats share.

use std::collections::BTreeSet;
use std::sync::Arc;

use pgts::{Arm, Features};
use pgts_wire::message::is_no_id;

use super::stream::Stream;
use super::timeline::{Largest, Timeline};
use super::types::Types;
use super::{Event, Origin};
use crate::text::quoted;
use crate::{Hint, Message, Result, hinted};

/// What a pass left out, or found odd.
#[derive(Debug, Default)]
pub(super) struct Omitted {
    pub bad_lines: usize,
    pub first_fault: Option<String>,
    pub no_outcome: usize,
    pub out_of_range: usize,
    pub late_rewards: usize,
    pub apprenticed: usize,
    pub assumed_uniform: f64,
    /// The features that had odd values.
    pub odd: BTreeSet<String>,
    /// A warning about the first event that seems to have been cut in two.
    pub split: Option<String>,
    /// The times of all good lines, in range or not.
    pub timeline: Timeline,
    pub reward_times: Largest,
    pub delays: Largest,
}

pub(super) type Visit<'a> = &'a mut dyn FnMut(Event, Origin) -> Result<()>;

pub(super) struct Pass<'a> {
    stream: &'a Stream,
    pub omitted: Omitted,
    /// None where an earlier pass has found every type to be right.
    types: Option<Types>,
    /// An event whose time leaps ahead. It waits for the next one to show whether that is a fault.
    leap: Option<(Event, Origin)>,
    /// The last offer as read, and with the table of arms joined.
    offered: Arc<[Arm]>,
    joined: Arc<[Arm]>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(stream: &'a Stream) -> Self {
        Self {
            stream,
            omitted: Omitted::default(),
            types: (!stream.is_sound).then(|| Types::new(&stream.options)),
            leap: None,
            offered: Arc::default(),
            joined: Arc::default(),
        }
    }

    /// Takes what a line held, and passes on the event if it is good and in range.
    pub(super) fn take(
        &mut self,
        parsed: Result<Option<Event>>,
        origin: Origin,
        visit: Visit<'_>,
    ) -> Result<()> {
        let options = &self.stream.options;
        let time = parsed.as_ref().ok().and_then(|event| event.as_ref()?.time);
        let is_left_out = parsed
            .as_ref()
            .map_or(options.skip_bad_lines, Option::is_none);
        if !is_left_out {
            self.release(time, visit)?;
        }
        let is_leap = |time| !options.any_order && self.omitted.timeline.is_leap(time);
        match parsed {
            Ok(Some(event)) if time.is_some_and(is_leap) => {
                self.leap = Some((event, origin));
                Ok(())
            }
            parsed => self.pass_on(parsed, origin, visit),
        }
    }

    /// Judges the event that was waiting, by the time of the `next` if there is one.
    pub(super) fn release(&mut self, next: Option<f64>, visit: Visit<'_>) -> Result<()> {
        let Some((event, origin)) = self.leap.take() else {
            return Ok(());
        };
        let (times, timeline) = (event.time.zip(next), self.omitted.timeline);
        let checked = times.map_or(Ok(()), |(leap, next)| timeline.check_leap(leap, next));
        let parsed = checked
            .map(|()| Some(event))
            .map_err(|cause| origin.error(cause));
        self.pass_on(parsed, origin, visit)
    }

    fn pass_on(
        &mut self,
        parsed: Result<Option<Event>>,
        origin: Origin,
        visit: Visit<'_>,
    ) -> Result<()> {
        let options = &self.stream.options;
        match parsed.and_then(|event| self.admit(event).map_err(|cause| origin.error(cause))) {
            Ok(event) => event.map_or(Ok(()), |event| visit(event, origin)),
            Err(fault) if options.skip_bad_lines => {
                self.omitted.bad_lines += 1;
                self.omitted
                    .first_fault
                    .get_or_insert_with(|| fault.worded(options.wording.0));
                Ok(())
            }
            Err(fault) => Err(fault),
        }
    }

    fn admit(&mut self, event: Option<Event>) -> Result<Option<Event>, Message> {
        let Some(mut event) = event else {
            self.omitted.no_outcome += 1;
            return Ok(None);
        };
        let options = &self.stream.options;
        event.settle(&self.stream.scoring)?;
        event.unit.take_if(|unit| is_no_id(unit));
        if options.no_context {
            event.context = Features::new();
        }
        self.types
            .iter_mut()
            .try_for_each(|types| types.check(&event, &mut self.omitted.odd))?;
        let is_in_range = self.is_in_range(event.time)?;
        for came in event.slots().filter_map(|slot| slot.reward_time) {
            self.omitted.reward_times.add(came);
        }
        if !is_in_range {
            self.omitted.out_of_range += 1;
            return Ok(None);
        }
        if self.stream.arm_features.is_some() || !options.prices.is_empty() {
            if !Arc::ptr_eq(&self.offered, &event.arms) {
                let joined = self
                    .stream
                    .arm_features
                    .as_ref()
                    .map(|table| table.join(&event.arms));
                let priced = |arm: &Arm| {
                    options
                        .prices
                        .get(arm.id())
                        .copied()
                        .into_iter()
                        .fold(arm.clone(), Arm::with_price)
                };
                self.joined = joined
                    .transpose()?
                    .as_ref()
                    .unwrap_or(&event.arms)
                    .iter()
                    .map(priced)
                    .collect();
                self.offered = event.arms;
            }
            event.arms = self.joined.clone();
        }
        if options.assume_uniform && event.first_slot == 0 && event.shown.propensity.is_none() {
            self.omitted.assumed_uniform += event.trials;
            let uniform = event.uniform();
            event
                .slots_mut()
                .for_each(|slot| slot.propensity = slot.propensity.or(Some(uniform)));
        }
        if let Some((time, window)) = event.time.zip(options.window()) {
            for slot in event
                .slots_mut()
                .filter(|slot| slot.reward_time.is_some_and(|came| came - time > window))
            {
                (slot.reward, slot.successes, slot.reward_time) = (0.0, 0.0, None);
                slot.metrics.clear();
                self.omitted.late_rewards += 1;
            }
        }
        if let Some(time) = event.time {
            let moments = event
                .slots()
                .filter_map(|slot| slot.reward_moment(time, f64::INFINITY));
            moments.for_each(|came| self.omitted.delays.add(came - time));
        }
        Ok((event.trials > 0.0).then_some(event))
    }

    fn is_in_range(&mut self, time: Option<f64>) -> Result<bool, Message> {
        let options = &self.stream.options;
        let Some(time) = time else {
            return match options
                .since
                .as_deref()
                .or(options.until.as_deref())
                .map(quoted)
            {
                Some(bound) => Err(hinted!(
                    "the event has no time to compare with {bound}; a table needs {}",
                    Hint::option("time")
                )),
                None => Ok(true),
            };
        };
        self.omitted.timeline.add(time, options.any_order)?;
        Ok(self.stream.range.contains(&time))
    }
}
