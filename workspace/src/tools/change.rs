//! What writing and editing share: a file's lock and its fingerprint.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::Call;
use crate::changes::FileLock;

/// Held from reading a file to replacing it, so that no other call's change is lost, and the call's own is recorded.
pub(super) fn lock<'a>(call: &'a Call, path: &Path) -> Result<FileLock<'a>, String> {
    let guard = call.recorder.lock(path);
    call.proceed()?;
    Ok(guard)
}

pub(super) fn fingerprint(content: &[u8]) -> String {
    format!("{:.32x}", Sha256::digest(content))
}

/// Whether the session knows the file with some other content.
pub(super) fn is_stale(call: &Call, name: &str, content: &[u8]) -> bool {
    call.seen.get(name).is_some_and(|seen| *seen != fingerprint(content))
}
