//! The policies that can be evaluated, and what each would do with an event.

use std::fmt;

use pgts::serving::Snapshot;
use pgts::{Bandit, Layout, Request};
use pgts_data::logs::{Event, Log, Progress};
use pgts_data::text::{quoted, quoted_whole};

use crate::{Error, Result};

/// The policy to evaluate. It does not learn from the log.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Target<'a> {
    /// Any arm on offer, with equal probability.
    Uniform,
    /// A bandit as it stands, with its exploration and its floor.
    Model(&'a Bandit),
    /// The policy that made the log.
    Logged,
    /// This arm. Where it is not on offer, whatever the log did.
    Always(&'a str),
    /// A column of [`Choices`](Self::Choices) if every cell names an arm on offer, and otherwise
    /// of [`Probabilities`](Self::Probabilities).
    Column(&'a str),
    /// A column that holds the arm that a rule would have chosen.
    Choices(&'a str),
    /// A column that holds a rule's probability of the arm that was shown.
    Probabilities(&'a str),
}

impl<'a> Target<'a> {
    /// Whether it says what goes in a ranking's later slots.
    pub(super) fn ranks(self) -> bool {
        matches!(self, Self::Uniform | Self::Model(_) | Self::Logged)
    }

    pub(super) fn column(self) -> Option<&'a str> {
        match self {
            Self::Column(name) | Self::Choices(name) | Self::Probabilities(name) => Some(name),
            _ => None,
        }
    }
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform => f.write_str("a uniform choice"),
            Self::Model(_) => f.write_str("the model"),
            Self::Logged => f.write_str("the log's own policy"),
            Self::Always(arm) => write!(f, "always {}", quoted_whole(arm)),
            Self::Column(name) | Self::Choices(name) | Self::Probabilities(name) => {
                write!(f, "the rule in {}", quoted_whole(name))
            }
        }
    }
}

/// A target made ready for one log.
pub(super) enum Policy<'a> {
    Uniform,
    Model(Snapshot),
    Logged,
    Always(&'a str),
    /// A column's name, and its place among those kept.
    Choices(&'a str, usize),
    Probabilities(&'a str, usize),
}

/// What a policy would do with one event.
pub(super) enum Action {
    /// Every arm's probability, in each slot that the policy speaks for, and then the probability of
    /// what each slot showed, given the slots above.
    Slots(Vec<Vec<f64>>, Vec<f64>),
    /// Only that of the shown arm, in the first slot.
    Shown(f64),
    AsLogged,
}

impl Action {
    /// The policy's probability of what a slot showed, over the log's.
    pub(super) fn ratio(&self, event: &Event, slot: usize) -> Option<f64> {
        let shown = event.slots().nth(slot)?;
        match self {
            Self::Slots(slots, _) => Some(slots.get(slot)?[shown.arm] / shown.propensity?),
            Self::Shown(probability) if slot == 0 => Some(probability / shown.propensity?),
            Self::Shown(_) => None,
            Self::AsLogged => Some(1.0),
        }
    }

    /// The same for the whole page down to a slot, which lets its reward depend on what is above it.
    pub(super) fn chained_ratio(&self, event: &Event, slot: usize) -> Option<f64> {
        let mut ratio = self.ratio(event, 0)?;
        for (at, shown) in (1..=slot).zip(&event.later) {
            match self {
                Self::Slots(_, conditionals) => {
                    let step = conditionals.get(at)? / shown.conditional?;
                    ratio = if ratio == 0.0 { 0.0 } else { ratio * step };
                }
                Self::Shown(_) => return None,
                Self::AsLogged => {}
            }
        }
        Some(ratio)
    }

    /// Every arm's probability in the first slot, or none.
    pub(super) fn probabilities(&self) -> &[f64] {
        match self {
            Self::Slots(slots, _) => &slots[0],
            _ => &[],
        }
    }
}

impl<'a> Policy<'a> {
    pub(super) fn new(target: Target<'a>, log: &Log, progress: Progress<'_>) -> Result<Self> {
        let place = |name: &str| {
            let found = log.options().keep.iter().position(|kept| kept == name);
            found.ok_or_else(|| {
                let name = quoted(name);
                Error::Setting(format!(
                    "column {name} was not read; call `Evaluation::prepare` before opening the log"
                ))
            })
        };
        Ok(match target {
            Target::Uniform => Self::Uniform,
            Target::Model(model) => Self::Model(Snapshot::of(model)),
            Target::Logged => Self::Logged,
            Target::Always(arm) => Self::Always(arm),
            Target::Column(name) if holds_probabilities(log, place(name)?, progress)? => {
                Self::Probabilities(name, place(name)?)
            }
            Target::Column(name) | Target::Choices(name) => Self::Choices(name, place(name)?),
            Target::Probabilities(name) => Self::Probabilities(name, place(name)?),
        })
    }

    pub(super) fn act(&self, event: &Event) -> Result<Action, String> {
        let slots = 1 + event.later.len();
        let cell = |name: &str, at: usize| {
            let cell = event.kept.get(at).and_then(Option::as_deref);
            cell.ok_or_else(|| {
                format!(
                    "column {} is empty, and the rule needs it for every event",
                    quoted(name)
                )
            })
        };
        let refuse = |name, cell, wanted| {
            format!(
                "column {} holds {}, which is not {wanted}",
                quoted(name),
                quoted(cell)
            )
        };
        Ok(match *self {
            Self::Uniform if event.layout.is_some() => Action::Shown(event.uniform()),
            Self::Uniform => Action::Slots(
                vec![vec![event.uniform(); event.arms.len()]; slots],
                (0..slots)
                    .map(|above| 1.0 / event.arms.len().saturating_sub(above).max(1) as f64)
                    .collect(),
            ),
            Self::Model(ref model) => of_model(model, event).map_err(|cause| cause.to_string())?,
            Self::Logged => Action::AsLogged,
            Self::Always(arm) => certain(event, arm).unwrap_or(Action::AsLogged),
            Self::Choices(name, at) => {
                let cell = cell(name, at)?;
                certain(event, cell).ok_or_else(|| refuse(name, cell, "an arm on offer"))?
            }
            Self::Probabilities(name, at) => {
                let cell = cell(name, at)?;
                Action::Shown(probability(cell).ok_or_else(|| refuse(name, cell, "a probability"))?)
            }
        })
    }
}

fn places(layout: &Layout, page: &str) -> Option<Vec<usize>> {
    layout.places(pgts::page::options(page)?).ok()
}

/// Showing this arm or page for sure, if it is on offer.
fn certain(event: &Event, id: &str) -> Option<Action> {
    if let Some(layout) = &event.layout {
        let page = Some(places(layout, id)?);
        return Some(Action::Shown(f64::from(
            page == places(layout, event.arm().id()),
        )));
    }
    let chances: Vec<_> = event
        .arms
        .iter()
        .map(|arm| f64::from(arm.id() == id))
        .collect();
    chances
        .contains(&1.0)
        .then(|| Action::Slots(vec![chances], Vec::new()))
}

fn of_model(model: &Snapshot, event: &Event) -> Result<Action, pgts::Error> {
    if let Some(layout) = &event.layout {
        let request = Request::from(layout).context(event.context.clone());
        let page = places(layout, event.arm().id()).unwrap_or_default();
        return model.page_probability(&request, &page).map(Action::Shown);
    }
    let served: Vec<_> = event.slots().map(|slot| slot.arm).collect();
    let request = event
        .distinct
        .iter()
        .cloned()
        .fold(event.request().top(served.len()), Request::distinct);
    let ranking = model.probabilities_of(&request, &served)?;
    Ok(Action::Slots(ranking.chances, ranking.conditionals))
}

fn probability(cell: &str) -> Option<f64> {
    cell.parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value))
}

/// Whether every cell could be a probability, and some cell cannot be an arm.
fn holds_probabilities(log: &Log, at: usize, progress: Progress<'_>) -> Result<bool> {
    let (mut are_probabilities, mut are_arms) = (true, true);
    log.each(progress, |event, _| {
        if let Some(Some(cell)) = event.kept.get(at) {
            are_probabilities &= probability(cell).is_some();
            // `1.0` among the arms 0 and 1 is a choice that is misspelt, and must be refused as one.
            let number = cell.parse::<f64>().map(|number| number.to_string());
            are_arms &= log.survey.arms.contains_key(&**cell)
                || number.is_ok_and(|id| log.survey.arms.contains_key(&*id));
        }
        Ok(())
    })?;
    Ok(are_probabilities && !are_arms)
}
