//! Which arm has won, and why one leads, for a bandit and for a snapshot alike.

use super::Bandit;
use super::serving::Snapshot;
use crate::compare::{
    Comparison, Evidence, EvidenceMark, EvidenceUpdate, Explanation, compare, explain, stand_ins,
};
use crate::decide::{Decision, Group, Pool, Request};
use crate::error::Result;
use crate::schema::Features;

impl Bandit {
    /// Reads a test among the request's arms: in its context or, with none, over all visitors.
    ///
    /// It counts every event whose window has closed. Where it [rests on](Comparison::basis) the
    /// model, it sees what the pool has learnt, so [`refresh`](Self::refresh) first to count the
    /// latest ones.
    pub fn compare(&self, request: &Request) -> Result<Comparison> {
        self.compare_with(request, None, None)
    }

    /// The same by one metric. If the goal or a limit says that less of it is better, the arms' values
    /// are its negative.
    pub fn compare_metric(&self, request: &Request, metric: &str) -> Result<Comparison> {
        self.compare_with(request, None, Some(metric))
    }

    /// The same among the options of one factor of the request's [`Layout`](crate::Layout). Each is
    /// judged by the model, on the best page that has it.
    pub fn compare_by(&self, request: &Request, factor: &str) -> Result<Comparison> {
        self.compare_with(request, Some(factor), None)
    }

    #[doc(hidden)]
    pub fn compare_with(
        &self,
        request: &Request,
        factor: Option<&str>,
        metric: Option<&str>,
    ) -> Result<Comparison> {
        if let Some(factor) = factor {
            let pool = self.published.get();
            let pages = self.compare_with(&pool.best_pages(request, factor)?, None, metric)?;
            return Ok(pages.by_factor(&pool, factor));
        }
        let (learners, pool) = (self.learner(), self.published.get());
        let evidence = Evidence::of(&learners, &pool, request);
        drop(learners);
        compare(&pool, request, &evidence, metric)
    }

    /// Splits the best arm's lead over the runner-up among the features.
    pub fn explain(&self, request: &Request) -> Result<Explanation> {
        explain_lead(&self.published.get(), request, None, self.sample_contexts())
    }

    /// The same for a given arm, such as the one that a decision served, against the best of the
    /// others. Its lead is negative if it was served to explore.
    pub fn explain_arm(&self, request: &Request, arm: &str) -> Result<Explanation> {
        explain_lead(
            &self.published.get(),
            request,
            Some(arm),
            self.sample_contexts(),
        )
    }

    /// The same for the first arm of a decision, under today's model. It also says whether the arm
    /// was served to explore.
    pub fn explain_decision(&self, decision: &Decision) -> Result<Explanation> {
        let request = Request::new(decision.arms().to_vec()).context(decision.context().clone());
        let mut why = self.explain_arm(&request.tolerant(), decision.arm())?;
        let others = decision.arms().iter().zip(decision.probabilities());
        let others = others.filter(|(arm, _)| arm.id() != decision.arm());
        let most = others.fold(0.0, |most, (_, &chance)| chance.max(most));
        why.held_out = decision.group() == Some(Group::Baseline);
        // Where the traffic was split evenly, only the model says which arm was ahead.
        let was_behind =
            decision.propensity() < most || (decision.propensity() == most && why.lead < 0.0);
        why.explored = was_behind && !why.held_out;
        Ok(why)
    }

    /// What a holder of `earlier` lacks of the evidence for [`Snapshot::compare`].
    #[doc(hidden)]
    pub fn evidence_since(&self, earlier: Option<&EvidenceMark>) -> EvidenceUpdate {
        EvidenceUpdate::of(&self.learner(), &self.published.get(), earlier)
    }
}

impl Snapshot {
    /// As [`Bandit::compare`], given that bandit's evidence on the request's arms. With a `metric`,
    /// it is as [`Bandit::compare_metric`].
    pub fn compare(
        &self,
        request: &Request,
        evidence: &Evidence,
        metric: Option<&str>,
    ) -> Result<Comparison> {
        compare(&self.pool, request, evidence, metric)
    }

    /// As [`Bandit::explain`], but beside stand-ins for the visitors, since a pool holds no real ones.
    pub fn explain(&self, request: &Request) -> Result<Explanation> {
        explain_lead(&self.pool, request, None, Vec::new())
    }

    /// The same for [`Bandit::explain_arm`].
    pub fn explain_arm(&self, request: &Request, arm: &str) -> Result<Explanation> {
        explain_lead(&self.pool, request, Some(arm), Vec::new())
    }
}

fn explain_lead(
    pool: &Pool,
    request: &Request,
    arm: Option<&str>,
    mut visitors: Vec<Features>,
) -> Result<Explanation> {
    if visitors.is_empty() {
        visitors = stand_ins(&pool.chance.shared);
    }
    let has_prices = request.arms().iter().any(|arm| arm.price().is_some());
    if pool.is_plain() && !has_prices && pool.settings.other_range().is_none() {
        let outcome = Some(pool.settings.outcome);
        return explain(request, arm, &visitors, outcome, |request| {
            pool.centres(request)
        });
    }
    let [low, high] = pool.settings.reward_range;
    explain(request, arm, &visitors, None, |request| {
        let goals = pool.weighed(|model| {
            let mut rewards: Vec<f64> =
                (model.centres(request)?.into_iter().map(f64::from)).collect();
            model.settings.outcome.make_rewards(&mut rewards);
            Ok(rewards)
        })?;
        Ok((goals.iter().map(|goal| (low + goal * (high - low)) as f32)).collect())
    })
}
