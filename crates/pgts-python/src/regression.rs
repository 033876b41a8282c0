//! Bayesian logistic regression on a matrix.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pgts::{Dataset, Prior, Regression, Summary};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::{Raise, check_rows, in_row};
use crate::work::{in_parallel, in_steps};

/// Rows to copy in one step.
const STEP: usize = 256;

#[derive(FromPyObject)]
pub enum Matrix<'py> {
    Dense(PyReadonlyArray2<'py, f64>),
    /// Compressed rows: where each starts, then the column and the value of each entry.
    Sparse(
        PyReadonlyArray1<'py, usize>,
        PyReadonlyArray1<'py, usize>,
        PyReadonlyArray1<'py, f64>,
    ),
}

/// `pgts._design.Design`.
#[derive(FromPyObject)]
pub struct Design<'py> {
    matrix: Matrix<'py>,
    rows: usize,
    /// The constant counts here, but is not in the matrix.
    columns: usize,
    adds_constant: bool,
}

/// Appends a row's (column, value), or returns `None` if the matrix has no such row.
type RowReader<'a> = Box<dyn Fn(usize, &mut Vec<(usize, f64)>) -> Option<()> + Sync + 'a>;

impl Design<'_> {
    fn row_reader(&self) -> PyResult<RowReader<'_>> {
        let first = usize::from(self.adds_constant);
        Ok(match &self.matrix {
            Matrix::Dense(matrix) => {
                let matrix = matrix.as_array();
                check_rows("X", matrix.nrows(), self.rows)?;
                Box::new(move |row, entries| {
                    entries.extend((first..).zip(matrix.row(row).iter().copied()));
                    Some(())
                })
            }
            Matrix::Sparse(starts, columns, values) => {
                let (starts, columns) = (starts.as_slice()?, columns.as_slice()?);
                let values = values.as_slice()?;
                Box::new(move |row, entries| {
                    let range = *starts.get(row)?..*starts.get(row + 1)?;
                    let columns = columns.get(range.clone())?.iter();
                    let columns = columns.map(|column| column.saturating_add(first));
                    entries.extend(columns.zip(values.get(range)?.iter().copied()));
                    Some(())
                })
            }
        })
    }

    fn dataset(&self, py: Python<'_>, successes: &[f64], trials: &[f64]) -> PyResult<Dataset> {
        let mut data = Dataset::new(self.columns).map_err(Raise::raise)?;
        let (read, adds_constant) = (self.row_reader()?, self.adds_constant);
        let (mut rows, mut entries) = (0..self.rows, Vec::new());
        in_steps(py, || {
            for row in rows.by_ref().take(STEP) {
                entries.clear();
                entries.extend(adds_constant.then_some((0, 1.0)));
                read(row, &mut entries).ok_or_else(|| {
                    PyValueError::new_err(format!("the sparse matrix is damaged at row {row}"))
                })?;
                entries.retain(|entry| entry.1 != 0.0);
                data.push_sparse(&entries, successes[row], trials[row])
                    .map_err(|cause| in_row(row, &cause))?;
            }
            Ok(!rows.is_empty())
        })?;
        Ok(data)
    }
}

/// `pgts._regression.Sampling`.
#[derive(FromPyObject)]
pub struct Sampling {
    prior_mean: Vec<f64>,
    prior_sd: Option<Vec<f64>>,
    prior_covariance: Option<Vec<f64>>,
    draws: usize,
    chains: usize,
    exact: bool,
    seed: u64,
    threads: usize,
}

impl Sampling {
    fn regression(self) -> Result<Regression, pgts::Error> {
        let regression = Regression::new()
            .draws(self.draws)
            .chains(self.chains)
            .exact(self.exact)
            .seed(self.seed);
        Ok(match (self.prior_sd, self.prior_covariance) {
            (Some(sd), _) => regression.prior(Prior::independent(self.prior_mean, sd)?),
            (_, Some(covariance)) => regression.prior(Prior::normal(self.prior_mean, covariance)?),
            (None, None) => regression,
        })
    }
}

/// The draws, flat; the figures of each coefficient; and the warnings.
type Fitted<'py> = (Bound<'py, PyArray1<f64>>, Vec<[f64; 9]>, Vec<String>);

#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    design: Design<'py>,
    successes: PyReadonlyArray1<'py, f64>,
    trials: PyReadonlyArray1<'py, f64>,
    sampling: Sampling,
    names: Vec<String>,
) -> PyResult<Fitted<'py>> {
    let threads = sampling.threads;
    let regression = sampling.regression().map_err(Raise::raise)?;
    let successes = numbers("y", &successes, design.rows)?;
    let data = design.dataset(py, &successes, &numbers("trials", &trials, design.rows)?)?;
    let fit = in_parallel(py, threads, move |caller| {
        let fit = regression.fit_with_progress(&data, |_| caller.is_waiting());
        fit.map_err(Raise::raise)
    })?;
    let figures = |s: &Summary| {
        [
            s.mean, s.sd, s.q05, s.median, s.q95, s.mcse, s.ess, s.ess_tail, s.rhat,
        ]
    };
    Ok((
        PyArray1::from_slice(py, fit.draws()),
        fit.summaries().iter().map(figures).collect(),
        fit.warnings_with_names(&Vec::from_iter(names.iter().map(String::as_str))),
    ))
}

/// A copy of an array with one number for each row.
fn numbers(name: &str, array: &PyReadonlyArray1<'_, f64>, rows: usize) -> PyResult<Vec<f64>> {
    let values = array.as_array().to_vec();
    check_rows(name, values.len(), rows).map(|()| values)
}
