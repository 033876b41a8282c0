#![doc = include_str!("../README.md")]

// Inside the crate everything is in terms of J = 4 PG(b, c) and z = |c| / 2, where the formulas
// are simplest: E exp(-λJ) = (cosh z / cosh √(z² + 2λ))ᵇ.

mod batch;
mod cumulants;
mod density;
mod distribution;
mod envelope;
mod error;
mod large_shape;
mod method;
mod moments;
mod rejection;
mod saddlepoint;
mod sampler;
mod single;
mod strips;

pub use distribution::PolyaGamma;
pub use error::Error;
pub use method::Method;
pub use pgts_simd::SimdPath;
pub use sampler::Sampler;
