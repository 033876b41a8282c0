//! A page of charts and tables in a single HTML file, with no script and nothing to fetch.
//!
//! All text passes through the templates, which escape it. Nothing has a fixed width, so one file
//! serves a phone, a desktop and a printer.
//!
//! ```
//! use pgts_report::{Axis, Chart, Report, Series};
//!
//! let axis = |title| Axis::linear(title, |value| value.to_string());
//! let line = Series::line("orders", 0, [(1.0, 20.0), (2.0, 35.0)]);
//! let chart = Chart::new(&axis("Day"), &axis("Orders"), vec![line]);
//! let report = Report::new("Orders".into(), "Two days.".into(), vec![]).section("By day", "", chart);
//! assert!(report.to_string().contains("<polyline"));
//! ```

mod axis;
mod chart;
mod grid;
mod page;

pub use axis::Axis;
pub use chart::{Chart, Series};
pub use grid::{Cell, Grid};
pub use page::{Body, Report};

/// The style sheet of every report, which the server's dashboard shares.
pub const STYLE: &str = include_str!("../templates/page.css");
