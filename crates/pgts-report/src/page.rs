//! The page that holds the charts and tables.

use std::fmt;

use askama::Template;

use crate::{Chart, Grid};

/// A report. Its [`Display`](fmt::Display) form is the HTML file.
#[derive(Debug, Template)]
#[template(path = "page.html")]
pub struct Report {
    title: String,
    lead: String,
    facts: Vec<(&'static str, String)>,
    conclusions: Vec<String>,
    warnings: Vec<String>,
    sections: Vec<Section>,
    command: Option<String>,
}

#[derive(Debug)]
struct Section {
    title: String,
    note: String,
    body: Body,
}

/// What a section shows.
#[derive(Debug)]
#[non_exhaustive]
pub enum Body {
    /// A table.
    Grid(Grid),
    /// A chart as wide as the page.
    Chart(Box<Chart>),
    /// Small charts, side by side, under the legend of the first.
    Panels(Vec<Chart>),
}

impl From<Grid> for Body {
    fn from(grid: Grid) -> Self {
        Self::Grid(grid)
    }
}

impl From<Chart> for Body {
    fn from(chart: Chart) -> Self {
        Self::Chart(chart.into())
    }
}

impl Report {
    /// A page with a title, a paragraph and a row of named figures.
    pub fn new(title: String, lead: String, facts: Vec<(&'static str, String)>) -> Self {
        Self {
            title,
            lead,
            facts,
            conclusions: Vec::new(),
            warnings: Vec::new(),
            sections: Vec::new(),
            command: None,
        }
    }

    /// Whether a file that starts with these bytes is a report, of this release or an earlier one.
    pub fn is_start_of_one(start: &[u8]) -> bool {
        start.starts_with(b"<!doctype html>")
            && String::from_utf8_lossy(start).contains(" · pgts</title>")
    }

    /// Adds an answer, which stands above the sections.
    #[must_use]
    pub fn conclusion(mut self, text: impl Into<String>) -> Self {
        self.conclusions.push(text.into());
        self
    }

    /// Adds reasons not to trust the page.
    #[must_use]
    pub fn warnings(mut self, warnings: &[String]) -> Self {
        self.warnings.extend_from_slice(warnings);
        self
    }

    /// Adds a section, with a note on how to read it.
    #[must_use]
    pub fn section(
        mut self,
        title: impl Into<String>,
        note: impl fmt::Display,
        body: impl Into<Body>,
    ) -> Self {
        self.sections.push(Section {
            title: title.into(),
            note: note.to_string(),
            body: body.into(),
        });
        self
    }

    /// Records the command that makes this report again.
    #[must_use]
    pub fn command(mut self, command: impl Into<String>) -> Self {
        self.command = Some(command.into());
        self
    }
}
