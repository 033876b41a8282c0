//! Format 3: the body is a [`Model`] in Protocol Buffers.
//!
//! A field means what the live field of its name does. A record is packed as `model::Record` says.

use pgts_decide::stored::form::{Pool, RewardSums, Scales, Sides, Two, Vocabulary};
use pgts_decide::stored::messages;

messages! {
    Model {
        1 learner: Option<Learner> [message, optional],
        2 pool: Option<Pool> [message, optional],
        3 decisions: u64 [uint64],
        /// For the metric `reward`.
        4 waiting: Option<Waiting> [message, optional],
        /// One for each of the pool's others.
        50 others: Vec<Learner> [message, repeated],
        51 ledger: Option<Ledger> [message, optional],
        52 waiting_metrics: Vec<WaitingMetric> [message, repeated],
    }
    Ledger {
        1 accounts: Vec<Account> [message, repeated],
        2 cases: Vec<Case> [message, repeated],
        /// Each distinct offer, as a list of arms in JSON.
        3 offers: Vec<String> [string, repeated],
        4 offered: u64 [uint64],
        5 patience: f64 [double],
        6 priced_on: u64 [fixed64],
        7 lag: Lag [message, required],
    }
    Lag {
        1 versions: Vec<u64> [uint64, repeated],
        2 counts: Vec<f64> [double, repeated],
        3 counted: f64 [double],
        4 version: u64 [uint64],
        5 run: f64 [double],
        6 decisions: f64 [double],
    }
    Account {
        1 buckets: Vec<Bucket> [message, repeated],
        2 first: Option<i64> [sint64, optional],
        3 forfeited: f64 [double],
        4 is_missed: bool [bool],
    }
    Bucket {
        1 at: i64 [sint64],
        2 decisions: f64 [double],
        3 amount: f64 [double],
        4 in_first_slot: f64 [double],
    }
    Case {
        1 context: Features [message, required],
        /// Its place in `offers`.
        2 offer: Option<u32> [uint32, optional],
        3 weight: f64 [double],
    }
    WaitingMetric {
        1 metric: String [string],
        2 waiting: Waiting [message, required],
    }
    Learner {
        1 chance: Part [message, required],
        2 sizes: Option<Sizes> [message, optional],
        3 clock: Clock [message, required],
        4 guard: Guard [message, required],
        5 origin: Clock [message, required],
        6 period: Option<Two> [message, optional],
        7 total: RewardSums [message, required],
        8 pending: f64 [double],
        9 reservoir: Reservoir [message, required],
        10 report: Report [message, required],
        11 drift: Option<super::drift::form::Drift> [message, optional],
        30 scorebook: super::scorebook::form::Scorebook [message, required],
    }
    Clock {
        1 events: f64 [double],
        2 seconds: Option<f64> [double, optional],
    }
    Guard {
        1 held: Vec<Held> [message, repeated],
        2 support: u64 [uint64],
    }
    Held {
        1 observation: Observation [message, required],
        2 learnt_at: f64 [double],
    }
    Reservoir {
        1 contexts: Vec<Features> [message, repeated],
        2 offered: u64 [uint64],
        90 arms: Vec<u64> [fixed64, repeated],
    }
    Report {
        1 acceptance: f64 [double],
        2 failure: Option<String> [string, optional],
        3 waits: u64 [uint64],
        4 patience: u64 [uint64],
    }
    Sizes {
        1 part: Part [message, required],
        2 unit: f64 [double],
        3 recent: Vec<f64> [double, repeated],
        4 median: f64 [double],
        5 sales: u64 [uint64],
        6 squares: f64 [double],
        7 errors: f64 [double],
        50 big: Vec<BigSale> [message, repeated],
        80 drift: Option<super::drift::form::Drift> [message, optional],
    }
    BigSale {
        1 shown: Observation [message, required],
        2 units: f64 [double],
        3 learnt: f64 [double],
        4 weight: f64 [double],
        5 at: u64 [uint64],
    }

    Part {
        1 is_size: bool [bool],
        2 vocabularies: Sides<Vocabulary> [message, required],
        3 scales: Scales [message, required],
        4 arms: Arms [message, required],
        5 retired: Option<Folded> [message, optional],
        6 tails: Tails [message, required],
        7 weight: Counts [message, required],
        8 temper: f64 [double],
        9 strictness: f64 [double],
        10 kicks: u32 [uint32],
        11 schedule: Schedule [message, required],
        80 epoch_starts: Vec<f64> [double, repeated],
        81 epoch_since: f64 [double],
    }
    Schedule {
        1 drawn: f64 [double],
        2 decayed: f64 [double],
        3 observations: f64 [double],
        4 credit: f64 [double],
        5 cost: f64 [double],
        6 refreshes: u64 [uint64],
        7 must_restart: bool [bool],
        40 width: f64 [double],
    }
    Counts {
        1 successes: f64 [double],
        2 trials: f64 [double],
    }
    Arms {
        1 histories: Vec<History> [message, repeated],
    }
    History {
        1 id: String [string],
        2 first: Vec<u32> [uint32, repeated],
        3 latest: Features [message, required],
        4 rows: Rows [message, required],
        5 waiting: Rows [message, required],
        6 folded: Option<Folded> [message, optional],
        7 total: RewardSums [message, required],
        8 sums: RewardSums [message, required],
        9 waiting_sums: RewardSums [message, required],
        10 weight: Counts [message, required],
        11 drawn: Counts [message, required],
        12 last_seen: Clock [message, required],
        13 kicks: u32 [uint32],
        14 tracker: Tracker [message, required],
        50 price: Option<f64> [double, optional],
    }
    /// Each list but `words` has one item for each row.
    Rows {
        /// Row after row: the record of its context, and then that of its arm's features.
        1 words: Vec<u32> [uint32, repeated],
        2 context_lengths: Vec<u32> [uint32, repeated],
        /// One more than the length, or 0 if the features are those that the arm first had.
        3 feature_lengths: Vec<u32> [uint32, repeated],
        4 successes: Vec<f64> [double, repeated],
        5 trials: Vec<f64> [double, repeated],
    }
    Tracker {
        1 root: Root [message, required],
        2 slope: Vec<f32> [float, repeated],
        3 information: f32 [float],
    }
    Root {
        1 diagonal: Vec<f32> [float, repeated],
        2 head: Vec<u32> [uint32, repeated],
        3 upper: Vec<f32> [float, repeated],
    }
    Folded {
        1 keys: Vec<u64> [uint64, repeated],
        2 factor: DenseFactor [message, required],
        3 anchors: Vec<Anchor> [message, repeated],
        4 tails: Tails [message, required],
    }
    DenseFactor {
        1 precision: Vec<f64> [double, repeated],
        2 shift: Vec<f64> [double, repeated],
    }
    Anchor {
        1 group: u64 [uint64],
        2 row: Vec<f32> [float, repeated],
        3 trials: f64 [double],
    }
    /// A normal factor on each of some coefficients.
    Tails {
        1 keys: Vec<u64> [uint64, repeated],
        2 precisions: Vec<f64> [double, repeated],
        3 shifts: Vec<f64> [double, repeated],
    }

    Observation {
        1 arm: Arm [message, required],
        2 context: Features [message, required],
        3 counts: Counts [message, required],
        4 total: Option<f64> [double, optional],
        5 slot: u64 [uint64],
        6 time: Option<f64> [double, optional],
        70 repeats: Vec<String> [string, repeated],
        80 is_held_out: bool [bool],
    }
    Arm {
        1 id: String [string],
        2 features: Features [message, required],
    }
    Features {
        1 entries: Vec<Entry> [message, repeated],
    }
    Texts {
        1 items: Vec<String> [string, repeated],
    }
    Numbers {
        1 items: Vec<f64> [double, repeated],
    }

    /// The decisions that wait for their rewards.
    Waiting {
        /// Each distinct arm, context and slot.
        1 shown: Vec<Shown> [message, repeated],
        /// For each slot of each decision: the key of its id, its place in `shown`, and its time.
        2 ids: Vec<u64> [fixed64, repeated],
        3 rows: Vec<u32> [uint32, repeated],
        4 times: Vec<f64> [double, repeated],
        /// For each slot, whether its reward has come. Those that have are in the next two lists.
        5 is_rewarded: Vec<bool> [bool, repeated],
        6 rewards: Vec<f64> [double, repeated],
        7 delays: Vec<f32> [float, repeated],
        8 arrivals: Option<Arrivals> [message, optional],
        9 now: Option<f64> [double, optional],
        10 ahead: u32 [uint32],
        11 earliest_ahead: f64 [double],
        12 behind: u32 [uint32],
        13 patience: u64 [uint64],
        14 told_at: Option<f64> [double, optional],
        /// The time of the latest reward, and the longest recent wait for news with its end.
        15 heard: Option<f64> [double, optional],
        16 silence: f64 [double],
        17 silence_end: f64 [double],
        /// For each slot: 0 if its selection is unknown, 256 plus its stratum if it is modelled, and
        /// else one more than the number of arms on offer. Their keys and probabilities are in the
        /// next two lists.
        30 selections: Vec<u32> [uint32, repeated],
        31 offered: Vec<u64> [fixed64, repeated],
        32 chances: Vec<f32> [float, repeated],
    }
    Shown {
        1 arm: Arm [message, required],
        2 context: Features [message, required],
        3 slot: u64 [uint64],
        70 repeats: Vec<String> [string, repeated],
    }
    Arrivals {
        1 window: f64 [double],
        2 arrived: Vec<f64> [double, repeated],
        3 watched: Vec<f64> [double, repeated],
        4 late: f64 [double],
    }
}

/// A feature. One that is absent has no value.
#[derive(Clone, prost::Message)]
#[prost(skip_debug)]
pub struct Entry {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(oneof = "Value", tags = "2, 3, 4, 5, 6")]
    pub value: Option<Value>,
}

#[derive(Clone, prost::Oneof)]
#[prost(skip_debug)]
pub enum Value {
    #[prost(bool, tag = 2)]
    Boolean(bool),
    #[prost(double, tag = 3)]
    Number(f64),
    #[prost(string, tag = 4)]
    Category(String),
    #[prost(message, tag = 5)]
    List(Texts),
    #[prost(message, tag = 6)]
    Vector(Numbers),
}

impl Rows {
    pub fn push(&mut self, context: &[u32], features: Option<&[u32]>, counts: Counts) {
        self.words.extend(context);
        self.words.extend(features.unwrap_or_default());
        self.context_lengths.push(context.len() as u32);
        let length = features.map_or(0, |record| record.len() as u32 + 1);
        self.feature_lengths.push(length);
        self.successes.push(counts.successes);
        self.trials.push(counts.trials);
    }
}

impl Waiting {
    /// Adds a slot. `reward` comes with its delay.
    pub fn push(&mut self, id: u64, row: u32, time: f64, reward: Option<(f64, f32)>) {
        self.ids.push(id);
        self.rows.push(row);
        self.times.push(time);
        self.is_rewarded.push(reward.is_some());
        self.rewards.extend(reward.map(|reward| reward.0));
        self.delays.extend(reward.map(|reward| reward.1));
    }
}
