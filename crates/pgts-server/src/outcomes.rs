//! The Prometheus metrics of what each bandit shows and earns.
//!
//! They come from the database, and a scrape matters most when that is slow. So a scrape waits only
//! a moment for them, and otherwise gives those that were read last.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgts::Limit;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::database::from_json;
use crate::error::Result;
use crate::learning::Summary;
use crate::lift;
use crate::pools::Served;
use crate::service::Service;
use crate::store::bandits::{self, State};
use crate::store::decisions;

const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Shares are over this many of the latest decisions, or over fewer once those have offered this many arms.
const DECISIONS: i64 = 200;
const OFFERED_ARMS: usize = 200_000;

/// The arms of one bandit that get a series, and the bytes of an id that its label keeps.
const ARMS: usize = 10;
const ID_BYTES: usize = 100;

/// A metric's name and its help.
type Kind = (&'static str, &'static str);

const TRIALS: Kind = ("learned_trials", "The trials in the model");
const REWARD: Kind = ("learned_reward", "The sum of their rewards, by metric");
const SHARE: Kind = ("arm_share", "The busiest arms' shares of the first slot");
const LIFT: Kind = (
    "lift",
    "The bandit's mean less the baseline's, with its 95% interval",
);

const LIMIT_USE: Kind = (
    "limit_use",
    "What a metric has come to, over what its limit asks",
);
const LIMIT_PRICE: Kind = (
    "limit_price",
    "The goal that one more unit of room would gain",
);
const LIMIT_FEASIBLE: Kind = (
    "limit_can_be_met",
    "Whether any choice of arms can keep a limit",
);

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
struct Samples(Vec<(Kind, Labels, f64)>);

impl Samples {
    fn add<const N: usize>(&mut self, kind: Kind, labels: [(&'static str, &str); N], value: f64) {
        let labels = labels.map(|(name, text)| (name, text.to_owned()));
        self.0.push((kind, labels.into(), value));
    }

    fn read(service: &Service, id: i64) -> Result<Self> {
        let (summary, lift, latest) = service.database.snapshot(|db| {
            Ok((
                bandits::with_summary(db, id)?,
                lift::read(db, id, 0, None..None)?,
                decisions::latest(db, id, DECISIONS)?,
            ))
        })?;
        let mut samples = Self::default();
        samples.add_totals(&summary.0, &from_json(&summary.1)?);
        samples.add_lift(&lift);
        let (mut shares, mut offered, mut all) = (HashMap::<String, f64>::default(), 0, 0.0);
        for (trials, texts) in &latest {
            let stored = service.catalogs.read(&service.database, id, texts)?;
            for (arm, chance) in stored.arms.iter().zip(stored.chances()) {
                if chance > 0.0 {
                    let label = &arm.id()[..arm.id().floor_char_boundary(ID_BYTES)];
                    *shares.entry(label.into()).or_default() += trials * chance;
                }
            }
            (offered, all) = (offered + stored.arms.len(), all + trials);
            if offered > OFFERED_ARMS {
                break;
            }
        }
        let mut shares = Vec::from_iter(shares);
        shares.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        for (arm, share) in shares.iter().take(ARMS).filter(|_| all > 0.0) {
            samples.add(SHARE, [("arm", arm)], share / all);
        }
        Ok(samples)
    }

    fn add_totals(&mut self, state: &State, summary: &Summary) {
        self.add(TRIALS, [], summary.trials);
        if state.settings.has_metrics() {
            for (metric, _) in state.settings.model.values.metrics() {
                let total = summary.diagnostics.metrics.get(metric).copied();
                self.add(REWARD, [("metric", metric)], total.unwrap_or_default());
            }
        } else {
            self.add(
                REWARD,
                [("metric", pgts_wire::REWARD)],
                summary.total_under(&state.settings),
            );
        }
        for status in &summary.diagnostics.limits {
            let bound = match status.limit {
                Limit::Least { .. } => "at_least",
                _ => "at_most",
            };
            let labels = [("metric", &*status.metric), ("bound", bound)];
            // A share of a budget of 0 or less would mislead.
            if status.budget > 0.0 {
                self.add(
                    LIMIT_USE,
                    labels,
                    (status.spent + status.expected) / status.budget,
                );
            }
            self.add(LIMIT_PRICE, labels, status.price);
            self.add(LIMIT_FEASIBLE, labels, status.can_be_met.into());
        }
    }

    fn add_lift(&mut self, lift: &lift::Lift) {
        let metrics = lift.metrics.iter().map(|(name, gain)| (&**name, gain));
        // Prometheus reads an empty label as none, so the goal cannot be taken for a metric.
        for (metric, gain) in metrics.chain([("", &lift.goal)]) {
            let (per, found) = match &gain.per_unit {
                Some(per_unit) => ("unit", per_unit),
                None => ("decision", &gain.difference),
            };
            let figures = [
                ("value", found.value),
                ("low", found.low),
                ("high", found.high),
            ];
            for (figure, number) in figures {
                if let Some(number) = found.value.and(number) {
                    self.add(
                        LIFT,
                        [("metric", metric), ("per", per), ("figure", figure)],
                        number,
                    );
                }
            }
        }
    }
}

/// All that a bandit's samples depend on. While it stands still, they need not be read again.
type Progress = [i64; 4];

fn progress(state: &State) -> Progress {
    let lifted = state.lifted.unwrap_or_default();
    [
        state.decisions + state.events,
        state.version,
        state.applied,
        lifted,
    ]
}

#[derive(Default)]
pub struct Outcomes {
    by_bandit: Mutex<HashMap<i64, (Progress, Samples)>>,
    reading: Arc<tokio::sync::Mutex<()>>,
}

/// Reads again the samples of those bandits that have moved.
pub async fn refresh(service: &Arc<Service>) {
    let reading = service.metrics.outcomes.reading.clone().try_lock_owned();
    let (Ok(reading), true) = (reading, service.pools.are_fresh()) else {
        return;
    };
    let service = service.clone();
    let task = tokio::spawn(async move {
        let (_reading, all) = (reading, service.pools.all());
        let held = &service.metrics.outcomes.by_bandit;
        (held.lock()).retain(|id, _| all.iter().any(|bandit| bandit.state.id == *id));
        for Served { state, .. } in all.iter().map(Arc::as_ref) {
            let (id, now) = (state.id, progress(state));
            if held.lock().get(&id).is_some_and(|(then, _)| *then == now) {
                continue;
            }
            match service
                .blocking(move |service| Samples::read(service, id))
                .await
            {
                Ok(samples) => drop(held.lock().insert(id, (now, samples))),
                Err(cause) => {
                    tracing::warn!(%cause, bandit = state.name, "cannot read its metrics")
                }
            }
        }
    });
    let _ = tokio::time::timeout(LONGEST_WAIT, task).await;
}

impl Outcomes {
    pub fn register(&self, registry: &mut Registry, bandits: &[Arc<Served>]) {
        let (held, mut families) = (self.by_bandit.lock(), std::collections::BTreeMap::new());
        for Served { state, .. } in bandits.iter().map(Arc::as_ref) {
            for (kind, labels, value) in held.get(&state.id).iter().flat_map(|held| &held.1.0) {
                let labels = [&[("bandit", state.name.clone())], &labels[..]].concat();
                let family: &mut Family<Labels, Gauge<f64, AtomicU64>> =
                    families.entry(*kind).or_default();
                family.get_or_create(&labels).set(*value);
            }
        }
        for ((name, help), family) in families {
            registry.register(name, help, family);
        }
    }
}
