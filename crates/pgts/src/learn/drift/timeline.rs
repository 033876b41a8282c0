//! What the tide and the busiest arms have been, at a bounded number of evenly spread moments.

/// At this many points every second one is dropped, and the next ones come half as often.
pub(crate) const MOST_POINTS: usize = 256;

/// The first spacing, in the ladder's time.
const FIRST_SPACING: f64 = 8.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Point {
    /// The trials that had been learnt, and the time if the events had one.
    pub trials: f64,
    pub seconds: Option<f64>,
    pub tide: f32,
    /// The keys of the arms that were shown most since the point before, and their levels.
    pub arms: Vec<u64>,
    pub levels: Vec<f32>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline {
    pub points: Vec<Point>,
    /// In the ladder's time: when the next point is due, and the time between two.
    pub due: f64,
    pub spacing: f64,
}

impl Timeline {
    pub(super) fn push(&mut self, now: f64, point: Point) {
        self.spacing = self.spacing.max(FIRST_SPACING);
        if self.points.len() >= MOST_POINTS {
            self.points = self.points.drain(..).skip(1).step_by(2).collect();
            self.spacing *= 2.0;
        }
        self.points.push(point);
        self.due = now + self.spacing;
    }

    /// How many points with a time are before this one.
    pub(crate) fn before(&self, seconds: f64) -> usize {
        let before = |seconds| {
            self.points
                .partition_point(|point| point.seconds < Some(seconds))
        };
        before(seconds) - before(f64::NEG_INFINITY)
    }

    /// The tide at the first point that is not before this time, if there is one.
    pub(super) fn tide_at(&self, seconds: f64) -> Option<f64> {
        let at = self
            .points
            .partition_point(|point| point.seconds < Some(seconds));
        self.points.get(at).map(|point| point.tide.into())
    }
}
