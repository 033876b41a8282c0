//! The result of a test, and the two rules for ending one.

use pgts_decide::tuning::TUNING;
use serde::Serialize;

/// A winner's evidence must reach one over this. Between equal arms that ever happens with at most
/// this probability, however often the test is read (Ville's inequality).
const FALSE_WINNERS: f64 = 0.05;

/// A test can stop once keeping the leader is expected to lose less than this share of its value.
const SMALL_LOSS: f64 = 0.01;

/// A warning names at most this many arms.
const NAMED: usize = 3;

/// The probability left out at each end of an interval.
pub(super) const TAIL: f64 = 0.025;

/// The state of a test among some arms.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The arm that is really better than each of the others, if one is known to be. Among equal
    /// arms one is named in at most 5% of tests, however often they are read.
    pub winner: Option<String>,
    /// Whether little is left to gain: there is a winner, or keeping the arm with the least
    /// expected loss would lose under 1% of its value. That arm need not be better than the rest.
    pub can_stop: bool,
    /// The arms, in the order offered.
    pub arms: Vec<ComparedArm>,
    /// What the figures rest on.
    pub basis: Basis,
    /// Sentences on what limits the test, such as an arm that has not been shown.
    pub warnings: Vec<String>,
}

/// What a [`Comparison`] rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// The probabilities with which the arms were shown. It needs no model.
    Randomised,
    /// Counts, within blocks of time. The arms must have had like visitors within each block.
    Counts,
    /// The model.
    Model,
}

/// One arm in a [`Comparison`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ComparedArm {
    /// The arm's id.
    pub arm: String,
    /// Its rate or, for amounts, its chance of any reward.
    pub rate: f64,
    /// Its expected reward, times the arm's own value if it has one.
    pub value: f64,
    /// The lower end of the 95% interval of `value`.
    pub value_low: f64,
    /// Its upper end.
    pub value_high: f64,
    /// The chance that no other arm has a higher value.
    pub chance_best: f64,
    /// What keeping only this arm is expected to lose in each decision, in the unit of `value`.
    pub expected_loss: f64,
    /// The trials behind these figures, with any decay. Only the model counts open windows.
    pub trials: f64,
}

/// The difference between two arms' values, and the variance of that estimate.
#[derive(Clone, Copy, Debug)]
pub(super) struct Contrast {
    pub difference: f64,
    pub variance: f64,
    /// About what each earns, which relative differences are shares of.
    pub unit: f64,
}

impl Contrast {
    /// Without a relative lead that may have another cause.
    pub fn less(self, bias: f64) -> Self {
        Self {
            difference: self.difference - bias * self.unit,
            ..self
        }
    }

    /// The normal mixture test of Robbins (1970).
    fn is_proven(self) -> bool {
        let spread = (TUNING.verdicts.likely_difference * self.unit).powi(2);
        let squared = self.difference.powi(2) / self.variance;
        let evidence =
            squared * spread / (spread + self.variance) - (spread / self.variance).ln_1p();
        self.difference > 0.0 && evidence / 2.0 >= -FALSE_WINNERS.ln()
    }
}

/// The place of the arm with the least expected loss.
pub(super) fn leader(arms: &[ComparedArm]) -> usize {
    let loss = |at: &usize| arms[*at].expected_loss;
    let least = (0..arms.len()).min_by(|a, b| loss(a).total_cmp(&loss(b)));
    least.expect("a request has an arm")
}

impl Comparison {
    /// `contrast(a, b)` is how far arm a is ahead of arm b, if they can be compared. `rewards(a)` is
    /// how many rewards of one size a's lead over the others rests on.
    pub(super) fn new(
        arms: Vec<ComparedArm>,
        basis: Basis,
        rewards: impl Fn(usize) -> f64,
        contrast: impl Fn(usize, usize) -> Option<Contrast>,
    ) -> Self {
        let places = || 0..arms.len();
        let leader = leader(&arms);
        let best = &arms[leader];
        let is_beaten = |other: usize| contrast(leader, other).is_some_and(Contrast::is_proven);
        let has_won = arms.len() > 1 && places().filter(|&other| other != leader).all(is_beaten);
        let is_near_enough = best.expected_loss <= SMALL_LOSS * best.value.abs()
            && rewards(leader) >= TUNING.verdicts.fewest_rewards;
        Self {
            winner: has_won.then(|| best.arm.clone()),
            can_stop: has_won || is_near_enough || arms.len() == 1,
            arms,
            basis,
            warnings: Vec::new(),
        }
    }

    /// Says that `fact` holds of each of these arms, if there are any.
    pub(super) fn warn_of<'a>(&mut self, arms: impl Iterator<Item = &'a str>, fact: &str) {
        let names: Vec<_> = arms.map(|arm| format!("{arm:?}")).collect();
        let subject = match names.len() {
            0 => return,
            1 => format!("Arm {}", names[0]),
            2..=NAMED => format!("Each of the arms {}", names.join(", ")),
            count => format!("Each of {count} arms, such as {},", names[0]),
        };
        self.warnings.push(format!("{subject} {fact}."));
    }
}
