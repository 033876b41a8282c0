//! The rows, as one side's terms see them.

use pgts_decide::tuning::TUNING;

use crate::learn::rows::Rows;
use crate::model::{Data, Visitor, Weighted};
use crate::settings::Settings;

pub(super) struct Side<'a> {
    pub rows: &'a Rows,
    pub is_context: bool,
    pub settings: &'a Settings,
}

impl Data for Side<'_> {
    fn is_context(&self) -> bool {
        self.is_context
    }

    fn records(&self) -> Vec<Weighted<'_>> {
        if self.is_context {
            let rows = self.rows.iter();
            return rows
                .map(|row| (&*row.context, self.rows.events(row.counts)))
                .collect();
        }
        // Each description of an arm counts once: by traffic, the favourite would soon be all of them.
        let descriptions = self.rows.arms.values().flat_map(|history| {
            let others = history.all_rows().filter_map(|row| row.features.as_deref());
            [&*history.first].into_iter().chain(others)
        });
        descriptions.map(|record| (record, 1.0)).collect()
    }

    fn information(&self) -> f64 {
        self.rows.information()
    }

    fn visit_rewards(&self, visit: Visitor) {
        let (temper, overall) = (self.rows.temper, self.rows.rate());
        for (arm, history) in self.rows.arms.values().enumerate() {
            // The overall rate counts as much as one success or failure, whichever is rarer.
            let guessed = overall.min(1.0 - overall).recip();
            let rate =
                (history.weight.successes + overall * guessed) / (history.weight.trials + guessed);
            let rate = rate.min(1.0);
            for row in history.kept_rows() {
                let expected = temper * row.counts.trials * rate;
                visit(
                    arm,
                    &row.context,
                    temper * row.counts.successes - expected,
                    expected * (1.0 - rate),
                );
            }
        }
    }

    fn room(&self) -> usize {
        self.settings.max_coefficients / TUNING.admission.term_share
    }
}
