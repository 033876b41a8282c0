//! A folder that only this user can use, for the spool of a client that was given none.

use std::io;
use std::path::{Path, PathBuf};

/// The first usable one of the user's folders for lasting state, or else a temporary one.
pub(crate) fn folder() -> Result<PathBuf, String> {
    let mut faults = Vec::new();
    for folder in candidates() {
        match make(&folder) {
            Ok(()) => return Ok(folder),
            Err(cause) => faults.push(format!("{}: {cause}", folder.display())),
        }
    }
    Err(faults.join("; "))
}

fn named_by(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(variable)?);
    path.is_absolute().then_some(path)
}

#[cfg(unix)]
fn is_ours(found: &std::fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::uid(found) == nix::unistd::geteuid().as_raw()
}

#[cfg(unix)]
fn candidates() -> Vec<PathBuf> {
    // Under `sudo` the home may be another user's, who could not use what root made in it.
    let home = named_by("HOME").filter(|home| home.metadata().is_ok_and(|home| is_ours(&home)));
    let lasting = [
        named_by("XDG_STATE_HOME"),
        home.map(|home| home.join(".local/state")),
    ];
    let lasting = (lasting.into_iter().flatten()).map(|state| state.join("pgts/spool"));
    let temporary = named_by("TMPDIR").unwrap_or("/tmp".into());
    let temporary = temporary.join(format!("pgts-spool-{}", nix::unistd::geteuid()));
    lasting.chain([temporary]).collect()
}

/// Makes the folder if it is missing. It fails if another user could read or plant files in it.
#[cfg(unix)]
pub(crate) fn make(folder: &Path) -> io::Result<()> {
    use std::fs::{self, DirBuilder, Permissions};
    use std::os::unix::fs::{DirBuilderExt, PermissionsExt};

    use nix::unistd::{AccessFlags, access};

    const PRIVATE: u32 = 0o700;
    (DirBuilder::new().recursive(true).mode(PRIVATE)).create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    if !found.is_dir() || !is_ours(&found) {
        return Err(io::Error::other("it is a link, or another user's"));
    }
    if found.permissions().mode() & 0o077 != 0 {
        fs::set_permissions(folder, Permissions::from_mode(PRIVATE))?;
    }
    Ok(access(folder, AccessFlags::W_OK)?)
}

#[cfg(not(unix))]
fn candidates() -> Vec<PathBuf> {
    Vec::from_iter(named_by("LOCALAPPDATA").map(|state| state.join("pgts/spool")))
}

/// A folder inside the user's profile is private already.
#[cfg(not(unix))]
pub(crate) fn make(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)
}
