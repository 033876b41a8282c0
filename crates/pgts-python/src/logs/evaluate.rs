//! Off-policy evaluation: of a whole log, or as sums over its parts.

use pgts::Bandit;
use pgts_eval::evaluate::{Evaluation, EvaluationResult, PartialEvaluation, Target};
use pyo3::prelude::*;

use super::reading::Part;
use super::{Reading, Shown, run, shown};
use crate::error::Raise;

/// `pgts._evaluation.Policy`.
#[derive(FromPyObject)]
struct Policy {
    kind: String,
    /// An arm's id, or a column's name.
    text: String,
    model: Option<Vec<u8>>,
}

impl Policy {
    fn load(&self) -> Result<Option<Bandit>, pgts::Error> {
        self.model
            .as_deref()
            .map(Bandit::resume_from_bytes)
            .transpose()
    }

    fn target<'a>(&'a self, model: Option<&'a Bandit>) -> Target<'a> {
        match &*self.kind {
            "always" => Target::Always(&self.text),
            "column" => Target::Column(&self.text),
            "choices" => Target::Choices(&self.text),
            "probabilities" => Target::Probabilities(&self.text),
            "logged" => Target::Logged,
            _ => model.map_or(Target::Uniform, Target::Model),
        }
    }
}

/// `pgts._evaluation.Question`.
#[derive(FromPyObject)]
pub struct Question {
    policy: Policy,
    against: Policy,
    name: Option<String>,
    direct: bool,
    seed: u64,
}

impl Question {
    fn ask<T>(
        &self,
        job: impl FnOnce(Evaluation<'_>) -> pgts_data::Result<T>,
    ) -> pgts_data::Result<T> {
        let (model, other) = (self.policy.load()?, self.against.load()?);
        let evaluation = Evaluation::new(self.policy.target(model.as_ref()))
            .against(self.against.target(other.as_ref()))
            .direct(self.direct)
            .seed(self.seed);
        job(self
            .name
            .iter()
            .fold(evaluation, |all, name| all.name(name)))
    }
}

fn show(found: EvaluationResult) -> Shown {
    shown(&found, found.description(), &found.table(), found.report())
}

#[pyfunction]
pub fn evaluate(py: Python<'_>, reading: Reading, question: Question) -> PyResult<Shown> {
    let mut log = reading.detach()?;
    run(py, 0, move |caller| {
        question.ask(|evaluation| {
            evaluation.prepare(&mut log.options);
            let found = evaluation.run_with_progress(&log.open(caller)?, |_| caller.is_waiting());
            found.map(show)
        })
    })
}

#[pyfunction]
pub fn evaluation_sums(py: Python<'_>, reading: Reading, question: Question) -> PyResult<Part> {
    let mut log = reading.detach()?;
    run(py, 1, move |caller| {
        question.ask(|evaluation| {
            evaluation.prepare(&mut log.options);
            log.with_part(caller, |log| {
                Ok(evaluation.partial(log, |_| caller.is_waiting())?.to_bytes())
            })
        })
    })
}

#[pyfunction]
pub fn merge_sums(first: &[u8], second: &[u8]) -> PyResult<Vec<u8>> {
    let mut sums = PartialEvaluation::from_bytes(first).map_err(Raise::raise)?;
    let merged = PartialEvaluation::from_bytes(second).and_then(|more| sums.merge(more));
    merged.map(|()| sums.to_bytes()).map_err(Raise::raise)
}

#[pyfunction]
pub fn finish_evaluation(py: Python<'_>, sums: Vec<u8>, question: Question) -> PyResult<Shown> {
    run(py, 1, move |_| {
        question.ask(|evaluation| {
            evaluation
                .finish(PartialEvaluation::from_bytes(&sums)?)
                .map(show)
        })
    })
}
