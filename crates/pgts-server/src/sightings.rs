//! Notes on requests, gathered in memory and stored each second: the sets of arms that are offered
//! together, and the features that the model does not know, misses or finds odd. A crash loses a
//! second of them.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use parking_lot::Mutex;
use pgts::serving::SkewCounts;
use pgts::{Arm, Features, Request};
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
        if !(2..=limits::TEST_ARMS).contains(&request.arms().len()) {
            return;
        }
        let key = request
            .arms()
            .iter()
            .map(|arm| FixedState::default().hash_one(arm.id()))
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
                .map(|(request, decisions)| test(request.arms(), *decisions, now))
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

fn test(arms: &[Arm], decisions: i64, now: i64) -> Test {
    let mut ids: Vec<_> = arms.iter().map(Arm::id).collect();
    ids.sort_unstable();
    let (whole, bare) = (to_json(&arms), to_json(&ids));
    Test {
        id: crypto::number(&bare),
        earliest: now,
        latest: now,
        decisions,
        words: ids
            .iter()
            .map(|id| searchable(id))
            .collect::<Vec<_>>()
            .join("\n"),
        arms: if whole.len() <= SET_BYTES {
            whole
        } else {
            bare
        },
    }
}
