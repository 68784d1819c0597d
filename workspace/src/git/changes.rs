//! Finds what a command changed in a Git workspace, by comparing snapshots from before and after it.
//!
//! A snapshot goes into a scratch index and object store, so the repository is not touched.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use entity::ChangeType;
use parking_lot::Mutex;
use protocol::wire::FileChange;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::{Git, Repository, Script, off_thread};
use crate::patch::cut_patch;

const TIMEOUT: Duration = Duration::from_secs(5);
/// How long a workspace whose snapshot timed out goes unwatched.
const REST: Duration = Duration::from_secs(300);
const MAX_FILES: usize = 1_000;
const MAX_DIFF_BYTES: u64 = 2 << 20;

/// Git knows by an index's time which of its entries it cannot trust, so the copy keeps that.
const START: &str = r#"
mkdir -p "$scratch/objects/info"
printf '%s\n' "$shared/objects" > "$scratch/objects/info/alternates"
if [ -f "$GIT_DIR/index" ]; then cp "$GIT_DIR/index" "$scratch/index"; touch -r "$GIT_DIR/index" "$scratch/index"; fi
"#;

/// Compressing untracked files would take most of the time. Status 1 means that some file was passed over.
const SNAPSHOT: &str = r#"
export GIT_INDEX_FILE="$scratch/index" GIT_OBJECT_DIRECTORY="$scratch/objects"
git -c core.safecrlf=false -c core.looseCompression=0 -c pack.compression=0 add -A --ignore-errors . || [ $? = 1 ]
"#;

const BEFORE: &str = r#"git write-tree > "$scratch/before""#;

const AFTER: &str = r#"
read -r before < "$scratch/before"
git diff-index --cached -z --raw --numstat -p --no-renames --relative "$before" -- | head -c "$limit" > "$scratch/diff"
"#;

#[derive(Default)]
pub(super) struct Watches {
    running: Mutex<Vec<Weak<Running>>>,
    too_slow: Mutex<HashMap<PathBuf, Instant>>,
}

/// A command that is being watched.
struct Running {
    workspace: PathBuf,
    command: String,
    /// The files that other calls have changed meanwhile, and the time that each was left with.
    of_others: Mutex<HashMap<String, Option<SystemTime>>>,
}

pub struct Watch {
    running: Arc<Running>,
    repository: Repository,
    scratch: TempDir,
    /// Opened before Git runs, which could put a link in its place.
    diff: File,
}

impl Git {
    /// Absent outside a repository, and where a snapshot fails.
    pub async fn watch(&self, workspace: &Path, command: &str, cancel: &CancellationToken) -> Option<Watch> {
        if self.watches.is_resting(workspace) {
            return None;
        }
        let running =
            Arc::new(Running { workspace: workspace.into(), command: command.into(), of_others: Mutex::default() });
        let data_dir = self.data_dir.clone();
        let watch = off_thread(move || {
            let repository = Repository::of(&running.workspace, data_dir.as_deref())?;
            let scratch =
                tempfile::Builder::new().prefix("midcourse-").tempdir_in(std::env::temp_dir().canonicalize()?)?;
            std::fs::set_permissions(&scratch, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
            Ok(Watch { diff: File::create_new(scratch.path().join("diff"))?, running, repository, scratch })
        });
        let watch = watch.await.ok()?;
        self.watches.add(&watch.running);
        self.snapshot(&watch, &[START, SNAPSHOT, BEFORE].concat(), cancel).await.then_some(watch)
    }

    /// What the command changed. A command that was stopped has changed files too, so this is not cancelled.
    pub async fn changes(self: &Arc<Self>, watch: Watch) -> Vec<FileChange> {
        self.snapshot(&watch, &[SNAPSHOT, AFTER].concat(), &CancellationToken::new()).await;
        let git = self.clone();
        let read = off_thread(move || {
            let (Watch { running, diff, .. }, mut bytes) = (&watch, Vec::new());
            diff.take(MAX_DIFF_BYTES).read_to_end(&mut bytes)?;
            let (mut changes, all) = (parse(&String::from_utf8_lossy(&bytes)), git.watches.within(&running.workspace));
            changes.retain(|change| running.could_have_changed(&change.path, &all));
            git.credit(&running.workspace, &changes);
            Ok(changes)
        });
        read.await.unwrap_or_default()
    }

    /// Keeps a call's changes from being counted for the commands that run beside it. Blocks.
    pub fn credit(&self, workspace: &Path, changes: &[FileChange]) {
        for running in self.watches.within(workspace) {
            let stamps = changes.iter().map(|change| (change.path.clone(), running.modified(&change.path)));
            running.of_others.lock().extend(stamps);
        }
    }

    async fn snapshot(&self, watch: &Watch, text: &str, cancel: &CancellationToken) -> bool {
        let (scratch, folder, limit) = (watch.scratch.path(), &watch.running.workspace, MAX_DIFF_BYTES.to_string());
        let variables = &[("scratch", scratch.as_os_str()), ("limit", limit.as_ref())];
        let (script, start) = (Script { text, variables, folder, write: &[scratch], timeout: TIMEOUT }, Instant::now());
        let Err(cause) = self.run(&watch.repository, script, cancel).await else { return true };
        if start.elapsed() >= TIMEOUT {
            self.watches.too_slow.lock().insert(folder.clone(), Instant::now());
        }
        if !cancel.is_cancelled() {
            tracing::warn!("What a command changes in {} is not listed: {cause:?}", folder.display());
        }
        false
    }
}

impl Watches {
    fn add(&self, running: &Arc<Running>) {
        let mut all = self.running.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(running));
    }

    fn within(&self, workspace: &Path) -> Vec<Arc<Running>> {
        self.running.lock().iter().filter_map(Weak::upgrade).filter(|running| running.workspace == workspace).collect()
    }

    fn is_resting(&self, workspace: &Path) -> bool {
        let mut too_slow = self.too_slow.lock();
        too_slow.retain(|_, since| since.elapsed() < REST);
        too_slow.contains_key(workspace)
    }
}

impl Running {
    /// Not if another call left the file as it is, or if only another running command names it.
    fn could_have_changed(&self, path: &str, all: &[Arc<Self>]) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.of_others.lock().get(path).is_none_or(|left| *left != self.modified(path))
            && (self.command.contains(name) || !all.iter().any(|other| other.command.contains(name)))
    }

    fn modified(&self, path: &str) -> Option<SystemTime> {
        self.workspace.join(path).symlink_metadata().ok()?.modified().ok()
    }
}

/// Git lists the files three times in one order: with their status, with their counts of lines, and with their patches.
/// The text may end anywhere.
fn parse(diff: &str) -> Vec<FileChange> {
    let (lists, patches) =
        diff.split_once("\0\0").unwrap_or_else(|| (diff.rsplit_once('\0').unwrap_or_default().0, ""));
    let (mut fields, mut files) = (lists.split('\0').peekable(), Vec::new());
    while let Some(status) = fields.next_if(|field| field.starts_with(':')) {
        files.extend(fields.next().map(|path| (status, path)));
    }
    // A file that has become a link has two patches under one heading.
    let mut patches: Vec<_> = patches.trim_start_matches("diff --git ").split("\ndiff --git ").collect();
    patches.dedup_by_key(|patch| patch.lines().next());

    let mut patches = patches.into_iter();
    let describe = |(status, path): (&str, &str)| {
        let mut counts = fields.next().unwrap_or_default().split('\t').map(|count| count.parse().unwrap_or(0));
        let hunks = patches.next().and_then(|patch| patch.split_once("\n--- "));
        FileChange {
            path: path.into(),
            r#type: match status.chars().last() {
                Some('A') => ChangeType::Created,
                Some('D') => ChangeType::Deleted,
                _ => ChangeType::Modified,
            },
            lines_added: counts.next().unwrap_or(0),
            lines_deleted: counts.next().unwrap_or(0),
            patch_content: hunks
                .map(|(_, hunks)| cut_patch(format!("--- {}\n", hunks.trim_end_matches('\n'))))
                .unwrap_or_default(),
        }
    };
    files.into_iter().take(MAX_FILES).map(describe).collect()
}
