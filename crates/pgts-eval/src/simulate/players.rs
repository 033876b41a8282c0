//! A world's rounds, and the policies that play them.

use std::sync::Arc;

use pgts::paper::{Candidate, Theta};
use pgts::{Arm, Features, Request};
use pgts_data::table::Value;

use super::world::World;
use crate::Result;
use crate::policy::{BanditPlayer, Engine, PaperPlayer, Player, PolicySpec, Round, Vectors};

/// A round of one world. A run moves one of these from context to context.
pub(super) struct Visit<'a> {
    world: &'a World,
    names: Vec<Arc<str>>,
    offer: Request,
    /// A row of the world's contexts.
    pub context: usize,
}

impl<'a> Visit<'a> {
    pub(super) fn new(world: &'a World) -> Self {
        let names = world.features.table.names.iter();
        let names: Vec<Arc<str>> = names.map(|name| name.as_str().into()).collect();
        let arm = |(row, id): (usize, &String)| match world.has_context() {
            true => Arm::new(id.as_str()),
            false => Arm::new(id.as_str()).with_features(features(&names, world, row)),
        };
        let arms: Vec<_> = world.arm_ids.iter().enumerate().map(arm).collect();
        Self {
            world,
            names,
            offer: Request::new(arms),
            context: 0,
        }
    }
}

fn features(names: &[Arc<str>], world: &World, row: usize) -> Features {
    let columns = world.features.table.columns.iter();
    let values = columns.map(|column| match column.value(row) {
        Value::Number(number) => pgts::Value::from(number),
        Value::Category(level) => level.into(),
        _ => pgts::Value::Absent,
    });
    names.iter().cloned().zip(values).collect()
}

impl Round for Visit<'_> {
    fn arm_count(&self) -> usize {
        self.world.arm_count()
    }

    fn request(&self) -> Request {
        match self.world.has_context() {
            true => self
                .offer
                .clone()
                .context(features(&self.names, self.world, self.context)),
            false => self.offer.clone(),
        }
    }

    fn time(&self) -> Option<f64> {
        None
    }
}

pub(super) fn player<'a>(
    spec: &PolicySpec,
    world: &'a World,
    seed: u64,
) -> Result<Box<dyn Player<Visit<'a>> + 'a>> {
    Ok(match &spec.engine {
        Engine::Paper(settings) => {
            let vectors = WorldVectors::new(world, settings.theta);
            Box::new(PaperPlayer::new::<Visit<'a>>(
                settings, vectors, None, seed,
            )?)
        }
        Engine::Pool(settings) => Box::new(BanditPlayer::new(*settings, seed)?),
    })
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

struct WorldVectors<'a> {
    world: &'a World,
    theta: Theta,
    layout: Layout,
    dimension: usize,
    /// The candidates' vectors one after another, or the one that they all share.
    values: Vec<f64>,
}

impl<'a> WorldVectors<'a> {
    fn new(world: &'a World, theta: Option<Theta>) -> Self {
        let (arms, width) = (world.arm_count(), world.features.encoding.width());
        // One θ would give arms that look alike the same score for ever.
        let theta = theta.unwrap_or_else(|| match world.has_context() || world.arms_look_alike() {
            true => Theta::PerArm,
            false => Theta::Shared,
        });
        let (layout, dimension) = match theta {
            _ if !world.has_context() => (Layout::Arm, width),
            Theta::Shared => (Layout::Crossed, width * (arms + 1)),
            _ => (Layout::Context, width),
        };
        Self {
            world,
            theta,
            layout,
            dimension,
            values: Vec::new(),
        }
    }
}

impl Vectors<Visit<'_>> for WorldVectors<'_> {
    fn theta(&self) -> Theta {
        self.theta
    }

    fn dimension(&self) -> usize {
        self.dimension
    }

    fn most_arms(&self) -> usize {
        self.world.arm_count()
    }

    fn fill(&mut self, round: &Visit<'_>) {
        let (source, is_first) = (&self.world.features, self.values.is_empty());
        let count = if self.layout == Layout::Context {
            1
        } else {
            self.world.arm_count()
        };
        self.values.resize(count * self.dimension, 0.0);
        let (width, vectors) = (
            source.encoding.width(),
            self.values.chunks_mut(self.dimension),
        );
        match self.layout {
            Layout::Arm if is_first => vectors
                .enumerate()
                .for_each(|(arm, dense)| source.fill(arm, dense)),
            Layout::Arm => {}
            Layout::Context => vectors.for_each(|dense| source.fill(round.context, dense)),
            Layout::Crossed => {
                for (arm, dense) in vectors.enumerate() {
                    source.fill(round.context, &mut dense[..width]);
                    dense.copy_within(..width, (arm + 1) * width);
                }
            }
        }
    }

    fn candidate(&self, arm: usize) -> Candidate<'_> {
        let nth = if self.layout == Layout::Context {
            0
        } else {
            arm
        };
        Candidate {
            arm,
            features: &self.values[nth * self.dimension..][..self.dimension],
        }
    }
}
