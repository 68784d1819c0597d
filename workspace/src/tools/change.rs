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

/// What a session knows of a file's present content.
pub(super) enum LastSeen {
    Never,
    Different,
    AsItIs,
}

pub(super) fn last_seen(call: &Call, name: &str, content: &[u8]) -> LastSeen {
    match call.seen.get(name) {
        None => LastSeen::Never,
        Some(seen) if *seen == fingerprint(content) => LastSeen::AsItIs,
        Some(_) => LastSeen::Different,
    }
}
