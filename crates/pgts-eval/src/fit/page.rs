//! A fit's table and report.

use pgts_data::text::{counted, duration, grouped, significant};
use pgts_report::{Axis, Body, Cell, Chart, Grid, Report, Series};
use rayon::prelude::*;

use super::result::{draws_of, is_too_few, is_unconverged};
use super::{Coefficient, FitResult};
use crate::calibration;
use crate::statistics::{logistic, quantiles};

const MAX_TRACES: usize = 24;
const MAX_TRACED_CHAINS: usize = 8;
const TRACE_POINTS: usize = 250;
/// How many draws a row's predicted rate is averaged over.
const CALIBRATION_DRAWS: usize = 200;

impl FitResult<'_> {
    /// A few sentences on the data, the prior and the chains.
    pub fn description(&self) -> String {
        let (rows, chains) = (counted(self.rows, "row"), counted(self.chains, "chain"));
        let (draws, time) = (counted(self.draws, "draw"), duration(self.seconds));
        format!(
            "{}: {rows}, {chains} of {draws} in {time}, seed {}. {}",
            self.design.name,
            self.seed,
            self.about()
        )
    }

    fn about(&self) -> String {
        let prior = match self.prior_sd {
            Some(sd) => format!("N(0, {sd}²) on the columns as given"),
            None => "the weakly informative default".into(),
        };
        format!("{} The prior is {prior}.", self.design.describe())
    }

    /// Each coefficient's posterior and diagnostics.
    pub fn table(&self) -> Grid {
        Grid::new(
            self.headings(),
            self.coefficients.iter().map(|one| cells(one, self.chains)),
        )
    }

    fn headings(&self) -> Vec<String> {
        let [low, high] = interval_headings(self.level);
        [
            "coefficient",
            "mean",
            "sd",
            &low,
            &high,
            "bulk ESS",
            "tail ESS",
            "R-hat",
        ]
        .map(String::from)
        .into()
    }

    /// The intervals, the calibration and the traces.
    pub fn report(&self) -> Report {
        let (successes, trials) = self.design.totals();
        let mut facts = vec![("Rows", grouped(self.rows))];
        if trials != self.rows as f64 {
            facts.push(("Trials", grouped(trials.round() as usize)));
        }
        facts.extend([
            ("Successes", grouped(successes.round() as usize)),
            (
                "Chains × draws",
                format!("{} × {}", self.chains, grouped(self.draws)),
            ),
            (
                "Smallest ESS",
                grouped(
                    self.coefficients
                        .iter()
                        .map(Coefficient::least_ess)
                        .fold(f64::NAN, f64::min)
                        .round() as usize,
                ),
            ),
            (
                "Largest R-hat",
                format!(
                    "{:.3}",
                    self.coefficients
                        .iter()
                        .map(|c| c.rhat)
                        .fold(f64::NAN, f64::max)
                ),
            ),
            ("Seed", self.seed.to_string()),
        ]);
        let chosen = if self.coefficients.len() > MAX_TRACES {
            format!(" These are the {MAX_TRACES} coefficients with the smallest ESS.")
        } else {
            String::new()
        };
        Report::new(format!("Logistic regression: {}", self.design.name), self.about(), facts)
            .warnings(&self.warnings)
            .section(
                "Coefficients",
                "Figures are log odds for each unit of a column. The bars share one scale: the change in log odds across two \
                 standard deviations of a number, or from 0 to 1 of an indicator. They mark zero, the median, the middle half \
                 and the interval.",
                Body::Grid(self.intervals()),
            )
            .section(
                "Calibration",
                "The fitted rows, grouped by their predicted rate, with 95% intervals for the rate observed. Points far from \
                 the line mean that the model misses something. These rows also trained it, so new rows will fit less well.",
                Body::Chart(self.calibration().into()),
            )
            .section(
                "Traces",
                format!("Kept draws in order, with a colour for each chain. Chains that have converged overlap and show no trend.{chosen}"),
                Body::Panels(self.traces()),
            )
    }

    fn intervals(&self) -> Grid {
        let shares = [
            0.5 - self.level / 2.0,
            0.25,
            0.5,
            0.75,
            0.5 + self.level / 2.0,
        ];
        let spans = self
            .design
            .encoding
            .spans(&self.design.table)
            .into_iter()
            .enumerate();
        let effects: Vec<_> = spans
            .map(|(column, span)| {
                span.map(|span| {
                    quantiles(draws_of(&self.fit, column), shares).map(|value| value * span)
                })
            })
            .collect();
        let reach = effects
            .iter()
            .flatten()
            .flatten()
            .fold(0.0, |reach, value| value.abs().max(reach));
        let rows = self
            .coefficients
            .iter()
            .zip(effects)
            .map(|(coefficient, effect)| {
                let mut row = cells(coefficient, self.chains);
                row.insert(
                    1,
                    effect.map_or_else(|| "".into(), |effect| Cell::interval(effect, reach)),
                );
                row
            });
        let mut headings = self.headings();
        headings.insert(
            1,
            if reach > 0.0 {
                format!("effect, from -{0} to {0}", significant(reach))
            } else {
                String::new()
            },
        );
        Grid::new(headings, rows)
    }

    fn calibration(&self) -> Chart {
        let (design, draws) = (
            self.design,
            self.fit.draws().chunks(self.coefficients.len()),
        );
        let draws: Vec<_> = draws
            .step_by((self.chains * self.draws).div_ceil(CALIBRATION_DRAWS))
            .collect();
        let predict = |(row, &(successes, trials)): (usize, &(f64, f64))| {
            let mut logits = vec![0.0; draws.len()];
            design
                .encoding
                .entries(&design.table.features(row), |column, value| {
                    logits
                        .iter_mut()
                        .zip(&draws)
                        .for_each(|(logit, draw)| *logit += value * draw[column]);
                });
            [
                logits.into_iter().map(logistic).sum::<f64>() / draws.len() as f64,
                successes,
                trials,
            ]
        };
        let rows = design.counts.par_iter().enumerate().map(predict);
        calibration::chart(&calibration::bins(rows.collect()))
    }

    fn traces(&self) -> Vec<Chart> {
        let mut columns: Vec<_> = (0..self.coefficients.len()).collect();
        columns.sort_by(|&a, &b| {
            let [a, b] = [a, b].map(|column| self.coefficients[column].least_ess());
            a.total_cmp(&b)
        });
        columns.truncate(MAX_TRACES);
        columns.sort_unstable();
        let panel = |column: usize| {
            let chain = |chain: usize| {
                let draws = draws_of(&self.fit, column)
                    .skip(chain * self.draws)
                    .take(self.draws)
                    .enumerate();
                let points = draws
                    .step_by(self.draws.div_ceil(TRACE_POINTS))
                    .map(|(nth, value)| (nth as f64, value));
                Series::line(&format!("chain {}", chain + 1), chain, points)
            };
            let series = (0..self.chains.min(MAX_TRACED_CHAINS)).map(chain).collect();
            Chart::panel(
                &self.coefficients[column].name,
                &Axis::numbers("draw"),
                &Axis::numbers("value"),
                series,
            )
        };
        columns.into_iter().map(panel).collect()
    }
}

/// `2.5%` and `97.5%`, for a level of 0.95.
pub(super) fn interval_headings(level: f64) -> [String; 2] {
    [1.0 - level, 1.0 + level].map(|twice| format!("{}%", (twice * 50e6).round() / 1e6))
}

fn cells(coefficient: &Coefficient, chains: usize) -> Vec<Cell> {
    let &Coefficient {
        ref name,
        mean,
        sd,
        low,
        high,
        ess,
        ess_tail,
        rhat,
        ..
    } = coefficient;
    // At least three decimals, and enough to show two digits of the sd.
    let decimals = (1.0 - sd.log10().floor()).max(3.0) as usize;
    let is_moderate = decimals <= 6 && mean.abs() + sd < 1e6;
    let figures = [mean, sd, low, high].map(|value| {
        if is_moderate {
            format!("{value:.decimals$}")
        } else {
            format!("{value:.3e}")
        }
    });
    let flag = |text: String, is_bad| {
        if is_bad {
            Cell::flagged(text)
        } else {
            text.into()
        }
    };
    let sizes =
        [ess, ess_tail].map(|size| flag(grouped(size.round() as usize), is_too_few(size, chains)));
    [name.clone()]
        .into_iter()
        .chain(figures)
        .map(Cell::from)
        .chain(sizes)
        .chain([flag(format!("{rhat:.3}"), is_unconverged(rhat))])
        .collect()
}
