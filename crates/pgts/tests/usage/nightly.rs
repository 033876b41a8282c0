//! Learning a day at a time, in a world that may move.

use pgts::{Decision, Observation, Outcome};
use pgts_testing::click;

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
            let result = |made: Decision| (rng.random_bool(RATES[index(made.arm())]), made);
            let mut results = Vec::from_iter(made.into_iter().map(result));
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

/// What some odds are multiplied by on a day, for an arm.
type Shock = fn(usize, usize) -> f64;

#[test]
fn daily_counts_settle_again_after_a_sale_or_an_outage() {
    let sale: Shock = |day, _| if day == 12 { 4.0 } else { 1.0 };
    let outage: Shock = |day, _| f64::from(!(12..14).contains(&day));
    let one_fails: Shock = |day, shown| f64::from(shown > 0 || !(12..16).contains(&day));
    let context = |cell: usize| {
        one("device", cell.is_multiple_of(2))
            .with("land", cell % 4 < 2)
            .with("age", (cell / 4) as f64)
    };
    for (shock, trials) in [sale, outage, one_fails]
        .into_iter()
        .flat_map(|shock| [(shock, 100), (shock, 100_000)])
    {
        let (bandit, rng) = (seeded(1).build().unwrap(), &mut stream(1));
        let rate = |shown: usize, cell: usize| RATES[shown] * (1.0 + 0.1 * cell as f64);
        for day in 0..24 {
            let of_cell = |at: usize| {
                let (shown, cell) = (at % 3, at / 3);
                let (rate, factor) = (rate(shown, cell), shock(day, shown));
                let rate = factor * rate / (1.0 - rate + factor * rate);
                counts(shown, rate, trials, day, rng).context(context(cell))
            };
            bandit
                .observe(&Vec::from_iter((0..36).map(of_cell)))
                .unwrap();
        }
        // Four standard errors of one small day's rate are about 40% of it.
        for (shown, found) in rates(&bandit, &offer(3).context(context(5)))
            .into_iter()
            .enumerate()
        {
            assert!(
                (found / rate(shown, 5)).ln().abs() < 0.4,
                "{trials}: {found}"
            );
        }
    }
}

#[test]
fn the_newest_day_counts_before_a_later_one_has_come() {
    let (bandit, rng) = (seeded(1).build().unwrap(), &mut stream(1));
    let changed = [0.02, 0.15, 0.02, 0.12];
    for day in 0..10 {
        bandit
            .observe(&dated(day, if day < 9 { RATES } else { changed }, rng))
            .unwrap();
    }
    let found = rates(&bandit, &offer(2).context(one("member", true)));
    assert!(found[1] > found[0], "{found:?}");
}

#[test]
fn a_layout_with_only_dates_keeps_its_best_page_through_a_sale() {
    let factor = |name| (name, Vec::from_iter((0..3).map(arm)));
    let pages = Request::from(&pgts::Layout::new(["a", "b", "c"].map(factor)).unwrap());
    let appeal = |page: &Decision| -> f64 {
        page.options()
            .iter()
            .map(|option| -0.4 * index(&option.1) as f64)
            .sum()
    };
    for seed in 0..4 {
        let (bandit, rng, mut late) = (seeded(seed).build().unwrap(), &mut stream(seed), 0.0);
        for day in 0..24 {
            let request = pages.clone().time(day as f64 * DAY);
            for page in Vec::from_iter((0..1500).map(|_| bandit.choose(&request).unwrap())) {
                let score = appeal(&page) - 2.0 + 1.4 * f64::from(day == 12);
                bandit.learn(&page, click(score, rng)).unwrap();
                late += f64::from(day >= 16) * appeal(&page).exp() / 12_000.0;
            }
        }
        assert!(late > 0.9, "{seed}: {late}");
    }
}

/// A day's counts of one arm.
fn counts(shown: usize, rate: f64, trials: u64, day: usize, rng: &mut Stream) -> Observation {
    let successes = rng.sample(rand_distr::Binomial::new(trials, rate).unwrap());
    Observation::new(arm(shown), successes as f64, trials as f64).time(day as f64 * DAY)
}

#[test]
fn a_sale_after_a_still_month_of_huge_counts_is_no_arms_doing() {
    for seed in 0..4 {
        let (bandit, rng) = (seeded(seed).build().unwrap(), &mut stream(seed));
        let of_day = |at: usize| {
            let (day, shown) = (at / 3, at % 3);
            let trials = if day / 20 == shown { 800_000 } else { 100_000 };
            counts(
                shown,
                RATES[shown] * if day == 30 { 3.0 } else { 1.0 },
                trials,
                day,
                rng,
            )
        };
        bandit
            .observe(&Vec::from_iter((0..180).map(of_day)))
            .unwrap();
        for (found, rate) in rates(&bandit, &offer(3)).into_iter().zip(RATES) {
            assert!(
                (found / rate).ln().abs() < 0.1,
                "{seed}: {found} for {rate}"
            );
        }
    }
}

#[test]
fn one_taste_that_moves_is_not_outvoted_by_those_that_stay() {
    let (bandit, rng) = (seeded(1).build().unwrap(), &mut stream(1));
    let segment = |at: usize| one("segment", ["a", "b", "c", "d"][at]);
    for day in 0..30 {
        let of_cell = |at: usize| {
            let rate = if at == 0 && day >= 25 { 0.6 } else { 0.3 };
            counts(at % 3, rate, 250_000, day, rng).context(segment(at / 3))
        };
        bandit
            .observe(&Vec::from_iter((0..12).map(of_cell)))
            .unwrap();
    }
    for (at, rate) in [(0, 0.6), (1, 0.3)] {
        let found = rates(&bandit, &offer(1).context(segment(at)))[0];
        assert!((found - rate).abs() < 0.02, "{found} for {rate}");
    }
}

#[test]
fn an_outage_says_nothing_of_who_likes_which_arm() {
    let context = |cell: usize| one("age", 18.0 + 4.0 * cell as f64);
    let slopes = [0.0, 0.06, -0.06];
    let rate = |shown: usize, cell: usize| 0.1 * (slopes[shown] * (cell as f64 - 5.5)).exp();
    for seed in 0..4 {
        let (bandit, rng) = (seeded(seed).build().unwrap(), &mut stream(seed));
        let found = |cell: usize| rates(&bandit, &offer(3).context(context(cell)));
        for day in 0..30 {
            // Each age gets mostly the arm that looks best for it.
            let leaders =
                Vec::from_iter((0..12).map(found).map(|found| {
                    (0..3).max_by(|&one, &other| found[one].total_cmp(&found[other]))
                }));
            let of_cell = |at: usize| {
                let (shown, cell) = (at % 3, at / 3);
                let trials = 80 + 8000 * u64::from(leaders[cell] == Some(shown));
                let rate = rate(shown, cell) * f64::from(!(20..22).contains(&day));
                counts(shown, rate, trials, day, rng).context(context(cell))
            };
            bandit
                .observe(&Vec::from_iter((0..36).map(of_cell)))
                .unwrap();
        }
        // An arm's 960 trials of one day have a standard error of 0.1, and twice that at an end.
        for (cell, shown) in [0, 11]
            .into_iter()
            .flat_map(|cell| (0..3).map(move |at| (cell, at)))
        {
            let error = (found(cell)[shown] / rate(shown, cell)).ln();
            assert!(error.abs() < 0.8, "{seed}, {cell}, {shown}: {error}");
        }
    }
}
