use std::path::PathBuf;

use pgts::{Bandit, BanditBuilder, Settings};
use pgts_data::train::open_and_train;
use serde_json::{Map, json};

use crate::log_flags::LogFlags;
use crate::settings::NewModel;
use crate::{output, terminal};

/// Learn a model from a log of events or of counts
#[derive(clap::Args)]
pub struct Arguments {
    /// The model file to write
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// Start from this model, with its settings; it may be the same file
    #[arg(long, value_name = "FILE", conflicts_with = "settings")]
    from: Option<PathBuf>,
    /// The seed of the draws
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    printing: terminal::Printing,
    #[command(flatten)]
    settings: NewModel,
    #[command(flatten)]
    log: LogFlags,
}

impl Arguments {
    fn new_model(&self) -> Result<Bandit, pgts::Error> {
        let mut settings = Settings::default().with(&self.settings.0)?;
        let scoring = self.log.options(None);
        (settings.outcome, settings.metrics) = (scoring.outcome, scoring.metrics);
        (settings.goal, settings.limits) = (scoring.goal, scoring.limits);
        settings.reward_window = self.log.reward_window;
        BanditBuilder::from(settings).seed(self.seed).build()
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    output::check(&[Some(&arguments.model)], &arguments.log.inputs())?;
    let start = match &arguments.from {
        Some(path) => Bandit::resume(path).inspect(|start| start.reseed(Some(arguments.seed)))?,
        None => arguments.new_model()?,
    };
    let asked = arguments.log.options(None);
    let changes = [
        ("metrics", json!(asked.metrics)),
        ("goal", json!(asked.goal)),
        ("limits", json!(asked.limits)),
    ];
    let changes = changes.into_iter().filter(|(_, value)| !value.is_null());
    let changes = Map::from_iter(changes.map(|(name, value)| (name.into(), value)));
    if arguments.from.is_some() && !changes.is_empty() {
        start.configure(&changes)?;
    }
    let (files, options) = (&arguments.log.files, arguments.log.options_for(&start)?);
    let (model, outcome) = open_and_train(&start, files, &options, terminal::progress("Training"))?;
    model.save(&arguments.model)?;
    arguments
        .printing
        .print(&outcome, || terminal::paragraph(&outcome.description()))?;
    terminal::warnings(&outcome.warnings)?;
    output::announce("Model", &arguments.model)
}
