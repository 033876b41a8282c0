//! Campaigns: an arm for each row of a table, chosen on every core in constant memory.
//!
//! ```
//! use pgts::{Arm, Bandit, Request};
//! use pgts_data::choose::{Options, choose_frame};
//! use pgts_data::table::Frame;
//!
//! let customers = Frame::new("customers").numbers("customer", (0..1000).map(f64::from).collect());
//! let offers = Request::new(["none", "coupon"].map(Arm::new));
//! let mut options = Options::default();
//! options.id = Some("customer".into());
//! options.capacities.insert("coupon".into(), 10);
//! let (_, _, report) = choose_frame(&Bandit::new(), &offers, customers, &options, |_| true)?;
//! assert_eq!([report.arms[0].rows, report.arms[1].rows], [990, 10]);
//! # Ok::<(), pgts_data::Error>(())
//! ```

mod arms;
mod auction;
mod campaign;
mod chunks;
mod files;
mod limits;
mod options;
mod output;
mod pricing;
mod report;
mod terms;

pub use arms::offered_arms;
pub use campaign::{Campaign, choose_frame};
pub use limits::{CampaignLimit, LimitReport};
pub use options::Options;
pub use report::{ArmReport, Report};
