//! What a campaign did.

use serde::Serialize;

use super::limits::LimitReport;
use crate::text::counted;

/// What a campaign did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The rows that got an arm.
    pub rows: usize,
    /// The bad rows that were left out on request.
    pub skipped: usize,
    /// Where the first of them is, and what is wrong with it. The last warning then says so too.
    pub first_bad_row: Option<String>,
    /// The version of the pool that chose.
    pub model_version: u64,
    /// The arms, in the order offered.
    pub arms: Vec<ArmReport>,
    /// The limits that the campaign was given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<LimitReport>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// What one arm got.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ArmReport {
    /// Its id.
    pub arm: String,
    /// The rows that got it.
    pub rows: usize,
    /// The most that it could have had.
    pub capacity: Option<u64>,
    /// What was taken off its expected reward × value. What a capacity adds to that is about what
    /// one more unit of it would earn.
    pub price: f64,
}

impl Report {
    /// A sentence on what was chosen.
    pub fn description(&self) -> String {
        let skipped = match self.skipped {
            0 => String::new(),
            count => format!(" Left out: {}.", counted(count, "bad row")),
        };
        format!(
            "Chose among {} for {}, with version {} of the model.{skipped}",
            counted(self.arms.len(), "arm"),
            counted(self.rows, "row"),
            self.model_version
        )
    }
}
