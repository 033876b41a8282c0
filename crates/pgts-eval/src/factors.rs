//! Which option of each of a layout's factors won. Evaluation and inspection both say so.

use pgts_data::text::quoted_whole;
use pgts_report::{Cell, Grid};
use serde::Serialize;

use crate::Rate;
use crate::rewards::Rewards;

/// One factor of a layout.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct FactorResult {
    /// Its name.
    pub factor: String,
    /// The option that clearly beats every other, if one does.
    pub winner: Option<String>,
    /// Its options, highest reward first.
    pub options: Vec<OptionResult>,
}

/// One option of a [`FactorResult`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct OptionResult {
    /// Its id.
    pub option: String,
    /// What a page with it earns.
    pub reward: Rate,
    /// By how much the first option is ahead of it.
    pub behind: Rate,
}

impl FactorResult {
    /// `lead` gives one option's lead over another, by their places. Without `can_judge` none wins.
    pub(crate) fn new(
        factor: &str,
        options: &[(&str, Rate)],
        lead: impl Fn(usize, usize) -> Rate,
        can_judge: bool,
    ) -> Self {
        let mut order: Vec<_> = (0..options.len()).collect();
        order.sort_by(|&a, &b| options[b].1.value.total_cmp(&options[a].1.value));
        let describe = |&at: &usize| OptionResult {
            option: options[at].0.into(),
            reward: options[at].1,
            behind: if at == order[0] {
                Rate {
                    value: 0.0,
                    low: 0.0,
                    high: 0.0,
                }
            } else {
                lead(order[0], at)
            },
        };
        let options: Vec<_> = order.iter().map(describe).collect();
        let is_clear =
            can_judge && options.len() > 1 && options[1..].iter().all(|one| one.behind.low > 0.0);
        Self {
            factor: factor.into(),
            winner: is_clear.then(|| options[0].option.clone()),
            options,
        }
    }
}

/// A sentence on the winners, if there are factors.
pub(crate) fn in_words(factors: &[FactorResult]) -> Option<String> {
    let clause = |of: &FactorResult| {
        let winner = of
            .winner
            .as_deref()
            .map_or_else(|| "no option clearly".into(), quoted_whole);
        format!("for {}, {winner} wins", quoted_whole(&of.factor))
    };
    let clauses = factors
        .iter()
        .map(clause)
        .reduce(|all, next| format!("{all}; {next}"))?;
    Some(format!("Among the options: {clauses}."))
}

pub(crate) fn table(factors: &[FactorResult], rewards: &Rewards) -> Option<Grid> {
    let rows = factors.iter().flat_map(|of| {
        of.options.iter().enumerate().map(|(nth, one)| {
            let behind = match (nth, &of.winner) {
                (0, Some(_)) => "wins".into(),
                (0, None) => "leads".into(),
                _ => rewards.show_lead(one.behind),
            };
            let name = format!("{} = {}", of.factor, one.option);
            [
                name,
                rewards.show(one.reward.value),
                rewards.show_interval(one.reward),
                behind,
            ]
            .map(Cell::from)
            .into()
        })
    });
    (!factors.is_empty()).then(|| {
        Grid::new(
            [
                "option",
                rewards.noun(),
                "95% interval",
                "the leader's lead",
            ],
            rows,
        )
    })
}
