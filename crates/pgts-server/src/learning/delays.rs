//! How long a bandit's rewards take, from the times in its log.

use foldhash::HashMap;
use pgts::Delays;
use pgts::serving::Arrivals;
use pgts_wire::REWARD;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::crypto;
use crate::database::Connection;
use crate::error::Result;
use crate::settings::USUAL_WAIT;
use crate::store::bandits::State;
use crate::store::log::{self, Arrival};
use crate::time::{Micros, SECOND, micros, seconds};

/// The curves rest on this many of the latest closed decisions, and of the oldest open ones.
const DECISIONS: i64 = 50_000;

/// Only old decisions can show long delays, so runs of this many are taken from all over the log.
const OLDER_RUN: i64 = 2500;

/// An arm has a curve of its own from this many rewards on.
const ARM_REWARDS: usize = 20;

/// Decisions wait until this share of rewards is known. Each later one makes the learner go back.
const AWAITED: f64 = 0.99;

/// When a bandit's rewards happen, and when the server hears of them.
#[derive(Clone, Default, PartialEq)]
pub struct Timing {
    /// When they happen within the window, for people to see.
    pub delays: Delays,
    /// When they are known: of all arms, and of some by the hashes of their ids.
    known: Delays,
    by_arm: HashMap<i64, Delays>,
    /// With metrics, each has a curve of its own in place of those.
    by_metric: HashMap<String, Delays>,
    /// For each metric that is reported in batches, how late they come. Its curves are of when rewards happen.
    pub batched: HashMap<String, Micros>,
    /// How long decisions should wait, or 0 if their window is enough.
    pub wait: Micros,
}

/// The delays of some rewards, on a curve that reaches at least to `horizon`.
fn curve(
    found: &[Arrival],
    now: Micros,
    horizon: Micros,
    delay: impl Fn(&Arrival) -> Micros,
) -> Arrivals {
    let mut arrivals = Arrivals::new(seconds(found.iter().map(&delay).fold(horizon, Micros::max)));
    for reward in found {
        arrivals.add(seconds(delay(reward)), seconds(now - reward.time));
    }
    arrivals
}

fn happened(reward: &Arrival) -> Micros {
    reward.arrived - reward.time
}

/// The age at which the server knew of it.
fn known_by(reward: &Arrival) -> Micros {
    happened(reward).max(reward.delivery.unwrap_or(0))
}

/// How late rewards come, if that is most of their delay and each delivery has all that happened
/// before its latest, as a nightly job's has.
fn lateness_of_batches(found: &[Arrival]) -> Option<Micros> {
    let high = |of: fn(&Arrival) -> Micros| {
        let mut all = Vec::from_iter(found.iter().map(of));
        (all.len() >= ARM_REWARDS).then(|| *all.select_nth_unstable(found.len() * 9 / 10).1)
    };
    let late = high(|reward| known_by(reward) - happened(reward))?;
    let times = |reward: &Arrival| (reward.time + known_by(reward), reward.arrived);
    let mut times = Vec::from_iter(found.iter().map(times));
    times.sort_unstable();
    // One delivery takes a while, and its rewards may come in any order.
    let (mut earlier, mut latest, mut overtaken) = (times.iter().peekable(), Micros::MIN, 0);
    for &(delivered, happened) in &times {
        while let Some(before) = earlier.next_if(|before| before.0 < delivered - late / 4) {
            latest = latest.max(before.1);
        }
        overtaken += usize::from(happened < latest);
    }
    (late > SECOND && 4 * late > high(happened)? && 10 * overtaken < found.len()).then_some(late)
}

/// The age by which nearly all rewards have come.
fn awaited(delays: &Delays) -> Micros {
    let end = delays.curve.iter().find(|point| point.share >= AWAITED);
    end.map_or(0, |point| micros(point.age))
}

fn sample(db: &mut Connection, state: &State) -> Result<Vec<Arrival>> {
    let named = state.settings.has_metrics();
    let (mut found, end) = (
        log::open_arrivals(db, state.id, DECISIONS, named)?,
        state.sealed + 1,
    );
    found.extend(log::arrivals(db, state.id, end - DECISIONS..end, named)?);
    let mut back = DECISIONS;
    while state.amended > 0 && back < end {
        found.extend(log::arrivals(
            db,
            state.id,
            end - back - OLDER_RUN..end - back,
            named,
        )?);
        back += back / 2;
    }
    Ok(found)
}

/// Each metric's credits, as if each were its decision's only reward.
fn by_metric(found: &[Arrival]) -> HashMap<String, Vec<Arrival>> {
    let mut all = HashMap::<String, Vec<_>>::default();
    for decision in found {
        for credit in decision
            .credits
            .counted()
            .filter(|credit| credit.value != 0.0)
        {
            let metric = credit.metric.as_deref().unwrap_or(REWARD);
            all.entry(metric.into()).or_default().push(Arrival {
                arrived: credit.time,
                delivery: Some(credit.delivery),
                credits: Default::default(),
                ..*decision
            });
        }
    }
    all
}

impl Timing {
    /// As of now, or of the pause that holds the open windows.
    pub fn estimate(db: &mut Connection, state: &State) -> Result<Self> {
        let (now, server) = (
            state.paused_at.map_or_else(|| db.now(), Ok)?,
            &state.settings.server,
        );
        let mut found = sample(db, state)?;
        found.retain(|reward| state.paused_at.is_none_or(|at| reward.arrived <= at));
        let delivered = |reward: &Arrival| reward.delivery.unwrap_or(0);
        let window = server.window();
        let horizon = found.iter().map(known_by).fold(window, Micros::max);
        let (of_metrics, has_metrics) = (by_metric(&found), state.settings.has_metrics());
        let groups = of_metrics.iter().map(|(metric, found)| (&**metric, found));
        let groups = groups.chain((!has_metrics).then_some((REWARD, &found)));
        let batched: HashMap<String, _> = groups
            .filter_map(|(metric, found)| Some((metric.into(), lateness_of_batches(found)?)))
            .collect();
        let known_of = |metric: &str, found: &[Arrival]| match batched.contains_key(metric) {
            true => curve(found, now, horizon, happened).delays(),
            false => curve(found, now, horizon, known_by).delays(),
        };
        let known = known_of(REWARD, &found);
        let by_metric: HashMap<_, _> = (of_metrics.iter())
            .map(|(metric, found)| (metric.clone(), known_of(metric, found)))
            .collect();
        found.sort_by_key(|reward| reward.arm);
        let by_arm: HashMap<_, _> = (found.chunk_by(|a, b| a.arm == b.arm))
            .filter(|of_arm| of_arm.len() >= ARM_REWARDS)
            .filter_map(|of_arm| Some((of_arm[0].arm?, known_of(REWARD, of_arm))))
            .collect();
        let (delays, wait) = if server.reward_window.is_some() {
            let mut arrivals = curve(&found, now, window, |reward| happened(reward).min(window));
            let share = (found.len() as f64 / state.rewards as f64).min(1.0);
            arrivals.add_late(state.late as f64 * share);
            let wait = awaited(&curve(&found, now, window, delivered).delays());
            (arrivals.delays(), wait)
        } else {
            let mut delays = known.clone();
            delays.missed = None;
            let waits = by_arm.values().chain(by_metric.values()).map(awaited);
            let late = batched.values().max().map_or(0, |late| late + late / 4);
            (delays, late + waits.fold(awaited(&known), Micros::max))
        };
        // Going back a few minutes in the log is cheap.
        let wait = Some(wait.min(server.retention.micros() / 2));
        let wait = wait.filter(|wait| *wait > window + USUAL_WAIT).unwrap_or(0);
        Ok(Self {
            delays,
            known,
            by_arm,
            by_metric,
            batched,
            wait,
        })
    }

    /// The share of an arm's rewards that are known when a decision is so many seconds old.
    pub fn share(&self, metric: &str, arm: &str, age: f64) -> f64 {
        if let Some(own) = self.by_metric.get(metric) {
            return own.share(age);
        }
        let own = (!self.by_arm.is_empty()).then(|| self.by_arm.get(&crypto::number(arm)));
        match own
            .flatten()
            .and_then(|own| Some((own, own.curve.last()?.age)))
        {
            // A young arm's curve ends early, and says nothing of what comes after.
            Some((own, end)) => own.share(age) * self.known.share(end.max(age)),
            None => self.known.share(age),
        }
    }
}

/// How long rewards take to come.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct DelayCurve {
    #[schema(inline)]
    curve: Vec<Point>,
    /// A rough share of all rewards that come too late. It is null until one window has passed.
    missed: Option<f64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Point {
    /// Seconds after the decision.
    age: f64,
    /// The share of the window's rewards that have come by then.
    share: f64,
}

impl DelayCurve {
    pub fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.curve.iter().map(|point| (point.age, point.share))
    }

    pub fn of(delays: &Delays) -> Option<Self> {
        let curve: Vec<_> = delays
            .curve
            .iter()
            .map(|point| Point {
                age: point.age,
                share: point.share,
            })
            .collect();
        (!curve.is_empty() || delays.missed.is_some()).then_some(Self {
            curve,
            missed: delays.missed,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::DAY;

    /// A reward at once for each of three days' 300 decisions, which the server hears of at `heard`.
    fn lateness(heard: impl Fn(i64, Micros) -> Micros) -> Option<Micros> {
        let arrival = |number| {
            let time = number * DAY / 100;
            Arrival {
                time,
                arrived: time,
                delivery: Some(heard(number, time) - time),
                arm: None,
                credits: Default::default(),
            }
        };
        lateness_of_batches(&Vec::from_iter((0..300).map(arrival)))
    }

    #[test]
    fn only_rewards_that_come_late_and_in_order_are_batches() {
        let nightly = lateness(|number, time| (time / DAY + 1) * DAY + number % 7 * SECOND);
        assert!(nightly.is_some_and(|late| (late - DAY * 9 / 10).abs() < DAY / 50));
        assert_eq!(lateness(|_, time| time + DAY), Some(DAY));
        assert_eq!(lateness(|_, time| time), None);
        assert_eq!(lateness(|number, time| time + number % 5 * DAY / 4), None);
        assert_eq!(
            lateness(|number, time| time + (number % 7).min(1) * DAY),
            None
        );
    }
}
