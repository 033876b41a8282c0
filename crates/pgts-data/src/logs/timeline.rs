//! Whether a log's times are in order, and which one is to blame if not.

use crate::time::spelt;
use crate::{Hint, Message, hinted};

/// A time that leads both of its neighbours by more than this is a fault of its own line.
const FAR: f64 = 86_400.0;

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Timeline {
    earliest: Option<f64>,
    /// The latest time, and the number of its event.
    latest: Option<(f64, u64)>,
    runner_up: Option<f64>,
}

pub(super) enum Disorder {
    Backwards(Message),
    /// An earlier event, of this number, is the one that is out of place.
    FarAhead(u64),
}

impl Timeline {
    pub(super) fn add(&mut self, time: f64, number: u64, any_order: bool) -> Result<(), Disorder> {
        match self.latest {
            Some((latest, ahead)) if time < latest && !any_order => {
                if latest - time > FAR && self.runner_up.is_none_or(|before| before <= time) {
                    self.earliest = self.runner_up.and(self.earliest).or(Some(time));
                    self.latest = Some((time, number));
                    return Err(Disorder::FarAhead(ahead));
                }
                let [latest, time] = [latest, time].map(spelt);
                return Err(Disorder::Backwards(hinted!(
                    "time runs backwards, from {latest} to {time}; put the events and the files in order, or pass {}",
                    Hint::switch("any_order")
                )));
            }
            Some((latest, _)) if time < latest => {
                self.runner_up = Some(self.runner_up.map_or(time, |other| other.max(time)))
            }
            latest => {
                (self.runner_up, self.latest) =
                    (latest.map(|latest| latest.0), Some((time, number)))
            }
        }
        self.earliest = Some(self.earliest.map_or(time, |earliest| earliest.min(time)));
        Ok(())
    }

    pub(super) fn period(&self) -> Option<(f64, f64)> {
        self.earliest.zip(self.latest.map(|latest| latest.0))
    }

    /// The latest time, if it stands alone: further ahead of the rest than they span, and than a day.
    pub(super) fn outlier(&self) -> Option<f64> {
        let ((earliest, latest), runner_up) = (self.period()?, self.runner_up?);
        (latest - runner_up > FAR.max(runner_up - earliest)).then_some(latest)
    }

    /// The latest time that is no outlier.
    pub(super) fn end(&self) -> Option<f64> {
        self.outlier()
            .map_or(self.latest.map(|latest| latest.0), |_| self.runner_up)
    }
}

pub(super) fn far_ahead(time: f64) -> Message {
    let time = spelt(time);
    hinted!(
        "time runs backwards after this line, whose {time} is far ahead of its neighbours; correct it, or pass {} or {}",
        Hint::switch("skip_bad_lines"),
        Hint::switch("any_order")
    )
}
