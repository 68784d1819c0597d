//! What writing and editing share: a file's lock and its fingerprint.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use parking_lot::{Mutex, MutexGuard};
use sha2::{Digest, Sha256};

use super::Call;

/// Held from reading a file to replacing it, so that no other call's change is lost. Files share a fixed set of locks.
pub(super) fn lock(call: &Call, path: &Path) -> Result<MutexGuard<'static, ()>, String> {
    static LOCKS: [Mutex<()>; 256] = [const { Mutex::new(()) }; 256];
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(call.folder.root.join(path));
    let guard = LOCKS[hash as usize % LOCKS.len()].lock();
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
