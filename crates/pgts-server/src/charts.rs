//! The dashboard's charts, which `pgts-report` draws.

use chrono::{DateTime, Timelike};
use pgts_report::{Axis, Chart, Series};
use serde::Serialize;

use crate::database::from_json;
use crate::error::Result;
use crate::history::{History, Step, Unfinished};
use crate::learning::{LevelHistory, Summary};
use crate::pools::Served;
use crate::service::Service;
use crate::settings::Settings;
use crate::store::bandits;
use crate::time::{Micros, micros};

/// Each chart is HTML that holds no user's text.
#[derive(Serialize)]
pub struct Charts {
    traffic: String,
    /// Whether that has a line for the windows that are still open.
    has_open_windows: bool,
    delays: Option<String>,
    levels: String,
    /// The arms of its lines, in the order of their colours.
    level_arms: Vec<String>,
}

/// `zone` is how many seconds the reader's clock is ahead of UTC.
pub fn charts(service: &Service, bandit: &Served, period: Micros, zone: f64) -> Result<Charts> {
    let (id, settings) = (bandit.state.id, &bandit.state.settings);
    let (_, summary) = service.database.read(|db| bandits::with_summary(db, id))?;
    let summary: Summary = from_json(&summary)?;
    let is_rate = !settings.has_amounts() && settings.server.reward_range == [0.0, 1.0];
    let history = History::read(service, bandit, period)?;
    let open = Unfinished::read(service, bandit, period)?;
    let curve = summary.diagnostics.delays;
    Ok(Charts {
        traffic: traffic(&history, &open, zone, is_rate).to_string(),
        has_open_windows: !open.traffic.is_empty(),
        delays: curve
            .and_then(|curve| delays(curve.points().collect()))
            .map(|chart| chart.to_string()),
        levels: levels(&summary.levels, settings, zone).to_string(),
        level_arms: summary.levels.arms.into_iter().map(|arm| arm.0).collect(),
    })
}

/// The series' colours: the accent, and grey.
const CLOSED: usize = 0;
const OPEN: usize = 9;

fn traffic(history: &History, open: &Unfinished, zone: f64, is_rate: bool) -> Chart {
    let (title, label) = ("Reward", if is_rate { percent } else { figure });
    let line = |steps: &[Step], length: f64, colour: usize, remark: &str| {
        let point = |step: &Step| {
            let [low, high] = [step.low, step.high].map(|end| end.unwrap_or(step.mean));
            [step.time + zone + length / 2.0, step.mean, low, high]
        };
        let hint = |step: &Step| {
            let start = date(step.time + zone).format("%b %-d, %H:%M:%S");
            let (mean, trials) = (label(step.mean), step.trials);
            let plural = if trials == 1.0 { "" } else { "s" };
            format!("{start}: {mean} over {trials} decision{plural}{remark}")
        };
        Series::band(title, colour, steps.iter().map(point))
            .hinted(steps.iter().map(hint))
            .broken_past(1.5 * length)
    };
    let lines = vec![
        line(&history.traffic, history.step, CLOSED, ""),
        line(&open.traffic, open.step, OPEN, ", so far"),
    ];
    let retracted = history
        .retractions
        .iter()
        .map(|span| (span.since + zone, span.until + zone));
    // It runs until now, so that a stop shows as a gap.
    let across = Axis::time("Time", clock).reaching(history.until + zone);
    Chart::new(&across, &up(title, is_rate), lines)
        .shaded(retracted)
        .if_empty("There was no decision in this period.")
}

/// Against time, or against the trials learnt if some events had no time.
fn levels(history: &LevelHistory, settings: &Settings, zone: f64) -> Chart {
    let times = history
        .moments
        .iter()
        .map(|(_, time)| Some((*time)? + zone));
    let (places, across): (Vec<f64>, _) = match times.collect() {
        Some(times) => (times, Axis::time("Time", clock)),
        None => (
            history.moments.iter().map(|(trials, _)| *trials).collect(),
            Axis::numbers("Trials learnt"),
        ),
    };
    let line = |(colour, (_, rates)): (usize, &(String, Vec<Option<f32>>))| {
        let point = |(&place, &rate): (&f64, &Option<f32>)| {
            Some((place, settings.unscaled(rate?.into(), 1.0)))
        };
        Series::line("Level", colour, places.iter().zip(rates).filter_map(point))
    };
    let is_share = settings.server.reward_range == [0.0, 1.0];
    let lines = history.arms.iter().enumerate().map(line).collect();
    Chart::new(&across, &up("Level", is_share), lines)
}

/// The share of rewards that have come by each age in seconds.
fn delays(points: Vec<(f64, f64)>) -> Option<Chart> {
    let &(oldest, _) = points.last()?;
    let units = [(86_400.0, "Days"), (3600.0, "Hours"), (60.0, "Minutes")];
    let unit = units.into_iter().find(|(size, _)| oldest >= 2.0 * size);
    let (size, name) = unit.unwrap_or((1.0, "Seconds"));
    let points = [(0.0, 0.0)].into_iter().chain(points);
    let line = Series::line("Rewards", 0, points.map(|(age, share)| (age / size, share)));
    let across = Axis::numbers(format!("{name} after the decision"));
    Some(Chart::new(&across, &Axis::percent("Rewards"), vec![line]))
}

fn up(title: &str, is_share: bool) -> Axis {
    let axis = if is_share {
        Axis::percent
    } else {
        Axis::numbers
    };
    axis(title).reaching(0.0)
}

fn date(seconds: f64) -> chrono::NaiveDateTime {
    DateTime::from_timestamp_micros(micros(seconds))
        .unwrap_or_default()
        .naive_utc()
}

fn clock(seconds: f64) -> String {
    let date = date(seconds);
    let form = match date.num_seconds_from_midnight() {
        0 => "%b %-d",
        seconds if seconds % 60 == 0 => "%H:%M",
        _ => "%H:%M:%S",
    };
    date.format(form).to_string()
}

/// To three significant digits.
fn figure(value: f64) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")];
    let unit = units.into_iter().find(|(size, _)| value.abs() >= *size);
    let (size, name) = unit.unwrap_or((1.0, ""));
    let rounded: f64 = format!("{:.2e}", value / size).parse().unwrap_or(value);
    match rounded != 0.0 && rounded.abs() < 1e-4 {
        true => format!("{rounded:e}"),
        false => format!("{rounded}{name}"),
    }
}

fn percent(share: f64) -> String {
    figure(100.0 * share) + "%"
}
