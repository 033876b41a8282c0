//! The requests that prices are set on.

use std::sync::Arc;

use pgts_decide::tuning::TUNING;

use crate::decide::{Pool, Request};
use crate::learn::Observation;
use crate::learn::learner::Learner;
use crate::model::{Family, Vocabulary};
use crate::schema::{Arm, Factor, Features, Layout};

/// The most arms that are taken to be on offer where an event does not say which were.
const USUAL_ARMS: usize = 64;

/// A layout is priced on this many requests, each with a list of this many pages. Every list takes
/// several searches.
const LAYOUT_CASES: usize = 32;
const LISTED_PAGES: usize = 40;

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub context: Features,
    /// Without one, the arms that were shown last are taken to be on offer.
    pub offer: Option<Arc<[Arm]>>,
    pub weight: f64,
}

/// An event's arm as the only one that it could have had.
pub(super) fn alone(event: &Observation) -> Arc<[Arm]> {
    [Arm::new(event.arm.id.clone())
        .with_features(event.arm.features.clone())
        .with_min_share(1.0)]
    .into()
}

impl Case {
    /// A held-out visitor gets the same arm at any price, and its cost counts all the same.
    pub(super) fn of(event: &Observation, weight: f64) -> Self {
        Self {
            context: event.context.clone(),
            offer: if event.is_held_out {
                Some(alone(event))
            } else {
                event.offer.clone()
            },
            weight,
        }
    }

    /// How many cases like this one are worth keeping.
    pub(super) fn room(&self) -> usize {
        let arms = self.offer.as_ref().map_or(1, |offer| offer.len().max(1));
        (TUNING.limits.case_arms / arms).clamp(8, TUNING.limits.cases)
    }

    /// The page that it was shown, if that was chosen from a layout.
    fn page(&self) -> Option<&Arm> {
        match self.offer.as_deref()? {
            [page] if page.is_page() && page.min_share().is_none() => Some(page),
            _ => None,
        }
    }

    pub(super) fn request(&self, usual: &Arc<[Arm]>) -> Request {
        let arms = self.offer.as_ref().unwrap_or(usual).clone();
        Request::new(arms).context(self.context.clone()).tolerant()
    }
}

/// The arms that were shown last.
fn usual_arms(learner: &Learner) -> Arc<[Arm]> {
    let mut histories: Vec<_> = learner.chance.rows.arms.values().collect();
    histories.sort_by(|a, b| b.last_seen.events.total_cmp(&a.last_seen.events));
    let arms = histories.iter().take(USUAL_ARMS);
    arms.map(|history| history.arm()).collect()
}

/// The layout that some pages are of. It also has the options that only earlier pages had, since a
/// new limit may call for one that has long been beaten.
fn layout_of<'a>(pages: impl Iterator<Item = &'a Arm>, known: &Vocabulary) -> Option<Layout> {
    let recent = Layout::spanning(pages.map(Arm::features)).ok()?;
    let widened = |factor: &Factor| {
        let categories = known
            .columns
            .iter()
            .filter(|column| column.term.family() == Family::CATEGORY);
        let ids = categories.filter_map(|column| {
            let feature = known.feature(column.term.feature())?;
            column
                .label
                .clone()
                .filter(|_| *feature.name == *factor.name())
        });
        let earlier = ids.filter(|id| factor.options().iter().all(|option| option.id() != &**id));
        let options = factor
            .options()
            .iter()
            .cloned()
            .chain(earlier.map(Arm::new));
        (factor.name().to_owned(), Vec::from_iter(options))
    };
    Some(Layout::new(recent.factors().iter().map(widened)).unwrap_or(recent))
}

/// The first of some cases as requests with lists of arms, each with its weight.
pub(super) fn requests(
    mut cases: Vec<&Case>,
    learner: &Learner,
    pool: &Pool,
) -> Vec<(Request, f64)> {
    let has_choice = |case: &&Case| {
        case.page().is_some() || case.offer.as_ref().is_some_and(|offer| offer.len() > 1)
    };
    if cases.iter().any(has_choice) {
        cases.retain(|case| case.offer.is_some());
    }
    let usual = match cases.iter().any(|case| case.offer.is_none()) {
        true => usual_arms(learner),
        false => [].into(),
    };
    let layout = layout_of(
        cases.iter().filter_map(|case| case.page()),
        &learner.chance.design.vocabularies.arms,
    );
    let room = |case: &Case| {
        if layout.is_some() {
            LAYOUT_CASES
        } else {
            case.room()
        }
    };
    let request = |case: &Case| match layout.as_ref().filter(|_| case.page().is_some()) {
        Some(layout) => pool
            .listing(
                &Request::from(layout)
                    .context(case.context.clone())
                    .tolerant(),
                LISTED_PAGES,
            )
            .ok(),
        None => Some(case.request(&usual)),
    };
    let cases = cases
        .iter()
        .enumerate()
        .take_while(|(at, case)| *at < room(case));
    cases
        .filter_map(|(_, case)| Some((request(case)?, case.weight)))
        .collect()
}
