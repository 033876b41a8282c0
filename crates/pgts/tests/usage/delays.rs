use std::collections::BTreeMap;

use pgts::{Bandit, BanditBuilder, Outcome, Receipt, Span};
use rand::RngExt;

use super::*;

const HOUR: f64 = 3600.0;
const WEEK: f64 = 168.0 * HOUR;

/// A reward's chance, its amount and its median delay.
type Offer = (f64, f64, f64);

/// Steady traffic, whose rewards all come within the window.
struct Campaign {
    bandit: Bandit,
    rng: Stream,
    now: f64,
    /// By the bits of their times, which sort as the times do.
    coming: BTreeMap<(u64, String), f64>,
    /// Of each arm: its decisions, and the sum of their rewards.
    tallies: [(f64, f64); 2],
}

impl Campaign {
    fn new(builder: BanditBuilder, seed: u64) -> Self {
        let bandit = builder.reward_window(WEEK).seed(seed).build().unwrap();
        Self {
            bandit,
            rng: stream(seed),
            now: 1.75e9,
            coming: BTreeMap::new(),
            tallies: Default::default(),
        }
    }

    fn deliver(&mut self) {
        while let Some(next) = self
            .coming
            .first_entry()
            .filter(|next| next.key().0 <= self.now.to_bits())
        {
            let ((time, id), reward) = next.remove_entry();
            assert_eq!(
                self.bandit
                    .reward(&id, reward, Some(f64::from_bits(time)))
                    .unwrap(),
                Receipt::Accepted
            );
        }
    }

    /// Returns the last arm's share of these rounds.
    fn run(&mut self, offers: &[Offer], rounds: usize, weeks: f64) -> f64 {
        let (request, before) = (offer(offers.len()), self.tallies[offers.len() - 1].0);
        for _ in 0..rounds {
            self.now += weeks * WEEK / rounds as f64;
            self.deliver();
            let decision = self.bandit.choose(&request.clone().time(self.now)).unwrap();
            self.bandit.shown(&decision).unwrap();
            let ((rate, amount, median), tally) = (
                offers[index(decision.arm())],
                &mut self.tallies[index(decision.arm())],
            );
            tally.0 += 1.0;
            if self.rng.random_bool(rate) {
                let delay = (median * normal(&mut self.rng).exp()).min(WEEK - 1.0);
                self.coming
                    .insert(((self.now + delay).to_bits(), decision.id().into()), amount);
                tally.1 += amount;
            }
        }
        (self.tallies[offers.len() - 1].0 - before) / rounds as f64
    }
}

#[test]
fn after_a_first_window_early_estimates_are_unbiased() {
    for (rate, rounds) in [(0.01, 150_000), (0.4, 8000)] {
        let (mut ratio, mut naive) = (0.0, 0.0);
        for seed in 0..4 {
            let mut campaign = Campaign::new(Bandit::builder(), seed);
            campaign.run(&[(rate, 1.0, 48.0 * HOUR)], rounds, 1.5);
            campaign.bandit.refresh().unwrap();
            ratio += campaign.bandit.predict(&offer(1), 0.9).unwrap()[0].rate / rate / 4.0;
            naive +=
                (campaign.tallies[0].1 - campaign.coming.len() as f64) / rounds as f64 / rate / 4.0;
        }
        // The curve is estimated too, which about doubles the variance.
        let error = (2.0 / (4.0 * rate * rounds as f64)).sqrt();
        assert!((ratio - 1.0).abs() < 4.0 * error, "{rate}: {ratio}");
        assert!(1.0 - naive > 8.0 * error, "whole trials must fail");
    }
}

#[test]
fn the_better_arm_leads_before_any_window_has_closed() {
    for (outcome, better) in [
        (Outcome::Rate, (0.1, 1.0, 6.0 * HOUR)),
        (Outcome::Amount, (0.04, 3.0, 6.0 * HOUR)),
    ] {
        let (mut campaign, offers) = (
            Campaign::new(Bandit::builder().outcome(outcome), 5),
            [(0.05, 1.0, 6.0 * HOUR), better],
        );
        campaign.run(&offers, 8000, 0.4);
        assert!(campaign.run(&offers, 4000, 0.2) > 0.9, "{outcome:?}");
        assert_eq!(
            (
                campaign.bandit.totals().trials,
                campaign.bandit.diagnostics().waiting
            ),
            (0.0, 12_000)
        );
    }
}

#[test]
fn a_better_arm_whose_rewards_are_slower_wins_in_the_end() {
    let offers = [(0.05, 1.0, HOUR), (0.08, 1.0, 48.0 * HOUR)];
    let late_share = |seed| {
        let mut campaign = Campaign::new(Bandit::builder(), seed);
        campaign.run(&offers, 40_000, 8.0);
        campaign.run(&offers, 5000, 1.0)
    };
    let shares: Vec<f64> = (0..8).map(late_share).collect();
    assert!(shares.iter().all(|&share| share > 0.8), "{shares:?}");
}

#[test]
fn once_every_window_has_closed_the_totals_are_those_of_waiting_across_a_restart() {
    for (outcome, amount) in [(Outcome::Rate, 1.0), (Outcome::Amount, 12.5)] {
        let (mut campaign, offers) = (
            Campaign::new(Bandit::builder().outcome(outcome).floor(0.5), 6),
            [(0.1, amount, HOUR), (0.2, amount, 30.0 * HOUR)],
        );
        campaign.run(&offers, 3000, 1.2);
        campaign.bandit = Bandit::from_bytes(&campaign.bandit.to_bytes()).unwrap();
        campaign.run(&offers, 3000, 1.2);
        campaign.now += WEEK;
        campaign.deliver();
        let Campaign {
            bandit,
            now,
            tallies,
            ..
        } = campaign;
        bandit.refresh_at(now).unwrap();
        assert_eq!(
            (bandit.diagnostics().waiting, bandit.totals().arms.len()),
            (0, 2)
        );
        for totals in bandit.totals().arms {
            assert_eq!((totals.trials, totals.total), tallies[index(&totals.arm)]);
        }
        // No provisional row is left behind in the model.
        for (compared, (trials, _)) in bandit.compare(&offer(2)).unwrap().arms.iter().zip(tallies) {
            assert!((compared.trials - trials).abs() < 1e-6);
        }
    }
}

#[test]
fn diagnostics_give_the_curve_and_the_share_that_the_window_misses() {
    assert_eq!(Bandit::new().diagnostics().delays, None);
    let (bandit, rng) = (
        Bandit::builder()
            .reward_window(HOUR)
            .seed(7)
            .build()
            .unwrap(),
        &mut stream(7),
    );
    let mut coming = BTreeMap::<u32, Vec<String>>::new();
    for second in 0..30_000 {
        if second < 20_000 {
            let decision = bandit.choose(&offer(1).time(second.into())).unwrap();
            bandit.shown(&decision).unwrap();
            // A fifth of the rewards take longer than the window, and the others up to ten minutes.
            let delay = match rng.random_bool(0.2) {
                true => 7200,
                false => rng.random_range(0..=600),
            };
            if rng.random_bool(0.3) {
                let ids = coming.entry(second + delay).or_default();
                ids.push(decision.id().into());
            }
        }
        for id in coming.remove(&second).unwrap_or_default() {
            bandit.reward(&id, 1.0, Some(second.into())).unwrap();
        }
    }
    let delays = bandit.diagnostics().delays.unwrap();
    assert!(
        (delays.share(300.0) - 0.5).abs() < 4.0 * (0.25f64 / 4800.0).sqrt(),
        "{delays:?}"
    );
    assert!(
        (delays.missed.unwrap() - 0.2).abs() < 4.0 * (0.16f64 / 6000.0).sqrt(),
        "{delays:?}"
    );
}

fn show(bandit: &Bandit, time: f64, reward: f64, context: Features) -> Result<(), pgts::Error> {
    show_with_reward(bandit, &offer(1).context(context).time(time), reward)
}

#[test]
fn a_feature_of_the_wrong_type_is_refused_when_shown_and_holds_up_no_other() {
    for background in [false, true] {
        let builder = Bandit::builder().background(background);
        let bandit = builder.reward_window(WEEK).build().unwrap();
        (0..2000).for_each(|at| show(&bandit, at.into(), 0.0, Features::new()).unwrap());
        show(&bandit, 2000.0, 1.0, one("zip", 10_115)).unwrap();
        let error = show(&bandit, 2001.0, 1.0, one("zip", "SW1")).unwrap_err();
        assert!(error.to_string().contains("zip"), "{error}");
        bandit.refresh_at(2.0 * WEEK).unwrap();
        assert_eq!(bandit.totals().trials, 2001.0);
    }
}

#[test]
fn a_refused_time_closes_no_window() {
    let bandit = Bandit::builder().reward_window(WEEK).build().unwrap();
    (0..100).for_each(|at| show(&bandit, at.into(), 0.0, Features::new()).unwrap());
    let before = bandit.to_bytes();
    assert!(bandit.refresh_at(1.75e9).is_err());
    assert_eq!(bandit.to_bytes(), before);
}

fn forgetful(half_life: f64) -> Bandit {
    let builder = Bandit::builder().half_life(Span::Seconds(half_life));
    builder.reward_window(WEEK).seed(8).build().unwrap()
}

#[test]
fn waiting_decisions_age_under_a_half_life_whatever_one_time_says() {
    let (step, half_life) = (60.0, 12.0 * HOUR);
    for wrong_at in [0, 2, 3000, u32::MAX] {
        let bandit = forgetful(half_life);
        for (days, every) in [(0..5, 2), (5..10, 10), (10..15, 4)] {
            for at in 1440 * days.start..1440 * days.end {
                let time = step * f64::from(at) + 52.0 * WEEK * f64::from(at == wrong_at);
                show(&bandit, time, (at % every == 0).into(), Features::new()).unwrap();
            }
            bandit.refresh().unwrap();
            let found = &bandit.compare(&offer(1)).unwrap().arms[0];
            let remembered = half_life / step / std::f64::consts::LN_2;
            assert!(
                (found.rate * f64::from(every) - 1.0).abs() < 0.05
                    && (found.trials / remembered - 1.0).abs() < 0.1,
                "{wrong_at}, {days:?}: {found:?}"
            );
        }
    }
}

#[test]
fn a_feature_that_is_forgotten_while_it_waits_may_come_back_as_another_type() {
    let (bandit, mut accepted) = (forgetful(HOUR), 0.0);
    for at in 0..3000 {
        // These refreshes do not read the waiting decisions again.
        if at == 1500 {
            (0..10).for_each(|_| bandit.retire(&[]).unwrap());
        }
        let context = match at {
            ..10 => one("zip", at),
            1500.. => one("zip", "SW1"),
            _ => Features::new(),
        };
        accepted += f64::from(show(&bandit, 300.0 * f64::from(at), 0.0, context).is_ok());
    }
    bandit.refresh_at(3.0 * WEEK).unwrap();
    assert_eq!((accepted, bandit.totals().trials), (3000.0, 3000.0));
}
