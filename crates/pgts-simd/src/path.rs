use std::fmt;

use fearless_simd::Level;

/// An instruction set that the kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SimdPath {
    /// What the build target guarantees: SSE2 on x86-64, NEON on Arm, otherwise scalar code.
    Portable,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 as on Ice Lake, Zen 4 and later.
    Avx512,
}

impl SimdPath {
    /// Every path, whether or not this processor has it, narrowest first.
    pub const ALL: &[Self] = &[Self::Portable, Self::Avx2, Self::Avx512];

    /// The widest path that this processor has.
    pub fn detect() -> Self {
        let widest = Self::ALL.iter().rfind(|path| path.is_available());
        widest.copied().unwrap_or(Self::Portable)
    }

    /// Whether this processor can run the path.
    pub fn is_available(self) -> bool {
        self.level().is_some()
    }

    /// What to give `fearless_simd::dispatch!`, if this processor has the path.
    pub fn level(self) -> Option<Level> {
        match self {
            Self::Portable => Some(Level::baseline()),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Self::Avx2 => Level::new().as_avx2().map(Level::Avx2),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Self::Avx512 => Level::new().as_avx512().map(Level::Avx512),
            #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
            Self::Avx2 | Self::Avx512 => None,
        }
    }
}

impl fmt::Display for SimdPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        })
    }
}
