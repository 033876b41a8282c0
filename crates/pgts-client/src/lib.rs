//! A client of the pgts server that decides in the caller's process.
//!
//! It holds a copy of the server's pool, so [`Client::choose`] never waits for the network and goes
//! on working when the server does not. Decisions and rewards reach the server in the background.
//!
//! ```no_run
//! use pgts::{Arm, Features};
//! use pgts_client::{Client, Question, Reward};
//!
//! let client = Client::builder("https://bandits.example.com", "shop").key("a key").connect()?;
//! let question = Question::new([Arm::new("a"), Arm::new("b")]);
//! let decision = client.choose(question.context(Features::new().with("device", "ios")))?;
//! client.reward(Reward::new(decision.id(), 1.0))?;
//! client.flush(None)?;
//! # Ok::<(), pgts_client::Error>(())
//! ```

mod batch;
mod client;
mod error;
mod event;
mod follower;
mod link;
mod losses;
mod monitor;
mod options;
mod outbox;
mod packer;
mod private;
mod process;
mod published;
mod question;
mod sender;
mod session;
mod size;
mod spool;
mod status;
mod track;
mod visitors;
mod watched;

pub use client::Client;
pub use error::Error;
pub use event::Reward;
#[doc(hidden)]
pub use link::Admin;
pub use options::ClientBuilder;
pub use process::process_id;
pub use question::Question;
pub use status::Status;
pub use track::Track;
