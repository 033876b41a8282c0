use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::ArgGroup;
use pgts::Bandit;
use pgts_eval::evaluate::{self, Evaluation, EvaluationResult, Target};

use crate::log_flags::LogFlags;
use crate::{output, terminal};

/// Estimate from a log what a fixed policy would have earned, and whether that is more than another
#[derive(clap::Args)]
#[command(group = ArgGroup::new("target").args(["policy", "model", "always", "column"]).required(true).multiple(true))]
pub struct Arguments {
    /// Evaluate a uniform choice
    #[arg(long, value_parser = ["uniform"])]
    policy: Option<String>,
    /// Evaluate this model file as it stands; repeat the flag for several
    #[arg(long, value_name = "FILE")]
    model: Vec<PathBuf>,
    /// Evaluate always showing this arm
    #[arg(long, value_name = "ARM")]
    always: Vec<String>,
    /// Evaluate the rule whose choices, or probabilities of the shown arm, are in this column
    #[arg(long, value_name = "COLUMN")]
    column: Vec<String>,
    /// Compare with logged, uniform, always:ARM, column:COLUMN, choices:COLUMN, probabilities:COLUMN or a model file
    #[arg(long, value_name = "POLICY", default_value = "logged")]
    against: String,
    /// Add a reward model's guess, which needs no propensities and has no interval
    #[arg(long)]
    direct: bool,
    /// The seed of the reward model, where one is learnt from the log
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Write a report with the verdict, the estimates and the calibration
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    printing: terminal::Printing,
    #[command(flatten)]
    log: LogFlags,
}

/// The first policy's fields stand at the top, as they do when it is the only one.
#[derive(serde::Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    first: &'a EvaluationResult,
    others: &'a [EvaluationResult],
}

/// The policy that the text names, unless it is the path of a model.
fn named(text: &str) -> Option<Target<'_>> {
    match text.split_once(':').unwrap_or((text, "")) {
        ("logged", "") => Some(Target::Logged),
        ("uniform", "") => Some(Target::Uniform),
        ("always", arm) => Some(Target::Always(arm)),
        ("column", name) => Some(Target::Column(name)),
        ("choices", name) => Some(Target::Choices(name)),
        ("probabilities", name) => Some(Target::Probabilities(name)),
        _ => None,
    }
}

pub fn run(arguments: &Arguments, command_line: &str) -> anyhow::Result<()> {
    let report = arguments.report.as_deref();
    output::check_report(report, &arguments.log.inputs())?;
    let models = arguments
        .model
        .iter()
        .map(|path| Ok((Bandit::resume(path)?, path.to_string_lossy())));
    let models = models.collect::<anyhow::Result<Vec<_>>>()?;
    let rival;
    let against = match named(&arguments.against) {
        Some(target) => target,
        None => {
            rival = Bandit::resume(Path::new(&arguments.against))
                .context("--against names neither a policy nor a model")?;
            Target::Model(&rival)
        }
    };
    let is_alone = models.len() == 1 && !matches!(against, Target::Model(_));
    let of_models =
        models.iter().map(
            |(model, name)| match Evaluation::new(Target::Model(model)) {
                evaluation if is_alone => evaluation,
                evaluation => evaluation.name(name),
            },
        );
    let rules = (arguments.policy.iter().map(|_| Target::Uniform))
        .chain(arguments.always.iter().map(|arm| Target::Always(arm)))
        .chain(arguments.column.iter().map(|name| Target::Column(name)));
    let mut results = Vec::new();
    // Each model may read the log's columns as other types, so each opens it for itself.
    for mut evaluation in of_models.chain(rules.map(Evaluation::new)) {
        evaluation = evaluation
            .against(against)
            .direct(arguments.direct)
            .seed(arguments.seed);
        if let Target::Model(_) = against {
            evaluation = evaluation.against_name(&arguments.against);
        }
        let mut options = arguments.log.options(None);
        evaluation.prepare(&mut options);
        let log = arguments.log.open_with(&options)?;
        results.push(evaluation.run_with_progress(&log, terminal::progress("Evaluating"))?);
    }
    let json = Json {
        first: &results[0],
        others: &results[1..],
    };
    let printed = arguments.printing.print(&json, || print(&results));
    output::finish(
        printed,
        report,
        || evaluate::report(&results),
        &evaluate::warnings(&results),
        command_line,
    )
}

fn print(results: &[EvaluationResult]) -> io::Result<()> {
    match results {
        [only] => {
            terminal::summary(&only.description(), &only.table())?;
            only.slots_table()
                .map_or(Ok(()), |slots| terminal::table(&slots))?;
        }
        _ => {
            let about = format!(
                "{} Each policy is set against {}.",
                results[0].log.description(),
                results[0].against
            );
            terminal::summary(&about, &evaluate::table(results))?;
        }
    }
    results[0]
        .options_table()
        .iter()
        .try_for_each(terminal::table)?;
    for result in results {
        result
            .metrics_table()
            .map_or(Ok(()), |metrics| terminal::table(&metrics))?;
        result
            .prediction_summary()
            .map_or(Ok(()), |summary| terminal::paragraph(&summary))?;
        terminal::paragraph(&result.conclusion)?;
    }
    Ok(())
}
