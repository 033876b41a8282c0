//! What a log's pages earned with each option of a layout, weighted by the option's probability.

use std::collections::BTreeMap;

use pgts_data::logs::Event;
use serde::{Deserialize, Serialize};

use crate::rewards::{Rewards, parts};
use crate::support::is_off;
use crate::tally::Tally;
use crate::{FactorResult, Rate};

/// By factor and option. Each tally has only the events that showed its option.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct OptionTallies(BTreeMap<String, BTreeMap<String, Tally>>);

impl OptionTallies {
    pub(super) fn add(&mut self, event: &Event, maturity: f64) -> Option<()> {
        let chances = event.option_probabilities.as_ref()?;
        for (factor, option) in pgts::page::options(event.arm().id())? {
            if let Some(chance) = chances.get(&factor, &option).filter(|&chance| chance > 0.0) {
                let tally = self.0.entry(factor).or_default().entry(option).or_default();
                tally.add_page(event, &[[chance.recip(), 1.0]], maturity, 1.0, |slot| {
                    parts(event, slot)
                });
            }
        }
        Some(())
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (factor, options) in other.0 {
            let own = self.0.entry(factor).or_default();
            options
                .into_iter()
                .for_each(|(option, more)| own.entry(option).or_default().merge(&more));
        }
    }

    pub(super) fn finish(&self, rewards: &Rewards) -> Vec<FactorResult> {
        let factor = |(name, tallies): (&String, &BTreeMap<String, Tally>)| {
            let trials: f64 = tallies.values().map(Tally::trials).sum();
            // An option that had no chance in some events is measured on other visitors than the rest.
            let is_partial = |tally: &Tally| {
                let weight = tally.mean_weight(0) * tally.trials() / trials;
                is_off(weight, (weight * weight / tally.effective_size(0)).max(0.0))
            };
            let options: Vec<_> = tallies
                .iter()
                .map(|(id, tally)| (&**id, tally.snips(0, rewards)))
                .collect();
            // Two options share no event, so their errors are independent.
            let lead = |first: usize, second: usize| {
                let (a, b) = (options[first].1, options[second].1);
                let value = a.value - b.value;
                Rate {
                    value,
                    low: value - (a.value - a.low).hypot(b.high - b.value),
                    high: value + (a.high - a.value).hypot(b.value - b.low),
                }
            };
            FactorResult::new(name, &options, lead, !tallies.values().any(is_partial))
        };
        self.0.iter().map(factor).collect()
    }
}
