//! Unsent batches on disk, one in each file.
//!
//! Any process that finds a file may send it, since a batch is safe to send twice, and deletes it
//! once the server has it. So processes can share a folder with no lock between them.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

const EXTENSION: &str = "batch";

#[derive(Clone)]
pub(crate) struct Spool(PathBuf);

impl Spool {
    pub(crate) fn open(folder: &Path, bandit: &str) -> Result<Self> {
        let folder = std::path::absolute(folder.join(bandit)).map_err(Error::io(folder))?;
        fs::create_dir_all(&folder).map_err(Error::io(&folder))?;
        Ok(Self(folder))
    }

    /// `name` is unique, and sorts by time.
    pub(crate) fn write(&self, name: &str, body: &[u8], events: usize) -> Result<PathBuf> {
        let path = self.0.join(format!("{name}-{events}.{EXTENSION}"));
        let partial = path.with_extension("partial");
        let write = || {
            let mut file = File::create_new(&partial)?;
            file.write_all(body)?;
            file.sync_data()?;
            fs::rename(&partial, &path)
        };
        write().map_err(|cause| {
            let _ = fs::remove_file(&partial);
            Error::io(&path)(cause)
        })?;
        Ok(path)
    }

    /// The files, oldest first, each with its number of events.
    pub(crate) fn list(&self) -> Result<Vec<(PathBuf, usize)>> {
        let events = |path: &Path| {
            let stem = path.file_name()?.to_str()?.strip_suffix(EXTENSION)?;
            Some(usize::from(
                stem.strip_suffix('.')?
                    .rsplit_once('-')?
                    .1
                    .parse::<u16>()
                    .ok()?,
            ))
        };
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.0).map_err(Error::io(&self.0))? {
            let path = entry.map_err(Error::io(&self.0))?.path();
            files.extend(events(&path).map(|events| (path, events)));
        }
        files.sort();
        Ok(files)
    }
}

pub(crate) enum Spooled {
    Whole(Vec<u8>),
    /// Another process has sent it.
    Gone,
    /// It has been renamed, so that it holds up nothing and can still be looked at.
    Damaged,
}

pub(crate) fn read(path: &Path) -> Result<Spooled> {
    let body = match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Spooled::Gone),
        read => read.map_err(Error::io(path))?,
    };
    type Lists = std::collections::HashMap<String, Vec<serde::de::IgnoredAny>>;
    if str::from_utf8(&body).is_ok_and(|text| serde_json::from_str::<Lists>(text).is_ok()) {
        return Ok(Spooled::Whole(body));
    }
    fs::rename(path, path.with_extension("damaged")).map_err(Error::io(path))?;
    Ok(Spooled::Damaged)
}
