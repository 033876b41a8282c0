//! Decisions that a client made by itself, and their rewards.

use std::collections::HashMap;

use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use pgts::Catalog;
use pgts_wire::batch::{Batch, BatchReceipt, LoggedDecision, RefusedItem, SharedOffer, Tally};
use pgts_wire::check_features;
use pgts_wire::ranking::first_id;
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::IntoParams;

use super::census::Census;
use super::extract::{self, Acting, Name, Named, Options, parse};
use super::refusal::{Answer, Refusal};
use super::segment::deliver;
use crate::catalogs::Earlier;
use crate::database::to_json;
use crate::error::{Error, Result, ensure};
use crate::offered::Offered;
use crate::pools::Served;
use crate::ranking::Place;
use crate::reward::{Reward, Status};
use crate::service::Service;
use crate::store::decisions;
use crate::store::record::{CatalogUse, Offer, Record};
use crate::store::rewards::Verdict;
use crate::time::{self, Micros, spelt};
use crate::visitors::messages::Sorter;
use crate::writer::Changes;
use crate::{crypto, limits};

/// An offer whose copies in a batch would be longer than this is stored once, as a catalog.
const REPEATED_BYTES: usize = 1024;

/// The densest body of any other route takes about this much once it is parsed.
const PARSED_BYTES: usize = 256 << 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BatchOptions {
    /// The `instance` in the header of the pool that decided. Any other bandit of this name, such as
    /// one that was made again or is on another server, then answers 410 and stores nothing.
    instance: Option<i64>,
}

struct Reader<'a> {
    service: &'a Service,
    bandit: &'a Served,
    now: Micros,
    /// By version, with the JSON of those that may be new.
    catalogs: HashMap<i64, CatalogUse>,
    earlier: Earlier,
}

impl Reader<'_> {
    /// The outer error is the database's, and fails the whole batch.
    fn offered(
        &mut self,
        SharedOffer {
            mut arms,
            factors,
            catalog,
        }: SharedOffer,
    ) -> Result<Verdict<Offered>> {
        let found = match catalog {
            Some(version) => self.earlier.find(self.service, self.bandit, version)?,
            None => self.bandit.catalog()?.cloned(),
        };
        match (catalog, &found) {
            (Some(version), None) => {
                return Ok(Err(Error::Invalid(format!(
                    "there is no catalog of version {version}"
                ))));
            }
            (None, Some((_, today))) => {
                for arm in arms
                    .iter_mut()
                    .flatten()
                    .filter(|arm| today.get(&arm.id).is_none())
                {
                    arm.features.get_or_insert_default();
                }
            }
            _ => {}
        }
        let offered = Offered::of(arms, factors, found.as_ref());
        self.catalogs.extend(
            offered
                .iter()
                .flat_map(|offered| offered.catalog)
                .map(|version| (version, (version, None))),
        );
        Ok(offered)
    }

    fn shared(&mut self, text: &RawValue, uses: usize) -> Result<Verdict<Offered>> {
        let offered = match parse(text.get().as_bytes()) {
            Ok(offer) => self.offered(offer)?,
            Err(refusal) => Err(refusal),
        };
        // Each decision that shares a refusal gets a copy, so only what is shown of it is kept.
        let offered = offered.map_err(|refusal| Error::Invalid(refusal.to_string()));
        Ok(offered.and_then(|offered| {
            if offered.catalog.is_some()
                || offered.factors.is_some()
                || uses < 2
                || uses * text.get().len() <= REPEATED_BYTES
            {
                return Ok(offered);
            }
            let json = to_json(&offered.arms());
            let version = -1 - crypto::number(&json);
            self.catalogs.insert(version, (version, Some(json.into())));
            Ok(Offered::whole(&(version, Catalog::new(offered.arms())?)))
        }))
    }

    fn record(&self, mut sent: LoggedDecision, offered: &Offered) -> Verdict<Record> {
        let settings = &self.bandit.state.settings;
        limits::check_id("an id", &sent.id)?;
        check_features(&sent.context.0)?;
        let time = time::past(sent.time.as_ref())?;
        // The log may have forgotten its id, and could not tell that it is being sent again.
        let oldest = self.now - settings.server.retention.micros();
        ensure!(
            time.is_none_or(|time| time >= oldest),
            Invalid,
            "`time` is before {}, which is as far back as the retention goes",
            spelt(oldest)
        );
        let arms = offered.around(first_id(&sent.ranking, &sent.arm))?;
        let (slots, assignment) = (sent.slots(&arms)?, sent.assignment()?);
        settings.rules().check_slots(slots.len())?;
        let ranking = slots
            .into_iter()
            .map(|slot| Place::of(slot, &arms))
            .collect();
        let context = sent.context.0;
        let offer = Offer {
            ranking,
            option_probabilities: sent.option_probabilities,
            distinct: sent.distinct,
            model_version: sent.model_version,
            defer: sent.defer.unwrap_or(false),
            ..Offer::default()
        };
        let record = Record::new(sent.id, &context, offered, offer, &assignment)?;
        self.service
            .notice(self.bandit, &offered.request.clone().context(context));
        Ok(Record { time, ..record })
    }

    fn decisions(&mut self, batch: &Batch) -> Result<Vec<Verdict<Record>>> {
        let sent: Vec<Verdict<LoggedDecision>> = batch
            .decisions
            .iter()
            .map(|text| parse(text.get().as_bytes()))
            .collect();
        let mut uses = vec![0; batch.offers.len()];
        for index in sent.iter().flatten().filter_map(|sent| sent.offer) {
            uses.get_mut(index).into_iter().for_each(|uses| *uses += 1);
        }
        let offers = batch
            .offers
            .iter()
            .zip(uses)
            .map(|(text, uses)| self.shared(text, uses))
            .collect::<Result<Vec<_>>>()?;
        let (mut records, mut bytes) = (Vec::with_capacity(sent.len()), 0);
        for sent in sent {
            let record = match sent {
                Err(refusal) => Err(refusal),
                Ok(mut sent) => {
                    let own;
                    let offered = match sent.offer {
                        Some(index) => offers.get(index),
                        None => {
                            own = self.offered(SharedOffer {
                                arms: sent.arms.take(),
                                factors: sent.factors.take(),
                                catalog: sent.catalog,
                            })?;
                            Some(&own)
                        }
                    };
                    match offered {
                        None => Err(Error::Invalid("`offer` is past the end of `offers`".into())),
                        Some(offered) => offered
                            .as_ref()
                            .map_err(Error::clone)
                            .and_then(|offered| self.record(sent, offered)),
                    }
                }
            };
            record
                .iter()
                .try_for_each(|record| record.count_in(&mut bytes))?;
            records.push(record);
        }
        Ok(records)
    }
}

fn activation(text: &RawValue) -> Verdict<String> {
    let id: String = serde_json::from_str(text.get())
        .map_err(|_| Error::Invalid("expected a decision's id".into()))?;
    limits::check_id("an id", &id)?;
    Ok(id)
}

fn reward(text: &RawValue) -> Verdict<Reward> {
    Reward::checked(parse(text.get().as_bytes())?, true)
}

/// The valid items, and for every item its refusal, if it has one so far.
fn sifted<T>(items: impl IntoIterator<Item = Verdict<T>>) -> (Vec<T>, Vec<Option<Error>>) {
    let mut valid = Vec::new();
    let refusals = items
        .into_iter()
        .map(|item| item.map(|item| valid.push(item)).err())
        .collect();
    (valid, refusals)
}

fn tally(
    list: &'static str,
    refusals: Vec<Option<Error>>,
    mut stored: impl Iterator<Item = Verdict<Status>>,
    refused: &mut Vec<RefusedItem>,
) -> Tally {
    let mut tally = Tally::default();
    for (index, refusal) in refusals.into_iter().enumerate() {
        match refusal.map_or_else(
            || stored.next().expect("each valid item has a verdict"),
            Err,
        ) {
            Ok(Status::Accepted) => tally.accepted += 1,
            Ok(Status::Duplicate) => tally.duplicates += 1,
            Ok(Status::Late) => tally.late += 1,
            Ok(Status::Early) => tally.early += 1,
            Ok(Status::Waiting) => tally.waiting += 1,
            Err(cause) => refused.push(RefusedItem {
                list: list.into(),
                index,
                message: cause.to_string(),
            }),
        }
    }
    tally
}

/// Store decisions that were made elsewhere, activations and rewards
///
/// It is safe to send again, provided that summed rewards have ids. An item that is not valid is
/// listed in `refused`, and the others are stored all the same.
#[utoipa::path(post, path = "/v1/bandits/{name}/batch", tag = "decisions", params(Name, BatchOptions), request_body = Batch,
    responses((status = OK, description = "What became of the items", body = BatchReceipt)))]
pub async fn add_batch(
    Acting { service, caller }: Acting,
    Named(bandit): Named,
    Options(options): Options<BatchOptions>,
    request: Request,
) -> Answer<Json<BatchReceipt>> {
    let body = extract::json(request, limits::BATCH_BYTES).await?;
    let bandit = match options.instance {
        // This replica may not have heard yet that the bandit was made again.
        Some(instance) if instance != bandit.state.instance => {
            service.blocking(Service::sync).await?;
            service.bandit(&bandit.state.name).await?
        }
        _ => bandit,
    };
    if options
        .instance
        .is_some_and(|instance| instance != bandit.state.instance)
    {
        let message =
            "the batch was made for another server's bandit of this name, or for a deleted one";
        return Err(Refusal::new(StatusCode::GONE, message));
    }
    let id = bandit.state.id;
    let read = move |service: &Service| {
        // Whoever lost the body on the way would take a 200 to mean that it was stored.
        ensure!(!body.is_empty(), Invalid, "the batch has no body");
        ensure!(
            body.len() <= limits::BODY_BYTES || Census::of(&body).bytes <= PARSED_BYTES,
            TooLarge,
            "the batch has so many values that it would take over {} MiB to read; send fewer",
            PARSED_BYTES >> 20
        );
        let batch: Batch = parse(&body)?;
        for list in batch.lists().into_iter().chain([&batch.offers]) {
            limits::check_count("items in one list", list.len(), limits::ITEMS)?;
        }
        let mut reader = Reader {
            service,
            bandit: &bandit,
            now: time::now(),
            catalogs: HashMap::new(),
            earlier: Earlier::default(),
        };
        let (records, of_decisions) = sifted(reader.decisions(&batch)?);
        let (activations, of_activations) = sifted(batch.activations.into_iter().map(activation));
        let (rewards, of_rewards) = sifted(batch.rewards.into_iter().map(reward));
        let mut sorter = Sorter::new(service, &caller, None, Some(id));
        let (_, of_messages) = sifted(
            batch
                .messages
                .into_iter()
                .map(|message| sorter.add(message, None)),
        );
        let mut others = sorter.finish();
        let own = others.extract_if(.., |(bandit, _)| *bandit == id).next();
        let (catalogs, refused) = (
            reader.catalogs.into_values().collect(),
            of_rewards.iter().flatten().count() as i64,
        );
        Ok((
            Changes {
                catalogs,
                records,
                activations,
                rewards,
                refused,
                news: own.map(|(_, news)| news).unwrap_or_default(),
                ..Changes::default()
            },
            others,
            [of_decisions, of_activations, of_rewards, of_messages],
        ))
    };
    let (changes, others, [of_decisions, of_activations, of_rewards, of_messages]) =
        service.blocking(read).await?;
    let showings = changes.news.showings.iter();
    let shown = showings.map(|of| (of.decision.clone(), of.unit.clone()));
    let mut unknown: HashMap<String, String> = shown.collect();
    let (verdicts, mut refused) = (service.queue.store(id, changes).await?, Vec::new());
    deliver(&service, others).await?;
    if !unknown.is_empty() {
        let without_known = move |service: &Service| {
            let ids = || unknown.keys().map(String::as_str);
            for known in service
                .database
                .read(|db| decisions::known(db, id, ids()))?
            {
                unknown.remove(&known);
            }
            Ok(unknown)
        };
        unknown = service.blocking(without_known).await?;
    }
    tally(
        "messages",
        of_messages,
        std::iter::repeat(Ok(Status::Accepted)),
        &mut refused,
    );
    let records = verdicts.records.into_iter().map(|is_new| {
        Ok(if is_new {
            Status::Accepted
        } else {
            Status::Duplicate
        })
    });
    Ok(Json(BatchReceipt {
        decisions: tally("decisions", of_decisions, records, &mut refused),
        activations: tally(
            "activations",
            of_activations,
            verdicts.activations.into_iter(),
            &mut refused,
        ),
        rewards: tally(
            "rewards",
            of_rewards,
            verdicts.rewards.into_iter(),
            &mut refused,
        ),
        refused,
        forgotten: unknown.into_values().collect(),
    }))
}
