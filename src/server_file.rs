//! The file in the data folder by which its owner's commands find the running server, and prove who they are.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

const FILE: &str = "server.json";

/// Clients of other versions read this too, so no field may be renamed or removed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerFile {
    pub url: String,
    pub pid: u32,
    pub version: String,
    /// A client has started it, so another may replace it.
    pub background: bool,
    /// Acts as the first admin until the server exits. Whoever can read it could also run `midcourse token add`.
    pub owner_token: String,
}

impl ServerFile {
    /// It counts for as long as the returned file is kept open, so a killed server leaves nothing to be found.
    pub fn publish(&self, data_dir: &Path) -> io::Result<File> {
        let draft = data_dir.join(format!("{FILE}.{}", self.pid));
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.try_lock()?;
        serde_json::to_writer(&file, self)?;
        fs::rename(draft, data_dir.join(FILE))?;
        Ok(file)
    }

    pub fn find(data_dir: &Path) -> Option<Self> {
        let file = File::open(data_dir.join(FILE)).ok()?;
        let is_held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        serde_json::from_str(&io::read_to_string(file).ok().filter(|_| is_held)?).ok()
    }
}
