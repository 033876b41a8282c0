//! Where a metric's losses start from, when the first one comes.

use super::learner::Learner;
use super::rows::Row;
use crate::decide::RewardSums;
use crate::model::Ordered;
use crate::posterior::Counts;
use crate::settings::Outcome;

fn trials(rows: &Ordered<Row>) -> f64 {
    rows.values().map(|row| row.counts.trials).sum()
}

fn unrewarded(sums: RewardSums) -> RewardSums {
    RewardSums {
        trials: sums.trials,
        ..RewardSums::default()
    }
}

impl Learner {
    /// A learner that has had the same trials, and no reward. Starting from none instead, one refund
    /// after a year would pass for a loss on every other decision.
    pub(super) fn without_rewards(&self) -> Self {
        let mut chance = self.chance.clone();
        let rows = &mut chance.rows;
        (rows.retired, rows.tails, rows.weight) = Default::default();
        for history in rows.arms.values_mut() {
            // A summary is of the gains, so the rows that are kept take over its trials.
            let (waiting, is_folded) = (trials(&history.waiting), history.folded.take().is_some());
            let closed = history.weight.trials - waiting;
            if is_folded && history.rows.is_empty() {
                history.add(
                    &[],
                    None,
                    Counts {
                        successes: 0.0,
                        trials: closed.max(0.0),
                    },
                    false,
                );
            }
            let kept = trials(&history.rows);
            let factor = if is_folded && kept > 0.0 {
                (closed / kept).max(1.0)
            } else {
                1.0
            };
            for (rows, factor) in [(&mut history.rows, factor), (&mut history.waiting, 1.0)] {
                for row in rows.values_mut() {
                    row.counts = Counts {
                        successes: 0.0,
                        trials: factor * row.counts.trials,
                    };
                }
            }
            history.weight = Counts {
                successes: 0.0,
                trials: factor * kept + waiting,
            };
            rows.weight += history.weight;
            for sums in [
                &mut history.total,
                &mut history.sums,
                &mut history.waiting_sums,
            ] {
                *sums = unrewarded(*sums);
            }
        }
        chance.reframe();
        Self {
            chance,
            scorebook: self.scorebook.without_rewards(),
            clock: self.clock,
            origin: self.origin,
            period: self.period,
            total: unrewarded(self.total),
            ..Self::new(Outcome::Amount)
        }
    }
}
