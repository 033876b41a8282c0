//! Sums and products of dense vectors.

use fearless_simd::{dispatch, f64x4, prelude::*};

/// Shorter vectors are done before a dispatch would have paid for itself.
const SHORT: usize = 16;

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    if a.len() < SHORT {
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    } else {
        long_dot(a, b)
    }
}

#[inline(never)]
fn long_dot(a: &[f64], b: &[f64]) -> f64 {
    dispatch!(pgts_simd::level(), simd => wide_dot(simd, a, b))
}

/// `y += factor * x`
#[inline(always)]
pub fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    if y.len() < SHORT {
        add_each(y, factor, x);
    } else {
        long_add_scaled(y, factor, x);
    }
}

#[inline(never)]
fn long_add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    dispatch!(pgts_simd::level(), _ => add_each(y, factor, x));
}

#[inline]
pub fn scale(y: &mut [f64], factor: f64) {
    for y in y {
        *y *= factor;
    }
}

#[inline]
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The unbiased sample variance.
#[inline]
pub fn variance(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|x| (x - centre).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0)
}

#[inline(always)]
pub fn add_each(y: &mut [f64], factor: f64, x: &[f64]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += factor * x;
    }
}

/// Its width is fixed, so that a seed takes the same course under AVX2 and AVX-512.
#[inline(always)]
fn wide_dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let lanes = 4;
    let load = |slice: &[f64]| f64x4::from_slice(simd, slice);
    // Four sums hide the latency of the multiply-add.
    let mut sums = [f64x4::splat(simd, 0.0); 4];
    let mut a = a.chunks_exact(4 * lanes);
    let mut b = b.chunks_exact(4 * lanes);
    for (a, b) in (&mut a).zip(&mut b) {
        for (i, sum) in sums.iter_mut().enumerate() {
            *sum = load(&a[i * lanes..][..lanes]).mul_add(load(&b[i * lanes..][..lanes]), *sum);
        }
    }
    let mut a = a.remainder().chunks_exact(lanes);
    let mut b = b.remainder().chunks_exact(lanes);
    for (a, b) in (&mut a).zip(&mut b) {
        sums[0] = load(a).mul_add(load(b), sums[0]);
    }
    let mut total = ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum();
    for (a, b) in a.remainder().iter().zip(b.remainder()) {
        total += a * b;
    }
    total
}
