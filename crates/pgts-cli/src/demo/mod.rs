//! Simulated visitors for a local server.

mod client;
mod shop;

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;

use self::client::Client;
use self::shop::Visitor;

/// Each waits for the disk, so several are needed to keep up the rate.
const SENDERS: u64 = 16;
/// These visitors get the first offer, so that the dashboard has a lift to show.
const HOLDOUT: f64 = 0.2;
const REPORTING: Duration = Duration::from_secs(5);

/// Send simulated visitors to a local server, and watch it learn in the dashboard
///
/// They go to the bandit `demo`. Each sees one of six offers, and tastes vary with age and device.
/// A fifth are held out, and the rates that are printed are those of the rest.
#[derive(clap::Args)]
pub struct Arguments {
    /// The server, which must be on this machine
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8080")]
    server: String,
    /// The number of visitors
    #[arg(long, value_name = "N", default_value_t = 12_000)]
    visitors: u64,
    /// Visitors a second
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// The seed of the visitors
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

/// Sums over the visitors who are not held out: their number, their clicks, and the clicks to expect of a uniform and of the best choice.
type Tally = [f64; 4];

pub fn run(arguments: &Arguments) -> Result<()> {
    let client = &Client::new(&arguments.server)?;
    client.put(&json!({"reward_window": "2s", "holdout": HOLDOUT}))?;
    let mut out = io::stdout();
    writeln!(out, "Watch it learn at {}\n", client.dashboard())?;
    writeln!(out, "Visitors  Click rate  Uniform choice  Best possible")?;
    let (start, (tell, told)) = (Instant::now(), mpsc::channel());
    thread::scope(|scope| {
        for first in 0..SENDERS {
            let tell = tell.clone();
            scope.spawn(move || {
                (first..arguments.visitors)
                    .step_by(SENDERS as usize)
                    .try_for_each(|number| {
                        let due =
                            Duration::from_secs_f64(number as f64 / f64::from(arguments.rate));
                        thread::sleep(due.saturating_sub(start.elapsed()));
                        tell.send(visit(client, &Visitor::new(arguments.seed, number)))
                    })
            });
        }
        drop(tell);
        let (mut tally, mut reported) = (Tally::default(), start);
        for (visitors, visit) in (1..).zip(told) {
            tally
                .iter_mut()
                .zip(visit?)
                .for_each(|(sum, value)| *sum += value);
            if reported.elapsed() >= REPORTING || visitors == arguments.visitors {
                let [_, clicks, uniform, best] = tally.map(|sum| 100.0 * sum / tally[0].max(1.0));
                writeln!(
                    out,
                    "{visitors:>8}  {clicks:>9.1}%  {uniform:>13.1}%  {best:>12.1}%"
                )?;
                (tally, reported) = (Tally::default(), Instant::now());
            }
        }
        Ok(())
    })
}

fn visit(client: &Client, visitor: &Visitor) -> Result<Tally> {
    let decision = client.post("decisions", &visitor.request())?;
    let (id, arm) = decision["id"]
        .as_str()
        .zip(decision["arm"].as_str())
        .context("the answer is not a decision")?;
    let clicks = visitor.clicks(arm);
    if clicks {
        client.post(&format!("decisions/{id}/reward"), &json!({"reward": 1}))?;
    }
    if decision["group"] == "baseline" {
        return Ok(Tally::default());
    }
    let rates = visitor.rates();
    Ok([
        1.0,
        clicks.into(),
        rates.iter().sum::<f64>() / rates.len() as f64,
        rates.into_iter().fold(0.0, f64::max),
    ])
}
