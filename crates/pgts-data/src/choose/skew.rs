//! Finds where a campaign's table and arms do not look like what the model learnt from.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use pgts::{Features, KnownFeature, Request, Totals, Value};

use crate::Result;
use crate::logs::Seen;
use crate::table::{FeatureColumns, Reader, essence, is_named};
use crate::text::{listed, quoted};

/// Enough to see that a column is spelt in another way.
const ROWS: usize = 200;

pub(super) fn warnings(
    mut reader: Reader,
    mut context: FeatureColumns,
    request: &Request,
    totals: &Totals,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    let mut warn = |names: Vec<&str>, what: &str| {
        if !names.is_empty() {
            warnings.push(format!("{what}: {}", listed(names)));
        }
    };
    let columns: Vec<_> = context.names().map(str::to_owned).collect();
    let lacks = |name: &&str| !is_named(name, &columns);
    warn(
        expected(&totals.context_features).filter(lacks).collect(),
        "the model has features that the table lacks, and that count as absent",
    );
    let arms = request.arms();
    let lacks = |name: &&str| arms.iter().all(|arm| arm.features().get(name).is_none());
    warn(
        expected(&totals.arm_features).filter(lacks).collect(),
        "the model has features that the arms lack, and that count as absent",
    );
    let learnt: HashSet<_> = totals.arms.iter().map(|arm| arm.arm.as_str()).collect();
    let ids = arms.iter().map(pgts::Arm::id);
    let is_new = |id: &&str| !learnt.is_empty() && !learnt.contains(id);
    warn(
        ids.filter(is_new).collect(),
        "the model has learnt nothing of some arms, so it explores them",
    );
    reader.only(context.columns());
    let mut rows = Vec::new();
    for _ in 0..ROWS {
        let Some(row) = reader.next_unchecked_row()? else {
            break;
        };
        // What is wrong with a row is reported when its arm is chosen.
        rows.extend(context.read(row).ok());
    }
    let known = totals.context_features.iter();
    warnings.extend(known.filter_map(|known| mostly_unseen(known, &rows)));
    Ok(warnings)
}

/// An indicator is rightly absent wherever it is not true.
fn expected(known: &[KnownFeature]) -> impl Iterator<Item = &str> {
    let is_indicator = |known: &KnownFeature| {
        known
            .categories
            .as_ref()
            .is_some_and(|all| all == &["true"])
    };
    let known = known.iter().filter(move |known| !is_indicator(known));
    known.map(|known| known.name.as_str())
}

/// Warns of a category or a list, most of whose values the model has never seen.
fn mostly_unseen(known: &KnownFeature, rows: &[Features]) -> Option<String> {
    // Of a column of ids the model keeps no value.
    let levels = known.categories.as_ref().filter(|kept| !kept.is_empty())?;
    let learnt: HashSet<_> = levels.iter().map(String::as_str).collect();
    let cells = rows.iter().filter_map(|row| row.get(&known.name));
    let values = cells.flat_map(|cell| match cell {
        Value::List(items) => items.iter().map(|item| &**item).collect(),
        _ => Vec::from_iter(Seen::level(cell)),
    });
    let (seen, unseen): (Vec<_>, Vec<_>) = values.partition(|value| learnt.contains(value));
    (unseen.len() > seen.len()).then(|| {
        format!(
            "in the first rows, column {} mostly holds values that the model has never seen, such as {}; it knows {}",
            quoted(&known.name),
            quoted(unseen[0]),
            listed(levels)
        )
    })
}

/// Finds values that are a learnt category but for their spelling, such as `IOS` for `ios`.
pub(super) struct Spellings(Vec<Learnt>);

struct Learnt {
    name: String,
    exact: HashSet<String>,
    by_essence: HashMap<String, String>,
}

/// For each column that has such values, the first in order, and what the model knows it as.
pub(super) type Respelt = BTreeMap<String, (String, String)>;

impl Spellings {
    /// Past this many values a column is more like an id, and most of its cells would be compared.
    const MAX_VALUES: usize = 1000;

    pub(super) fn new(known: &[KnownFeature]) -> Self {
        let learnt = |known: &KnownFeature| {
            let levels = known.categories.as_ref()?;
            (levels.len() <= Self::MAX_VALUES).then(|| Learnt {
                name: known.name.clone(),
                exact: levels.iter().cloned().collect(),
                by_essence: levels
                    .iter()
                    .map(|level| (essence(level), level.clone()))
                    .collect(),
            })
        };
        Self(known.iter().filter_map(learnt).collect())
    }

    /// Looks at the values that `context` has read.
    pub(super) fn check(&self, context: &FeatureColumns) -> Respelt {
        let respelt = |learnt: &Learnt| {
            let unseen = context
                .categories(&learnt.name)
                .filter(|text| !learnt.exact.contains(*text));
            let pairs =
                unseen.filter_map(|text| Some((text, learnt.by_essence.get(&essence(text))?)));
            let (text, known) = pairs.min()?;
            Some((learnt.name.clone(), (text.into(), known.clone())))
        };
        self.0.iter().filter_map(respelt).collect()
    }

    pub(super) fn warnings(respelt: &Respelt) -> impl Iterator<Item = String> {
        respelt.iter().map(|(name, (text, known))| {
            let [name, text, known] = [name, text, known].map(|text| quoted(text));
            format!("column {name} holds {text}, which the model takes for a new value, not for its {known}")
        })
    }
}
