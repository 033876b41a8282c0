//! A replay's table and report.

use std::ops::Range;
use std::time::Duration;

use pgts::Span;
use pgts_data::text::{counted, duration, grouped, significant};
use pgts_report::{Axis, Body, Cell, Chart, Grid, Report, Series};

use super::result::relative;
use super::{ReplayResult, ReplayedPolicy};
use crate::Rate;
use crate::rate::Mean;

/// The parts of a curve that make one point of the chart by period.
const PARTS_IN_A_PERIOD: usize = 10;
/// The band of a mean of fewer events would set the scale of the whole chart.
const LEAST_PLOTTED: f64 = 0.05;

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
                    .show_interval(self.rewards.estimate(policy.curve.total()))
                    .into(),
                relative.into(),
                duration(policy.seconds).into(),
            ]
        };
        let header = [
            "policy",
            "kept",
            self.rewards.noun(),
            "95% interval",
            "relative to uniform",
            "time",
        ];
        let whole = |(name, rate): (&str, Rate)| {
            let relative = rate.value / self.uniform.value;
            let relative = if relative.is_finite() {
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
            ];
            cells.map(Cell::from).into()
        };
        let references = [
            ("the log's own policy", self.logged),
            ("uniform, from all events", self.uniform),
        ];
        Grid::new(
            header,
            self.policies
                .iter()
                .enumerate()
                .map(row)
                .chain(references.map(whole)),
        )
    }

    /// The table, and each policy's rate over time, relative to a uniform choice.
    pub fn report(&self) -> Report {
        let facts = vec![
            ("Events", grouped(self.events)),
            ("Arms", grouped(self.log.arms)),
            ("A uniform choice", self.rewards.show(self.uniform.value)),
            ("The log's own policy", self.rewards.show(self.logged.value)),
            ("Updates", self.updates()),
            ("Seed", self.seed.to_string()),
        ];
        let parts = self.uniform_curve.parts.len();
        let so_far = (1..=parts)
            .filter(|&end| end as f64 >= LEAST_PLOTTED * parts as f64)
            .map(|end| 0..end);
        let periods = (0..parts)
            .step_by(PARTS_IN_A_PERIOD)
            .map(|start| start..start + PARTS_IN_A_PERIOD);
        Report::new(format!("Replay: {}", self.name), self.log.description(), facts)
            .warnings(&self.warnings)
            .section(
                if self.rewards.are_amounts { "Mean amount" } else { "Reward rate" },
                "A policy keeps the events on which it agrees with the log, and learns from those alone, as if it had \
                 served that many visitors. The intervals are for this run: with another seed it would learn otherwise.",
                Body::Grid(self.table()),
            )
            .section(
                "Rate so far, relative to uniform",
                "From the start of the log to each point, in a 95% band.",
                Body::Chart(self.chart(so_far.collect()).into()),
            )
            .section(
                "Rate in each tenth of the log, relative to uniform",
                "Each point is the tenth that ends there, in a 95% band.",
                Body::Chart(self.chart(periods.collect()).into()),
            )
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
                    Axis::linear(title, significant),
                    ends().map(|end| Some((end?.1? - first) / unit)).collect(),
                )
            }
            _ => (
                Axis::linear("Events", significant),
                ends().map(|end| Some(end?.0 as f64)).collect(),
            ),
        }
    }

    fn chart(&self, spans: Vec<Range<usize>>) -> Chart {
        let (axis, ends) = self.timeline();
        let points: Vec<(f64, Range<usize>, Mean)> = spans
            .into_iter()
            .filter_map(|span| {
                Some((
                    ends[span.clone()].iter().rev().find_map(|end| *end)?,
                    span.clone(),
                    self.uniform_curve.over(span),
                ))
            })
            .collect();
        let series = |(nth, policy): (usize, &ReplayedPolicy)| {
            let points = points.iter().filter_map(|(x, span, uniform)| {
                let Rate { value, low, high } =
                    relative(policy.curve.over(span.clone()), *uniform, &self.rewards);
                // With no reward, a line at 0 in a band that fills the chart would say nothing.
                (value.is_finite() && policy.reward_rate > 0.0).then_some([*x, value, low, high])
            });
            Series::band(&policy.name, nth, points)
        };
        let guide = Series::guide(
            "uniform, from all events",
            [0.0, points.last().map_or(1.0, |last| last.0)].map(|x| (x, 1.0)),
        );
        let series = self.policies.iter().enumerate().map(series).chain([guide]);
        let up = Axis::linear("Reward ÷ uniform's", significant);
        Chart::new(&axis, &up, series.collect())
            .if_empty("No policy kept an event with a reward, so there is nothing to draw.")
    }
}
