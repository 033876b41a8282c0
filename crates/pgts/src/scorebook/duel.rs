//! One arm's rewards in the decisions that offered a given rival too.
//!
//! If arms a and b had the probabilities p and q, an event of a has the weight h / p, and one of b
//! has h / q. Both then stand for the same visitors at the same moments, whatever the bandit did.
//! The factor h is p q / (p + q), which gives the least variance. With a context it is taken from
//! the earlier decisions, so that it favours no kind of visitor.

use super::weighted::Weighted;
use crate::decide::RewardSums;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Duel {
    pub sums: Weighted,
    /// Each event times its own weight and the weight that the rival would have had. This foresees
    /// the rival's squared weights, even for visitors who have yet to get it.
    pub crossed: RewardSums,
    /// The events in which the rival was on offer but had no chance, times their weights.
    pub missed: RewardSums,
}

impl Duel {
    /// `rival` is the weight that the rival would have had, if it had a chance.
    #[inline]
    pub fn add(&mut self, event: RewardSums, weight: f64, rival: Option<f64>) {
        match rival {
            Some(rival) => {
                self.sums.add(Weighted::new(event, weight));
                self.crossed = self.crossed.plus(event.scaled(weight * rival));
            }
            None => self.missed = self.missed.plus(event.scaled(weight)),
        }
    }

    pub fn decay(&mut self, factor: f64) {
        self.sums = self.sums.scaled(factor);
        self.crossed = self.crossed.scaled(factor * factor);
        self.missed = self.missed.scaled(factor);
    }
}

/// Each arm's effective trials, and the share of the visitors, or of their rewards, that could get
/// only one of the two.
pub(super) fn read([a, b]: [Duel; 2]) -> ([RewardSums; 2], f64) {
    let side =
        |own: Duel, rival: Duel| (own.sums).effective(rival.sums.squared_weights(rival.crossed));
    // A visitor who could get both arms is in both arms' sums.
    let (met, missed) = (a.sums.once.plus(b.sums.once), a.missed.plus(b.missed));
    let share = |met: f64, missed: f64| missed / (met / 2.0 + missed).max(f64::MIN_POSITIVE);
    let missed = share(met.trials, missed.trials).max(share(met.total, missed.total));
    ([side(a, b), side(b, a)], missed)
}
