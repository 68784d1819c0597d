//! A change to a file as a unified diff, of bounded size.

use std::fmt::Write;
use std::time::Duration;

use entity::ChangeType;
use protocol::wire::FileChange;
use similar::{DiffTag, TextDiff};

const MAX_PATCH_BYTES: usize = 64 << 10;
const PATCH_CUT: &str = "\\ The rest of this diff is left out\n";
/// Past it the diff is still right, only no longer the shortest.
const DIFF_DEADLINE: Duration = Duration::from_millis(500);

pub fn describe(name: &str, old: Option<&[u8]>, new: &[u8]) -> FileChange {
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

pub fn cut_patch(mut patch: String) -> String {
    if patch.len() > MAX_PATCH_BYTES {
        patch.truncate(patch.floor_char_boundary(MAX_PATCH_BYTES - PATCH_CUT.len()));
        patch.truncate(patch.rfind('\n').map_or(0, |end| end + 1));
        patch.push_str(PATCH_CUT);
    }
    patch
}
