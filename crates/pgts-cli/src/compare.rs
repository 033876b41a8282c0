use std::io;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use pgts::{Arm, Bandit, ComparedArm, Comparison, Features, Request};
use pgts_data::text::{grouped, percent, printable, quoted, significant};
use pgts_report::{Cell, Grid};

use crate::terminal;

/// Say whether one of a model file's arms has won its test, and whether the test can stop
#[derive(clap::Args)]
pub struct Arguments {
    /// A model file
    model: PathBuf,
    /// The ids of the arms to compare [default: all]
    arms: Vec<String>,
    /// Compare for this visitor, such as '{"device": "ios"}' [default: over all visitors]
    #[arg(long, value_name = "JSON")]
    context: Option<String>,
    /// Compare by this metric, or by its negative if less of it is better [default: by the goal]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    #[command(flatten)]
    printing: terminal::Printing,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let bandit = Bandit::resume(&arguments.model)?;
    let known = bandit.known_arms();
    ensure!(!known.is_empty(), "the model has learnt from no arm");
    let find = |id: &String| {
        let found = known.iter().find(|arm| arm.id() == id).cloned();
        found.with_context(|| format!("the model has no arm {}", quoted(id)))
    };
    let named: Vec<Arm> = arguments.arms.iter().map(find).collect::<Result<_, _>>()?;
    let context = arguments
        .context
        .as_deref()
        .map(serde_json::from_str::<Features>);
    let context = context
        .transpose()
        .context("--context must be a JSON object of features")?;
    let request = Request::new(if named.is_empty() { known } else { named });
    let request = request.context(context.unwrap_or_default());
    let test = bandit.compare_with(&request, None, arguments.metric.as_deref())?;
    let printed = arguments.printing.print(&test, || print(&test));
    terminal::warnings(&test.warnings)?;
    Ok(printed?)
}

fn print(test: &Comparison) -> io::Result<()> {
    let mut arms: Vec<_> = test.arms.iter().collect();
    arms.sort_by(|a, b| a.expected_loss.total_cmp(&b.expected_loss));
    let row = |arm: &&ComparedArm| {
        let is_rounding = arm.expected_loss < 1e-9 * arm.value.abs();
        let cells = [
            printable(&arm.arm),
            significant(arm.value),
            format!(
                "{} to {}",
                significant(arm.value_low),
                significant(arm.value_high)
            ),
            percent((1e3 * arm.chance_best).round() / 1e3),
            significant(if is_rounding { 0.0 } else { arm.expected_loss }),
            grouped(arm.trials.round() as usize),
        ];
        cells.map(Cell::from).into()
    };
    let header = [
        "Arm",
        "Reward",
        "95% interval",
        "Chance best",
        "Expected loss",
        "Trials",
    ];
    terminal::summary(
        "Arms, best first:",
        &Grid::new(header, arms.iter().map(row)),
    )?;
    let leader = quoted(&arms[0].arm);
    terminal::paragraph(&match (&test.winner, test.can_stop) {
        (Some(_), _) => format!("The winner is {leader}."),
        (None, true) => format!("No arm has won, but the test can stop: keep {leader}."),
        (None, false) => "No arm has won, and the test should go on.".into(),
    })
}
