//! Choosing among the same arms for the rows of a table, which are scored several at a time.

use super::draws::Shrink;
use super::repeats::Repeats;
use super::scoring::Batch;
use super::{Choice, Policy, Pool, Ranking, Request, Row, Scores, sample};
use crate::error::{Error, Result};
use crate::schema::Features;
use crate::settings::Settings;

/// With this many rows at a time, nearly all of an arm's draws are read from the fastest cache.
const MOST_ROWS: usize = 32;

/// Fewer are taken if they would have more scores than this.
const MOST_SCORES: usize = 1 << 20;

/// Scores one offer in many contexts. See [`Decider::table`](crate::Decider::table).
#[derive(Debug)]
pub struct TableScorer<'a> {
    pool: &'a Pool,
    request: &'a Request,
    shrink: Shrink,
    repeats: Repeats,
    scores: Vec<Scores>,
}

/// Every arm's scores in one row's context.
#[derive(Clone, Copy, Debug)]
pub struct Scored<'a> {
    pool: &'a Pool,
    request: &'a Request,
    repeats: &'a Repeats,
    scores: &'a Scores,
}

impl<'a> TableScorer<'a> {
    pub(crate) fn new(pool: &'a Pool, request: &'a Request) -> Result<Self> {
        request.check_listed()?;
        request.check()?;
        pool.check_distinct(request)?;
        Ok(Self {
            pool,
            request,
            shrink: pool.shrink(request.arms()),
            repeats: pool.repeats(request),
            scores: Vec::new(),
        })
    }

    /// How many contexts are best scored at once.
    pub fn rows(&self) -> usize {
        let scores = self.request.arms().len() * self.pool.settings.draws;
        (MOST_SCORES / scores).clamp(1, MOST_ROWS)
    }

    /// Gives each context's scores, or what is wrong with it. The outer error is that of the arms.
    pub fn score(&mut self, contexts: &[Features]) -> Result<Vec<Result<Scored<'_>>>> {
        let check = |context: &Features| context.check_of(" of the context").err();
        let mut faults: Vec<Option<Error>> = contexts.iter().map(check).collect();
        let batch = Batch {
            arms: self.request.arms(),
            contexts,
            shrink: self.shrink,
            is_choosing: true,
            is_averaged: false,
        };
        self.scores.resize_with(contexts.len(), Scores::default);
        self.pool
            .score_batch(&batch, &mut self.scores, &mut |at, fault| {
                faults[at].get_or_insert(fault);
                Ok(())
            })?;
        let (pool, request, repeats) = (self.pool, self.request, &self.repeats);
        let scored = |(scores, fault): (_, Option<Error>)| {
            fault.map_or(
                Ok(Scored {
                    pool,
                    request,
                    repeats,
                    scores,
                }),
                Err,
            )
        };
        Ok(self.scores.iter().zip(faults).map(scored).collect())
    }
}

impl Scored<'_> {
    /// The settings of the pool.
    pub fn settings(&self) -> &Settings {
        &self.pool.settings
    }

    /// Hands `work` a copy of the scores, which it uses up.
    fn decide<T>(
        &self,
        row: &Row,
        work: impl FnOnce(Policy, &mut Scores) -> Result<T>,
    ) -> Result<T> {
        row.check(&self.request.offer)?;
        Scores::with(|scores| {
            scores.copy_from(self.scores);
            work(
                Policy {
                    row,
                    repeats: self.repeats,
                    ..Policy::new(self.request, self.settings())
                },
                scores,
            )
        })
    }

    /// Chooses the eligible arm with the most reward × value - price under one draw. The choice
    /// follows from the pool, the row's seed and its key.
    pub fn choose(&self, row: &Row) -> Result<Choice> {
        let chances = self.probabilities(row)?;
        let arm = sample(&chances, &mut row.stream());
        Ok(Choice {
            arm,
            propensity: chances[arm],
        })
    }

    /// The same for a request of several slots.
    pub fn rank(&self, row: &Row) -> Result<Ranking> {
        self.decide(row, |policy, scores| {
            policy.rank(scores, None, &mut row.stream())
        })
    }

    /// Each offered arm's probability under [`choose`](Self::choose).
    pub fn probabilities(&self, row: &Row) -> Result<Vec<f64>> {
        self.decide(row, |policy, scores| policy.probabilities(scores))
    }

    /// What [`choose`](Self::choose) compares: each arm's reward × value - price under each draw,
    /// arm after arm. An arm that is not eligible has minus infinity.
    pub fn drawn_rewards(&self, row: &Row) -> Result<Vec<f32>> {
        self.decide(row, |policy, scores| Ok(policy.net_rewards(scores)))
    }
}
