//! A pool in numbered blocks: a manifest, the shared draws, and then each arm's. A holder of an
//! earlier pool needs only those that have changed.

use std::sync::Arc;

use super::stored::{Stored, invalid};
use super::v2::NewKinds;
use super::{import, validation};
use crate::decide::{ArmDraws, Pool, Posterior, Shared};
use crate::error::Result;
use crate::model::Ordered;
use crate::schema::key;
use crate::settings::Settings;

type Blocks = Vec<(usize, Vec<u8>)>;

/// A manifest starts with this. One of format 1 starts with its number of draws, which is at least 8.
const VERSION: u8 = 2;

/// The settings, (version, seed, prior seed), and the number of arms with the new features' types.
type Manifest = (Settings, (u64, u64, u64), (usize, NewKinds));

/// Of the chance, and of the size.
type Both<T> = (Arc<T>, Option<Arc<T>>);

fn shared(pool: &Pool) -> Both<Shared> {
    (
        pool.chance.shared.clone(),
        pool.size.as_ref().map(|size| size.shared.clone()),
    )
}

fn arm(pool: &Pool, at: usize) -> Option<Both<ArmDraws>> {
    let (key, chance) = pool.chance.arms.get_index(at)?;
    Some((
        chance.clone(),
        pool.size
            .as_ref()
            .and_then(|size| size.arms.get(key))
            .cloned(),
    ))
}

fn is_same<T>(a: &Both<T>, b: &Both<T>) -> bool {
    Arc::ptr_eq(&a.0, &b.0) && a.1.as_ref().map(Arc::as_ptr) == b.1.as_ref().map(Arc::as_ptr)
}

fn bytes(value: &impl Stored) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.write(&mut bytes);
    bytes
}

pub(crate) fn blocks_since(pool: &Pool, earlier: Option<&Pool>) -> Blocks {
    // The seed stays behind: it would tell a holder the bandit's own decisions.
    let manifest: Manifest = (
        pool.settings,
        (pool.version, 0, pool.prior_seed),
        (pool.chance.arms.len(), pool.new_kinds.clone()),
    );
    let mut blocks = vec![(0, bytes(&(VERSION, manifest)))];
    if earlier.is_none_or(|earlier| !is_same(&shared(earlier), &shared(pool))) {
        blocks.push((1, bytes(&shared(pool))));
    }
    for (at, draws) in (0..).map_while(|at| Some((at, arm(pool, at)?))) {
        if earlier
            .and_then(|earlier| arm(earlier, at))
            .is_none_or(|held| !is_same(&held, &draws))
        {
            blocks.push((at + 2, bytes(&draws)));
        }
    }
    blocks
}

/// `blocks` are in rising order. Those that are missing come from `earlier`.
pub(crate) fn assemble(earlier: Option<&Pool>, blocks: &Blocks) -> Result<Pool> {
    let missing = || invalid("a block is missing");
    let block = |number: usize| {
        blocks
            .binary_search_by_key(&number, |block| block.0)
            .ok()
            .map(|at| &blocks[at].1[..])
    };
    let Some((&VERSION, mut manifest)) = block(0).ok_or_else(missing)?.split_first() else {
        let pool = import::blocks(earlier, block)?;
        return validation::check_pool(&pool).map(|()| pool);
    };
    let (settings, (version, seed, prior_seed), (count, new_kinds)) =
        Manifest::read(&mut manifest)?;
    let (chance, size) = block(1)
        .map(|mut bytes| Stored::read(&mut bytes))
        .or_else(|| earlier.map(shared).map(Ok))
        .ok_or_else(missing)??;
    let (mut chances, mut sizes) = (Ordered::default(), Ordered::default());
    for at in 0..count {
        let found = block(at + 2)
            .map(|mut bytes| Stored::read(&mut bytes))
            .or_else(|| arm(earlier?, at).map(Ok));
        let (chance, size) = found.ok_or_else(missing)??;
        sizes.extend(size.map(|size| (key(&chance.id), size)));
        chances.insert(key(&chance.id), chance);
    }
    let size = size.map(|shared| Posterior {
        shared,
        arms: Arc::new(sizes),
    });
    let pool = Pool {
        settings,
        version,
        seed,
        prior_seed,
        chance: Posterior {
            shared: chance,
            arms: Arc::new(chances),
        },
        size,
        new_kinds,
    };
    validation::check_pool_since(&pool, earlier)?;
    Ok(pool)
}
