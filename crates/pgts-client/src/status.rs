use serde::Serialize;

/// What a client has done in this process. An event is a decision, an activation or a reward.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The version of the pool that decides, once there is one.
    pub model_version: Option<u64>,
    /// The seconds since the server last confirmed that pool.
    pub pool_age: Option<f64>,
    /// Events that the server has yet to confirm.
    pub queued: u64,
    /// Those of them that are in the spool, and so would outlive the process.
    pub spooled: u64,
    /// Events that the server has confirmed.
    pub sent: u64,
    /// Decisions that served the baseline because there was no pool.
    pub fallbacks: u64,
    /// Ids that were left out of decisions, because the catalog lacked them.
    pub skipped: u64,
    /// Decisions that were served but not logged, because the queue was full. Their rewards are
    /// left out too, so this biases no rate.
    pub dropped: u64,
    /// Rewards and activations of logged decisions for which even their reserve had no room.
    pub overflowed: u64,
    /// Rewards that came after their decision's window had closed.
    pub late: u64,
    /// Events that the server or a firewall refused, or whose file in the spool cannot be read.
    pub refused: u64,
    /// Why the latest of those was refused.
    pub refusal: Option<String>,
    /// Why sending, spooling or fetching the pool is failing now, if it is.
    pub failure: Option<String>,
}
