//! Geweke's test and calibration of the kernel, on a small model that shares no code with it.

use std::sync::Arc;

use fearless_simd::Level;

use super::lanes::FORCED;
use super::*;
use crate::linalg::{mean, variance};
use crate::posterior::Counts;
use crate::posterior::planted::{Bug, PLANTED};
use crate::random::{Stream, normal, stream};
use crate::testing::{click, column};
use rand::RngExt;

/// (x₁, x₂, trials)
const ROWS: [(f32, f32, u32); 7] = [
    (-1.2, 0.0, 1),
    (-0.4, 0.0, 1),
    (0.1, 1.5, 3),
    (0.3, 0.0, 20),
    (0.8, 0.0, 1),
    (1.9, 0.0, 2),
    (-0.7, 0.0, 5),
];

const ARMS: usize = 3;

/// The prior's means and standard deviations: three shared coefficients, then each arm's two.
/// The second of those is weak enough to be in the tail.
const PRIORS: [(f64, f64); 9] = [
    (-2.0, 1.5),
    (0.5, 1.0),
    (0.0, 1.2),
    (0.0, 1.5),
    (0.0, 0.2),
    (0.0, 1.5),
    (0.0, 0.7),
    (0.0, 1.5),
    (0.0, 2.0),
];

/// The first arm has also seen its constant through this much normal noise, as a folded summary.
const NOISE: f64 = 1.3;

fn feature(arm: usize) -> f32 {
    1.0 - 0.8 * arm as f32
}

fn draw_theta(rng: &mut Stream) -> Vec<f64> {
    PRIORS
        .iter()
        .map(|(mean, sd)| mean + sd * normal(rng))
        .collect()
}

fn score(theta: &[f64], arm: usize, (x1, x2, _): (f32, f32, u32)) -> f64 {
    let slope = f64::from(feature(arm)) * theta[1] + theta[4 + 2 * arm];
    theta[0] + theta[3 + 2 * arm] + slope * f64::from(x1) + theta[2] * f64::from(x2)
}

fn log_likelihood(theta: &[f64], problem: &Problem) -> f64 {
    let of_row = |arm: usize, i: usize| {
        let (score, counts) = (score(theta, arm, ROWS[i]), problem.blocks[arm].counts[i]);
        counts.successes * score - counts.trials * score.exp().ln_1p()
    };
    (0..ARMS * ROWS.len())
        .map(|at| of_row(at / ROWS.len(), at % ROWS.len()))
        .sum()
}

fn at_prior_mean(priors: &[(f64, f64)]) -> Coefficients {
    let mut set = Coefficients::new(1, 0, 2);
    for &(mean, sd) in priors {
        set.push(mean, |_| Lanes::ZERO);
        set.normals.push(Normal {
            precision: sd.powi(-2),
            shift: mean / sd / sd,
        });
    }
    set
}

/// The problem of fresh rewards under θ.
fn draw_data(theta: &[f64], rng: &mut Stream) -> Problem {
    let block = |arm: usize| {
        let mut block = Block {
            width: 3,
            own_columns: vec![0, 1],
            own: at_prior_mean(&PRIORS[3 + 2 * arm..][..2]),
            ..Block::default()
        };
        for row in ROWS {
            block.rows.entries.extend([
                Entry::new(0, 1.0),
                Entry::new(1, row.0),
                Entry::new(2, row.1),
            ]);
            block.rows.end_row();
            block.counts.push(Counts {
                successes: (0..row.2).map(|_| click(score(theta, arm, row), rng)).sum(),
                trials: row.2.into(),
            });
        }
        block.links = (0..)
            .zip([1.0, feature(arm), 1.0])
            .map(|(j, weight)| Link {
                column: j,
                shared: j,
                weight,
            })
            .collect();
        let seen = theta[0] + theta[3] + NOISE * normal(rng);
        block.factor = (arm == 0).then(|| {
            Arc::new(DenseFactor {
                precision: vec![NOISE.powi(-2)],
                shift: vec![seen / NOISE / NOISE],
            })
        });
        block
    };
    Problem {
        blocks: (0..ARMS).map(block).collect(),
        shared: at_prior_mean(&PRIORS[..3]),
    }
}

fn chain(problem: &Problem, lane: usize) -> Vec<f64> {
    let sets = [&problem.shared]
        .into_iter()
        .chain(problem.blocks.iter().map(|block| &block.own));
    sets.flat_map(|set| set.centre.iter().zip(&set.deviations[0]))
        .map(|(centre, lanes)| centre + f64::from(lanes.0[lane]))
        .collect()
}

/// One step from θ. The centre and the approximation depend on the data, and not on θ.
fn step_from(theta: &[f64], problem: &mut Problem, rng: &mut Stream) {
    let mut expansions = vec![Expansion::default(); ARMS];
    let approximation = problem.find_mode(&mut expansions, true);
    expansions
        .iter_mut()
        .zip(&problem.blocks)
        .for_each(|(expansion, block)| expansion.find_root(block));
    let sets = [&mut problem.shared]
        .into_iter()
        .chain(problem.blocks.iter_mut().map(|block| &mut block.own));
    let places = sets.flat_map(|set| set.centre.iter().zip(&mut set.deviations[0]));
    places
        .zip(theta)
        .for_each(|((centre, lanes), theta)| *lanes = Lanes([(theta - centre) as f32; LANES]));
    problem.find_slopes(&expansions);
    problem.step(&expansions, &approximation, true, rng.random());
}

/// Drawing data given θ and θ given data, in turn, must leave θ at its prior (Geweke 2004).
fn geweke() -> f64 {
    const RUNS: u64 = 2000;
    let mut averages = Vec::new();
    for run in 0..RUNS {
        let rng = &mut stream(13, run);
        let (mut theta, mut sums) = (draw_theta(rng), [0.0; 28]);
        for lane in 0..10 {
            let mut problem = draw_data(&theta, rng);
            let before = log_likelihood(&theta, &problem);
            step_from(&theta, &mut problem, rng);
            theta = chain(&problem, 7 * lane);
            let z: Vec<f64> = theta
                .iter()
                .zip(PRIORS)
                .map(|(x, (mean, sd))| (x - mean) / sd)
                .collect();
            let moments = (0..9).flat_map(|j| [z[j], z[j] * z[j] - 1.0, z[j] * z[(j + 3) % 9]]);
            sums.iter_mut()
                .zip(moments.chain([log_likelihood(&theta, &problem) - before]))
                .for_each(|(sum, x)| *sum += x);
        }
        averages.extend(sums);
    }
    let error = |values: Vec<f64>| mean(&values).abs() / (variance(&values) / RUNS as f64).sqrt();
    (0..28)
        .map(|j| error(column(&averages, 28, j)))
        .fold(0.0, f64::max)
}

const AFRESH: Plan = Plan {
    shared_move: true,
    shared_step: true,
    restart: true,
    steps: 3,
};

/// Among draws from its posterior, the θ that made the data has a uniform rank (Talts et al. 2018).
fn calibration() -> f64 {
    const RUNS: u64 = 2000;
    let mut histograms = [[0.0; 8]; 10];
    for run in 0..RUNS {
        let rng = &mut stream(14, run);
        let truth = draw_theta(rng);
        let mut problem = draw_data(&truth, rng);
        problem.update(AFRESH, rng).unwrap();
        let extend = |theta: Vec<f64>| [&theta[..], &[log_likelihood(&theta, &problem)]].concat();
        let (draws, truth): (Vec<_>, _) = (
            (0..7)
                .map(|lane| extend(chain(&problem, 9 * lane)))
                .collect(),
            extend(truth),
        );
        for (j, histogram) in histograms.iter_mut().enumerate() {
            histogram[draws.iter().filter(|draw| draw[j] < truth[j]).count()] += 1.0;
        }
    }
    let expected = RUNS as f64 / 8.0;
    histograms
        .as_flattened()
        .iter()
        .map(|count| (count - expected).abs() / (expected * 7.0 / 8.0).sqrt())
        .fold(0.0, f64::max)
}

fn assert_only_bugs_fail(worst_error: fn() -> f64) {
    let error = worst_error();
    assert!(error < 4.0, "off by {error:.1} standard errors");
    for bug in [Bug::NoKineticEnergy, Bug::ArmsLeftBehind] {
        PLANTED.set(Some(bug));
        let error = worst_error();
        PLANTED.set(None);
        assert!(
            error > 6.0,
            "{bug:?} went unseen: off by only {error:.1} standard errors"
        );
    }
}

#[test]
fn the_kernel_passes_gewekes_test() {
    assert_only_bugs_fail(geweke);
}

#[test]
fn an_update_is_calibrated() {
    assert_only_bugs_fail(calibration);
}

#[test]
fn every_instruction_set_moves_the_chains_alike() {
    let run = |level: Level| {
        let rng = &mut stream(15, 0);
        let mut problem = draw_data(&draw_theta(rng), rng);
        FORCED.set(Some(level));
        problem.update(Plan { steps: 1, ..AFRESH }, rng).unwrap();
        FORCED.set(None);
        (0..LANES)
            .flat_map(|lane| chain(&problem, lane))
            .collect::<Vec<f64>>()
    };
    let portable = run(Level::baseline());
    for level in pgts_simd::SimdPath::ALL
        .iter()
        .filter_map(|path| path.level())
    {
        let worst = run(level)
            .iter()
            .zip(&portable)
            .map(|(a, b)| (a - b).abs())
            .fold(0.0, f64::max);
        assert!(worst < 1e-3, "{level:?} is off by {worst}");
    }
}
