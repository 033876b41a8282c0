//! The checks and the joins that all formats share.

use std::sync::Arc;

use pgts::{Arm, Features};

use super::Event;
use super::delays::Largest;
use super::stream::Stream;
use super::timeline::{Disorder, Timeline, far_ahead};
use super::types::Types;
use crate::text::quoted;
use crate::{Hint, Message, hinted};

/// What a pass left out, or found odd.
#[derive(Debug, Default)]
pub(super) struct Omitted {
    pub bad_lines: usize,
    pub first_fault: Option<String>,
    pub no_outcome: usize,
    pub out_of_range: usize,
    pub late_rewards: usize,
    pub apprenticed: usize,
    /// A warning about the first event that seems to have been cut in two.
    pub split: Option<String>,
    /// The times of all good lines, in range or not.
    pub timeline: Timeline,
    pub reward_times: Largest,
    /// The events that were let through, and then turned out to be far ahead of their time.
    pub far_ahead: Vec<u64>,
}

pub(super) struct Pass<'a> {
    stream: &'a Stream,
    pub omitted: Omitted,
    /// None where an earlier pass has found every type to be right.
    types: Option<Types>,
    number: u64,
    /// The last offer as read, and with the table of arms joined.
    offered: Arc<[Arm]>,
    joined: Arc<[Arm]>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(stream: &'a Stream) -> Self {
        Self {
            stream,
            omitted: Omitted::default(),
            types: (!stream.is_sound).then(Types::default),
            number: 0,
            offered: Arc::default(),
            joined: Arc::default(),
        }
    }

    pub(super) fn admit(&mut self, event: Option<Event>) -> Result<Option<Event>, Message> {
        let Some(mut event) = event else {
            self.omitted.no_outcome += 1;
            return Ok(None);
        };
        let options = &self.stream.options;
        event.settle(options.outcome)?;
        if options.no_context {
            event.context = Features::new();
        }
        self.types
            .iter_mut()
            .try_for_each(|types| types.check(&event))?;
        let is_in_range = self.is_in_range(event.time)?;
        for came in event.slots().filter_map(|slot| slot.reward_time) {
            self.omitted.reward_times.add(came);
        }
        if !is_in_range {
            self.omitted.out_of_range += 1;
            return Ok(None);
        }
        if let Some(table) = &self.stream.arm_features {
            if !Arc::ptr_eq(&self.offered, &event.arms) {
                self.joined = table.join(&event.arms)?;
                self.offered = event.arms;
            }
            event.arms = self.joined.clone();
        }
        if options.assume_uniform {
            event.shown.propensity = event.shown.propensity.or(Some(event.uniform()));
        }
        if let Some((time, window)) = event.time.zip(options.window()) {
            for slot in event
                .slots_mut()
                .filter(|slot| slot.reward_time.is_some_and(|came| came - time > window))
            {
                (slot.reward, slot.successes, slot.reward_time) = (0.0, 0.0, None);
                self.omitted.late_rewards += 1;
            }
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
        self.number += 1;
        if self.stream.far_ahead.binary_search(&self.number).is_ok() {
            return Err(far_ahead(time));
        }
        match self
            .omitted
            .timeline
            .add(time, self.number, options.any_order)
        {
            Err(Disorder::Backwards(cause)) => return Err(cause),
            Err(Disorder::FarAhead(number)) => self.omitted.far_ahead.push(number),
            Ok(()) => {}
        }
        Ok(self.stream.range.contains(&time))
    }
}
