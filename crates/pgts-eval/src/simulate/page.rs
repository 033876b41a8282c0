//! A simulation's table and report.

use pgts_data::text::{counted, duration, grouped};
use pgts_report::{Axis, Body, Cell, Chart, Grid, Report, Series};

use super::{SimulatedPolicy, SimulationResult};
use crate::statistics::{mean_and_error, student_95};

/// The most arms that get a row of their own.
const LISTED_ARMS: usize = 40;

impl SimulationResult {
    /// A few sentences on what was run.
    pub fn description(&self) -> String {
        let delay = if self.batch > 1 {
            format!(", rewards in batches of {}", grouped(self.batch))
        } else {
            String::new()
        };
        let (runs, rounds) = (counted(self.runs, "run"), counted(self.rounds, "round"));
        format!(
            "{}: {runs} of {rounds}{delay}, seed {}. {}",
            self.scenario, self.seed, self.about
        )
    }

    /// Each policy's regret, its distance from the lowest, and its time.
    pub fn table(&self) -> Grid {
        let best = self
            .policies
            .iter()
            .min_by(|a, b| a.regret_mean.total_cmp(&b.regret_mean));
        let is_small = best.is_some_and(|best| best.regret_mean < 10.0);
        let with_error = |estimate| with_error(estimate, if is_small { 2 } else { 1 });
        let row = |(nth, policy): (usize, &SimulatedPolicy)| {
            let behind = match best {
                Some(best) if !std::ptr::eq(best, policy) => with_error(mean_and_error(
                    policy
                        .regrets
                        .iter()
                        .zip(&best.regrets)
                        .map(|(own, best)| own - best),
                )),
                _ => "lowest".into(),
            };
            vec![
                Cell::key(&policy.name, nth),
                with_error((policy.regret_mean, policy.regret_se)).into(),
                behind.into(),
                duration(policy.seconds).into(),
                duration(policy.seconds / self.rounds as f64).into(),
            ]
        };
        let header = [
            "policy",
            "regret ± se",
            "above the lowest",
            "time a run",
            "time a decision",
        ];
        Grid::new(header, self.policies.iter().enumerate().map(row))
    }

    /// The regret curves, the plays of each arm and the time of a decision.
    pub fn report(&self) -> Report {
        let mut facts = vec![
            (
                "Arms",
                grouped(self.policies.first().map_or(0, |policy| policy.plays.len())),
            ),
            ("Rounds", grouped(self.rounds)),
            ("Runs", grouped(self.runs)),
            ("Seed", self.seed.to_string()),
        ];
        if self.batch > 1 {
            facts.push(("Rounds in a batch", grouped(self.batch)));
        }
        let arms = if self.arms.is_empty() {
            "Each run draws new arms, so they go by the rank of their true rate."
        } else {
            "The best arm comes first."
        };
        let band = match self.runs {
            1 => "One run, so there is no band: another seed may give a very different curve.",
            _ => {
                "The mean over runs, in a 95% band by Student's t, which is wide when the runs are few."
            }
        };
        Report::new(format!("Simulation: {}", self.scenario), self.about.clone(), facts)
            .section(
                "Regret",
                "Regret sums the best arm's true rate minus the chosen arm's, so lower is better. In each run all policies \
                 meet the same random rewards, and the gap to the lowest is taken run by run.",
                Body::Grid(self.table()),
            )
            .section("Regret by round", band, Body::Chart(self.regret_chart().into()))
            .section("Plays per arm", format!("The share of all rounds that each policy gave to each arm. {arms}"), Body::Grid(self.plays()))
            .section(
                "Time per decision",
                "Choosing and learning, on one core: the median over runs, on a logarithmic scale.",
                Body::Chart(self.time_chart().into()),
            )
    }

    fn rounds_axis(&self) -> impl Iterator<Item = f64> {
        self.checkpoints.iter().map(|&round| round as f64)
    }

    fn regret_chart(&self) -> Chart {
        let series = |(nth, policy): (usize, &SimulatedPolicy)| {
            let points = self
                .rounds_axis()
                .zip(&policy.curve)
                .map(|(round, &(mean, error))| {
                    let reach = if error.is_nan() {
                        0.0
                    } else {
                        student_95(self.runs as f64 - 1.0) * error
                    };
                    [round, mean, (mean - reach).max(0.0), mean + reach]
                });
            Series::band(&policy.name, nth, [[0.0; 4]].into_iter().chain(points))
        };
        Chart::new(
            &Axis::numbers("Round"),
            &Axis::numbers("Cumulative regret"),
            self.policies.iter().enumerate().map(series).collect(),
        )
    }

    fn time_chart(&self) -> Chart {
        let series = |(nth, policy): (usize, &SimulatedPolicy)| {
            Series::line(
                &policy.name,
                nth,
                self.rounds_axis().zip(policy.round_seconds.iter().copied()),
            )
        };
        let time = Axis::logarithmic("Time", duration);
        Chart::new(
            &Axis::numbers("Round"),
            &time,
            self.policies.iter().enumerate().map(series).collect(),
        )
    }

    fn plays(&self) -> Grid {
        let count = self.policies.first().map_or(0, |policy| policy.plays.len());
        let listed = if count > LISTED_ARMS {
            LISTED_ARMS / 2
        } else {
            count
        };
        let top = self
            .policies
            .iter()
            .flat_map(|policy| &policy.plays)
            .copied()
            .fold(0.0, f64::max);
        let row = |name: String, rate: String, ranks: std::ops::Range<usize>| {
            let shares = self.policies.iter().map(|policy| {
                let share: f64 = policy.plays[ranks.clone()].iter().sum();
                Cell::shaded(
                    format!("{:.1}%", 100.0 * share),
                    share / ranks.len() as f64 / top,
                )
            });
            [name.into()]
                .into_iter()
                .chain((!self.arms.is_empty()).then(|| rate.into()))
                .chain(shares)
                .collect()
        };
        let own = (0..listed).map(|rank| match self.arms.get(rank) {
            Some((id, rate)) => row(id.clone(), format!("{rate:.4}"), rank..rank + 1),
            None => row(format!("rank {}", rank + 1), String::new(), rank..rank + 1),
        });
        let rest = (listed < count).then(|| {
            row(
                format!("the other {}", grouped(count - listed)),
                String::new(),
                listed..count,
            )
        });
        let rate = (!self.arms.is_empty()).then_some("true rate");
        let header = ["arm"]
            .into_iter()
            .chain(rate)
            .chain(self.policies.iter().map(|policy| policy.name.as_str()));
        Grid::new(header, own.chain(rest))
    }
}

fn with_error((mean, error): (f64, f64), decimals: usize) -> String {
    if error.is_nan() {
        format!("{mean:.decimals$}")
    } else {
        format!("{mean:.decimals$} ± {error:.decimals$}")
    }
}
