//! Which values have columns, and which coefficients exist. Rules read weights and never rewards,
//! since choosing coefficients by their rewards would inflate the learnt scales.

use pgts_decide::tuning::TUNING;

use crate::learn::rows::Rows;
use crate::model::{Column, Family, Preset, Scales, Sides, Vocabulary};

/// The rules for one refresh.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    preset: &'static Preset,
    strictness: f64,
    /// The Fisher information of one event.
    pub information: f64,
    /// Whether a product exists from its first row on. A minority's taste for a layout's option must,
    /// since an option that trails gets too few events for it otherwise.
    has_all_products: bool,
}

impl Rules {
    pub fn new(scales: &Scales, strictness: f64, rows: &Rows) -> Self {
        Self {
            preset: scales.preset(),
            strictness,
            information: rows.information(),
            has_all_products: strictness == 1.0
                && (scales.preset().admits_at_once || rows.has_pages()),
        }
    }

    /// Whether an arm has its own coefficient for a column, given what its rows say of it.
    #[inline]
    pub fn has_own(
        self,
        column: &Column,
        is_constant: bool,
        information: f64,
        variance: f64,
        existed: bool,
    ) -> bool {
        let is_free = self.strictness == 1.0
            && (is_constant || (self.preset.admits_at_once && !column.is_rare));
        let needed = TUNING.admission.own_gain * self.strictness
            / if existed {
                TUNING.admission.own_bonus
            } else {
                1.0
            };
        is_free || information * variance.max(TUNING.admission.own_variance) >= needed
    }

    /// Whether the shared coefficient for an arm's column times a context's exists.
    #[inline]
    pub fn has_shared(self, vocabularies: &Sides<Vocabulary>, arm: u32, context: u32) -> bool {
        let (left, right) = (
            &vocabularies.arms.columns[arm as usize],
            &vocabularies.context.columns[context as usize],
        );
        let is_filled = || {
            let events = left.weight * right.weight / vocabularies.context.weight();
            self.has_all_products
                || events * self.information
                    >= TUNING.admission.product_information * self.strictness
        };
        left.is_live
            && right.is_live
            && (arm == 0
                || context == 0
                || (left.has_products && right.has_products && is_filled()))
    }

    /// A category is wide if it has more than `narrow` values. One of those is rare below a frequency
    /// of 1 / `narrow`.
    fn admit_values(self, vocabulary: &mut Vocabulary, narrow: u32) {
        let (are_odd, faded) = (vocabulary.odd_features(), vocabulary.faded_weight());
        let (total, features) = (
            vocabulary.weight().max(f64::MIN_POSITIVE),
            &vocabulary.features,
        );
        let mut items = vec![0.0; features.len()];
        for column in &vocabulary.columns {
            if column.term.family() == Family::CATEGORY {
                items[column.term.feature()] += column.weight;
            }
        }
        for column in vocabulary
            .columns
            .iter_mut()
            .filter(|column| column.key != 0)
        {
            if column.term.family() != Family::CATEGORY {
                column.is_live = !column.is_rare;
                continue;
            }
            let share = (column.weight / total).min(1.0);
            let feature = features[column.term.feature()].as_ref();
            let is_wide = feature.is_some_and(|feature| feature.values > narrow);
            // The items of a long list share what it has to say, so each needs more events.
            let length = feature.map_or(0.0, |it| items[column.term.feature()] / it.weight);
            let crowding = (length / TUNING.admission.long_list).max(1.0);
            let weight = column.weight
                * if column.is_live {
                    TUNING.admission.live_bonus
                } else {
                    1.0
                };
            column.is_live = match is_wide || self.strictness > 1.0 {
                true => {
                    weight >= TUNING.admission.least_events
                        && weight * self.information
                            >= TUNING.admission.value_information * self.strictness * crowding
                }
                false => weight >= faded,
            };
            column.is_live &= !are_odd[column.term.feature()];
            column.average = share as f32;
            column.is_rare = is_wide && share * f64::from(narrow) < 1.0;
        }
    }

    /// Decides which values have columns, and which columns have products.
    pub fn admit(self, vocabularies: &mut Sides<Vocabulary>, scales: &mut Scales) {
        vocabularies.confirm_matches();
        let Sides { context, arms } = vocabularies;
        self.admit_values(context, (self.preset.narrow)()[0]);
        self.admit_values(arms, (self.preset.narrow)()[1]);
        if arms.features.is_empty() {
            return;
        }
        let live = |side: &Vocabulary| {
            side.columns
                .iter()
                .filter(|column| column.is_live && column.term.family().own_scale.is_some())
                .count()
        };
        scales.arms_have_features = live(arms) > 1;
        let has_room = live(context) * live(arms) <= self.preset.all_products;
        for (side, most) in [
            (context, TUNING.admission.context_factors),
            (arms, TUNING.admission.arm_factors),
        ] {
            match has_room {
                true => admit_products(side, usize::MAX, f64::MAX.sqrt()),
                false => admit_products(side, most, TUNING.admission.factor_entries),
            }
        }
    }
}

/// Gives products to the commonest columns that may have them: up to `most` of them and `entries` in an average row.
fn admit_products(vocabulary: &mut Vocabulary, most: usize, entries: f64) {
    let total = vocabulary.weight();
    let mut plain: Vec<&mut Column> = vocabulary
        .columns
        .iter_mut()
        .filter(|column| column.term.family().has_products)
        .collect();
    let rank = |column: &Column| {
        if column.is_live {
            column.weight
                * if column.has_products {
                    TUNING.admission.product_bonus
                } else {
                    1.0
                }
        } else {
            -1.0
        }
    };
    plain.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
    let mut sum = 0.0;
    for (at, column) in plain.into_iter().enumerate() {
        sum += column.weight;
        column.has_products = column.is_live && at < most && sum <= entries * total;
    }
}
