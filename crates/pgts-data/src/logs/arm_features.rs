//! A table of arms, joined to a log by their ids.

use std::sync::Arc;

use foldhash::HashMap;
use pgts::{Arm, Features};

use super::event::check_features;
use super::{Input, Options};
use crate::Result;
use crate::table::Streamed;
use crate::text::{grouped, printable, quoted};

pub(super) struct ArmFeatures {
    path: String,
    pub names: Vec<String>,
    by_id: HashMap<String, Features>,
}

impl ArmFeatures {
    pub(super) fn read(input: &Input, options: &Options) -> Result<Self> {
        let mut reader = input.table()?;
        let key = reader
            .column(options.arm.as_deref().unwrap_or("arm"))
            .or_else(|missing| {
                reader
                    .column("arm")
                    .or_else(|_| reader.column("id"))
                    .map_err(|_| missing)
            })?;
        let mut columns = Vec::new();
        for (at, name) in reader.names().iter().enumerate() {
            if at != key && !name.is_empty() {
                let mut column =
                    Streamed::feature(name, &options.categorical, &options.known_arm_features);
                column.heed(&reader, reader.column(name)?);
                columns.push((at, column));
            }
        }
        while let Some(row) = reader.next_row()? {
            columns
                .iter_mut()
                .for_each(|(at, column)| column.count(row, *at));
        }
        let (mut reader, mut by_id) = (input.table()?, HashMap::default());
        while let Some(row) = reader.next_row()? {
            let values = columns
                .iter_mut()
                .map(|(at, column)| Ok((column.name.clone(), column.value(row, *at)?)));
            let features = values.collect::<Result<_>>()?;
            check_features(&features).map_err(|cause| row.error(cause))?;
            if by_id.insert(row.text(key).to_owned(), features).is_some() {
                return Err(row.error(format!("arm {} has a row already", quoted(row.text(key)))));
            }
            if by_id.len() > pgts::limits::KNOWN_ARMS {
                let limit = grouped(pgts::limits::KNOWN_ARMS);
                return Err(row.error(format!("there are more than the limit of {limit} arms")));
            }
        }
        Ok(Self {
            path: printable(&input.path().to_string_lossy()),
            names: reader.names().to_vec(),
            by_id,
        })
    }

    /// The arms, with the table's features on top of their own.
    pub(super) fn join(&self, arms: &[Arm]) -> Result<Arc<[Arm]>, String> {
        let join = |arm: &Arm| {
            let listed = self.by_id.get(arm.id());
            let listed = listed
                .ok_or_else(|| format!("arm {} has no row in {}", quoted(arm.id()), self.path))?;
            let both = arm.features().iter().chain(listed.iter());
            Ok(arm
                .clone()
                .with_features(match arm.features().iter().len() {
                    0 => listed.clone(),
                    _ => both.map(|(name, value)| (name, value.clone())).collect(),
                }))
        };
        arms.iter().map(join).collect()
    }
}
