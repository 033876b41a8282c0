//! The terms that there are, and those that one side of a model has.

mod codes;
mod joint;
mod number;
mod pair;
mod vector;

use std::sync::{LazyLock, PoisonError, RwLock};

pub use codes::Codes;
pub use joint::{Joint, Kernel, Rules, Shape};
pub use number::{NumberFrame, Numbers};
pub use pair::Pairs;
pub use vector::Vectors;

use super::term::find;
use super::{Data, Family, Fitting, Residuals, Scales, Term, TermId, Vocabulary};
use crate::error::{Result, ensure};
use crate::lanes::Entry;
use crate::stored::{form, invalid};

/// A blank of every term, in the order in which they are fitted.
static REGISTERED: LazyLock<RwLock<Terms>> = LazyLock::new(|| {
    RwLock::new(Terms(vec![
        Box::new(Numbers::default()),
        Box::new(Vectors::default()),
        Box::new(Codes::default()),
        Box::new(Pairs::default()),
        Box::new(Joint::<Kernel>::default()),
        Box::new(Joint::<Rules>::default()),
    ]))
});

fn blanks() -> Vec<Box<dyn Term>> {
    REGISTERED
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .clone()
        .0
}

/// Offers one more term to every model of this process, as a test or an experiment needs.
pub fn register(blank: impl Term) {
    let mut all = REGISTERED.write().unwrap_or_else(PoisonError::into_inner);
    all.0.push(Box::new(blank));
}

/// The term that has this [number](TermId::number), if its family is known.
pub fn term_of_number(number: u32) -> Option<TermId> {
    let all = REGISTERED.read().unwrap_or_else(PoisonError::into_inner);
    let framed = all.0.iter().flat_map(|term| term.families()).copied();
    let mut families = Family::UNFRAMED.into_iter().chain(framed);
    let family = families.find(|family| u32::from(family.number) == number & 15)?;
    Some(TermId::new(number >> 4, family))
}

/// The terms that have columns on one side.
#[derive(Debug, Default)]
pub struct Terms(Vec<Box<dyn Term>>);

impl Clone for Terms {
    fn clone(&self) -> Self {
        Self(self.0.iter().map(|term| term.boxed()).collect())
    }
}

impl Terms {
    pub fn get<T: Term>(&self) -> Option<&T> {
        find(&self.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Term> {
        self.0.iter().map(|term| &**term)
    }

    /// Appends all the columns of a record, the constant first.
    #[inline(always)]
    pub fn encode(&self, record: &[u32], vocabulary: &Vocabulary, cells: &mut Vec<Entry>) {
        cells.push(Entry::new(0, 1.0));
        vocabulary.encode_values(record, cells);
        for term in &self.0 {
            term.encode(record, vocabulary, cells);
        }
    }

    /// Appends the columns of a record of nothing but matches.
    #[inline(always)]
    pub(crate) fn encode_matches(
        &self,
        record: &[u32],
        vocabulary: &Vocabulary,
        cells: &mut Vec<Entry>,
    ) {
        vocabulary.encode_values(record, cells);
        for term in &self.0 {
            term.encode_matches(record, cells);
        }
    }

    /// Has every registered term [fit](Term::fit) itself.
    pub fn fit(
        &mut self,
        vocabulary: &mut Vocabulary,
        scales: &mut Scales,
        data: &dyn Data,
    ) -> bool {
        self.change(vocabulary, scales, data, |term, fitting| term.fit(fitting))
    }

    /// Has every registered term [propose](Term::propose) columns.
    pub fn propose(
        &mut self,
        vocabulary: &mut Vocabulary,
        scales: &mut Scales,
        data: &dyn Data,
        residuals: &mut dyn Residuals,
    ) -> bool {
        let mut has_entered = false;
        self.change(vocabulary, scales, data, |term, fitting| {
            let is_new = !(has_entered && term.waits()) && term.propose(fitting, residuals);
            has_entered |= is_new;
            is_new
        })
    }

    /// Runs `step` on each registered term, and keeps those that then have columns. Returns whether
    /// any step returned true.
    fn change(
        &mut self,
        vocabulary: &mut Vocabulary,
        scales: &mut Scales,
        data: &dyn Data,
        mut step: impl FnMut(&mut dyn Term, &mut Fitting) -> bool,
    ) -> bool {
        let (mut held, mut is_changed) = (std::mem::take(&mut self.0), false);
        for blank in blanks() {
            let place = held.iter().position(|term| term.name() == blank.name());
            let mut term = place.map_or(blank, |at| held.swap_remove(at));
            is_changed |= step(
                &mut *term,
                &mut Fitting {
                    vocabulary,
                    scales,
                    data,
                    earlier: &self.0,
                },
            );
            if !term.columns().is_empty() {
                self.0.push(term);
            }
        }
        is_changed
    }

    pub fn store(&self) -> Vec<form::Term> {
        let store = |term: &dyn Term| form::Term {
            name: term.name().into(),
            bytes: term.store(),
        };
        self.iter().map(store).collect()
    }

    /// The same, for a client.
    pub(crate) fn store_concealed(&self) -> Vec<form::Term> {
        let mut concealed = self.clone();
        concealed.0.iter_mut().for_each(|term| term.conceal());
        concealed.store()
    }

    pub fn restore(stored: &[form::Term], vocabulary: &Vocabulary) -> Result<Self> {
        let (mut blanks, mut terms) = (blanks(), Vec::new());
        for form::Term { name, bytes } in stored {
            let place = blanks.iter().position(|blank| blank.name() == name);
            let unknown = || {
                invalid(format!(
                    "it has a term {name:?}, which this pgts does not know"
                ))
            };
            let mut term = blanks.remove(place.ok_or_else(unknown)?);
            term.restore(bytes, vocabulary)?;
            let exists = |&column: &u32| (1..vocabulary.columns.len()).contains(&(column as usize));
            ensure!(
                term.columns().iter().all(exists),
                Invalid,
                "its terms and columns disagree"
            );
            terms.push(term);
        }
        Ok(Self(terms))
    }
}
