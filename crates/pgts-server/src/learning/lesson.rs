//! A stored decision or event, as the model learns it.

use pgts::serving::{FirstKinds, Snapshot};
use pgts::{Arm, Features, Observation, Outcome};

use crate::database::from_json;
use crate::earnings;
use crate::error::Result;
use crate::service::Service;
use crate::settings::Settings;
use crate::store::log::{Entry, Shown};
use crate::store::record::Extras;
use crate::time::seconds;

pub struct Lesson {
    pub entry: Entry,
    context: Features,
    /// The arm in each slot.
    shown: Vec<Arm>,
    extras: Extras,
}

impl Lesson {
    pub fn read(
        service: &Service,
        bandit: i64,
        settings: &Settings,
        entry: Entry,
        shown: &Shown,
    ) -> Result<Self> {
        let database = &service.database;
        let mut extras = Extras::from_json(shown.extras.as_deref())?;
        extras.credit(&entry, settings);
        Ok(Self {
            entry,
            extras,
            context: from_json(&shown.context)?,
            shown: service
                .catalogs
                .arms(database, bandit, shown.catalog, Some(&shown.arms))?,
        })
    }

    pub fn slots(&self) -> usize {
        self.shown.len()
    }

    pub fn odd_values(&self, pool: &Snapshot) -> usize {
        let skew = FirstKinds::default().check(Some(&pool.pool), &self.context, &self.shown);
        skew.map_or(0, |skew| skew.odd.len())
    }

    fn observation(&self, slot: usize, settings: &pgts::Settings) -> Observation {
        let entry = &self.entry;
        let (successes, total) = match slot as i64 == entry.slot {
            true => (entry.successes, entry.total.unwrap_or_default()),
            false => self.extras.of_slot(slot).unwrap_or_default(),
        };
        let mut observation = Observation::new(self.shown[slot].clone(), successes, entry.trials)
            .context(self.context.clone())
            .below(self.shown[..slot].iter())
            .time(seconds(entry.time));
        // The order in which a file was sent says nothing of how the world moves.
        observation.is_in_order = !self.extras.is_untimed;
        observation.is_served = !entry.external;
        if !settings.metrics.is_empty() {
            let all = earnings::earned(entry, &self.extras, slot, settings).into_iter();
            return all.fold(observation.rewarded(&0.0.into()), |event, of| {
                of.add_to(event)
            });
        }
        match settings.outcome == Outcome::Amount {
            true => observation.total(total),
            false => observation,
        }
    }

    pub fn observations(&self, settings: &pgts::Settings) -> impl Iterator<Item = Observation> {
        (0..self.slots()).map(move |slot| self.observation(slot, settings))
    }
}
