//! What the dashboard shows beyond a bandit's counts.

use foldhash::HashMap;
use pgts::{Arm, Group, Request};
use serde::Serialize;
use utoipa::ToSchema;

use crate::catalogs::Stored;
use crate::database::from_json;
use crate::error::Result;
use crate::history::{History, Span, Step};
use crate::learning::Summary;
use crate::learning::own_chances;
use crate::pools::Served;
use crate::service::Service;
use crate::sightings::searchable;
use crate::store::{bandits, decisions};
use crate::time::Micros;

const DECISIONS: i64 = 200;

/// The sample ends once it has this many scores, which are arms × draws.
const SCORES: usize = 2_000_000;

/// A decision with more scores than this is left out, as each takes 32 bytes.
const LARGEST: usize = 8_000_000;

/// The model's view of the latest decisions, and the log's of a longer period. Rewards are in their own unit.
#[derive(Serialize, ToSchema)]
pub struct Insight {
    /// The server's own decisions whose windows have closed. A step without any is left out.
    traffic: Vec<Step>,
    /// The length of a step, in seconds.
    step: f64,
    /// The end of the period, which is now.
    until: f64,
    /// The retracted ranges that reach into the period.
    retractions: Vec<Span>,
    /// How many of the latest decisions and events the rest is about.
    sample: usize,
    /// The arms that match the search, largest share first.
    arms: Vec<ArmInsight>,
    /// How many match, listed or not.
    arm_count: usize,
    /// With a search, the busiest arms of the model and the catalog that match, and that none of
    /// those decisions offered.
    other_arms: Vec<OtherArm>,
    /// Whether arms have values or prices, which the estimated rewards then allow for.
    has_values: bool,
    /// Whether requests have a context, so that the best arm may differ between them.
    has_context: bool,
    /// The model's estimate of the reward of the bandit's own choices, without any holdout's, over
    /// that of a uniform choice, less 1. It is null if either can be below 0.
    gain: Option<Interval>,
    /// The first of those less the second. Both are null under limits, which a uniform choice ignores.
    difference: Option<Interval>,
}

#[derive(Serialize, ToSchema)]
struct ArmInsight {
    arm: String,
    /// Its mean probability of getting the first slot, with events weighed by their trials.
    share: f64,
    /// Its rate in the first slot, over the contexts in which it was on offer.
    rate: Interval,
    /// Its expected reward or goal there, times its value and less its price.
    reward: Interval,
    /// All that the model has learnt of it, if it is among the 500 busiest.
    trials: Option<f64>,
    successes: Option<f64>,
}

#[derive(Serialize, ToSchema)]
struct OtherArm {
    arm: String,
    trials: f64,
    /// Its mean reward in those trials, if it has any, and there are no metrics or losses.
    observed: Option<f64>,
}

/// A posterior mean, and its central 90% interval.
#[derive(Serialize, ToSchema)]
struct Interval {
    value: f64,
    low: f64,
    high: f64,
}

impl Interval {
    fn of(draws: impl Iterator<Item = f64>) -> Self {
        let mut draws: Vec<f64> = draws.collect();
        draws.sort_by(f64::total_cmp);
        let (low, high) = pgts::serving::interval(&draws, 0.05);
        Self {
            value: draws.iter().sum::<f64>() / draws.len() as f64,
            low,
            high,
        }
    }
}

/// A weighted mean for each draw.
#[derive(Default)]
struct Means {
    weight: f64,
    sums: Vec<f64>,
}

impl Means {
    fn add(&mut self, weight: f64, draws: &[f64]) {
        self.weight += weight;
        self.sums.resize(draws.len(), 0.0);
        self.sums
            .iter_mut()
            .zip(draws)
            .for_each(|(sum, draw)| *sum += weight * draw);
    }

    fn draws(&self) -> impl Iterator<Item = f64> {
        self.sums.iter().map(|sum| sum / self.weight)
    }
}

impl Served {
    /// Whether it has one reward, which has never been a loss.
    pub fn is_plain(&self) -> bool {
        self.pool().is_ok_and(|pool| pool.draws.pool.is_plain())
    }
}

impl Stored {
    /// Each arm's probability of the first slot. If only the arm that was shown is known, it has it all.
    pub fn chances(&self) -> impl Iterator<Item = f64> {
        let first = &self.offer.ranking[0];
        let chance = |(index, arm): (usize, &Arm)| match first.probabilities.get(index) {
            Some(&chance) => chance,
            None => (arm.id() == first.arm).into(),
        };
        self.arms.iter().enumerate().map(chance)
    }

    /// Each arm's probability of the first slot from the bandit alone, with the holdout's share
    /// taken out. If only the arm that was shown is known, that arm has it all.
    pub fn own_chances(&self) -> Option<Vec<f64>> {
        let (first, assignment) = (&self.offer.ranking[0], &self.assignment);
        if first.probabilities.len() != self.arms.len() {
            let is_own =
                self.offer.model_version.is_some() && assignment.group != Some(Group::Baseline);
            return is_own.then(|| self.chances().collect());
        }
        let has_bandit = assignment.holdout != Some(1.0);
        has_bandit.then(|| own_chances(&self.arms, &first.probabilities, assignment))
    }
}

#[derive(Default)]
struct ArmSample {
    chosen: f64,
    rates: Means,
    rewards: Means,
}

#[derive(Default)]
struct Sample {
    count: usize,
    trials: f64,
    scores: usize,
    has_values: bool,
    has_context: bool,
    arms: HashMap<String, ArmSample>,
    served: Means,
    uniform: Means,
}

impl Sample {
    fn add(&mut self, bandit: &Served, stored: &Stored, trials: f64) -> Result<()> {
        let (pool, settings, count) = (bandit.pool()?, &bandit.state.settings, stored.arms.len());
        let scores = count * settings.model.values.draws;
        self.scores += scores;
        if scores > LARGEST {
            return Ok(());
        }
        self.has_context |= stored.context.iter().next().is_some();
        // A layout's page is stored alone, so it has no share, and would be its own uniform choice.
        if stored.arms.iter().any(Arm::is_page) {
            self.count += 1;
            return Ok(());
        }
        let request = Request::new(stored.arms.clone()).context(stored.context.clone());
        let (rates, chances) = (
            pool.draws.rates(&request)?,
            Vec::from_iter(stored.chances()),
        );
        let mut rewards = match settings.has_amounts() {
            true => pool.draws.rewards(&request)?,
            false => rates
                .iter()
                .map(|rate| settings.unscaled(*rate, 1.0))
                .collect(),
        };
        let own_chances = stored.own_chances();
        let draws = rates
            .chunks_exact(rates.len() / count)
            .zip(rewards.chunks_exact_mut(rates.len() / count));
        for (index, (arm, (rates, rewards))) in stored.arms.iter().zip(draws).enumerate() {
            let (value, price) = (arm.value().unwrap_or(1.0), arm.price().unwrap_or(0.0));
            rewards
                .iter_mut()
                .for_each(|reward| *reward = *reward * value - price);
            let sample = self.arms.entry(arm.id().into()).or_default();
            sample.chosen += trials * chances[index];
            sample.rates.add(trials, rates);
            sample.rewards.add(trials, rewards);
            self.has_values |= arm.value().is_some() || price != 0.0;
            if let Some(own_chances) = &own_chances {
                self.served.add(trials * own_chances[index], rewards);
                self.uniform.add(trials / count as f64, rewards);
            }
        }
        (self.count, self.trials) = (self.count + 1, self.trials + trials);
        Ok(())
    }

    /// The busiest of the arms that match, and how many match.
    fn arms(&self, summary: &Summary, search: &str, most: usize) -> (Vec<ArmInsight>, usize) {
        let search = searchable(search);
        let mut found: Vec<_> = self
            .arms
            .iter()
            .filter(|(arm, _)| searchable(arm).contains(&search))
            .collect();
        found.sort_by(|a, b| b.1.chosen.total_cmp(&a.1.chosen).then_with(|| a.0.cmp(b.0)));
        let describe = |&(arm, sample): &(&String, &ArmSample)| {
            let (trials, successes) = summary.arms.get(arm).copied().unzip();
            let (rate, reward) = (
                Interval::of(sample.rates.draws()),
                Interval::of(sample.rewards.draws()),
            );
            ArmInsight {
                arm: arm.clone(),
                share: sample.chosen / self.trials,
                rate,
                reward,
                trials,
                successes,
            }
        };
        (found.iter().take(most).map(describe).collect(), found.len())
    }

    /// The busiest of the arms that match, among those that the sample lacks.
    fn other_arms(&self, bandit: &Served, search: &str, most: usize) -> Result<Vec<OtherArm>> {
        let (search, settings) = (searchable(search), &bandit.state.settings);
        if search.is_empty() {
            return Ok(Vec::new());
        }
        let catalog = bandit.catalog()?.map_or(&[][..], |found| found.1.arms());
        let listed = catalog.iter().map(|arm| (arm.id(), Default::default()));
        let learnt = bandit.pool()?.draws.pool.chance.arms.values();
        let found: HashMap<_, _> = listed
            .chain(learnt.map(|arm| (&*arm.id, arm.sums)))
            .filter(|(arm, _)| *arm != pgts::page::ALL)
            .filter(|(arm, _)| !self.arms.contains_key(*arm) && searchable(arm).contains(&search))
            .collect();
        let mut found = Vec::from_iter(found);
        found.sort_by(|a, b| b.1.trials.total_cmp(&a.1.trials).then(a.0.cmp(b.0)));
        let described = found.into_iter().take(most).map(|(arm, sums)| {
            let total = match settings.has_amounts() {
                true => sums.total,
                false => settings.unscaled(sums.successes, sums.trials),
            };
            OtherArm {
                arm: arm.into(),
                trials: sums.trials,
                observed: (sums.trials > 0.0 && bandit.is_plain()).then(|| total / sums.trials),
            }
        });
        Ok(described.collect())
    }

    fn against_uniform(&self, contrast: fn(f64, f64) -> f64) -> Option<Interval> {
        let contrasts = self
            .served
            .draws()
            .zip(self.uniform.draws())
            .map(|(served, uniform)| contrast(served, uniform));
        (self.served.weight > 0.0)
            .then(|| Interval::of(contrasts))
            .filter(|found| found.value.is_finite())
    }
}

pub fn insight(
    service: &Service,
    bandit: &Served,
    period: Micros,
    search: &str,
    most: usize,
) -> Result<Insight> {
    let (database, id, settings) = (&service.database, bandit.state.id, &bandit.state.settings);
    let history = History::read(service, bandit, period)?;
    let (latest, summary) = database.read(|db| {
        Ok((
            decisions::latest(db, id, DECISIONS)?,
            bandits::with_summary(db, id)?.1,
        ))
    })?;
    let mut sample = Sample::default();
    for (trials, texts) in &latest {
        if sample.scores <= SCORES {
            sample.add(
                bandit,
                &service.catalogs.read(database, id, texts)?,
                *trials,
            )?;
        }
    }
    let (arms, arm_count) = sample.arms(&from_json(&summary)?, search, most);
    let is_free = settings.model.values.limits.is_empty();
    let mut means = sample.served.draws().chain(sample.uniform.draws());
    let is_positive = settings.server.reward_range[0] >= 0.0 && means.all(|mean| mean > 0.0);
    Ok(Insight {
        traffic: history.traffic,
        step: history.step,
        until: history.until,
        retractions: history.retractions,
        sample: sample.count,
        arms,
        arm_count,
        other_arms: sample.other_arms(bandit, search, most)?,
        has_values: sample.has_values,
        has_context: sample.has_context,
        gain: sample
            .against_uniform(|served, uniform| served / uniform - 1.0)
            .filter(|_| is_free && is_positive),
        difference: sample
            .against_uniform(|served, uniform| served - uniform)
            .filter(|_| is_free),
    })
}
