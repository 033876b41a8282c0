//! The columns that say how often a row succeeded.

use pgts_data::table::{Kind, Reader, Row};
use pgts_data::text::quoted;
use pgts_data::{Hint, hinted};

use crate::Result;

const MAX_TRIALS: f64 = pgts::limits::TRIALS;

/// What a regression explains.
#[derive(Debug, Clone)]
#[must_use]
pub struct Response {
    pub(super) column: String,
    trials: Option<String>,
    pub(super) success: Option<String>,
}

impl Response {
    /// A column of 0 and 1, or `true` and `false`, or `yes` and `no`.
    pub fn new(column: impl Into<String>) -> Self {
        Self {
            column: column.into(),
            trials: None,
            success: None,
        }
    }

    /// A column of trials. The response then counts successes. Both may be fractional.
    pub fn trials(self, column: impl Into<String>) -> Self {
        Self {
            trials: Some(column.into()),
            ..self
        }
    }

    /// The response's value that means success. Every other value is a failure.
    pub fn success(self, value: impl Into<String>) -> Self {
        Self {
            success: Some(value.into()),
            ..self
        }
    }

    /// The response's column, and then that of the trials if there is one.
    pub(super) fn roles(&self, reader: &Reader) -> Result<Vec<(usize, Kind)>> {
        let kind = if self.success.is_some() {
            Kind::Categories
        } else {
            Kind::Numbers
        };
        let mut roles = vec![(reader.column(&self.column)?, kind)];
        if let Some(trials) = &self.trials {
            roles.push((reader.column(trials)?, Kind::Numbers));
        }
        Ok(roles)
    }

    /// A row's successes and trials.
    pub(super) fn counts(&self, row: Row<'_>, roles: &[(usize, Kind)]) -> Result<(f64, f64)> {
        let (column, text) = (roles[0].0, row.text(roles[0].0));
        if row.is_absent(column) {
            let found = if text.is_empty() {
                "is empty".into()
            } else {
                format!("holds {}", quoted(text))
            };
            return Err(row.cell_error(
                column,
                hinted!(
                    "{found}; to leave such rows out, pass {}",
                    Hint::switch("skip_incomplete")
                ),
            ));
        }
        let trials = roles.get(1).map_or(Ok(1.0), |role| row.number(role.0))?;
        let successes = match (&self.success, row.number(column)) {
            (Some(success), number) => {
                let same_number = number.is_ok_and(|number| success.parse() == Ok(number));
                trials * f64::from(same_number || text.to_lowercase() == success.to_lowercase())
            }
            (None, Ok(count)) if self.trials.is_some() || (0.0..=1.0).contains(&count) => count,
            (None, Err(error)) if self.trials.is_some() => return Err(error),
            (None, Ok(count)) => {
                return Err(row.cell_error(
                    column,
                    hinted!("holds {count}, which is outside [0, 1]; name a column of {}, or the value that is a {}", Hint::option("trials"), Hint::option("success")),
                ));
            }
            (None, Err(_)) => {
                let text = quoted(text);
                return Err(row.cell_error(
                    column,
                    hinted!(
                        "holds {text}, not 0 or 1; name the value that is a {}",
                        Hint::option("success")
                    ),
                ));
            }
        };
        if trials > MAX_TRIALS {
            return Err(row.error(format!(
                "{trials:e} trials are more than the limit of {MAX_TRIALS:e}"
            )));
        }
        if !(0.0..=trials).contains(&successes) {
            return Err(row.error(format!(
                "{successes} successes in {trials} trials are impossible"
            )));
        }
        Ok((successes, trials))
    }
}
