//! How much each feature decides which arm wins, by giving each context another's value of it.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus as Stream;
use serde::Serialize;

use super::beliefs::{Beliefs, summarise};
use super::curves::Effect;
use crate::{Rate, Result};

const SHUFFLES: usize = 3;

/// What one feature of the context does.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Importance {
    /// Its name.
    pub feature: String,
    /// The share of contexts whose best arm changes when they are given another context's value.
    pub changes: f64,
    /// The reward per decision that would be lost by choosing on those wrong values.
    pub worth: Rate,
    /// How far it moves the reward of all arms together. That may be far, and change no choice.
    pub effect: Option<Effect>,
}

pub(super) fn importance(
    beliefs: &Beliefs<'_>,
    feature: &str,
    effect: Option<Effect>,
) -> Result<Importance> {
    let own: Vec<_> = beliefs.column(feature).collect();
    // Every feature gets the same shuffles, so that their luck does not rank them.
    let (mut others, mut stream) = (own.clone(), Stream::seed_from_u64(1));
    let (mut changes, mut losses) = (0.0, vec![0.0; beliefs.draws[0].count()]);
    let share = 1.0 / (SHUFFLES * own.len()) as f64;
    for _ in 0..SHUFFLES {
        others.shuffle(&mut stream);
        for (at, &other) in others
            .iter()
            .enumerate()
            .filter(|&(at, &other)| other != own[at])
        {
            let misled = beliefs
                .predict(beliefs.contexts[at].clone().with(feature, other.clone()))?
                .best();
            let (draws, best) = (&beliefs.draws[at], beliefs.draws[at].best());
            changes += share * f64::from(misled != best);
            losses
                .iter_mut()
                .zip(draws.lead(best, misled))
                .for_each(|(loss, lead)| *loss += share * lead);
        }
    }
    Ok(Importance {
        feature: feature.into(),
        changes,
        worth: summarise(losses),
        effect,
    })
}
