//! What waits to be sent.

use std::sync::Arc;

use pgts_decide::{Decision, Layout, Request};
use pgts_wire::batch::LoggedReward;
use pgts_wire::time::Time;
use pgts_wire::{Baseline, Earned, Label};

/// How the id of a decision starts if the queue had no room for it. Any process can then tell that
/// its reward has nothing to join.
pub(crate) const UNLOGGED: &str = "unlogged-";

/// What a decision earned. The decision may have been made by any client, or by the server.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reward(pub(crate) LoggedReward);

impl Reward {
    /// A reward for the decision with this id.
    pub fn new(decision: impl Into<String>, reward: f64) -> Self {
        Self::metrics(decision, reward)
    }

    /// The same with a value for each of some metrics, such as `[("revenue", 37.5), ("cost", 3.75)]`.
    pub fn metrics(decision: impl Into<String>, reward: impl Into<pgts_decide::Reward>) -> Self {
        Self::of(decision.into(), Earned::One(reward.into()))
    }

    /// A reward for each slot of a ranking, from the first on.
    pub fn by_slot(
        decision: impl Into<String>,
        rewards: impl IntoIterator<Item = impl Into<pgts_decide::Reward>>,
    ) -> Self {
        Self::of(
            decision.into(),
            Earned::BySlot(rewards.into_iter().map(Into::into).collect()),
        )
    }

    fn of(decision: String, reward: Earned) -> Self {
        Self(LoggedReward {
            decision,
            reward,
            id: None,
            time: None,
            arm: None,
        })
    }

    /// The arm that earned it, if that was not the first of a ranking.
    pub fn arm(mut self, arm: impl Into<Arc<str>>) -> Self {
        self.0.arm = Some(Label::from(&*arm.into()));
        self
    }

    /// When it was earned, in seconds since 1970. By default, now.
    pub fn time(mut self, seconds: f64) -> Self {
        self.0.time = Some(Time::Seconds(seconds));
        self
    }

    /// An id of its own, such as an order's number, so that reporting it twice counts once.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.0.id = Some(Label(id.into()));
        self
    }
}

#[doc(hidden)]
impl From<LoggedReward> for Reward {
    fn from(sent: LoggedReward) -> Self {
        Self(sent)
    }
}

/// How a decision's arms are told to the server.
pub(crate) enum Naming {
    /// With their features.
    Described,
    /// By their ids, in this version of the catalog. With none, the server uses its latest.
    Named(Option<i64>, Request),
    /// As the whole of this version of the catalog.
    Whole(i64),
    /// As a layout.
    Factors(Layout),
}

pub(crate) struct Made {
    pub decision: Decision,
    pub naming: Naming,
    /// The share that was held out. A decision that was made with no pool has none.
    pub holdout: Option<f64>,
    pub baseline: Baseline,
    pub distinct: Option<Arc<str>>,
    /// How many ids were left out, because the catalog lacks them.
    pub skipped: usize,
    pub unit: Option<Arc<str>>,
    pub defer: bool,
    /// Of the bandit whose pool decided.
    pub instance: Option<u64>,
    /// Bounds on the size of the arms, which decisions may share, and of the context.
    pub offer_bytes: usize,
    pub context_bytes: usize,
}

impl Made {
    /// About how much memory it holds, without its arms.
    pub(crate) fn bytes(&self) -> usize {
        let length = |text: Option<&str>| text.map_or(0, str::len);
        let slot = size_of::<pgts_decide::Slot>() + size_of_val(self.decision.probabilities());
        let names =
            length(self.unit.as_deref()) + self.baseline.0.iter().map(String::len).sum::<usize>();
        let factors = self
            .decision
            .option_probabilities()
            .into_iter()
            .flat_map(|all| all.iter());
        let options: usize = factors.map(|(.., chances)| size_of_val(chances)).sum();
        self.context_bytes + names + options + self.decision.ranking().len() * slot
    }
}

impl Made {
    pub(crate) fn layout(&self) -> Option<&Layout> {
        match &self.naming {
            Naming::Factors(layout) => Some(layout),
            _ => None,
        }
    }
}

pub(crate) enum Event {
    Decision(Box<Made>),
    Activation(String),
    Reward(LoggedReward),
    /// An event, a login or a further showing.
    Message(Box<serde_json::value::RawValue>),
}

impl Event {
    pub(crate) fn instance(&self) -> Option<u64> {
        match self {
            Self::Decision(made) => made.instance,
            _ => None,
        }
    }

    /// About how much memory it takes, without its arms.
    pub(crate) fn bytes(&self) -> usize {
        let held = match self {
            Self::Decision(made) => made.bytes(),
            Self::Activation(id) => id.len(),
            Self::Message(json) => json.get().len(),
            Self::Reward(reward) => {
                let labels = reward
                    .id
                    .iter()
                    .chain(&reward.arm)
                    .map(|label| label.0.len());
                let metrics = reward
                    .reward
                    .values()
                    .map(|(_, metric, _)| metric.map_or(0, str::len) + 40);
                reward.decision.len() + labels.chain(metrics).sum::<usize>()
            }
        };
        size_of::<Self>() + held
    }
}
