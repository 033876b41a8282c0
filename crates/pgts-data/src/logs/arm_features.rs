//! A table of arms, joined to a log by their ids.

use std::sync::Arc;

use indexmap::IndexMap;
use pgts::{Arm, Features};

use super::{Input, Options};
use crate::Result;
use crate::table::{FeatureColumns, Reader, essence};
use crate::text::{grouped, printable, quoted};

/// The ids among which another spelling of a missing one is sought.
const COMPARED: usize = 100;

pub(crate) struct ArmFeatures {
    path: String,
    pub names: Vec<String>,
    by_id: IndexMap<String, Features, foldhash::fast::RandomState>,
}

impl ArmFeatures {
    pub(crate) fn read(input: &Input, options: &Options) -> Result<Self> {
        let mut reader = Reader::new(input)?;
        let key = reader
            .column(options.arm.as_deref().unwrap_or("arm"))
            .or_else(|missing| {
                reader
                    .column("arm")
                    .or_else(|_| reader.column("id"))
                    .map_err(|_| missing)
            })?;
        let names = reader
            .names()
            .iter()
            .enumerate()
            .filter(|&(at, name)| at != key && !name.is_empty());
        let names: Vec<_> = names.map(|(_, name)| name.clone()).collect();
        let mut columns = FeatureColumns::new(
            &reader,
            &names,
            &options.typing(&options.known_arm_features),
        )?;
        while let Some(row) = reader.next_row()? {
            columns.count(row);
        }
        reader.check_no_total()?;
        let (mut reader, mut by_id) = (Reader::new(input)?, IndexMap::default());
        while let Some(row) = reader.next_row()? {
            let id = row.scalar_text(key)?;
            if id.is_empty() {
                return Err(row.cell_error(key, "has no value"));
            }
            if by_id.insert(id.to_owned(), columns.read(row)?).is_some() {
                return Err(row.error(format!("arm {} has a row already", quoted(id))));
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

    /// Every arm, in the table's order.
    pub(crate) fn arms(&self) -> Vec<Arm> {
        let arm = |(id, features): (&String, &Features)| {
            Arm::new(id.as_str()).with_features(features.clone())
        };
        self.by_id.iter().map(arm).collect()
    }

    fn why_unlisted(&self, id: &str) -> String {
        let (cause, wanted) = (
            format!("arm {} has no row in {}", quoted(id), self.path),
            essence(id),
        );
        // With bad lines skipped this may be asked for every line.
        let mut first = self.by_id.keys().take(COMPARED);
        match first.find(|listed| essence(listed) == wanted) {
            Some(alike) => format!("{cause}, whose {} is spelt differently", quoted(alike)),
            None => cause,
        }
    }

    /// The arms, with the table's features on top of their own.
    pub(crate) fn join(&self, arms: &[Arm]) -> Result<Arc<[Arm]>, String> {
        let join = |arm: &Arm| {
            let listed = self.by_id.get(arm.id());
            let listed = listed.ok_or_else(|| self.why_unlisted(arm.id()))?;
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
