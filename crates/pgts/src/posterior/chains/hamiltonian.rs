//! One Hamiltonian step for every chain, on a density that is close to a standard normal.
//!
//! The normal part of the motion is a rotation, which is solved exactly, and a few kicks supply the
//! rest (Shahbaba, Lan, Johnson and Neal 2014). A quarter turn forgets where the chain began.

use fearless_simd::dispatch;
use pgts_decide::tuning::TUNING;
use rand::RngExt;

use super::Noise;
use super::lanes::{LANES, LaneSums, Lanes, level};
use crate::posterior::planted::Bug;
use crate::random::Stream;

pub(super) trait Density {
    fn log_value(&mut self, position: &[Lanes]) -> LaneSums;

    fn gradient(&mut self, position: &[Lanes], gradient: &mut Vec<Lanes>);
}

pub(super) struct Verdict {
    pub accepted: [bool; LANES],
    /// The mean chance of acceptance.
    pub acceptance: f32,
}

fn kinetic_energy(velocity: &[Lanes]) -> LaneSums {
    let mut total = LaneSums::ZERO;
    dispatch!(level(), _ => for part in velocity.chunks(16) {
        let mut sum = Lanes::ZERO;
        for &v in part {
            sum += v * v;
        }
        total.add(0.5, &sum);
    });
    total
}

fn rotate(position: &mut [Lanes], velocity: &mut [Lanes], angle: f32) {
    let (sine, cosine) = angle.sin_cos();
    dispatch!(level(), _ => for (z, v) in position.iter_mut().zip(velocity) {
        (*z, *v) = (*z * cosine + *v * sine, *v * cosine - *z * sine);
    });
}

/// Moves the chains that accept, and updates `value`, the log density where each one is.
pub(super) fn step(
    density: &mut dyn Density,
    position: &mut [Lanes],
    value: &mut LaneSums,
    kicks: u8,
    rng: &mut Stream,
) -> Verdict {
    let (mut moved, mut velocity, mut gradient) = (
        position.to_vec(),
        vec![Lanes::ZERO; position.len()],
        Vec::new(),
    );
    Noise::new(rng).fill(level(), &mut velocity);
    let (before, hardest) = (kinetic_energy(&velocity), TUNING.steps.hardest_kick);
    let angle =
        rng.random_range(TUNING.steps.shortest_turn..TUNING.steps.longest_turn) / f32::from(kicks);
    for kick in 0..kicks.min(TUNING.steps.most_taken) {
        rotate(
            &mut moved,
            &mut velocity,
            if kick == 0 { angle / 2.0 } else { angle },
        );
        density.gradient(&moved, &mut gradient);
        dispatch!(level(), _ => for ((v, &z), &g) in velocity.iter_mut().zip(&moved).zip(&gradient) {
            *v += ((g + z) * angle).clamped(hardest);
        });
    }
    rotate(&mut moved, &mut velocity, angle / 2.0);
    let (reached, after) = (density.log_value(&moved), kinetic_energy(&velocity));

    let mut verdict = Verdict {
        accepted: [false; LANES],
        acceptance: 0.0,
    };
    for lane in 0..LANES {
        let kinetic = if Bug::NoKineticEnergy.is_planted() {
            0.0
        } else {
            before.0[lane] - after.0[lane]
        };
        let gain = (reached.0[lane] - value.0[lane] + kinetic) as f32;
        let chance = if gain >= 0.0 {
            1.0
        } else {
            gain.exp().max(0.0)
        };
        verdict.acceptance += chance / LANES as f32;
        if gain.is_finite() && rng.random::<f32>() < chance {
            (verdict.accepted[lane], value.0[lane]) = (true, reached.0[lane]);
        }
    }
    dispatch!(level(), _ => for (z, moved) in position.iter_mut().zip(&moved) {
        z.take(moved, &verdict.accepted);
    });
    verdict
}
