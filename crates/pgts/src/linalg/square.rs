use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

use super::inverse::{self, Inverse};
use super::{add_scaled, dot};
use crate::error::{Error, Result};

/// From this order on, `faer`'s blocked routines beat the short loops.
pub(crate) const LARGE: usize = 40;

/// A pivot this small beside its diagonal entry has lost nearly all its digits.
const SMALLEST_PIVOT: f64 = 1e-14;

/// A symmetric matrix, by columns. Sums go into the lower triangle; `mirror` completes them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Square {
    order: usize,
    values: Vec<f64>,
}

impl Square {
    pub fn zeros(order: usize) -> Self {
        let values = vec![0.0; order * order];
        Self { order, values }
    }

    /// Becomes a matrix of zeros, reusing the storage.
    pub fn reset(&mut self, order: usize) {
        self.order = order;
        self.values.clear();
        self.values.resize(order * order, 0.0);
    }

    pub fn order(&self) -> usize {
        self.order
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    #[inline]
    pub fn column(&self, j: usize) -> &[f64] {
        &self.values[j * self.order..][..self.order]
    }

    #[inline]
    pub fn column_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.values[j * self.order..][..self.order]
    }

    /// Adds to the entry of the lower triangle that stands for (i, j).
    #[inline]
    pub fn add(&mut self, i: usize, j: usize, value: f64) {
        self.values[i.min(j) * self.order + i.max(j)] += value;
    }

    /// Copies the lower triangle into the upper.
    pub fn mirror(&mut self) {
        for j in 0..self.order {
            for i in j + 1..self.order {
                self.values[i * self.order + j] = self.values[j * self.order + i];
            }
        }
    }

    /// Adds `factor` AᵀB to the lower triangle.
    pub fn add_product(&mut self, factor: f64, a: MatRef<f64>, b: MatRef<f64>) {
        let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        let (sum, a) = (self.view_mut(), a.transpose());
        matmul(sum, lower, Accum::Add, a, full, b, full, factor, Par::Seq);
    }

    /// Takes WᵀW from the lower triangle, for W by columns of the given height.
    pub fn subtract_gram(&mut self, w: &[f64], height: usize) {
        if self.order >= LARGE {
            let w = MatRef::from_column_major_slice(w, height, self.order);
            return self.add_product(-1.0, w, w);
        }
        for (j, left) in w.chunks_exact(height).enumerate() {
            let below = w[j * height..].chunks_exact(height);
            for (entry, right) in self.column_mut(j)[j..].iter_mut().zip(below) {
                *entry -= dot(left, right);
            }
        }
    }

    fn view_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(&mut self.values, self.order, self.order)
    }
}

/// The lower factor L of a positive definite matrix LLᵀ.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cholesky {
    lower: Square,
    /// Reciprocals of L's diagonal, so that solving needs no division.
    reciprocals: Vec<f64>,
    inverse: Inverse,
}

impl Cholesky {
    /// A matrix of zeros to fill in, and then to `factor`.
    pub fn start(&mut self, order: usize) -> &mut Square {
        self.inverse.clear();
        self.lower.reset(order);
        &mut self.lower
    }

    pub fn factor(&mut self) -> Result<()> {
        let order = self.lower.order;
        self.reciprocals.clear();
        let diagonal = self.lower.values.iter().step_by(order + 1);
        self.reciprocals.extend(diagonal);
        if order >= LARGE {
            self.factor_large()?;
        } else {
            self.factor_small();
        }
        for (j, entry) in self.reciprocals.iter_mut().enumerate() {
            let root = self.lower.column(j)[j];
            if !(root.is_finite() && root * root > SMALLEST_PIVOT * *entry) {
                return Err(Error::Singular);
            }
            *entry = root.recip();
        }
        Ok(())
    }

    fn factor_small(&mut self) {
        let order = self.lower.order;
        for j in 0..order {
            let (done, rest) = self.lower.values.split_at_mut(j * order);
            let column = &mut rest[j..order];
            // Four earlier columns a pass: the loop's overhead is most of the time at this size.
            let mut fours = done.chunks_exact(4 * order);
            for four in &mut fours {
                let [a, b, c, d] = [0, 1, 2, 3].map(|k| &four[k * order + j..][..column.len()]);
                for (i, entry) in column.iter_mut().enumerate() {
                    *entry -= (a[0] * a[i] + b[0] * b[i]) + (c[0] * c[i] + d[0] * d[i]);
                }
            }
            for earlier in fours.remainder().chunks_exact(order) {
                add_scaled(column, -earlier[j], &earlier[j..]);
            }
            super::scale(column, column[0].sqrt() * column[0].recip());
        }
    }

    fn factor_large(&mut self) -> Result<()> {
        let need = cholesky_in_place_scratch::<f64>(self.lower.order, Par::Seq, Default::default());
        // One column of scratch: on the stack wherever the factoring is quick enough to notice.
        let mut stack = [std::mem::MaybeUninit::uninit(); 1 << 14];
        let mut heap =
            (need.unaligned_bytes_required() > stack.len()).then(|| MemBuffer::new(need));
        let scratch = MemStack::new(heap.as_deref_mut().unwrap_or(&mut stack));
        let (matrix, plain) = (self.lower.view_mut(), Default::default());
        cholesky_in_place(matrix, plain, Par::Seq, scratch, Default::default())
            .map(drop)
            .map_err(|_| Error::Singular)
    }

    /// Makes the solves to come faster. It pays if they outnumber the order.
    pub fn expect_many_solves(&mut self) {
        if inverse::ORDERS.contains(&self.lower.order) {
            let mut inverse = std::mem::take(&mut self.inverse);
            inverse.find(self.lower.order, |first, x| self.substitute(first, x));
            self.inverse = inverse;
        }
    }

    /// x ← L⁻¹x
    pub fn solve(&self, x: &mut [f64]) {
        if self.inverse.is_known() {
            self.inverse.multiply(x);
        } else {
            self.substitute(0, x);
        }
    }

    /// The same, for an x that is zero before `first`.
    fn substitute(&self, first: usize, x: &mut [f64]) {
        for (j, reciprocal) in self.reciprocals.iter().enumerate().skip(first) {
            let (head, tail) = x.split_at_mut(j + 1);
            head[j] *= reciprocal;
            add_scaled(tail, -head[j], &self.lower.column(j)[j + 1..]);
        }
    }

    /// X ← L⁻¹X, for X by columns.
    pub fn solve_columns(&self, x: &mut [f64]) {
        let order = self.lower.order;
        if order >= LARGE {
            let lower = MatRef::from_column_major_slice(&self.lower.values, order, order);
            let width = x.len() / order;
            let x = MatMut::from_column_major_slice_mut(x, order, width);
            solve_lower_triangular_in_place(lower, x, Par::Seq);
        } else {
            x.chunks_exact_mut(order).for_each(|x| self.solve(x));
        }
    }

    /// x ← L⁻ᵀx
    pub fn solve_transposed(&self, x: &mut [f64]) {
        if self.inverse.is_known() {
            return self.inverse.multiply_transposed(x);
        }
        for (j, reciprocal) in self.reciprocals.iter().enumerate().rev() {
            x[j] = (x[j] - dot(&self.lower.column(j)[j + 1..], &x[j + 1..])) * reciprocal;
        }
    }

    /// x ← Lᵀx
    pub fn multiply_transposed(&self, x: &mut [f64]) {
        for j in 0..x.len() {
            x[j] = dot(&self.lower.column(j)[j..], &x[j..]);
        }
    }
}
