//! A few pages that stand for a layout, since limits and comparisons take lists of arms.

use std::collections::HashMap;

use crate::decide::{Pool, Request};
use crate::error::{Error, Result, ensure};
use crate::schema::{key, limits, pair};

/// At this many times its [even price](Pool::even_prices), a limit's metric outweighs the goal.
pub const DEAR: f64 = 1e3;

impl Pool {
    /// For each limit, the price at which a usual amount of its metric costs a usual one of the goal.
    pub fn even_prices(&self) -> Vec<f64> {
        let unit = self.goal(&[]).unit;
        let size = |metric| self.models_of(metric).find_map(Self::usual_size);
        let limits = self.settings.limits.iter();
        limits
            .map(|(metric, _)| unit / size(metric).unwrap_or(1.0))
            .collect()
    }

    /// The request with a list in place of any layout: at `most` so many pages that win draws, at
    /// prices from none to very high.
    pub fn listing(&self, request: &Request, most: usize) -> Result<Request> {
        let Some(layout) = &request.layout else {
            return Ok(request.clone());
        };
        let (even, mut listed) = (self.even_prices(), Vec::<Vec<usize>>::new());
        let tried = [
            (&self.prices, 1.0),
            (&self.prices, 0.5),
            (&self.prices, 2.0),
            (&even, 0.0),
            (&even, DEAR),
        ];
        for (prices, factor) in tried {
            let prices = Vec::from_iter(prices.iter().map(|price| price * factor));
            let end = listed.len() + most / tried.len();
            for page in self.pages(request, layout, &prices)?.draws() {
                if listed.len() < end && !listed.iter().any(|earlier| earlier == page) {
                    listed.push(page.to_vec());
                }
            }
        }
        let arms = Vec::from_iter(listed.iter().map(|page| layout.page_at(page)));
        Ok(Request::new(arms).context(request.context.clone()))
    }

    /// The request with a list in place of its layout: for each option of one factor, the best page
    /// that has it.
    pub fn best_pages(&self, request: &Request, factor: &str) -> Result<Request> {
        let not_a_layout = || Error::Invalid("`by` names a factor, so it needs a layout".into());
        let layout = request.layout().ok_or_else(not_a_layout)?;
        let (at, factors) = (layout.position(factor)?, layout.factors());
        let (count, most) = (factors[at].options().len(), limits::COMPARED_ARMS);
        ensure!(
            count <= most,
            Limit,
            "factor {factor:?} has {count} options, but at most {most} are compared"
        );
        let mut listed = Vec::with_capacity(count);
        for option in 0..count {
            let narrowed = layout.with_only(at, option);
            let pages = self.pages(request, &narrowed, &self.prices)?;
            let mut page = likeliest(&Vec::from_iter(pages.draws())).to_vec();
            page[at] = option;
            listed.push(layout.page_at(&page));
        }
        Ok(Request::new(listed).context(request.context.clone()))
    }

    /// The trials that one option has had, with decay.
    pub fn trials_of_option(&self, factor: &str, option: &str) -> f64 {
        let vocabulary = &self.chance.shared.vocabularies.arms;
        let column = vocabulary.column_of_value(pair(key(factor), key(option)));
        column.map_or(0.0, |&column| vocabulary.columns[column as usize].weight)
    }
}

/// Of the draws' best pages, the one that shares most options with the others.
fn likeliest<'a>(pages: &[&'a [usize]]) -> &'a [usize] {
    let mut wins = HashMap::new();
    for option in pages.iter().flat_map(|page| page.iter().enumerate()) {
        *wins.entry(option).or_insert(0) += 1;
    }
    let support =
        |page: &&[usize]| -> usize { page.iter().enumerate().map(|option| wins[&option]).sum() };
    pages
        .iter()
        .copied()
        .max_by_key(support)
        .unwrap_or_default()
}
