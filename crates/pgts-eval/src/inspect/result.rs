//! Reading a bandit.

use std::collections::BTreeMap;

use pgts::serving::{Snapshot, kept_rows, visitors};
use pgts::{
    Arm, ArmTotals, Bandit, Coefficient, KnownFeature, Levels, LimitStatus, Motion, Outcome,
    Settings,
};
use pgts_data::logs::FeatureType;
use pgts_data::text::{grouped, listed, percent, quoted};
use rayon::prelude::*;
use serde::Serialize;

use super::arms::{self, ArmRate};
use super::beliefs::{Beliefs, Metric, Pools, Subject};
use super::curves::{Curve, curve};
use super::group::{Group, LEVEL};
use super::importance::{Importance, Swaps};
use super::layout::Pages;
use super::segments::{Segment, segments};
use crate::{Error, FactorResult, Rate, Result};

/// The most arms that are compared visitor by visitor: the busiest.
const COMPARED_ARMS: usize = 100;
const DRAWN_ARMS: usize = 5;
/// The most features that are ranked: those that most visitors have.
const RANKED_FEATURES: usize = 200;
const SPLIT_FEATURES: usize = 10;
/// Visitors times arms times draws: how many scores may be held at once, and made for all arms.
const HELD_SCORES: usize = 1 << 23;
const ALL_SCORES: usize = 1 << 27;
const FEW_VISITORS: usize = 30;
const MOST_CHECKS: usize = 100_000;

/// What to ask of a bandit, beyond what [`Inspection::of`] does.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Inspector {
    control: Option<String>,
    prices: BTreeMap<String, f64>,
}

/// A bandit's totals, settings, arms, features and segments.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The trials learnt, without decay.
    pub trials: f64,
    /// The sum of their rewards or, for amounts, how many were above 0.
    pub successes: f64,
    /// The sum of their rewards.
    pub total: f64,
    /// Whether the figures are rates, or mean amounts in the user's unit.
    pub outcome: Outcome,
    /// The earliest and latest time learnt, in seconds since 1970.
    pub period: Option<(f64, f64)>,
    /// The pool's version.
    pub model_version: u64,
    /// Whether part of the history is in an approximate summary.
    pub folded: bool,
    /// The settings that it was built with.
    pub settings: Settings,
    /// The features of the context.
    pub context_features: Vec<FeatureType>,
    /// The features of the arms.
    pub arm_features: Vec<FeatureType>,
    /// How many real contexts the figures are averaged over.
    pub contexts: usize,
    /// Which arm is best, for whom and by how much, in plain words.
    pub conclusion: String,
    /// The arm that the others are set against, if one was named.
    pub control: Option<String>,
    /// What has been taken off these arms' expected rewards.
    pub prices: BTreeMap<String, f64>,
    /// How each limit stands. Its price, for each unit of its metric, is taken off the figures too.
    pub limits: Vec<LimitStatus>,
    /// The arms, highest expected reward first.
    pub arms: Vec<ArmRate>,
    /// The features of the context, by how much they decide which arm wins.
    pub importance: Vec<Importance>,
    /// Their curves, in the same order. A vector has none.
    pub curves: Vec<Curve>,
    /// Groups of visitors with their best arm. One group means that no simple split is credible.
    pub segments: Vec<Segment>,
    /// What giving each segment its arm earns over the control or, with none, over the best single arm.
    pub gain: Option<Rate>,
    /// For a layout, each option on the page that is best for everybody. `arms` then has some pages.
    pub factors: Vec<FactorResult>,
    /// How fast things change.
    pub motion: Motion,
    /// The busiest arms' levels over time.
    pub levels: Vec<Levels>,
    /// The shared coefficients, and then each arm's own.
    pub coefficients: Vec<Coefficient>,
    /// Signs that the figures are not to be trusted, and what they leave out.
    pub warnings: Vec<String>,
}

impl Inspector {
    /// With no control and no prices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also sets every arm and segment against this arm, such as sending nothing.
    pub fn control(self, arm: impl Into<String>) -> Self {
        Self {
            control: Some(arm.into()),
            ..self
        }
    }

    /// Takes known costs off these arms' expected rewards, as a decision's prices do. Any other arm
    /// has the price that it was last learnt with.
    pub fn prices(self, prices: impl IntoIterator<Item = (String, f64)>) -> Self {
        Self {
            prices: prices.into_iter().collect(),
            ..self
        }
    }

    /// The arms that have had trials: the control first, and then the busiest.
    fn subjects(&self, known: &[Arm], totals: &mut Vec<ArmTotals>) -> Result<Vec<Subject>> {
        let known: foldhash::HashMap<&str, &Arm> =
            known.iter().map(|arm| (arm.id(), arm)).collect();
        totals.retain(|arm| known.contains_key(&*arm.arm));
        let is_other = |arm: &ArmTotals| Some(&arm.arm) != self.control.as_ref();
        totals.sort_by(|a, b| {
            is_other(a)
                .cmp(&is_other(b))
                .then(b.trials.total_cmp(&a.trials))
        });
        let ids: indexmap::IndexSet<_> = totals.iter().map(|arm| &arm.arm).collect();
        if let Some(arm) = self
            .control
            .iter()
            .chain(self.prices.keys())
            .find(|arm| !ids.contains(arm))
        {
            let (arm, ids) = (quoted(arm), listed(ids));
            return Err(Error::Setting(format!(
                "the model has no arm {arm}; its arms are {ids}"
            )));
        }
        if let Some((arm, price)) = self.prices.iter().find(|(_, price)| !price.is_finite()) {
            return Err(Error::Setting(format!(
                "the price of arm {} is {price}",
                quoted(arm)
            )));
        }
        let subject = |arm: &ArmTotals| Subject {
            arm: known[&*arm.arm].clone(),
            trials: arm.trials.max(f64::MIN_POSITIVE),
            price: (self.prices.get(&arm.arm).copied())
                .or(known[&*arm.arm].price())
                .unwrap_or_default(),
        };
        Ok(totals.iter().map(subject).collect())
    }

    /// Reads the bandit's pool, its totals and its visitors, on the current `rayon` pool.
    pub fn run(&self, bandit: &Bandit) -> Result<Inspection> {
        let (mut totals, state, settings) =
            (bandit.totals(), bandit.diagnostics(), bandit.settings());
        let pool = Snapshot::of(bandit);
        let metric = |(name, _): (&str, Outcome)| {
            let status = state.limits.iter().find(|status| status.metric == name);
            Ok(Metric {
                name: name.into(),
                pool: pool.of_metric(name)?,
                charge: status.map_or(0.0, |status| status.limit.sign() * status.price),
            })
        };
        let metrics = settings
            .metrics()
            .filter(|_| !settings.has_one_reward())
            .map(metric);
        let pools = Pools {
            metrics: metrics.collect::<Result<_>>()?,
            goal: pool,
        };
        let mut known = bandit.known_arms();
        let all_pages = totals.arms.iter().find(|arm| arm.arm == pgts::page::ALL);
        let named = self.control.iter().chain(self.prices.keys());
        let pages = all_pages.map_or(Ok(None), |all| Pages::of(bandit, &pools, all, named))?;
        if let Some(pages) = &pages {
            known.retain(|arm| arm.id() != pgts::page::ALL);
            known.extend(pages.listed.iter().map(|page| page.0.clone()));
            totals
                .arms
                .extend(pages.listed.iter().map(|page| page.1.clone()));
        }
        let arms = self.subjects(&known, &mut totals.arms)?;
        let priced = arms.iter().filter(|subject| subject.price != 0.0);
        let prices = priced.map(|of| (of.arm.id().into(), of.price)).collect();
        let scores = arms.len().max(1) * settings.draws;
        let most =
            (HELD_SCORES / scores.min(COMPARED_ARMS * settings.draws)).min(ALL_SCORES / scores);
        let visitors = visitors(bandit, most.max(FEW_VISITORS));
        let rows = if settings.outcome == Outcome::Rate && settings.has_one_reward() {
            kept_rows(bandit, MOST_CHECKS)
        } else {
            Vec::new()
        };
        let types = |features: &[KnownFeature]| {
            let kind =
                |known: &KnownFeature| known.categories.as_ref().map_or("number", |_| "category");
            features
                .iter()
                .map(|known| FeatureType::new(&known.name, kind(known)))
                .collect()
        };
        let failure = state
            .failure
            .map(|cause| format!("the last refresh failed: {cause}"));
        let stuck = (state.acceptance < 0.5).then(|| {
            format!(
                "the last refresh accepted only {} of its steps, so the draws repeat each other",
                percent(state.acceptance)
            )
        });
        let mut inspection = Inspection {
            trials: totals.trials,
            successes: totals.successes,
            total: totals.total,
            outcome: settings.goal_outcome(),
            period: totals.period,
            model_version: state.model_version,
            folded: state.folded,
            settings,
            context_features: types(&totals.context_features),
            arm_features: types(&totals.arm_features),
            contexts: visitors.len(),
            conclusion: String::new(),
            control: self.control.clone(),
            prices,
            limits: state.limits,
            arms: Vec::new(),
            importance: Vec::new(),
            curves: Vec::new(),
            segments: Vec::new(),
            gain: None,
            factors: Vec::new(),
            motion: state.motion,
            levels: bandit.levels(),
            coefficients: bandit.coefficients(LEVEL)?,
            warnings: [failure, stuck].into_iter().flatten().collect(),
        };
        let mut batches = arms
            .chunks(COMPARED_ARMS)
            .map(|some| Beliefs::new(&pools, some, &visitors, &rows));
        if let Some(busiest) = batches.next().transpose()? {
            let (mut everybody, mut chances) = (
                Group::of(&busiest, &busiest.everybody()),
                busiest.chances()?,
            );
            let mut metrics = busiest.metrics(&busiest.everybody())?;
            for beliefs in batches {
                let beliefs = beliefs?;
                everybody.join(Group::of(&beliefs, &beliefs.everybody()));
                chances.extend(beliefs.chances()?);
                metrics.extend(beliefs.metrics(&beliefs.everybody())?);
            }
            let control = self.control.as_ref().map(|_| 0);
            inspection.arms = arms::rates(&totals.arms, &everybody, &chances, &metrics, control);
            if let Some(pages) = &pages {
                inspection.factors = pages.factors(&arms, &everybody, inspection.has_contrast());
            }
            if inspection.has_contrast() {
                inspection.compare(&busiest, control)?;
            } else {
                inspection
                    .arms
                    .iter_mut()
                    .for_each(|arm| arm.chance_best = f64::NAN);
            }
        }
        inspection.arms.sort_by(|a, b| b.value.total_cmp(&a.value));
        inspection.conclusion = inspection.conclude();
        Ok(inspection)
    }
}

impl Inspection {
    /// What a bandit has learnt, with no control and no prices. See [`Inspector`].
    pub fn of(bandit: &Bandit) -> Result<Self> {
        Inspector::new().run(bandit)
    }

    /// Whether the rewards differ at all. If not, only the prior could rank the arms.
    pub(super) fn has_contrast(&self) -> bool {
        match self.outcome {
            Outcome::Rate => 0.0 < self.successes && self.successes < self.trials,
            _ => self.successes > 0.0 || self.total != 0.0,
        }
    }

    pub(super) fn has_prices(&self) -> bool {
        !self.prices.is_empty() || self.limits.iter().any(|status| status.price != 0.0)
    }

    /// The arms must still be in the order of `beliefs`.
    fn compare(&mut self, beliefs: &Beliefs<'_>, control: Option<usize>) -> Result<()> {
        let (shares, mut features) = (beliefs.wins(&beliefs.everybody()), beliefs.features());
        self.arms
            .iter_mut()
            .zip(&shares)
            .for_each(|(arm, &share)| arm.share = Some(share));
        if self.arms.len() > COMPARED_ARMS && !features.is_empty() {
            let arms = grouped(self.arms.len());
            self.warnings.push(format!(
                "features and segments are judged on the {COMPARED_ARMS} busiest of the {arms} arms"
            ));
        }
        if features.len() > RANKED_FEATURES {
            let count = grouped(features.len());
            self.warnings.push(format!(
                "only the {RANKED_FEATURES} commonest of {count} features are ranked"
            ));
            features.truncate(RANKED_FEATURES);
        }
        let mut drawn: Vec<_> = (0..shares.len()).collect();
        let merit = |arm: usize| (Some(arm) == control, shares[arm], self.arms[arm].value);
        drawn.sort_by(|&a, &b| {
            let (a, b) = (merit(a), merit(b));
            b.0.cmp(&a.0)
                .then(b.1.total_cmp(&a.1))
                .then(b.2.total_cmp(&a.2))
        });
        drawn.truncate(DRAWN_ARMS);
        let swaps = Swaps::new(beliefs, features.len());
        let study = |&feature| {
            let (curve, effect) = curve(beliefs, feature, &drawn).unzip();
            Ok((
                feature,
                swaps.importance(beliefs, feature, effect.flatten())?,
                curve,
            ))
        };
        let mut studies = features.par_iter().map(study).collect::<Result<Vec<_>>>()?;
        let ratio = |one: &Importance| one.effect.as_ref().map_or(1.0, |effect| effect.ratio.value);
        studies.sort_by(|(_, a, _), (_, b, _)| {
            let by_worth = b.worth.value.total_cmp(&a.worth.value);
            b.is_clear()
                .cmp(&a.is_clear())
                .then(by_worth)
                .then(ratio(b).total_cmp(&ratio(a)))
        });
        // Among more arms than are compared, "everybody" might be given another than the best.
        let clear = studies
            .iter()
            .filter(|study| study.1.is_clear())
            .take(SPLIT_FEATURES);
        let clear: Vec<_> = clear.map(|study| study.0).collect();
        if shares.len() > 1 && (shares.len() == self.arms.len() || !clear.is_empty()) {
            (self.segments, self.gain) = segments(beliefs, &clear, control)?;
        }
        for (_, importance, curve) in studies {
            self.importance.push(importance);
            self.curves.extend(curve);
        }
        Ok(())
    }
}
