use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, bail};
use atomic_write_file::AtomicWriteFile;
use pgts::{Bandit, Request};
use pgts_data::choose::{Campaign, Options, Report, offered_arms};
use pgts_data::text::{grouped, printable, quoted, significant};
use pgts_report::Grid;

use crate::{output, terminal};

/// The arms that are listed on a terminal.
const LISTED_ARMS: usize = 30;

/// Choose an arm for each row of a table
#[derive(clap::Args)]
pub struct Arguments {
    /// A CSV or Parquet file, or a folder of them; the columns that the model knows are the context
    table: PathBuf,
    /// The model file
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// The file to write, ending in .parquet or .csv [default: CSV on standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The column of each row's key, such as a customer's id [default: the row's number from 0]
    #[arg(long, value_name = "COLUMN")]
    id: Option<String>,
    /// The arms on offer [default: those of --arm-features, or else all that the model knows]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    arms: Vec<String>,
    /// A table of the arms' ids and features [default: as the model last saw them]
    #[arg(long, value_name = "FILE")]
    arm_features: Option<PathBuf>,
    /// The column of ids in --arm-features [default: arm or id, or else the one that holds the model's arms]
    #[arg(long, value_name = "COLUMN", requires = "arm_features")]
    arm: Option<String>,
    /// Give each row a ranking of this many arms, with a line for each slot
    #[arg(long, short, value_name = "N")]
    k: Option<usize>,
    /// A feature of the arms that no two of a row's slots may share
    #[arg(long, value_name = "FEATURE", requires = "k")]
    distinct: Option<String>,
    /// A column that lists the arms that each row may get
    #[arg(long, value_name = "COLUMN")]
    eligible: Option<String>,
    /// For these arms, a column of true or false that says whether each row may get it
    #[arg(long, value_name = "ARM=COLUMN,…", value_delimiter = ',', value_parser = pair::<String>)]
    eligible_if: Vec<(String, String)>,
    /// What these arms' rewards are worth: a column, or one number for all rows [default: 1]
    #[arg(long, value_name = "ARM=COLUMN|X,…", value_delimiter = ',', value_parser = pair::<String>)]
    values: Vec<(String, String)>,
    /// The most rows that may get these arms; those that gain most do
    #[arg(long, value_name = "ARM=N,…", value_delimiter = ',', value_parser = pair::<u64>)]
    capacity: Vec<(String, u64)>,
    /// What is taken off these arms' expected reward × value, such as the cost of sending
    #[arg(long, value_name = "ARM=X,…", value_delimiter = ',', value_parser = pair::<f64>)]
    prices: Vec<(String, f64)>,
    /// Bounds on the model's metrics over these rows: cost=0.12 for each, cost=2000/all, or quality=at-least:0.9
    #[arg(long, value_name = "NAME=X,…", value_parser = crate::metric_flags::campaign_limits)]
    limits: Option<std::collections::BTreeMap<String, pgts_data::choose::CampaignLimit>>,
    /// Choose from this many draws, for finer probabilities [default: the model's own]
    #[arg(long, value_name = "N")]
    draws: Option<usize>,
    /// Columns to copy to the output
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
    /// Copy the columns of the context to the output, so that it needs only rewards to be a log
    #[arg(long)]
    keep_context: bool,
    /// With the model and a row's key, it fixes the row's choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Leave out and count bad rows, in place of refusing the table
    #[arg(long)]
    skip_bad_lines: bool,
    /// Print what was chosen as one JSON object
    #[arg(long, requires = "output")]
    json: bool,
}

fn pair<T: FromStr<Err: ToString>>(text: &str) -> Result<(String, T), String> {
    let (arm, said) = text.rsplit_once('=').ok_or("put = after the arm's id")?;
    let said = said
        .trim()
        .parse()
        .map_err(|cause: T::Err| cause.to_string());
    Ok((arm.trim().into(), said?))
}

fn by_arm<T: Clone>(flag: &str, pairs: &[(String, T)]) -> anyhow::Result<BTreeMap<String, T>> {
    let mut map = BTreeMap::new();
    for (arm, said) in pairs {
        if map.insert(arm.clone(), said.clone()).is_some() {
            bail!("--{flag} names arm {} twice", quoted(arm));
        }
    }
    Ok(map)
}

impl Arguments {
    fn campaign(&self) -> anyhow::Result<Campaign> {
        let model = Bandit::resume(&self.model)?;
        let mut options = Options::default();
        options.id.clone_from(&self.id);
        (options.seed, options.draws) = (self.seed, self.draws);
        (options.k, options.distinct) = (self.k, self.distinct.clone());
        options.eligible.clone_from(&self.eligible);
        options.eligible_if = by_arm("eligible-if", &self.eligible_if)?;
        options.values = by_arm("values", &self.values)?;
        options.capacities = by_arm("capacity", &self.capacity)?;
        options.prices = by_arm("prices", &self.prices)?;
        options.limits = self.limits.clone().unwrap_or_default();
        options.keep.clone_from(&self.keep);
        options.keep_context = self.keep_context;
        options.skip_bad_lines = self.skip_bad_lines;
        let table = self.arm_features.as_ref().map(Into::into);
        let mut arms = offered_arms(&model, &self.arms, table, self.arm.as_deref())?;
        for arm in &mut arms {
            if let Some(Ok(value)) = options.values.get(arm.id()).map(|said| said.parse()) {
                options.values.remove(arm.id());
                *arm = arm.clone().with_value(value);
            }
        }
        Ok(Campaign::new(
            &model,
            &Request::new(arms),
            &self.table,
            &options,
        )?)
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let Some(path) = &arguments.output else {
        let (campaign, out) = (arguments.campaign()?, io::stdout());
        let report = campaign.write_csv(out, terminal::progress("Choosing"))??;
        return Ok(terminal::warnings(&report.warnings)?);
    };
    let inputs = [
        Some(arguments.table.as_path()),
        Some(arguments.model.as_path()),
        arguments.arm_features.as_deref(),
    ];
    output::check(&[Some(path)], &inputs)?;
    let report = write(arguments, path)?;
    if arguments.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&report)?)?;
    } else {
        terminal::summary(&report.description(), &grid(&report))?;
    }
    terminal::warnings(&report.warnings)?;
    output::announce("Decisions", path)
}

/// The file appears whole or not at all, so that half a campaign is never sent.
fn write(arguments: &Arguments, path: &Path) -> anyhow::Result<Report> {
    let refusal = || format!("cannot write {}", printable(&path.to_string_lossy()));
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension != "parquet" && extension != "csv" {
        bail!("{}: its name must end in .parquet or .csv", refusal());
    }
    let (campaign, progress) = (arguments.campaign()?, terminal::progress("Choosing"));
    let mut file = BufWriter::new(AtomicWriteFile::open(path).with_context(refusal)?);
    let report = if extension == "csv" {
        campaign.write_csv(&mut file, progress)?
    } else {
        campaign.write_parquet(&mut file, progress)?
    };
    let committed = report.and_then(|report| file.into_inner()?.commit().map(|()| report));
    committed.with_context(refusal)
}

fn grid(report: &Report) -> Grid {
    let mut arms: Vec<_> = report.arms.iter().collect();
    arms.sort_by_key(|arm| (arm.capacity.is_none(), std::cmp::Reverse(arm.rows)));
    let has_prices = arms
        .iter()
        .any(|arm| arm.capacity.is_some() || arm.price != 0.0);
    let width = if has_prices { 5 } else { 3 };
    let others = arms.split_off(arms.len().min(LISTED_ARMS));
    let line = |name: String, rows: usize, terms: [String; 2]| {
        let share = format!("{:.1}%", 100.0 * rows as f64 / report.rows.max(1) as f64);
        let cells = [name, grouped(rows), share].into_iter().chain(terms);
        cells.take(width).map(Into::into).collect()
    };
    let listed = arms.into_iter().map(|arm| {
        let capacity = arm.capacity.map(|rows| grouped(rows as usize));
        let terms = [capacity.unwrap_or_default(), significant(arm.price)];
        line(arm.arm.clone(), arm.rows, terms)
    });
    let rest = (!others.is_empty()).then(|| {
        let rows = others.iter().map(|arm| arm.rows).sum();
        line(
            format!("({} more)", grouped(others.len())),
            rows,
            Default::default(),
        )
    });
    let header = ["Arm", "Rows", "Share", "Capacity", "Price"];
    Grid::new(header.into_iter().take(width), listed.chain(rest))
}
