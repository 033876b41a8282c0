//! What a server needs beyond the public interface: pools that travel apart from their learner,
//! and settings that change. It is internal to `pgts-server`.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::batch::check_size;
use super::insight::known_features;
use super::pool::{Draws, Pool, Shrink};
use super::{Bandit, KnownFeature, Request, Settings, soundness};
use crate::error::{Error, Result};
use crate::posterior::sigmoids;
use crate::random::fresh_seed;

pub use super::deciding::choose_baseline;
pub use crate::decide::{Choice, Holdout, Row};
pub use crate::delay::{Arrivals, weigh_waiting};

/// A pool by itself. It decides, with a random stream of its own, but cannot learn.
#[derive(Debug)]
pub struct Snapshot {
    pub(super) pool: Arc<Pool>,
    pub(crate) seed: u64,
    pub(super) decisions: AtomicU64,
}

/// Numbered parts of a pool: its manifest, the shared draws, and then each arm's.
pub type Blocks = Vec<(usize, Vec<u8>)>;

impl Snapshot {
    pub(super) fn new(pool: Arc<Pool>) -> Self {
        Self {
            pool,
            seed: fresh_seed(),
            decisions: 0.into(),
        }
    }

    /// The bandit's pool as it is now.
    pub fn of(bandit: &Bandit) -> Self {
        Self::new(bandit.published.get())
    }

    /// Whether the two hold the very same pool.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.pool, &other.pool)
    }

    /// Whether a full refresh lies between the two, so that they have no block in common.
    pub fn replaces(&self, earlier: &Self) -> bool {
        !Arc::ptr_eq(&self.pool.shared, &earlier.pool.shared)
    }

    /// The blocks that a holder of `earlier`, from the same bandit, lacks.
    pub fn blocks_since(&self, earlier: Option<&Self>) -> Blocks {
        if earlier.is_some_and(|earlier| self.is(earlier)) {
            return Vec::new();
        }
        let mut manifest = Pool::clone(&self.pool);
        manifest.shared = Arc::default();
        manifest
            .arms
            .values_mut()
            .for_each(|draws| *draws = manifest.shared.clone());
        let mut held = earlier.into_iter().flat_map(Self::draws);
        let changed = (1..)
            .zip(self.draws())
            .filter(|(_, draws)| !held.next().is_some_and(|held| Arc::ptr_eq(held, draws)));
        let changed = changed.map(|(number, draws)| (number, encode(draws)));
        [(0, encode(&manifest))]
            .into_iter()
            .chain(changed)
            .collect()
    }

    /// Puts blocks together, in rising order. Those that are missing come from `earlier`.
    pub fn assemble(earlier: Option<&Self>, blocks: &Blocks) -> Result<Self> {
        let damaged = || Error::ModelFile("the published pool is damaged".into());
        let mut blocks = blocks.iter().peekable();
        let (_, manifest) = blocks.next_if(|block| block.0 == 0).ok_or_else(damaged)?;
        let mut pool: Pool = postcard::from_bytes(manifest).map_err(|_| damaged())?;
        let mut held = earlier.into_iter().flat_map(Self::draws);
        for (number, draws) in
            (1..).zip([&mut pool.shared].into_iter().chain(pool.arms.values_mut()))
        {
            let found = match (blocks.next_if(|block| block.0 == number), held.next()) {
                (Some((_, bytes)), _) => postcard::from_bytes(bytes).ok(),
                (None, held) => held.cloned(),
            };
            *draws = found.ok_or_else(damaged)?;
        }
        soundness::check_pool(&pool)?;
        Ok(Self::new(Arc::new(pool)))
    }

    fn draws(&self) -> impl Iterator<Item = &Arc<Draws>> {
        [&self.pool.shared]
            .into_iter()
            .chain(self.pool.arms.values())
    }

    /// Every draw's rate in the first slot, before shrinking, arm after arm.
    pub fn rates(&self, request: &Request) -> Result<Vec<f64>> {
        let mut rates = self.pool.scores(request, Shrink::NONE)?;
        sigmoids(&mut rates);
        Ok(rates)
    }

    /// The features of the context, and those of the arms.
    pub fn features(&self) -> [Vec<KnownFeature>; 2] {
        let vocabularies = &self.pool.vocabularies;
        [&vocabularies.context, &vocabularies.arms].map(|side| known_features(side))
    }
}

fn encode(block: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_allocvec(block).expect("every sequence has a length")
}

/// Says what is wrong with settings, if anything.
pub fn check_settings(settings: &Settings) -> Result<()> {
    settings.check()
}

/// Says what is wrong with a request, apart from its features.
pub fn check_request(request: &Request) -> Result<()> {
    request.check()
}

/// The central interval of sorted draws that leaves out `tail` at each end.
pub fn interval(sorted: &[f64], tail: f64) -> (f64, f64) {
    super::insight::interval(sorted, tail)
}

/// Retires the tenth of the arms that have gone unseen for longest. Returns how many.
pub fn retire_idlest(bandit: &Bandit) -> Result<usize> {
    let mut arms: Vec<_> = bandit
        .learner()
        .arms
        .iter()
        .map(|(arm, history)| (history.last_seen.events, arm.clone()))
        .collect();
    arms.sort_by(|a, b| a.0.total_cmp(&b.0));
    let idlest: Vec<&str> = arms[..arms.len().div_ceil(10)]
        .iter()
        .map(|(_, arm)| &**arm)
        .collect();
    bandit.retire(&idlest)?;
    Ok(arms.len() - bandit.learner().arms.len())
}

/// Changes a bandit's settings and refreshes. A new half-life counts from now, so it discards nothing.
pub fn reconfigure(bandit: &mut Bandit, settings: Settings) -> Result<()> {
    settings.check()?;
    let (mut learner, old) = (bandit.learner(), bandit.published.get());
    check_size(
        &old.vocabularies,
        learner.later_slots,
        learner.arms.len(),
        learner.squared_groups,
        settings.draws,
    )?;
    let now = learner.clock;
    learner.move_clock(now, old.settings.half_life, 1.0);
    learner.origin = now;
    bandit.published.change(|pool| pool.settings = settings);
    learner
        .refresh(&bandit.published, &[])
        .inspect_err(|_| bandit.published.replace(Pool::clone(&old)))
}
