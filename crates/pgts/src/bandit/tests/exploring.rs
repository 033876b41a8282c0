use super::{counts, offer, play, seeded};
use crate::random::stream;

const RUNS: u64 = 20;

/// A new arm's share of rounds 4,000 to 5,000, beside three that are well known, in each run.
fn late_shares(rate: f64) -> impl Iterator<Item = f64> {
    (0..RUNS).map(move |run| {
        let (bandit, rng, rates) = (seeded(run), &mut stream(51, run), [0.03, 0.04, 0.05, rate]);
        bandit
            .observe(&[0, 1, 2].map(|arm| counts(arm, rates[arm], 1e5)))
            .unwrap();
        play(&bandit, &rates, 4000, rng);
        play(&bandit, &rates, 1000, rng)[3]
    })
}

#[test]
fn a_better_new_arm_takes_over() {
    // At the promised 97%, four or more failures in 20 have a chance of 0.3%.
    assert!(late_shares(0.12).filter(|&share| share <= 0.9).count() < 4);
}

#[test]
fn a_useless_new_arm_is_dropped() {
    assert!(late_shares(0.0).all(|share| share < 0.05));
}

#[test]
fn none_of_a_thousand_arms_is_shut_out() {
    let (bandit, rng) = (seeded(52), &mut stream(52, 0));
    let first = bandit.choose(&offer(1000)).unwrap();
    assert!(
        first
            .probabilities()
            .iter()
            .all(|&p| (p - 0.001).abs() < 1e-12)
    );
    // Every arm has had a few failures, so the ones that win no draw can come back only by a redraw.
    bandit
        .observe(
            &(0..1000)
                .map(|arm| counts(arm, 0.0, 3.0))
                .collect::<Vec<_>>(),
        )
        .unwrap();
    let shares = play(&bandit, &[0.0; 1000], 30_000, rng);
    assert_eq!(shares.iter().filter(|&&share| share == 0.0).count(), 0);
}
