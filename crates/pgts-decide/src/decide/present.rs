//! How the present differs from the static model, in a world that moves.

use crate::lanes::Entry;
use crate::model::Ordered;
use crate::schema::Arm;

/// A normal term that is added to a score.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shift {
    pub mean: f32,
    pub variance: f32,
}

impl Shift {
    /// The sum over a row's cells, given the shift of each column's coefficient.
    #[inline]
    pub fn of_cells(cells: &[Entry], of_column: impl Fn(u32) -> Option<Self>) -> Self {
        let mut sum = Self::default();
        for cell in cells {
            if let Some(shift) = of_column(cell.column) {
                sum.mean += cell.value * shift.mean;
                sum.variance += cell.value * cell.value * shift.variance;
            }
        }
        sum
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ArmShifts {
    /// Of the arm's level, with its age.
    pub level: Shift,
    /// Of its own coefficients, in rising order of the context's column.
    pub tastes: Vec<(u32, Shift)>,
}

impl ArmShifts {
    #[inline]
    fn in_context(&self, context: &[Entry]) -> Shift {
        let (Self { level, tastes }, mut shift) = (self, Shift::default());
        if !tastes.is_empty() {
            shift = Shift::of_cells(context, |column| {
                let at = tastes.binary_search_by_key(&column, |taste| taste.0);
                at.ok().map(|at| tastes[at].1)
            });
        }
        shift.mean += level.mean;
        shift.variance += level.variance;
        shift
    }
}

/// It is empty while nothing moves.
#[derive(Clone, Debug, Default)]
pub struct Present {
    /// What all arms gain.
    pub tide: Shift,
    /// By the keys of the arms, and of the options of pages.
    pub arms: Ordered<ArmShifts>,
}

impl Present {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.tide == Shift::default() && self.arms.is_empty()
    }

    /// What each option of a page adds to that, with its key.
    pub fn of_options(&self, page: &Arm, context: &[Entry]) -> impl Iterator<Item = (u64, Shift)> {
        let shift = |key| Some((key, self.arms.get(&key)?.in_context(context)));
        page.category_keys().filter_map(shift)
    }

    /// What the arm with this key gains in a context. The variance leaves out the tide's, which all
    /// arms share.
    #[inline]
    pub fn shift(&self, arm: u64, context: &[Entry]) -> Shift {
        let own = self.arms.get(&arm).map(|own| own.in_context(context));
        let mut shift = own.unwrap_or_default();
        shift.mean += self.tide.mean;
        shift
    }
}
