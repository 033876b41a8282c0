use pgts_data::logs::{Log, Summary};
use pgts_data::text::grouped;
use pgts_report::Grid;
use serde::Serialize;

use super::Target;
use super::estimators::Sums;
use crate::Rate;
use crate::rate::percent;

/// The result of an [`Evaluation`](super::Evaluation).
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The events that the estimates rest on.
    pub events: usize,
    /// Inverse propensity scoring: unbiased, and the noisiest.
    pub ips: Rate,
    /// The same over the mean weight: slightly biased, and always from 0 to 1.
    pub snips: Rate,
    /// Doubly robust: a cross-fitted reward model, corrected by IPS of its errors. Unbiased.
    pub dr: Rate,
    /// What the log's own policy earned.
    pub logged: Rate,
    /// How many events of the policy's own would be as precise: (Σw)² / Σw².
    pub effective_sample_size: f64,
    /// The mean importance weight, which should be near 1.
    pub mean_weight: f64,
    /// The policy's mean probability of arms to which the log gives none, or that it never shows.
    pub unsupported: f64,
    /// What was read.
    pub log: Summary,
    /// Reasons to doubt the estimates.
    pub warnings: Vec<String>,
    #[serde(skip)]
    description: String,
}

impl Outcome {
    pub(super) fn new(
        target: Target<'_>,
        log: &Log,
        sums: &Sums,
        warnings: Vec<String>,
        note: &str,
    ) -> Self {
        let size = sums.snips.effective_size();
        let policy = match target {
            Target::Uniform => "a uniform choice",
            Target::Model(_) => "the model",
        };
        Self {
            events: sums.events.round() as usize,
            ips: sums.ips.rate_given(size),
            snips: sums.snips.rate(),
            dr: sums.dr.rate_given(size),
            logged: sums.logged.rate(),
            effective_sample_size: size,
            mean_weight: sums.ratio.value(),
            unsupported: sums.unsupported.value(),
            log: log.summary().clone(),
            warnings,
            description: format!(
                "{}: {} The estimates are for {policy}, with an effective sample size of {}.{note}",
                log.name(),
                log.summary().description(),
                grouped(size.round() as usize)
            ),
        }
    }

    /// A few sentences on what was evaluated.
    pub fn description(&self) -> String {
        self.description.clone()
    }

    /// The estimates, beside the log's own rate.
    pub fn table(&self) -> Grid {
        let rates = [
            ("IPS", self.ips),
            ("SNIPS", self.snips),
            ("doubly robust", self.dr),
            ("the log's own", self.logged),
        ];
        let row = |(name, rate): (&str, Rate)| {
            vec![
                name.into(),
                percent(rate.value).into(),
                rate.interval().into(),
            ]
        };
        Grid::new(["estimate", "reward rate", "95% interval"], rates.map(row))
    }
}
