//! A model, some arms and a table, checked against each other.

use std::sync::OnceLock;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use pgts::serving::{self, Decider, Scored, Snapshot, with_threads};
use pgts::{Arm, Bandit, Features, Request, Totals};

use super::limits::{self, LimitReport, Sampler};
use super::output::Layout;
use super::pricing::Pricing;
use super::terms::{Columns, Terms};
use super::{ArmReport, Options, Report, chunks};
use crate::logs::Progress;
use crate::skew::{Known, Unknown, missing};
use crate::table::{Input, Reader, Row, Typing, is_named};
use crate::text::{counted, printable, quoted};
use crate::{Error, Place, Result};

/// Chooses an arm for each row of a table, and gives the output's schema and all its batches.
/// [`Campaign::each`] streams them instead.
pub fn choose_frame(
    model: &Bandit,
    arms: &Request,
    table: impl Into<Input>,
    options: &Options,
    progress: impl Fn(f64) -> bool + Sync,
) -> Result<(SchemaRef, Vec<RecordBatch>, Report)> {
    let (campaign, mut batches) = (Campaign::new(model, arms, table, options)?, Vec::new());
    let report = campaign.each(progress, |batch| {
        batches.push(batch);
        Ok(())
    })?;
    Ok((campaign.schema(), batches, report))
}

/// A table whose rows are each to get one of some arms, from a model as it was at one moment.
pub struct Campaign {
    pool: Snapshot,
    /// The pool at the prices of the campaign's own limits, once they are found.
    limited: OnceLock<(Decider, Vec<LimitReport>)>,
    /// With a row's key, it fixes the row's random numbers.
    seed: u64,
    request: Request,
    input: Input,
    options: Options,
    columns: Columns,
    layout: Layout,
    known: Option<Known>,
    warnings: Vec<String>,
}

/// What was odd in some rows.
#[derive(Default)]
struct Faults {
    skipped: usize,
    first: Option<Error>,
    unknown: Unknown,
    ends_in_total: bool,
}

impl Faults {
    fn merge(&mut self, later: Self) {
        self.skipped += later.skipped;
        self.first = self.first.take().or(later.first);
        self.unknown.merge(later.unknown);
        self.ends_in_total = later.ends_in_total;
    }
}

/// Tells one model from the next, so that a customer's luck under one says nothing of that under
/// the other. The version alone would not: a model that is trained afresh each week repeats it.
/// Counts are used and draws are not, since Spark's executors may round scores differently.
fn fingerprint(version: u64, totals: &Totals) -> u64 {
    let (first, last) = totals.period.unwrap_or_default();
    let of_arms = totals.arms.iter().flat_map(|arm| [arm.trials, arm.total]);
    let mut sum = flate2::Crc::new();
    for number in of_arms.chain([totals.trials, totals.total, first, last]) {
        sum.update(&number.to_le_bytes());
    }
    version.rotate_left(32) ^ u64::from(sum.sum())
}

impl Campaign {
    /// Checks the options against the arms and the table's header. Only the arms of `arms` count.
    pub fn new(
        model: &Bandit,
        arms: &Request,
        table: impl Into<Input>,
        options: &Options,
    ) -> Result<Self> {
        let mut request = arms.clone().context(Features::new());
        // The campaign's price of an arm takes the place of the one that it came with.
        let is_repriced =
            |arm: &Arm| arm.price().is_some() && options.prices.contains_key(arm.id());
        if arms.arms().iter().any(is_repriced) {
            let free = |arm: &Arm| match is_repriced(arm) {
                true => arm.clone().with_price(0.0),
                false => arm.clone(),
            };
            request = Request::new(Vec::from_iter(arms.arms().iter().map(free)));
        }
        let request = request.top(options.k.unwrap_or(1));
        let request = (options.distinct.as_deref().into_iter()).fold(request, Request::distinct);
        let pool = match options.draws {
            Some(draws) if draws != model.settings().draws => {
                let threads = rayon::current_num_threads();
                Snapshot::of(&with_threads(threads, || model.with_draws(draws))?)
            }
            _ => Snapshot::of(model),
        };
        // A fault of the arms is not the first row's.
        pool.choose(&request)?;
        Pricing::new(&request, options)?;
        pool.within(limits::as_means(&options.limits, 1)?, &[])?;
        let (input, totals) = (table.into().rereadable()?, model.totals());
        let reader = Reader::new(&input)?;
        let [typing, _] = Typing::of_model(model);
        let columns = Columns::find(&reader, &request, &typing, options)?;
        let layout = Layout::new(&reader, &columns, options, pool.version())?;
        let (known, names) = (Known::of(&totals), Vec::from_iter(columns.context.names()));
        let in_arms = |name| {
            request
                .arms()
                .iter()
                .any(|arm| arm.features().get(name).is_some())
        };
        let (context, arms) = (totals.context_features.iter(), totals.arm_features.iter());
        let warnings = [
            missing(
                context.map(|known| (known, is_named(&known.name, &names))),
                "the table lacks",
            ),
            missing(
                arms.map(|known| (known, in_arms(&known.name))),
                "the arms lack",
            ),
            known
                .as_ref()
                .and_then(|known| known.new_arms(request.arms())),
        ];
        drop(names);
        Ok(Self {
            warnings: warnings.into_iter().flatten().collect(),
            known,
            seed: options.seed ^ fingerprint(pool.version(), &totals),
            pool,
            limited: OnceLock::new(),
            request,
            input,
            options: options.clone(),
            columns,
            layout,
        })
    }

    /// The output's columns: `id`, `arm`, `propensity` and `model_version`, then `slot` and
    /// `conditional` with `k`, then `eligible` if rows differ in that, and then those that are kept.
    pub fn schema(&self) -> SchemaRef {
        self.layout.schema.clone()
    }

    /// Chooses on every thread of the current pool, and hands on the output in the table's order.
    /// With capacities the table is read twice. `progress` is as in [`train`](crate::train::train).
    pub fn each(
        &self,
        progress: impl Fn(f64) -> bool + Sync,
        visit: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<Report> {
        self.run(&progress, |batch| batch, visit)
    }

    /// `encode` runs on the thread that made the batch.
    pub(super) fn run<T: Send>(
        &self,
        progress: Progress<'_>,
        encode: impl Fn(RecordBatch) -> T + Sync,
        mut visit: impl FnMut(T) -> Result<()>,
    ) -> Result<Report> {
        if !self.options.limits.is_empty() && self.limited.get().is_none() {
            _ = self.limited.set(self.price_limits(&|_| progress(0.0))?);
        }
        let mut pricing = Pricing::new(&self.request, &self.options)?;
        let spent = match &mut pricing {
            Some(pricing) => self.find_prices(pricing, progress)?,
            None => 0.0,
        };
        let (mut counts, mut faults) = (vec![0; self.request.arms().len()], Faults::default());
        let mut rows = 0;
        let choose = |chunk: Reader, first| {
            let (mut batch, mut arms) = (self.layout.start(&chunk)?, Vec::new());
            let faults = self.rows(chunk, first, |row, number, terms, scored| {
                if self.request.slots() > 1 {
                    let prices = pricing.as_ref().map_or(Vec::new(), Pricing::prices);
                    let ranking = scored.rank(&serving::Row {
                        prices: &prices,
                        ..terms.row()
                    })?;
                    for (slot, &arm) in ranking.served.iter().enumerate() {
                        let choice = (arm, ranking.chances[slot][arm]);
                        batch.push(
                            row,
                            number,
                            terms,
                            choice,
                            (slot, ranking.conditionals[slot]),
                        );
                        arms.push((arm, slot));
                    }
                    return Ok(());
                }
                let choice = match &pricing {
                    Some(pricing) => pricing.choose(scored, terms, number)?,
                    None => {
                        let choice = scored.choose(&terms.row())?;
                        (choice.arm, choice.propensity)
                    }
                };
                batch.push(row, number, terms, choice, (0, choice.1));
                arms.push((choice.0, 0));
                Ok(())
            })?;
            Ok((encode(batch.finish()), arms, faults))
        };
        let progress = |share| progress(spent + (1.0 - spent) * share);
        chunks::map(self.open()?, &progress, choose, |(batch, arms, bad)| {
            arms.iter().for_each(|&(arm, _)| counts[arm] += 1);
            rows += arms.iter().filter(|&&(_, slot)| slot == 0).count();
            faults.merge(bad);
            visit(batch)
        })?;
        Ok(self.report(rows, &counts, faults, pricing.as_ref()))
    }

    fn price_limits(&self, progress: Progress<'_>) -> Result<(Decider, Vec<LimitReport>)> {
        let sampler = Sampler::new(self.request.arms().len() * self.pool.settings().draws);
        let take = |chunk, first| {
            let (mut taken, mut rows, mut columns) =
                (Vec::new(), 0, self.columns.context.for_thread());
            self.rows(chunk, first, |row, number, terms, _| {
                rows += 1;
                if let Some(Ok(context)) = sampler.wants(number).then(|| columns.read(row)) {
                    taken.push((
                        number,
                        limits::request(terms, context, &self.options.prices),
                    ));
                }
                Ok(())
            })?;
            Ok((taken, rows))
        };
        let (mut sample, mut rows) = (Vec::new(), 0);
        chunks::map(self.open()?, progress, take, |(taken, count): (_, u64)| {
            sampler.keep(&mut sample, taken);
            rows += count;
            Ok(())
        })?;
        limits::priced(
            &self.pool,
            limits::as_means(&self.options.limits, rows)?,
            sample,
        )
    }

    /// Returns the share of the whole job that this was.
    fn find_prices(&self, pricing: &mut Pricing, progress: Progress<'_>) -> Result<f64> {
        let Some(mut auction) = pricing.auction() else {
            return Ok(0.0);
        };
        let bids = |chunk, first| {
            let mut bids = Vec::new();
            self.rows(chunk, first, |_, number, terms, scored| {
                bids.extend(pricing.bid(scored, terms)?.map(|bid| (number, bid)));
                Ok(())
            })?;
            Ok(bids)
        };
        chunks::map(self.open()?, &|share| progress(0.5 * share), bids, |bids| {
            let mut bids = bids.into_iter();
            bids.try_for_each(|(number, bid)| auction.add(number, &bid))
                .map_err(|lots| pricing.why_overfull(&self.request, lots))
                .map_err(|cause| self.input.error(Place::File, cause))
        })?;
        pricing.settle(auction);
        Ok(0.5)
    }

    fn open(&self) -> Result<Reader> {
        let mut reader = Reader::new(&self.input)?;
        reader.only(self.columns.all().chain(self.layout.columns()));
        Ok(reader)
    }

    /// Visits a chunk's good rows, each with its number, its terms and its scores.
    fn rows(
        &self,
        mut chunk: Reader,
        first: u64,
        mut visit: impl FnMut(Row<'_>, u64, &Terms<'_>, Scored<'_>) -> Result<(), pgts::Error>,
    ) -> Result<Faults> {
        let mut terms = Terms::new(&self.columns, &self.request, self.seed);
        let (mut number, mut faults) = (first, Faults::default());
        let (mut scorer, mut columns) = (
            self.limited
                .get()
                .map_or(&*self.pool, |limited| &limited.0)
                .table(&self.request)?,
            self.columns.context.for_thread(),
        );
        // Contexts are read some rows ahead, so that they can be scored together.
        let (mut ahead, mut contexts, mut unread) = (chunk.duplicate(), Vec::new(), Vec::new());
        while ahead.rows_held() > 0 {
            contexts.clear();
            while contexts.len() < scorer.rows()
                && let Some(row) = ahead.next_unchecked_row()?
            {
                unread.push(columns.read(row).map(|context| contexts.push(context)));
                contexts.resize_with(unread.len(), Features::new);
            }
            for (scored, read) in scorer.score(&contexts)?.into_iter().zip(unread.drain(..)) {
                let row = chunk.next_unchecked_row()?.expect("its context was read");
                let done = terms.read(row, number).and(read).and_then(|()| {
                    let visited = scored.and_then(|scored| visit(row, number, &terms, scored));
                    visited.map_err(|cause| row.error(printable(&cause.to_string())))
                });
                number += 1;
                match done.map_err(|fault| self.with_key(fault, row)) {
                    Err(fault) if self.options.skip_bad_lines => {
                        faults.skipped += 1;
                        faults.first.get_or_insert(fault);
                    }
                    done => done?,
                }
            }
        }
        if let Some(known) = &self.known {
            faults.unknown = Unknown::of_columns(known, &columns);
        }
        faults.ends_in_total = chunk.check_no_total().is_err();
        Ok(faults)
    }

    /// Names a bad row by its key, if it has no number.
    fn with_key(&self, mut fault: Error, row: Row<'_>) -> Error {
        if let (
            Error::Input {
                place: Place::File,
                cause,
                ..
            },
            Some(id),
        ) = (&mut fault, self.columns.id)
        {
            *cause = format!("in the row whose key is {}, {cause}", quoted(row.text(id)));
        }
        fault
    }

    fn report(
        &self,
        rows: usize,
        counts: &[usize],
        faults: Faults,
        pricing: Option<&Pricing>,
    ) -> Report {
        let arm = |(at, arm): (usize, &Arm)| {
            let (price, capacity) = pricing.map_or((0.0, None), |pricing| pricing.of(at));
            ArmReport {
                arm: arm.id().into(),
                rows: counts[at],
                capacity,
                price: price + arm.price().unwrap_or_default(),
            }
        };
        let mut warnings = self.warnings.clone();
        warnings.extend(
            self.known
                .iter()
                .flat_map(|known| faults.unknown.campaign_warnings(known)),
        );
        if faults.ends_in_total {
            warnings.push("the last row looks like a total, not data".into());
        }
        let first_bad_row = faults
            .first
            .map(|fault| fault.worded(self.options.wording.0));
        warnings.extend(first_bad_row.iter().map(|fault| {
            let count = counted(faults.skipped, "bad row");
            format!("skipped {count}; the first was {fault}")
        }));
        let limits = self
            .limited
            .get()
            .map(|limited| limited.1.clone())
            .unwrap_or_default();
        let missed = limits.iter().filter(|limit| !limit.can_be_met);
        let missed = missed.map(|limit| format!("no choice of arms is expected to keep the limit on {}, so the rows got what comes closest", quoted(&limit.metric)));
        warnings.splice(..0, missed);
        Report {
            limits,
            rows,
            skipped: faults.skipped,
            first_bad_row,
            model_version: self.pool.version(),
            arms: self.request.arms().iter().enumerate().map(arm).collect(),
            warnings,
        }
    }
}
