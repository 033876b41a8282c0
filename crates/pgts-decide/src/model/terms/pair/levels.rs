//! The grids of two categories, as the search for a layout's best page reads them.

use super::Pairs;
use super::grid::{Axis, Cut};

/// A category's feature, and the columns of the values that a grid has levels for.
type Levels<'a> = (u32, &'a [u32]);

fn levels(axis: &Axis) -> Option<Levels<'_>> {
    match &axis.cut {
        Cut::Category(values) => Some((axis.feature, values)),
        Cut::Number(_) => None,
    }
}

impl Pairs {
    /// Each pair of two categories, with the columns of its cells: for each level of the first,
    /// those of the second.
    pub fn of_categories(&self) -> impl Iterator<Item = ([Levels<'_>; 2], &[u32])> {
        self.0.iter().filter_map(|pair| {
            Some((
                [levels(&pair.axes[0])?, levels(&pair.axes[1])?],
                &*pair.columns,
            ))
        })
    }
}
