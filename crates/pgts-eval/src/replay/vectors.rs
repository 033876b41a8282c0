//! From named features to the vectors that the paper's policies take.

use std::sync::Arc;

use pgts::paper::{Candidate, Theta};
use pgts::{Arm, Features, Value};
use pgts_data::logs::{Event, Seen, Survey, Vocabulary};

use crate::policy::Vectors;

/// The numbers as given and a column for each value of a category. What is absent is 0.
struct Columns<'a> {
    vocabulary: &'a Vocabulary,
    starts: Vec<usize>,
    adds_constant: bool,
    width: usize,
}

impl<'a> Columns<'a> {
    fn new(vocabulary: &'a Vocabulary, adds_constant: bool) -> Self {
        let mut width = usize::from(adds_constant);
        let start = |seen: &Seen| {
            width += seen.width();
            width - seen.width()
        };
        Self {
            starts: vocabulary.features.values().map(start).collect(),
            vocabulary,
            adds_constant,
            width,
        }
    }

    /// Appends the columns of these features to `out`.
    fn push(&self, features: &Features, out: &mut Vec<f64>) {
        let first = out.len();
        out.extend(self.adds_constant.then_some(1.0));
        out.resize(first + self.width, 0.0);
        for (name, value) in features.iter() {
            let Some((at, _, seen)) = self.vocabulary.features.get_full(name) else {
                continue;
            };
            let columns = &mut out[first + self.starts[at]..];
            match (seen, value, Seen::level(value)) {
                (Seen::Number(..), Value::Number(number), _) => columns[0] = *number,
                (Seen::Category(levels, _), _, Some(level)) => {
                    if let Some(code) = levels.get_index_of(level) {
                        columns[code] = 1.0;
                    }
                }
                (Seen::List(levels), Value::List(items), _) => {
                    let codes = items.iter().filter_map(|item| levels.get_index_of(&**item));
                    codes.for_each(|code| columns[code] = 1.0);
                }
                (Seen::Vector(length), Value::Vector(numbers), _) if numbers.len() == *length => {
                    columns[..*length].copy_from_slice(numbers);
                }
                _ => {}
            }
        }
    }
}

/// With u the context's columns and w the arm's, a θ per arm scores (u, w) and a shared θ scores
/// w ⊗ u. Under a shared θ, arms with no features are told apart by an indicator each.
struct Encoder<'a> {
    theta: Theta,
    context: Columns<'a>,
    arms: Columns<'a>,
    indicators: usize,
}

impl<'a> Encoder<'a> {
    fn new(survey: &'a Survey, theta: Option<Theta>) -> Self {
        let (context, arms) = (&survey.context, &survey.arm_features);
        let is_bare = arms.features.is_empty();
        let theta = theta.unwrap_or(if is_bare {
            Theta::PerArm
        } else {
            Theta::Shared
        });
        let is_shared = theta == Theta::Shared;
        Self {
            theta,
            context: Columns::new(
                context,
                !context.has_constant() && (is_shared || !arms.has_constant()),
            ),
            arms: Columns::new(arms, is_shared && !arms.has_constant()),
            indicators: if is_shared && is_bare {
                survey.arms.len()
            } else {
                0
            },
        }
    }

    fn arm_width(&self) -> usize {
        self.arms.width + self.indicators
    }

    fn dimension(&self) -> usize {
        match self.theta {
            Theta::Shared => self.context.width.saturating_mul(self.arm_width()),
            _ => self.context.width + self.arm_width(),
        }
    }

    fn push_context(&self, context: &Features, out: &mut Vec<f64>) {
        self.context.push(context, out);
    }

    /// `number` is the arm's place among all the log's.
    fn push_arm(&self, arm: &Arm, number: usize, out: &mut Vec<f64>) {
        self.arms.push(arm.features(), out);
        out.extend((0..self.indicators).map(|other| f64::from(other == number)));
    }

    fn push_candidate(&self, context: &[f64], arm: &[f64], out: &mut Vec<f64>) {
        match self.theta {
            Theta::Shared => arm
                .iter()
                .for_each(|w| out.extend(context.iter().map(|u| w * u))),
            _ => out.extend(context.iter().chain(arm)),
        }
    }
}

pub(super) struct EventVectors<'a> {
    encoder: Encoder<'a>,
    survey: &'a Survey,
    /// The last offer, with each arm's number and columns.
    offer: Arc<[Arm]>,
    numbers: Vec<usize>,
    arm_columns: Vec<f64>,
    context: Vec<f64>,
    /// The vectors of the last event, one after another.
    candidates: Vec<f64>,
}

impl<'a> EventVectors<'a> {
    pub(super) fn new(survey: &'a Survey, theta: Option<Theta>) -> Self {
        Self {
            encoder: Encoder::new(survey, theta),
            survey,
            offer: Arc::default(),
            numbers: Vec::new(),
            arm_columns: Vec::new(),
            context: Vec::new(),
            candidates: Vec::new(),
        }
    }
}

impl Vectors<Event> for EventVectors<'_> {
    fn theta(&self) -> Theta {
        self.encoder.theta
    }

    fn dimension(&self) -> usize {
        self.encoder.dimension()
    }

    fn most_arms(&self) -> usize {
        self.survey.widest_offer
    }

    fn fill(&mut self, event: &Event) {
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
        let width = self.encoder.arm_width();
        for position in 0..self.numbers.len() {
            let arm = &self.arm_columns[position * width..][..width];
            self.encoder
                .push_candidate(&self.context, arm, &mut self.candidates);
        }
    }

    fn candidate(&self, position: usize) -> Candidate<'_> {
        let dimension = self.encoder.dimension();
        Candidate {
            arm: self.numbers[position],
            features: &self.candidates[position * dimension..][..dimension],
        }
    }
}
