//! Which events happened together. Within one moment their order means nothing.

use pgts_decide::tuning::TUNING;

/// Where an event belongs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    /// To the moment of the event before it.
    Present,
    /// To a new moment.
    Next,
    /// To this earlier time, as in a backfill or a log that is not in order.
    Past(f64),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Moments {
    /// How many decisions had been made when the last event came.
    pub decisions: u64,
    /// The time of the last event, if it had one.
    pub previous: Option<f64>,
    /// The first and the latest time that two events in a row have reached. So one wrong date
    /// moves neither.
    pub period: Option<(f64, f64)>,
    /// When the events that the filter has yet to take began.
    pub start: Option<f64>,
}

impl Moments {
    /// An event with a time starts a moment by being later than the others. One with no time does
    /// so by being the first since a decision. `believed` is the latest time that can be right.
    pub(super) fn place(
        &mut self,
        time: Option<f64>,
        believed: Option<f64>,
        decisions: u64,
    ) -> Place {
        let has_decided = std::mem::replace(&mut self.decisions, decisions) != decisions;
        let Some(time) = time else {
            return if has_decided {
                Place::Next
            } else {
                Place::Present
            };
        };
        let Some(previous) = self.previous.replace(time) else {
            return Place::Present;
        };
        let (earlier, later) = (previous.min(time), previous.max(time));
        let (first, latest) = self.period.unwrap_or((later, earlier));
        let latest = latest.max(earlier).min(believed.unwrap_or(later));
        self.period = Some((first.min(later), latest));
        if time > previous && time > latest {
            Place::Next
        } else if time
            < (latest - TUNING.drift.past * (latest - first).max(0.0))
                .min(self.start.unwrap_or(latest))
        {
            Place::Past(time)
        } else {
            Place::Present
        }
    }
}
