//! All that the scorebook holds of one arm.

use super::clusters::{Cluster, Units};
use super::duel::Duel;
use super::series::{Series, Source};
use super::weighted::Weighted;
use crate::decide::RewardSums;
use crate::model::Ordered;

/// Every count of trials is of closed windows, with decay.
#[derive(Clone, Debug, Default)]
pub(crate) struct Account {
    /// The trials whose probability is known.
    pub randomised: f64,
    /// Those with neither a probability nor a context.
    pub counted: f64,
    /// Those that only the model can read.
    pub modelled: f64,
    /// All trials in the first slot, with those that were held out.
    pub first: f64,
    /// The randomised and counted events, weighed to stand for all visitors.
    pub level: Weighted,
    /// A running mean of one over its probability, or 0 before it is first offered.
    pub rarity: f64,
    /// By the rival's key.
    pub duels: Ordered<Duel>,
    /// Its modelled trials, by the key of a stratum of offers together with its own or an option's.
    pub offers: Ordered<Cluster>,
    /// Whether it has met too many rivals or offers to keep sums for each.
    pub is_crowded: bool,
    pub series: Vec<Series>,
    pub units: Units,
    /// The scorebook's count of changes when this last changed. It is not stored.
    pub changed: u64,
}

impl Account {
    pub fn trials(&self) -> f64 {
        self.randomised + self.counted + self.modelled
    }

    /// How many duels and strata it keeps.
    pub(super) fn size(&self) -> usize {
        self.duels.len() + self.offers.len()
    }

    /// Gives up its duels and strata for good.
    pub(super) fn crowd(&mut self) {
        (self.duels, self.offers, self.is_crowded) = (Ordered::default(), Ordered::default(), true);
    }

    /// The arm's own rewards, as effective trials.
    pub fn level(&self) -> RewardSums {
        self.capped(self.level.effective(0.0))
    }

    /// The mean reward, if nearly all the trials have a context and no propensity.
    pub fn plain_mean(&self) -> Option<f64> {
        let series = self
            .series
            .iter()
            .filter(|of| of.source == Source::Contexts);
        let sums = series.fold(RewardSums::default(), |all, of| {
            all.plus(of.whole().sums.once)
        });
        (sums.trials > 0.99 * self.trials()).then(|| sums.total / sums.trials)
    }

    /// Decay leaves a weighted mean as precise as it was, but what is forgotten must prove nothing.
    pub(super) fn capped(&self, sums: RewardSums) -> RewardSums {
        sums.scaled((self.trials() / sums.trials).min(1.0))
    }

    #[inline]
    pub(super) fn series(&mut self, source: Source, is_timed: bool) -> &mut Series {
        let is_wanted = |series: &Series| (series.source, series.is_timed) == (source, is_timed);
        let at = self.series.iter().position(is_wanted).unwrap_or_else(|| {
            self.series.reserve_exact(1);
            self.series.push(Series {
                source,
                is_timed,
                ..Series::default()
            });
            self.series.len() - 1
        });
        &mut self.series[at]
    }

    pub(super) fn clear_rewards(&mut self) {
        let clear = |sums: &mut RewardSums| {
            (sums.successes, sums.total, sums.total_of_squares) = (0.0, 0.0, 0.0);
        };
        let cells = self.series.iter_mut().flat_map(|series| &mut series.cells);
        let mut all = vec![&mut self.level, &mut self.units.all];
        all.extend(cells.map(|cell| &mut cell.sums));
        for duel in self.duels.values_mut() {
            [&mut duel.crossed, &mut duel.missed]
                .into_iter()
                .for_each(clear);
            all.push(&mut duel.sums);
        }
        for sums in all {
            [&mut sums.once, &mut sums.twice]
                .into_iter()
                .for_each(clear);
        }
        let clusters = self.units.groups.iter_mut().chain(self.offers.values_mut());
        clusters.for_each(|of| of.total = 0.0);
    }

    pub(super) fn decay(&mut self, factor: f64) {
        for trials in [
            &mut self.randomised,
            &mut self.counted,
            &mut self.modelled,
            &mut self.first,
        ] {
            *trials *= factor;
        }
        self.level = self.level.scaled(factor);
        self.duels.values_mut().for_each(|duel| duel.decay(factor));
        self.series.iter_mut().for_each(|of| of.decay(factor));
        self.offers.values_mut().for_each(|of| of.decay(factor));
        self.units.decay(factor);
    }
}
