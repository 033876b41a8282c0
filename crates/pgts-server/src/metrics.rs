//! Prometheus metrics. Those of a bandit come from the database, so every replica gives the same.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::outcomes::Outcomes;
use crate::pools::Served;
use crate::service::Service;
use crate::store::bandits::State;
use crate::time::{self, SECOND};

type Labels<const N: usize> = [(&'static str, String); N];
type Reading = (&'static str, &'static str, fn(&State) -> i64);

const COUNTERS: [Reading; 6] = [
    ("decisions", "Decisions stored", |state| state.decisions),
    ("events", "Other systems' events stored", |state| {
        state.events
    }),
    ("rewards", "Rewards accepted", |state| state.rewards),
    (
        "late_rewards",
        "Rewards that came after the window had closed",
        |state| state.late,
    ),
    ("unmatched_rewards", "Rewards for an unknown id", |state| {
        state.unmatched
    }),
    ("refused_rewards", "Rewards that were not valid", |state| {
        state.refused
    }),
];

const GAUGES: [Reading; 6] = [
    (
        "waiting_rewards",
        "Rewards that wait for their decisions",
        |state| state.waiting_rewards,
    ),
    (
        "pending",
        "Decisions and events not yet in the model",
        State::pending,
    ),
    (
        "backlog",
        "Those of them whose window has closed",
        |state| state.sealed - state.number,
    ),
    ("paused", "Whether learning is paused", |state| {
        state.paused.into()
    }),
    (
        "model_version",
        "The version of the published pool",
        |state| state.version,
    ),
    (
        "pool_age_seconds",
        "The time since it was published",
        |state| (time::now() - state.published).max(0) / SECOND,
    ),
];

pub struct Metrics {
    pub commits: Counter,
    pub learner: Gauge,
    pub outcomes: Outcomes,
    requests: Family<Labels<3>, Histogram>,
    /// Values of the wrong type, by bandit.
    mended: Mutex<HashMap<i64, u64>>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            commits: Counter::default(),
            learner: Gauge::default(),
            outcomes: Outcomes::default(),
            requests: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.00025, 2.0, 16))
            }),
            mended: Mutex::default(),
        }
    }
}

impl Metrics {
    pub fn answered(&self, method: &str, route: &str, status: &str, took: Duration) {
        let labels = [
            ("method", method.into()),
            ("route", route.into()),
            ("status", status.into()),
        ];
        self.requests
            .get_or_create(&labels)
            .observe(took.as_secs_f64());
    }

    pub fn mended(&self, bandit: i64, values: usize) {
        *self.mended.lock().entry(bandit).or_default() += values as u64;
    }

    pub fn text(&self, service: &Service, bandits: &[Arc<Served>]) -> String {
        let mut registry = Registry::with_prefix("pgts");
        registry.register(
            "request_duration_seconds",
            "The time to answer",
            self.requests.clone(),
        );
        registry.register("commits", "Groups of requests stored", self.commits.clone());
        registry.register(
            "learner",
            "Whether this replica is the one that learns",
            self.learner.clone(),
        );
        if let Some(left) = service.keys.until_next_expiry() {
            registry.register(
                "next_key_expiry_seconds",
                "The time until the first key that is in use expires",
                ConstGauge::new(left / SECOND),
            );
        }
        self.outcomes.register(&mut registry, bandits);
        let mended = Family::<Labels<2>, Counter>::default();
        let skewed = Family::<Labels<3>, Counter>::default();
        let stopped = Family::<Labels<1>, Gauge>::default();
        for Served { state, .. } in bandits.iter().map(Arc::as_ref) {
            let bandit = || ("bandit", state.name.clone());
            stopped
                .get_or_create(&[bandit()])
                .set(service.failures.of(state).is_some().into());
            mended
                .get_or_create(&[bandit(), ("cause", "wrong_type".into())])
                .inc_by(self.mended.lock().get(&state.id).copied().unwrap_or(0));
            for skew in service.sightings.skew(state.id) {
                skewed
                    .get_or_create(&[bandit(), ("kind", skew.kind), ("feature", skew.name.0)])
                    .inc_by(skew.requests as u64);
            }
        }
        registry.register(
            "mended_features",
            "Values that were learnt as absent",
            mended,
        );
        registry.register(
            "skewed_features",
            "Requests with a feature that the model does not know, or without one that it does",
            skewed,
        );
        registry.register(
            "learning_stopped",
            "Whether a failure has stopped learning",
            stopped,
        );
        let labelled = || {
            bandits
                .iter()
                .map(|served| ([("bandit", served.state.name.clone())], &served.state))
        };
        for (name, help, read) in COUNTERS {
            let family = Family::<Labels<1>, Counter>::default();
            for (labels, state) in labelled() {
                family.get_or_create(&labels).inc_by(read(state) as u64);
            }
            registry.register(name, help, family);
        }
        for (name, help, read) in GAUGES {
            let family = Family::<Labels<1>, Gauge>::default();
            for (labels, state) in labelled() {
                family.get_or_create(&labels).set(read(state));
            }
            registry.register(name, help, family);
        }
        let mut text = String::new();
        encode_registry(&mut text, &registry)
            .and_then(|()| encode_eof(&mut text))
            .expect("a string takes any text");
        text
    }
}
