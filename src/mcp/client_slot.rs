//! Keeps apart the clients that work in one folder at the same time, so that none takes another's outcomes.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::parent::title;

const MAX_SLOTS: usize = 256;
/// A client that reconnects can start this process while its last one is still exiting.
const HANDOVER: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(50);

/// The lowest-numbered slot in a folder that no other process holds.
pub struct ClientSlot {
    pub title: String,
    /// The data folder to use when there is no server.
    pub store: PathBuf,
    _lock: File,
}

impl ClientSlot {
    pub async fn take(folder: &Path, data_dir: &Path) -> Result<Self> {
        let digest = Sha256::digest(folder.as_os_str().as_encoded_bytes());
        let slots = data_dir.join("mcp").join(format!("{digest:.16x}"));
        let unusable = || format!("Cannot write in {}", slots.display());
        DirBuilder::new().recursive(true).mode(0o700).create(&slots).with_context(unusable)?;

        let deadline = tokio::time::Instant::now() + HANDOVER;
        let mut number = 1;
        while number <= MAX_SLOTS {
            let lock = File::create(slots.join(format!("{number}.lock"))).with_context(unusable)?;
            match lock.try_lock() {
                Ok(()) => {
                    let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy();
                    let title = if number == 1 { title(&name) } else { format!("{} ({number})", title(&name)) };
                    let store = slots.join(number.to_string());
                    return Ok(Self { title, store, _lock: lock });
                }
                Err(TryLockError::WouldBlock) if tokio::time::Instant::now() < deadline => {
                    tokio::time::sleep(RETRY).await;
                }
                Err(TryLockError::WouldBlock) => number += 1,
                Err(TryLockError::Error(error)) => return Err(error).with_context(unusable),
            }
        }
        bail!("{MAX_SLOTS} MCP clients already work in this folder, which is the limit")
    }
}
