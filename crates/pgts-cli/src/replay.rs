use std::path::PathBuf;

use pgts::Span;
use pgts_data::logs::parse_span;
use pgts_eval::replay::Replay;
use pgts_eval::simulate::PolicySpec;

use crate::log_flags::LogFlags;
use crate::simulate::POLICIES;
use crate::{output, terminal};

const DEFAULT_REPORT: &str = "pgts-replay.html";

/// Compare learning policies by replaying a log
#[derive(clap::Args)]
#[command(after_help = POLICIES)]
pub struct Arguments {
    /// The policies to compare
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        default_value = "pg-ts-pool,uniform"
    )]
    policies: Vec<PolicySpec>,
    /// Hold rewards back for a length of the log's time, or for a number of kept events
    #[arg(long, value_name = "10m|500", default_value = "1", value_parser = parse_span)]
    batch: Span,
    /// Let through, and weight, all events with a propensity below this; keeps more, but is not exact
    #[arg(long, value_name = "P", default_value_t = 0.0)]
    min_propensity: f64,
    /// The seed of the policies and of rejection sampling
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Where to write the report [default: pgts-replay.html; with --json, none]
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    printing: terminal::Printing,
    #[command(flatten)]
    log: LogFlags,
}

pub fn run(arguments: &Arguments, command_line: &str) -> anyhow::Result<()> {
    let report = arguments
        .printing
        .report(arguments.report.as_deref(), DEFAULT_REPORT);
    output::check_report(report, &arguments.log.inputs())?;
    let outcome = Replay::new()
        .policies(arguments.policies.iter().cloned())
        .batch(arguments.batch)
        .min_propensity(arguments.min_propensity)
        .seed(arguments.seed)
        .run_with_progress(&arguments.log.open(None)?, terminal::progress("Replaying"))?;
    let printed = arguments.printing.print(&outcome, || {
        terminal::summary(&outcome.description(), &outcome.table())?;
        let mut policies = outcome.policies.iter();
        policies.try_for_each(|policy| {
            policy
                .metrics_table()
                .map_or(Ok(()), |metrics| terminal::table(&metrics))?;
            terminal::paragraph(&policy.conclusion)
        })
    });
    output::finish(
        printed,
        report,
        || outcome.report(),
        &outcome.warnings,
        command_line,
    )
}
