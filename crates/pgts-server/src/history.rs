//! A bandit's reward over time, as it was observed.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use crate::error::Result;
use crate::pools::Served;
use crate::service::Service;
use crate::store::retractions::Retractions;
use crate::store::traffic::{self, PeriodRewards, STEP};
use crate::time::{Micros, seconds};

const POINTS: Micros = 120;

/// Millions of windows may be open, so each of this many steps is judged by its first decisions.
const OPEN_POINTS: Micros = 30;
const OPEN_SAMPLE: i64 = 1000;

/// The normal quantile of a central 90% interval.
const Z: f64 = 1.6449;

#[derive(Serialize, ToSchema)]
pub struct Span {
    pub since: f64,
    pub until: f64,
}

#[derive(Serialize, ToSchema)]
pub struct Step {
    /// Its start, in seconds since 1970.
    pub time: f64,
    pub trials: f64,
    successes: f64,
    /// The reward per decision, between the ends of its 90% interval.
    pub mean: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Step {
    fn new(time: Micros, sums: &PeriodRewards, bandit: &Served) -> Self {
        let settings = &bandit.state.settings;
        let &PeriodRewards {
            trials, successes, ..
        } = sums;
        // Wilson's interval, which is on the wide side for rewards between 0 and 1.
        let (rate, prior) = (successes / trials, Z * Z / trials);
        let reach = (prior * (rate * (1.0 - rate) + prior / 4.0))
            .max(0.0)
            .sqrt();
        let [low, high] = [-reach, reach].map(|reach| (rate + prior / 2.0 + reach) / (1.0 + prior));
        let (mean, ends) = match (sums.total.filter(|_| settings.has_amounts()), sums.squares) {
            (None, _) => (
                settings.unscaled(rate, 1.0),
                Some((settings.unscaled(low, 1.0), settings.unscaled(high, 1.0))),
            ),
            (Some(total), Some(squares)) if successes > 1.0 && !bandit.is_plain() => {
                let mean = total / trials;
                let reach = Z * ((squares / trials - mean * mean).max(0.0) / trials).sqrt();
                (mean, Some((mean - reach, mean + reach)))
            }
            // Amounts with no losses lean to the right, so their interval is normal on a log scale.
            (Some(total), Some(squares)) if successes > 1.0 && total > 0.0 => {
                let factor = (Z * (squares / total / total - 1.0 / trials).max(0.0).sqrt()).exp();
                (
                    total / trials,
                    Some((total / trials / factor, total / trials * factor)),
                )
            }
            (Some(total), _) => (total / trials, None),
        };
        let (low, high) = ends.unzip();
        Self {
            time: seconds(time),
            trials,
            successes,
            mean,
            low,
            high,
        }
    }
}

/// The decisions of a period whose windows have closed.
pub struct History {
    pub traffic: Vec<Step>,
    pub step: f64,
    pub until: f64,
    pub retractions: Vec<Span>,
}

impl History {
    pub fn read(service: &Service, bandit: &Served, period: Micros) -> Result<Self> {
        let id = bandit.state.id;
        service.database.read(|db| {
            let now = db.now()?;
            let since = traffic::first(db, id, now - period)?.unwrap_or(now);
            let step = STEP * (1 + (now - since).max(0) / (POINTS * STEP));
            let traffic = traffic::since(db, id, since, step)?;
            let retractions = Retractions::of(db, id)?
                .0
                .into_iter()
                .filter(|range| range.end > now - period);
            Ok(Self {
                traffic: traffic
                    .iter()
                    .map(|(time, sums)| Step::new(*time, sums, bandit))
                    .collect(),
                step: seconds(step),
                until: seconds(now),
                retractions: retractions
                    .map(|range| Span {
                        since: seconds(range.start),
                        until: seconds(range.end),
                    })
                    .collect(),
            })
        })
    }
}

/// The rewards so far of a period's decisions whose windows are still open.
pub struct Unfinished {
    pub traffic: Vec<Step>,
    pub step: f64,
}

impl Unfinished {
    pub fn read(service: &Service, bandit: &Served, period: Micros) -> Result<Self> {
        let (state, mut steps) = (&bandit.state, BTreeMap::<Micros, PeriodRewards>::new());
        let now = service.database.read(|db| db.now())?;
        let since = state.oldest.unwrap_or(now).max(now - period);
        let step = STEP * (1 + (now - since).max(0) / (OPEN_POINTS * STEP));
        for start in (since / step * step..=now).step_by(step as usize) {
            let opened = start..start + step;
            let open = service
                .database
                .read(|db| traffic::open(db, state.id, &opened, OPEN_SAMPLE))?;
            for (time, reward) in open.into_iter().filter(|(time, _)| *time >= now - period) {
                let (successes, total) = state.settings.counted(reward.unwrap_or(0.0), 1.0, None);
                let sums = steps.entry(time / step * step).or_default();
                sums.add(successes, total, reward.is_some());
            }
        }
        let steps = steps.iter();
        Ok(Self {
            traffic: steps
                .map(|(time, sums)| Step::new(*time, sums, bandit))
                .collect(),
            step: seconds(step),
        })
    }
}
