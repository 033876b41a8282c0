//! What a bandit has learnt, for people and for JSON.

use pgts::{Bandit, Coefficient, KnownFeature, Settings, Span};
use pgts_data::logs::{FeatureType, spelt};
use pgts_data::text::{counted, grouped, significant};
use pgts_report::Grid;
use serde::Serialize;

use crate::Result;
use crate::rate::percent;

const LEVEL: f64 = 0.95;

/// A bandit's totals, settings, arms and coefficients.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The trials learnt, without decay.
    pub trials: f64,
    /// The sum of their rewards.
    pub successes: f64,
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
    /// The arms, highest rate first.
    pub arms: Vec<ArmRate>,
    /// The shared coefficients, and then each arm's own.
    pub coefficients: Vec<Coefficient>,
    /// Signs that the pool is not to be trusted.
    pub warnings: Vec<String>,
}

/// One arm's part in an [`Inspection`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ArmRate {
    /// Its id.
    pub arm: String,
    /// Its trials.
    pub trials: f64,
    /// The sum of their rewards.
    pub successes: f64,
    /// The posterior mean of its rate in the average context, with its latest features.
    pub rate: f64,
    /// The lower end of the 95% interval.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// The chance that no known arm is better there.
    pub chance_best: f64,
}

impl Inspection {
    /// Reads the bandit's pool and totals.
    pub fn of(bandit: &Bandit) -> Result<Self> {
        let (totals, state) = (bandit.totals(), bandit.diagnostics());
        let counts: foldhash::HashMap<_, _> = totals
            .arms
            .iter()
            .map(|arm| (&arm.arm, (arm.trials, arm.successes)))
            .collect();
        let arm = |estimate: pgts::Estimate| {
            let (trials, successes) = counts.get(&estimate.arm).copied().unwrap_or_default();
            let pgts::Estimate {
                arm,
                rate,
                low,
                high,
                chance_best,
                ..
            } = estimate;
            ArmRate {
                arm,
                trials,
                successes,
                rate,
                low,
                high,
                chance_best,
            }
        };
        let mut arms: Vec<_> = bandit
            .predict_average(LEVEL)?
            .into_iter()
            .map(arm)
            .collect();
        arms.sort_by(|a, b| b.rate.total_cmp(&a.rate));
        let types = |features: &[KnownFeature]| {
            features
                .iter()
                .map(|known| FeatureType::new(&known.name, known.categories.is_none()))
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
        Ok(Self {
            trials: totals.trials,
            successes: totals.successes,
            period: totals.period,
            model_version: state.model_version,
            folded: state.folded,
            settings: bandit.settings(),
            context_features: types(&totals.context_features),
            arm_features: types(&totals.arm_features),
            arms,
            coefficients: bandit.coefficients(LEVEL)?,
            warnings: failure.into_iter().chain(stuck).collect(),
        })
    }

    /// A few sentences on what was learnt from, and with which settings.
    pub fn description(&self) -> String {
        let period = self.period.map_or_else(String::new, |(first, last)| {
            format!(", from {} to {} UTC", spelt(first), spelt(last))
        });
        let Settings {
            draws,
            exploration,
            floor,
            half_life,
            ..
        } = self.settings;
        let half_life = match half_life {
            Some(Span::Events(events)) => format!("a half-life of {} events", significant(events)),
            Some(Span::Seconds(seconds)) => {
                format!("a half-life of {} hours", significant(seconds / 3_600.0))
            }
            _ => "no half-life".into(),
        };
        format!(
            "{} of {} at a reward rate of {}{period}. {} The pool is version {}, with {draws} draws, exploration \
             {exploration}, floor {floor} and {half_life}. {}",
            counted(self.trials.round() as usize, "trial"),
            counted(self.arms.len(), "arm"),
            percent(self.successes / self.trials),
            FeatureType::describe(&self.context_features, &self.arm_features),
            self.model_version,
            if self.folded {
                "Part of the history is folded into an approximate summary."
            } else {
                "The history is kept exactly."
            }
        )
    }

    /// The `most` best arms.
    pub fn arms_table(&self, most: usize) -> Grid {
        let row = |arm: &ArmRate| {
            let cells = [
                arm.arm.clone(),
                grouped(arm.trials.round() as usize),
                percent(arm.successes / arm.trials),
                percent(arm.rate),
                format!("{} to {}", percent(arm.low), percent(arm.high)),
                format!("{:.0}%", 100.0 * arm.chance_best),
            ];
            cells.map(Into::into).into()
        };
        let header = [
            "arm",
            "trials",
            "observed",
            "in the average context",
            "95% interval",
            "chance best",
        ];
        Grid::new(header, self.arms.iter().take(most).map(row))
    }

    /// The `most` coefficients that are furthest from 0, in their standard deviations.
    pub fn coefficients_table(&self, most: usize) -> Grid {
        let mut strongest: Vec<_> = self.coefficients.iter().collect();
        strongest.sort_by(|a, b| (b.mean / b.sd).abs().total_cmp(&(a.mean / a.sd).abs()));
        let row = |coefficient: &&Coefficient| {
            let cells = [
                coefficient.name.clone(),
                coefficient
                    .arm
                    .as_ref()
                    .map_or_else(|| "all arms".into(), |arm| format!("arm {arm}")),
                format!("{:.3}", coefficient.mean),
                format!("{:.3}", coefficient.sd),
                format!("{:.3} to {:.3}", coefficient.low, coefficient.high),
            ];
            cells.map(Into::into).into()
        };
        Grid::new(
            ["coefficient", "for", "mean", "sd", "95% interval"],
            strongest.iter().take(most).map(row),
        )
    }
}
