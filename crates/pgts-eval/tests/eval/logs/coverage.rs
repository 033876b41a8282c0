//! How often the 95% intervals hold a known truth.

use std::fmt::Write;

use pgts_eval::Rate;
use pgts_eval::evaluate::{Evaluation, Target};
use rand::{RngExt, SeedableRng};
use rand_distr::Binomial;

use super::{Opened, Stream, World, cases, holds, open, trained};

/// The logger favours some arms 25 to 1, and on one device those are the worse ones.
fn world(rate: f64) -> World {
    let rates = |factors: [f64; 5]| factors.map(|factor| rate * factor).to_vec();
    World {
        rates: [
            rates([0.5, 0.7, 1.0, 1.2, 1.6]),
            rates([1.5, 1.2, 1.0, 0.8, 0.5]),
        ],
        logging: [
            vec![0.5, 0.3, 0.12, 0.06, 0.02],
            vec![0.4, 0.3, 0.2, 0.05, 0.05],
        ],
    }
}

/// A log as counts, which give what their events give and are far quicker to read.
fn counts(world: &World, events: u64, seed: u64, recorded: fn(f64) -> f64) -> Opened {
    let mut stream = Stream::seed_from_u64(seed);
    let mut some = |of, chance: f64| stream.sample(Binomial::new(of, chance.min(1.0)).unwrap());
    let mut text = String::from("device,arm,reward,n,propensity\n");
    let on_first = some(events, 0.5);
    for (device, mut left) in [on_first, events - on_first].into_iter().enumerate() {
        let (name, chances) = (World::DEVICES[device], &world.logging[device]);
        for (arm, &chance) in chances.iter().enumerate() {
            let trials = some(left, chance / chances[arm..].iter().sum::<f64>());
            let clicks = some(trials, world.rates[device][arm]);
            writeln!(text, "{name},{arm},{clicks},{trials},{}", recorded(chance)).unwrap();
            left -= trials;
        }
    }
    open(text, "trials=n context=device").unwrap()
}

fn halved(mut rate: Rate) -> Rate {
    rate.low = rate.low.midpoint(rate.value);
    rate.high = rate.high.midpoint(rate.value);
    rate
}

/// The shares of logs on which IPS, SNIPS and DR hold the truth, and would at half their width.
fn coverage(
    world: &World,
    target: Target<'_>,
    events: u64,
    logs: u64,
    recorded: fn(f64) -> f64,
) -> [[f64; 3]; 2] {
    let truth = world.truth(&match target {
        Target::Model(model) => world.probabilities(model),
        _ => world.uniform(),
    });
    let mut held = [[0; 3]; 2];
    for seed in 0..logs {
        let log = counts(world, events, seed, recorded);
        let result = Evaluation::new(target).seed(seed).run(&log.log).unwrap();
        for (at, rate) in [result.ips, result.snips, result.dr]
            .into_iter()
            .enumerate()
        {
            held[0][at] += u32::from(holds(rate, truth));
            held[1][at] += u32::from(holds(halved(rate), truth));
        }
    }
    held.map(|held| held.map(|held| f64::from(held) / logs as f64))
}

fn assert_covers(rate: f64, events: u64) {
    let world = world(rate);
    let model = trained(&world.log(20_000, 0, u64::MAX));
    for (name, target) in [
        ("uniform", Target::Uniform),
        ("model", Target::Model(&model)),
    ] {
        let [shares, halves] =
            coverage(&world, target, events, cases(600), |propensity| propensity);
        println!(
            "rate {rate}, {events} events, {name}: IPS, SNIPS and DR cover {shares:.3?}, and their halves {halves:.3?}"
        );
        // Far too wide an interval would be of no use either. Half of an exact one holds 67%.
        assert!(
            shares.iter().all(|&share| share > 0.93) && halves.iter().all(|&share| share < 0.85),
            "{name}: {shares:?} {halves:?}"
        );
    }
}

#[test]
fn intervals_cover_at_a_rate_of_two_percent() {
    assert_covers(0.02, 3_000);
}

#[test]
fn intervals_cover_at_a_rate_of_thirty_percent() {
    assert_covers(0.3, 1_000);
}

#[test]
fn planted_wrong_propensities_fail_to_cover() {
    let [shares, _] = coverage(&world(0.3), Target::Uniform, 4_000, 30, f64::sqrt);
    assert!(shares[0] < 0.5, "{shares:?}");
}
