//! A test among the options of one factor, read from a test among pages that differ in it.

use super::verdict::Comparison;
use crate::decide::Pool;
use crate::schema::page;

impl Comparison {
    /// Names each page by its option of this factor, and gives it that option's trials.
    #[doc(hidden)]
    #[must_use]
    pub fn by_factor(mut self, pool: &Pool, factor: &str) -> Self {
        let option_of = |id: &str| {
            let mut options = page::options(id).into_iter().flatten();
            options
                .find(|(name, _)| name == factor)
                .unwrap_or_default()
                .1
        };
        self.winner = self.winner.as_deref().map(option_of);
        for page in &mut self.arms {
            page.arm = option_of(&page.arm);
            page.trials = pool.trials_of_option(factor, &page.arm);
        }
        // The model takes an option that it has never seen for an average one, and is sure of that.
        let unseen = self.arms.iter().filter(|option| option.trials == 0.0);
        let unseen = Vec::from_iter(unseen.map(|option| option.arm.clone()));
        if !unseen.is_empty() {
            (self.winner, self.can_stop) = (None, false);
            self.warn_of(
                unseen.iter().map(String::as_str),
                "has not been learnt from yet",
            );
        }
        self
    }
}
