//! Why an event joins the rows, and whether the filter of drift sees it.

use super::drift::Arrival;
use crate::decide::Pool;
use crate::model::Preset;
use crate::settings::Settings;

/// Why an event is being added to the rows.
#[derive(Clone, Copy)]
pub(super) enum Reason<'a> {
    /// It is learnt for good, and joins the totals.
    New(Arrival, &'a Pool),
    /// Its reward may yet come. The number is how far the tide had moved since the last window closed.
    Waiting(f64),
    /// It is in the totals by another call.
    Counted,
}

/// Whether a bandit learns how its world moves. A half-life is the user's own answer to that.
pub(super) fn follows_drift(settings: &Settings) -> bool {
    Preset::of(settings.model).follows_world && settings.half_life.is_none()
}
