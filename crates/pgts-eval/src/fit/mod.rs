//! Bayesian logistic regression on a table.
//!
//! ```no_run
//! use pgts_eval::fit::{Design, Response, Settings};
//! use pgts_eval::table::Selection;
//!
//! let response = Response::new("clicks").trials("views");
//! let design = Design::read("ads.csv", response, &Selection::default(), true)?;
//! for coefficient in design.fit(&Settings::default(), |_| true)?.coefficients {
//!     println!("{}: {} ± {}", coefficient.name, coefficient.mean, coefficient.sd);
//! }
//! # Ok::<(), pgts_eval::Error>(())
//! ```

mod design;
mod page;
mod prediction;
mod response;
mod result;
mod sampling;
mod settings;

pub use design::Design;
pub use prediction::{NewRows, Predictions};
pub use response::Response;
pub use result::{Coefficient, FitResult};
pub use settings::Settings;
