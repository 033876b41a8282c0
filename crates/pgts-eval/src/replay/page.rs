//! A replay's table and report.

use std::ops::Range;
use std::time::Duration;

use pgts::Span;
use pgts_data::text::{counted, duration, grouped};
use pgts_report::{Axis, Body, Cell, Chart, Grid, Report, Series};

use super::curve::Curve;
use super::result::relative;
use super::{ReplayResult, ReplayedPolicy};
use crate::Rate;

/// The parts of a curve that make one point of the chart by period.
const PARTS_IN_A_PERIOD: usize = 10;
/// The band of a mean of fewer events would set the scale of the whole chart.
const LEAST_PLOTTED: f64 = 0.05;

const LOGGED: &str = "the log's own policy";
const UNIFORM: &str = "uniform, from all events";

impl ReplayedPolicy {
    /// Each metric beside the log's own, if the log has metrics.
    pub fn metrics_table(&self) -> Option<Grid> {
        crate::metrics::table(&self.metrics, [&self.name, LOGGED])
    }
}

impl ReplayResult {
    /// A few sentences on what was replayed.
    pub fn description(&self) -> String {
        format!(
            "{}: {} Updates: {}. A uniform choice earns {} ({}), judged by all events, and the log's own policy earned {} ({}).",
            self.name,
            self.log.description(),
            self.updates(),
            self.rewards.show(self.uniform.value),
            self.rewards.show_interval(self.uniform),
            self.rewards.show(self.logged.value),
            self.rewards.show_interval(self.logged)
        )
    }

    fn updates(&self) -> String {
        match self.batch {
            Span::Seconds(length) => {
                let length = Duration::try_from_secs_f64(length).unwrap_or(Duration::MAX);
                format!("every {}", humantime::format_duration(length))
            }
            Span::Events(size) if size > 1.0 => {
                format!("every {}", counted(size as usize, "kept event"))
            }
            _ => "at once".into(),
        }
    }

    /// Each policy's rate, alone and relative to a uniform choice.
    pub fn table(&self) -> Grid {
        let row = |(nth, policy): (usize, &ReplayedPolicy)| {
            let Rate { value, low, high } = policy.relative;
            let relative = if value.is_finite() {
                format!("{value:.2} ({low:.2} to {high:.2})")
            } else {
                "n/a".into()
            };
            vec![
                Cell::key(&policy.name, nth),
                grouped(policy.kept).into(),
                self.rewards.show(policy.reward_rate).into(),
                self.rewards
                    .show_interval(Rate {
                        value: policy.reward_rate,
                        low: policy.low,
                        high: policy.high,
                    })
                    .into(),
                relative.into(),
                policy.verdict.word().into(),
                duration(policy.seconds).into(),
            ]
        };
        let header = [
            "policy",
            "kept",
            self.rewards.noun(),
            "95% interval",
            "relative to uniform",
            "against the log",
            "time",
        ];
        let whole = |(name, rate): (&str, Rate)| {
            let relative = rate.value / self.uniform.value;
            let relative = if relative.is_finite() && self.uniform.value > 0.0 {
                format!("{relative:.2}")
            } else {
                "n/a".into()
            };
            let cells = [
                name.into(),
                "all".into(),
                self.rewards.show(rate.value),
                self.rewards.show_interval(rate),
                relative,
                String::new(),
                String::new(),
            ];
            cells.map(Cell::from).into()
        };
        let references = [(LOGGED, self.logged), (UNIFORM, self.uniform)];
        Grid::new(
            header,
            self.policies
                .iter()
                .enumerate()
                .map(row)
                .chain(references.map(whole)),
        )
    }

    /// The table, and each policy's rate over time, beside the log's own.
    pub fn report(&self) -> Report {
        let facts = vec![
            ("Events", grouped(self.events)),
            ("Arms", grouped(self.log.arms)),
            ("A uniform choice", self.rewards.show(self.uniform.value)),
            ("The log's own policy", self.rewards.show(self.logged.value)),
            ("Updates", self.updates()),
            ("Seed", self.seed.to_string()),
        ];
        let (title, relative) = match !self.rewards.are_rates() {
            true => ("Mean amount", ""),
            false => ("Rate", ", relative to uniform"),
        };
        let parts = self.uniform_curve.parts.len();
        let so_far = (1..=parts)
            .filter(|&end| end as f64 >= LEAST_PLOTTED * parts as f64)
            .map(|end| 0..end);
        let periods = (0..parts)
            .step_by(PARTS_IN_A_PERIOD)
            .map(|start| start..start + PARTS_IN_A_PERIOD);
        let report = Report::new(
            format!("Replay: {}", self.name),
            self.log.description(),
            facts,
        );
        let conclusions = self.policies.iter().map(|policy| &policy.conclusion);
        let report = conclusions.fold(report, Report::conclusion)
            .warnings(&self.warnings)
            .section(
                if !self.rewards.are_rates() { "Mean amount" } else { "Reward rate" },
                "A policy keeps the events on which it agrees with the log, and learns from those alone, as if it had \
                 served that many visitors. The intervals are for this run: with another seed it would learn otherwise.",
                Body::Grid(self.table()),
            )
            .section(
                format!("{title} so far{relative}"),
                "From the start of the log to each point, in a 95% band.",
                Body::Chart(self.chart(so_far.collect()).into()),
            )
            .section(
                format!("{title} in each tenth of the log{relative}"),
                "Each point is the tenth that ends there, in a 95% band.",
                Body::Chart(self.chart(periods.collect()).into()),
            );
        let tables = self
            .policies
            .iter()
            .filter_map(|policy| Some((&policy.name, policy.metrics_table()?)));
        tables.fold(report, |report, (name, table)| {
            report.section(
                format!("Metrics for {name}"),
                "The mean of each for one decision.",
                table,
            )
        })
    }

    /// The horizontal axis, and where each part of the log ends on it.
    fn timeline(&self) -> (Axis, Vec<Option<f64>>) {
        let ends = || self.uniform_curve.ends.iter().copied();
        let times: Option<Vec<_>> = ends().flatten().map(|end| end.1).collect();
        match (self.log.period, times) {
            (Some((first, last)), Some(times)) if last > first && times.is_sorted() => {
                let (title, unit) = match last - first {
                    ..7_200.0 => ("Minutes", 60.0),
                    ..259_200.0 => ("Hours", 3_600.0),
                    _ => ("Days", 86_400.0),
                };
                (
                    Axis::numbers(title),
                    ends().map(|end| Some((end?.1? - first) / unit)).collect(),
                )
            }
            _ => (
                Axis::numbers("Events"),
                ends().map(|end| Some(end?.0 as f64)).collect(),
            ),
        }
    }

    fn chart(&self, spans: Vec<Range<usize>>) -> Chart {
        let (axis, ends) = self.timeline();
        let placed = |span: Range<usize>| {
            Some((ends[span.clone()].iter().rev().find_map(|end| *end)?, span))
        };
        let spans: Vec<_> = spans.into_iter().filter_map(placed).collect();
        // Amounts may be 0 or below, and so are drawn as they are.
        let points = |curve: &Curve| -> Vec<[f64; 4]> {
            let point = |(x, span): &(f64, Range<usize>)| {
                let own = self.rewards.estimate(curve.over(span.clone()));
                let Rate { value, low, high } = match !self.rewards.are_rates() {
                    true => own,
                    false => relative(own, self.uniform_curve.over(span.clone())),
                };
                [*x, value, low, high]
            };
            // With no reward, a line at 0 in a band that fills the chart would say nothing.
            spans
                .iter()
                .filter(|_| curve.total().value() != 0.0)
                .map(point)
                .collect()
        };
        let line = |curve| points(curve).into_iter().map(|point| (point[0], point[1]));
        let policies = self.policies.iter().enumerate();
        let series =
            policies.map(|(nth, policy)| Series::band(&policy.name, nth, points(&policy.curve)));
        let references = [
            Series::line(LOGGED, self.policies.len(), line(&self.logged_curve)),
            Series::guide(UNIFORM, line(&self.uniform_curve)),
        ];
        let up = Axis::numbers(if !self.rewards.are_rates() {
            "Mean amount"
        } else {
            "Reward ÷ uniform's"
        });
        Chart::new(&axis, &up, series.chain(references).collect())
            .if_empty("No event had a reward, so there is nothing to draw.")
    }
}
