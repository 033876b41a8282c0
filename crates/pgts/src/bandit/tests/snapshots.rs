//! Holdouts and tables, decided from a trained pool.

use pgts_testing::frequency_error;

use crate::decide::Decider;
use crate::random::{normal, stream};
use crate::serving::{Holdout, Row, Scored, Snapshot, choose_baseline};
use crate::{Arm, Bandit, Decision, Features, Group, Observation, Outcome, Request};

fn arms(count: usize) -> Vec<Arm> {
    (0..count).map(|arm| Arm::new(arm.to_string())).collect()
}

fn trained() -> Decider {
    let bandit = Bandit::builder().seed(7).build().unwrap();
    let counts = |(arm, clicks)| Observation::new(arm, clicks, 100.0);
    let seen = arms(4).into_iter().zip([12.0, 10.0, 9.0, 2.0]).map(counts);
    bandit.observe(&seen.collect::<Vec<_>>()).unwrap();
    Decider::seeded(bandit.published.get(), 7)
}

#[test]
fn a_holdout_states_the_probabilities_of_both_groups_together() {
    let (snapshot, request) = (trained(), Request::new(arms(4)).top(3));
    let holdout = Holdout {
        share: 0.3,
        baseline: &["2".into()],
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
        stated(choose_baseline(&request, &["3".into()]).unwrap())[1],
        [1.0, 0.0, 0.0, 0.0]
    );
    assert!(choose_baseline(&request, &["4".into()]).is_err());
}

#[test]
fn a_unit_stays_in_its_group_and_shares_bound_the_mixture() {
    let snapshot = trained();
    let mut arms = arms(4);
    arms[0] = arms[0].clone().with_max_share(0.3);
    arms[3] = arms[3].clone().with_min_share(0.1);
    let request = Request::new(arms);
    let choose = |share, unit: &str, salt| {
        let holdout = Holdout {
            share,
            unit: Some(unit),
            salt,
            baseline: &[],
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
    let shares = decision.probabilities();
    assert!((shares[0] - 0.3).abs() < 1e-9 && (shares[3] - 0.1).abs() < 1e-9);
    assert_eq!(Decision::from_json(&decision.to_json()).unwrap(), decision);
    assert!(choose(0.5, "a", "").is_err());
    assert_eq!(choose(1.0, "a", "").unwrap().propensity(), 1.0);
}

fn scored<T>(snapshot: &Decider, request: &Request, work: impl Fn(Scored) -> T) -> T {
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
    let choose = |snapshot: &Decider, key: u32| {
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
