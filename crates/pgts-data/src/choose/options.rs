//! What a campaign is told beyond its model, its arms and its table.

use std::collections::BTreeMap;

use pgts::Request;
use serde::Deserialize;

use super::limits::CampaignLimit;
use crate::text::{listed, quoted};
use crate::{Error, Hint, Result, Wording, hinted};

/// How to choose for a table. A row's context is the columns that the model knows.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// The column of each row's key. Without it, the key is the row's number, counted from 0.
    pub id: Option<String>,
    /// With the model and a row's key, it fixes the row's choice.
    pub seed: u64,
    /// How many arms each row gets, as a ranking. The output then has a row for each slot.
    pub k: Option<usize>,
    /// A feature of the arms that no two of a row's slots may share.
    pub distinct: Option<String>,
    /// A column that lists the arms that each row may get.
    pub eligible: Option<String>,
    /// For some arms, a column that says whether each row may get it.
    pub eligible_if: BTreeMap<String, String>,
    /// For some arms, a column of what its reward is worth in each row.
    pub values: BTreeMap<String, String>,
    /// For some arms, the most rows that may get it. They are those that gain most from it.
    pub capacities: BTreeMap<String, u64>,
    /// For some arms, what is taken off its expected reward × value.
    pub prices: BTreeMap<String, f64>,
    /// Bounds on what some of the model's metrics are expected to come to, in place of its own limits.
    pub limits: BTreeMap<String, CampaignLimit>,
    /// How many draws to choose from, in place of the model's own number.
    pub draws: Option<usize>,
    /// Columns to copy to the output.
    pub keep: Vec<String>,
    /// Whether to copy the columns of the context to the output.
    pub keep_context: bool,
    /// Whether to leave out and count bad rows, in place of refusing the table.
    pub skip_bad_lines: bool,
    /// How warnings name these options.
    #[serde(skip)]
    pub wording: Wording,
}

/// The position of each arm that an option names, with what it says of that arm.
pub(super) fn by_position<'a, T>(
    request: &Request,
    option: &'static str,
    by_id: &'a BTreeMap<String, T>,
) -> Result<Vec<(usize, &'a T)>> {
    let ids = || request.arms().iter().map(pgts::Arm::id);
    let find = |(id, item): (&String, &'a T)| {
        let at = ids().position(|other| other == id).ok_or_else(|| {
            let (id, offered) = (quoted(id), listed(ids()));
            Error::Options(hinted!(
                "arm {id} is not among those on offer ({offered}), but {} names it",
                Hint::option(option)
            ))
        })?;
        Ok((at, item))
    };
    by_id.iter().map(find).collect()
}
