//! A change to a file as a unified diff, of bounded size.

use std::fmt::Write;
use std::time::{Duration, Instant};

use entity::ChangeType;
use protocol::wire::FileChange;
use similar::{DiffTag, TextDiff};

const MAX_PATCH_BYTES: usize = 64 << 10;
const PATCH_CUT: &str = "\\ The rest of this diff is left out\n";
/// Past it the diff is still right, only no longer the shortest.
pub(crate) const DIFF_DEADLINE: Duration = Duration::from_millis(500);

/// What is left for the patches of one list of files.
pub(crate) struct Budget {
    pub bytes: usize,
    deadline: Instant,
}

impl Default for Budget {
    fn default() -> Self {
        Self { bytes: 1 << 20, deadline: Instant::now() + 4 * DIFF_DEADLINE }
    }
}

pub fn describe(name: &str, old: Option<&[u8]>, new: &[u8]) -> FileChange {
    describe_within(name, old, Some(new), &mut Budget::default())
}

pub(crate) fn describe_within(name: &str, old: Option<&[u8]>, new: Option<&[u8]>, budget: &mut Budget) -> FileChange {
    let (r#type, mut patch) = match (old, new) {
        (None, _) => (ChangeType::Created, format!("--- /dev/null\n+++ b/{name}\n")),
        (_, None) => (ChangeType::Deleted, format!("--- a/{name}\n+++ /dev/null\n")),
        _ => (ChangeType::Modified, format!("--- a/{name}\n+++ b/{name}\n")),
    };
    let [old, new] = [old, new].map(|content| String::from_utf8_lossy(content.unwrap_or_default()));
    let deadline = budget.deadline.min(Instant::now() + DIFF_DEADLINE);
    let diff = TextDiff::configure().deadline(deadline).diff_lines(&*old, &*new);
    let changed = || diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);

    let room = budget.bytes.min(MAX_PATCH_BYTES);
    for hunk in diff.unified_diff().iter_hunks() {
        if patch.len() > room {
            break;
        }
        let _ = write!(patch, "{hunk}");
    }
    if patch.len() > room {
        patch.truncate(patch.floor_char_boundary(room.saturating_sub(PATCH_CUT.len())));
        patch.truncate(patch.rfind('\n').map_or(0, |end| end + 1));
        patch.push_str(PATCH_CUT);
    }
    budget.bytes = budget.bytes.saturating_sub(patch.len());
    FileChange {
        path: name.into(),
        r#type,
        lines_added: changed().map(|op| op.new_range().len() as i64).sum(),
        lines_deleted: changed().map(|op| op.old_range().len() as i64).sum(),
        patch_content: patch,
    }
}
