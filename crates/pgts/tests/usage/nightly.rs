//! Learning a day at a time, in a world that may move.

use pgts::{Decision, Observation, Outcome};

use super::*;

const DAY: f64 = 86_400.0;
const RATES: [f64; 4] = [0.1, 0.06, 0.05, 0.04];

/// One day's decisions, with no learning between them.
fn serve(bandit: &Bandit, day: usize, count: usize, rng: &mut Stream) -> Vec<Decision> {
    let decide = |at: usize| {
        let time = 1.8e9 + (day as f64 + at as f64 / count as f64) * DAY;
        let request = offer(4).context(one("member", rng.random_bool(0.5)));
        bandit.choose(&request.time(time)).unwrap()
    };
    (0..count).map(decide).collect()
}

fn share(decisions: &[Decision], of: usize) -> f64 {
    let its = decisions.iter().filter(|made| index(made.arm()) == of);
    its.count() as f64 / decisions.len() as f64
}

/// How many standard errors each arm's predicted rate is from `truth`, at most.
fn worst_error(bandit: &Bandit, is_member: bool, truth: [f64; 4], trials: f64) -> f64 {
    let found = bandit.predict(&offer(4).context(one("member", is_member)), 0.9);
    let error = |(found, rate): (pgts::Estimate, f64)| {
        (found.rate - rate).abs() / (rate * (1.0 - rate) / trials).sqrt()
    };
    found
        .unwrap()
        .into_iter()
        .zip(truth)
        .map(error)
        .fold(0.0, f64::max)
}

/// A day of 12,000 events that have only its date. Members get `tastes`, and the others [`RATES`].
fn dated(day: usize, tastes: [f64; 4], rng: &mut Stream) -> Vec<Observation> {
    let event = |_| {
        let (shown, is_member) = (rng.random_range(0..4), rng.random_bool(0.5));
        let reward = rng.random_bool([RATES, tastes][usize::from(is_member)][shown]);
        let event = Observation::new(arm(shown), reward.into(), 1.0);
        event
            .context(one("member", is_member))
            .time(day as f64 * DAY)
    };
    (0..12_000).map(event).collect()
}

#[test]
fn a_day_that_is_sorted_by_reward_may_come_in_several_batches() {
    let (bandit, rng) = (seeded(1).build().unwrap(), &mut stream(1));
    for day in 0..4 {
        let mut events = dated(day, RATES, rng);
        events.sort_by_key(|event| event.counts.successes == 0.0);
        for batch in events.chunks(5000) {
            bandit.observe(batch).unwrap();
        }
        bandit.refresh().unwrap();
    }
    assert!(worst_error(&bandit, true, RATES, 6000.0) < 4.0);
}

#[test]
fn tastes_that_change_are_followed_through_a_log_that_has_only_dates() {
    let (bandit, rng) = (seeded(1).build().unwrap(), &mut stream(1));
    let tastes = |day: usize| [RATES, [0.02, 0.15, 0.02, 0.12]][day / 4 % 2];
    for day in 0..16 {
        bandit.observe(&dated(day, tastes(day), rng)).unwrap();
        bandit.refresh().unwrap();
    }
    // As if only the last day's events counted.
    assert!(worst_error(&bandit, true, tastes(15), 1500.0) < 4.0);
    assert!(worst_error(&bandit, false, RATES, 1500.0) < 4.0);
}

#[test]
fn the_clicks_of_a_day_may_be_learnt_before_its_misses() {
    let best_share = |seed| {
        let (bandit, rng, mut total) = (seeded(seed).build().unwrap(), &mut stream(seed), 0.0);
        for day in 0..12 {
            let made = serve(&bandit, day, 1500, rng);
            total += f64::from(day >= 4) * share(&made, 0) / 8.0;
            let click = |made: Decision| (rng.random_bool(RATES[index(made.arm())]), made);
            let mut results = Vec::from_iter(made.into_iter().map(click));
            results.sort_by_key(|result| !result.0);
            for (is_clicked, decision) in results {
                bandit.learn(&decision, is_clicked.into()).unwrap();
            }
        }
        total
    };
    let shares = Vec::from_iter((0..6).map(best_share));
    assert!(shares.iter().sum::<f64>() / 6.0 > 0.8, "{shares:?}");
}

#[test]
fn a_day_of_bots_does_not_cost_the_leader_its_place() {
    for seed in 0..4 {
        let (bandit, rng) = (seeded(seed).build().unwrap(), &mut stream(seed));
        for day in 0..18 {
            let visits = if day == 8 { 11 } else { 1 };
            for made in serve(&bandit, day, 1500 * visits, rng) {
                let is_clicked = rng.random_bool(RATES[index(made.arm())] / visits as f64);
                bandit.learn(&made, is_clicked.into()).unwrap();
            }
        }
        assert!(share(&serve(&bandit, 18, 500, rng), 0) > 0.5, "{seed}");
    }
}

#[test]
fn an_arm_whose_orders_have_shrunk_for_good_is_tried_less_and_less() {
    let mut late = 0.0;
    for seed in 0..4 {
        let bandit = seeded(seed).outcome(Outcome::Amount).build().unwrap();
        let rng = &mut stream(seed);
        for day in 0..22 {
            let made = serve(&bandit, day, 1500, rng);
            late += f64::from(day >= 14) * share(&made, 1) / 32.0;
            for made in made {
                let shown = index(made.arm());
                let size = [30.0, if day < 9 { 90.0 } else { 20.0 }, 30.0, 30.0][shown];
                let amount = f64::from(rng.random_bool(RATES[shown])) * log_normal(size, 0.5, rng);
                bandit.learn(&made, amount).unwrap();
            }
        }
    }
    // If every break were as likely to end, it would get half of every second day.
    assert!(late < 0.12, "{late}");
}
