//! The production bandit at play. It gets features by name, in the units that they came in.

use std::sync::Arc;

use indexmap::IndexSet;
use pgts::{Arm, Bandit, BanditBuilder, Decision, Features, Request};
use pgts_data::table::{Table, Value};

use super::player::Player;
use super::world::World;
use crate::Result;

pub(super) struct PoolPlayer<'a> {
    bandit: Bandit,
    world: &'a World,
    names: Vec<Arc<str>>,
    arm_ids: IndexSet<&'a str>,
    offer: Request,
    pending: Vec<Decision>,
}

fn features(names: &[Arc<str>], table: &Table, row: usize) -> Features {
    let values = table.columns.iter().map(|column| match column.value(row) {
        Value::Number(number) => pgts::Value::from(number),
        Value::Category(level) => level.into(),
        _ => pgts::Value::Absent,
    });
    names.iter().cloned().zip(values).collect()
}

impl<'a> PoolPlayer<'a> {
    pub(super) fn new(builder: BanditBuilder, world: &'a World, seed: u64) -> Result<Self> {
        let table = &world.features.table;
        let names: Vec<Arc<str>> = table
            .names
            .iter()
            .map(|name| name.as_str().into())
            .collect();
        let arm_ids: IndexSet<&str> = world.arm_ids.iter().map(String::as_str).collect();
        let arms = arm_ids
            .iter()
            .enumerate()
            .map(|(row, &id)| match world.has_context() {
                true => Arm::new(id),
                false => Arm::new(id).with_features(features(&names, table, row)),
            });
        Ok(Self {
            bandit: builder.seed(seed).build()?,
            world,
            offer: Request::new(arms.collect::<Vec<_>>()),
            names,
            arm_ids,
            pending: Vec::new(),
        })
    }
}

impl Player for PoolPlayer<'_> {
    fn choose(&mut self, context: usize) -> Result<usize> {
        let mut request = self.offer.clone();
        if self.world.has_context() {
            request = request.context(features(&self.names, &self.world.features.table, context));
        }
        let decision = self.bandit.choose(&request)?;
        let arm = self
            .arm_ids
            .get_index_of(decision.arm())
            .expect("the arm was on offer");
        self.pending.push(decision);
        Ok(arm)
    }

    fn learn(&mut self, rewards: &[f64]) -> Result<()> {
        let mut observations = Vec::with_capacity(rewards.len());
        for (decision, &reward) in self.pending.drain(..).zip(rewards) {
            observations.extend(decision.observations(decision.arm(), reward)?);
        }
        Ok(self.bandit.observe(&observations)?)
    }
}
