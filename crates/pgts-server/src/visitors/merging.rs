//! A login may show that two visitors are one person. The one who came first takes over the other's
//! decisions, so the person is one unit, in one group.

use foldhash::HashMap;
use pgts::Group;

use super::Visitors;
use crate::database::to_json;
use crate::error::Result;
use crate::lift;
use crate::store::record::Enrolment;
use crate::store::rewards::Join;
use crate::store::visits::{self, Visit, Visits};
use crate::store::{accounts, decisions};
use crate::time::Micros;

/// A login moves the decisions of at most this many of an id's latest visits.
const MERGED: i64 = 1000;

impl Visitors {
    /// It must come before the transaction changes any decision.
    pub(super) fn merge(&self, join: &mut Join, user: &str) -> Result<()> {
        let (db, bandit, ids) = (&mut *join.db, join.bandit, self.people.ids(user));
        let (first, mut all) = (self.people.first_id(db, bandit, user)?, Visits::default());
        all.load(db, bandit, ids.iter().map(|id| (*id, Micros::MAX, MERGED)))?;
        let is_own = |visit: &Visit| *visit.visitor.as_ref().unwrap_or(&visit.unit) == first;
        if all.all().all(is_own) {
            return Ok(());
        }
        visits::set_first_id(db, bandit, &ids, &first)?;
        let mut found = accounts::find(db, bandit, all.all().map(|visit| &*visit.id).collect())?;
        found.sort_by_key(|decision| decision.time);
        let texts = decisions::texts_of(db, bandit, found.iter().map(|decision| &*decision.id))?;
        let mut texts: HashMap<_, _> = texts.into_iter().collect();
        let (mut placement, mut sealed) = (None, Vec::new());
        for decision in &found {
            let Some(texts) = texts.remove(&decision.id) else {
                continue;
            };
            let old = Enrolment::of(&texts)?;
            let holdout = old
                .assignment
                .holdout
                .filter(|share| 0.0 < *share && *share < 1.0);
            let is_held_out = old.assignment.group.map(|group| group == Group::Baseline);
            placement = placement.or(holdout.zip(is_held_out));
            if old.visitor().is_none_or(|visitor| visitor == first) {
                continue;
            }
            let new = Enrolment {
                first_id: Some(first.clone()),
                is_merged: true,
                first_placement: placement,
                ..old
            };
            decisions::set_enrolment(db, bandit, &decision.id, &new)?;
            let change = [texts.assignment, Some(to_json(&new))];
            sealed.extend(decision.entry().map(|entry| (entry, change)));
        }
        if sealed.is_empty() {
            return Ok(());
        }
        lift::reassign(db, bandit, &sealed)
    }
}
