//! What a test is read from, and the pieces in which that travels apart from its learner.

use std::collections::BTreeSet;

use prost::Message;

use crate::decide::{Pool, Request, Role};
use crate::error::Result;
use crate::format::{Stored, accounts_from_bytes, accounts_to_bytes, invalid, v3};
use crate::learn::{Learner, Learners, Reservoir};
use crate::model::Ordered;
use crate::schema::{Features, key};
use crate::scorebook::Account;

/// The key of the piece that holds the sample of contexts. The others have their arms' keys.
const VISITORS: u64 = 0;

/// A mean over this many contexts has about 3% of their standard deviation as its error.
const CONTEXTS: usize = 1024;

/// The sample is sent again whenever the logarithm of the events has grown by this.
const GROWTH: f64 = 1.0 / 16.0;

/// What a bandit's learners know of a request's arms, beside their pool.
#[derive(Debug)]
pub struct Evidence {
    /// By the key of a model's role, and then in the order of the request's arms.
    accounts: Ordered<Vec<Account>>,
    /// For a model that has none.
    blank: Vec<Account>,
    /// A sample of the contexts that were learnt from.
    pub(super) visitors: Vec<Features>,
}

/// Which pieces of evidence a holder has.
#[derive(Clone, Debug)]
pub struct EvidenceMark {
    /// For each model, the key of its role and its count of changes.
    changes: Vec<(u64, u64)>,
    visitors: i64,
}

/// What brings a holder of evidence up to date.
#[derive(Debug)]
pub struct EvidenceUpdate {
    /// Whether the holder must first drop what it has.
    pub is_whole: bool,
    /// Each replaces the piece that has its key.
    pub pieces: Vec<(u64, Vec<u8>)>,
    /// What the holder then has.
    pub mark: EvidenceMark,
}

fn role_key(role: &Role) -> u64 {
    key(&role.metric) ^ u64::from(role.is_loss)
}

fn by_role<'a>(learners: &'a Learners, pool: &Pool) -> Vec<(u64, &'a Learner)> {
    let roles = pool.models().map(|model| role_key(&model.role));
    roles.zip(learners.all()).collect()
}

/// Real contexts, each in proportion to its trials. The reservoir is small while the rows are whole,
/// so the rows give them if the model is likely to be read for these `accounts`.
fn contexts<'a>(
    learner: &Learner,
    mut accounts: impl Iterator<Item = &'a Account>,
) -> Vec<Features> {
    let (rows, vocabulary) = (
        &learner.chance.rows,
        &learner.chance.design.vocabularies.context,
    );
    let is_wanted = vocabulary.listed().next().is_some() && accounts.any(|of| of.modelled > 0.0);
    let of_rows = || {
        let sample = rows.sample(CONTEXTS);
        // A row that was drawn by chance must not pass for several.
        let size = if sample.len() < rows.count() {
            sample.len()
        } else {
            CONTEXTS
        };
        let step = sample.iter().map(|one| one.weight).sum::<f64>() / size as f64;
        let (mut contexts, mut passed) = (Vec::new(), 0.0);
        for one in &sample {
            passed += one.weight;
            let due = ((passed / step).round() as usize).clamp(contexts.len(), size);
            contexts.resize(due, one.row.features(vocabulary)?);
        }
        Some(contexts).filter(|contexts| !contexts.is_empty())
    };
    let found = (is_wanted && !rows.is_folded()).then(of_rows).flatten();
    found.unwrap_or_else(|| learner.reservoir.contexts.clone())
}

impl Evidence {
    pub(crate) fn of(learners: &Learners, pool: &Pool, request: &Request) -> Self {
        let accounts = |(role, learner): (u64, &Learner)| {
            let found = (request.arms().iter()).map(|arm| learner.scorebook.accounts.get(&arm.key));
            (
                role,
                found.map(|of| of.cloned().unwrap_or_default()).collect(),
            )
        };
        let wanted =
            (request.arms().iter()).filter_map(|arm| learners.scorebook.accounts.get(&arm.key));
        Self {
            accounts: by_role(learners, pool).into_iter().map(accounts).collect(),
            blank: vec![Account::default(); request.arms().len()],
            visitors: contexts(
                learners,
                wanted.filter(|_| request.context_features().is_empty()),
            ),
        }
    }

    pub(super) fn accounts(&self, role: &Role) -> &[Account] {
        self.accounts.get(&role_key(role)).unwrap_or(&self.blank)
    }

    /// The keys of the pieces that a request needs. Some may not exist.
    pub fn keys(request: &Request) -> impl Iterator<Item = u64> {
        (request.arms().iter().map(|arm| arm.key)).chain([VISITORS])
    }

    /// Reads those pieces.
    pub fn assemble(request: &Request, pieces: &[(u64, Vec<u8>)]) -> Result<Self> {
        let piece = |key: u64| {
            let found = pieces.iter().find(|piece| piece.0 == key);
            found.map_or(&[][..], |piece| &piece.1)
        };
        let blank = vec![Account::default(); request.arms().len()];
        let mut accounts = Ordered::default();
        for (at, arm) in request.arms().iter().enumerate() {
            for (role, account) in accounts_from_bytes(piece(arm.key))? {
                accounts.entry(role).or_insert_with(|| blank.clone())[at] = account;
            }
        }
        let visitors = v3::Reservoir::decode(piece(VISITORS)).map_err(invalid)?;
        Ok(Self {
            accounts,
            blank,
            visitors: Reservoir::restore(visitors)?.contexts,
        })
    }
}

impl EvidenceUpdate {
    pub(crate) fn of(learners: &Learners, pool: &Pool, held: Option<&EvidenceMark>) -> Self {
        let (models, reservoir) = (by_role(learners, pool), &learners.reservoir);
        let mark = EvidenceMark {
            changes: (models
                .iter()
                .map(|(role, of)| (*role, of.scorebook.changes)))
            .collect(),
            visitors: ((reservoir.offered as f64).ln_1p() / GROWTH) as i64,
        };
        let held = held.filter(|held| {
            let is_recent = |((role, learner), held): (&(u64, &Learner), &(u64, u64))| {
                let book = &learner.scorebook;
                *role == held.0 && (book.renewed..=book.changes).contains(&held.1)
            };
            held.changes.len() == models.len() && models.iter().zip(&held.changes).all(is_recent)
        });
        let mut changed = BTreeSet::new();
        for (at, (_, learner)) in models.iter().enumerate() {
            let is_new = |of: &Account| held.is_none_or(|held| of.changed > held.changes[at].1);
            let accounts = learner.scorebook.accounts.iter();
            changed.extend(accounts.filter(|(_, of)| is_new(of)).map(|(&arm, _)| arm));
        }
        let piece = |arm: u64| {
            let found = (models.iter())
                .filter_map(|(role, of)| Some((*role, of.scorebook.accounts.get(&arm)?)));
            (arm, accounts_to_bytes(found))
        };
        let mut pieces: Vec<_> = changed.into_iter().map(piece).collect();
        if held.is_none_or(|held| held.visitors != mark.visitors) {
            let sample = Reservoir {
                contexts: contexts(learners, learners.scorebook.accounts.values()),
                ..Reservoir::default()
            };
            pieces.push((VISITORS, sample.store().encode_to_vec()));
        }
        Self {
            is_whole: held.is_none(),
            pieces,
            mark,
        }
    }
}
