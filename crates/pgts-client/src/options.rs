use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::Client;
use crate::error::{Result, ensure};

/// Where unsent batches are kept.
#[derive(Clone)]
pub(crate) enum Keeping {
    PrivateFolder,
    Folder(PathBuf),
    Memory,
}

pub(crate) fn check_key(key: &str) -> Result<()> {
    ensure!(
        key.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
        "the key must be printable ASCII; does it end with a line break?"
    );
    Ok(())
}

/// Where a [`Client`] connects, and how it behaves when it cannot.
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    pub(crate) url: String,
    pub(crate) bandit: String,
    pub(crate) key: Option<String>,
    pub(crate) poll: Duration,
    pub(crate) timeout: Duration,
    pub(crate) max_queue: usize,
    pub(crate) spool: Keeping,
    pub(crate) waits_after_pause: bool,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) log: Arc<dyn Fn(&str) + Send + Sync>,
}

impl ClientBuilder {
    pub(crate) fn new(url: String, bandit: String) -> Self {
        Self {
            url,
            bandit,
            key: None,
            poll: Duration::from_millis(250),
            timeout: Duration::from_secs(5),
            max_queue: 1_000_000,
            spool: Keeping::PrivateFolder,
            waits_after_pause: true,
            ca_file: None,
            log: Arc::new(|warning| log::warn!("{warning}")),
        }
    }

    /// Tells of trouble that no caller is waiting to hear of.
    pub(crate) fn warn(&self, message: &str) {
        (self.log)(&format!("bandit {:?}: {message}", self.bandit));
    }

    /// A key with the role `decide` or `admin`.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// How often to ask whether the pool has changed: every 250 ms by default.
    pub fn poll(self, poll: Duration) -> Self {
        Self { poll, ..self }
    }

    /// How long the server may be silent before a request is given up: 5 s by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// With this many decisions and rewards waiting, new decisions are served but not logged:
    /// a million by default.
    pub fn max_queue(self, max_queue: usize) -> Self {
        Self { max_queue, ..self }
    }

    /// The folder in which unsent batches survive a restart. Processes may share it. By default
    /// it is a private one of this user's.
    pub fn spool(mut self, folder: impl Into<PathBuf>) -> Self {
        self.spool = Keeping::Folder(folder.into());
        self
    }

    /// Keeps events in memory only, so those that the server has not taken end with the process.
    pub fn no_spool(mut self) -> Self {
        self.spool = Keeping::Memory;
        self
    }

    /// Decides from the old pool after a pause, while the new one is fetched. An event loop wants this.
    pub fn never_wait(mut self) -> Self {
        self.waits_after_pause = false;
        self
    }

    /// A PEM file of the certificates to trust, in place of the system's.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.ca_file = Some(path.into());
        self
    }

    /// Where to tell of trouble in the background. By default it is a warning of the `log` crate.
    pub fn log(mut self, log: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.log = Arc::new(log);
        self
    }

    /// Fetches the pool and starts the client.
    ///
    /// A server that is down is no error: the client serves baselines until it is back. A failure
    /// that waiting cannot mend is one, such as a wrong key, bandit, certificate or proxy.
    pub fn connect(self) -> Result<Client> {
        pgts_wire::limits::check_name(&self.bandit)?;
        self.key.as_deref().map_or(Ok(()), check_key)?;
        for (name, length) in [("poll", self.poll), ("timeout", self.timeout)] {
            ensure!(
                (0.001..=86_400.0).contains(&length.as_secs_f64()),
                "{name} must be from a millisecond to a day"
            );
        }
        ensure!(self.max_queue > 0, "max_queue must be at least 1");
        Client::start(self)
    }
}
