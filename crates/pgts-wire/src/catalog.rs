//! Changes to a catalog: those that its owner sends, and those that a client fetches.

use std::collections::{HashMap, HashSet};

use pgts_decide::{Arm, Catalog, Features, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::text::quoted;
use crate::{Label, Result, SentArm, check_features, ensure, invalid};

/// A change to some of a catalog's arms.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(examples(json!({"upsert": [{"id": "a", "features": {"price": 2.5}}], "remove": ["b"]}))))]
pub struct CatalogChange {
    /// Arms to add or change. An arm keeps whatever is not given, and loses a feature that is null.
    pub upsert: Vec<SentArm>,
    /// Ids to take out first. One that is not there is ignored.
    pub remove: Vec<Label>,
}

/// Refuses features that a request would take as absent. No page waits for a catalog, so its
/// sender is told at once.
pub fn check_described(id: &str, features: &Features) -> Result<()> {
    check_features(features)?;
    features.unreadable().next().map_or(Ok(()), |name| {
        let (name, id) = (quoted(name), quoted(id));
        Err(invalid(format!(
            "feature {name} of arm {id} is nested, mixes types or is past a limit"
        )))
    })
}

impl CatalogChange {
    /// The arms after the change. They keep their order, and new ones come last.
    pub fn applied(&self, catalog: Option<&Catalog>) -> Result<Vec<Arm>> {
        let removed = HashSet::<_>::from_iter(self.remove.iter().map(|id| &*id.0));
        let (mut changed, mut added) = (HashMap::new(), Vec::new());
        for sent in &self.upsert {
            let mut terms = sent.clone();
            let given = terms.features.take().unwrap_or_default();
            check_described(&sent.id, &given)?;
            let is_known = |catalog: &&Catalog| {
                catalog.get(&sent.id).is_some() && !removed.contains(&*sent.id)
            };
            let known = catalog.filter(is_known);
            let arm = terms.completed(known)?;
            let latest = Features::from_iter(
                arm.features()
                    .iter()
                    .chain(given.iter())
                    .map(|(name, value)| (name, value.clone())),
            );
            let kept = latest.iter().filter(|(_, value)| **value != Value::Absent);
            let features = Features::from_iter(kept.map(|(name, value)| (name, value.clone())));
            check_features(&features)?;
            let is_first = changed
                .insert(&*sent.id, arm.with_features(features))
                .is_none();
            ensure!(is_first, "`upsert` has arm {} twice", quoted(&sent.id));
            added.extend(known.is_none().then_some(&*sent.id));
        }
        let old = catalog.map_or(&[][..], Catalog::arms).iter();
        let kept = old.filter(|arm| !removed.contains(arm.id()));
        let kept = kept.map(|arm| changed.get(arm.id()).unwrap_or(arm));
        Ok(kept
            .chain(added.iter().map(|id| &changed[id]))
            .cloned()
            .collect())
    }
}

/// A piece of a list that is written as its differences from an earlier one.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Piece<T> {
    /// The start and the end of a run of the earlier list's items.
    Run(usize, usize),
    /// An item that the earlier list lacks.
    New(T),
}

impl<T> Piece<T> {
    /// From its JSON, in which a run is a list and an item is not.
    pub fn read<'a>(
        json: &'a RawValue,
        item: impl FnOnce(&'a RawValue) -> serde_json::Result<T>,
    ) -> serde_json::Result<Self> {
        match json.get().starts_with('[') {
            true => serde_json::from_str(json.get()).map(|(start, end)| Self::Run(start, end)),
            false => item(json).map(Self::New),
        }
    }
}

/// The pieces of a list. `place` gives an item's place in the earlier one, if it is there.
pub fn pieces<T>(
    list: impl IntoIterator<Item = T>,
    place: impl Fn(&T) -> Option<usize>,
) -> Vec<Piece<T>> {
    let mut pieces = Vec::new();
    for item in list {
        match (place(&item), pieces.last_mut()) {
            (Some(at), Some(Piece::Run(_, end))) if at == *end => *end += 1,
            (Some(at), _) => pieces.push(Piece::Run(at, at + 1)),
            (None, _) => pieces.push(Piece::New(item)),
        }
    }
    pieces
}

/// The list that the pieces make, unless one reaches past the `earlier` list.
pub fn assembled<T: Clone>(
    earlier: &[T],
    pieces: impl IntoIterator<Item = Piece<T>>,
) -> Option<Vec<T>> {
    let (mut list, mut unused) = (Vec::new(), earlier.len());
    for piece in pieces {
        match piece {
            Piece::Run(start, end) => {
                let run = earlier.get(start..end)?;
                unused = unused.checked_sub(run.len())?;
                list.extend_from_slice(run);
            }
            Piece::New(item) => list.push(item),
        }
    }
    Some(list)
}

/// The arms of a request without the ids that the catalog lacks, and those ids. If that would leave
/// none, all stay, so that the request is refused for them.
pub fn in_stock(sent: Vec<SentArm>, catalog: &Catalog) -> (Vec<SentArm>, Vec<String>) {
    let is_there = |arm: &SentArm| arm.features.is_some() || catalog.get(&arm.id).is_some();
    let (there, gone): (Vec<_>, Vec<_>) = sent.into_iter().partition(is_there);
    match there.is_empty() {
        true => (gone, Vec::new()),
        false => (there, gone.into_iter().map(|arm| arm.id).collect()),
    }
}
