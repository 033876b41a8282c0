//! The messages that store a pool, in a model file and on its way to a client.
//!
//! A field means what the live field of its name does. Beside these declarations, the format
//! includes the numbers of terms and groups, and the keys of names.

#![allow(missing_docs)]

/// Declares Protocol Buffers messages. A field is its tag, its name, its type and how prost encodes it.
///
/// A tag is never changed or used again. A field that is absent is read as zero or empty.
#[doc(hidden)]
#[macro_export]
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $tag:literal $field:ident: $type:ty [$($encoding:tt)*],)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, prost::Message)]
        #[prost(skip_debug)]
        pub struct $name {
            $($(#[$field_doc])* #[prost($($encoding)*, tag = $tag)] pub $field: $type,)*
        }
    )*};
}

/// One message for the context, and one for the arms' features.
#[derive(Clone, prost::Message)]
#[prost(skip_debug)]
pub struct Sides<T: prost::Message + Default> {
    #[prost(message, required, tag = 1)]
    pub context: T,
    #[prost(message, required, tag = 2)]
    pub arms: T,
}

/// An item of a table.
#[derive(Clone, prost::Message)]
#[prost(skip_debug)]
pub struct Keyed<T: prost::Message + Default> {
    #[prost(uint64, tag = 1)]
    pub key: u64,
    #[prost(message, required, tag = 2)]
    pub value: T,
}

/// The values of [`Kind::class`].
pub mod class {
    pub const NUMBER: u32 = 0;
    pub const CATEGORY: u32 = 1;
    pub const MATCH: u32 = 2;
    pub const VECTOR: u32 = 3;
}

messages! {
    /// A pool, or a piece of one. Pieces that are written one after another are read as their sum.
    Pool {
        1 manifest: Option<Manifest> [message, optional],
        2 chance: Option<Posterior> [message, optional],
        3 size: Option<Posterior> [message, optional],
        /// Each is whole. In blocks they have numbers of their own.
        50 others: Vec<Pool> [message, repeated],
    }
    Manifest {
        /// In JSON, by name.
        1 settings: String [string],
        2 version: u64 [uint64],
        3 seed: u64 [fixed64],
        4 prior_seed: u64 [fixed64],
        5 new_kinds: Sides<NewKinds> [message, required],
        /// How many arms have draws of their chance.
        6 arms: u64 [uint64],
        /// Of a pool in blocks: it shows that they are all from one pool.
        7 fingerprint: u64 [fixed64],
        10 present: Present [message, required],
        80 size_present: Present [message, required],
        /// Empty for `reward`.
        50 metric: String [string],
        51 is_loss: bool [bool],
        /// How many other pools it holds.
        52 others: u32 [uint32],
        53 prices: Vec<f64> [double, repeated],
        54 budget: f64 [double],
    }
    Present {
        1 tide: Shift [message, required],
        2 arms: Vec<Keyed<ArmShifts>> [message, repeated],
    }
    ArmShifts {
        1 level: Shift [message, required],
        2 tastes: Vec<Keyed<Shift>> [message, repeated],
    }
    Shift {
        1 mean: f32 [float],
        2 variance: f32 [float],
    }
    NewKinds {
        1 features: Vec<NewKind> [message, repeated],
    }
    NewKind {
        1 name: String [string],
        2 kind: Kind [message, required],
    }
    Posterior {
        1 shared: Option<Shared> [message, optional],
        2 arms: Vec<ArmDraws> [message, repeated],
    }
    Shared {
        1 vocabularies: Sides<Vocabulary> [message, required],
        2 scales: Scales [message, required],
        3 draws: Vec<SharedDraws> [message, repeated],
        4 weight: f64 [double],
        5 log_unit: f64 [double],
    }
    SharedDraws {
        1 arm_column: u64 [uint64],
        2 draws: Draws [message, required],
    }
    ArmDraws {
        1 id: String [string],
        2 draws: Draws [message, required],
        3 sums: RewardSums [message, required],
    }
    Draws {
        1 columns: Vec<u32> [uint32, repeated],
        2 centres: Vec<f64> [double, repeated],
        /// For each group of 64 chains: 64 little-endian `f32`s for each column, and 64 for the level.
        3 deviations: Vec<Vec<u8>> [bytes = "vec", repeated],
    }
    RewardSums {
        1 successes: f64 [double],
        2 trials: f64 [double],
        3 total: f64 [double],
        4 total_of_squares: f64 [double],
    }

    Vocabulary {
        1 features: Vec<FeaturePlace> [message, repeated],
        2 columns: Vec<Column> [message, repeated],
        3 terms: Vec<Term> [message, repeated],
        /// In a client's pool, the keys of categories' columns are hashed with this.
        4 salt: Option<u64> [fixed64, optional],
    }
    /// It is empty once its feature has left the model, so that the others keep their numbers.
    FeaturePlace {
        1 feature: Option<Feature> [message, optional],
    }
    Feature {
        1 name: String [string],
        2 key: u64 [fixed64],
        3 kind: Kind [message, required],
        5 weight: f64 [double],
        6 count: u64 [uint64],
        7 framed_at: u64 [uint64],
        8 is_frozen: bool [bool],
        9 values: u32 [uint32],
    }
    Kind {
        1 class: u32 [uint32],
        /// Of a vector.
        2 length: u64 [uint64],
    }
    Term {
        1 name: String [string],
        /// In the form that the term of this name declares.
        2 bytes: Vec<u8> [bytes = "vec"],
    }
    /// A frame is of the feature that its slope's column is of.
    NumberFrames {
        1 frames: Vec<NumberFrame> [message, repeated],
    }
    /// A projection is of the feature that its columns are of.
    Vectors {
        1 projections: Vec<Projection> [message, repeated],
    }
    Pairs {
        1 pairs: Vec<Pair> [message, repeated],
    }
    NumberFrame {
        1 centre: f64 [double],
        2 gain: f64 [double],
        3 bounds: Two [message, required],
        4 knots: Vec<f64> [double, repeated],
        5 slope: u32 [uint32],
        6 marker: Marker [message, required],
        7 curve: Vec<u32> [uint32, repeated],
    }
    Two {
        1 first: f64 [double],
        2 second: f64 [double],
    }
    Marker {
        1 is_absence: bool [bool],
        2 column: u32 [uint32],
    }
    Projection {
        1 mean: Vec<f32> [float, repeated],
        /// 64 little-endian `f32`s for each number of the vector.
        2 basis: Vec<u8> [bytes = "vec"],
        3 columns: Vec<u32> [uint32, repeated],
    }
    Column {
        1 term: u32 [uint32],
        2 key: u64 [fixed64],
        3 label: Option<String> [string, optional],
        4 weight: f64 [double],
        5 average: f32 [float],
        6 is_live: bool [bool],
        7 is_rare: bool [bool],
        8 has_products: bool [bool],
    }
    Pair {
        1 term: u32 [uint32],
        2 axes: Vec<Axis> [message, repeated],
        3 columns: Vec<u32> [uint32, repeated],
    }
    Axis {
        1 feature: u32 [uint32],
        2 cut: Cut [message, required],
    }
    /// A number's frame, or else the columns of a category's values.
    Cut {
        1 number: Option<NumberFrame> [message, optional],
        2 values: Vec<u32> [uint32, repeated],
    }
    /// A code is of the feature that its column is of.
    Codes {
        1 keys: Vec<u64> [fixed64, repeated],
        2 columns: Vec<u32> [uint32, repeated],
        3 salt: Option<u64> [fixed64, optional],
    }
    /// A kernel has `weights`, and rules have `nodes`.
    Joint {
        1 inputs: Vec<Input> [message, repeated],
        2 columns: Vec<u32> [uint32, repeated],
        3 information: f64 [double],
        /// Little-endian `f32`s.
        4 weights: Vec<u8> [bytes = "vec"],
        5 nodes: Vec<Node> [message, repeated],
    }
    Input {
        1 feature: u32 [uint32],
        2 number: Option<NumberFrame> [message, optional],
        3 column: u32 [uint32],
    }
    Node {
        1 input: u32 [uint32],
        2 threshold: f32 [float],
        3 next: u32 [uint32],
    }

    Scales {
        /// True for `auto`, and false for `linear`.
        1 model: bool [bool],
        2 fixed: PriorScales [message, required],
        3 arms_have_features: bool [bool],
        4 constant: f64 [double],
        5 matching: f64 [double],
        6 groups: Vec<GroupScale> [message, repeated],
        7 families: Vec<FamilyScale> [message, repeated],
    }
    PriorScales {
        1 shared_constant: f64 [double],
        2 feature_slope: f64 [double],
        3 shared_slope: f64 [double],
        4 arm_constant: f64 [double],
        5 arm_residual: f64 [double],
        6 arm_slope: f64 [double],
        7 slot: f64 [double],
    }
    GroupScale {
        1 key: u64 [uint64],
        2 log_sd: f64 [double],
        3 past: Evidence [message, required],
    }
    FamilyScale {
        1 key: u64 [uint64],
        2 log_sd: f64 [double],
    }
    Evidence {
        1 squares: f64 [double],
        2 determined: f64 [double],
        3 information: f64 [double],
    }
}

impl NumberFrames {
    pub const NAME: &str = "numbers";
}

impl Vectors {
    pub const NAME: &str = "vectors";
}

impl Pairs {
    pub const NAME: &str = "pairs";
}
