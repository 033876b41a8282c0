//! What becomes of a value whose type is not its feature's.
//!
//! A name has one usual type: the one that most events have given it. Values of its other types
//! are odd. A [`Vocabulary`] keeps each odd type as a feature of its own, which rows record but
//! which has no live column. So an odd value counts as absent, and if its type becomes the
//! commonest, the kept rows already hold its values.

use super::{Feature, Kind, Vocabulary};
use crate::schema::{key, pair};
use crate::tuning::TUNING;

impl Feature {
    /// Whether it stands for a name's values of an odd type. Its key then includes the type.
    pub fn is_odd(&self) -> bool {
        self.key == self.kind.key(key(&self.name))
    }
}

impl Vocabulary {
    /// The feature that records a name's values of one type, usual or odd.
    #[inline]
    pub(crate) fn find(&self, name_key: u64, kind: Kind) -> Option<u32> {
        match self.by_name.get(&name_key) {
            Some(&(feature, usual)) if usual == kind => Some(feature),
            _ => Some(self.by_name.get(&kind.key(name_key))?.0),
        }
    }

    /// For each feature, whether it is odd.
    pub fn odd_features(&self) -> Vec<bool> {
        let features = self.features.iter().map(Option::as_ref);
        features
            .map(|feature| feature.is_some_and(Feature::is_odd))
            .collect()
    }

    /// The weight of a feature's events. Empty text is what a form sends for no value, so it has no vote.
    fn votes(&self, feature: &Feature) -> f64 {
        let blank = self.by_key.get(&pair(key(&feature.name), key("")));
        let blank = blank.filter(|_| feature.kind == Kind::Category);
        feature.weight - blank.map_or(0.0, |&column| self.columns[column as usize].weight)
    }

    /// Makes each name's commonest type its usual one. Returns whether that changed any.
    pub fn elect_kinds(&mut self) -> bool {
        let odd = self.listed().filter(|(_, feature)| feature.is_odd());
        let mut odd: Vec<_> = odd
            .map(|(id, feature)| (id, key(&feature.name), self.votes(feature)))
            .collect();
        odd.sort_by(|a, b| b.2.total_cmp(&a.2));
        let mut is_changed = false;
        for (id, name_key, weight) in odd {
            if let Some(&(usual, kind)) = self.by_name.get(&name_key) {
                if self
                    .feature(usual as usize)
                    .is_some_and(|usual| weight <= TUNING.admission.majority * self.votes(usual))
                {
                    continue;
                }
                self.change_key(usual, kind.key(name_key));
            }
            self.change_key(id, name_key);
            is_changed = true;
        }
        is_changed
    }

    fn change_key(&mut self, id: u32, key: u64) {
        if let Some(feature) = &mut self.features[id as usize] {
            self.by_name.remove(&feature.key);
            self.by_name.insert(key, (id, feature.kind));
            (feature.key, feature.framed_at, feature.is_frozen) = (key, 0, false);
        }
    }
}
