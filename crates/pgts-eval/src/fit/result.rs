//! What a fit found.

use std::io::{self, Write};

use pgts::Fit;
use pgts_data::text::{inert, listed};
use serde::Serialize;

use super::{Design, Settings};
use crate::statistics::quantiles;

/// The result of [`Design::fit`]. It serialises to the JSON of `pgts fit --json`.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct FitResult<'a> {
    /// The rows that were fitted.
    pub rows: usize,
    /// The rows that were skipped as incomplete.
    pub skipped: usize,
    /// The number of chains.
    pub chains: usize,
    /// The draws kept from each chain.
    pub draws: usize,
    /// The seed.
    pub seed: u64,
    /// The probability inside each interval.
    pub level: f64,
    /// The time of the fit, with its warm-up and diagnostics but without reading the file.
    pub seconds: f64,
    /// The coefficients, in log odds for each unit of their columns.
    pub coefficients: Vec<Coefficient>,
    /// Signs that the chains have not converged. Empty if there are none.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) prior_sd: Option<f64>,
    #[serde(skip)]
    pub(super) design: &'a Design,
    #[serde(skip)]
    pub(super) fit: Fit,
}

/// One coefficient's posterior.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Coefficient {
    /// `intercept`, a column's name, or `column[level]`.
    pub name: String,
    /// The posterior mean.
    pub mean: f64,
    /// The posterior standard deviation.
    pub sd: f64,
    /// The lower end of the central interval.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// The Monte Carlo standard error of the mean.
    pub mcse: f64,
    /// The bulk effective sample size.
    pub ess: f64,
    /// The tail effective sample size.
    pub ess_tail: f64,
    /// Rank-normalised split R-hat.
    pub rhat: f64,
}

impl Coefficient {
    /// The smaller of its two effective sample sizes, which is the one that warnings go by.
    pub(super) fn least_ess(&self) -> f64 {
        self.ess.min(self.ess_tail)
    }
}

impl<'a> FitResult<'a> {
    pub(super) fn new(design: &'a Design, settings: &Settings, fit: Fit, seconds: f64) -> Self {
        let &Settings {
            prior_sd,
            draws,
            chains,
            seed,
            level,
            ..
        } = settings;
        let names = design.encoding.column_names().into_iter().enumerate();
        let coefficients = names.zip(fit.summaries()).map(|((column, name), summary)| {
            let [low, high] = quantiles(
                draws_of(&fit, column),
                [0.5 - level / 2.0, 0.5 + level / 2.0],
            );
            let &pgts::Summary {
                mean,
                sd,
                mcse,
                ess,
                ess_tail,
                rhat,
                ..
            } = summary;
            Coefficient {
                name,
                mean,
                sd,
                low,
                high,
                mcse,
                ess,
                ess_tail,
                rhat,
            }
        });
        let (rows, skipped) = (design.table.rows(), design.table.skipped());
        let coefficients: Vec<_> = coefficients.collect();
        let names: Vec<_> = coefficients.iter().map(|found| &*found.name).collect();
        let mut warnings = fit.warnings_with_names(&names);
        warnings.extend(name_the_doubtful(&coefficients, chains));
        Self {
            rows,
            skipped,
            chains,
            draws,
            seed,
            level,
            seconds,
            coefficients,
            warnings,
            prior_sd,
            design,
            fit,
        }
    }

    /// Writes every kept draw as CSV: `chain`, `draw`, and a column for each coefficient.
    pub fn write_draws(&self, file: impl Write) -> io::Result<()> {
        let mut file = csv::Writer::from_writer(file);
        let names = self
            .coefficients
            .iter()
            .map(|coefficient| inert(&coefficient.name).into_owned());
        file.write_record(["chain".into(), "draw".into()].into_iter().chain(names))?;
        for (nth, draw) in self.fit.draws().chunks(self.coefficients.len()).enumerate() {
            file.serialize((nth / self.draws + 1, nth % self.draws + 1, draw))?;
        }
        file.flush()
    }
}

// The two bars of `Fit::warnings`.
pub(super) fn is_unconverged(rhat: f64) -> bool {
    rhat.is_nan() || rhat > 1.01
}

pub(super) fn is_too_few(effective_draws: f64, chains: usize) -> bool {
    effective_draws < 100.0 * chains as f64
}

fn name_the_doubtful(coefficients: &[Coefficient], chains: usize) -> Option<String> {
    let is_doubtful =
        |one: &&Coefficient| is_unconverged(one.rhat) || is_too_few(one.least_ess(), chains);
    let mut doubtful: Vec<_> = coefficients.iter().filter(is_doubtful).collect();
    doubtful.sort_by(|a, b| a.least_ess().total_cmp(&b.least_ess()));
    let names = listed(doubtful.iter().map(|one| &one.name));
    (!doubtful.is_empty())
        .then(|| format!("the coefficients whose chains mixed poorly are {names}"))
}

/// One coefficient's draws, chain after chain.
pub(super) fn draws_of(fit: &Fit, column: usize) -> impl Iterator<Item = f64> {
    fit.draws()[column..]
        .iter()
        .step_by(fit.summaries().len())
        .copied()
}
