//! Writes out the files that a worktree's branch has changed, as a checkout would have them, so that they can be merged.

use std::io;
use std::path::{Path, PathBuf};

use entity::agent::Worktree;
use protocol::changes::MAX_RECORDED_CHANGES;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::worktree::{applied_marker, scratch};
use super::{Git, off_thread, read_list};

/// Filters and line ends apply, as to the parent's files.
const UNPACK: &str = r#"
tip=$(git rev-parse -q --verify "$ref^{commit}") || fail "its branch no longer exists"
applied=$(git rev-parse -q --verify "$applied^{commit}") || applied=$base
export GIT_INDEX_FILE="$scratch/index"
changed() { git diff-tree -r -z --name-only --no-renames --ignore-submodules "$@"; }
side() {
    mkdir -p "$scratch/$1/$subfolder"
    [ -s "$scratch/side" ] || return 0
    git read-tree "$2"
    git -c lfs.skipDownloadErrors=true checkout-index -z --stdin --prefix="$scratch/$1/" < "$scratch/side"
}
unpack() {
    changed "$2" "$3" > "$scratch/$1"
    changed --diff-filter=a "$2" "$3" > "$scratch/side"; side "$1-old" "$2"
    changed --diff-filter=d "$2" "$3" > "$scratch/side"; side "$1-new" "$3"
}
unpack earlier "$base" "$applied"
unpack later "$applied" "$tip"
echo "$tip"
"#;

pub(crate) struct Unpacked {
    /// The branch's last commit.
    pub tip: String,
    /// Whether that is the commit that was applied last.
    pub was_applied: bool,
    /// From the branch's start to the commit that was applied last.
    pub earlier: UnpackedDiff,
    /// From there to the tip.
    pub later: UnpackedDiff,
    pub scratch: TempDir,
}

pub(crate) struct UnpackedDiff {
    /// Relative to the workspace, and to the two folders.
    pub paths: Vec<String>,
    pub old: PathBuf,
    pub new: PathBuf,
}

impl Git {
    pub(crate) async fn unpack(&self, worktree: &Worktree, cancel: &CancellationToken) -> Result<Unpacked, String> {
        let scratch = scratch(worktree).await?;
        let applied = tokio::fs::read_to_string(applied_marker(worktree)).await.unwrap_or_default();
        let tip =
            self.in_checkout(worktree, UNPACK, Some(scratch.path()), &[("applied", applied.as_ref())], cancel).await?;
        let subfolder = worktree.subfolder.clone();
        off_thread(move || {
            let (earlier, later) =
                (read(scratch.path(), "earlier", &subfolder)?, read(scratch.path(), "later", &subfolder)?);
            Ok(Unpacked { was_applied: applied == tip, tip, earlier, later, scratch })
        })
        .await
    }

    pub(crate) async fn note_applied(&self, worktree: &Worktree, tip: &str) {
        if let Err(error) = tokio::fs::write(applied_marker(worktree), tip).await {
            tracing::warn!("That {} is applied could not be noted: {error}", worktree.branch);
        }
    }
}

fn read(scratch: &Path, name: &str, subfolder: &Path) -> io::Result<UnpackedDiff> {
    let in_workspace = |path: Vec<u8>| {
        let path =
            String::from_utf8(path).map_err(|_| io::Error::other("the name of a changed file is not UTF-8 text"))?;
        let inside = Path::new(&path).strip_prefix(subfolder).ok().and_then(Path::to_str).map(String::from);
        inside.ok_or_else(|| io::Error::other(format!("it changes {path}, which is outside the workspace")))
    };
    let paths = read_list(scratch, name)?.into_iter().map(in_workspace).collect::<io::Result<Vec<_>>>()?;
    if paths.len() > MAX_RECORDED_CHANGES / 2 {
        return Err(io::Error::other(format!("it changes more than {} files", MAX_RECORDED_CHANGES / 2)));
    }
    // A filter ran with the right to write here.
    let side = |side| {
        let folder = scratch.join(format!("{name}-{side}")).join(subfolder);
        (folder.canonicalize()? == folder)
            .then_some(folder)
            .ok_or_else(|| io::Error::other("the workspace has become a link"))
    };
    Ok(UnpackedDiff { paths, old: side("old")?, new: side("new")? })
}
