//! What a term is, and what it is given to fit itself with.

use std::any::Any;
use std::fmt::Debug;

use super::{Family, Feature, Group, Item, Scales, TermId, Vocabulary, items};
use crate::error::Result;
use crate::lanes::Entry;
use crate::tuning::TUNING;

/// One way of turning a side's features into columns, with the frames that it has fitted so far.
///
/// A term starts blank, and is kept for as long as it has columns. It changes only at a full
/// refresh. The samplers and the scoring see nothing but its columns.
pub trait Term: Any + Debug + Send + Sync + Boxed {
    /// What model files know it by.
    fn name(&self) -> &'static str;

    /// The families of its columns, which give their starting scales.
    fn families(&self) -> &'static [&'static Family];

    /// Takes up the features that now call for it, refits its frames, and dismisses the columns
    /// that it no longer needs. Returns whether that changed too much for the chains to follow.
    ///
    /// Once a [feature is frozen](Feature::is_frozen), its columns must keep their meaning.
    fn fit(&mut self, fitting: &mut Fitting) -> bool;

    /// Adds the columns that the residuals of the fitted model call for. Returns whether there were
    /// any. It is asked now and then: for the context, and for the options of a layout's pages.
    fn propose(&mut self, _fitting: &mut Fitting, _residuals: &mut dyn Residuals) -> bool {
        false
    }

    /// Whether it could explain the residuals that any other term would. If an earlier one has just
    /// added columns, it is then not asked until those have been fitted.
    fn waits(&self) -> bool {
        false
    }

    /// Appends its nonzero entries of a row.
    fn encode(&self, record: &[u32], vocabulary: &Vocabulary, cells: &mut Vec<Entry>);

    /// The same for a record of nothing but how well one arm matches the context. A decision
    /// encodes the rest of the context once for all arms.
    fn encode_matches(&self, _record: &[u32], _cells: &mut Vec<Entry>) {}

    /// Reports the columns that it has yet to get, so that a prediction can allow for them: their
    /// name, and their mean square in the row that has these `cells`.
    fn omitted(
        &self,
        _cells: &[Entry],
        _vocabulary: &Vocabulary,
        _report: &mut dyn FnMut(TermId, f32),
    ) {
    }

    /// Every column that it holds, live or not.
    fn columns(&self) -> Vec<u32>;

    /// Forgets whatever would quote a visitor, before it goes to a client. No decision may change.
    fn conceal(&mut self) {}

    /// Its stored form, which every later release must read.
    fn store(&self) -> Vec<u8>;

    /// Fills a blank term from its stored form, and refuses bytes that would make it panic. The
    /// caller checks that its [`columns`](Self::columns) exist.
    fn restore(&mut self, bytes: &[u8], vocabulary: &Vocabulary) -> Result<()>;
}

/// Cloning behind a pointer. Every term that is `Clone` has it.
pub trait Boxed {
    fn boxed(&self) -> Box<dyn Term>;
}

impl<T: Term + Clone> Boxed for T {
    fn boxed(&self) -> Box<dyn Term> {
        Box::new(self.clone())
    }
}

/// The one of type `T` among some terms.
pub(super) fn find<T: Term>(terms: &[Box<dyn Term>]) -> Option<&T> {
    terms
        .iter()
        .find_map(|term| (&**term as &dyn Any).downcast_ref())
}

/// A record and its weight.
pub type Weighted<'a> = (&'a [u32], f64);

/// Is given rows: each one's arm and record, and the slope and the curvature of its log likelihood
/// in its score.
pub type Visitor<'a> = &'a mut dyn FnMut(usize, &[u32], f64, f64);

/// The rows that one side's terms are fitted to.
pub trait Data {
    /// Whether the side is the context. Otherwise it is the arms' features.
    fn is_context(&self) -> bool;

    /// For the context, each row with its number of events. For the arms, each description once.
    fn records(&self) -> Vec<Weighted<'_>>;

    /// The Fisher information that one event has about its score.
    fn information(&self) -> f64;

    /// Passes on the contexts arm by arm, under a model that knows only each arm's overall rate.
    fn visit_rewards(&self, visit: Visitor);

    /// The most columns that one term may have.
    fn room(&self) -> usize;
}

/// What the fitted model leaves unexplained in the kept rows.
pub trait Residuals: Sync {
    /// Gets ready to [`visit`](Self::visit), and returns each arm's number of events.
    fn prepare(&mut self) -> Vec<f64>;

    /// Passes on each of an arm's records of the context, with the slope and the curvature of its
    /// log likelihood in its score.
    fn visit(&self, arm: usize, row: &mut dyn FnMut(&[u32], f64, f64));

    /// Calls `work` with each number below `count`, on the threads of the refresh.
    fn in_parallel(&self, count: usize, work: &(dyn Fn(usize) + Sync));
}

/// What a term may read and change while it is fitted.
pub struct Fitting<'a> {
    pub vocabulary: &'a mut Vocabulary,
    pub scales: &'a mut Scales,
    pub data: &'a dyn Data,
    /// The terms that are registered before it, which have been fitted.
    pub(super) earlier: &'a [Box<dyn Term>],
}

/// A feature whose frame is to be fitted, with a sample of its items and their weights.
pub struct Due<'a> {
    pub id: u32,
    pub feature: Feature,
    pub items: Vec<(Item<'a>, f64)>,
}

impl<'a> Fitting<'a> {
    pub fn earlier<T: Term>(&self) -> Option<&'a T> {
        find(self.earlier)
    }

    /// The largest prior scale that a term has by itself, without products.
    pub fn scale(&self, term: TermId) -> f64 {
        let sd = |arm, context| self.scales.sd(Group { arm, context });
        match self.data.is_context() {
            true => sd(None, term).max(sd(Some(TermId::CONSTANT), term)),
            false => sd(Some(term), TermId::CONSTANT),
        }
    }

    /// Gives a new term its first scales: of the arms' own coefficients, and of the shared ones.
    pub fn start(&mut self, term: TermId, [own, shared]: [f64; 2]) {
        let mut start = |arm, context, sd| self.scales.start(Group { arm, context }, sd);
        if self.data.is_context() {
            start(None, term, own);
            start(Some(TermId::CONSTANT), term, shared);
        } else {
            start(Some(term), TermId::CONSTANT, shared);
        }
    }

    /// How much each feature matters alone: the variance that its learnt scales give to a score.
    pub fn relevance(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.vocabulary.features.len()];
        for column in &self.vocabulary.columns {
            if column.is_live && !column.is_rare && column.term.has_feature() {
                sums[column.term.feature()] +=
                    f64::from(column.mean_square()) * self.scale(column.term).powi(2);
            }
        }
        sums
    }

    /// Each of a term's columns, with its mean over a sample of the kept rows, if there are any.
    pub fn averages(&self, term: &dyn Term) -> Vec<(u32, f32)> {
        let (mut sums, mut total) = (vec![0.0; self.vocabulary.columns.len()], 0.0);
        let mut cells = Vec::new();
        for (record, events) in thinned(self.data.records(), TUNING.frames.averaged) {
            term.encode(record, self.vocabulary, &mut cells);
            for cell in cells.drain(..) {
                sums[cell.at()] += events * f64::from(cell.value);
            }
            total += events;
        }
        let columns = term.columns().into_iter().filter(|_| total > 0.0);
        columns
            .map(|at| (at, (sums[at as usize] / total) as f32))
            .collect()
    }

    pub fn set_averages(&mut self, term: &dyn Term) {
        for (column, average) in self.averages(term) {
            self.vocabulary.columns[column as usize].average = average;
        }
    }

    /// The feature, unless it must lose its frame: it has decayed away, or its type is now odd.
    pub fn lasting(&self, id: usize) -> Option<&Feature> {
        let feature = self.vocabulary.feature(id)?;
        (feature.weight >= self.vocabulary.faded_weight() && !feature.is_odd()).then_some(feature)
    }

    /// Samples the numbers and vectors that are due, and notes that their frames are up to date.
    pub fn gather(&mut self, is_due: impl Fn(u32, &Feature) -> bool) -> Vec<Due<'a>> {
        let listed = self.vocabulary.listed();
        let due = listed.filter(|&(id, feature)| is_due(id, feature) && !feature.is_odd());
        let empty = |(id, feature): (u32, &Feature)| Due {
            id,
            feature: feature.clone(),
            items: Vec::new(),
        };
        let mut due: Vec<Due> = due.map(empty).collect();
        let shares = due.iter().map(|due| self.vocabulary.share(&due.feature));
        let Some(rarest) = shares.reduce(f64::min) else {
            return Vec::new();
        };
        let mut records = self.data.records();
        if self.data.is_context() {
            records = thinned(records, TUNING.frames.sampled / rarest);
        }
        let mut places = vec![usize::MAX; self.vocabulary.features.len()];
        for (at, due) in due.iter_mut().enumerate() {
            let expected = self.vocabulary.share(&due.feature) * records.len() as f64;
            due.items.reserve(expected as usize);
            places[due.id as usize] = at;
        }
        for (record, weight) in records {
            for item in items(record) {
                if let Item::Number { feature, .. } | Item::Vector { feature, .. } = item
                    && let Some(due) = due.get_mut(places[feature as usize])
                {
                    due.items.push((item, weight));
                }
            }
        }
        for Due { id, .. } in &due {
            if let Some(feature) = self.vocabulary.feature_mut(*id as usize) {
                feature.framed_at = feature.count;
            }
        }
        due
    }
}

/// New columns are tried under these prior scales.
pub fn trial_scales() -> [f64; 4] {
    let tuned = &TUNING.pairs;
    [
        tuned.smallest_scale,
        tuned.small_scale,
        tuned.large_scale,
        tuned.largest_scale,
    ]
}

/// What the rows say of giving some columns coefficients.
#[derive(Clone, Copy)]
pub struct Verdict {
    /// The log Bayes factor.
    pub gain: f64,
    /// The prior scale that has it.
    pub scale: f64,
}

impl Verdict {
    /// Given the log Bayes factor under each of the [`trial_scales`].
    pub fn best(gains: [f64; 4]) -> Self {
        let better = |best: usize, at: usize| if gains[at] > gains[best] { at } else { best };
        let at = (0..gains.len()).fold(0, better);
        Self {
            gain: gains[at],
            scale: trial_scales()[at],
        }
    }

    pub fn scaled(self, factor: f64) -> Self {
        let scale = factor * self.scale;
        Self { scale, ..self }
    }
}

/// About `most` of them: every heavy one, and an even share of the light ones.
pub fn thinned<T>(values: Vec<(T, f64)>, most: f64) -> Vec<(T, f64)> {
    if values.len() as f64 <= most {
        return values;
    }
    let (step, mut owed) = (values.iter().map(|value| value.1).sum::<f64>() / most, 0.0);
    let kept = values.into_iter().filter_map(|(value, weight)| {
        owed += weight;
        (owed >= step).then(|| (value, std::mem::take(&mut owed)))
    });
    kept.collect()
}
