//! The distinct things that were shown: an arm in a context and a slot. Each is kept once.

use foldhash::HashMap;

use crate::learn::Observation;
use crate::schema::{Entry, Features, Value, key, pair};

/// What an allocation, or a place in a table, is taken to cost beyond its contents.
const OVERHEAD: usize = 32;

/// An arm, a context and a slot, kept once for all the waiting decisions that have them.
#[derive(Debug)]
struct Interned {
    /// Its counts and time mean nothing.
    shown: Observation,
    key: u64,
    users: u32,
}

#[derive(Debug, Default)]
pub(super) struct Rows {
    rows: Vec<Option<Interned>>,
    vacant: Vec<u32>,
    by_key: HashMap<u64, u32>,
    /// The memory that the rows hold, counting shared text for each of them.
    pub bytes: usize,
}

impl Rows {
    /// Finds or adds a row, and holds it until it is released.
    pub fn hold(&mut self, shown: &Observation) -> u32 {
        let key = row_key(shown);
        let at = *self.by_key.entry(key).or_insert_with(|| {
            let at = self.vacant.pop().unwrap_or_else(|| {
                self.rows.push(None);
                self.rows.len() as u32 - 1
            });
            self.bytes += row_bytes(shown);
            self.rows[at as usize] = Some(Interned {
                shown: shown.clone(),
                key,
                users: 0,
            });
            at
        });
        self.row_mut(at).users += 1;
        at
    }

    pub fn release(&mut self, at: u32) {
        self.row_mut(at).users -= 1;
        if let Some(row) = self.rows[at as usize].take_if(|row| row.users == 0) {
            self.by_key.remove(&row.key);
            self.bytes -= row_bytes(&row.shown);
            self.vacant.push(at);
        }
    }

    #[inline]
    pub fn get(&self, at: u32) -> &Observation {
        &self.rows[at as usize].as_ref().expect("it is held").shown
    }

    fn row_mut(&mut self, at: u32) -> &mut Interned {
        self.rows[at as usize].as_mut().expect("it is held")
    }

    /// One more than the highest number that a row can have.
    pub fn capacity(&self) -> usize {
        self.rows.len()
    }
}

/// Equal for rows that teach the same coefficients.
pub(super) fn row_key(shown: &Observation) -> u64 {
    let arm = pair(shown.arm.key, features_key(&shown.arm.features));
    let how = pair(shown.slot as u64, shown.is_held_out.into());
    let how = shown.repeats.iter().map(|name| key(name)).fold(how, pair);
    pair(pair(arm, how), features_key(&shown.context))
}

fn features_key(features: &Features) -> u64 {
    let key = |entry: &Entry| match &entry.value {
        Value::Number(number) => pair(entry.name_key, number.to_bits()),
        Value::Vector(numbers) => numbers
            .iter()
            .map(|x| x.to_bits())
            .fold(!entry.name_key, pair),
        Value::List(_) => entry
            .item_keys
            .iter()
            .flat_map(|keys| keys.iter().copied())
            .fold(entry.name_key ^ 1, pair),
        _ => entry.value_key,
    };
    features
        .entries()
        .iter()
        .map(key)
        .fold(0, u64::wrapping_add)
}

fn row_bytes(shown: &Observation) -> usize {
    bare_bytes(shown) + features_bytes(&shown.arm.features)
}

/// The memory of a row without its arm's features, which a catalog may share among many.
pub(super) fn bare_bytes(shown: &Observation) -> usize {
    size_of::<Interned>() + 4 * OVERHEAD + shown.arm.id.len() + features_bytes(&shown.context)
}

/// About the memory that these features take.
pub fn features_bytes(features: &Features) -> usize {
    let bytes = |entry: &Entry| {
        let value = match &entry.value {
            Value::Category(text) => OVERHEAD + text.len(),
            Value::List(items) => items.iter().map(|item| 2 * OVERHEAD + item.len()).sum(),
            Value::Vector(numbers) => OVERHEAD + size_of_val(&**numbers),
            _ => 0,
        };
        size_of::<Entry>() + OVERHEAD + entry.name.len() + value
    };
    features.entries().iter().map(bytes).sum()
}
