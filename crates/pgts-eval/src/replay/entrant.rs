//! A policy at play on a log's events, whose arms change as they like.

use std::sync::Arc;

use pgts::paper::{Algorithm, Candidate, Policy};
use pgts::{Arm, Bandit};
use pgts_data::logs::{Event, Feeder, Origin, Survey};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Stream;

use super::dense::Encoder;
use crate::Result;
use crate::simulate::{Engine, PaperSettings, PolicySpec};

pub(super) enum Entrant<'a> {
    Uniform(Stream),
    Paper(Box<Paper<'a>>),
    Pool(Box<Bandit>, Feeder<'a>),
}

pub(super) struct Paper<'a> {
    policy: Policy,
    encoder: Encoder<'a>,
    survey: &'a Survey,
    /// The last offer, with each arm's number and columns.
    offer: Arc<[Arm]>,
    numbers: Vec<usize>,
    arm_columns: Vec<f64>,
    context: Vec<f64>,
    /// The vectors of the last choice, one after another.
    candidates: Vec<f64>,
    /// Each kept event's arm, vector and reward, until its batch ends.
    pending: Vec<(usize, Vec<f64>, f64)>,
}

impl<'a> Entrant<'a> {
    pub(super) fn new(spec: &PolicySpec, survey: &'a Survey, seed: u64) -> Result<Self> {
        Ok(match &spec.engine {
            Engine::Paper(settings) if settings.algorithm == Algorithm::Uniform => {
                Self::Uniform(Stream::seed_from_u64(seed))
            }
            Engine::Paper(settings) => Self::Paper(Paper::new(settings, survey, seed)?.into()),
            Engine::Pool(builder) => Self::Pool(
                builder.clone().seed(seed).build()?.into(),
                Feeder::default(),
            ),
        })
    }

    /// A position in the event's arms.
    pub(super) fn choose(&mut self, event: &Event) -> Result<usize> {
        match self {
            Self::Uniform(stream) => Ok(stream.random_range(0..event.arms.len())),
            Self::Paper(paper) => paper.choose(event),
            Self::Pool(bandit, _) => {
                let decision = bandit.choose(&event.request())?;
                Ok(event
                    .arms
                    .iter()
                    .position(|arm| arm.id() == decision.arm())
                    .expect("it was on offer"))
            }
        }
    }

    /// Holds back the reward of the last choice.
    pub(super) fn keep(&mut self, event: &Event, origin: Origin<'a>, arm: usize, reward: f64) {
        match self {
            Self::Uniform(_) => {}
            Self::Paper(paper) => {
                let Candidate { arm, features } = paper.candidate(arm);
                let kept = (arm, features.to_vec(), reward);
                paper.pending.push(kept);
            }
            Self::Pool(_, feeder) => {
                feeder.push(event.observation(arm, reward, 1.0), event, origin)
            }
        }
    }

    /// Learns all that was held back.
    pub(super) fn learn(&mut self) -> Result<()> {
        match self {
            Self::Uniform(_) => Ok(()),
            Self::Paper(paper) => {
                paper
                    .pending
                    .drain(..)
                    .try_for_each(|(arm, features, reward)| {
                        Ok(paper.policy.learn(
                            Candidate {
                                arm,
                                features: &features,
                            },
                            reward,
                        )?)
                    })
            }
            Self::Pool(bandit, feeder) => feeder.feed(bandit),
        }
    }
}

impl<'a> Paper<'a> {
    fn new(settings: &PaperSettings, survey: &'a Survey, seed: u64) -> Result<Self> {
        let encoder = Encoder::new(survey, settings.theta);
        Ok(Self {
            policy: settings.policy(
                encoder.theta,
                encoder.dimension(),
                survey.widest_offer,
                seed,
            )?,
            encoder,
            survey,
            offer: Arc::default(),
            numbers: Vec::new(),
            arm_columns: Vec::new(),
            context: Vec::new(),
            candidates: Vec::new(),
            pending: Vec::new(),
        })
    }

    fn candidate(&self, position: usize) -> Candidate<'_> {
        let dimension = self.encoder.dimension();
        Candidate {
            arm: self.numbers[position],
            features: &self.candidates[position * dimension..][..dimension],
        }
    }

    fn choose(&mut self, event: &Event) -> Result<usize> {
        if !Arc::ptr_eq(&self.offer, &event.arms) {
            self.offer = event.arms.clone();
            self.numbers.clear();
            self.arm_columns.clear();
            for arm in self.offer.iter() {
                let number = self
                    .survey
                    .arms
                    .get_index_of(arm.id())
                    .unwrap_or(usize::MAX);
                self.numbers.push(number);
                self.encoder.push_arm(arm, number, &mut self.arm_columns);
            }
        }
        self.context.clear();
        self.encoder.push_context(&event.context, &mut self.context);
        self.candidates.clear();
        let (width, dimension) = (self.encoder.arm_width(), self.encoder.dimension());
        for position in 0..self.numbers.len() {
            let arm = &self.arm_columns[position * width..][..width];
            self.encoder
                .push_candidate(&self.context, arm, &mut self.candidates);
        }
        let vectors = self.numbers.iter().zip(self.candidates.chunks(dimension));
        let candidates: Vec<_> = vectors
            .map(|(&arm, features)| Candidate { arm, features })
            .collect();
        Ok(self.policy.choose(&candidates)?)
    }
}
