//! What writing and editing share: a file's lock, its fingerprint and its diff.

use std::fmt::Write;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::time::Duration;

use entity::ChangeType;
use parking_lot::{Mutex, MutexGuard};
use sha2::{Digest, Sha256};
use similar::{DiffTag, TextDiff};

use super::Call;
use crate::wire::FileChange;

const MAX_PATCH_BYTES: usize = 64 << 10;
const PATCH_CUT: &str = "\\ The rest of this diff is left out\n";
/// Past it the diff is still right, only no longer the shortest.
const DIFF_DEADLINE: Duration = Duration::from_millis(500);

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

pub(crate) fn describe(name: &str, old: Option<&[u8]>, new: &[u8]) -> FileChange {
    let (r#type, old_name) = match old {
        Some(_) => (ChangeType::Modified, format!("a/{name}")),
        None => (ChangeType::Created, "/dev/null".into()),
    };
    let (old, new) = (String::from_utf8_lossy(old.unwrap_or_default()), String::from_utf8_lossy(new));
    let diff = TextDiff::configure().timeout(DIFF_DEADLINE).diff_lines(&*old, &*new);
    let changed = || diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);

    let mut patch = format!("--- {old_name}\n+++ b/{name}\n");
    for hunk in diff.unified_diff().iter_hunks() {
        let _ = write!(patch, "{hunk}");
        if patch.len() > MAX_PATCH_BYTES {
            break;
        }
    }
    FileChange {
        path: name.into(),
        r#type,
        lines_added: changed().map(|op| op.new_range().len() as i64).sum(),
        lines_deleted: changed().map(|op| op.old_range().len() as i64).sum(),
        patch_content: cut_patch(patch),
    }
}

pub(crate) fn cut_patch(mut patch: String) -> String {
    if patch.len() > MAX_PATCH_BYTES {
        patch.truncate(patch.floor_char_boundary(MAX_PATCH_BYTES - PATCH_CUT.len()));
        patch.truncate(patch.rfind('\n').map_or(0, |end| end + 1));
        patch.push_str(PATCH_CUT);
    }
    patch
}
