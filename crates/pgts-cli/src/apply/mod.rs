//! `pgts apply`. It checks the whole file against the server before it changes anything.

mod catalog;
mod file;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use pgts_client::{Admin, Error};
use pgts_data::text::printable;
use serde_json::{Value, json};

use self::file::{Declared, File};

/// The bandit that every server has, and that cannot be deleted.
const DEFAULT: &str = "default";

/// Make a server's bandits match a TOML file
///
/// Each top-level table, such as [shop], holds a bandit's settings. A setting that it leaves out goes
/// back to its default. `arms` gives the catalog, as a list or as the name of a JSON file; without
/// it the catalog is left alone. The key comes from PGTS_API_KEY.
#[derive(clap::Args)]
pub struct Arguments {
    /// The TOML file
    file: PathBuf,
    /// The server's address
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8080")]
    server: String,
    /// Show what would change, and change nothing. A key with the role `read` is enough
    #[arg(long)]
    dry_run: bool,
    /// Delete the bandits that are not in the file, with all their data
    #[arg(long)]
    prune: bool,
    /// Allow settings that delete data, such as a shorter retention
    #[arg(long)]
    allow_data_loss: bool,
    /// A PEM file of the certificates to trust, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

/// What is to happen to one bandit.
#[derive(Default)]
struct Step {
    name: String,
    action: &'static str,
    details: Vec<String>,
    /// The bodies to put at these routes of the bandit, in order.
    puts: Vec<(&'static str, Value)>,
    /// What its new settings would delete.
    losses: Vec<String>,
    is_deleted: bool,
}

impl Step {
    /// Nothing, if the bandit is as declared.
    fn to_match(server: &Admin, file: &File, bandit: &Declared) -> Result<Option<Self>> {
        let name = &bandit.name;
        let mut plan = match server.post(&format!("/{name}/plan"), &bandit.settings) {
            Err(Error::Refused {
                status: 400 | 409,
                message,
            }) => return Err(file.blame(bandit, &message)),
            plan => plan.with_context(|| format!("cannot check {name}"))?,
        };
        let (exists, mut step) = (plan["exists"] == true, Self::default());
        (step.name, step.action) = (name.clone(), if exists { "change" } else { "create" });
        for (setting, change) in plan["changes"].as_object().into_iter().flatten() {
            step.details.push(match exists {
                true => format!("{setting}: {} -> {}", change["from"], change["to"]),
                false => format!("{setting}: {}", change["to"]),
            });
        }
        if !exists || !step.details.is_empty() {
            step.puts.push(("", plan["put"].take()));
        }
        if let Some(wanted) = &bandit.catalog {
            let held = match exists {
                true => server.get(&format!("/{name}/arms"))?["arms"].take(),
                false => json!([]),
            };
            let differences = wanted.differences_from(&held)?;
            if !differences.is_empty() {
                step.puts.push(("/arms", json!({"arms": wanted.json})));
            }
            step.details.extend(differences);
        }
        step.losses = serde_json::from_value(plan["deletes"].take())?;
        let losses = step
            .losses
            .iter()
            .map(|what| format!("this deletes {what}"));
        step.details.extend(losses);
        Ok((!step.puts.is_empty()).then_some(step))
    }

    fn to_prune(server: &Admin, file: &File) -> Result<Vec<Self>> {
        ensure!(
            !file.bandits.is_empty(),
            "{} names no bandit, so --prune would delete them all",
            file.path.display()
        );
        let listed = server.get("")?;
        let step = |bandit: &Value| {
            let name = bandit["name"].as_str()?;
            let is_kept = name == DEFAULT || file.bandits.iter().any(|kept| kept.name == name);
            let (decisions, events) = (&bandit["decisions"], &bandit["events"]);
            (!is_kept).then(|| Self {
                name: name.into(),
                action: "delete",
                details: vec![format!("with {decisions} decisions and {events} events")],
                is_deleted: true,
                ..Self::default()
            })
        };
        let all = listed["bandits"].as_array().into_iter().flatten();
        Ok(all.filter_map(step).collect())
    }

    fn show(&self) -> io::Result<()> {
        let mut out = io::stdout();
        writeln!(out, "{} {}", self.action, printable(&self.name))?;
        (self.details.iter()).try_for_each(|detail| writeln!(out, "  {}", printable(detail)))
    }

    fn take(&self, server: &Admin) -> Result<(), Error> {
        for (route, body) in &self.puts {
            server.put(&format!("/{}{route}", self.name), body)?;
        }
        if self.is_deleted {
            server.delete(&format!("/{}", self.name))?;
        }
        Ok(())
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let file = File::read(&arguments.file)?;
    let (key, ca_file) = (crate::serve::api_key()?, arguments.ca_file.as_deref());
    let server = Admin::new(&arguments.server, key, ca_file)?;
    let mut steps = Vec::new();
    for bandit in &file.bandits {
        steps.extend(Step::to_match(&server, &file, bandit).map_err(with_advice)?);
    }
    if arguments.prune {
        steps.extend(Step::to_prune(&server, &file)?);
    }
    let shown = steps.iter().try_for_each(Step::show);
    // A closed pipe must not pass for success while changes are still to be made.
    shown.map_err(|cause| anyhow!("cannot show the changes, so none was made: {cause}"))?;
    let is_barred = !arguments.allow_data_loss && steps.iter().any(|step| !step.losses.is_empty());
    let ending = match (steps.is_empty(), arguments.dry_run, is_barred) {
        (true, ..) => "The server matches the file.",
        (_, true, false) => "This was a dry run, and nothing was changed.",
        (_, true, true) => "This was a dry run. Applying it needs --allow-data-loss.",
        (_, false, _) => {
            ensure!(
                !is_barred,
                "nothing was changed, because that would delete data; add --allow-data-loss"
            );
            for (done, step) in steps.iter().enumerate() {
                step.take(&server).with_context(|| {
                    let Step { action, name, .. } = step;
                    format!("cannot {action} {name}, after {done} other bandits were done")
                })?;
            }
            "Applied."
        }
    };
    Ok(writeln!(io::stdout(), "{ending}")?)
}

fn with_advice(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(Error::Refused { status: 401, .. }) => {
            anyhow!("the server wants a valid key; set PGTS_API_KEY")
        }
        _ => error,
    }
}
