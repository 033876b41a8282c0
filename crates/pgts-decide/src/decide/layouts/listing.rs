//! A few pages that stand for a layout, since limits are priced on lists of arms.

use crate::decide::{Pool, Request};
use crate::error::Result;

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
}
