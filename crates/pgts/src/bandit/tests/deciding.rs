use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{arm, counts, offer, one, seeded};
use crate::random::{normal, stream};
use crate::testing::click;
use crate::{Arm, Bandit, Decision, Observation, Request};

/// The largest gap between how often an arm got a slot and `stated`, in standard errors.
fn worst_frequency_error(bandit: &Bandit, request: &Request, stated: &Decision) -> f64 {
    const DECISIONS: f64 = 20_000.0;
    let mut served = vec![vec![0.0; stated.arms().len()]; stated.ranking().len()];
    for _ in 0..DECISIONS as usize {
        for (served, slot) in served
            .iter_mut()
            .zip(bandit.choose(request).unwrap().ranking())
        {
            let arm: usize = slot.arm().parse().unwrap();
            assert_eq!(slot.propensity(), slot.probabilities()[arm]);
            served[arm] += 1.0;
        }
    }
    let stated = stated
        .ranking()
        .iter()
        .flat_map(|slot| slot.probabilities());
    let error = |(count, p): (&f64, &f64)| {
        (count - DECISIONS * p).abs() / (DECISIONS * p * (1.0 - p)).sqrt().max(1e-9)
    };
    served
        .iter()
        .flatten()
        .zip(stated)
        .map(error)
        .fold(0.0, f64::max)
}

#[test]
fn served_frequencies_match_the_stated_probabilities() {
    // Arms 3 to 5 are unseen. With values, the last four are worthless, so they always tie.
    let valued = (0..6).map(|index| arm(index).with_value([2.0, 1.5, 0.0, 0.0, 0.0, 0.0][index]));
    let valued = Request::new(valued.collect::<Vec<_>>()).top(4);
    for request in [offer(6), offer(6).top(3), valued] {
        let [plain, floored] = [0.0, 0.1].map(|floor| {
            let bandit = Bandit::builder().floor(floor).seed(41).build().unwrap();
            bandit
                .observe(&[
                    counts(0, 0.1, 500.0),
                    counts(1, 0.12, 250.0),
                    counts(2, 0.02, 500.0),
                ])
                .unwrap();
            bandit
        });
        for bandit in [&plain, &floored] {
            let error = worst_frequency_error(bandit, &request, &bandit.choose(&request).unwrap());
            assert!(error < 4.0, "off by {error:.1} standard errors");
        }
        let unseen = request
            .clone()
            .context(one("city", "new").with("likes", ["also", "new"]));
        assert!(worst_frequency_error(&plain, &unseen, &plain.choose(&unseen).unwrap()) < 4.0);
        // The planted bug: probabilities that forget the floor.
        assert!(worst_frequency_error(&floored, &request, &plain.choose(&request).unwrap()) > 6.0);
    }
}

#[test]
fn arms_that_all_tie_share_evenly() {
    let worthless = Request::new([0, 1, 2, 3].map(|index| arm(index).with_value(0.0)));
    let (bandit, decision) = (seeded(42), seeded(42).choose(&worthless).unwrap());
    assert_eq!(decision.probabilities(), [0.25; 4]);
    assert!(worst_frequency_error(&bandit, &worthless, &decision) < 4.0);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(43), failure_persistence: None, ..Default::default() })]

    #[test]
    fn probabilities_add_up_and_decisions_survive_json(
        values in prop::collection::vec(prop::option::of(0u8..3), 1..12),
        slots in 1usize..12,
        floor in prop::sample::select(vec![0.0, 0.03, 1.0]),
        exploration in prop::sample::select(vec![0.0, 0.5]),
        age: Option<i32>,
    ) {
        let describe = |(index, value): (usize, &Option<u8>)| {
            let arm = arm(index).with_features(one("<new>", index % 2 == 0));
            value.map_or(arm.clone(), |value| arm.with_value(value.into()))
        };
        let arms: Vec<Arm> = values.iter().enumerate().map(describe).collect();
        let request = Request::new(arms).top(slots.min(values.len())).context(one("age", age)).time(0.1);
        let bandit = Bandit::builder().floor(floor).exploration(exploration).seed(43).build()?;
        bandit.learn(&bandit.choose(&request)?, 1.0)?;
        let decision = bandit.choose(&request)?;
        for slot in decision.ranking() {
            prop_assert!(slot.propensity() > 0.0);
            prop_assert!((slot.probabilities().iter().sum::<f64>() - 1.0).abs() < 1e-12);
        }
        for arm in 0..values.len() {
            prop_assert!(decision.ranking().iter().map(|slot| slot.probabilities()[arm]).sum::<f64>() < 1.0 + 1e-12);
        }
        prop_assert_eq!(Decision::from_json(&decision.to_json())?, decision);
    }
}

#[test]
fn values_rank_by_rate_times_value() {
    let bandit = seeded(44);
    bandit
        .observe(&[counts(0, 0.04, 1e6), counts(1, 0.01, 1e6)])
        .unwrap();
    let winner = |bid| {
        bandit
            .choose(&Request::new([arm(0), arm(1).with_value(bid)]))
            .unwrap()
            .probabilities()
            .to_vec()
    };
    // The arm that trails keeps a little of the fading floor, which is 0.04 for a tie.
    assert!(winner(3.5)[1] < 0.002);
    assert!(winner(4.5)[0] < 0.002);
}

#[test]
fn a_ranking_is_learnt_slot_by_slot() {
    let bandit = seeded(45);
    let decision = bandit.choose(&offer(5).top(3)).unwrap();
    bandit
        .observe(
            &decision
                .observations(decision.ranking()[1].arm(), 0.5)
                .unwrap(),
        )
        .unwrap();
    let learnt: Vec<_> = bandit
        .totals()
        .arms
        .iter()
        .map(|arm| (arm.successes, arm.trials))
        .collect();
    assert_eq!(learnt, [(0.0, 1.0), (0.5, 1.0), (0.0, 1.0)]);

    // Arm 2 has only had the second slot, which halves a rate. In the first it would be the best.
    let bandit = seeded(45);
    let second = |arm, rate| counts(arm, rate, 1e6).slot(1);
    bandit
        .observe(&[counts(0, 0.04, 1e6), second(0, 0.02), second(2, 0.03)])
        .unwrap();
    assert_eq!(
        bandit
            .choose(&Request::new([arm(0), arm(2)]))
            .unwrap()
            .probabilities(),
        [0.0, 1.0]
    );
}

#[test]
fn the_context_changes_which_arm_wins_even_among_unseen_arms() {
    let (bandit, topics) = (seeded(46), ["tech", "food"]);
    let article = |index: usize| arm(index).with_features(one("topic", topics[index % 2]));
    let seen = (0..400).flat_map(|index| {
        topics.map(|taste| {
            let clicks = if taste == topics[index % 2] {
                100.0
            } else {
                10.0
            };
            Observation::new(article(index), clicks, 1000.0).context(one("taste", taste))
        })
    });
    bandit.observe(&seen.collect::<Vec<_>>()).unwrap();
    for (wanted, taste) in topics.into_iter().enumerate() {
        let request =
            |first| Request::new([article(first), article(first + 1)]).context(one("taste", taste));
        assert_eq!(
            bandit.choose(&request(0)).unwrap().probabilities()[wanted],
            1.0
        );
        assert!(bandit.choose(&request(1000)).unwrap().probabilities()[wanted] > 0.75);
    }
}

#[test]
fn units_change_no_choice() {
    let choices = |shift: f64, unit: f64| {
        let (bandit, rng) = (seeded(47), &mut stream(47, 0));
        let priced = |index| arm(index).with_features(one("price", shift + unit * index as f64));
        let round = |_| {
            let x = normal(rng);
            let request = Request::new([0, 1, 2].map(priced)).context(one("x", shift + unit * x));
            let decision = bandit.choose(&request).unwrap();
            let chosen: f64 = decision.arm().parse().unwrap();
            bandit
                .learn(&decision, click((chosen - 1.0) * x - 1.0, rng))
                .unwrap();
            chosen
        };
        (0..1000).map(round).collect::<Vec<_>>()
    };
    let plain = choices(0.0, 1.0);
    for (shift, unit) in [(0.0, 1e-8), (0.0, 1e8), (1e6, 1e-3), (-40.0, 1.8)] {
        assert_eq!(choices(shift, unit), plain, "{shift} ± {unit}");
    }
}

#[test]
fn estimates_match_the_counts() {
    let bandit = Bandit::builder().draws(4096).seed(48).build().unwrap();
    bandit
        .observe(&[counts(0, 0.0400, 1e5), counts(1, 0.0410, 1e5)])
        .unwrap();
    let estimates = bandit.predict(&offer(2), 0.95).unwrap();
    // So much data makes each rate normal. The tolerances are 4 standard errors of 2,000 draws.
    let sd = (0.04f64 * 0.96 / 1e5).sqrt();
    assert!((estimates[0].rate - 0.04).abs() < 0.09 * sd);
    assert!((estimates[0].low - (0.04 - 1.96 * sd)).abs() < 0.24 * sd);
    assert!((estimates[0].high - (0.04 + 1.96 * sd)).abs() < 0.24 * sd);
    assert!((estimates[1].chance_best - 0.872).abs() < 0.03);
    let diagnostics = bandit.diagnostics();
    assert_eq!(
        (
            diagnostics.rows,
            diagnostics.coefficients,
            diagnostics.failure
        ),
        (2, 3, None)
    );
    assert!(diagnostics.acceptance > 0.9 && diagnostics.effective_draws.is_none());
}

#[test]
fn decisions_go_on_while_the_learner_is_busy() {
    let (bandit, done) = (seeded(49), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let busy = bandit.learner();
        scope
            .spawn(|| bandit.choose(&offer(3)).unwrap())
            .join()
            .unwrap();
        drop(busy);
        let decide = || {
            let mut version = 0;
            while !done.load(Relaxed) {
                let decision = bandit.choose(&offer(3).context(one("x", 0.5))).unwrap();
                assert!(decision.model_version() >= version);
                assert!((decision.probabilities().iter().sum::<f64>() - 1.0).abs() < 1e-12);
                version = decision.model_version();
            }
        };
        let _deciders = [scope.spawn(decide), scope.spawn(decide)];
        let learn = || {
            (0..200).try_for_each(|n| {
                bandit.observe(&[counts(n % 3, 0.5, 2.0).context(one("x", n as f64))])
            })
        };
        let learnt = [scope.spawn(learn), scope.spawn(learn)].map(|learner| learner.join());
        done.store(true, Relaxed);
        assert!(learnt.iter().all(|result| matches!(result, Ok(Ok(())))));
    });
    assert_eq!(bandit.totals().trials, 800.0);
}
