//! A pool in numbered blocks: a manifest, the shared draws, and then each arm's. A holder of an
//! earlier pool needs only those that have changed. The pool of each other metric follows in the
//! same way, under a range of numbers of its own.
//!
//! | Bytes | Content |
//! |---|---|
//! | 1 | The pool format's version |
//! | | A piece of a [`form::Pool`] |
//! | 4 | The little-endian CRC-32 of the above, started from the block's number |

use std::sync::Arc;

use prost::Message;

use super::public::conceal;
use super::state::{missing, posterior};
use super::validation::check_roles;
use crate::decide::{ArmDraws, Decider, Draws, Pool, Shared};
use crate::error::{Result, ensure};
use crate::schema::pair;
use crate::stored::form;
use crate::stored::{Stored, invalid};

/// Numbered parts of a pool: its manifest, the shared draws, and then each arm's.
pub type Blocks = Vec<(usize, Vec<u8>)>;

/// The version of the pool's format. It rises whenever an older reader would decide differently.
pub const POOL_FORMAT: u8 = 3;

/// Why some blocks give no pool.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PoolError {
    /// Another release wrote them, in this format.
    #[error(
        "the pool has format {0}, but this pgts reads format {POOL_FORMAT}; use the same release of pgts as the server"
    )]
    Format(u8),
    /// They are not what their writer sent, or do not fit the earlier pool.
    #[error("the published pool is damaged: {0}")]
    Damaged(crate::Error),
}

const MANIFEST: usize = 0;
const SHARED: usize = 1;
const FIRST_ARM: usize = 2;

/// The numbers that each pool's blocks have. There are more than it can have arms.
const RANGE: usize = 1 << 24;

/// Of the chance, and of the size.
type Both<T> = (Arc<T>, Option<Arc<T>>);

fn shared(pool: &Pool) -> Both<Shared> {
    let size = pool.size.as_ref().map(|size| size.shared.clone());
    (pool.chance.shared.clone(), size)
}

fn arm(pool: &Pool, at: usize) -> Option<Both<ArmDraws>> {
    let (key, chance) = pool.chance.arms.get_index(at)?;
    let size = pool.size.as_ref().and_then(|size| size.arms.get(key));
    Some((chance.clone(), size.cloned()))
}

fn is_same<T>(a: &Both<T>, b: &Both<T>) -> bool {
    Arc::ptr_eq(&a.0, &b.0) && a.1.as_ref().map(Arc::as_ptr) == b.1.as_ref().map(Arc::as_ptr)
}

fn checksum(number: usize, content: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(number as u32);
    hasher.update(content);
    hasher.finalize().to_le_bytes()
}

fn seal(number: usize, piece: &form::Pool) -> (usize, Vec<u8>) {
    let mut bytes = Vec::with_capacity(piece.encoded_len() + 5);
    bytes.push(POOL_FORMAT);
    piece.encode(&mut bytes).expect("a vector grows");
    bytes.extend(checksum(number, &bytes));
    (number, bytes)
}

fn open(number: usize, bytes: &[u8]) -> Result<form::Pool> {
    match bytes.split_last_chunk() {
        Some((content @ [POOL_FORMAT, piece @ ..], sum)) if *sum == checksum(number, content) => {
            form::Pool::decode(piece).map_err(invalid)
        }
        _ => Err(invalid(format!("block {number} fails its checksum"))),
    }
}

fn piece<T>(both: &Both<T>, store: impl Fn(&T) -> form::Posterior) -> form::Pool {
    form::Pool {
        manifest: None,
        chance: Some(store(&both.0)),
        size: both.1.as_deref().map(store),
        others: Vec::new(),
    }
}

fn from_piece<F, T: Stored<F>>(
    piece: form::Pool,
    take: impl Fn(form::Posterior) -> Option<F>,
) -> Result<Both<T>> {
    let restore = |form| T::restore(take(form).ok_or_else(missing)?).map(Arc::new);
    let chance = restore(piece.chance.ok_or_else(missing)?)?;
    Ok((chance, piece.size.map(restore).transpose()?))
}

/// Tells a pool from one with a stale block. It samples each block's draws, because reading them
/// all for each change of one arm would cost too much. Checksums cover the rest.
fn fingerprint(pool: &Pool) -> u64 {
    let sample = |draws: &Draws, weight: f64| {
        let centre = draws.centres.first().copied().unwrap_or_default();
        let level = draws.deviations[0][draws.len()].0[0];
        // Adding zero makes -0 and 0 alike, as the format does.
        let numbers = [centre, level.into(), weight + 0.0];
        numbers.into_iter().map(f64::to_bits).fold(0, pair)
    };
    let shared = pool.posteriors().map(|posterior| &posterior.shared);
    let arms = (0..).map_while(|at| arm(pool, at));
    let arms = arms.flat_map(|(chance, size)| [chance].into_iter().chain(size));
    shared
        .map(|shared| sample(&shared.draws[0], shared.weight))
        .chain(arms.map(|arm| sample(&arm.draws, arm.sums.trials)))
        .chain(pool.others.iter().map(|other| other.version))
        .fold(0, pair)
}

/// `edit` changes the stored form of the shared draws before it is written.
fn blocks_since(
    pool: &Pool,
    earlier: Option<&Pool>,
    edit: fn(&mut form::Shared, &Shared),
) -> Blocks {
    let mut earlier = earlier.into_iter().flat_map(Pool::models);
    let each = |(at, pool)| own_blocks(pool, earlier.next(), at * RANGE, edit);
    pool.models().enumerate().flat_map(each).collect()
}

/// Those of one model, whose numbers begin at `base`.
fn own_blocks(
    pool: &Pool,
    earlier: Option<&Pool>,
    base: usize,
    edit: fn(&mut form::Shared, &Shared),
) -> Blocks {
    if earlier.is_some_and(|earlier| std::ptr::eq(earlier, pool)) {
        return Vec::new();
    }
    // The seed stays behind: it would tell a holder the bandit's own decisions.
    let manifest = Some(form::Manifest {
        seed: 0,
        fingerprint: fingerprint(pool),
        ..pool.manifest()
    });
    let first = form::Pool {
        manifest,
        ..Default::default()
    };
    let mut blocks = vec![seal(base + MANIFEST, &first)];
    if earlier.is_none_or(|earlier| !is_same(&shared(earlier), &shared(pool))) {
        let store = |shared: &Shared| {
            let mut stored = shared.store();
            edit(&mut stored, shared);
            form::Posterior {
                shared: Some(stored),
                arms: Vec::new(),
            }
        };
        blocks.push(seal(base + SHARED, &piece(&shared(pool), store)));
    }
    for (at, draws) in (0..).map_while(|at| Some((at, arm(pool, at)?))) {
        let held = earlier.and_then(|earlier| arm(earlier, at));
        if held.is_none_or(|held| !is_same(&held, &draws)) {
            let store = |arm: &ArmDraws| form::Posterior {
                shared: None,
                arms: vec![arm.store()],
            };
            blocks.push(seal(base + FIRST_ARM + at, &piece(&draws, store)));
        }
    }
    blocks
}

/// `blocks` are in rising order. Those that are missing come from `earlier`.
fn assemble(earlier: Option<&Pool>, blocks: &Blocks) -> Result<Pool> {
    ensure!(
        blocks.is_sorted_by(|a, b| a.0 < b.0),
        Invalid,
        "its blocks are out of order"
    );
    let pool = assemble_one(earlier, blocks, 0)?;
    check_roles(&pool).map(|()| pool)
}

/// The pool whose blocks' numbers begin at `base`. The first has its others.
fn assemble_one(earlier: Option<&Pool>, blocks: &Blocks, base: usize) -> Result<Pool> {
    let block = |number: usize| {
        let number = base + number;
        let at = blocks.binary_search_by_key(&number, |block| block.0).ok()?;
        Some(open(number, &blocks[at].1))
    };
    let manifest = block(MANIFEST).ok_or_else(missing)??.manifest;
    let manifest = manifest.ok_or_else(missing)?;
    let (chance, size) = match block(SHARED) {
        Some(piece) => from_piece(piece?, |form| form.shared)?,
        None => shared(earlier.ok_or_else(missing)?),
    };
    let (mut chances, mut sizes) = (Vec::new(), Vec::new());
    for at in 0..manifest.arms as usize {
        let (chance, size) = match block(FIRST_ARM + at) {
            Some(piece) => from_piece(piece?, |mut form| form.arms.pop())?,
            None => earlier.and_then(|pool| arm(pool, at)).ok_or_else(missing)?,
        };
        chances.push(chance);
        sizes.extend(size);
    }
    let size = size.map(|shared| posterior(shared, sizes));
    let other = |at: usize| {
        let (held, base) = (
            earlier.and_then(|pool| pool.others.get(at)),
            (at + 1) * RANGE,
        );
        match blocks.iter().any(|block| block.0 / RANGE == at + 1) {
            true => assemble_one(held.map(|held| &**held), blocks, base).map(Arc::new),
            false => held.cloned().ok_or_else(missing),
        }
    };
    let count = if base == 0 {
        manifest.others as usize
    } else {
        0
    };
    let others = (0..count).map(other).collect::<Result<_>>()?;
    let (expected, end) = (manifest.fingerprint, base + FIRST_ARM + chances.len());
    let pool = Pool::checked(
        manifest,
        (posterior(chance, chances), size),
        others,
        earlier,
    )?;
    let is_stray =
        |number| (end..base + RANGE).contains(&number) || (base == 0 && number / RANGE > count);
    ensure!(
        fingerprint(&pool) == expected && !blocks.iter().any(|block| is_stray(block.0)),
        Invalid,
        "its blocks are not all from one pool"
    );
    Ok(pool)
}

impl Decider {
    /// The blocks that a holder of `earlier`, from the same bandit, lacks. They hold the texts of
    /// categories, so they are for the server's own database.
    pub fn blocks_since(&self, earlier: Option<&Self>) -> Blocks {
        blocks_since(&self.pool, earlier.map(|earlier| &*earlier.pool), |_, _| {})
    }

    /// The same for a client: they give the same decisions, but hold only hashes of categories.
    pub fn public_blocks_since(&self, earlier: Option<&Self>) -> Blocks {
        blocks_since(&self.pool, earlier.map(|earlier| &*earlier.pool), conceal)
    }

    /// Puts blocks together, in rising order. Those that are missing come from `earlier`.
    pub fn assemble(earlier: Option<&Self>, blocks: &Blocks) -> Result<Self, PoolError> {
        if let Some((MANIFEST, manifest)) = blocks.first()
            && let Some((content @ [format, ..], sum)) = manifest.split_last_chunk()
            && *format != POOL_FORMAT
        {
            // Format 2 had no checksum, and began with JSON. Every later one has this checksum.
            if matches!(content, [2, _, _, b'{', ..]) || *sum == checksum(MANIFEST, content) {
                return Err(PoolError::Format(*format));
            }
        }
        let pool = assemble(earlier.map(|earlier| &*earlier.pool), blocks);
        Ok(Self::new(Arc::new(pool.map_err(PoolError::Damaged)?)))
    }
}
