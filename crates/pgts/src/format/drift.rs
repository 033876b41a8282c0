//! The messages that store the filter of a moving world, and what it must satisfy when it is read.

use crate::error::Result;
use crate::learn::drift::{
    Ageing, ArmDrift, Drift, FURTHEST, Ladder, Level, MOST_POINTS, Moments, Point, Residuals,
    Taste, Tastes, Timeline, Track,
};
use pgts_decide::format::validation::is_shift;
use pgts_decide::stored::{Stored, are_numbers, are_weights, stored};

pub(super) mod form {
    use pgts_decide::stored::form::{Keyed, Shift, Two};
    use pgts_decide::stored::messages;

    messages! {
        Drift {
            1 moments: Moments [message, required],
            2 has_begun: bool [bool],
            3 now: f64 [double],
            4 elapsed: f64 [double],
            5 tide: Track [message, required],
            6 tide_ladder: Ladder [message, required],
            7 arm_ladder: Ladder [message, required],
            8 taste_ladders: Vec<Keyed<Ladder>> [message, repeated],
            9 ageing: Ageing [message, required],
            10 arms: Vec<Keyed<ArmDrift>> [message, repeated],
            11 shown: Vec<u64> [fixed64, repeated],
            12 turn: u64 [uint64],
            13 errors: f64 [double],
            14 expected_errors: f64 [double],
            15 timeline: Timeline [message, required],
            16 unpublished: Vec<u64> [fixed64, repeated],
            17 open_tide: f64 [double],
            18 rewards_in_a_row: u32 [uint32],
            19 previewed: f64 [double],
            20 factors: u32 [uint32],
        }
        Moments {
            1 decisions: u64 [uint64],
            2 previous: Option<f64> [double, optional],
            3 period: Option<Two> [message, optional],
            4 start: Option<f64> [double, optional],
        }
        Ladder {
            1 log_weights: Vec<f32> [float, repeated],
            2 weights: Vec<f32> [float, repeated],
        }
        Track {
            1 means: Vec<f32> [float, repeated],
            2 variances: Vec<f32> [float, repeated],
            3 time: f64 [double],
            4 shift: Shift [message, required],
        }
        Residuals {
            1 slope: f64 [double],
            2 information: f64 [double],
            3 skew: f64 [double],
        }
        Ageing {
            1 means: Vec<f64> [double, repeated],
            2 covariance: Vec<f64> [double, repeated],
            3 evidence: f64 [double],
            4 tide: Vec<f64> [double, repeated],
        }
        ArmDrift {
            1 level: Level [message, required],
            2 tastes: Tastes [message, required],
            3 born: Option<f64> [double, optional],
            4 aged: f64 [double],
            5 age_terms: Vec<f64> [double, repeated],
            6 residuals: Residuals [message, required],
            7 absorbing: f64 [double],
            8 absorbed: f64 [double],
            9 traffic: f64 [double],
        }
        Level {
            1 track: Track [message, required],
            2 broken: Vec<f32> [float, repeated],
            3 lasted: f32 [float],
        }
        Tastes {
            1 by_column: Vec<Keyed<Taste>> [message, repeated],
            2 ripe: Vec<u32> [uint32, repeated],
        }
        Taste {
            1 term: u32 [uint32],
            2 track: Track [message, required],
            3 residuals: Residuals [message, required],
            4 blur: f64 [double],
            5 overlap: f64 [double],
            6 is_late: bool [bool],
        }
        Timeline {
            1 points: Vec<Point> [message, repeated],
            2 due: f64 [double],
            3 spacing: f64 [double],
        }
        Point {
            1 trials: f64 [double],
            2 seconds: Option<f64> [double, optional],
            3 tide: f32 [float],
            4 arms: Vec<u64> [fixed64, repeated],
            5 levels: Vec<f32> [float, repeated],
        }
    }
}

stored! {
    Drift as form::Drift {
        moments, has_begun, now, elapsed, tide, tide_ladder, arm_ladder, taste_ladders, ageing, arms,
        shown, turn, errors, expected_errors, timeline, unpublished, open_tide, rewards_in_a_row, previewed, factors
    }
    Moments as form::Moments { decisions, previous, period, start }
    Ladder as form::Ladder { log_weights, weights }
    Track as form::Track { means, variances, time, shift }
    Residuals as form::Residuals { slope, information, skew }
    Ageing as form::Ageing { means, covariance, evidence, tide }
    ArmDrift as form::ArmDrift {
        level, tastes, born, aged, age_terms, residuals, absorbing, absorbed, traffic
    }
    Level as form::Level { track, broken, lasted }
    Tastes as form::Tastes { by_column, ripe }
    Taste as form::Taste { term, track, residuals, blur, overlap, is_late }
    Timeline as form::Timeline { points, due, spacing }
    Point as form::Point { trials, seconds, tide, arms, levels }
}

/// A file of an earlier format has no filter, and starts one.
impl Stored<Option<form::Drift>> for Drift {
    fn store(&self) -> Option<form::Drift> {
        Some(Stored::<form::Drift>::store(self))
    }

    fn restore(form: Option<form::Drift>) -> Result<Self> {
        form.map_or_else(|| Ok(Self::default()), Stored::<form::Drift>::restore)
    }
}

fn are_within(values: &[f32], least: f32, most: f32) -> bool {
    values.iter().all(|value| (least..=most).contains(value))
}

fn is_ladder(ladder: &Ladder) -> bool {
    are_within(&ladder.log_weights, -100.0, 0.0) && are_within(&ladder.weights, 0.0, 1.0)
}

fn is_track(track: &Track) -> bool {
    are_within(&track.means, -10.0 * FURTHEST, 10.0 * FURTHEST)
        && are_within(&track.variances, 0.0, 1e5)
        && are_weights([track.time])
        && is_shift(track.shift)
}

fn are_residuals(residuals: &Residuals) -> bool {
    are_weights([residuals.slope.abs(), residuals.information, residuals.skew])
}

fn is_arm(arm: &ArmDrift) -> bool {
    let Tastes { by_column, ripe } = &arm.tastes;
    let is_taste = |Taste {
                        track,
                        residuals,
                        blur,
                        overlap,
                        ..
                    }: &Taste| {
        is_track(track)
            && are_weights([residuals.information])
            && are_numbers([&residuals.slope, &residuals.skew, blur, overlap])
    };
    let numbers = [&arm.aged, &arm.absorbing, &arm.absorbed, &arm.traffic];
    is_track(&arm.level.track)
        && are_within(&arm.level.broken, 0.0, 1.0)
        && are_weights([arm.level.lasted.into()])
        && by_column.values().all(is_taste)
        && by_column.keys().is_sorted()
        && ripe.iter().all(|&place| (place as usize) < by_column.len())
        && are_residuals(&arm.residuals)
        && are_numbers(numbers.into_iter().chain(&arm.born).chain(&arm.age_terms))
}

pub(super) fn is_drift(drift: &Drift) -> bool {
    let (ageing, timeline) = (&drift.ageing, &drift.timeline);
    let is_point = |point: &Point| {
        point.arms.len() == point.levels.len()
            && are_numbers([&point.trials, &point.tide.into()])
            && point.levels.iter().all(|level| level.is_finite())
    };
    let ladders = [&drift.tide_ladder, &drift.arm_ladder].into_iter();
    are_weights([
        drift.now,
        drift.elapsed,
        drift.previewed,
        drift.errors,
        drift.expected_errors,
    ]) && is_track(&drift.tide)
        && ladders.chain(drift.taste_ladders.values()).all(is_ladder)
        && are_numbers(
            ageing
                .means
                .iter()
                .chain(&ageing.covariance)
                .chain(&ageing.tide),
        )
        && are_numbers([&ageing.evidence, &timeline.due, &timeline.spacing])
        && drift.arms.values().all(is_arm)
        && drift.turn < 1 << 31
        && drift.open_tide.abs() <= 10.0 * f64::from(FURTHEST)
        && timeline.points.len() <= MOST_POINTS
        && timeline.points.iter().all(is_point)
}
