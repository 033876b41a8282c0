//! From a table's columns to a model's: a constant, numbers and one-hot categories.

use indexmap::IndexSet;

use super::{Column, Kind, Reader, Table};
use crate::Result;
use crate::text::{listed, quoted};

#[derive(Debug, Clone)]
enum Term {
    Number {
        centre: f64,
        scale: f64,
    },
    /// The first `baseline` levels, none or one, have no column.
    Category {
        levels: Vec<String>,
        baseline: usize,
    },
}

impl Term {
    fn width(&self) -> usize {
        match self {
            Self::Number { .. } => 1,
            Self::Category { levels, baseline } => levels.len() - baseline,
        }
    }
}

enum Spread {
    Constant(f64),
    /// Zeros and ones, or a category.
    Indicators,
    Varied {
        mean: f64,
        sd: f64,
    },
}

impl Spread {
    fn of(column: &Column, rows: usize) -> Self {
        let values = || (0..rows).map(|row| column.number(row));
        if column.levels().is_none() && values().all(|value| value == column.number(0)) {
            Self::Constant(column.number(0))
        } else if column.levels().is_some() || values().all(|value| value == 0.0 || value == 1.0) {
            Self::Indicators
        } else {
            let mean = values().sum::<f64>() / rows as f64;
            let variance = values().map(|value| (value - mean).powi(2)).sum::<f64>() / rows as f64;
            Self::Varied {
                mean,
                sd: variance.max(f64::MIN_POSITIVE).sqrt(),
            }
        }
    }
}

/// Which of a model's columns each feature fills.
#[derive(Debug, Clone)]
pub struct Encoding {
    adds_constant: bool,
    has_constant: bool,
    names: Vec<String>,
    terms: Vec<Term>,
}

impl Encoding {
    /// The numbers as given and a column for each level. A constant is added, if one is wanted
    /// and the table has none.
    pub fn new(table: &Table, constant: bool) -> Self {
        let mut spreads = table
            .columns
            .iter()
            .map(|column| Spread::of(column, table.rows()));
        let has_constant = spreads.any(|spread| matches!(spread, Spread::Constant(c) if c != 0.0));
        let levels = table
            .columns
            .iter()
            .map(|column| column.levels().map(<[_]>::to_vec));
        Self::of_features(
            table.names.iter().cloned().zip(levels),
            has_constant,
            constant,
        )
    }

    /// The same from each feature's name and, for a category, its levels.
    pub fn of_features(
        features: impl IntoIterator<Item = (String, Option<Vec<String>>)>,
        has_constant: bool,
        constant: bool,
    ) -> Self {
        let term = |levels: Option<Vec<String>>| match levels {
            Some(levels) => Term::Category {
                // A lone level would only repeat the constant.
                baseline: usize::from(constant && levels.len() == 1),
                levels,
            },
            None => Term::Number {
                centre: 0.0,
                scale: 1.0,
            },
        };
        let (names, terms) = features
            .into_iter()
            .map(|(name, levels)| (name, term(levels)))
            .unzip();
        Self {
            adds_constant: constant && !has_constant,
            has_constant: constant || has_constant,
            names,
            terms,
        }
    }

    /// Drops each category's first level, which the constant stands for. With no constant, the
    /// first category keeps all its levels and stands in for it.
    pub fn with_baselines(mut self) -> Self {
        let mut spanned = self.has_constant;
        for term in &mut self.terms {
            if let Term::Category { baseline, levels } = term {
                *baseline = usize::from(std::mem::replace(&mut spanned, true)).min(levels.len());
            }
        }
        self
    }

    /// Gives each column of numbers mean 0 and sd 1, except indicators. A constant becomes 1.
    pub fn standardised(mut self, table: &Table) -> Self {
        for (term, column) in self.terms.iter_mut().zip(&table.columns) {
            match Spread::of(column, table.rows()) {
                Spread::Constant(value) if value != 0.0 => {
                    *term = Term::Number {
                        centre: 0.0,
                        scale: value,
                    }
                }
                Spread::Varied { mean, sd } => {
                    *term = Term::Number {
                        centre: mean,
                        scale: sd,
                    }
                }
                _ => {}
            }
        }
        self
    }

    /// How far each of the model's columns ranges: two sd of a number, or 1 for an indicator.
    pub fn spans(&self, table: &Table) -> Vec<Option<f64>> {
        let mut spans = vec![None; self.adds_constant.into()];
        for (term, column) in self.terms.iter().zip(&table.columns) {
            let span = match Spread::of(column, table.rows()) {
                Spread::Constant(_) => None,
                Spread::Indicators => Some(1.0),
                Spread::Varied { sd, .. } => Some(2.0 * sd),
            };
            spans.extend(std::iter::repeat_n(span, term.width()));
        }
        spans
    }

    /// The number of the model's columns.
    pub fn width(&self) -> usize {
        usize::from(self.adds_constant) + self.terms.iter().map(Term::width).sum::<usize>()
    }

    /// The model's columns: `intercept`, `age`, `device[ios]`.
    pub fn column_names(&self) -> Vec<String> {
        let taken = self.names.iter().any(|name| name == "intercept");
        let constant = if taken { "(intercept)" } else { "intercept" };
        let mut names: Vec<_> = self
            .adds_constant
            .then(|| constant.to_owned())
            .into_iter()
            .collect();
        for (name, term) in self.names.iter().zip(&self.terms) {
            match term {
                Term::Number { .. } => names.push(name.clone()),
                Term::Category { levels, baseline } => {
                    names.extend(
                        levels[*baseline..]
                            .iter()
                            .map(|level| format!("{name}[{level}]")),
                    );
                }
            }
        }
        names
    }

    /// Each category's name and levels, and whether the first level is a baseline.
    pub fn categories(&self) -> impl Iterator<Item = (&str, &[String], bool)> {
        self.names
            .iter()
            .zip(&self.terms)
            .filter_map(|(name, term)| match term {
                Term::Category { levels, baseline } => {
                    Some((name.as_str(), &levels[..], *baseline == 1))
                }
                Term::Number { .. } => None,
            })
    }

    /// Passes the nonzero entries of a row of the table that this encoding was made from.
    pub fn entries(&self, table: &Table, row: usize, entry: impl FnMut(usize, f64)) {
        self.entries_of(table.columns.iter().map(|column| column.number(row)), entry);
    }

    /// The same from each feature's number, or the index of its level.
    pub fn entries_of(&self, cells: impl Iterator<Item = f64>, mut entry: impl FnMut(usize, f64)) {
        let mut start = usize::from(self.adds_constant);
        if self.adds_constant {
            entry(0, 1.0);
        }
        for (term, cell) in self.terms.iter().zip(cells) {
            match *term {
                Term::Number { centre, scale } if cell != centre => {
                    entry(start, (cell - centre) / scale)
                }
                Term::Category { baseline, .. } if cell as usize >= baseline => {
                    entry(start + cell as usize - baseline, 1.0);
                }
                _ => {}
            }
            start += term.width();
        }
    }

    /// Writes a row of the table that this encoding was made from.
    pub fn fill(&self, table: &Table, row: usize, dense: &mut [f64]) {
        dense.fill(0.0);
        self.entries(table, row, |at, value| dense[at] = value);
    }

    /// Reads another file with the same columns into a table that this encoding can take.
    pub fn read_like(&self, reader: &mut Reader) -> Result<Table> {
        let (mut plan, mut categories) = (Vec::new(), Vec::new());
        for (name, term) in self.names.iter().zip(&self.terms) {
            let column = reader.column(name)?;
            if let Term::Category { levels, .. } = term {
                categories.push((
                    plan.len(),
                    levels.iter().map(String::as_str).collect::<IndexSet<_>>(),
                ));
            }
            plan.push((
                column,
                if matches!(term, Term::Number { .. }) {
                    Kind::Numbers
                } else {
                    Kind::Declared
                },
            ));
        }
        let mut codes = vec![Vec::new(); categories.len()];
        let mut table = Table::load(reader, &plan, false, |row| {
            for ((at, levels), codes) in categories.iter().zip(&mut codes) {
                let (column, text) = (plan[*at].0, row.text(plan[*at].0));
                let unknown = || {
                    row.cell_error(
                        column,
                        format!(
                            "holds {}, but the model knows only {}",
                            quoted(text),
                            listed(levels)
                        ),
                    )
                };
                codes.push(levels.get_index_of(text).ok_or_else(unknown)? as u32);
            }
            Ok(())
        })?;
        for ((at, levels), codes) in categories.into_iter().zip(codes) {
            table.columns[at] = Column::Categories {
                codes,
                levels: levels.into_iter().map(str::to_owned).collect(),
            };
        }
        Ok(table)
    }
}
