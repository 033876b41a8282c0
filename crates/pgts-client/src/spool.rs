//! Unsent batches on disk, one in each file.
//!
//! Any client of the same server that finds a file may send it, since a batch is safe to send twice,
//! and deletes it once the server has it. So processes can share a folder with no lock between them.
//!
//! A file is named `ID.ADDRESS.INSTANCE-EVENTS.batch`. The instance is missing if the server had
//! never answered. An earlier release wrote no address either, and any client sends those files.

use std::fs::{self, DirEntry, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pgts_wire::limits::BATCH_BYTES;

use crate::error::{Error, Result};
use crate::options::Keeping;
use crate::outbox::{Batch, Body};
use crate::{ClientBuilder, private};

const WHOLE: &str = "batch";
const PARTIAL: &str = "partial";

/// A file that is still partial after this long was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(crate) struct Spool {
    pub folder: PathBuf,
    /// The folder around it that keeps other users out, unless the caller chose the place.
    private: Option<PathBuf>,
    /// Of this client's server.
    address: u32,
}

/// A file's batch, and the address of the server that it was made for.
fn described(entry: &DirEntry) -> Option<(Batch, Option<u32>)> {
    let name = entry.file_name().into_string().ok()?;
    let (labels, events) = name
        .strip_suffix(WHOLE)?
        .strip_suffix('.')?
        .rsplit_once('-')?;
    let mut labels = labels
        .split('.')
        .skip(1)
        .map(|label| u64::from_str_radix(label, 16));
    let address = labels
        .next()
        .transpose()
        .ok()?
        .map(|address| address as u32);
    let batch = Batch {
        body: Body::File(entry.path()),
        events: events.parse::<u16>().ok()?.into(),
        bytes: entry.metadata().ok()?.len() as usize,
        instance: labels.next().transpose().ok()?,
    };
    Some((batch, address))
}

fn age(entry: &DirEntry) -> Duration {
    let known = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
    known().unwrap_or_default()
}

fn is_abandoned(entry: &DirEntry) -> bool {
    entry.path().extension() == Some(PARTIAL.as_ref()) && age(entry) > ABANDONED
}

impl Spool {
    /// A folder that the caller named must work. Having no private one only earns a warning.
    pub(crate) fn open(options: &ClientBuilder, address: u32) -> Result<Option<Self>> {
        let (around, private) = match &options.spool {
            Keeping::Memory => return Ok(None),
            Keeping::Folder(named) => {
                let whole = std::path::absolute(named).map_err(Error::io(named))?;
                (whole, None)
            }
            // Each address has its own, since a copy of a database has the same instances.
            Keeping::PrivateFolder => match private::folder() {
                Ok(private) => (private.join(format!("{address:08x}")), Some(private)),
                Err(faults) => {
                    options.warn(&format!(
                        "there is no folder for a spool, so unsent events will end with this process ({faults})"
                    ));
                    return Ok(None);
                }
            },
        };
        let spool = Self {
            folder: around.join(&options.bandit),
            private,
            address,
        };
        if spool.private.is_none() {
            spool.make().map_err(Error::io(&spool.folder))?;
        }
        Ok(Some(spool))
    }

    /// A cleaner of temporary files may remove the folder at any time, and anyone may then make it.
    fn make(&self) -> std::io::Result<()> {
        self.private.as_deref().map_or(Ok(()), private::make)?;
        fs::create_dir_all(&self.folder)
    }

    /// `id` is unique, and sorts by time.
    pub(crate) fn write(&self, id: &str, batch: &Batch, body: &[u8]) -> Result<PathBuf> {
        let instance = batch.instance.map(|number| format!(".{number:x}"));
        let (address, instance, events) =
            (self.address, instance.unwrap_or_default(), batch.events);
        let path = (self.folder).join(format!("{id}.{address:x}{instance}-{events}.{WHOLE}"));
        let partial = path.with_extension(PARTIAL);
        let write = || {
            self.make()?;
            let mut file = File::create_new(&partial)?;
            file.write_all(body)?;
            file.sync_data()?;
            fs::rename(&partial, &path)
        };
        write().map_err(|cause| {
            let _ = fs::remove_file(&partial);
            Error::io(&self.folder)(cause)
        })?;
        Ok(path)
    }

    /// The batches for this client's bandit that have at least this age, oldest first, and the
    /// number of events for others.
    ///
    /// The bandit's instance decides where both sides know it, so a server may change its address.
    pub(crate) fn list(
        &self,
        instance: Option<u64>,
        least: Duration,
    ) -> Result<(Vec<Batch>, usize)> {
        let entries = (self.make()).and_then(|()| fs::read_dir(&self.folder)?.collect());
        let mut entries: Vec<DirEntry> = entries.map_err(Error::io(&self.folder))?;
        entries.sort_by_cached_key(DirEntry::file_name);
        for entry in entries.iter().filter(|entry| is_abandoned(entry)) {
            let _ = fs::remove_file(entry.path());
        }
        entries.retain(|entry| age(entry) >= least);
        let (mut ours, mut others) = (Vec::new(), 0);
        for (batch, address) in entries.iter().filter_map(described) {
            let is_ours = match instance.zip(batch.instance) {
                Some((ours, its)) => ours == its,
                None => address.is_none_or(|address| address == self.address),
            };
            match is_ours {
                true => ours.push(batch),
                false => others += batch.events,
            }
        }
        Ok((ours, others))
    }
}

pub(crate) enum Spooled {
    Whole(Vec<u8>),
    /// Another process has sent it.
    Gone,
    /// It holds up nothing, and can still be looked at. This says what is wrong.
    Unreadable(String),
}

pub(crate) fn read(path: &Path, bytes: usize) -> Spooled {
    let fault = match (bytes <= BATCH_BYTES).then(|| fs::read(path)) {
        Some(Ok(body)) if serde_json::from_slice::<pgts_wire::batch::Batch>(&body).is_ok() => {
            return Spooled::Whole(body);
        }
        Some(Err(cause)) if cause.kind() == ErrorKind::NotFound => return Spooled::Gone,
        // The next client tries it again.
        Some(Err(cause)) => return Spooled::Unreadable(Error::io(path)(cause).to_string()),
        Some(Ok(_)) => "is damaged",
        None => "is larger than any server takes",
    };
    let _ = fs::rename(path, path.with_extension("damaged"));
    Spooled::Unreadable(format!("{} {fault}", path.display()))
}
