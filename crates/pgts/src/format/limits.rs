//! Between the ledger of limits and its messages. What is open is counted again, and not stored.

use std::sync::Arc;

use pgts_decide::stored::{Stored, are_numbers, are_weights, invalid, stored};

use super::v3;
use crate::error::{Result, ensure};
use crate::learn::{Account, Case, Lag, Ledger, Spent};
use crate::schema::Arm;

/// No time that is accepted has a bucket this far from 0.
const FAR: u64 = 1 << 50;

impl Stored<v3::Account> for Account {
    fn store(&self) -> v3::Account {
        let bucket = |(&at, of): (_, &Spent)| v3::Bucket {
            at,
            decisions: of.decisions,
            amount: of.amount,
            in_first_slot: of.in_first_slot,
        };
        v3::Account {
            buckets: self.buckets.iter().map(bucket).collect(),
            first: self.first,
            forfeited: self.forfeited,
            is_missed: self.is_missed,
        }
    }

    fn restore(form: v3::Account) -> Result<Self> {
        let is_bucket = |of: &v3::Bucket| {
            are_weights([of.decisions]) && are_numbers([&of.amount, &of.in_first_slot])
        };
        ensure!(
            form.buckets.iter().all(is_bucket)
                && form.first.is_none_or(|first| first.unsigned_abs() < FAR)
                && are_weights([form.forfeited]),
            Invalid,
            "the account of a limit is not valid"
        );
        let bucket = |v3::Bucket {
                          at,
                          decisions,
                          amount,
                          in_first_slot,
                      }| {
            (
                at,
                Spent {
                    decisions,
                    amount,
                    in_first_slot,
                    awaited: 0.0,
                },
            )
        };
        Ok(Self {
            buckets: form.buckets.into_iter().map(bucket).collect(),
            first: form.first,
            forfeited: form.forfeited,
            awaited_mean: 0.0,
            is_missed: form.is_missed,
        })
    }
}

stored! {
    Lag as v3::Lag { versions, counts, counted, version, run, decisions }
}

impl Stored<v3::Ledger> for Ledger {
    fn store(&self) -> v3::Ledger {
        let mut offers: Vec<&Arc<[Arm]>> = Vec::new();
        let mut cases = Vec::new();
        for Case {
            context,
            offer,
            weight,
        } in &self.cases
        {
            let offer = offer.as_ref().map(|offer| {
                let known = offers
                    .iter()
                    .position(|&known| Arc::ptr_eq(known, offer) || known == offer);
                offers.extend(known.is_none().then_some(offer));
                known.unwrap_or(offers.len() - 1) as u32
            });
            cases.push(v3::Case {
                context: context.store(),
                offer,
                weight: *weight,
            });
        }
        v3::Ledger {
            accounts: self.accounts.store(),
            cases,
            offers: offers
                .iter()
                .map(|offer| serde_json::json!(offer).to_string())
                .collect(),
            offered: self.offered,
            patience: self.patience,
            priced_on: self.priced_on,
            lag: self.lag.store(),
        }
    }

    fn restore(form: v3::Ledger) -> Result<Self> {
        let offers = form
            .offers
            .iter()
            .map(|offer| serde_json::from_str(offer).map_err(invalid));
        let offers: Vec<Arc<[Arm]>> = offers.collect::<Result<_>>()?;
        let faulty = || invalid("the ledger of its limits is not valid");
        let case = |v3::Case {
                        context,
                        offer,
                        weight,
                    }| {
            let offer = offer.map(|at| offers.get(at as usize).cloned().ok_or_else(faulty));
            are_weights([weight]).then_some(()).ok_or_else(faulty)?;
            Ok(Case {
                context: Stored::restore(context)?,
                offer: offer.transpose()?,
                weight,
            })
        };
        let lag = Lag::restore(form.lag)?;
        let is_lag = are_weights([lag.counted, lag.run, lag.decisions]) && are_numbers(&lag.counts);
        (are_numbers([&form.patience]) && is_lag && form.offered < 1 << 63)
            .then_some(())
            .ok_or_else(faulty)?;
        Ok(Self {
            accounts: Stored::restore(form.accounts)?,
            cases: form.cases.into_iter().map(case).collect::<Result<_>>()?,
            offered: form.offered,
            patience: form.patience,
            priced_on: form.priced_on,
            lag,
            ..Self::default()
        })
    }
}
