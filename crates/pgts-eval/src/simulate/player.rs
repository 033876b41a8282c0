//! What the runner asks of a policy, and the paper's policies in that form.

use pgts::Prior;
use pgts::paper::{Algorithm, Candidate, Policy, Theta};
use pgts_data::text::grouped;

use super::world::World;
use crate::{Error, Result};

/// The most feature values that one round's candidates may hold together.
const MAX_ROUND_VALUES: usize = 50_000_000;

/// A policy at play in one [`World`], whose tables hold the named features.
pub(super) trait Player {
    /// Chooses an arm, given a row of the world's contexts.
    fn choose(&mut self, context: usize) -> Result<usize>;

    /// Learns the rewards of all the choices since the last call, in their order.
    fn learn(&mut self, rewards: &[f64]) -> Result<()>;
}

#[derive(Debug, Clone)]
pub(crate) struct PaperSettings {
    pub algorithm: Algorithm,
    pub prior_mean: f64,
    pub prior_sd: f64,
    /// By default, shared where arms have features, and per arm where there is a context.
    pub theta: Option<Theta>,
    pub exact: bool,
}

impl PaperSettings {
    pub(super) fn new(algorithm: Algorithm) -> Self {
        Self {
            algorithm,
            prior_mean: 0.0,
            prior_sd: 1.0,
            theta: None,
            exact: false,
        }
    }

    /// A policy for rounds of at most this many arms.
    pub(crate) fn policy(
        &self,
        theta: Theta,
        dimension: usize,
        arms: usize,
        seed: u64,
    ) -> Result<Policy> {
        if arms.saturating_mul(dimension) > MAX_ROUND_VALUES {
            let [arms, dimension, limit] = [arms, dimension, MAX_ROUND_VALUES].map(grouped);
            return Err(Error::Setting(format!(
                "{arms} arms of {dimension} features are more than the limit of {limit} values"
            )));
        }
        let prior = Prior::independent(
            vec![self.prior_mean; dimension],
            vec![self.prior_sd; dimension],
        )?;
        Ok(Policy::builder(self.algorithm, dimension)
            .prior(prior)
            .theta(theta)
            .exact(self.exact)
            .seed(seed)
            .build()?)
    }
}

/// What a candidate's feature vector is made of.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// The arm's own features.
    Arm,
    /// The context, the same for every arm.
    Context,
    /// The context, and again in the arm's own block: one θ then has a common part and a part
    /// for each arm. Without the second, every arm would score the same.
    Crossed,
}

pub(super) struct PaperPlayer<'a> {
    policy: Policy,
    world: &'a World,
    layout: Layout,
    dimension: usize,
    /// The candidates' feature vectors one after another, or the one that they all share.
    features: Vec<f64>,
    /// The context and the arm of each choice that awaits its reward.
    pending: Vec<(usize, usize)>,
}

impl<'a> PaperPlayer<'a> {
    pub(super) fn new(settings: &PaperSettings, world: &'a World, seed: u64) -> Result<Self> {
        let (arms, width) = (world.arm_count(), world.features.encoding.width());
        let theta = settings.theta.unwrap_or(if world.has_context() {
            Theta::PerArm
        } else {
            Theta::Shared
        });
        let (layout, dimension) = match theta {
            _ if !world.has_context() => (Layout::Arm, width),
            Theta::Shared => (Layout::Crossed, width * (arms + 1)),
            _ => (Layout::Context, width),
        };
        let policy = settings.policy(theta, dimension, arms, seed)?;
        let mut features = vec![
            0.0;
            if layout == Layout::Context {
                dimension
            } else {
                arms * dimension
            }
        ];
        if layout == Layout::Arm {
            for (arm, dense) in features.chunks_mut(dimension).enumerate() {
                world.features.fill(arm, dense);
            }
        }
        Ok(Self {
            policy,
            world,
            layout,
            dimension,
            features,
            pending: Vec::new(),
        })
    }

    /// Brings the given arms' feature vectors up to date with a context.
    fn show(&mut self, context: usize, arms: std::ops::Range<usize>) {
        let (source, width) = (&self.world.features, self.world.features.encoding.width());
        match self.layout {
            Layout::Arm => {}
            Layout::Context => source.fill(context, &mut self.features),
            Layout::Crossed => {
                for arm in arms {
                    let dense = &mut self.features[arm * self.dimension..];
                    source.fill(context, &mut dense[..width]);
                    dense.copy_within(..width, (arm + 1) * width);
                }
            }
        }
    }
}

fn candidate(features: &[f64], dimension: usize, arm: usize) -> Candidate<'_> {
    let start = if features.len() == dimension {
        0
    } else {
        arm * dimension
    };
    Candidate {
        arm,
        features: &features[start..start + dimension],
    }
}

impl Player for PaperPlayer<'_> {
    fn choose(&mut self, context: usize) -> Result<usize> {
        let arms = 0..self.world.arm_count();
        self.show(context, arms.clone());
        let candidates: Vec<_> = arms
            .map(|arm| candidate(&self.features, self.dimension, arm))
            .collect();
        let arm = self.policy.choose(&candidates)?;
        self.pending.push((context, arm));
        Ok(arm)
    }

    fn learn(&mut self, rewards: &[f64]) -> Result<()> {
        for (nth, &reward) in rewards.iter().enumerate() {
            let (context, arm) = self.pending[nth];
            self.show(context, arm..arm + 1);
            self.policy
                .learn(candidate(&self.features, self.dimension, arm), reward)?;
        }
        self.pending.clear();
        Ok(())
    }
}
