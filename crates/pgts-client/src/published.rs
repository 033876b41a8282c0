//! What the server publishes for deciding: the pool, the catalog and the settings.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use pgts_decide::{Arm, Blocks, Catalog, Decider, PoolError};
use pgts_wire::Rules;
use pgts_wire::catalog::{Piece, assembled};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::link::{Answer, Failure, Link, parse};
use crate::question::LastOffer;

/// Clocks that differ by less than this many seconds may only seem to, through the network's delay.
const SKEW: f64 = 5.0;

pub(crate) fn local_time() -> f64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.unwrap_or_default().as_secs_f64()
}

#[derive(Deserialize)]
struct Header {
    cursor: String,
    version: u64,
    whole: bool,
    blocks: Vec<(usize, usize)>,
    catalog: i64,
    /// An earlier release of the server gives none.
    instance: Option<u64>,
    holdout: f64,
    sticky: Option<f64>,
    #[serde(default)]
    needs_unit: bool,
    salt: String,
    time: f64,
    settings: Rules,
}

#[derive(Clone)]
pub(crate) struct Published {
    pub cursor: String,
    pub version: u64,
    pub pool: Arc<Decider>,
    /// Tells this bandit from all others of its name, on this server and on any other.
    pub instance: Option<u64>,
    /// It is above 0 also for a catalog that has been removed.
    catalog_version: i64,
    /// With its version.
    pub catalog: Option<(i64, Catalog)>,
    /// The latest arms that were named by their ids, and the same with the catalog's features.
    pub looked_up: Arc<LastOffer>,
    pub holdout: f64,
    /// The seconds for which a unit keeps its decision.
    pub sticky: Option<f64>,
    pub needs_unit: bool,
    pub salt: String,
    pub rules: Rules,
    /// How far the server's clock is ahead. It refuses times that are far off by its own.
    pub skew: f64,
}

fn damaged(cause: impl std::fmt::Display) -> Failure {
    Failure::outage(format!("its pool is damaged: {cause}"))
}

fn split(answer: &[u8]) -> Answer<(Header, Blocks)> {
    let short = || damaged("it is cut short");
    let (length, rest) = answer.split_first_chunk().ok_or_else(short)?;
    let parts = rest.split_at_checked(u32::from_le_bytes(*length) as usize);
    let (header, mut rest) = parts.ok_or_else(short)?;
    let header: Header = parse(header)?;
    let blocks = header.blocks.iter().map(|&(number, length)| {
        let block = rest.split_off(..length).ok_or_else(short)?;
        Ok((number, block.to_vec()))
    });
    let blocks: Blocks = blocks.collect::<Answer<_>>()?;
    let [low, high] = header.settings.reward_range;
    let is_sound = rest.is_empty()
        && blocks.is_sorted_by(|one, next| one.0 < next.0)
        && (0.0..=1.0).contains(&header.holdout)
        && (0.0..=pgts_decide::limits::TIME).contains(&header.time)
        && low < high;
    is_sound
        .then_some((header, blocks))
        .ok_or_else(|| damaged("its header does not fit"))
}

/// The server read its clock at some moment between the two local times. The process may have been
/// frozen for most of that, so the skew moves only as far as it must to agree with them.
fn skew(held: f64, server: f64, [before, after]: [f64; 2]) -> f64 {
    let skew = held.max(server - after).min(server - before);
    if skew.abs() > SKEW { skew } else { 0.0 }
}

/// Of a catalog that is `held` in an earlier version, only what has changed is sent.
fn fetch_catalog(link: &Link, held: Option<&(i64, Catalog)>) -> Answer<Option<(i64, Catalog)>> {
    #[derive(Deserialize)]
    struct Listed<'a> {
        version: i64,
        #[serde(borrow)]
        arms: Vec<&'a RawValue>,
    }
    let since = held.map(|(version, _)| version.to_string());
    let answer = link.get("/arms", since.as_deref().map(|since| ("since", since)))?;
    let Listed { version, arms } = parse(&answer)?;
    let pieces = arms
        .into_iter()
        .map(|item| Piece::read(item, |arm| serde_json::from_str::<Arm>(arm.get())));
    let pieces = pieces
        .collect::<Result<Vec<_>, _>>()
        .map_err(|cause| Failure::outage(format!("its catalog is damaged: {cause}")))?;
    let arms = assembled(held.map_or(&[][..], |(_, held)| held.arms()), pieces)
        .ok_or_else(|| Failure::outage("its catalog is cut short"))?;
    if arms.is_empty() {
        return Ok(None);
    }
    let catalog = Catalog::new(arms)
        .map_err(|cause| Failure::outage(format!("its catalog is damaged: {cause}")))?;
    Ok(Some((version, catalog)))
}

impl Published {
    /// The same, with a random stream of its own.
    pub(crate) fn reseeded(&self) -> Self {
        Self {
            pool: self.pool.reseeded().into(),
            ..self.clone()
        }
    }

    /// Whether the header describes a later state of the same bandit. One that was made again or
    /// restored from a backup uses the same versions for other pools and catalogs.
    fn leads_to(&self, header: &Header) -> bool {
        // A cursor starts with the bandit's id, which a server never uses again.
        let id = |cursor: &str| cursor.split('.').next().map(str::to_owned);
        (self.instance, id(&self.cursor)) == (header.instance, id(&header.cursor))
            && (!header.whole || header.version > self.version)
    }

    /// Fetches what has changed since `held`.
    pub(crate) fn fetch(link: &Link, held: Option<&Self>) -> Answer<Self> {
        let before = local_time();
        let answer = link.get("/pool", held.map(|held| ("since", &*held.cursor)))?;
        let times = [before, local_time()];
        let (header, blocks) = split(&answer)?;
        drop(answer);
        let skew = skew(held.map_or(0.0, |held| held.skew), header.time, times);
        let same = held.filter(|held| held.leads_to(&header));
        let pool = match same.filter(|_| !header.whole) {
            Some(held) if blocks.is_empty() && header.cursor == held.cursor => {
                Ok(held.pool.clone())
            }
            earlier => Decider::assemble(earlier.map(|held| &*held.pool), &blocks).map(Arc::new),
        };
        let pool = match pool {
            Ok(pool) => pool,
            Err(_) if held.is_some() && !header.whole => return Self::fetch(link, None),
            Err(cause @ PoolError::Format(_)) => return Err(Failure::lasting(cause)),
            Err(cause) => return Err(Failure::outage(cause)),
        };
        let (catalog, looked_up) = match same {
            Some(held) if held.catalog_version == header.catalog => {
                (held.catalog.clone(), held.looked_up.clone())
            }
            _ if header.catalog == 0 => (None, Arc::default()),
            _ => (
                fetch_catalog(
                    link,
                    same.and_then(|held| held.catalog.as_ref())
                        .filter(|held| held.0 < header.catalog),
                )?,
                Arc::default(),
            ),
        };
        Ok(Self {
            cursor: header.cursor,
            version: header.version,
            pool,
            instance: header.instance,
            catalog_version: catalog.as_ref().map_or(header.catalog, |catalog| catalog.0),
            catalog,
            looked_up,
            holdout: header.holdout,
            sticky: header.sticky,
            needs_unit: header.needs_unit,
            salt: header.salt,
            rules: header.settings,
            skew,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::skew;

    #[test]
    fn a_pause_is_not_taken_for_a_wrong_clock() {
        // Frozen for a minute after the server answered, or before it was asked.
        assert_eq!(skew(0.0, 1000.0, [1000.0, 1060.0]), 0.0);
        assert_eq!(skew(0.0, 1060.0, [1000.0, 1060.0]), 0.0);
        // A clock that is 100 s slow is noticed, stays known through a pause, and is then set right.
        assert_eq!(skew(0.0, 1100.0, [1000.0, 1000.0]), 100.0);
        assert_eq!(skew(100.0, 1100.0, [1000.0, 1060.0]), 100.0);
        assert_eq!(skew(100.0, 1100.0, [1099.5, 1100.5]), 0.0);
    }
}
