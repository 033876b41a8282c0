//! What to evaluate, and against what.

use pgts::Outcome;
use pgts_data::logs::Options;

use super::target::Target;

/// Estimates of a policy's mean reward, and of its difference from another policy's.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Evaluation<'a> {
    pub(super) target: Target<'a>,
    pub(super) against: Target<'a>,
    names: [Option<&'a str>; 2],
    pub(super) is_direct: bool,
    pub(super) seed: u64,
}

impl<'a> Evaluation<'a> {
    /// An evaluation against the log's own policy, with seed 1.
    pub fn new(target: Target<'a>) -> Self {
        Self {
            target,
            against: Target::Logged,
            names: [None; 2],
            is_direct: false,
            seed: 1,
        }
    }

    /// The policy to compare with.
    pub fn against(self, against: Target<'a>) -> Self {
        Self { against, ..self }
    }

    /// What the result calls the policy, such as the name of a model's file.
    pub fn name(mut self, name: &'a str) -> Self {
        self.names[0] = Some(name);
        self
    }

    /// What it calls the policy that is compared with.
    pub fn against_name(mut self, name: &'a str) -> Self {
        self.names[1] = Some(name);
        self
    }

    /// Adds the direct estimate, and accepts a log with no propensities. That estimate is a reward
    /// model's prediction, which the log cannot check, so it has no interval.
    pub fn direct(self, is_direct: bool) -> Self {
        Self { is_direct, ..self }
    }

    /// The seed of the reward model and of its halves, where one has to be learnt from the log.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Has a log be read with the models' features and types, and with the policies' columns.
    pub fn prepare(&self, options: &mut Options) {
        let (outcome, mut is_following) = (options.outcome, false);
        for target in [self.target, self.against] {
            match target {
                Target::Model(model) if is_following => options.follow_too(model),
                Target::Model(model) => options.follow(model),
                _ => {}
            }
            is_following |= matches!(target, Target::Model(_));
            let column = target.column().map(String::from);
            options
                .keep
                .extend(column.filter(|column| !options.keep.contains(column)));
        }
        // A model of clicks can be judged by the money that it brings.
        if outcome == Outcome::Amount {
            options.outcome = outcome;
        }
    }

    pub(super) fn names(&self) -> [String; 2] {
        let against = match (self.target, self.against) {
            (Target::Model(_), Target::Model(_)) => "the other model".into(),
            (_, against) => against.to_string(),
        };
        [
            self.names[0].map_or_else(|| self.target.to_string(), String::from),
            self.names[1].map_or(against, String::from),
        ]
    }
}
