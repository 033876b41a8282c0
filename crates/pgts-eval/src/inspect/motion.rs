//! How the world has moved, in words and as a chart of the arms' levels.

use indexmap::IndexMap;
use pgts_data::text::{grouped, listed};
use pgts_report::{Axis, Chart, Report, Series};

use super::Inspection;

/// The chart has the arms that were among the busiest for longest.
const CHARTED_ARMS: usize = 10;
/// The chart starts after this many rewards, since the first guesses would look like a steep fall.
const FIRST_REWARDS: f64 = 100.0;

/// A change in log odds, as a share of a small rate.
fn relative(change: f64) -> String {
    format!("{:.0}%", 100.0 * change.exp_m1().abs())
}

impl Inspection {
    /// What moves and how fast, in plain words, or `None` if nothing has been found to.
    pub fn motion_description(&self) -> Option<String> {
        let motion = &self.motion;
        let tastes = motion.tastes.iter();
        let tastes = tastes.map(|(name, &change)| (format!("an arm's effect of {name}"), change));
        let changes = [
            ("the level of all arms", motion.tide),
            ("an arm's own level", motion.arms),
        ];
        let changes: Vec<String> = (changes.into_iter())
            .map(|(name, change)| (name.to_owned(), change))
            .chain(tastes)
            .filter(|(_, change)| *change >= pgts::Motion::NOTABLE)
            .map(|(name, change)| format!("{} in {name}", relative(change)))
            .collect();
        let pace = (!changes.is_empty()).then(|| {
            format!(
                "Over 10,000 trials the odds typically change by {}.",
                changes.join(" and by ")
            )
        });
        let age = motion.age.last().map(|&(trials, change)| {
            let way = if change < 0.0 { "lose" } else { "gain" };
            let trials = grouped(trials.round() as usize);
            format!(
                "Arms {way} {} of their odds by the age of {trials} trials.",
                relative(change)
            )
        });
        let broken = (!motion.broken.is_empty()).then(|| {
            let arms = listed(motion.broken.iter().take(CHARTED_ARMS));
            format!("Far from the usual level just now: {arms}.")
        });
        let sentences: Vec<String> = [pace, age, broken].into_iter().flatten().collect();
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }

    /// Adds a section on what has changed, if anything has.
    pub(super) fn with_motion(&self, report: Report) -> Report {
        let Some(description) = self.motion_description() else {
            return report;
        };
        let first = self.levels.first().and_then(|moment| moment.time);
        let first = first.filter(|_| self.levels.iter().all(|moment| moment.time.is_some()));
        let mut paths: IndexMap<&str, Vec<(f64, f64)>> = IndexMap::new();
        let rate = self.successes / self.trials;
        let start = (FIRST_REWARDS / rate.min(1.0 - rate)).min(self.trials / 10.0);
        for moment in self.levels.iter().filter(|moment| moment.trials >= start) {
            let days = moment
                .time
                .zip(first)
                .map(|(time, first)| (time - first) / 86_400.0);
            for (arm, &rate) in &moment.rates {
                paths
                    .entry(arm)
                    .or_default()
                    .push((days.unwrap_or(moment.trials), rate));
            }
        }
        paths.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
        let line = |(nth, (arm, points))| Series::line(arm, nth, points);
        let across = if first.is_some() {
            "Days since the first event"
        } else {
            "Trials"
        };
        let chart = Chart::new(
            &Axis::numbers(across),
            &Axis::percent("Chance of a reward"),
            paths
                .into_iter()
                .take(CHARTED_ARMS)
                .enumerate()
                .map(line)
                .collect(),
        );
        let note = format!(
            "{description} Each line is what the bandit believed of an arm at the time, in the average context. It lags the truth, and may jump when the bandit first finds that things move. All other figures are for the present."
        );
        report.section("What has changed", note, chart)
    }
}
