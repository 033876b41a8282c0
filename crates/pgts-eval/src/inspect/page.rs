//! An inspection's tables and report.

use std::collections::BTreeMap;

use pgts::{Coefficient, Outcome, Settings, Span};
use pgts_data::logs::{FeatureType, spelt};
use pgts_data::text::{counted, grouped, percent, significant};
use pgts_report::{Axis, Body, Cell, Chart, Grid, Report, Series};

use super::{ArmCurve, ArmRate, Curve, Effect, Importance, Inspection, Level, Segment};
use crate::Rate;
use crate::rewards::Rewards;

const REPORTED_ARMS: usize = 200;
const REPORTED_FEATURES: usize = 30;
const REPORTED_CURVES: usize = 8;
const FEWEST_CHARTED: usize = 3;

/// A share that is neither none nor all never reads as either.
pub(super) fn whole_percent(share: f64) -> String {
    match share {
        1e-9..0.005 => "<1%".into(),
        0.995..0.999_999 => ">99%".into(),
        _ if share.is_nan() => "n/a".into(),
        _ => format!("{:.0}%", 100.0 * share),
    }
}

impl Inspection {
    /// For the figures, which are after any prices.
    pub(super) fn rewards(&self) -> Rewards {
        self.gross().priced(self.has_prices())
    }

    /// Each metric's name and its mean, in the order of the settings.
    fn metric_cells<'a>(
        &'a self,
        means: &'a BTreeMap<String, f64>,
    ) -> impl Iterator<Item = (String, String)> {
        let cell = |(name, outcome): (&str, Outcome)| {
            Some((name.into(), Rewards::new(outcome).show(*means.get(name)?)))
        };
        self.settings.metrics().filter_map(cell)
    }

    /// The headings after those that every table of arms or segments has.
    fn more_headings(&self) -> impl Iterator<Item = String> {
        let metrics = self
            .arms
            .iter()
            .take(1)
            .flat_map(|arm| self.metric_cells(&arm.metrics));
        let control = self
            .control
            .iter()
            .map(|control| format!("lead over {control}"));
        control.chain(metrics.map(|(name, _)| name))
    }

    /// For what was observed.
    fn gross(&self) -> Rewards {
        Rewards::new(self.outcome).typically(self.total / self.successes)
    }

    /// A lead and its interval, if there is one.
    fn lead_cell(&self, lead: Option<Rate>) -> Option<String> {
        lead.map(|lead| {
            if lead.low == lead.high {
                "0".into()
            } else {
                self.rewards().show_lead(lead)
            }
        })
    }

    /// Each option on the best page, if the model is of a layout.
    pub fn options_table(&self) -> Option<Grid> {
        crate::factors::table(&self.factors, &self.rewards())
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
            "{} of {} at a {} of {}{period}. {} The pool is version {}, with {draws} draws, exploration {exploration}, floor {floor} and {half_life}. {}",
            counted(self.trials.round() as usize, "trial"),
            counted(self.arms.len(), "arm"),
            self.gross().noun(),
            self.gross().show(self.total / self.trials),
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
        let (rewards, has_context) = (self.rewards(), !self.importance.is_empty());
        let row = |arm: &ArmRate| {
            let cells = [
                arm.arm.clone(),
                grouped(arm.trials.round() as usize),
                self.gross().show(arm.total / arm.trials),
                rewards.show(arm.value),
                rewards.show_interval(Rate {
                    value: arm.value,
                    low: arm.low,
                    high: arm.high,
                }),
                whole_percent(arm.chance_best),
            ];
            let share = has_context.then(|| arm.share.map_or_else(String::new, whole_percent));
            cells
                .into_iter()
                .chain(share)
                .chain(self.lead_cell(arm.over_control))
                .chain(self.metric_cells(&arm.metrics).map(|cell| cell.1))
                .map(Cell::from)
                .collect()
        };
        let header = [
            "arm",
            "trials",
            "observed",
            "if shown to all",
            "95% interval",
            "chance best",
        ];
        Grid::new(
            header
                .into_iter()
                .chain(has_context.then_some("best for"))
                .map(String::from)
                .chain(self.more_headings()),
            self.arms.iter().take(most).map(row),
        )
    }

    /// The `most` features that matter most to which arm wins.
    pub fn importance_table(&self, most: usize) -> Grid {
        self.features_grid(most, false)
    }

    fn features_grid(&self, most: usize, is_drawn: bool) -> Grid {
        let (rewards, top) = (
            self.rewards(),
            self.importance
                .iter()
                .map(|one| one.worth.value)
                .fold(0.0, f64::max),
        );
        let row = |one: &Importance| {
            let effect = one.effect.as_ref().map(|Effect { from, to, ratio }| {
                let [value, low, high] = [ratio.value, ratio.low, ratio.high].map(significant);
                let curves = self
                    .curves
                    .iter()
                    .filter(|curve| curve.feature == one.feature);
                let groups = curves.flat_map(|curve| curve.values.iter().zip(&curve.groups));
                let words = |level| {
                    groups
                        .clone()
                        .find(|group| group.0 == level)
                        .map_or("", |group| group.1)
                };
                format!(
                    "×{value} ({low} to {high}) from {} to {}",
                    words(from),
                    words(to)
                )
            });
            let bar = is_drawn.then(|| {
                Cell::bar(if top > 0.0 {
                    one.worth.value / top
                } else {
                    0.0
                })
            });
            let figures = [
                rewards.show_difference(one.worth.value),
                rewards.show_difference_interval(one.worth),
                whole_percent(one.changes),
                effect.unwrap_or_default(),
            ];
            [one.feature.as_str().into()]
                .into_iter()
                .chain(bar)
                .chain(figures.map(Cell::from))
                .collect()
        };
        let header = [
            "worth",
            "95% interval",
            "changes the winner",
            "the arms' mean differs",
        ];
        Grid::new(
            ["feature"]
                .into_iter()
                .chain(is_drawn.then_some(""))
                .chain(header),
            self.importance.iter().take(most).map(row),
        )
    }

    /// Each segment, with its best arm.
    pub fn segments_table(&self) -> Grid {
        let rewards = self.rewards();
        let row = |segment: &Segment| {
            let cells = [
                segment.description.clone(),
                percent(segment.share),
                match segment.gain.low > 0.0 {
                    true => segment.arm.clone(),
                    false => format!("{} (unsure)", segment.arm),
                },
                rewards.show(segment.value),
                segment.runner_up.clone(),
            ];
            let leads = [Some(segment.gain), segment.over_control].into_iter();
            cells
                .into_iter()
                .chain(leads.filter_map(|lead| self.lead_cell(lead)))
                .chain(self.metric_cells(&segment.metrics).map(|cell| cell.1))
                .map(Cell::from)
                .collect()
        };
        let header = [
            "segment",
            "share",
            "best arm",
            rewards.noun(),
            "runner-up",
            "lead (95% interval)",
        ];
        Grid::new(
            header
                .map(String::from)
                .into_iter()
                .chain(self.more_headings()),
            self.segments.iter().map(row),
        )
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

    /// The conclusion, the features with their curves, the segments and the arms of the model called `name`.
    pub fn report(&self, name: &str) -> Report {
        let mean = if self.outcome == Outcome::Amount {
            "Mean amount"
        } else {
            "Reward rate"
        };
        let mut facts = vec![
            ("Trials", grouped(self.trials.round() as usize)),
            (mean, self.gross().show(self.total / self.trials)),
            ("Arms", grouped(self.arms.len())),
        ];
        let contexts = ("Contexts used", grouped(self.contexts));
        facts.extend((!self.context_features.is_empty()).then_some(contexts));
        let mut report = Report::new(format!("Model: {name}"), self.description(), facts)
            .conclusion(&self.conclusion)
            .warnings(&self.warnings);
        let some = |most: usize, count: usize| {
            if count > most {
                format!(" These are the first {most} of {}.", grouped(count))
            } else {
                String::new()
            }
        };
        if let Some(options) = self.options_table() {
            let note = "What the best page for everybody would earn with each option. The arms below are those pages, and some that are best for single visitors.";
            report = report.section("Options", note, options);
        }
        if self.segments.len() > 1 {
            let note = "A summary of the model in a few groups. The bandit itself chooses for each visitor, and also explores.";
            report = report.section("Who gets what", note, self.segments_table());
        }
        if !self.arms.is_empty() {
            let note = format!(
                "What was observed depends on who was shown an arm, and when. The estimate beside it is for all visitors alike, as things are now{}.{}",
                if self.has_prices() {
                    ", after prices"
                } else {
                    ""
                },
                some(REPORTED_ARMS, self.arms.len())
            );
            report = report.section("Arms", note, self.arms_table(REPORTED_ARMS));
        }
        report = self.with_motion(report);
        if !self.importance.is_empty() {
            let note = format!(
                "A feature's worth is the reward per decision that would be lost by choosing for each visitor on another's value of it. \
                 The mean of all arms may also differ along a feature, which by itself changes no choice.{}",
                some(REPORTED_FEATURES, self.importance.len())
            );
            report = report.section(
                "What decides the winner",
                note,
                self.features_grid(REPORTED_FEATURES, true),
            );
        }
        for curve in self.curves.iter().take(REPORTED_CURVES) {
            let (note, body) = self.curve_section(
                curve,
                if self.has_prices() {
                    "Mean after prices"
                } else {
                    mean
                },
            );
            report = report.section(format!("By {}", curve.feature), note, body);
        }
        report
    }

    /// A chart for a number with several ranges, and otherwise a table.
    fn curve_section(&self, curve: &Curve, title: &str) -> (String, Body) {
        let mut note =
            String::from("What the leading arms would earn from the visitors who have each value.");
        if !self
            .importance
            .iter()
            .any(|one| one.feature == curve.feature && one.is_clear())
        {
            note += " The feature itself does not clearly change which arm wins.";
        }
        let numbers = curve.values.iter().map_while(|level| match level {
            Level::Number(number) => Some(*number),
            _ => None,
        });
        let numbers: Vec<_> = numbers.collect();
        if numbers.len() < FEWEST_CHARTED {
            return (note, self.categories(curve).into());
        }
        note += " Each point is a range of values, at its median. The bands hold 95%.";
        if let Some(&share) = curve.shares.get(numbers.len()) {
            let absent = |arm: &ArmCurve| {
                format!(
                    "{} earns {}",
                    arm.arm,
                    self.rewards().show(arm.points[numbers.len()].value)
                )
            };
            let arms: Vec<_> = curve.arms.iter().map(absent).collect();
            note += &format!(
                " From the {} who have no value, {}.",
                percent(share),
                arms.join(", ")
            );
        }
        let series = |(nth, arm): (usize, &ArmCurve)| {
            let points = numbers.iter().zip(&arm.points);
            let hints = curve.groups.iter().zip(&arm.points);
            Series::band(
                &arm.arm,
                nth,
                points.map(|(&x, point)| [x, point.value, point.low, point.high]),
            )
            .hinted(
                hints
                    .map(|(group, point)| format!("{group}: {}", self.rewards().show(point.value))),
            )
        };
        let series = curve.arms.iter().enumerate().map(series).collect();
        (
            note,
            Chart::new(
                &Axis::numbers(&curve.feature),
                &self.rewards().axis(title),
                series,
            )
            .into(),
        )
    }

    fn categories(&self, curve: &Curve) -> Grid {
        let means = curve
            .arms
            .iter()
            .flat_map(|arm| &arm.points)
            .map(|point| point.value);
        let top = means.fold(f64::MIN_POSITIVE, f64::max);
        let row = |(at, level): (usize, &Level)| {
            let means = curve.arms.iter().map(|arm| arm.points[at].value);
            let means = means.map(|mean| Cell::shaded(self.rewards().show(mean), mean / top));
            let name = match level {
                Level::Number(_) => curve.groups[at].clone(),
                _ => level.to_string(),
            };
            let first = [name, percent(curve.shares[at])].map(Cell::from);
            first
                .into_iter()
                .chain(means)
                .chain([curve.best[at].as_str().into()])
                .collect()
        };
        let arms = curve.arms.iter().map(|arm| arm.arm.as_str());
        Grid::new(
            [curve.feature.as_str(), "share"]
                .into_iter()
                .chain(arms)
                .chain(["best arm"]),
            curve.values.iter().enumerate().map(row),
        )
    }
}
