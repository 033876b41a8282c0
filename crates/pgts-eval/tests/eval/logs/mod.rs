//! Replaying and evaluating on logs.

mod comparison;
mod coverage;
mod evaluate;
mod fuzz;
mod inspect;
mod outcomes;
mod replay;
mod samples;

use std::io::Write;

use pgts_eval::logs::{Input, Log, Options};
use pgts_eval::table::Frame;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Stream;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::file;

/// Options from words such as `format=vw costs=0,-1 any-order`.
fn options(words: &str) -> Options {
    let mut options = Options::default();
    for word in words.split_whitespace() {
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        let (name, names) = (
            Some(value.to_owned()),
            value.split(',').map(String::from).collect(),
        );
        match key {
            "format" => options.format = value.parse().unwrap(),
            "costs" => options.costs = Some(value.parse().unwrap()),
            "dates" => options.dates = Some(value.parse().unwrap()),
            "arm" => options.arm = name,
            "reward" => options.reward = name,
            "propensity" => options.propensity = name,
            "time" => options.time = name,
            "trials" => options.trials = name,
            "candidates" => options.candidates = name,
            "unit" => options.unit = name,
            "reward-time" => options.reward_time = name,
            "amounts" => options.outcome = pgts::Outcome::Amount,
            "since" => options.since = name,
            "until" => options.until = name,
            "context" => options.context = names,
            "categorical" => options.categorical = names,
            "arm-features" => options.arm_features = Some(value.into()),
            "no-context" => options.no_context = true,
            "assume-uniform" => options.assume_uniform = true,
            "any-order" => options.any_order = true,
            "skip" => options.skip_bad_lines = true,
            _ => panic!("no option {key}"),
        }
    }
    options
}

/// A log, with the file that it needs for as long as it lives.
struct Opened {
    log: Log,
    _file: NamedTempFile,
}

fn open(content: impl AsRef<[u8]>, words: &str) -> pgts_eval::Result<Opened> {
    let file = file(content);
    Ok(Opened {
        log: Log::open([file.path()], &options(words))?,
        _file: file,
    })
}

fn open_one(input: impl Into<Input>, words: &str) -> Log {
    Log::open([input], &options(words)).unwrap()
}

fn jsonl(log: &Log) -> String {
    let mut out = Vec::new();
    log.write_jsonl(&mut out).unwrap().unwrap();
    String::from_utf8(out).unwrap()
}

fn events_of(log: &Log) -> Vec<Value> {
    jsonl(log)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[track_caller]
fn events(content: impl AsRef<[u8]>, words: &str) -> Vec<Value> {
    events_of(&open(content, words).unwrap().log)
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// How many cases a seeded test runs: `usual`, times `PGTS_LONG` if that is set.
fn cases(usual: u64) -> u64 {
    usual * std::env::var("PGTS_LONG").map_or(1, |factor| factor.parse().unwrap())
}

/// Arms `0`, `1`, … whose rates and logging probabilities depend on one of two equally likely devices.
struct World {
    rates: [Vec<f64>; 2],
    logging: [Vec<f64>; 2],
}

impl World {
    const DEVICES: [&str; 2] = ["ios", "web"];

    /// The mean reward of a policy that gives these probabilities on each device.
    fn truth(&self, policy: &[Vec<f64>; 2]) -> f64 {
        let pairs = self.rates.iter().flatten().zip(policy.iter().flatten());
        pairs
            .map(|(rate, probability)| rate * probability / 2.0)
            .sum()
    }

    fn uniform(&self) -> [Vec<f64>; 2] {
        self.rates
            .clone()
            .map(|rates| vec![1.0 / rates.len() as f64; rates.len()])
    }

    /// One event a second, from `start`. `recorded` turns a propensity into what the log says.
    fn frame(
        &self,
        events: usize,
        start: usize,
        seed: u64,
        recorded: impl Fn(f64) -> f64,
    ) -> Frame {
        let mut stream = Stream::seed_from_u64(seed);
        let (mut devices, mut arms, mut propensities, mut rewards) =
            (vec![], vec![], vec![], vec![]);
        for _ in 0..events {
            let device = stream.random_range(0..2);
            let chances = rand::distr::weighted::WeightedIndex::new(&self.logging[device]).unwrap();
            let arm = stream.sample(chances);
            devices.push(Some(Self::DEVICES[device].to_owned()));
            arms.push(arm as f64);
            propensities.push(recorded(self.logging[device][arm]));
            rewards.push(f64::from(stream.random_bool(self.rates[device][arm])));
        }
        let offer: Vec<_> = (0..self.rates[0].len()).collect();
        Frame::new("world")
            .numbers(
                "time",
                (start..start + events).map(|time| time as f64).collect(),
            )
            .texts("device", devices)
            .texts("offer", vec![Some(format!("{offer:?}")); events])
            .numbers("arm", arms)
            .numbers("propensity", propensities)
            .numbers("reward", rewards)
    }

    fn log(&self, events: usize, start: usize, seed: u64) -> Log {
        open_one(
            self.frame(events, start, seed, |propensity| propensity),
            Self::OPTIONS,
        )
    }

    const OPTIONS: &str = "time=time context=device candidates=offer";

    fn probabilities(&self, model: &pgts::Bandit) -> [Vec<f64>; 2] {
        let arms: Vec<_> = (0..self.rates[0].len())
            .map(|arm| pgts::Arm::new(arm.to_string()))
            .collect();
        Self::DEVICES.map(|device| {
            let request = pgts::Request::new(arms.clone())
                .context(pgts::Features::new().with("device", device));
            model.choose(&request).unwrap().probabilities().to_vec()
        })
    }
}

fn trained(log: &Log) -> pgts::Bandit {
    let start = pgts::Bandit::builder().seed(1).build().unwrap();
    pgts_eval::train::train(&start, log, |_| true).unwrap().0
}

#[track_caller]
fn assert_warns(warnings: &[String], expected: &str) {
    assert!(
        warnings.iter().any(|warning| warning.contains(expected)),
        "{warnings:?} lacks {expected:?}"
    );
}

fn holds(rate: pgts_eval::Rate, truth: f64) -> bool {
    (rate.low..=rate.high).contains(&truth)
}

/// The mean of some values, in its standard errors.
fn z(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    mean / (values
        .iter()
        .map(|value| (value - mean).powi(2))
        .sum::<f64>()
        / (count - 1.0)
        / count)
        .sqrt()
}
