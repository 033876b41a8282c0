//! An evaluation's tables and report.

use pgts_data::text::{counted, grouped, significant};
use pgts_report::{Cell, Grid, Report};

use super::result::{Contrast, EvaluationResult};
use crate::{Rate, calibration, factors, metrics};

const ESTIMATES: &str = "IPS weighs each reward by the policy's probability of the shown arm over the log's, SNIPS divides that \
    by the mean weight, and the doubly robust estimate corrects a reward model by it. ";

/// A policy's name for a heading or a cell, where backticks would show as they are.
fn titled(name: &str) -> String {
    match name.strip_suffix('`').and_then(|name| name.split_once('`')) {
        Some((words, id)) => format!("{words}“{id}”"),
        None => name.into(),
    }
}

impl EvaluationResult {
    /// A few sentences on what was evaluated.
    pub fn description(&self) -> String {
        let size = match self.effective_sample_size.round() as usize {
            0 if self.direct.is_some() => String::new(),
            size => format!(", with an effective sample size of {}", grouped(size)),
        };
        format!(
            "{}: {} The estimates are for {}{size}.{}",
            self.name,
            self.log.description(),
            self.policy,
            self.note
        )
    }

    /// The estimates, beside the log's own rate.
    pub fn table(&self) -> Grid {
        let weighted = [
            ("IPS", self.ips),
            ("SNIPS", self.snips),
            ("doubly robust", self.dr),
        ];
        let rates = (weighted.into_iter())
            .filter(|_| self.direct.is_none() || !self.ips.value.is_nan())
            .chain(
                self.direct
                    .map(|value| ("direct (a model's guess)", Rate::bare(value))),
            )
            .chain([("the log's own", self.logged)])
            .chain((!self.is_against_the_log).then_some((self.against.as_str(), self.baseline)));
        let row = |(name, rate): (&str, Rate)| {
            vec![
                titled(name).into(),
                self.rewards.show(rate.value).into(),
                self.rewards.show_interval(rate).into(),
            ]
        };
        let scope = if self.has_rankings {
            " in the first slot"
        } else {
            ""
        };
        Grid::new(
            [
                "estimate",
                &format!("{}{scope}", self.rewards.noun()),
                "95% interval",
            ],
            rates.map(row),
        )
    }

    /// Each slot of a ranking, and all together.
    pub fn slots_table(&self) -> Option<Grid> {
        let row = |(
            name,
            Contrast {
                estimate,
                baseline,
                difference,
            },
        ): (String, Contrast)| {
            let rewards = &self.rewards;
            let cells = [
                name,
                rewards.show(estimate.value),
                rewards.show(baseline.value),
                rewards.show_difference(difference.value),
                rewards.show_difference_interval(difference),
            ];
            cells.map(Cell::from).into()
        };
        let slots = self
            .slots
            .iter()
            .map(|slot| (format!("slot {}", slot.slot + 1), slot.contrast));
        let rows = slots.chain([("all slots".into(), self.ranking?)]);
        Some(Grid::new(
            [
                "slot",
                &titled(&self.policy),
                &titled(&self.against),
                "difference",
                "95% interval",
            ],
            rows.map(row),
        ))
    }

    /// Each metric, if the log has metrics.
    pub fn metrics_table(&self) -> Option<Grid> {
        metrics::table(
            &self.metrics,
            [&titled(&self.policy), &titled(&self.against)],
        )
    }

    /// Each option, if the log is of a layout.
    pub fn options_table(&self) -> Option<Grid> {
        factors::table(&self.factors, &self.rewards)
    }

    /// A sentence on how well a trained model predicted the log.
    pub fn prediction_summary(&self) -> Option<String> {
        let prediction = self.prediction.as_ref()?;
        let bins = prediction.calibration.iter();
        let events: f64 = bins.clone().map(|bin| bin.events).sum();
        let mean = |of: fn(&calibration::CalibrationBin) -> f64| {
            pgts_data::text::percent(
                bins.clone().map(|bin| of(bin) * bin.events).sum::<f64>() / events,
            )
        };
        Some(format!(
            "For the arms that were shown, {} predicts a rate of {} where {} was observed. Its log loss is {:.5}, against {:.5} for one \
             constant rate; lower is better.",
            self.policy,
            mean(|bin| bin.predicted),
            mean(|bin| bin.observed),
            prediction.log_loss,
            prediction.constant_log_loss
        ))
    }

    /// The verdict, the estimates and the calibration.
    pub fn report(&self) -> Report {
        report(std::slice::from_ref(self))
    }

    fn contrast_cells(&self, has_needs: bool) -> Vec<Cell> {
        let Contrast {
            estimate,
            difference,
            ..
        } = self.judged();
        let is_guess = self.snips.value.is_nan();
        let cells = [
            titled(&self.policy),
            self.rewards
                .show(self.direct.filter(|_| is_guess).unwrap_or(estimate.value)),
            self.rewards.show_difference(difference.value),
            self.rewards.show_difference_interval(difference),
            self.verdict.word().into(),
        ];
        let needed = self.events_needed.map(|events| grouped(events as usize));
        let needed = has_needs.then(|| needed.unwrap_or_default());
        cells.into_iter().chain(needed).map(Cell::from).collect()
    }
}

fn contrast_header(results: &[EvaluationResult]) -> Vec<String> {
    let nouns: indexmap::IndexSet<_> = results.iter().map(EvaluationResult::noun).collect();
    let noun = Vec::from_iter(nouns).join(", or ");
    let header = ["policy", &noun, "difference", "95% interval", "verdict"].into_iter();
    let needs = has_needs(results).then_some("events needed");
    header.chain(needs).map(String::from).collect()
}

fn has_needs(results: &[EvaluationResult]) -> bool {
    results.iter().any(|result| result.events_needed.is_some())
}

/// Several policies, each against the same rival on the same log.
pub fn table(results: &[EvaluationResult]) -> Grid {
    let has_needs = has_needs(results);
    let rows = results
        .iter()
        .map(|result| result.contrast_cells(has_needs));
    Grid::new(contrast_header(results), rows)
}

/// Several policies' warnings, each once.
pub fn warnings(results: &[EvaluationResult]) -> Vec<String> {
    let warnings = results
        .iter()
        .flat_map(|result| result.warnings.iter().cloned());
    warnings
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect()
}

/// The table, with each difference drawn on one scale.
fn drawn_table(results: &[EvaluationResult]) -> Grid {
    let ends = results
        .iter()
        .map(|result| result.judged().difference)
        .flat_map(|difference| [difference.low, difference.high]);
    let reach = ends
        .filter(|end| end.is_finite())
        .fold(0.0, |reach, end| end.abs().max(reach));
    let has_needs = has_needs(results);
    let row = |result: &EvaluationResult| {
        let Rate { value, low, high } = result.judged().difference;
        let mut cells = result.contrast_cells(has_needs);
        let is_drawn = reach > 0.0 && (value + low + high).is_finite();
        cells.insert(
            4,
            if is_drawn {
                Cell::interval([low, value, value, value, high], reach)
            } else {
                "".into()
            },
        );
        cells
    };
    let mut header = contrast_header(results);
    header.insert(4, String::new());
    Grid::new(header, results.iter().map(row))
}

/// The report of several policies, each against the same rival on the same log.
pub fn report(results: &[EvaluationResult]) -> Report {
    let Some(first) = results.first() else {
        return Report::new(
            "Evaluation".into(),
            "No policy was evaluated.".into(),
            Vec::new(),
        );
    };
    let facts = vec![
        ("Events", grouped(first.events)),
        ("Arms", grouped(first.log.arms)),
        (
            if !first.rewards.are_rates() {
                "The log's mean amount"
            } else {
                "The log's own rate"
            },
            first.rewards.show(first.logged.value),
        ),
    ];
    let mut report = Report::new(
        format!("Evaluation: {}", first.name),
        first.log.description(),
        facts,
    )
    .warnings(&warnings(results));
    for result in results {
        report = report.conclusion(&result.conclusion);
    }
    let note = match (first.ips.value.is_nan(), first.clustered) {
        (true, _) => {
            "The log has no propensities, so these are direct estimates: a reward model's guesses, with no intervals."
        }
        (_, true) => {
            "Both policies are judged on the same events, by the self-normalised estimate. The intervals allow for many events of one unit."
        }
        _ => {
            "Both policies are judged on the same events, by the self-normalised estimate. The intervals take events to be independent."
        }
    };
    report = report.section(
        format!("Against {}", titled(&first.against)),
        note,
        drawn_table(results),
    );
    if let Some(options) = first.options_table() {
        let note = "What the log's own pages would earn if all had this option.";
        report = report.section("Options", note, options);
    }
    for (nth, result) in results.iter().enumerate() {
        let name = titled(&result.policy);
        let weights = format!(
            "{}The weights average {}, and are worth {} of the policy's own.{}",
            if nth == 0 { ESTIMATES } else { "" },
            significant(result.mean_weight),
            counted(result.effective_sample_size.round() as usize, "event"),
            result.note
        );
        report = report.section(
            format!("Estimates for {name}"),
            if result.ips.value.is_nan() {
                ""
            } else {
                &weights
            },
            result.table(),
        );
        if let Some(metrics) = result.metrics_table() {
            report = report.section(
                format!("Metrics for {name}"),
                "The mean of each for one decision.",
                metrics,
            );
        }
        if let Some(slots) = result.slots_table() {
            report = report.section(
                format!("Slots for {name}"),
                match result.chained {
                    true => "A slot's reward may depend on everything above it.",
                    false => "A slot's reward is taken to depend on its own arm and place alone.",
                },
                slots,
            );
        }
        if let Some((prediction, note)) =
            result.prediction.as_ref().zip(result.prediction_summary())
        {
            report = report.section(
                format!("Calibration of {name}"),
                note,
                calibration::chart(&prediction.calibration),
            );
        }
    }
    report
}
