//! What the server publishes for deciding: the pool, the catalog and the settings.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use arc_swap::ArcSwapOption;
use pgts::serving::{Blocks, Snapshot};
use pgts::{Arm, Catalog, Request};
use serde::Deserialize;

use crate::error::{Error, Result, ensure};
use crate::link::{Link, parse};

/// Clocks that differ by less than this many seconds may only seem to, through the network's delay.
const SKEW: f64 = 5.0;

pub(crate) fn local_time() -> f64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.unwrap_or_default().as_secs_f64()
}

#[derive(Clone, Deserialize)]
pub(crate) struct Settings {
    pub reward_range: [f64; 2],
    pub outcome: pgts::Outcome,
    reward_aggregation: String,
}

impl Settings {
    /// The server would refuse these too, but by then the caller could not be told.
    pub(crate) fn check_reward(&self, reward: f64) -> Result<()> {
        let [low, high] = self.reward_range;
        if self.outcome == pgts::Outcome::Amount {
            ensure!(
                reward >= 0.0 || self.reward_aggregation == "sum",
                "the reward is {reward}, but only a bandit that sums its rewards takes a refund"
            );
        } else {
            ensure!(
                (low..=high).contains(&reward),
                "the reward is {reward}, but must be from {low} to {high}; for money, use a bandit with outcome=\"amount\""
            );
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Header {
    cursor: String,
    version: u64,
    whole: bool,
    blocks: Vec<(usize, usize)>,
    catalog: u64,
    holdout: f64,
    salt: String,
    time: f64,
    settings: Settings,
}

#[derive(Clone)]
pub(crate) struct Published {
    pub cursor: String,
    pub version: u64,
    pub pool: Arc<Snapshot>,
    /// With its version.
    pub catalog: Option<(u64, Catalog)>,
    /// The latest arms that were named by their ids, and the same with the catalog's features.
    pub looked_up: Arc<ArcSwapOption<(Request, Request)>>,
    pub holdout: f64,
    pub salt: String,
    pub settings: Settings,
    /// How far the server's clock is ahead. It refuses times that are far off by its own.
    pub skew: f64,
}

fn damaged() -> Error {
    Error::Unavailable("its pool is cut short".into())
}

fn split(answer: &[u8]) -> Result<(Header, Blocks)> {
    let (length, rest) = answer.split_first_chunk().ok_or_else(damaged)?;
    let parts = rest.split_at_checked(u32::from_le_bytes(*length) as usize);
    let (header, mut rest) = parts.ok_or_else(damaged)?;
    let header: Header = parse(header)?;
    let blocks = header.blocks.iter().map(|&(number, length)| {
        let block = rest.split_off(..length).ok_or_else(damaged)?;
        Ok((number, block.to_vec()))
    });
    let blocks = blocks.collect::<Result<_>>()?;
    Ok((header, blocks))
}

fn fetch_catalog(link: &Link) -> Result<Option<(u64, Catalog)>> {
    #[derive(Deserialize)]
    struct Listed {
        version: u64,
        arms: Vec<Arm>,
    }
    let Listed { version, arms } = parse(&link.get("/arms", None)?)?;
    if arms.is_empty() {
        return Ok(None);
    }
    Ok(Some((version, Catalog::new(arms)?)))
}

impl Published {
    /// The same, with a random stream of its own.
    pub(crate) fn reseeded(&self) -> Self {
        Self {
            pool: self.pool.reseeded().into(),
            ..self.clone()
        }
    }

    /// Fetches what has changed since `held`.
    pub(crate) fn fetch(link: &Link, held: Option<&Self>) -> Result<Self> {
        let answer = link.get("/pool", held.map(|held| ("since", &*held.cursor)))?;
        let (header, blocks) = split(&answer)?;
        let skew = header.time - local_time();
        let pool = match held.filter(|_| !header.whole) {
            Some(held) if blocks.is_empty() => held.pool.clone(),
            Some(held) => match Snapshot::assemble(Some(&held.pool), &blocks) {
                Ok(pool) => pool.into(),
                Err(_) => return Self::fetch(link, None),
            },
            None => Snapshot::assemble(None, &blocks)?.into(),
        };
        // A bandit that was deleted and made again counts its catalogs from 1 again, and then
        // sends a whole pool of a version that is not above ours.
        let same_bandit = held.filter(|held| !header.whole || header.version > held.version);
        let catalog = match same_bandit.and_then(|held| held.catalog.as_ref()) {
            _ if header.catalog == 0 => None,
            Some(catalog) if catalog.0 == header.catalog => Some(catalog.clone()),
            _ => fetch_catalog(link)?,
        };
        Ok(Self {
            cursor: header.cursor,
            version: header.version,
            pool,
            catalog,
            looked_up: Arc::default(),
            holdout: header.holdout,
            salt: header.salt,
            settings: header.settings,
            skew: if skew.abs() > SKEW { skew } else { 0.0 },
        })
    }
}
