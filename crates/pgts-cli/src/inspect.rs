use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use pgts::Bandit;
use pgts_eval::inspect::{Inspection, Inspector};

use crate::{metric_flags, output, terminal};

/// Show what a model file has learnt: the best arms, the features that matter, and who gets what
#[derive(clap::Args)]
pub struct Arguments {
    /// A model file
    model: PathBuf,
    /// Also set every arm and segment against this arm, such as sending nothing
    #[arg(long, value_name = "ARM")]
    control: Option<String>,
    /// What is taken off these arms' expected reward, such as the cost of sending
    #[arg(long, value_name = "ARM=X,…", value_parser = metric_flags::prices)]
    prices: Option<BTreeMap<String, f64>>,
    /// The most arms, features and coefficients to list; --json lists them all
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// List the coefficients too
    #[arg(long)]
    coefficients: bool,
    /// Write a report, which also draws each feature's curve
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    printing: terminal::Printing,
}

pub fn run(arguments: &Arguments, command_line: &str) -> anyhow::Result<()> {
    let report = arguments.report.as_deref();
    output::check_report(report, &[Some(&arguments.model)])?;
    let inspector = arguments
        .control
        .iter()
        .fold(Inspector::new(), Inspector::control);
    let inspection = inspector
        .prices(arguments.prices.clone().unwrap_or_default())
        .run(&Bandit::resume(&arguments.model)?)?;
    let printed = arguments
        .printing
        .print(&inspection, || print(&inspection, arguments));
    let name = pgts_data::text::file_name(&arguments.model);
    output::finish(
        printed,
        report,
        || inspection.report(&name),
        &inspection.warnings,
        command_line,
    )
}

fn print(
    inspection: &Inspection,
    &Arguments {
        top, coefficients, ..
    }: &Arguments,
) -> io::Result<()> {
    let some = |count: usize| format!("{} of {count}", count.min(top));
    terminal::paragraph(&inspection.description())?;
    let arms = format!("Arms, best first ({}):", some(inspection.arms.len()));
    terminal::summary(&arms, &inspection.arms_table(top))?;
    if !inspection.importance.is_empty() {
        let features = format!(
            "Features, by the reward per decision that a wrong value would lose ({}):",
            some(inspection.importance.len())
        );
        terminal::summary(&features, &inspection.importance_table(top))?;
    }
    if let Some(options) = inspection.options_table() {
        terminal::summary("Options, each on the best page:", &options)?;
    }
    if inspection.segments.len() > 1 {
        terminal::summary(
            "Segments, each with its best arm:",
            &inspection.segments_table(),
        )?;
    }
    if let Some(motion) = inspection.motion_description() {
        terminal::paragraph(&motion)?;
    }
    if coefficients {
        let about = format!(
            "Coefficients, surest first ({}), in log odds for a category or for one sd of a number:",
            some(inspection.coefficients.len())
        );
        terminal::summary(&about, &inspection.coefficients_table(top))?;
    }
    terminal::paragraph(&inspection.conclusion)
}
