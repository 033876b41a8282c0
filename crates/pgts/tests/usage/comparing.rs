use pgts::serving::{Evidence, Snapshot};
use pgts::{Bandit, Observation};
use rand::RngExt;

use super::*;

fn seeded(seed: u64) -> Bandit {
    Bandit::builder().floor(0.5).seed(seed).build().unwrap()
}

/// The first winner of a test that is read after every 250 of 15,000 views. With `has_context`, a
/// visitor's device moves both arms' rates alike.
fn winner(rates: [f64; 2], has_context: bool, seed: u64) -> Option<usize> {
    let (bandit, rng) = (seeded(seed), &mut stream(seed));
    let visitors = [("phone", 1.3), ("desktop", 0.7)].map(|(device, factor)| match has_context {
        true => (offer(2).context(one("device", device)), factor),
        false => (offer(2), 1.0),
    });
    (0..60).find_map(|_| {
        for _ in 0..250 {
            let (request, factor) = &visitors[rng.random_range(0..2)];
            let decision = bandit.choose(request).unwrap();
            bandit
                .learn(
                    &decision,
                    rng.random_bool(factor * rates[index(decision.arm())])
                        .into(),
                )
                .unwrap();
        }
        bandit
            .compare(&offer(2))
            .unwrap()
            .winner
            .as_deref()
            .map(index)
    })
}

#[test]
fn equal_arms_get_a_winner_in_at_most_one_test_of_twenty() {
    for (has_context, runs) in [(false, 100), (true, 40)] {
        let named = (0..runs)
            .filter_map(|seed| winner([0.03; 2], has_context, seed))
            .count();
        assert!(20 * named as u64 <= runs, "{named} of {runs}");
    }
}

#[test]
fn four_percent_against_two_is_called_in_nine_tests_of_ten() {
    for (has_context, runs) in [(false, 100), (true, 40)] {
        let called = (0..runs)
            .filter(|&seed| winner([0.02, 0.04], has_context, seed) == Some(1))
            .count();
        assert!(10 * called as u64 >= 9 * runs, "{called} of {runs}");
    }
}

#[test]
fn a_test_with_no_context_counts_the_latest_event() {
    let bandit = seeded(1);
    bandit
        .observe(&[0, 1].map(|at| Observation::new(arm(at), 300.0, 1e4)))
        .unwrap();
    bandit
        .observe(&[Observation::new(arm(1), 1.0, 1.0)])
        .unwrap();
    assert_eq!(bandit.compare(&offer(2)).unwrap().arms[1].trials, 10_001.0);
}

#[test]
fn over_all_visitors_an_arm_gains_nothing_from_having_had_the_keen_ones() {
    // By raw counts, arm 0 has 9.3% and arm 1 has 3.5%. For each kind of visitor, arm 1 is better.
    let cells = [
        (0, 1, 0.1, 9e4),
        (0, 0, 0.02, 9e3),
        (1, 1, 0.13, 1e4),
        (1, 0, 0.03, 1.91e5),
    ];
    let ways: [fn(i32) -> Value; 4] = [
        Value::from,
        |keen| (keen == 1).into(),
        |keen| keen.to_string().into(),
        |keen| [["news", "any"], ["sport", "any"]][keen as usize].into(),
    ];
    for written in ways {
        let bandit = seeded(2);
        let event = |(at, keen, rate, trials)| {
            Observation::new(arm(at), rate * trials, trials).context(one("keen", written(keen)))
        };
        bandit.observe(&cells.map(event)).unwrap();
        let sent = Evidence::assemble(&offer(2), &bandit.evidence_since(None).pieces).unwrap();
        for test in [
            bandit.compare(&offer(2)),
            Snapshot::of(&bandit).compare(&offer(2), &sent, None),
        ]
        .map(Result::unwrap)
        {
            assert_eq!(test.winner.as_deref(), Some("1"), "{test:?}");
            for (found, truth) in test.arms.iter().zip([0.14 / 3.0, 0.19 / 3.0]) {
                assert!(
                    (found.value_low..found.value_high).contains(&truth)
                        && found.value_high - found.value_low < 0.01,
                    "{found:?}"
                );
            }
        }
    }
}

#[test]
fn in_a_context_the_chance_of_being_best_is_near_that_of_a_long_pool() {
    let mut squares = 0.0;
    for seed in 0..12 {
        let (bandit, rng) = (seeded(seed), &mut stream(seed));
        let event = |at: usize| {
            Observation::new(arm(at % 3), rng.random_bool(0.05).into(), 1.0)
                .context(one("phone", rng.random_bool(0.5)))
        };
        bandit
            .observe(&(0..6000).map(event).collect::<Vec<_>>())
            .unwrap();
        let request = offer(3).context(one("phone", true));
        let long = bandit
            .with_draws(4096)
            .unwrap()
            .predict(&request, 0.9)
            .unwrap();
        for (found, reference) in bandit.compare(&request).unwrap().arms.iter().zip(long) {
            squares += (found.chance_best - reference.chance_best).powi(2) / 36.0;
        }
    }
    // Counting wins among the 64 draws would be off by 0.05.
    assert!(squares.sqrt() < 0.03, "{}", squares.sqrt());
}

#[test]
fn the_two_features_that_change_the_best_arm_explain_the_most() {
    let visitor = |rng: &mut Stream| {
        let (age, region, income) = (
            rng.random_range(18.0..80.0),
            rng.random_range(0..3),
            normal(rng),
        );
        let mut context = one("age", age)
            .with("region", region.to_string())
            .with("income", income);
        for idle in 0..3 {
            context = context
                .with(format!("n{idle}"), normal(rng))
                .with(format!("c{idle}"), rng.random_range(0..5).to_string());
        }
        // Income moves every arm alike, so it is no reason to prefer one.
        let rate = |at: usize| {
            0.03 * (0.3 * income).exp()
                * (1.0 + f64::from(at == region))
                * (1.0 + f64::from(at == 3 * usize::from(age > 50.0)))
        };
        (context, [0, 1, 2, 3].map(rate))
    };
    let is_found = |&seed: &u64| {
        let (bandit, rng) = (seeded(seed), &mut stream(seed));
        let event = |at: usize| {
            let (context, rates) = visitor(rng);
            Observation::new(
                arm(at % 4),
                rng.random_bool(rates[at % 4].min(1.0)).into(),
                1.0,
            )
            .context(context)
        };
        bandit
            .observe(&(0..20_000).map(event).collect::<Vec<_>>())
            .unwrap();
        let (snapshot, mut sizes) = (
            Snapshot::of(&bandit),
            [(); 2].map(|()| std::collections::BTreeMap::<String, f64>::new()),
        );
        for _ in 0..12 {
            let request = offer(4).context(visitor(rng).0);
            for (why, sizes) in [bandit.explain(&request), snapshot.explain(&request)]
                .map(Result::unwrap)
                .into_iter()
                .zip(&mut sizes)
            {
                assert!(
                    (why.base + why.contributions.iter().map(|part| part.lead).sum::<f64>()
                        - why.lead)
                        .abs()
                        < 1e-6
                );
                why.contributions
                    .into_iter()
                    .for_each(|part| *sizes.entry(part.feature).or_default() += part.lead.abs());
            }
        }
        sizes.iter().all(|sizes| {
            sizes
                .values()
                .filter(|&&size| size >= sizes["age"].min(sizes["region"]))
                .count()
                == 2
        })
    };
    assert!((0..5).filter(is_found).count() >= 4);
}
