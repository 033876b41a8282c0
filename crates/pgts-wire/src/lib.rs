//! The JSON that pgts servers, clients and logs share, with its limits and rules.
//!
//! Each form is declared once, for whoever reads or writes it. The crate is for the other `pgts`
//! crates: the JSON is promised to users, but these Rust names may change in any release.
//!
//! With the feature `openapi`, the forms describe themselves for the server's OpenAPI document.

mod arm;
pub mod batch;
pub mod catalog;
mod described;
mod earned;
mod event;
pub mod limits;
mod measured;
pub mod message;
pub mod namespaces;
pub mod node;
#[cfg(feature = "openapi")]
mod openapi;
mod page;
pub mod ranking;
mod request;
mod rules;
pub mod text;
pub mod time;

pub use arm::{EventArm, Label, SentArm, SentFeatures};
pub use described::{Describer, Description, Listing};
pub use earned::Earned;
pub use event::{Event, Outcomes};
pub use measured::Measured;
pub use page::{Baseline, Factors};
pub use pgts_decide::settings::REWARD;
pub use request::{DecisionRequest, Reward};
pub use rules::{Aggregation, Assignment, Rules, check_features, check_offer, check_request};

type Result<T, E = pgts_decide::Error> = std::result::Result<T, E>;

/// Returns an error with a formatted message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::invalid(format!($($message)+)));
        }
    };
}
use ensure;

fn invalid(message: impl Into<String>) -> pgts_decide::Error {
    pgts_decide::Error::Invalid(message.into())
}
