//! What a log's rewards are like, which decides how far an interval reaches and how it is written.

use pgts_data::logs::{Event, Slot};
use pgts_data::text::{counted, percent, significant, with_digits};
use pgts_report::Axis;
use serde::{Deserialize, Serialize};

use crate::rate::{Mean, Rate};
use crate::statistics::Z95;

/// With fewer amounts above 0, a heavy tail may not have shown itself at all.
const FEW_AMOUNTS: f64 = 50.0;
const DOMINANT_SHARE: f64 = 0.2;
/// The most by which an amount that is missing by chance is taken to exceed the largest seen.
const MAX_EXCESS: f64 = 2.5;
/// A figure below this share of a typical reward is written as 0.
const NEGLIGIBLE: f64 = 1e-6;
const VALUES: &str = "the arms have values, for which a bandit gives up some of its rate, and these figures are rates; \
    to judge by value, give each reward times its arm's value as an amount";

/// Trials of one slot that had the same reward.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub reward: f64,
    pub count: f64,
}

/// What some trials earned in all, and how many of them earned anything.
pub(crate) struct Earned {
    pub total: f64,
    pub count: f64,
}

impl Earned {
    /// A row of counts is its rewarded trials, which share its total equally, and the rest.
    pub(crate) fn parts(self, trials: f64) -> [Part; 2] {
        let parts = match self.count > 0.0 && trials != 1.0 {
            true => [
                (self.total / self.count, self.count),
                (0.0, trials - self.count),
            ],
            false => [(self.total, trials), (0.0, 0.0)],
        };
        parts.map(|(reward, count)| Part { reward, count })
    }
}

/// A slot's trials, before any price.
pub(crate) fn parts(event: &Event, slot: &Slot) -> [Part; 2] {
    Earned {
        total: slot.reward,
        count: slot.successes,
    }
    .parts(event.trials)
}

/// What is taken off each trial of a slot. An event that counts as only part of a trial, as its
/// reward may still come, pays that part.
pub(crate) fn price(event: &Event, slot: &Slot, maturity: f64) -> f64 {
    maturity * event.arms[slot.arm].price().unwrap_or_default()
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Rewards {
    pub are_amounts: bool,
    /// Whether arms have prices, which make even a rate less its price an amount.
    has_prices: bool,
    has_counts: bool,
    /// Whether arms that were on offer together differ in their `value`.
    pub has_values: bool,
    /// How many slots' rewards one figure adds up.
    slots: usize,
    /// Whether any amount is below 0.
    has_losses: bool,
    /// Of the sizes of those that are not 0.
    count: f64,
    sum: f64,
    squares: f64,
    largest: f64,
}

impl Rewards {
    pub(crate) fn new(outcome: pgts::Outcome) -> Self {
        Self {
            are_amounts: outcome == pgts::Outcome::Amount,
            has_prices: false,
            has_counts: false,
            has_values: false,
            slots: 1,
            has_losses: false,
            count: 0.0,
            sum: 0.0,
            squares: 0.0,
            largest: 0.0,
        }
    }

    pub(crate) fn priced(self, has_prices: bool) -> Self {
        Self { has_prices, ..self }
    }

    /// Whether figures are shares from 0 to 1.
    pub(crate) fn are_rates(&self) -> bool {
        !self.are_amounts && !self.has_prices
    }

    pub(crate) fn outcome(&self) -> pgts::Outcome {
        if self.are_rates() {
            pgts::Outcome::Rate
        } else {
            pgts::Outcome::Amount
        }
    }

    pub(crate) fn add(&mut self, event: &Event) {
        let value = |arm: &pgts::Arm| arm.value().unwrap_or(1.0);
        let shown = value(event.arm());
        self.has_values = self.has_values || event.arms.iter().any(|arm| value(arm) != shown);
        for slot in event.slots() {
            self.has_prices |= price(event, slot, 1.0) != 0.0;
            self.note(parts(event, slot)[0], 1.0);
        }
    }

    /// Counts some trials' reward or, with a `sign` of -1, takes it out again.
    pub(crate) fn note(&mut self, Part { reward, count }: Part, sign: f64) {
        if reward != 0.0 {
            self.merge(&Self {
                has_counts: count > 1.0,
                has_losses: reward < 0.0,
                count: sign * count,
                sum: sign * count * reward.abs(),
                squares: sign * count * reward * reward,
                largest: reward.abs(),
                ..*self
            });
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.has_counts |= other.has_counts;
        self.has_values |= other.has_values;
        self.has_losses |= other.has_losses;
        self.has_prices |= other.has_prices;
        self.count += other.count;
        self.sum += other.sum;
        self.squares += other.squares;
        self.largest = self.largest.max(other.largest);
    }

    /// For rewards that are known only by their mean size.
    pub(crate) fn typically(self, size: f64) -> Self {
        Self {
            count: 1.0,
            sum: size.abs(),
            ..self
        }
    }

    pub(crate) fn over_slots(self, slots: usize) -> Self {
        Self { slots, ..self }
    }

    /// The highest mean that rewards can have.
    pub(crate) fn ceiling(&self) -> f64 {
        if self.are_rates() {
            self.slots as f64
        } else {
            f64::INFINITY
        }
    }

    /// By how much a reward that is missing by chance may exceed this mean.
    ///
    /// A sample of heavy-tailed amounts usually lacks the largest ones, and then has both too low a
    /// mean and too low a variance. So the more the amounts vary, the further beyond them this goes.
    pub(crate) fn room_above(&self, mean: f64) -> f64 {
        match self.are_amounts {
            false => (self.ceiling() - mean).clamp(0.0, 1.0),
            true if self.count == 0.0 => f64::INFINITY,
            true => self.largest * ((self.squares * self.count).sqrt() / self.sum).min(MAX_EXCESS),
        }
    }

    /// By how much one may fall short of it.
    pub(crate) fn room_below(&self, mean: f64) -> f64 {
        match self.has_losses || self.has_prices {
            true => self.room_above(mean),
            false => mean.clamp(0.0, self.ceiling()),
        }
    }

    /// How many rewarded events this mean stands for, among so many.
    pub(crate) fn count_behind(&self, mean: f64, events: f64) -> f64 {
        match self.are_amounts {
            _ if events == 0.0 || self.count == 0.0 => 0.0,
            // Gains and losses cancel in a mean.
            _ if self.has_losses || self.has_prices => events.min(self.count),
            true => events * mean * self.count / self.sum,
            false => events * mean,
        }
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        let values = (self.has_values && !self.are_amounts).then(|| VALUES.into());
        values.into_iter().chain(self.about_amounts())
    }

    fn about_amounts(&self) -> Option<String> {
        if !self.are_amounts {
            None
        } else if self.has_counts {
            Some("rows of counts hide how their amounts vary, so the intervals may be too short; give single events".into())
        } else if self.count < FEW_AMOUNTS {
            let amounts = counted(self.count as usize, "amount");
            Some(format!(
                "the log has only {amounts} other than 0; if a few are far larger than most, the intervals are too short"
            ))
        } else if self.largest > DOMINANT_SHARE * self.sum {
            let (largest, share) = (significant(self.largest), percent(self.largest / self.sum));
            Some(format!(
                "one amount of {largest} is {share} of the log's total, so the estimates depend on it"
            ))
        } else {
            None
        }
    }

    pub(crate) fn noun(&self) -> &'static str {
        match (self.has_prices, self.are_amounts) {
            (true, _) => "mean after prices",
            (_, true) => "mean amount",
            _ => "reward rate",
        }
    }

    pub(crate) fn axis(&self, title: &str) -> Axis {
        if self.are_rates() {
            Axis::percent(title)
        } else {
            Axis::numbers(title)
        }
    }

    /// A rate in hundredths, or an amount in its own unit.
    fn figure(&self, value: f64, digits: usize) -> String {
        let (typical, scale) = if !self.are_rates() {
            (self.sum / self.count, 1.0)
        } else {
            (1.0, 100.0)
        };
        with_digits(
            if value.abs() < NEGLIGIBLE * typical {
                0.0
            } else {
                scale * value
            },
            digits,
        )
    }

    fn mean(&self, mean: f64, digits: usize) -> String {
        let unit = if !self.are_rates() || !mean.is_finite() {
            ""
        } else {
            "%"
        };
        self.figure(mean, digits) + unit
    }

    fn signed(&self, difference: f64, digits: usize) -> String {
        let figure = self.figure(difference, digits);
        let is_above = difference > 0.0 && difference.is_finite() && figure != "0";
        if is_above {
            format!("+{figure}")
        } else {
            figure
        }
    }

    /// Two figures, with more than three digits if it takes more to tell them apart.
    fn apart(&self, pair: [f64; 2], write: fn(&Self, f64, usize) -> String) -> [String; 2] {
        let written = |digits| pair.map(|value| write(self, value, digits));
        (3..=8)
            .map(written)
            .find(|[first, second]| first != second)
            .unwrap_or_else(|| written(3))
    }

    fn range(&self, rate: Rate, write: fn(&Self, f64, usize) -> String) -> String {
        match rate.low.is_finite() || rate.high.is_finite() {
            true => self.apart([rate.low, rate.high], write).join(" to "),
            false => "n/a".into(),
        }
    }

    /// Writes a mean reward: a rate in percent, and an amount in its own unit.
    pub(crate) fn show(&self, mean: f64) -> String {
        self.mean(mean, 3)
    }

    pub(crate) fn show_interval(&self, rate: Rate) -> String {
        self.range(rate, Self::mean)
    }

    /// With its sign. A difference of rates is in percentage points.
    pub(crate) fn show_difference(&self, difference: f64) -> String {
        let unit = if !self.are_rates() || !difference.is_finite() {
            ""
        } else {
            " points"
        };
        self.signed(difference, 3) + unit
    }

    pub(crate) fn show_difference_interval(&self, rate: Rate) -> String {
        self.range(rate, Self::signed)
    }

    /// A difference, and then its interval in brackets.
    pub(crate) fn show_lead(&self, lead: Rate) -> String {
        format!(
            "{} ({})",
            self.show_difference(lead.value),
            self.show_difference_interval(lead)
        )
    }

    /// A sentence on what two policies earn, where `noun` names the figure.
    pub(crate) fn compared(&self, noun: &str, both: [Rate; 2], difference: Rate) -> String {
        let [own, theirs] = self.apart(both.map(|rate| rate.value), Self::mean);
        format!(
            "Its {noun} is {own} against {theirs}, a difference of {} (95% interval: {}).",
            self.show_difference(difference.value),
            self.show_difference_interval(difference)
        )
    }

    /// The interval of a mean of independent events.
    pub(crate) fn estimate(&self, mean: Mean) -> Rate {
        let spread = Spread {
            variance: mean.variance(),
            critical: Z95,
        };
        self.interval(mean.value(), spread, mean.effective_size())
    }

    /// A score interval around a mean, where `size` is the effective number of events.
    pub(crate) fn interval(&self, value: f64, spread: Spread, size: f64) -> Rate {
        let floor = if self.has_losses || self.has_prices {
            f64::NEG_INFINITY
        } else {
            0.0
        };
        let (low, high) = (value.min(floor), value.max(self.ceiling()));
        if size == 0.0 {
            return Rate { value, low, high };
        }
        Rate {
            value,
            low: (value - spread.reach(self.room_below(value) / size)).max(low),
            high: (value + spread.reach(self.room_above(value) / size)).min(high),
        }
    }
}

/// An estimate's variance, and the number of standard errors that hold 95%.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Spread {
    pub variance: f64,
    pub critical: f64,
}

impl Spread {
    /// The distance to one end of an interval, where one more reward would move the mean by `step`.
    ///
    /// The sample's variance is too small just when a few heavy rewards are missing by chance. So
    /// the distance d solves d² = z² (variance + d · step), where the second term is the variance
    /// of the rewards that would move the mean that far.
    pub(crate) fn reach(self, step: f64) -> f64 {
        if self.critical.is_infinite() {
            return f64::INFINITY;
        }
        let square = self.critical * self.critical;
        let half = square * step / 2.0;
        half + (half * half + square * self.variance).sqrt()
    }
}
