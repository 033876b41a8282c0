//! A table made ready for regression.

use std::path::Path;
use std::time::Instant;

use pgts::{Dataset, Prior, Regression};
use pgts_data::table::{Encoding, Reader, Selection, Table};
use pgts_data::text::{counted, file_name, grouped, listed, quoted, significant};
use pgts_data::{Hint, hinted};

use super::{NewRows, Outcome, Response};
use crate::{Error, Place, Result};

/// How to fit a [`Design`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The prior N(0, sd² I) on the columns as given. Without it, the default of [`Regression`].
    pub prior_sd: Option<f64>,
    /// The draws to keep from each chain.
    pub draws: usize,
    /// The number of chains.
    pub chains: usize,
    /// The seed.
    pub seed: u64,
    /// The probability inside each interval.
    pub level: f64,
    /// Whether rows of many trials get exact Pólya-Gamma draws too.
    pub exact: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            prior_sd: None,
            draws: 1000,
            chains: 4,
            seed: 1,
            level: 0.95,
            exact: false,
        }
    }
}

/// Rows of successes in trials, with their features.
#[derive(Debug)]
pub struct Design {
    pub(super) name: String,
    pub(super) response: Response,
    pub(super) table: Table,
    pub(super) encoding: Encoding,
    /// Each row's successes and trials.
    pub(super) counts: Vec<(f64, f64)>,
}

impl Design {
    /// Reads a table. Each category gets a column for every level but its first. With `intercept`,
    /// a constant column is added unless the table has one.
    pub fn read(
        path: impl AsRef<Path>,
        response: Response,
        selection: &Selection,
        intercept: bool,
    ) -> Result<Self> {
        let mut reader = Reader::open(&path)?;
        let roles = response.roles(&reader)?;
        let plan = selection.plan(&reader, &roles)?;
        check_width(&reader, plan.len() - roles.len(), "")?;
        let mut counts = Vec::new();
        let mut table = Table::load(&mut reader, &plan, selection.skip_incomplete, |row| {
            counts.push(response.counts(row, &roles)?);
            Ok(())
        })?;
        let outcomes = table.take_first();
        if let (Some(success), true) = (&response.success, counts.iter().all(|row| row.0 == 0.0)) {
            let (success, values) = (
                quoted(success),
                listed(outcomes.levels().unwrap_or_default()),
            );
            return Err(reader.error_at(
                Place::File,
                format!("no row has {success} as its response; the values are {values}"),
            ));
        }
        if roles.len() > 1 {
            table.take_first();
        }
        table.refuse_ids(&reader, &plan[roles.len()..])?;
        let encoding = Encoding::new(&table, intercept).with_baselines();
        let widest = encoding
            .categories()
            .max_by_key(|category| category.1.len());
        let cause = widest.map(|(name, levels, _)| {
            format!(" ({} has {})", quoted(name), counted(levels.len(), "level"))
        });
        check_width(&reader, encoding.width(), &cause.unwrap_or_default())?;
        Ok(Self {
            name: file_name(path.as_ref()),
            response,
            table,
            encoding,
            counts,
        })
    }

    /// Reads rows to predict. They need this design's features, and may have other columns.
    pub fn read_new_rows(&self, path: impl AsRef<Path>) -> Result<NewRows<'_>> {
        Ok(NewRows {
            design: self,
            table: self.encoding.read_like(&mut Reader::open(path)?)?,
        })
    }

    /// Draws from the posterior, with chains in parallel on the current `rayon` pool.
    ///
    /// `progress` is told the share that is done, and ends the fit by returning `false`.
    pub fn fit(
        &self,
        settings: &Settings,
        progress: impl Fn(f64) -> bool + Sync,
    ) -> Result<Outcome<'_>> {
        let &Settings {
            prior_sd,
            draws,
            chains,
            seed,
            level,
            exact,
        } = settings;
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::Setting(format!(
                "the level of an interval must be between 0 and 1, not {level}"
            )));
        }
        let mut regression = Regression::new()
            .draws(draws)
            .chains(chains)
            .seed(seed)
            .exact(exact);
        if let Some(sd) = prior_sd {
            regression = regression.prior(Prior::isotropic(sd)?);
        }
        let start = Instant::now();
        let (mut data, mut entries) = (Dataset::new(self.encoding.width())?, Vec::new());
        for (row, &(successes, trials)) in self.counts.iter().enumerate() {
            entries.clear();
            self.encoding.entries(&self.table, row, |column, value| {
                entries.push((column, value))
            });
            data.push_sparse(&entries, successes, trials)?;
        }
        let fit = regression.fit_with_progress(&data, |so_far| {
            progress(so_far.done as f64 / so_far.total as f64)
        })?;
        Ok(Outcome::new(
            self,
            settings,
            fit,
            start.elapsed().as_secs_f64(),
        ))
    }

    /// What is explained, and by what.
    pub(super) fn describe(&self) -> String {
        let (successes, trials) = self.totals();
        let value = self
            .response
            .success
            .as_ref()
            .map(|value| format!(" = {}", quoted(value)));
        let baselines: Vec<_> = self
            .encoding
            .categories()
            .filter(|category| category.2)
            .map(|(name, levels, _)| format!("{name}[{}]", levels[0]))
            .collect();
        let baselines = (!baselines.is_empty())
            .then(|| format!(" Levels are compared with {}.", listed(baselines)));
        format!(
            "The response is {}{}, with a rate of {}%. {}{}",
            quoted(&self.response.column),
            value.unwrap_or_default(),
            significant(100.0 * successes / trials),
            self.table.describe(),
            baselines.unwrap_or_default(),
        )
    }

    /// All successes, and all trials.
    pub(super) fn totals(&self) -> (f64, f64) {
        self.counts
            .iter()
            .fold((0.0, 0.0), |sums, row| (sums.0 + row.0, sums.1 + row.1))
    }
}

fn check_width(reader: &Reader, columns: usize, cause: &str) -> Result<()> {
    if columns <= Dataset::MAX_COLUMNS {
        return Ok(());
    }
    let (columns, limit) = (grouped(columns), grouped(Dataset::MAX_COLUMNS));
    Err(reader.error(hinted!(
"{columns} columns are more than a fit's limit of {limit}{cause}; choose some with {} or {}",
Hint::option("features"), Hint::option("ignore"))))
}
