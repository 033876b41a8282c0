//! The policy on made-up scores, against plain sorting and against how often it serves each arm.

use pgts_simd::SimdPath;
use rand::RngExt;

use super::*;
use crate::random::{normal, stream};
use crate::schema::Arm;
use crate::serving::{Snapshot, choose_baseline};
use crate::settings::{Outcome, Settings};
use crate::{Bandit, Features, Observation};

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

/// The largest gap between how often an arm got a slot and `stated`, in standard errors.
fn frequency_error(stated: &[Vec<f64>], mut serve: impl FnMut() -> Vec<usize>) -> f64 {
    const DECISIONS: f64 = 20_000.0;
    let mut counts = vec![vec![0.0; stated[0].len()]; stated.len()];
    for _ in 0..DECISIONS as usize {
        let served = serve();
        for (slot, &arm) in served.iter().enumerate() {
            assert!(!served[..slot].contains(&arm), "arm {arm} is served twice");
            counts[slot][arm] += 1.0;
        }
    }
    let error = |(count, p): (&f64, &f64)| {
        (count - DECISIONS * p).abs() / (DECISIONS * p * (1.0 - p)).sqrt().max(1e-6)
    };
    let pairs = counts.iter().flatten().zip(stated.iter().flatten());
    pairs.map(error).fold(0.0, f64::max)
}

/// Returns the stated probabilities, once they have matched the frequencies.
fn served_as_stated(policy: Policy, scores: &Scores) -> Vec<Vec<f64>> {
    let rng = &mut stream(1, 0);
    let mut rank = || -> (Vec<usize>, Vec<Vec<f64>>) {
        let ranking = policy.rank(&mut scores.clone(), rng).unwrap();
        ranking.into_iter().unzip()
    };
    let stated = rank().1;
    let error = frequency_error(&stated, || rank().0);
    assert!(error < 4.2, "off by {error:.1} standard errors");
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
            let ranking = policy.rank(&mut scores.clone(), rng).unwrap();
            for ((_, found), expected) in ranking.iter().zip(&expected) {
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

fn trained() -> Snapshot {
    let bandit = Bandit::builder().seed(7).build().unwrap();
    let counts = |(arm, clicks)| Observation::new(arm, clicks, 100.0);
    let seen = arms(4).into_iter().zip([12.0, 10.0, 9.0, 2.0]).map(counts);
    bandit.observe(&seen.collect::<Vec<_>>()).unwrap();
    let mut snapshot = Snapshot::of(&bandit);
    snapshot.seed = 7;
    snapshot
}

#[test]
fn a_holdout_states_the_probabilities_of_both_groups_together() {
    let (snapshot, request) = (trained(), Request::new(arms(4)).top(3));
    let holdout = Holdout {
        share: 0.3,
        baseline: Some("2"),
        ..Holdout::default()
    };
    let stated = |decision: Decision| -> Vec<_> {
        decision
            .ranking
            .into_iter()
            .map(|slot| slot.probabilities)
            .collect()
    };
    let mut visitors = (0..).map(|visitor| format!("visitor {visitor}"));
    for by_unit in [false, true] {
        let mut serve = || {
            let unit = visitors.next().filter(|_| by_unit);
            let holdout = Holdout {
                unit: unit.as_deref(),
                ..holdout
            };
            let decision = snapshot.choose_with_holdout(&request, &holdout).unwrap();
            let served = decision
                .ranking
                .iter()
                .map(|slot| slot.arm.parse().unwrap());
            let served: Vec<usize> = served.collect();
            assert!(decision.group() == Some(Group::Bandit) || served == [2, 0, 1]);
            served
        };
        let mixed = stated(snapshot.choose_with_holdout(&request, &holdout).unwrap());
        assert!(frequency_error(&mixed, &mut serve) < 4.2);
        // The planted bug: probabilities that forget the holdout.
        assert!(frequency_error(&stated(snapshot.choose(&request).unwrap()), serve) > 10.0);
    }
    assert_eq!(
        stated(choose_baseline(&request, Some("3")).unwrap())[1],
        [1.0, 0.0, 0.0, 0.0]
    );
    assert!(choose_baseline(&request, Some("4")).is_err());
}

#[test]
fn a_unit_stays_in_its_group_and_shares_bound_the_mixture() {
    let snapshot = trained();
    let request = bounded(&[(0.0, 0.3), (0.0, 1.0), (0.0, 1.0), (0.1, 1.0)]);
    let choose = |share, unit: &str, salt| {
        let holdout = Holdout {
            share,
            unit: Some(unit),
            salt,
            baseline: None,
        };
        snapshot.choose_with_holdout(&request, &holdout)
    };
    let held_out = |share, salt| -> Vec<u32> {
        let group = |unit: &u32| choose(share, &unit.to_string(), salt).unwrap().group();
        (0..200)
            .filter(|unit| group(unit) == Some(Group::Baseline))
            .collect()
    };
    let (few, more) = (held_out(0.1, "shop"), held_out(0.25, "shop"));
    assert_eq!(few, held_out(0.1, "shop"));
    assert_ne!(few, held_out(0.1, "news"));
    assert!(few.len() < more.len() && few.iter().all(|unit| more.contains(unit)));

    let decision = choose(0.25, "a", "").unwrap();
    assert_close(
        &[decision.probabilities()[0], decision.probabilities()[3]],
        &[0.3, 0.1],
    );
    assert_eq!(Decision::from_json(&decision.to_json()).unwrap(), decision);
    assert!(choose(0.5, "a", "").is_err());
    assert_eq!(choose(1.0, "a", "").unwrap().propensity(), 1.0);
}

fn scored<T>(snapshot: &Snapshot, request: &Request, work: impl Fn(Scored) -> T) -> T {
    let mut table = snapshot.table(request).unwrap();
    work(table.score(&[Features::new()]).unwrap().remove(0).unwrap())
}

#[test]
fn a_rows_choice_follows_from_its_key() {
    let (snapshot, request) = (trained(), Request::new(arms(4)));
    let terms = Row {
        seed: 8,
        eligible: &[false, true, true, true],
        ..Row::default()
    };
    let choose = |snapshot: &Snapshot, key: u32| {
        let row = Row {
            key: &key.to_le_bytes(),
            ..terms
        };
        scored(snapshot, &request, |scored| scored.choose(&row)).unwrap()
    };
    assert!((0..50).all(|key| choose(&snapshot, key) == choose(&snapshot.reseeded(), key)));
    let (stated, mut keys) = (
        scored(&snapshot, &request, |scored| scored.probabilities(&terms)).unwrap(),
        0..,
    );
    assert_eq!(stated[0], 0.0);
    assert!(
        frequency_error(&[stated], || vec![
            choose(&snapshot, keys.next().unwrap()).arm
        ]) < 4.2
    );
    for eligible in [&[false; 4][..], &[true; 3]] {
        assert!(
            scored(&snapshot, &request, |scored| scored
                .choose(&Row { eligible, ..terms }))
            .is_err()
        );
    }
}

#[test]
fn rows_that_are_scored_together_get_what_each_would_alone() {
    for outcome in [Outcome::Rate, Outcome::Amount] {
        let bandit = Bandit::builder()
            .outcome(outcome)
            .draws(100)
            .seed(9)
            .build()
            .unwrap();
        let rng = &mut stream(9, 0);
        let topic = |at: usize| format!("t{}", at % 3);
        let describe =
            |(at, arm): (usize, Arm)| arm.with_features(Features::new().with("topic", topic(at)));
        let request = Request::new(
            arms(8)
                .into_iter()
                .enumerate()
                .map(describe)
                .collect::<Vec<_>>(),
        );
        let visitor = |at: usize| {
            Features::new()
                .with("age", normal(rng))
                .with("likes", vec![topic(at / 4)])
        };
        let mut visitors: Vec<Features> = (0..600).map(visitor).collect();
        // Half of the arms have no events, and some of those are twins.
        let event = |(at, visitor): (usize, &Features)| {
            let reward = f64::from(at % 5 == 0);
            Observation::new(request.arms()[at % 4].clone(), reward, 1.0).context(visitor.clone())
        };
        bandit
            .observe(&visitors.iter().enumerate().map(event).collect::<Vec<_>>())
            .unwrap();
        visitors[3] = Features::new().with("age", "old");
        visitors[5] = Features::new().with("age", f64::NAN);
        let snapshot = Snapshot::of(&bandit);
        let mut table = snapshot.table(&request).unwrap();
        for some in [&visitors[..20], &visitors[20..27]] {
            for (scored, visitor) in table.score(some).unwrap().into_iter().zip(some) {
                let together = scored.and_then(|scored| scored.probabilities(&Row::default()));
                let alone = bandit.probabilities(&request.clone().context(visitor.clone()));
                assert_eq!(format!("{together:?}"), format!("{alone:?}"));
            }
        }
    }
}
