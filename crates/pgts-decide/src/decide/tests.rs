//! The policy on made-up scores, against plain sorting and against how often it serves each arm.

use std::collections::BTreeMap;

use pgts_simd::SimdPath;
use pgts_testing::frequency_error;
use rand::RngExt;

use super::groups::Groups;
use super::repeats::Repeats;
use super::*;
use crate::lanes::Lanes;
use crate::random::{normal, stream};
use crate::schema::{Arm, Features, key};
use crate::settings::{Outcome, Settings};

fn arms(count: usize) -> Vec<Arm> {
    (0..count).map(|arm| Arm::new(arm.to_string())).collect()
}

/// The padding is filled with what would win if it were read.
fn scores_of(arms: usize, draws: usize, mut score: impl FnMut(usize, usize) -> f32) -> Scores {
    let mut scores = Scores::default();
    let rows = scores.reset(arms, draws);
    for (arm, row) in rows.chunks_mut(draws.next_multiple_of(64)).enumerate() {
        row.fill([f32::INFINITY, f32::NAN][arm % 2]);
        (0..draws).for_each(|draw| row[draw] = score(arm, draw));
    }
    scores
}

fn policy(request: &Request, floor: f64) -> Policy<'_> {
    let settings = Settings {
        floor,
        ..Settings::default()
    };
    Policy::new(request, &settings)
}

/// Returns the stated probabilities, once they have matched the frequencies.
fn served_as_stated(policy: Policy, scores: &Scores) -> Vec<Vec<f64>> {
    let rng = &mut stream(1, 0);
    let mut rank = || policy.rank(&mut scores.clone(), None, rng).unwrap();
    let stated = rank().chances;
    // How often each start of a ranking was served, and the product of its conditionals.
    let (mut starts, mut decisions) = (BTreeMap::<_, (f64, f64)>::new(), 0.0);
    let error = frequency_error(&stated, || {
        let (ranking, mut product) = (rank(), 1.0);
        for (slot, conditional) in ranking.conditionals.iter().enumerate() {
            product *= conditional;
            let start = starts.entry(ranking.served[..=slot].to_vec());
            start.or_insert((0.0, product)).0 += 1.0;
        }
        decisions += 1.0;
        let groups = Groups::new(policy.request, policy.row).unwrap();
        for (slot, &arm) in ranking.served.iter().enumerate() {
            assert!(groups.of(arm).is_some() && !groups.clashes(arm, &ranking.served[..slot]));
        }
        ranking.served
    });
    assert!(error < 4.2, "off by {error:.1} standard errors");
    for (start, (count, p)) in starts {
        // Square roots of counts have a standard error of a half, even where the counts are small.
        let error = 2.0 * ((count + 0.375).sqrt() - (decisions * p + 0.375).sqrt());
        assert!(
            p > 0.0 && error.abs() < 5.0,
            "{start:?} came {count} times at {p}"
        );
    }
    stated
}

fn assert_close(found: &[f64], expected: &[f64]) {
    let close = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-9;
    assert!(
        found.iter().zip(expected).all(close),
        "{found:?} is not {expected:?}"
    );
}

#[test]
fn every_simd_path_agrees_with_counting() {
    let rng = &mut stream(2, 0);
    for (count, draws, slots, grain) in [
        (1, 8, 1, 1e6),
        (20, 64, 1, 1e6),
        (20, 100, 1, 2.0),
        (7, 130, 7, 1.0),
        (300, 64, 10, 1e6),
        (2100, 8, 1, 3.0),
    ] {
        let scores = scores_of(count, draws, |_, _| (grain * normal(rng)).round() as f32);
        let mut expected = vec![vec![0.0; count]; slots];
        for (arm, draw) in (0..count * draws).map(|at| (at / draws, at % draws)) {
            let others = (0..count).map(|other| scores.of(other)[draw]);
            let above = others.clone().filter(|&x| x > scores.of(arm)[draw]).count();
            let tied = others.filter(|&x| x == scores.of(arm)[draw]).count();
            for slot in expected.iter_mut().skip(above).take(tied) {
                slot[arm] += 1.0 / (tied * draws) as f64;
            }
        }
        let request = Request::new(arms(count)).top(slots);
        for level in SimdPath::ALL.iter().filter_map(|path| path.level()) {
            let policy = Policy {
                level,
                ..policy(&request, 0.0)
            };
            let ranking = policy.rank(&mut scores.clone(), None, rng).unwrap();
            for (found, expected) in ranking.chances.iter().zip(&expected) {
                assert_close(found, expected);
            }
        }
    }
}

#[test]
fn scores_that_are_not_numbers_are_refused() {
    let request = Request::new(arms(3));
    let mut scores = scores_of(3, 64, |_, _| f32::NAN);
    assert!(policy(&request, 0.0).probabilities(&mut scores).is_err());
}

#[test]
fn twins_of_equal_value_get_equal_probabilities_in_every_slot() {
    let rng = &mut stream(3, 0);
    let mut scores = scores_of(7, 64, |_, _| normal(rng) as f32);
    scores.twins = vec![0, 1, 1, 3, 1, 1, 1];
    let mut arms = arms(7);
    (5..7).for_each(|arm| arms[arm] = arms[arm].clone().with_value(1.5));
    for slots in [1, 4] {
        let request = Request::new(arms.clone()).top(slots);
        let stated = served_as_stated(policy(&request, 0.1), &scores);
        for p in &stated {
            assert_eq!((p[1], p[1], p[5]), (p[2], p[4], p[6]));
        }
        assert!(stated[0][5] > 2.0 * stated[0][1]);
    }
}

/// Seven arms that fall further and further behind, with twins, ties and a fading floor.
fn trailing_arms(grain: f64) -> Scores {
    let rng = &mut stream(5, 0);
    let mut score = |arm: usize| (grain * (0.1 * normal(rng) - 0.12 * arm as f64)).round() / grain;
    let mut scores = scores_of(7, 70, |arm, _| score(arm) as f32);
    scores.twins = vec![0, 1, 2, 2, 4, 5, 6];
    scores.floor = fading_floor::FadingFloor::new(&Settings::default(), Shrink::NONE);
    scores
}

#[test]
fn the_fading_floor_keeps_every_arm_in_play_with_exact_probabilities() {
    for (slots, grain, floor) in [(1, 1e6, 0.0), (3, 1e6, 0.0), (3, 5.0, 0.1), (7, 5.0, 0.0)] {
        let request = Request::new(arms(7)).top(slots);
        let stated = served_as_stated(policy(&request, floor), &trailing_arms(grain));
        for slot in &stated {
            assert_close(&[slot.iter().sum()], &[1.0]);
        }
        let shown = |arm: usize| stated.iter().map(|slot| slot[arm]).sum::<f64>();
        assert!((0..7).all(|arm| shown(arm) > 0.0));
        if slots == 1 {
            assert!(shown(6) < shown(5) && shown(5) < 0.04 / 7.0);
        }
    }
}

#[test]
fn the_fading_floor_keeps_to_shares_and_to_eligible_arms() {
    let chances = |arms: Vec<Arm>, eligible: &[bool]| {
        let (request, row) = (
            Request::new(arms),
            &Row {
                eligible,
                ..Row::default()
            },
        );
        let policy = Policy {
            row,
            ..policy(&request, 0.05)
        };
        policy.probabilities(&mut trailing_arms(1e6)).unwrap()
    };
    let capped = |most: f64| {
        let mut arms = arms(7);
        arms[5] = arms[5].clone().with_max_share(most);
        chances(arms, &[])
    };
    assert_close(&capped(0.9), &chances(arms(7), &[]));
    assert_eq!(capped(0.0)[5], 0.0);
    assert_close(&[capped(0.0).iter().sum()], &[1.0]);
    let eligible = [true, false, true, true, true, true, true];
    assert_eq!(chances(arms(7), &eligible)[1], 0.0);
}

#[test]
fn values_and_prices_are_applied_to_rates_and_to_amounts() {
    let rng = &mut stream(4, 0);
    let scores = scores_of(4, 64, |_, _| 5.0 * normal(rng) as f32);
    let request = Request::new(arms(4));
    for (outcome, unit) in [(Outcome::Rate, 1e60), (Outcome::Amount, 1e-60)] {
        for prices in [&[][..], &[0.0, 0.5 * unit, 0.1 * unit, 0.0]] {
            let values = &[1.0, 3.0, 0.5, 9.0].map(|value| value * unit);
            let eligible = &[true, true, true, false];
            let row = &Row {
                values,
                prices,
                eligible,
                ..Row::default()
            };
            let mut expected = [0.1, 0.1, 0.1, 0.0];
            for draw in 0..64 {
                let net = |arm: usize| {
                    let odds = f64::from(scores.of(arm)[draw]).exp();
                    let reward = odds / (1.0 + f64::from(outcome == Outcome::Rate) * odds);
                    reward * values[arm] - prices.get(arm).unwrap_or(&0.0)
                };
                expected[(0..3).max_by(|&a, &b| net(a).total_cmp(&net(b))).unwrap()] += 0.7 / 64.0;
            }
            let policy = Policy {
                row,
                outcome,
                ..policy(&request, 0.3)
            };
            assert_close(
                &policy.probabilities(&mut scores.clone()).unwrap(),
                &expected,
            );
        }
    }
}

fn bounded(bounds: &[(f64, f64)]) -> Request {
    let arms = arms(bounds.len()).into_iter().zip(bounds);
    let arms = arms.map(|(arm, bounds)| arm.with_min_share(bounds.0).with_max_share(bounds.1));
    Request::new(arms.collect::<Vec<_>>())
}

#[test]
fn what_exceeds_a_share_goes_to_each_draws_runner_up() {
    // Arm 0 always leads. Arm 1 is second in three draws of four, and arm 2 in the rest.
    let scores = scores_of(4, 64, |arm, draw| {
        [9, 1, 2 * i8::from(draw % 4 == 0), -5][arm].into()
    });
    let free = (0.0, 1.0);
    for (bounds, floor, expected) in [
        (
            [(0.5, 1.0), free, free, (0.0, 0.1)],
            0.0,
            [1.0, 0.0, 0.0, 0.0],
        ),
        ([(0.0, 0.6), free, free, free], 0.0, [0.6, 0.3, 0.1, 0.0]),
        (
            [(0.0, 0.6), (0.0, 0.1), free, free],
            0.0,
            [0.6, 0.1, 0.3, 0.0],
        ),
        (
            [(0.0, 0.6), free, free, (0.2, 1.0)],
            0.0,
            [0.6, 0.15, 0.05, 0.2],
        ),
        ([free, free, free, (0.0, 0.0)], 0.3, [0.8, 0.1, 0.1, 0.0]),
        (
            [free, free, free, (0.97, 1.0)],
            0.3,
            [0.01, 0.01, 0.01, 0.97],
        ),
        ([(0.25, 0.25); 4], 0.1, [0.25; 4]),
    ] {
        let found = policy(&bounded(&bounds), floor).probabilities(&mut scores.clone());
        assert_close(&found.unwrap(), &expected);
    }
    for bounds in [(0.6, 1.0), (0.0, 0.4)] {
        let error = bounded(&[bounds; 2]).check().unwrap_err().to_string();
        assert!(error.starts_with("the shares cannot all hold"), "{error}");
    }
}

#[test]
fn any_shares_that_can_hold_do_hold() {
    let rng = &mut stream(5, 0);
    for case in 0..300 {
        // Bounds around probabilities that add up to 1. The largest cases run out of rounds.
        let count = [1, 2, 3, 5, 12, 400][case % 6];
        let inside: Vec<f64> = (0..count).map(|_| rng.random::<f64>().powi(3)).collect();
        let sum: f64 = inside.iter().sum();
        let mut around = |p: f64| {
            let [low, high] = [0, 1].map(|_| [0.0, 0.1, 1.0][rng.random_range(0..3)]);
            (p * (1.0 - low), (p * (1.0 + high)).min(1.0))
        };
        let bounds: Vec<_> = inside.iter().map(|p| around(p / sum)).collect();
        let mut scores = scores_of(count, 64, |_, _| (9.0 * normal(rng)).round() as f32);
        let floor = [0.0, 0.05, 1.0][rng.random_range(0..3)];
        let found = policy(&bounded(&bounds), floor)
            .probabilities(&mut scores)
            .unwrap();
        assert_close(&[found.iter().sum()], &[1.0]);
        assert!(
            found
                .iter()
                .zip(&bounds)
                .all(|(p, arm)| (arm.0..=arm.1).contains(p))
        );
    }
}

#[test]
fn rankings_with_shares_are_served_as_stated() {
    let rng = &mut stream(6, 0);
    let scores = scores_of(5, 64, |arm, _| normal(rng) as f32 - arm as f32);
    let request = bounded(&[(0.0, 0.3), (0.0, 1.0), (0.0, 1.0), (0.1, 1.0), (0.2, 1.0)]);
    for (slots, floor) in [(1, 0.1), (3, 0.0), (5, 0.2)] {
        let stated = served_as_stated(policy(&request.clone().top(slots), floor), &scores);
        assert_close(&[stated[0][0], stated[0][4]], &[0.3, 0.2]);
    }
}

/// Arm `i` has the topic `i / 2`, and the last of seven has none. Odd arms share a tag.
fn topical_arms() -> Vec<Arm> {
    let described = |(at, arm): (usize, Arm)| {
        let topic = (at < 6).then(|| (at / 2).to_string());
        let tags = vec![
            format!("own {at}"),
            if at % 2 == 1 {
                "odd".into()
            } else {
                format!("even {at}")
            },
        ];
        arm.with_features(Features::new().with("topic", topic).with("tags", tags))
    };
    arms(7).into_iter().enumerate().map(described).collect()
}

/// A repeat of the topic costs more under later draws, and one of a tag gains a little.
fn effect(name_key: u64, draw: usize) -> f32 {
    match name_key == key("topic") {
        true => -0.01 * draw as f32,
        false => 0.07,
    }
}

fn repeats_of(request: &Request, draws: usize) -> Repeats {
    Repeats::new(request, |name| {
        let block = |block| Lanes(std::array::from_fn(|lane| effect(name, 64 * block + lane)));
        Some((0..draws.div_ceil(64)).map(block).collect())
    })
}

#[test]
fn each_slot_goes_to_the_best_arm_given_those_above_on_every_simd_path() {
    let rng = &mut stream(7, 0);
    let scores = scores_of(7, 100, |_, _| 0.3 * normal(rng) as f32);
    let mut expected = vec![vec![0.0; 7]; 4];
    for draw in 0..100 {
        let mut page: Vec<usize> = Vec::new();
        for slot in &mut expected {
            let score = |arm: usize| {
                let topic = page.iter().any(|other| other / 2 == arm / 2);
                let tag = arm % 2 == 1 && page.iter().any(|other| other % 2 == 1);
                scores.of(arm)[draw]
                    + f32::from(topic) * effect(key("topic"), draw)
                    + f32::from(tag) * effect(key("tags"), draw)
            };
            let left = (0..7).filter(|arm| !page.contains(arm));
            let best = left.max_by(|&a, &b| score(a).total_cmp(&score(b))).unwrap();
            slot[best] += 0.01;
            page.push(best);
        }
    }
    let request = Request::new(topical_arms()).top(4);
    for level in SimdPath::ALL.iter().filter_map(|path| path.level()) {
        let policy = Policy {
            level,
            repeats: &repeats_of(&request, 100),
            ..policy(&request, 0.0)
        };
        let ranking = policy.rank(&mut scores.clone(), None, rng).unwrap();
        for (found, expected) in ranking.chances.iter().zip(&expected) {
            assert_close(found, expected);
        }
    }
}

#[test]
fn rankings_with_repeats_and_distinct_topics_are_served_as_stated() {
    let mut capped = topical_arms();
    capped[0] = capped[0].clone().with_max_share(0.3);
    capped[3] = capped[3].clone().with_min_share(0.2);
    let eligible = [true, true, true, true, false, false, true];
    // There are four distinct kinds of arm, and three among the eligible ones.
    for (arms, is_distinct, eligible, slots) in [
        (topical_arms(), false, &[][..], 5),
        (topical_arms(), true, &[], 4),
        (topical_arms(), true, &eligible, 3),
        (capped, true, &[], 4),
    ] {
        let request = Request::new(arms).top(5);
        let request = is_distinct
            .then_some("topic")
            .into_iter()
            .fold(request, Request::distinct);
        let policy = Policy {
            repeats: &repeats_of(&request, 70),
            row: &Row {
                eligible,
                ..Row::default()
            },
            ..policy(&request, 0.1)
        };
        let stated = served_as_stated(policy, &trailing_arms(1e6));
        assert_eq!(stated.len(), slots);
        stated
            .iter()
            .for_each(|slot| assert_close(&[slot.iter().sum()], &[1.0]));
    }
}
