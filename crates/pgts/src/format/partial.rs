//! The bytes in which a partition's summary travels. They last for one job, so they have no version.

use std::sync::Arc;

use super::stored::{Stored, stored};
use crate::decide::Sums;
use crate::error::Result;
use crate::learn::{History, Partial, Piece, Weights};
use crate::model::{Ordered, Sides};
use crate::posterior::chains::Normal;

stored! {
    Weights { columns: Vec<f64>, features: Vec<f64>, values: Ordered<(u32, Arc<str>, f64)> }
    Piece { arms: Ordered<History>, tails: Ordered<Normal>, weights: Sides<Weights>, crossing: (f64, f64) }
    Partial { version: u64, pieces: Vec<Piece>, total: Sums, period: Option<(f64, f64)>, loss: (f64, f64) }
}
