//! Notes on requests, gathered in memory and stored each second: the sets of arms that are offered
//! together, and the features that the model does not know, misses or finds odd. A crash loses a
//! second of them.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use parking_lot::Mutex;
use pgts::serving::SkewCounts;
use pgts::{Arm, Features, Layout, Request};
use pgts_wire::Factors;
use unicode_normalization::UnicodeNormalization;

use crate::database::{Connection, Database, to_json};
use crate::error::Result;
use crate::store::bandits;
use crate::store::sightings::{self, Skew, Test};
use crate::{crypto, limits};

/// Sets of one bandit between two flushes. A recommender may never offer the same one twice.
const SETS: usize = 1000;

/// Past this, a set's arms are stored without their features.
const SET_BYTES: usize = 16 << 10;

#[derive(Default)]
struct Notes {
    sets: HashMap<u64, (Request, i64)>,
    skew: SkewCounts,
    /// How many ids were left out of requests, because the catalog lacked them.
    skipped: i64,
}

#[derive(Default)]
pub struct Sightings {
    notes: Mutex<HashMap<i64, Notes>>,
    /// Held through a flush, so that whoever waits for one finds its notes stored.
    flushing: Mutex<()>,
    /// Every bandit's stored skew, so that the metrics need not wait for the database.
    skew: Mutex<Vec<(i64, Skew)>>,
}

impl Sightings {
    pub fn offered(&self, bandit: i64, request: &Request, decisions: i64) {
        let count: usize = choices(request).map(|(_, arms)| arms.len()).sum();
        let most = match request.layout() {
            Some(_) => limits::TEST_OPTIONS,
            None => limits::TEST_ARMS,
        };
        if !(2..=most).contains(&count) {
            return;
        }
        let key = choices(request)
            .flat_map(|(factor, arms)| arms.iter().map(move |arm| (factor, arm.id())))
            .map(|choice| FixedState::default().hash_one(choice))
            .fold(0, u64::wrapping_add);
        let mut notes = self.notes.lock();
        let sets = &mut notes.entry(bandit).or_default().sets;
        if sets.len() < SETS || sets.contains_key(&key) {
            let without_context = || (request.clone().context(Features::new()), 0);
            sets.entry(key).or_insert_with(without_context).1 += decisions;
        }
    }

    pub fn skewed(&self, bandit: i64, found: pgts::serving::Skew) {
        if !found.is_empty() {
            self.notes.lock().entry(bandit).or_default().skew.add(found);
        }
    }

    pub fn skipped(&self, bandit: i64, ids: &[String]) {
        if !ids.is_empty() {
            self.notes.lock().entry(bandit).or_default().skipped += ids.len() as i64;
        }
    }

    pub fn has_new_skew(&self) -> bool {
        self.flushing.is_locked()
            || self
                .notes
                .lock()
                .values()
                .any(|notes| notes.skipped > 0 || notes.skew.iter().next().is_some())
    }

    pub fn flush(&self, database: &Database) -> Result<()> {
        let _turn = self.flushing.lock();
        let all = std::mem::take(&mut *self.notes.lock());
        for (bandit, notes) in all {
            let now = database.read(|db| db.now())?;
            let tests: Vec<_> = notes
                .sets
                .values()
                .map(|(request, decisions)| test(request, *decisions, now))
                .collect();
            let skew: Vec<_> = notes
                .skew
                .iter()
                .map(|(kind, name, count)| (kind, to_json(&name), count as i64))
                .collect();
            database.write(|db: &mut Connection| {
                if bandits::lock(db, bandit)?.is_none() {
                    return Ok(());
                }
                sightings::add_skipped(db, bandit, notes.skipped)?;
                sightings::add_tests(db, bandit, &tests)?;
                sightings::add_skew(db, bandit, now, &skew)
            })?;
        }
        let skew = database.read(sightings::skew)?;
        *self.skew.lock() = skew;
        Ok(())
    }

    /// The commonest first.
    pub fn skew(&self, bandit: i64) -> Vec<Skew> {
        let all = self.skew.lock();
        all.iter()
            .filter(|(id, _)| *id == bandit)
            .map(|(_, skew)| skew.clone())
            .take(limits::SKEWED_NAMES)
            .collect()
    }
}

/// What a search and the ids that it is looked for in are both turned into: lower case, with no
/// accents, and with the letters that people type in place of those that their keyboard lacks.
pub fn searchable(text: &str) -> String {
    let is_accent = |letter: &char| ('\u{300}'..='\u{36f}').contains(letter);
    let bare = text.nfkd().filter(|letter| !is_accent(letter)).nfc();
    let mut plain = String::with_capacity(text.len());
    for letter in bare.flat_map(char::to_lowercase) {
        match letter {
            'ß' => plain.push_str("ss"),
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'ø' => plain.push('o'),
            'ł' => plain.push('l'),
            'đ' => plain.push('d'),
            'ı' => plain.push('i'),
            'ς' => plain.push('σ'),
            '‘' | '’' => plain.push('\''),
            '“' | '”' => plain.push('"'),
            _ if letter.is_control() => plain.push(' '),
            _ => plain.push(letter),
        }
    }
    plain
}

/// Each factor of a layout with its options, or else the arms under no name.
fn choices(request: &Request) -> impl Iterator<Item = (&str, &[Arm])> {
    let factors = request.layout().into_iter().flat_map(Layout::factors);
    let listed = request.layout().is_none().then(|| ("", request.arms()));
    (factors.map(|factor| (factor.name(), factor.options()))).chain(listed)
}

/// Its `arms` are the JSON of a list of arms, or of a layout's object of factors.
fn test(request: &Request, decisions: i64, now: i64) -> Test {
    let mut ids = BTreeMap::<_, Vec<_>>::new();
    for (factor, arms) in choices(request) {
        let of_factor = ids.entry(factor).or_default();
        of_factor.extend(arms.iter().map(Arm::id));
        of_factor.sort_unstable();
    }
    let (whole, bare) = match request.layout() {
        Some(layout) => (to_json(&Factors::of(layout)), to_json(&ids)),
        None => (to_json(&request.arms()), to_json(&ids[""])),
    };
    let factors = ids.keys().filter(|factor| !factor.is_empty());
    let words = factors.chain(ids.values().flatten());
    Test {
        id: crypto::number(&bare),
        earliest: now,
        latest: now,
        decisions,
        words: Vec::from_iter(words.map(|word| searchable(word))).join("\n"),
        arms: if whole.len() <= SET_BYTES {
            whole
        } else {
            bare
        },
    }
}
