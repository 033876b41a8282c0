//! A simulated news site, in the image of Yahoo!'s Today Module, whose logs cannot be passed on.

use std::io::{self, Write};
use std::sync::Arc;

use pgts::{Arm, Features, Value};
use pgts_data::logs::Event;
use pgts_data::text::grouped;
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus as Stream;

use crate::statistics::logistic;
use crate::{Error, Result};

const TOPICS: usize = 5;
const MAX_VISITS: usize = 10_000_000_000;
const MAX_HOURS: f64 = 100_000.0;
/// 2009-05-01 00:00 UTC.
const START: f64 = 1_241_136_000.0;
const FIRST_ID: usize = 100_001;
const POOL: std::ops::RangeInclusive<usize> = 18..=22;
const SECONDS_BETWEEN_CHANGES: f64 = 1_500.0;

// In log odds.
const BASE: f64 = -3.4;
const TOPIC_APPEAL: [f64; TOPICS] = [0.9, 0.3, 0.0, -0.4, -0.8];
const OWN_APPEAL_SD: f64 = 0.25;
const SHARED_INTEREST: f64 = 0.8;
const FADING_A_DAY: f64 = 0.2;

/// A simulated log of news articles shown uniformly at random.
///
/// About 20 articles are on offer, and one comes or goes every 25 minutes or so. Visitors and
/// articles have five topic shares and a constant. An article's click rate, near 4%, depends on its
/// topics, on the visitor's, on its age and on an appeal of its own that no feature shows.
///
/// The articles depend only on the seed and the time, not on the number of visits.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct News {
    visits: usize,
    hours: f64,
    seed: u64,
    has_context: bool,
}

#[derive(Clone)]
struct Article {
    arm: Arm,
    topics: [f64; TOPICS],
    appeal: f64,
    born: f64,
}

pub(crate) struct Visit {
    /// What a uniform choice logged.
    pub event: Event,
    topics: [f64; TOPICS],
    articles: Arc<[Article]>,
    luck: f64,
}

impl Visit {
    /// Whether this visitor would click on an article of the pool.
    pub(crate) fn reward(&self, arm: usize) -> f64 {
        let article = &self.articles[arm];
        let days = (self.event.time.unwrap_or(START) - article.born) / 86_400.0;
        let logit = article.appeal + SHARED_INTEREST * dot(self.topics, article.topics)
            - FADING_A_DAY * days;
        f64::from(self.luck < logistic(logit))
    }
}

fn dot(a: [f64; TOPICS], b: [f64; TOPICS]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Shares that add up to 1, of which one or two are large, to the six decimals that are written.
fn topics(stream: &mut Stream) -> [f64; TOPICS] {
    let weights = [(); TOPICS].map(|()| stream.sample::<f64, _>(Exp1).powi(3));
    let total: f64 = weights.iter().sum();
    weights.map(|weight| (1e6 * weight / total).round() / 1e6)
}

/// As in R6A, feature 1 is the constant and comes last.
fn features(topics: [f64; TOPICS]) -> Features {
    ["2", "3", "4", "5", "6", "1"]
        .into_iter()
        .zip(topics.into_iter().chain([1.0]))
        .collect()
}

/// The articles on offer, as time goes by.
struct Desk {
    stream: Stream,
    articles: Vec<Article>,
    published: usize,
    next_change: f64,
}

impl Desk {
    fn publish(&mut self, born: f64) {
        let topics = topics(&mut self.stream);
        let own = OWN_APPEAL_SD * self.stream.sample::<f64, _>(StandardNormal);
        let arm = Arm::new((FIRST_ID + self.published).to_string()).with_features(features(topics));
        self.articles.push(Article {
            arm,
            topics,
            appeal: BASE + dot(TOPIC_APPEAL, topics) + own,
            born,
        });
        self.published += 1;
    }

    fn change(&mut self) {
        if self.articles.len() <= self.stream.random_range(*POOL.start()..*POOL.end()) {
            self.publish(self.next_change);
        } else {
            // One of the older half goes.
            self.articles
                .remove(self.stream.random_range(0..self.articles.len() / 2));
        }
        self.next_change += SECONDS_BETWEEN_CHANGES * self.stream.sample::<f64, _>(Exp1);
    }
}

impl News {
    /// So many visits, spread evenly over a day.
    pub fn new(visits: usize, seed: u64) -> Self {
        Self {
            visits,
            hours: 24.0,
            seed,
            has_context: true,
        }
    }

    /// The length of the log.
    pub fn hours(self, hours: f64) -> Self {
        Self { hours, ..self }
    }

    /// Hides the visitors' features, as the paper's experiment does. They still sway the clicks.
    pub fn without_context(self) -> Self {
        Self {
            has_context: false,
            ..self
        }
    }

    /// Refuses a size that is out of range.
    pub fn check(&self) -> Result<()> {
        if !(1..=MAX_VISITS).contains(&self.visits) || !(0.0..=MAX_HOURS).contains(&self.hours) {
            let [visits, hours] = [MAX_VISITS, MAX_HOURS as usize].map(grouped);
            return Err(Error::Setting(format!(
                "the visits must be from 1 to {visits}, and the hours from 0 to {hours}"
            )));
        }
        Ok(())
    }

    pub(crate) fn visitors(&self) -> Result<impl Iterator<Item = Visit>> {
        self.check()?;
        let mut seeder = Stream::seed_from_u64(self.seed);
        let stream = Stream::from_rng(&mut seeder);
        let mut desk = Desk {
            stream,
            articles: Vec::new(),
            published: 0,
            next_change: START,
        };
        (0..20)
            .rev()
            .for_each(|age| desk.publish(START - f64::from(age) * SECONDS_BETWEEN_CHANGES));
        // Logs of different lengths get different visitors.
        let mut stream = Stream::seed_from_u64(seeder.random::<u64>() ^ self.visits as u64);
        let (mut articles, mut arms) = (Arc::<[Article]>::default(), Arc::<[Arm]>::default());
        Ok((0..self.visits).map(move |nth| {
            let time = START + (3_600.0 * self.hours * nth as f64 / self.visits as f64).floor();
            while desk.next_change <= time {
                desk.change();
                articles = desk.articles[..].into();
                arms = articles.iter().map(|article| article.arm.clone()).collect();
            }
            let (topics, shown) = (topics(&mut stream), stream.random_range(0..arms.len()));
            let mut event = Event::new(arms.clone(), shown, 0.0);
            event.time = Some(time);
            if self.has_context {
                event.context = features(topics);
            }
            let mut visit = Visit {
                event,
                topics,
                articles: articles.clone(),
                luck: stream.random(),
            };
            visit.event.shown.reward = visit.reward(shown);
            visit
        }))
    }

    /// Writes the log in Yahoo!'s R6A format.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        let spell = |out: &mut dyn Write, owner: &str, features: &Features| {
            write!(out, " |{owner}")?;
            features.iter().try_for_each(|(name, value)| match value {
                Value::Number(number) => write!(out, " {name}:{number:.6}"),
                _ => Ok(()),
            })
        };
        let (mut offer, mut pool) = (Arc::default(), Vec::new());
        for Visit { event, .. } in self.visitors().map_err(io::Error::other)? {
            if !Arc::ptr_eq(&offer, &event.arms) {
                offer = event.arms.clone();
                pool.clear();
                offer
                    .iter()
                    .try_for_each(|arm| spell(&mut pool, arm.id(), arm.features()))?;
                pool.push(b'\n');
            }
            write!(
                out,
                "{} {} {}",
                event.time.unwrap_or(START),
                event.arm().id(),
                event.shown.reward
            )?;
            spell(&mut out, "user", &event.context)?;
            out.write_all(&pool)?;
        }
        out.flush()
    }
}
