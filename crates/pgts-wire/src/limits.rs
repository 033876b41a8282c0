//! The sizes past which a server refuses a request, and so a client does too.

use std::io;

use pgts_decide::Error;
use serde::Serialize;

use crate::{Result, ensure};

/// Bytes in the body of a batch.
pub const BATCH_BYTES: usize = 32 << 20;
/// Events in a request, or items in each list of a batch.
pub const ITEMS: usize = 10_000;
/// Arms that a request lists.
pub const ARMS: usize = 10_000;
/// Arms × slots in one decision.
pub const PROBABILITIES: usize = 1_000_000;
/// Features of the context, or of one arm.
pub const FEATURES: usize = 512;
/// Bytes in the JSON of an arm's payload.
pub const PAYLOAD_BYTES: usize = 64 << 10;
/// Bytes in a bandit's name.
pub const NAME_BYTES: usize = 64;
/// Characters in the id of a decision, an event, a reward or a unit.
pub const ID_CHARACTERS: usize = 256;
/// Seconds by which a sender's clock may be ahead.
pub const AHEAD: f64 = 300.0;

/// Refuses more of something than the limit.
#[inline]
pub fn check_count(what: &str, count: usize, limit: usize) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::Limit(format!(
        "{count} {what} are past the limit of {limit}"
    )))
}

/// Refuses a name that no bandit can have.
pub fn check_name(name: &str) -> Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    ensure!(
        name.len() <= NAME_BYTES
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.bytes().all(is_allowed),
        "a bandit's name has up to {NAME_BYTES} letters, digits, dots, dashes and underscores, and starts with a letter or digit"
    );
    Ok(())
}

/// Refuses an id that cannot be stored. `what` names it in the message.
pub fn check_id(what: &str, id: &str) -> Result<()> {
    ensure!(
        (1..=ID_CHARACTERS).contains(&id.chars().count()) && !id.contains(char::is_control),
        "{what} must have 1 to {ID_CHARACTERS} characters, none of them a control character"
    );
    Ok(())
}

/// Whether the JSON of these values takes at most so many bytes. It stops as soon as it knows.
pub fn fits(values: impl IntoIterator<Item = impl Serialize>, bytes: usize) -> bool {
    struct Room(usize);

    impl io::Write for Room {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = (self.0.checked_sub(bytes.len())).ok_or(io::ErrorKind::StorageFull)?;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut room = Room(bytes);
    (values.into_iter()).all(|value| serde_json::to_writer(&mut room, &value).is_ok())
}
