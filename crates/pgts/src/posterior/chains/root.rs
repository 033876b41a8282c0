//! A block's approximate precision, packed, to outlive the update that made it.

use fearless_simd::dispatch;

use super::lanes::level;

/// U, where the precision is UᵀU: dense on the head, and diagonal elsewhere.
#[derive(Clone, Debug, Default)]
pub(crate) struct Root {
    pub diagonal: Vec<f32>,
    pub head: Vec<u32>,
    /// For each coefficient of the head, its row to the right of the diagonal.
    pub upper: Vec<f32>,
}

#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|i| sums[i] += a[i] * b[i]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

impl Root {
    pub fn is_valid(&self) -> bool {
        self.head
            .iter()
            .all(|&j| (j as usize) < self.diagonal.len())
            && 2 * self.upper.len() + self.head.len() == self.head.len().pow(2)
    }

    /// x ← (UᵀU)⁻¹x
    pub fn solve(&self, x: &mut [f32]) {
        let mut head: Vec<f32> = self.head.iter().map(|&j| x[j as usize]).collect();
        let root = |i: usize| self.diagonal[self.head[i] as usize];
        dispatch!(level(), _ => {
            let mut start = 0;
            for i in 0..head.len() {
                head[i] /= root(i);
                let (value, rest) = (head[i], &mut head[i + 1..]);
                rest.iter_mut().zip(&self.upper[start..]).for_each(|(x, u)| *x -= u * value);
                start += rest.len();
            }
            for i in (0..head.len()).rev() {
                let rest = &head[i + 1..];
                start -= rest.len();
                head[i] = (head[i] - dot(rest, &self.upper[start..][..rest.len()])) / root(i);
            }
        });
        x.iter_mut()
            .zip(&self.diagonal)
            .for_each(|(x, root)| *x /= root * root);
        self.head
            .iter()
            .zip(head)
            .for_each(|(&j, value)| x[j as usize] = value);
    }
}
