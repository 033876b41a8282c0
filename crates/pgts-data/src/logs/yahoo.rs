//! Yahoo!'s Today Module click logs, R6A and R6B.
//!
//! Nearly all of a line is its articles, which hardly change, so each is parsed once.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use pgts::{Arm, Features, Value};

use super::event::{Event, Parsed, check_features};
use super::offer::{offer, position};
use crate::text::quoted;
use crate::time::unix_time;

/// A cache is emptied at this size, so that memory does not grow with the log.
const CACHED: usize = 4096;

#[derive(Default)]
pub(super) struct Yahoo {
    names: HashSet<Arc<str>>,
    articles: HashMap<Box<str>, Arm>,
    pool_text: String,
    pool: Arc<[Arm]>,
    /// Whether features have values, as in R6A. The first one decides.
    has_values: Option<bool>,
}

impl Yahoo {
    pub(super) fn parse(&mut self, line: &str) -> Parsed {
        let expected = || "a visit must read `time article click |user … |article …`".to_owned();
        let (head, rest) = line.split_once('|').ok_or_else(expected)?;
        let (user, pool) = rest.split_once('|').ok_or_else(expected)?;
        let (mut head, mut user) = (head.split_ascii_whitespace(), user.split_ascii_whitespace());
        let (Some(time), Some(shown), Some(click), None, Some("user")) = (
            head.next(),
            head.next(),
            head.next(),
            head.next(),
            user.next(),
        ) else {
            return Err(expected().into());
        };
        let time = time
            .parse()
            .map_err(|_| format!("{} is not a Unix time", quoted(time)))?;
        let reward = match click {
            "0" => 0.0,
            "1" => 1.0,
            _ => {
                return Err(format!("the click is {}, but must be 0 or 1", quoted(click)).into());
            }
        };
        if pool != self.pool_text || self.pool.is_empty() {
            let articles = pool.split('|').map(|text| self.article(text.trim_ascii()));
            self.pool = offer(articles.collect::<Result<_, _>>()?)?;
            pool.clone_into(&mut self.pool_text);
        }
        let mut event = Event::new(self.pool.clone(), position(&self.pool, shown)?, reward);
        event.time = Some(unix_time(time)?);
        event.context = self.features(user)?;
        event.shown.propensity = Some(event.uniform());
        Ok(Some(event))
    }

    fn article(&mut self, text: &str) -> Result<Arm, String> {
        if let Some(arm) = self.articles.get(text) {
            return Ok(arm.clone());
        }
        let mut words = text.split_ascii_whitespace();
        let id = words.next().ok_or("an article has no id")?;
        let mut features = self.features(words)?;
        // One article of R6A has a stray feature in place of its six. It keeps only the constant.
        let is_stray = |(name, _): (&str, _)| name.parse().is_ok_and(|id: u32| id > 6);
        if features.iter().len() == 1 && features.iter().all(is_stray) {
            features = Features::new().with("1", 1.0);
        }
        if self.articles.len() == CACHED {
            self.articles.clear();
        }
        let arm = Arm::new(id).with_features(features);
        self.articles.insert(text.into(), arm.clone());
        Ok(arm)
    }

    /// R6A's `id:value` is a number, and R6B's bare `id` is an indicator.
    fn features<'a>(&mut self, words: impl Iterator<Item = &'a str>) -> Result<Features, String> {
        let mut pairs = Vec::with_capacity(8);
        for word in words {
            let (id, value) = match word.split_once(':') {
                Some((id, value)) => (id, value.parse().ok().map(Value::Number)),
                None => (word, Some(Value::Boolean(true))),
            };
            let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit());
            let value = value.filter(|_| is_id);
            let value = value.ok_or_else(|| {
                format!("{} is not a feature such as `2:0.5` or `9`", quoted(word))
            })?;
            let has_value = matches!(value, Value::Number(_));
            if *self.has_values.get_or_insert(has_value) != has_value {
                return Err(format!(
                    "{} mixes R6A's `id:value` with R6B's bare ids",
                    quoted(word)
                ));
            }
            pairs.push((self.name(id), value));
        }
        let (count, features) = (pairs.len(), Features::from_iter(pairs));
        if features.iter().len() < count {
            return Err("a feature is given twice".into());
        }
        check_features(&features)?;
        Ok(features)
    }

    fn name(&mut self, id: &str) -> Arc<str> {
        self.names.get(id).cloned().unwrap_or_else(|| {
            if self.names.len() == CACHED {
                self.names.clear();
            }
            let name: Arc<str> = id.into();
            self.names.insert(name.clone());
            name
        })
    }
}
