use rand::RngExt;
use rand_distr::{Beta, Binomial, Distribution};

use super::counts::{Posterior, figures};
use super::draws::{self, Scored};
use super::worth::Worth;
use super::*;
use crate::decide::Request;
use crate::decide::RewardSums;
use crate::posterior::sigmoid;
use crate::random::{Stream, normal, stream};
use crate::schema::{Arm, Features, Value};
use crate::settings::Outcome;

fn arms(count: usize) -> Vec<Arm> {
    (0..count).map(|arm| Arm::new(arm.to_string())).collect()
}

fn worths(arms: &[Arm]) -> Vec<Worth> {
    let worth = |arm: &Arm| Worth {
        factor: arm.value().unwrap_or(1.0),
        offset: 0.0,
    };
    arms.iter().map(worth).collect()
}

fn compare_counts(arms: &[Arm], records: &[RewardSums], outcome: Outcome) -> Comparison {
    let all = Posterior::of_each(records, &worths(arms), outcome);
    let (grids, unused) = (
        all.iter().map(Posterior::grid).collect(),
        vec![0.0; arms.len()],
    );
    Comparison::new(
        figures(arms, grids, &unused, &unused),
        Basis::Counts,
        |at| all[at].rewards(),
        |a, b| Some(all[a].against(&all[b], false)),
    )
}

fn records(counts: &[(f64, f64)]) -> Vec<RewardSums> {
    let record = |&(successes, trials): &(f64, f64)| RewardSums {
        successes,
        trials,
        ..RewardSums::default()
    };
    counts.iter().map(record).collect()
}

fn of_counts(arms: &[Arm], counts: &[(f64, f64)]) -> Comparison {
    compare_counts(arms, &records(counts), Outcome::Rate)
}

#[test]
fn counts_give_the_chances_and_losses_of_draws_from_the_betas() {
    let cases: [&[(f64, f64)]; 4] = [
        &[(400.0, 1e4), (430.0, 1e4), (20.0, 600.0)],
        &[(0.0, 0.0), (0.0, 5.0), (7.0, 7.0)],
        &[(0.0, 300.0), (2.0, 3000.0), (2.0, 3000.0)],
        &[(3e7, 1e9), (30_005_000.0, 1e9), (30.0, 1e3)],
    ];
    let (rng, count) = (&mut stream(1, 0), 200_000);
    for (counts, values) in cases
        .iter()
        .flat_map(|counts| [(counts, [1.0; 3]), (counts, [2.0, 2.0, 2.5])])
    {
        let valued: Vec<_> = arms(3)
            .into_iter()
            .zip(values)
            .map(|(arm, value)| arm.with_value(value))
            .collect();
        let posteriors = Posterior::of_each(&records(counts), &worths(&valued), Outcome::Rate);
        let shapes = posteriors.iter().map(Posterior::shape);
        let betas: Vec<_> = shapes.map(|(a, b)| Beta::new(a, b).unwrap()).collect();
        let draws: Vec<[f64; 3]> = (0..count)
            .map(|_| [0, 1, 2].map(|at| values[at] * betas[at].sample(rng)))
            .collect();
        let share =
            |of: &dyn Fn(&[f64; 3]) -> f64| draws.iter().map(of).sum::<f64>() / f64::from(count);
        let best = |draw: &[f64; 3]| draw[0].max(draw[1]).max(draw[2]);
        for (at, arm) in of_counts(&valued, counts).arms.iter().enumerate() {
            let chance = share(&|draw| f64::from(draw[at] == best(draw)));
            assert!(
                (arm.chance_best - chance).abs() < 0.006,
                "{arm:?} against {chance}"
            );
            let [loss, squares] =
                [1, 2].map(|power| share(&|draw| (best(draw) - draw[at]).powi(power)));
            assert!(
                (arm.expected_loss - loss).abs()
                    < 4.5 * (squares / f64::from(count)).sqrt() + 1e-5 * arm.value,
                "{arm:?} against {loss}"
            );
            assert!(
                (share(&|draw| f64::from((arm.value_low..arm.value_high).contains(&draw[at])))
                    - 0.95)
                    .abs()
                    < 0.004
            );
        }
    }
}

/// Reads a test after every 250 views, half of which go to the leader, until `stop` says so.
fn ever(rates: &[f64], views: usize, rng: &mut Stream, stop: impl Fn(&Comparison) -> bool) -> bool {
    let (arms, mut counts) = (arms(rates.len()), vec![(0.0, 0.0); rates.len()]);
    let mut shares = vec![(rates.len() as f64).recip(); rates.len()];
    (0..views / 250).any(|_| {
        for ((counts, rate), share) in counts.iter_mut().zip(rates).zip(&shares) {
            let trials = (125.0 * (share + (rates.len() as f64).recip())).round();
            counts.0 += Binomial::new(trials as u64, *rate).unwrap().sample(rng) as f64;
            counts.1 += trials;
        }
        let comparison = of_counts(&arms, &counts);
        shares = comparison.arms.iter().map(|arm| arm.chance_best).collect();
        stop(&comparison)
    })
}

#[test]
fn equal_arms_rarely_get_a_winner_and_a_doubled_rate_soon_does() {
    let rng = &mut stream(2, 0);
    let mut count = |rates: &[f64], runs: usize, stop: fn(&Comparison) -> bool| {
        (0..runs).filter(|_| ever(rates, 15_000, rng, stop)).count()
    };
    assert!(count(&[0.03, 0.03], 300, |test| test.winner.is_some()) <= 15);
    assert!(
        count(&[0.03, 0.03], 100, |test| test
            .arms
            .iter()
            .any(|arm| arm.chance_best > 0.95))
            > 20,
        "the naive rule must fail"
    );
    assert!(
        count(&[0.02, 0.04], 200, |test| test.winner.as_deref()
            == Some("1"))
            >= 180
    );
}

#[test]
fn heavy_tailed_amounts_rarely_get_a_false_winner() {
    let (rng, arms) = (&mut stream(3, 0), arms(2));
    let mut wins = |means: [f64; 2], spreads: [f64; 2]| {
        let mut records = [RewardSums::default(); 2];
        (0..25).any(|_| {
            for ((record, mean), spread) in records.iter_mut().zip(means).zip(spreads) {
                for _ in (0..400)
                    .filter(|_| rng.random_bool(0.05))
                    .collect::<Vec<_>>()
                {
                    let amount = mean * (spread * normal(rng) - spread * spread / 2.0).exp();
                    record.successes += 1.0;
                    record.total += amount;
                    record.total_of_squares += amount * amount;
                }
                record.trials += 400.0;
            }
            compare_counts(&arms, &records, Outcome::Amount)
                .winner
                .is_some()
        })
    };
    assert!((0..200).filter(|_| wins([50.0, 50.0], [1.5, 1.5])).count() <= 10);
    assert!((0..200).filter(|_| wins([50.0, 50.0], [0.5, 1.5])).count() <= 10);
    assert!((0..50).filter(|_| wins([50.0, 100.0], [1.0, 1.0])).count() >= 45);
}

#[test]
fn a_test_can_stop_with_no_winner_but_not_on_one_lucky_click() {
    let verdict = |counts: &[(f64, f64)]| {
        let test = of_counts(&arms(counts.len()), counts);
        (test.winner, test.can_stop)
    };
    assert_eq!(verdict(&[(3e4, 1e6), (3e4, 1e6)]), (None, true));
    assert_eq!(verdict(&[(1.0, 1.0), (0.0, 60.0)]), (None, false));
    assert_eq!(
        verdict(&[(0.0, 1000.0), (50.0, 1000.0)]),
        (Some("1".into()), true)
    );
    assert_eq!(verdict(&[(0.0, 0.0), (50.0, 1000.0)]), (None, false));
    assert_eq!(verdict(&[(0.0, 1e6), (0.0, 1e6)]), (None, false));
    assert_eq!(verdict(&[(5.0, 100.0)]), (None, true));
}

#[test]
fn draws_keep_what_the_arms_have_in_common() {
    let rng = &mut stream(4, 0);
    let common: Vec<f64> = (0..4096).map(|_| normal(rng)).collect();
    let rewards = [0.0, 0.1].map(|lead| {
        common
            .iter()
            .map(|x| sigmoid(x - 3.0 + lead + 0.1 * normal(rng)))
            .collect()
    });
    let scored = Scored {
        rewards: rewards.into(),
        outcome: Some(Outcome::Rate),
        gross: vec![0.0; 2],
        rates: vec![0.0; 2],
        effect: 1.0,
    };
    let test = draws::figures(&arms(2), &scored, &worths(&arms(2)), &[1e4; 2]);
    // Φ(0.1 / (0.1 √2)). As independent arms they would be nearly level.
    assert!((test[1].chance_best - 0.7602).abs() < 0.02, "{test:?}");
}

#[test]
fn a_lead_is_split_as_a_known_model_has_it() {
    let number = |features: &Features, name| match features.get(name) {
        Some(Value::Number(number)) => *number,
        _ => 0.0,
    };
    let centres = |request: &Request| {
        let [x, y, idle] = ["x", "y", "idle"].map(|name| number(request.context_features(), name));
        let own = |arm: &Arm| {
            if arm.id() == "a" {
                0.25 + 2.0 * x + x * y
            } else {
                0.0
            }
        };
        Ok(request
            .arms()
            .iter()
            .map(|arm| (own(arm) + idle - number(arm.features(), "price")) as f32)
            .collect())
    };
    let priced = |id, price| Arm::new(id).with_features(Features::new().with("price", price));
    let context = Features::new().with("x", 1).with("y", 1).with("idle", 3);
    let request =
        Request::new([priced("c", 9.0), priced("b", 1.0), priced("a", 2.0)]).context(context);
    let why = explain(
        &request,
        None,
        &[Features::new()],
        Some(Outcome::Rate),
        centres,
    )
    .unwrap();
    let parts: Vec<_> = why
        .contributions
        .iter()
        .map(|part| (&*part.feature, part.lead))
        .collect();
    assert_eq!(
        (&*why.arm, why.runner_up.as_deref(), why.lead, why.base),
        ("a", Some("b"), 2.25, 0.25)
    );
    assert_eq!(
        parts,
        [("x", 2.5), ("price", -1.0), ("y", 0.5), ("idle", 0.0)]
    );
    let served = explain(
        &request,
        Some("c"),
        &[Features::new()],
        Some(Outcome::Rate),
        centres,
    )
    .unwrap();
    assert_eq!(
        (served.runner_up.as_deref(), served.lead),
        (Some("a"), -10.25)
    );
}
