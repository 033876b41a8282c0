//! A list of arms, looked over once.

use std::sync::Arc;

use foldhash::{HashMap, HashSet, HashSetExt};

use super::Arm;
use crate::error::{Result, ensure};

/// Up to this many arms, repeats are found without allocating.
const FEW: usize = 64;

/// Arms, and what every decision among them needs to know.
#[derive(Clone, Debug)]
pub struct Offer {
    pub arms: Arc<[Arm]>,
    /// Whether any arm has a value.
    pub has_values: bool,
    /// Whether any arm has a price.
    pub has_prices: bool,
    /// Whether any arm has a least or greatest share.
    pub has_shares: bool,
    /// Whether the arms are known to be valid and distinct.
    is_sound: bool,
}

impl Offer {
    pub fn new(arms: Arc<[Arm]>) -> Self {
        let (mut has_values, mut has_shares, mut is_sound) = (false, false, true);
        let mut has_prices = false;
        for arm in arms.iter() {
            has_prices |= arm.price.is_some();
            has_values |= arm.value.is_some();
            has_shares |= arm.has_shares();
            is_sound = is_sound && arm.check().is_ok();
        }
        Self {
            is_sound: is_sound && keys_differ(&arms),
            arms,
            has_values,
            has_prices,
            has_shares,
        }
    }

    /// Names the first arm that is invalid or repeated, if there is one.
    #[inline]
    pub fn check(&self) -> Result<()> {
        match self.is_sound {
            true => Ok(()),
            false => self.find_fault(),
        }
    }

    #[cold]
    fn find_fault(&self) -> Result<()> {
        let mut seen = HashSet::new();
        for arm in self.arms.iter() {
            arm.check()?;
            let id = arm.id();
            ensure!(seen.insert(id), Invalid, "arm {id:?} is offered twice");
        }
        Ok(())
    }
}

fn keys_differ(arms: &[Arm]) -> bool {
    if arms.len() > FEW {
        let mut seen = HashSet::with_capacity(arms.len());
        return arms.iter().all(|arm| seen.insert(arm.key));
    }
    // A bit for the low ten bits of each key. Only an arm whose bit is taken needs a scan.
    let mut taken = [0u64; 16];
    arms.iter().enumerate().all(|(at, arm)| {
        let (word, bit) = (
            &mut taken[(arm.key >> 6) as usize % 16],
            1 << (arm.key % 64),
        );
        let is_free = *word & bit == 0;
        *word |= bit;
        is_free || arms[..at].iter().all(|earlier| earlier.key != arm.key)
    })
}

/// Refuses a mapping by arm, called `name`, whose `keys` misspell an arm that it therefore `lacks`.
/// Any other key may be of an arm that is not on offer.
pub fn check_spelling<'a>(
    name: &str,
    keys: impl Iterator<Item = &'a str>,
    arms: &[Arm],
    lacks: impl Fn(&Arm) -> bool,
) -> Result<()> {
    let plain = |id: &str| id.trim().to_lowercase();
    let lacking = arms.iter().filter(|arm| lacks(arm));
    let lacking: HashMap<_, _> = lacking.map(|arm| (plain(arm.id()), arm.id())).collect();
    for key in keys.filter(|_| !lacking.is_empty()) {
        if let Some(id) = lacking.get(&plain(key)) {
            let is_offered = arms.iter().any(|arm| arm.id() == key);
            ensure!(
                is_offered,
                Invalid,
                "{name} has {key:?}, but the arm on offer is {id:?}"
            );
        }
    }
    Ok(())
}
