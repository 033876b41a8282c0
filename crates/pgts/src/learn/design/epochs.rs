//! Stretches of time that each have a shared coefficient, so that arms are compared within them.
//!
//! An arm that joins as all rates rise would otherwise get the credit. If it then takes all the
//! traffic, nothing shows the mistake. So a launch begins an epoch. While the tide moves they also
//! come by themselves, and take up what the filter's lag leaves in the rows.
//!
//! Where arms come and go all the time there are none. Each would then hold other arms, and keep
//! them from being compared at all.

use pgts_decide::tuning::TUNING;

use crate::model::Vocabulary;

/// The first epoch has no column, and the others are measured from it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Epochs {
    /// The times at which the later ones began, in order.
    pub starts: Vec<f64>,
    /// When the last began or, if that was later, the last launch. It is on the filter's clock.
    pub since: f64,
    /// Whether predictions are of all epochs together, for the filter's tide to be added to.
    /// Otherwise they are of the latest. It is set for each refresh.
    pub are_pooled: bool,
}

impl Epochs {
    /// Each lasts a share of all the time before it, so there are never many.
    #[inline]
    pub fn may_begin(&self, now: f64) -> bool {
        now - self.since >= (TUNING.drift.epoch_share * now).max(TUNING.drift.shortest_epoch)
    }

    pub fn begin(&mut self, now: f64, time: Option<f64>) {
        let last = self.starts.last().copied().unwrap_or(f64::MIN);
        self.starts.push(time.map_or(last, |time| time.max(last)));
        self.since = now;
    }

    /// The number of an event's epoch. One with no time is of the latest.
    #[inline]
    pub fn of(&self, time: Option<f64>) -> usize {
        let before = |time| self.starts.partition_point(|&start| start <= time);
        time.map_or(self.starts.len(), before)
    }

    /// Gives each epoch's column its share in predictions. One event has this much `information`.
    pub fn set_shares(&self, context: &mut Vocabulary, information: f64) {
        let (total, mut has_latest) = (context.weight().max(f64::MIN_POSITIVE), false);
        for number in (1..=self.starts.len()).rev() {
            let Some(column) = context.epoch_column(number) else {
                continue;
            };
            let is_known = column.weight * information >= TUNING.drift.known_epoch;
            column.average = match self.are_pooled {
                true => (column.weight / total).min(1.0) as f32,
                false => f32::from(is_known && !has_latest),
            };
            has_latest |= is_known;
        }
    }
}
