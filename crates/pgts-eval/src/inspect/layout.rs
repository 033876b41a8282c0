//! A layout has too many pages to list, so a few stand for it: the best page for everybody, those
//! that differ from it in one factor, and the best pages of some single visitors.

use indexmap::IndexMap;
use pgts::serving::{Visitor, shown_pages, visitors};
use pgts::{Arm, ArmTotals, Bandit, Layout, Outcome, Request};

use super::beliefs::{Pools, Subject, argmax, mean};
use super::group::Group;
use crate::{FactorResult, Result};

const VISITORS: usize = 256;
const SINGLE_VISITORS: usize = 32;
const MOST_SWEEPS: usize = 5;

pub(super) struct Pages {
    layout: Layout,
    /// The best page's place within each factor.
    best: Vec<usize>,
    pub listed: Vec<(Arm, ArmTotals)>,
}

/// Each page that has another option for one factor, in the order of the options.
fn variants(layout: &Layout, page: &[usize], factor: usize) -> Vec<Arm> {
    let variant = |place| {
        let mut page = page.to_vec();
        page[factor] = place;
        layout.page_at(&page)
    };
    (0..layout.factors()[factor].options().len())
        .map(variant)
        .collect()
}

/// Improves a page for these visitors one factor at a time, until no change helps.
fn ascend(
    pools: &Pools,
    layout: &Layout,
    visitors: &[Visitor],
    mut page: Vec<usize>,
) -> Result<Vec<usize>> {
    for _ in 0..MOST_SWEEPS {
        let before = page.clone();
        for factor in 0..page.len() {
            let offer = Request::new(variants(layout, &page, factor));
            let mut totals = vec![0.0; offer.arms().len()];
            for visitor in visitors {
                let draws = pools.predict(&offer.clone().context(visitor.context.clone()))?;
                let options = draws.chunks(draws.len() / totals.len());
                totals
                    .iter_mut()
                    .zip(options)
                    .for_each(|(total, draws)| *total += visitor.share * mean(draws));
            }
            page[factor] = argmax(totals);
        }
        if page == before {
            break;
        }
    }
    Ok(page)
}

impl Pages {
    /// `all` is the totals of the history that the pages share. The `named` pages are listed too.
    pub(super) fn of<'a>(
        bandit: &Bandit,
        pools: &Pools,
        all: &ArmTotals,
        named: impl Iterator<Item = &'a String>,
    ) -> Result<Option<Self>> {
        let shown = shown_pages(bandit);
        let Ok(layout) = Layout::spanning(shown.iter().map(|page| &page.0)) else {
            return Ok(None);
        };
        let visitors = visitors(bandit, VISITORS);
        let best = ascend(pools, &layout, &visitors, vec![0; layout.factors().len()])?;
        let mut pages: Vec<_> = (0..best.len())
            .flat_map(|factor| variants(&layout, &best, factor))
            .collect();
        for one in visitors
            .chunks(1)
            .step_by(visitors.len().div_ceil(SINGLE_VISITORS))
        {
            pages.push(layout.page_at(&ascend(pools, &layout, one, best.clone())?));
        }
        pages.extend(named.filter_map(|id| layout.page(pgts::page::options(id)?).ok()));
        let is_rate =
            bandit.settings().has_one_reward() && bandit.settings().outcome == Outcome::Rate;
        let mut listed = IndexMap::new();
        for page in pages {
            let mut totals = all.clone();
            (totals.arm, totals.trials, totals.successes) = (page.id().into(), 0.0, 0.0);
            listed.insert(totals.arm.clone(), (page, totals));
        }
        for (features, successes, trials) in &shown {
            let options = layout.factors().iter().filter_map(|factor| {
                let option = pgts_data::table::categories(features.get(factor.name())?).next()?;
                Some((factor.name(), option))
            });
            if let Some((_, totals)) = listed.get_mut(&pgts::page::id(options)) {
                (totals.successes, totals.trials) =
                    (totals.successes + successes, totals.trials + trials);
            }
        }
        for (_, totals) in listed.values_mut() {
            totals.total = if is_rate { totals.successes } else { f64::NAN };
        }
        Ok(Some(Self {
            layout,
            best,
            listed: listed.into_values().collect(),
        }))
    }

    /// Each option on the best page, where `everybody` has the figures of these `arms`.
    pub(super) fn factors(
        &self,
        arms: &[Subject],
        everybody: &Group,
        can_judge: bool,
    ) -> Vec<FactorResult> {
        let places: foldhash::HashMap<_, usize> =
            arms.iter().map(|one| one.arm.id()).zip(0..).collect();
        let describe = |(at, factor): (usize, &pgts::Factor)| {
            let pages = variants(&self.layout, &self.best, at);
            let pages: Vec<_> = pages.iter().map(|page| places[page.id()]).collect();
            let options = factor.options().iter().zip(&pages);
            let options: Vec<_> = options
                .map(|(option, &page)| (option.id(), everybody.reward(page)))
                .collect();
            let lead =
                |first: usize, second: usize| everybody.lead(pages[first], pages[second]).summary();
            FactorResult::new(factor.name(), &options, lead, can_judge)
        };
        self.layout
            .factors()
            .iter()
            .enumerate()
            .map(describe)
            .collect()
    }
}
