//! Named values. Each is hashed and checked once, as it goes in.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::value::Reading;
use super::{Symbol, Value, check_text, key, limits, pair};
use crate::error::Result;

/// Up to this many features, a scan finds a name faster than a table does.
const SCANNED: usize = 32;

/// One feature, with the keys by which the model finds its coefficients.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: Arc<str>,
    /// Never an empty vector, which is held as an empty list.
    pub value: Value,
    pub name_key: u64,
    /// For a category or a boolean, the pair of the name's key and the text's. Otherwise `name_key`.
    pub value_key: u64,
    /// For a list, its items' own keys, sorted and without repeats.
    pub item_keys: Option<Arc<[u64]>>,
}

impl Entry {
    #[inline]
    fn plain(name: Symbol, value: Value) -> Self {
        Self {
            name: name.text,
            value,
            name_key: name.key,
            value_key: name.key,
            item_keys: None,
        }
    }

    #[inline]
    fn category(name: Symbol, value: Value, text_key: u64) -> Self {
        Self {
            value_key: pair(name.key, text_key),
            ..Self::plain(name, value)
        }
    }

    fn list(name: Symbol, items: Arc<[Arc<str>]>, mut keys: Vec<u64>) -> Self {
        keys.sort_unstable();
        keys.dedup();
        Self {
            item_keys: Some(keys.into()),
            ..Self::plain(name, Value::List(items))
        }
    }

    #[inline(always)]
    fn new(name: Symbol, value: Value) -> Self {
        match value {
            Value::Boolean(true) => Self::category(name, value, const { key("true") }),
            Value::Boolean(false) => Self::category(name, value, const { key("false") }),
            Value::Category(ref text) => {
                let text_key = key(text);
                Self::category(name, value, text_key)
            }
            Value::List(items) => {
                let keys = items.iter().map(|item| key(item)).collect();
                Self::list(name, items, keys)
            }
            // JSON cannot tell the two apart.
            Value::Vector(numbers) if numbers.is_empty() => {
                Self::list(name, Arc::new([]), Vec::new())
            }
            Value::Absent | Value::Number(_) | Value::Vector(_) => Self::plain(name, value),
        }
    }

    /// The keys of its value or its list's items, each paired with the name's. A number has none.
    #[inline]
    pub fn category_keys(&self) -> impl Iterator<Item = u64> {
        let items = self.item_keys.iter().flat_map(|keys| keys.iter());
        let is_single = matches!(self.value, Value::Category(_) | Value::Boolean(_));
        let single = is_single.then_some(self.value_key).into_iter();
        single.chain(items.map(|&item| pair(self.name_key, item)))
    }

    /// Whether the two are of one category, and have a value or an item in common.
    #[inline]
    pub fn shares_a_value(&self, other: &Self) -> bool {
        self.name_key == other.name_key
            && match (&self.item_keys, &other.item_keys) {
                (Some(ours), Some(theirs)) => {
                    ours.iter().any(|key| theirs.binary_search(key).is_ok())
                }
                _ => (self.category_keys())
                    .any(|ours| other.category_keys().any(|theirs| ours == theirs)),
            }
    }

    #[inline]
    fn is_sound(&self) -> bool {
        self.name.len() <= limits::TEXT_BYTES && self.value.is_sound()
    }
}

/// Makes [`Features`] from [`Symbol`]s, so that no text is copied or hashed again.
///
/// ```
/// # use pgts_decide as pgts;
/// use pgts::{FeaturesBuilder, Symbol};
///
/// let [age, device, ios] = ["age", "device", "ios"].map(Symbol::new);
/// let mut visitor = FeaturesBuilder::with_capacity(2);
/// visitor.set(&age, 31);
/// visitor.set_category(&device, &ios);
/// assert_eq!(visitor.build(), pgts::Features::new().with("age", 31).with("device", "ios"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct FeaturesBuilder {
    entries: Vec<Entry>,
    /// Each name's place, once there are too many to scan.
    positions: Option<Box<foldhash::HashMap<Arc<str>, usize>>>,
    /// A bit for each name, by its key. Most new names then need no search.
    names: u64,
    /// How many entries break the rules.
    faults: usize,
    is_tolerant: bool,
    /// The names of values that were left out of tolerant features.
    unreadable: Vec<Arc<str>>,
}

impl FeaturesBuilder {
    /// Has room for this many features.
    #[inline]
    pub fn with_capacity(count: usize) -> Self {
        Self {
            entries: Vec::with_capacity(count),
            ..Self::default()
        }
    }

    /// Sets a feature, in place of any other of that name.
    #[inline]
    pub fn set(&mut self, name: &Symbol, value: impl Into<Value>) {
        self.insert(Entry::new(name.clone(), value.into()));
    }

    /// Sets a feature to a category.
    #[inline]
    pub fn set_category(&mut self, name: &Symbol, category: &Symbol) {
        let value = Value::Category(category.text.clone());
        self.insert(Entry::category(name.clone(), value, category.key));
    }

    /// Sets a feature to a list of categories.
    pub fn set_list(&mut self, name: &Symbol, items: &[Symbol]) {
        let texts = items.iter().map(|item| item.text.clone()).collect();
        let keys = items.iter().map(|item| item.key).collect();
        self.insert(Entry::list(name.clone(), texts, keys));
    }

    /// The features, in the order in which they were first set.
    #[inline]
    pub fn build(self) -> Features {
        let is_empty = self.entries.is_empty() && self.unreadable.is_empty();
        Features((!is_empty).then(|| Arc::new(self)))
    }

    fn leave_out(&mut self, name: &str) {
        if self.unreadable.len() < limits::SKEWED_NAMES {
            let name = &name[..name.floor_char_boundary(limits::TEXT_BYTES)];
            self.unreadable.push(name.into());
        }
    }

    fn make_tolerant(&mut self) {
        self.is_tolerant = true;
        if self.faults > 0 {
            (self.positions, self.faults) = (None, 0);
            for entry in std::mem::take(&mut self.entries) {
                match entry.is_sound() {
                    true => self.insert(entry),
                    false => self.leave_out(&entry.name),
                }
            }
        }
    }

    #[inline]
    fn position(&self, name: &str, name_key: u64) -> Option<usize> {
        let is_it = |entry: &Entry| entry.name_key == name_key && *entry.name == *name;
        match &self.positions {
            Some(positions) => positions.get(name).copied(),
            None => self.entries.iter().position(is_it),
        }
    }

    #[inline(always)]
    fn insert(&mut self, entry: Entry) {
        self.faults += usize::from(!entry.is_sound());
        let bit = 1 << (entry.name_key % 64);
        let may_repeat = self.names & bit != 0;
        self.names |= bit;
        if may_repeat && let Some(at) = self.position(&entry.name, entry.name_key) {
            let old = std::mem::replace(&mut self.entries[at], entry);
            self.faults -= usize::from(!old.is_sound());
            return;
        }
        self.entries.push(entry);
        if self.entries.len() > SCANNED {
            self.list_positions();
        }
    }

    fn list_positions(&mut self) {
        let positions = self.positions.get_or_insert_default();
        let unlisted = self.entries.iter().enumerate().skip(positions.len());
        positions.extend(unlisted.map(|(at, entry)| (entry.name.clone(), at)));
    }
}

/// Named values that describe a context or an arm. Cloning is cheap.
///
/// ```
/// # use pgts_decide as pgts;
/// let visitor = pgts::Features::new().with("age", 31).with("interests", ["tech", "food"]);
/// assert_eq!(visitor.get("age"), Some(&pgts::Value::Number(31.0)));
/// ```
#[derive(Clone, Default)]
pub struct Features(
    /// Never empty: most arms have no features, and should not allocate.
    Option<Arc<FeaturesBuilder>>,
);

impl Features {
    /// No features.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a feature, in place of any other of that name.
    #[must_use]
    pub fn with(mut self, name: impl Into<Arc<str>>, value: impl Into<Value>) -> Self {
        let entry = Entry::new(Symbol::new(name), value.into());
        let inner = Arc::make_mut(self.0.get_or_insert_default());
        inner.insert(entry);
        if inner.is_tolerant {
            inner.make_tolerant();
        }
        self
    }

    /// The same features, for serving a page whatever they hold. No bandit then refuses them.
    ///
    /// A value that [`check`](Self::check) would refuse is left out. One that is not of its name's
    /// commonest type counts as absent. Both are reported as odd, by name. Features that are read
    /// from JSON are tolerant already, and there a nested or mixed value is left out too.
    #[must_use]
    pub fn tolerant(mut self) -> Self {
        if let Some(inner) = self.0.as_mut().filter(|inner| !inner.is_tolerant) {
            Arc::make_mut(inner).make_tolerant();
        }
        self
    }

    #[doc(hidden)]
    #[inline]
    pub fn is_tolerant(&self) -> bool {
        self.0.as_ref().is_none_or(|inner| inner.is_tolerant)
    }

    /// The names whose values were left out of tolerant features.
    #[doc(hidden)]
    #[inline]
    pub fn unreadable(&self) -> impl Iterator<Item = &str> {
        let names = self.0.as_ref().map_or(&[][..], |inner| &inner.unreadable);
        names.iter().map(|name| &**name)
    }

    /// The value of the feature of this name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.find(name, key(name))
    }

    /// The features in the order given.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        let entries = self.entries().iter();
        entries.map(|entry| (&*entry.name, &entry.value))
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Says what is wrong with these features, if anything: a number that is NaN or too large, or
    /// a text, list or vector that is past its [limit](crate::limits). It costs nothing if all is well.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.check_of("")
    }

    /// As [`check`](Self::check). `owner` follows the feature's name, as in " of the context".
    #[inline]
    pub(crate) fn check_of(&self, owner: impl fmt::Display) -> Result<()> {
        if self.is_sound() {
            return Ok(());
        }
        self.iter().try_for_each(|(name, value)| {
            check_text("a feature's name", name)?;
            value.check(format_args!("feature {name:?}{owner}"))
        })
    }

    #[inline]
    pub(super) fn is_sound(&self) -> bool {
        self.0.as_ref().is_none_or(|inner| inner.faults == 0)
    }

    #[inline]
    #[doc(hidden)]
    pub fn entries(&self) -> &[Entry] {
        self.0.as_ref().map_or(&[], |inner| &inner.entries)
    }

    /// All of the parts' features, of which the last of a name stays. It is tolerant if they are.
    pub(super) fn joined<'a>(parts: impl ExactSizeIterator<Item = &'a Self>) -> Self {
        let mut all = FeaturesBuilder::with_capacity(parts.len());
        all.is_tolerant = true;
        for part in parts {
            all.is_tolerant &= part.is_tolerant();
            part.entries()
                .iter()
                .for_each(|entry| all.insert(entry.clone()));
            part.unreadable().for_each(|name| all.leave_out(name));
        }
        all.build()
    }

    /// The same values, with `prefix` before each name.
    pub(super) fn prefixed(&self, prefix: &str) -> Self {
        let mut all = FeaturesBuilder::with_capacity(self.entries().len());
        all.is_tolerant = self.is_tolerant();
        for (name, value) in self.iter() {
            all.set(&Symbol::new(format!("{prefix}{name}")), value.clone());
        }
        (self.unreadable()).for_each(|name| all.leave_out(&format!("{prefix}{name}")));
        all.build()
    }

    fn find(&self, name: &str, name_key: u64) -> Option<&Value> {
        let inner = self.0.as_ref()?;
        Some(&inner.entries[inner.position(name, name_key)?].value)
    }
}

/// The order of the features does not matter.
impl PartialEq for Features {
    fn eq(&self, other: &Self) -> bool {
        let shared = |entry: &Entry| other.find(&entry.name, entry.name_key) == Some(&entry.value);
        self.entries().len() == other.entries().len() && self.entries().iter().all(shared)
    }
}

impl<N: Into<Arc<str>>, V: Into<Value>> FromIterator<(N, V)> for Features {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter();
        let mut builder = FeaturesBuilder::with_capacity(pairs.size_hint().0);
        pairs.for_each(|(name, value)| builder.insert(Entry::new(Symbol::new(name), value.into())));
        builder.build()
    }
}

impl fmt::Debug for Features {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Features {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        /// An empty object, so that whoever reads these features counts the name too.
        #[derive(Serialize)]
        struct Unreadable {}

        let count = self.entries().len() + self.unreadable().count();
        let mut map = serializer.serialize_map(Some(count))?;
        self.iter()
            .try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        self.unreadable()
            .try_for_each(|name| map.serialize_entry(name, &Unreadable {}))?;
        map.end()
    }
}

// Derived code would allocate each name twice.
impl<'de> Deserialize<'de> for Features {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FeaturesVisitor)
    }
}

struct FeaturesVisitor;

impl<'de> de::Visitor<'de> for FeaturesVisitor {
    type Value = Features;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map of features")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut pairs: A) -> Result<Features, A::Error> {
        // Transparent, so that an error's path can name the feature.
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

        let mut builder = FeaturesBuilder::default();
        while let Some((Name(name), Reading(value))) = pairs.next_entry()? {
            match value {
                Ok(value) => builder.insert(Entry::new(Symbol::new(&*name), value)),
                Err(_) => builder.leave_out(&name),
            }
        }
        builder.make_tolerant();
        Ok(builder.build())
    }
}
