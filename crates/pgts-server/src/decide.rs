//! Making a decision, and storing it before it is answered.

use std::sync::Arc;

use pgts::serving::{Holdout, are_distinct};
use pgts::{Arm, Features, Group, Slot};
use pgts_wire::{Assignment, Baseline, SentArm};

use serde_json::value::RawValue;

use crate::catalogs::Stored;
use crate::database::from_json;
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::offered::Offered;
use crate::pools::Served;
use crate::quota::{DECISIONS, Share};
use crate::ranking::Place;
use crate::service::Service;
use crate::store::decisions;
use crate::store::record::{Offer, Record, Texts};
use crate::visitors::{Asked, Instead};
use crate::writer::Changes;

/// Arms × draws × slots past which a decision would hold up others on its thread.
const HEAVY: usize = 1 << 18;

/// About what one arm's probability takes, in a decision, its answer and its record together.
const PROBABILITY_BYTES: usize = 128;

/// A decision that takes up to this much needs no share of the memory.
const UNSHARED_BYTES: usize = 512 << 10;

pub struct Question {
    pub id: String,
    pub context: Features,
    pub offered: Offered,
    pub k: usize,
    pub defer: bool,
    pub unit: Option<String>,
    pub baseline: Baseline,
    pub distinct: Option<String>,
}

/// A question's answer.
pub struct Decided {
    pub offer: Offer,
    pub assignment: Assignment,
}

impl Decided {
    /// Makes the bandit's own choice for a later slot of a page follow the group of the `first`.
    /// `held_out` is the chance that the page is held out, given the slots before this one.
    pub fn follow(&mut self, question: &Question, first: &Assignment, held_out: f64) {
        (self.assignment.group, self.assignment.holdout) = (first.group, first.holdout);
        let (place, baseline) = (&mut self.offer.ranking[0], question.baseline.first());
        if let (Some(Group::Baseline), Some(baseline)) = (first.group, baseline) {
            place.arm = baseline.into();
        }
        for (arm, chance) in question.offered.arms().iter().zip(&mut place.probabilities) {
            *chance = (1.0 - held_out) * *chance + held_out * f64::from(Some(arm.id()) == baseline);
            if arm.id() == place.arm {
                place.propensity = Some(*chance);
            }
        }
    }
}

impl Question {
    pub fn decide(&self, service: &Service, bandit: &Served, holdout: f64) -> Result<Decided> {
        self.decide_as(service, bandit, holdout, self.unit.as_deref())
    }

    /// The visitor is in the group of the id `grouped_by`.
    fn decide_as(
        &self,
        service: &Service,
        bandit: &Served,
        holdout: f64,
        grouped_by: Option<&str>,
    ) -> Result<Decided> {
        let (settings, pool, count) = (
            &bandit.state.settings,
            bandit.pool()?,
            self.offered.request.scored(),
        );
        let holdout = Holdout {
            share: holdout,
            baseline: &self.baseline.0,
            unit: grouped_by,
            salt: &bandit.state.name,
        };
        let mut request = self
            .offered
            .request
            .clone()
            .context(self.context.clone())
            .top(self.k);
        request.distinct = self.distinct.as_deref().map(Into::into);
        pgts_wire::check_request(&request)?;
        settings.rules().check_slots(self.k)?;
        let choose = || pool.draws.choose_with_holdout(&request, &holdout);
        let work = (count * settings.model.values.draws).saturating_mul(self.k);
        let decision = if work > HEAVY {
            tokio::task::block_in_place(choose)
        } else {
            choose()
        }?;
        let assignment = Assignment {
            group: decision.group(),
            holdout: Some(holdout.share),
            unit: self.unit.clone(),
            baseline: self.baseline.clone(),
        }
        .checked()?;
        service.notice(bandit, &request);
        service
            .sightings
            .skipped(bandit.state.id, &self.offered.skipped);
        let place = |slot: &Slot| Place {
            arm: slot.arm().into(),
            propensity: Some(slot.propensity()),
            conditional: slot.conditional(),
            probabilities: slot.probabilities().into(),
        };
        let offer = Offer {
            ranking: decision.ranking().iter().map(place).collect(),
            option_probabilities: decision.option_probabilities().cloned(),
            k: Some(self.k).filter(|&k| k != decision.ranking().len()),
            distinct: self.distinct.clone(),
            model_version: Some(pool.cursor.version),
            defer: self.defer,
            ..Offer::default()
        };
        Ok(Decided { offer, assignment })
    }

    /// Waits for memory, if it needs much: for each arm, a score under each draw and a probability in each slot.
    async fn share(&self, bandit: &Served) -> Result<Option<Share>> {
        let (draws, slots) = (
            bandit.state.settings.model.values.draws,
            self.k.min(pgts::limits::SLOTS),
        );
        let bytes =
            self.offered.request.scored() * (size_of::<f32>() * draws + PROBABILITY_BYTES * slots);
        match bytes > UNSHARED_BYTES {
            true => DECISIONS.take(bytes).await.map(Some),
            false => Ok(None),
        }
    }

    pub fn record(&self, decided: &Decided) -> Result<Record> {
        Record::new(
            self.id.clone(),
            &self.context,
            &self.offered,
            decided.offer.clone(),
            &decided.assignment,
        )
    }

    /// Whether a sticky decision that showed these arms can answer it, in place of one that
    /// shows the `fresh` ones. A `max_share` of 0 withdraws an arm, though not from a held-out visitor.
    fn may_keep(&self, shown: &[SentArm], fresh: &[String]) -> bool {
        let is_open = |id: &String| {
            let is_withdrawn = |arm: &Arm| arm.max_share() == Some(0.0) && arm.id() == id;
            fresh.contains(id) || !self.offered.arms().iter().any(is_withdrawn)
        };
        // A held-out visitor's page need not keep to `distinct`.
        let is_distinct = |name: &str| {
            let arms = self.offered.arms();
            are_distinct(arms, name, shown.iter().map(|arm| &*arm.id))
                || !are_distinct(arms, name, fresh.iter().map(String::as_str))
        };
        shown.len() == fresh.len()
            && self.distinct.as_deref().is_none_or(is_distinct)
            && (shown.iter()).all(|arm| self.offered.stored(&arm.id).is_some() && is_open(&arm.id))
    }

    /// Gives the arms that a kept decision shows today's payloads.
    fn refreshed(&self, mut kept: Stored) -> Stored {
        let mut arms = kept.arms.to_vec();
        for place in &kept.offer.ranking {
            let old = arms.iter_mut().find(|arm| arm.id() == place.arm);
            let new = self.offered.arms().iter().find(|arm| arm.id() == place.arm);
            if let Some((old, new)) = old.zip(new) {
                old.clone_from(new);
            }
        }
        kept.arms = arms.into_iter().collect();
        kept
    }

    /// A stored decision, if it was made among the very same arms. Those then need not be read again.
    fn again(&self, texts: &Texts) -> Result<Option<Decided>> {
        let (offer, offered): (Offer, _) = (from_json(&texts.offer)?, &self.offered);
        let [then, now] =
            [&offer.arms, &offered.json].map(|json| json.as_ref().map(|json| json.get()));
        if then != now || texts.catalog != offered.catalog || offered.factors.is_some() {
            return Ok(None);
        }
        let assignment = from_json(texts.assignment.as_deref().unwrap_or("{}"))?;
        Ok(Some(Decided { offer, assignment }))
    }

    /// Whether a decision was asked for the same slots.
    pub fn has_slots_of(&self, offer: &Offer) -> bool {
        offer.k.unwrap_or(offer.ranking.len()) == self.k && offer.distinct == self.distinct
    }

    /// Arms from the catalog are compared by id, as it may have changed between the two requests.
    pub fn is_same_as(&self, first: &Stored) -> bool {
        let is_same_arm = |(first, again): (&Arm, &Arm)| match self.offered.catalog {
            Some(_) => first.id() == again.id(),
            None => first == again,
        };
        let arms = self.offered.arms();
        let are_same_arms = match (&first.offer.arms, &self.offered.json) {
            _ if self.offered.factors.is_some() || first.offer.factors.is_some() => {
                let [first, again] = [&first.offer.factors, &self.offered.factors];
                first.as_deref().map(RawValue::get) == again.as_deref().map(RawValue::get)
            }
            (None, None) => true,
            _ if !self.offered.skipped.is_empty() => {
                let is_kept = |arm: &&Arm| !self.offered.skipped.iter().any(|id| id == arm.id());
                (first.arms.iter().filter(is_kept).map(Arm::id)).eq(arms.iter().map(Arm::id))
            }
            _ => first.arms.len() == arms.len() && first.arms.iter().zip(arms).all(is_same_arm),
        };
        are_same_arms
            && first.context == self.context
            && self.has_slots_of(&first.offer)
            && first.offer.defer == self.defer
            && first.offer.model_version.is_some()
            && first.assignment.unit == self.unit
            && (first.assignment.baseline.0.iter())
                .filter(|id| !self.offered.skipped.contains(id))
                .eq(&self.baseline.0)
    }
}

pub async fn find(service: &Arc<Service>, bandit: i64, id: String) -> Result<Option<Stored>> {
    service
        .blocking(move |service| {
            let texts = service
                .database
                .read(|db| decisions::texts(db, bandit, &id))?;
            texts
                .map(|texts| service.catalogs.read(&service.database, bandit, &texts))
                .transpose()
        })
        .await
}

pub fn taken(id: &str) -> Error {
    Error::Conflict(format!("the id {id:?} was first sent with another body"))
}

async fn read(service: &Arc<Service>, bandit: i64, texts: Texts) -> Result<Stored> {
    (service.blocking(move |service| service.catalogs.read(&service.database, bandit, &texts)))
        .await
}

/// Returns the answer made of a decision's id, the arms and their ranking. It is the first one if
/// the question is asked again, and the visitor's own if the bandit is sticky.
pub async fn decide<T>(
    service: &Arc<Service>,
    bandit: &Served,
    question: Question,
    has_own_id: bool,
    answer: impl Fn(&str, &[Arm], &Decided) -> T,
) -> Result<T> {
    let (question, holdout) = (Arc::new(question), bandit.state.settings.server.holdout);
    let (id, mut grouped_by) = (&question.id, question.unit.clone());
    limits::check_id("an id", id)?;
    let _share = question.share(bandit).await?;
    let again = |id: &str,
                 Stored {
                     arms,
                     offer,
                     assignment,
                     ..
                 }| answer(id, &arms, &Decided { offer, assignment });
    loop {
        let decided = question.decide_as(service, bandit, holdout, grouped_by.as_deref())?;
        let asked = grouped_by.map(|unit| {
            let fresh = Vec::from_iter(decided.offer.ranking.iter().map(|place| place.arm.clone()));
            let question = question.clone();
            Asked {
                may_keep: Box::new(move |shown| question.may_keep(shown, &fresh)),
                grouped_by: (holdout > 0.0).then_some(unit),
                has_own_id,
            }
        });
        let changes = Changes {
            records: vec![question.record(&decided)?],
            asked,
            ..Changes::default()
        };
        let verdicts = service.queue.store(bandit.state.id, changes).await?;
        if verdicts.records == [true] {
            return Ok(answer(id, question.offered.arms(), &decided));
        }
        // This one was counted as a trial of its arms, and is none.
        service
            .sightings
            .offered(bandit.state.id, &question.offered.request, -1);
        match verdicts.instead {
            Some(Instead::Kept(id, texts)) => {
                return Ok(match question.again(&texts)? {
                    Some(kept) => answer(&id, question.offered.arms(), &kept),
                    None => again(
                        &id,
                        question.refreshed(read(service, bandit.state.id, texts).await?),
                    ),
                });
            }
            Some(Instead::Regrouped(first)) => grouped_by = Some(first),
            None => break,
        }
    }
    let first = find(service, bandit.state.id, id.clone()).await?;
    let first = first.ok_or_else(|| {
        Error::Unavailable(format!("the id {id:?} was leaving the log; send it again"))
    })?;
    ensure!(question.is_same_as(&first), Conflict, "{}", taken(id));
    Ok(again(id, first))
}
