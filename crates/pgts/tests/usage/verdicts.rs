//! Tests of two arms outside the textbook, each read after every 250 views.
//!
//! `PGTS_LONG=20 cargo test -p pgts --test usage false_winners -- --nocapture` prints the manual's table.

use std::collections::VecDeque;

use pgts::serving::reconfigure;
use pgts::{Basis, Comparison, Decision, Layout, Observation, Outcome};

use super::*;

const BATCH: usize = 250;
const VIEWS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum World {
    Steady,
    /// Both rates climb to more than three times their start.
    Rising,
    /// The same, but only counts are learnt, with a time for each batch.
    RisingCounts,
    /// The rates climb, and the second arm joins after a quarter of the views.
    Late,
    /// The same, learnt as single events with no time and no propensity.
    LateEvents,
    /// Log-normal orders, learnt as one total for each arm and batch.
    Totals,
    /// A visitor keeps their first decision, comes about ten times, and has a rate of their own.
    Regulars,
    /// Country and language mostly agree, and the first arm does well only where they do.
    Correlated,
    /// The same as a randomised trial, whose log has no propensities.
    CorrelatedLog,
    /// The second arm's rewards take most of the window.
    Slow,
    /// Scores that lie close to their mean.
    Graded,
    /// The arms are in two slots of a ranking, with a third.
    Ranking,
    /// Rewards from -20 to 40, and a second arm whose value is 3.
    Range,
}

struct Test {
    world: World,
    /// The arms' mean rewards, but for what the world adds.
    rates: [f64; 2],
    bandit: Bandit,
    rng: Stream,
    views: usize,
    regulars: Vec<(Decision, f64)>,
    /// Slow rewards, each with the view at which it comes.
    coming: VecDeque<(usize, Decision)>,
}

impl Test {
    fn new(world: World, rates: [f64; 2], floor: f64, seed: u64) -> Self {
        let builder = Bandit::builder().floor(floor).seed(seed);
        let builder = match world {
            World::Totals => builder.outcome(Outcome::Amount),
            World::Slow => builder.reward_window(2000.0),
            _ => builder,
        };
        let mut bandit = builder.build().unwrap();
        if world == World::Range {
            let mut settings = bandit.settings();
            settings.reward_range = [-20.0, 40.0];
            reconfigure(&mut bandit, settings).unwrap();
        }
        Self {
            world,
            rates,
            bandit,
            rng: stream(seed),
            views: 0,
            regulars: Vec::new(),
            coming: VecDeque::new(),
        }
    }

    fn offer(&self) -> Request {
        match self.world {
            World::Range => Request::new([arm(0), arm(1).with_value(3.0)]),
            _ => offer(2),
        }
    }

    fn click(&mut self, rate: f64) -> f64 {
        self.rng.random_bool(rate.min(1.0)).into()
    }

    /// One view. It returns what is to be learnt with the rest of its batch.
    fn view(&mut self) -> Option<Observation> {
        use World::*;
        let (world, rates, now) = (self.world, self.rates, self.views);
        self.views += 1;
        let (country, agrees) = (self.rng.random_bool(0.5), self.rng.random_bool(0.8));
        let context = match world {
            Correlated | CorrelatedLog => {
                one("country", country).with("language", country == agrees)
            }
            _ => Features::new(),
        };
        let rate = |at: usize| match world {
            Rising | RisingCounts | Late | LateEvents => {
                rates[at] * 2.0 * (1.0 - 0.7 * 0.5f64.powf(now as f64 / 2500.0))
            }
            Correlated | CorrelatedLog if at == 0 => rates[0] * if agrees { 1.2 } else { 0.2 },
            // Either arm is then worth 600 times its rate.
            Range => (20.0 + 600.0 * rates[at] / [1.0, 3.0][at]) / 60.0,
            _ => rates[at.min(1)] * if at == 2 { 0.5 } else { 1.0 },
        };
        let request = match world {
            Late | LateEvents if now < VIEWS / 4 => offer(1),
            Slow => offer(2).time(now as f64),
            Ranking => offer(3).top(2),
            _ => self.offer().context(context.clone()),
        };
        let mut decision = self.bandit.choose(&request).unwrap();
        let mut keenness = 1.0;
        if world == Regulars {
            if self.regulars.is_empty() || self.rng.random_bool(0.1) {
                self.regulars
                    .push((decision, log_normal(1.0, 1.3, &mut self.rng)));
            }
            let recent = self.rng.random_range(0..self.regulars.len().min(20));
            (decision, keenness) = self.regulars[self.regulars.len() - 1 - recent].clone();
        }
        let at = match world {
            CorrelatedLog | Totals => self.rng.random_range(0..2),
            _ => index(decision.arm()),
        };
        let mut reward = self.click(keenness * rate(at));
        match world {
            RisingCounts | LateEvents | CorrelatedLog | Totals => {
                let size = if world == Totals {
                    log_normal(50.0, 1.3, &mut self.rng)
                } else {
                    1.0
                };
                return Some(Observation::new(arm(at), reward * size, 1.0).context(context));
            }
            Slow => {
                self.bandit.shown(&decision).unwrap();
                match at {
                    _ if reward == 0.0 => {}
                    0 => self.coming.push_front((now, decision)),
                    _ => self.coming.push_back((now + 1500, decision)),
                }
                while let Some((_, due)) = self.coming.pop_front_if(|next| next.0 <= now) {
                    self.bandit.reward(due.id(), 1.0, Some(now as f64)).unwrap();
                }
                return None;
            }
            Graded => reward = 0.7 + rates[at] + 0.1 * (self.rng.random::<f64>() - 0.5),
            Ranking => {
                let second = decision.ranking()[1].arm();
                let below = self.click(0.6 * rate(index(second)));
                let earned = |arm: &Arm| if arm.id() == second { below } else { reward };
                self.bandit
                    .observe(&decision.observe_slots(earned).unwrap())
                    .unwrap();
                return None;
            }
            _ => {}
        }
        self.bandit.learn(&decision, reward).unwrap();
        None
    }

    fn read(&mut self) -> Comparison {
        let mut events: Vec<_> = (0..BATCH).filter_map(|_| self.view()).collect();
        if matches!(self.world, World::RisingCounts | World::Totals) {
            let total = |at: usize| {
                let own = events.iter().filter(|event| index(event.arm.id()) == at);
                let own: Vec<f64> = own.map(|event| event.counts.successes).collect();
                let rewarded = own.iter().filter(|&&reward| reward > 0.0).count();
                let row = Observation::new(arm(at), rewarded as f64, own.len() as f64);
                match self.world {
                    World::Totals => row.total(own.iter().sum::<f64>().abs()),
                    _ => row.time(3600.0 * self.views as f64),
                }
            };
            events = vec![total(0), total(1)];
        }
        self.bandit.observe(&events).unwrap();
        self.bandit.compare(&self.offer()).unwrap()
    }

    /// The first reading within so many views at which `stop` holds, and the views that it took.
    fn until(mut self, views: usize, stop: fn(&Comparison) -> bool) -> Option<(Comparison, usize)> {
        (0..views / BATCH).find_map(|_| {
            Some(self.read())
                .filter(stop)
                .map(|test| (test, self.views))
        })
    }
}

fn has_winner(test: &Comparison) -> bool {
    test.winner.is_some()
}

fn keep(test: &Comparison) -> usize {
    let losses = test
        .arms
        .iter()
        .map(|arm| (arm.expected_loss, index(&arm.arm)));
    losses.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1
}

#[test]
fn false_winners_are_rare_in_every_world_and_a_doubled_rate_is_called() {
    use World::*;
    let runs = 20 * std::env::var("PGTS_LONG").map_or(1, |factor| factor.parse::<u64>().unwrap());
    let worlds = [
        Steady,
        Rising,
        RisingCounts,
        Late,
        LateEvents,
        Totals,
        Regulars,
        Correlated,
        CorrelatedLog,
        Slow,
        Graded,
        Ranking,
        Range,
    ];
    let mut all = 0;
    for world in worlds {
        // Half the tests have no floor, where the split is least even.
        let equal = |seed: &u64| Test::new(world, [0.03; 2], 0.5 * (seed % 2) as f64, *seed);
        let named = (0..runs)
            .filter_map(|seed| equal(&seed).until(VIEWS, has_winner))
            .count();
        let call =
            |seed| match Test::new(world, [0.02, 0.04], 0.5, seed).until(6 * VIEWS, has_winner) {
                Some((test, views)) if test.winner.as_deref() == Some("1") => views,
                _ => usize::MAX,
            };
        let mut views: Vec<_> = (0..runs / 4).map(call).collect();
        views.sort_unstable();
        let (share, median) = (named as f64 / runs as f64, views[views.len() / 2]);
        println!("| {world:?} | {:.1}% | {median} |", 100.0 * share);
        assert!(
            share <= 0.05 + 2.0 * (0.05 * 0.95 / runs as f64).sqrt(),
            "{world:?}"
        );
        assert!(median < usize::MAX, "{world:?}");
        all += named;
    }
    assert!(20 * all as u64 <= runs * worlds.len() as u64, "{all}");
}

#[test]
fn can_stop_does_not_keep_a_worse_arm_whose_rewards_come_sooner() {
    let kept =
        |seed| Test::new(World::Slow, [0.04, 0.06], 0.0, seed).until(30_000, |test| test.can_stop);
    let kept: Vec<_> = (0..30)
        .filter_map(kept)
        .map(|(test, _)| keep(&test))
        .collect();
    let wrong = kept.iter().filter(|&&arm| arm == 0).count();
    assert!(kept.len() >= 10 && wrong <= 5, "{kept:?}");
}

#[test]
fn intervals_for_graded_rewards_are_as_narrow_as_the_rewards_allow() {
    let mut test = Test::new(World::Graded, [0.02, 0.03], 1.0, 1);
    let found = (0..40).map(|_| test.read()).last().unwrap();
    assert_eq!(
        (found.winner.as_deref(), found.basis),
        (Some("1"), Basis::Randomised)
    );
    for arm in &found.arms {
        let ratio =
            (arm.value_high - arm.value_low) / (2.0 * 1.96 * (0.01 / 12.0 / arm.trials).sqrt());
        assert!((0.95..1.15).contains(&ratio), "{arm:?}");
    }
}

#[test]
fn figures_and_the_verdict_are_in_the_unit_of_a_range_that_a_copy_keeps() {
    let test = Test::new(World::Range, [0.0; 2], 0.0, 1);
    let counts =
        |(at, mean): (usize, f64)| Observation::new(arm(at), (mean + 20.0) / 60.0 * 5e3, 5e3);
    test.bandit
        .observe(&[(0, 9.0), (1, -5.0)].map(counts))
        .unwrap();
    let copy = Bandit::from_bytes(&test.bandit.to_bytes()).unwrap();
    let found = copy.compare(&test.offer()).unwrap();
    assert_eq!(found.winner.as_deref(), Some("0"));
    assert!((found.arms[0].value - 9.0).abs() < 0.1 && (found.arms[1].value + 15.0).abs() < 0.1);
    assert!(copy.probabilities(&test.offer()).unwrap()[0] > 0.99);
}

#[test]
fn an_arm_that_was_never_shown_neither_leads_nor_lets_a_test_end() {
    let bandit = Bandit::new();
    let counts = [100.0, 200.0].into_iter().enumerate();
    let counts: Vec<_> =
        (counts.map(|(at, clicks)| Observation::new(arm(at), clicks, 5e3))).collect();
    bandit.observe(&counts).unwrap();
    let test = bandit.compare(&offer(3)).unwrap();
    assert_eq!(
        (keep(&test), &test.winner, test.can_stop),
        (1, &None, false)
    );
    assert!((test.arms[2].rate - 0.03).abs() < 0.002 && test.warnings[0].contains("\"2\""));
}

#[test]
fn no_winner_is_named_where_some_visitors_could_not_get_an_arm() {
    // Members always get the second arm. Among the rest the first is better.
    for is_logged in [false, true] {
        let (bandit, rng) = (
            Bandit::builder().floor(1.0).build().unwrap(),
            &mut stream(1),
        );
        for _ in 0..8000 {
            let is_member = rng.random_bool(0.5);
            let first = arm(0).with_max_share(if is_member { 0.0 } else { 1.0 });
            let request = Request::new([first, arm(1)]).context(one("member", is_member));
            let decision = bandit.choose(&request).unwrap();
            let at = index(decision.arm());
            let reward = rng
                .random_bool(if is_member { 0.5 } else { [0.2, 0.1][at] })
                .into();
            let logged = Observation::new(arm(at), reward, 1.0).context(decision.context().clone());
            match is_logged {
                true => bandit
                    .observe(&[logged.propensity(decision.propensity())])
                    .unwrap(),
                false => bandit.learn(&decision, reward).unwrap(),
            }
        }
        let test = bandit.compare(&offer(2)).unwrap();
        assert!(
            test.winner.is_none() && test.warnings[0].contains("no chance"),
            "{test:?}"
        );
    }
}

/// A test in which only the keen visitors are offered arm 2, and the context does not say who they
/// are. That arm has `lift` times the others' rate.
fn test_with_an_arm_for_the_keen(is_layout: bool, lift: f64, seed: u64) -> Comparison {
    let (bandit, rng) = (seeded(seed).floor(0.3).build().unwrap(), &mut stream(seed));
    let requests = [2, 3].map(|count| match is_layout {
        true => {
            let factors = [("a", count), ("b", 2)];
            let factors = factors.map(|(name, count)| (name, Vec::from_iter((0..count).map(arm))));
            Request::from(&Layout::new(factors).unwrap())
        }
        false => offer(count).top(2),
    });
    for _ in 0..8000 {
        let is_keen = rng.random_bool(0.3);
        let decision = bandit.choose(&requests[usize::from(is_keen)]).unwrap();
        let click = |slot: &pgts::Slot| {
            let is_special = slot.arm() == "2" || slot.arm().contains("a=2");
            let rate = if is_keen { 0.15 } else { 0.03 } * if is_special { lift } else { 1.0 };
            f64::from(rng.random_bool(rate))
        };
        let clicks = Vec::from_iter(decision.ranking().iter().map(click));
        bandit.learn_slots(&decision, clicks).unwrap();
    }
    let bandit = Bandit::from_bytes(&bandit.to_bytes()).unwrap();
    bandit.refresh().unwrap();
    match is_layout {
        true => bandit.compare_by(&requests[1], "a").unwrap(),
        false => bandit.compare(&offer(3)).unwrap(),
    }
}

#[test]
fn an_item_or_an_option_gets_no_credit_for_the_visitors_it_was_offered_to() {
    for is_layout in [false, true] {
        for seed in 0..3 {
            let test = test_with_an_arm_for_the_keen(is_layout, 1.0, seed);
            assert!(!test.can_stop, "{test:?}");
            assert!(test.warnings[1].contains("other visitors"), "{test:?}");
        }
        let test = test_with_an_arm_for_the_keen(is_layout, 4.0, 0);
        assert_eq!(test.winner.as_deref(), Some("2"), "{test:?}");
    }
}

#[test]
fn a_logs_propensities_undo_who_got_which_arm() {
    // The worse arm goes mostly to the keen visitors, and the model is not told who they are.
    let (bandit, rng) = (Bandit::new(), &mut stream(2));
    let event = |_| {
        let is_keen = rng.random_bool(0.3);
        let shares = if is_keen { [0.9, 0.1] } else { [0.2, 0.8] };
        let at = usize::from(rng.random_bool(shares[1]));
        let reward = rng.random_bool([0.02, 0.03][at] * if is_keen { 8.0 } else { 1.0 });
        Observation::new(arm(at), reward.into(), 1.0).propensity(shares[at])
    };
    bandit
        .observe(&(0..40_000).map(event).collect::<Vec<_>>())
        .unwrap();
    let test = bandit.compare(&offer(2)).unwrap();
    assert_eq!(test.winner.as_deref(), Some("1"), "{test:?}");
    for (found, truth) in test.arms.iter().zip([0.062, 0.093]) {
        assert!(
            (found.value - truth).abs() < found.value_high - found.value_low,
            "{found:?}"
        );
    }
}

#[test]
fn the_order_of_events_with_no_time_means_nothing_if_they_come_arm_by_arm() {
    let rng = &mut stream(3);
    for (rows, trials) in [(30, 1000), (3000, 1)] {
        let mut clicks = |rate| (0..trials).filter(|_| rng.random_bool(rate)).count() as f64;
        let mut row = |at: usize| Observation::new(arm(at), clicks([0.1, 0.15][at]), trials.into());
        let events: Vec<_> = (0..2 * rows).map(|nth| row(nth / rows)).collect();
        let bandit = Bandit::new();
        bandit.observe(&events).unwrap();
        let test = bandit.compare(&offer(2)).unwrap();
        assert_eq!(
            (test.winner.as_deref(), test.basis),
            (Some("1"), Basis::Counts)
        );
        for (found, totals) in test.arms.iter().zip(bandit.totals().arms) {
            assert!(
                (found.rate - totals.successes / totals.trials).abs() < 1e-3,
                "{found:?}"
            );
        }
    }
}

#[test]
fn a_saved_test_goes_on_as_if_it_had_not_stopped() {
    for world in [
        World::Slow,
        World::Correlated,
        World::RisingCounts,
        World::Regulars,
    ] {
        let [mut kept, mut saved] = [(); 2].map(|()| Test::new(world, [0.02, 0.04], 0.5, 1));
        for _ in 0..12 {
            saved.bandit = Bandit::resume_from_bytes(&saved.bandit.to_bytes()).unwrap();
            assert_eq!(kept.read(), saved.read(), "{world:?}");
        }
    }
}
