use std::sync::{Arc, OnceLock};

use super::{Arm, Offer, check_text, limits};
use crate::error::{Error, Result, ensure};

/// Arms and their features, checked and hashed once. Cloning is cheap.
///
/// ```
/// # use pgts_decide as pgts;
/// use pgts::{Arm, Catalog, Features, Request};
///
/// let topics = [("a", "tech"), ("b", "food"), ("c", "tech")];
/// let catalog = Catalog::new(
///     topics.map(|(id, topic)| Arm::new(id).with_features(Features::new().with("topic", topic))),
/// )?;
/// let in_stock = catalog.select(["a", "c"])?;
/// assert_eq!(Request::from(&in_stock).arms().len(), 2);
/// # Ok::<(), pgts::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Catalog {
    pub(crate) offer: Offer,
    /// Made on first use, since most selections are only ever offered whole.
    positions: Arc<OnceLock<foldhash::HashMap<Arc<str>, usize>>>,
}

impl Catalog {
    /// Checks every arm, and that no id comes twice.
    pub fn new(arms: impl Into<Arc<[Arm]>>) -> Result<Self> {
        let arms = arms.into();
        check_count(arms.len())?;
        let offer = Offer::new(arms);
        offer.check()?;
        Ok(Self {
            offer,
            positions: Arc::default(),
        })
    }

    /// The arms, in the order given.
    pub fn arms(&self) -> &[Arm] {
        &self.offer.arms
    }

    /// The arm with this id.
    pub fn get(&self, id: &str) -> Option<&Arm> {
        Some(&self.arms()[self.position(id)?])
    }

    /// Its place among the arms.
    pub fn position(&self, id: &str) -> Option<usize> {
        let ids = || self.arms().iter().map(|arm| arm.id.clone());
        let positions = self.positions.get_or_init(|| ids().zip(0..).collect());
        positions.get(id).copied()
    }

    /// The arms with these ids, in that order. An id that is unknown or repeated is an error.
    pub fn select(&self, ids: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let ids = ids.into_iter();
        let mut arms = Vec::with_capacity(ids.size_hint().0.min(self.arms().len()));
        for id in ids {
            let id = id.as_ref();
            check_text("an arm's id", id)?;
            check_count(arms.len() + 1)?;
            let unknown = || Error::Invalid(format!("arm {id:?} is not in the catalog"));
            arms.push(self.get(id).ok_or_else(unknown)?.clone());
        }
        Self::new(arms)
    }
}

impl PartialEq for Catalog {
    fn eq(&self, other: &Self) -> bool {
        self.arms() == other.arms()
    }
}

fn check_count(count: usize) -> Result<()> {
    ensure!(
        count <= limits::CATALOG_ARMS,
        Limit,
        "a catalog holds at most {} arms",
        limits::CATALOG_ARMS
    );
    Ok(())
}
