//! What the difference between two policies shows. Evaluation and replay both judge by it.

use pgts_data::logs::Summary;
use pgts_data::text::counted;
use serde::Serialize;

use crate::Rate;

/// Whether a policy earns more than the one that it is compared with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// The difference's whole interval is above 0.
    Better,
    /// It is below 0.
    Worse,
    /// It holds 0, or the log cannot judge one of the policies.
    Undecided,
}

impl Verdict {
    /// An obstacle is a reason why the log cannot judge.
    pub(crate) fn of(difference: Rate, obstacle: Option<&str>) -> Self {
        match obstacle {
            None if difference.low > 0.0 => Self::Better,
            None if difference.high < 0.0 => Self::Worse,
            _ => Self::Undecided,
        }
    }

    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Undecided => "undecided",
        }
    }

    /// The verdict on the first of two policies, and then the sentences of `figures`.
    pub(crate) fn in_words(
        self,
        [policy, against]: [&str; 2],
        obstacle: Option<&str>,
        figures: &str,
    ) -> String {
        match (self, obstacle) {
            (Self::Better, _) => format!("Better: {policy} earns more than {against}. {figures}"),
            (Self::Worse, _) => format!("Worse: {policy} earns less than {against}. {figures}"),
            (_, Some(obstacle)) => format!(
                "Undecided: {obstacle}, so these figures cannot show whether {policy} is better than {against}."
            ),
            _ => format!("Undecided: this log cannot tell {policy} from {against}. {figures}"),
        }
    }
}

/// A sentence, after a space, if a verdict rests on propensities that the log does not hold.
pub(crate) fn assumption(log: &Summary, looks_uniform: bool) -> String {
    let doubt = if looks_uniform {
        ""
    } else {
        " The arms were shown too unevenly for that."
    };
    match log.assumed_uniform {
        0 => String::new(),
        events => format!(
            " This holds only if the arms of {} were chosen uniformly at random, which was assumed.{doubt}",
            counted(events, "event")
        ),
    }
}
