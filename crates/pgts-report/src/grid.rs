//! Tables of results, for the page and for the terminal.

use askama::Template;

use crate::chart::colour;

/// A cell with more characters may break across lines.
const LONGEST_FIGURE: usize = 26;
/// So may a longer word of a heading.
const LONGEST_WORD: usize = 14;

/// In letters. From the scripts of East Asia on, Unicode's characters are about two wide.
fn width(text: &str) -> usize {
    text.chars().map(|c| 1 + usize::from(c >= '\u{2e80}')).sum()
}

fn longest_word(heading: &str) -> usize {
    heading.split(' ').map(width).max().unwrap_or(0)
}

/// A table of results. The first column names the rows and the rest are figures.
#[derive(Debug, Template)]
#[template(path = "grid.html")]
pub struct Grid {
    header: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

/// A cell of a [`Grid`]. Any text converts to a plain one.
#[derive(Debug)]
pub struct Cell {
    text: String,
    look: Look,
}

#[derive(Debug)]
enum Look {
    Plain,
    Flagged,
    /// Its length, in percent of the cell's width.
    Bar(f64),
    /// Beside the colour of its series.
    Key(String),
    /// On a background of this strength, in percent.
    Shaded(u8),
    /// Zero, the outer interval, the inner one and the centre, in percent of the cell's width.
    Interval([f64; 6]),
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self {
            text: text.into(),
            look: Look::Plain,
        }
    }
}

impl Cell {
    /// A figure that a warning is about.
    pub fn flagged(text: String) -> Self {
        Self {
            text,
            look: Look::Flagged,
        }
    }

    /// A bar that fills this share of the cell.
    pub fn bar(share: f64) -> Self {
        Self {
            text: String::new(),
            look: Look::Bar((1e3 * share.clamp(0.0, 1.0)).round() / 10.0),
        }
    }

    fn wraps(&self) -> bool {
        width(&self.text) > LONGEST_FIGURE
    }

    /// About how many pixels it needs.
    fn least_width(&self) -> usize {
        match self.look {
            Look::Bar(_) | Look::Interval(_) => 130,
            _ if self.wraps() => 150,
            _ => 9 * width(&self.text),
        }
    }

    /// A name beside the colour of its series.
    pub fn key(text: &str, series: usize) -> Self {
        Self {
            text: text.into(),
            look: Look::Key(colour(series)),
        }
    }

    /// A figure on a background whose `strength` runs from 0 to 1.
    pub fn shaded(text: String, strength: f64) -> Self {
        Self {
            text,
            look: Look::Shaded((40.0 * strength) as u8),
        }
    }

    /// Five rising quantiles, drawn on a scale from `-reach` to `reach`.
    pub fn interval(quantiles: [f64; 5], reach: f64) -> Self {
        let at = |value: f64| (500.0 + 470.0 * value / reach).round() / 10.0;
        let [low, lower, centre, upper, high] = quantiles.map(at);
        Self {
            text: String::new(),
            look: Look::Interval([at(0.0), low, high, lower, upper, centre]),
        }
    }
}

impl Grid {
    /// A table with these headings, and a cell under each in every row.
    pub fn new<S: Into<String>>(
        header: impl IntoIterator<Item = S>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        Self {
            header: header.into_iter().map(Into::into).collect(),
            rows: rows.into_iter().collect(),
        }
    }

    /// In fewer pixels than this, the style sheet sets each row as a card.
    fn least_width(&self) -> usize {
        let column = |(at, heading): (usize, &String)| {
            let word = longest_word(heading).min(LONGEST_WORD);
            let cells = self.rows.iter().filter_map(|row| row.get(at));
            20 + cells.map(Cell::least_width).fold(9 * word, usize::max)
        };
        // Rounded up to the step of the template.
        self.header.iter().enumerate().map(column).sum::<usize>() + 49
    }

    /// The columns' headings.
    pub fn header(&self) -> impl Iterator<Item = &str> {
        self.header.iter().map(String::as_str)
    }

    /// The text of each row's cells.
    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        self.rows
            .iter()
            .map(|row| row.iter().map(|cell| cell.text.as_str()))
    }
}
