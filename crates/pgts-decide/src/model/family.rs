//! Families of columns, and the groups of coefficients that share a prior scale.

use crate::tuning::TUNING;

/// What is true of all columns of one kind, whichever feature they are of.
#[derive(Debug)]
pub struct Family {
    /// From 0 to 15, and unique. Model files store it.
    pub number: u8,
    /// Whether the index in its [`TermId`]s is a feature's.
    pub has_feature: bool,
    /// Whether its columns may be multiplied with those of the other side.
    pub has_products: bool,
    /// Where the scale of each arm's own coefficients starts, or `None` if arms have none.
    pub own_scale: Option<fn() -> f64>,
    /// Where the scale of the shared coefficients starts, for a feature of the context.
    pub context_scale: fn() -> f64,
    /// The same for a feature of the arms.
    pub arm_scale: fn() -> f64,
    pub mean_square: MeanSquare,
}

/// Roughly, the mean square of a family's column over the events.
#[derive(Clone, Copy, Debug)]
pub enum MeanSquare {
    /// The column is 0 or near 1, so it is the column's mean.
    Mean,
    About(f32),
    /// It is 1. But a column with a label marks whether a number is given, and has its mean.
    Standardised,
}

impl PartialEq for Family {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Family {
    /// A column for each value of a category or a list. Other families say how they differ from it.
    pub const CATEGORY: &Self = &Self {
        number: 1,
        has_feature: true,
        has_products: true,
        own_scale: Some(|| TUNING.priors.own_category),
        context_scale: || TUNING.priors.shared_category,
        arm_scale: || TUNING.priors.feature_category,
        mean_square: MeanSquare::Mean,
    };

    /// The column that is 1 in every row.
    pub const CONSTANT: &Self = &Self {
        number: 0,
        has_feature: false,
        has_products: false,
        own_scale: Some(|| TUNING.priors.own_constant),
        ..*Self::CATEGORY
    };

    /// A place in a ranking, after the first.
    pub const SLOT: &Self = &Self {
        number: 7,
        own_scale: None,
        ..*Self::CONSTANT
    };

    /// A stretch of time. No request has it: a prediction takes each by its column's `average`.
    pub const EPOCH: &Self = &Self {
        number: 12,
        ..*Self::SLOT
    };

    /// How well the arm matches the context: an overlap of words, or a cosine.
    pub const MATCH: &Self = &Self {
        number: 8,
        has_feature: true,
        ..*Self::SLOT
    };

    /// Marks the rows whose arm a holdout's rule chose. It takes up whatever that rule knows of the
    /// visitor and the context does not say. No request has it.
    pub const HELD_OUT: &Self = &Self {
        number: 14,
        has_feature: false,
        ..*Self::CATEGORY
    };

    /// The families of the columns that a vocabulary makes by itself, with no frame.
    pub const UNFRAMED: [&Self; 6] = [
        Self::CONSTANT,
        Self::CATEGORY,
        Self::SLOT,
        Self::EPOCH,
        Self::MATCH,
        Self::HELD_OUT,
    ];
}

/// Names the columns of one family that one feature has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TermId {
    index: u32,
    family: &'static Family,
}

impl TermId {
    pub const CONSTANT: Self = Self::new(0, Family::CONSTANT);

    /// `index` is a feature's. In a family that has no feature, it only tells terms apart.
    #[inline]
    pub const fn new(index: u32, family: &'static Family) -> Self {
        Self { index, family }
    }

    /// Meaningful only if it [has one](Self::has_feature).
    #[inline]
    pub fn feature(self) -> usize {
        self.index as usize
    }

    #[inline]
    pub fn family(self) -> &'static Family {
        self.family
    }

    #[inline]
    pub fn has_feature(self) -> bool {
        self.family.has_feature
    }

    /// What a model file stores: 16 times the index, plus the family's number.
    #[inline]
    pub fn number(self) -> u32 {
        self.index << 4 | u32::from(self.family.number)
    }
}

/// Coefficients with one prior scale: a term of the context, times one of the arms' features or
/// else the arm's identity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Group {
    /// `None` for all arms' own coefficients.
    pub arm: Option<TermId>,
    pub context: TermId,
}

impl Group {
    /// In a key, this stands for the arm's identity.
    pub const OWN: u32 = u32::MAX;

    #[inline]
    pub fn key(self) -> u64 {
        coefficient_key(
            self.arm.map_or(Self::OWN, TermId::number),
            self.context.number(),
        )
    }
}

/// The name of the coefficient for an arm's column times a context's. An own one has arm column 0.
#[inline]
pub fn coefficient_key(arm_column: u32, context_column: u32) -> u64 {
    u64::from(arm_column) << 32 | u64::from(context_column)
}

#[inline]
pub fn columns_of(key: u64) -> (u32, u32) {
    ((key >> 32) as u32, key as u32)
}
