//! A child's own worktree and branch: making them, committing its work, and removing them.

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use entity::agent::Worktree;
use entity::execution::{Branch, DiffSize};
use entity::session;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::{Git, Repository, Script, alternates, dependencies, off_thread, read_list};
use crate::command::ExtraPaths;
use crate::folder::Folder;

const TIMEOUT: Duration = Duration::from_secs(120);
const TOPIC_WORDS: usize = 5;
const TOPIC_CHARS: usize = 40;

const IDENTITY: &str = r#"
git var GIT_COMMITTER_IDENT >/dev/null 2>&1 || export EMAIL=midcourse@localhost GIT_AUTHOR_NAME=Midcourse GIT_COMMITTER_NAME=Midcourse
"#;

/// Uncommitted work goes into a copy of the index, which keeps its time: by that Git knows which entries to distrust.
/// Status 1 means that a file could not be read.
///
/// An attempt that a crash cut short may have left any of the rest behind. No child has worked there.
const ADD: &str = r#"
start=$(git rev-parse -q --verify 'HEAD^{commit}') || fail "the repository has no commit yet"
git status --porcelain -z --no-renames --ignored=matching --untracked-files=all --ignore-submodules > "$scratch/status"
tree=$(
    export GIT_INDEX_FILE="$scratch/index"
    if [ -f "$GIT_DIR/index" ]; then cat "$GIT_DIR/index" > "$GIT_INDEX_FILE"; touch -r "$GIT_DIR/index" "$GIT_INDEX_FILE"; fi
    git -c core.safecrlf=false -c core.fsync=committed add -A --ignore-errors --no-warn-embedded-repo >&2 || [ $? = 1 ] || exit
    git -c core.fsync=committed write-tree
)
[ "$tree" = "$(git rev-parse "$start^{tree}")" ] ||
    start=$(git -c core.fsync=committed commit-tree -p "$start" -m "Keep the uncommitted work that the task started from" "$tree")
rm -rf "$record" "$shared/$ref.lock"
git -c core.fsync=reference update-ref "$ref" "$start"
git worktree add -q --no-checkout "$folder" "$branch"
echo "$start"
"#;

/// There is no network here, so a large file that the repository lacks stays a pointer.
const CHECK_OUT: &str = r#"
git -c lfs.skipDownloadErrors=true read-tree -u --reset HEAD
mkdir -p "$GIT_WORK_TREE/$subfolder"
git ls-files --stage | grep -c '^160000' || :
"#;

/// Each is cloned from the parent's, if that has it checked out. The child can read objects that lie in `.git`.
const SUBMODULES: &str = r#"
unset GIT_DIR GIT_WORK_TREE
export GIT_ALLOW_PROTOCOL=file
submodules() {
    git -C "$2" -c core.quotePath=false ls-files --stage | grep '^160000' | while read -r _ commit _ path; do
        [ -e "$1/$path/.git" ] || continue
        source=$(git -C "$1/$path" rev-parse --absolute-git-dir)
        case $source in "$shared"/*) how=--shared ;; *) how=--no-hardlinks ;; esac
        git clone -q --no-checkout $how "$source" "$2/$path"
        git -C "$2/$path" -c lfs.skipDownloadErrors=true checkout -q --detach "$commit"
        submodules "$1/$path" "$2/$path"
    done
}
submodules "$PWD" "$folder"
"#;

/// Of a submodule or a repository within the worktree, a commit holds no files. Changes would be lost with the folder.
const NOTHING_NESTED: &str = r#"
git -c core.quotePath=false ls-files --stage | grep '^160000' | cut -f 2 | while IFS= read -r path; do
    [ -z "$(ls -A -- "$path" 2>&1)" ] || git --literal-pathspecs diff --quiet --ignore-submodules=none "$base" -- "$path" ||
        fail "$path is a Git repository of its own, so changes to its files are left out"
done
"#;

/// No command of the child is alive, so a lock was left by one that was killed. A file that cannot be added does not keep
/// the others off the branch.
const COMMIT: &str = r#"
rm -f "$GIT_DIR/index.lock" "$GIT_DIR/HEAD.lock" "$shared/$ref.lock"
left_out=$(git -c core.fsync=committed add -A --ignore-errors --no-warn-embedded-repo 2>&1) && left_out=
git diff-index --cached --quiet HEAD -- || said=$(git -c core.fsync=committed commit -q -m "$message" 2>&1) || fail "$said"
git merge-base --is-ancestor "$ref" HEAD || fail "the worktree has left the branch, for commit $(git rev-parse --short HEAD)"
git update-ref "$ref" HEAD
[ -z "$left_out" ] || fail "$left_out"
"#;

const MEASURE: &str = r#"
size=$(git diff-tree -r -M --shortstat "$base" "$ref")
echo "$size"
"#;

const IS_CLEAN: &str = r#"
changed=$(git status --porcelain --untracked-files=normal)
[ -z "$changed" ] || fail "it has uncommitted changes"
git merge-base --is-ancestor HEAD "$ref" || fail "it has left the branch"
"#;

const IS_MERGED: &str = r#"
! git show-ref -q --verify "$ref" || git merge-base --is-ancestor "$ref" HEAD
"#;

const REMOVE: &str = r#"
rm -rf "$record"
! git show-ref -q --verify "$ref" || git branch -q -D "$branch"
"#;

/// A worktree to make. The same call gives the same name, so repeating it after a crash leaves no second one.
#[derive(Debug)]
pub struct WorktreeRequest {
    name: String,
    topic: String,
}

impl WorktreeRequest {
    /// `call` tells the parent's calls apart. Its id alone does not tell it from another server's in the repository.
    pub fn new(parent: &session::Model, call: &str, task: &str) -> Self {
        let digest = Sha256::digest(format!("{} {} {call}", parent.id, parent.created_at));
        let words = task.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut topic = words.take(TOPIC_WORDS).collect::<Vec<_>>().join("-").to_lowercase();
        topic.truncate(TOPIC_CHARS);
        Self { name: format!("{digest:.12x}"), topic: if topic.is_empty() { "work".into() } else { topic } }
    }
}

impl Git {
    /// Branches off the workspace's files as they are, into a folder below `home`.
    pub async fn make_worktree(
        &self,
        workspace: &Path,
        home: &Path,
        wanted: WorktreeRequest,
        cancel: &CancellationToken,
    ) -> Result<Worktree, String> {
        let (workspace, data_dir, folder) = (workspace.to_owned(), self.data_dir.clone(), home.join(&wanted.name));
        let mut worktree = off_thread(move || {
            let repository = Repository::of(&workspace, data_dir.as_deref())?;
            _ = fs::remove_dir_all(&folder);
            fs::create_dir_all(&folder)?;
            let worktree = Worktree {
                folder: folder.canonicalize()?,
                subfolder: workspace.strip_prefix(&repository.top).map_err(io::Error::other)?.into(),
                // A folder of its own among the branches is the only way to let a command move just this one.
                branch: format!("midcourse/{}/{}", wanted.name, wanted.topic),
                base: String::new(),
                checkout: repository.top.clone(),
                shared: repository.shared,
                readable: alternates::trusted(&workspace.canonicalize()?, data_dir.as_deref()),
            };
            Ok(worktree)
        })
        .await?;

        let filled = self.fill(&mut worktree, cancel).await;
        if filled.is_err() {
            _ = self.remove(&worktree).await;
        }
        filled.map(|()| worktree)
    }

    async fn fill(&self, worktree: &mut Worktree, cancel: &CancellationToken) -> Result<(), String> {
        let scratch = scratch(worktree).await?;
        worktree.base =
            self.in_checkout(worktree, &[IDENTITY, ADD].concat(), Some(scratch.path()), &[], cancel).await?;
        if self.in_worktree(worktree, CHECK_OUT, "", cancel).await? != "0" {
            self.in_checkout(worktree, SUBMODULES, None, &[], cancel).await?;
        }
        let made = worktree.clone();
        let linked = off_thread(move || dependencies::provide(&made, &read_list(scratch.path(), "status")?));
        worktree.readable.extend(linked.await?);
        Ok(())
    }

    /// Commits whatever is uncommitted, and measures the branch against its start. Safe to repeat.
    pub async fn commit(&self, worktree: &Worktree, message: &str) -> Branch {
        let script = [IDENTITY, COMMIT, NOTHING_NESTED, MEASURE].concat();
        let committed =
            self.in_worktree(worktree, &script, &message.replace('\0', ""), &CancellationToken::new()).await;
        let explain =
            |cause| format!("The work is in {}, but may not all be on the branch: {cause}", worktree.folder.display());
        Branch {
            name: worktree.branch.clone(),
            diff: committed.as_deref().ok().map(diff_size),
            error: committed.err().map(explain),
            state: Default::default(),
        }
    }

    /// Says why the worktree may hold work that is not on its branch.
    pub(crate) async fn check_committed(&self, worktree: &Worktree) -> Result<(), String> {
        if !tokio::fs::try_exists(&worktree.folder).await.unwrap_or(true) {
            return Ok(());
        }
        self.in_worktree(worktree, &[NOTHING_NESTED, IS_CLEAN].concat(), "", &CancellationToken::new()).await.map(drop)
    }

    /// Whether the parent's `HEAD` has all of the branch, or the branch is gone.
    pub(crate) async fn is_merged(&self, worktree: &Worktree) -> bool {
        self.in_checkout(worktree, IS_MERGED, None, &[], &CancellationToken::new()).await.is_ok()
    }

    /// Removes the worktree and its branch, whatever is in them. Safe to repeat.
    pub(crate) async fn remove(&self, worktree: &Worktree) -> Result<(), String> {
        let folder = worktree.folder.clone();
        off_thread(move || fs::create_dir_all(folder)).await?;
        let unregistered = self.in_checkout(worktree, REMOVE, None, &[], &CancellationToken::new()).await;
        let (folder, marker) = (worktree.folder.clone(), applied_marker(worktree));
        off_thread(move || {
            _ = fs::remove_file(marker);
            _ = fs::remove_dir_all(scratch_home(&folder));
            fs::remove_dir_all(folder)
        })
        .await?;
        unregistered.map(drop)
    }

    /// Starts in the parent's checkout, and cannot change its files.
    pub(super) async fn in_checkout(
        &self,
        worktree: &Worktree,
        text: &str,
        scratch: Option<&Path>,
        more_variables: &[(&str, &OsStr)],
        cancel: &CancellationToken,
    ) -> Result<String, String> {
        let (checkout, data_dir) = (worktree.checkout.clone(), self.data_dir.clone());
        let repository = off_thread(move || Repository::of(&checkout, data_dir.as_deref())).await?;
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&repository.shared);
        let _turn = self.locks[hash as usize % self.locks.len()].lock().await;
        let (record, reference) = (record(worktree), reference(worktree));
        let variables: &[(_, &OsStr)] = &[
            ("record", record.as_ref()),
            ("ref", reference.as_ref()),
            ("branch", worktree.branch.as_ref()),
            ("base", worktree.base.as_ref()),
            ("folder", worktree.folder.as_ref()),
            ("subfolder", worktree.subfolder.as_ref()),
            ("scratch", scratch.unwrap_or(Path::new("")).as_ref()),
        ];
        let variables = &[variables, more_variables].concat();
        let write = &Vec::from_iter([&*repository.shared, &worktree.folder].into_iter().chain(scratch));
        let (folder, read) = (&repository.top, &worktree.readable);
        self.run(&repository, Script { text, variables, folder, read, write, timeout: TIMEOUT }, cancel).await
    }

    /// With no more rights than the child's own commands have, since they can change what Git does there.
    async fn in_worktree(
        &self,
        worktree: &Worktree,
        text: &str,
        message: &str,
        cancel: &CancellationToken,
    ) -> Result<String, String> {
        let (extra_paths, reference) = (extra_paths(worktree).await?, reference(worktree));
        let variables: &[(_, &OsStr)] = &[
            ("ref", reference.as_ref()),
            ("base", worktree.base.as_ref()),
            ("subfolder", worktree.subfolder.as_ref()),
            ("message", message.as_ref()),
        ];
        let write = &extra_paths.write.iter().map(PathBuf::as_path).collect::<Vec<_>>();
        let repository =
            Repository { top: worktree.folder.clone(), own: record(worktree), shared: worktree.shared.clone() };
        let (folder, read) = (&worktree.folder, &worktree.readable);
        self.run(&repository, Script { text, variables, folder, read, write, timeout: TIMEOUT }, cancel).await
    }
}

/// What a command needs for `git commit` to work in the worktree. It leaves out the parent's files, `HEAD`, index,
/// hooks and configuration, and every other branch.
pub async fn extra_paths(worktree: &Worktree) -> Result<ExtraPaths, String> {
    let own_branches = Path::new(&reference(worktree)).with_file_name("");
    let shared = worktree.shared.clone();
    let mut write = vec![worktree.folder.clone(), record(worktree), shared.join("objects"), shared.join("lfs")];
    let branches = off_thread(move || {
        let repository = Folder::open(&shared, None).map_err(io::Error::other)?;
        if repository.root != shared {
            return Err(io::Error::other(format!("{} has been replaced by a link", shared.display())));
        }
        // That format keeps all branches in one place.
        if repository.dir.is_dir("reftable") {
            return Ok(vec![shared.join("reftable")]);
        }
        // `git gc` removes these folders when it packs the branches.
        let folders = [Path::new("logs").join(&own_branches), own_branches].into_iter();
        folders.map(|folder| repository.dir.create_dir_all(&folder).map(|()| shared.join(folder))).collect()
    });
    write.extend(branches.await?);
    Ok(ExtraPaths {
        read: [vec![worktree.folder.clone(), worktree.shared.clone()], worktree.readable.clone()].concat(),
        write,
        kept: Some(worktree.checkout.clone()),
    })
}

/// A folder for one script's files, beside the worktree.
pub(super) async fn scratch(worktree: &Worktree) -> Result<TempDir, String> {
    let home = scratch_home(&worktree.folder);
    off_thread(move || fs::create_dir_all(&home).and_then(|()| tempfile::tempdir_in(home))).await
}

/// What a crash leaves there goes with the worktree.
fn scratch_home(folder: &Path) -> PathBuf {
    folder.with_extension("scratch")
}

/// Holds the commit that was applied last. No command can write it.
pub(super) fn applied_marker(worktree: &Worktree) -> PathBuf {
    worktree.folder.with_extension("applied")
}

/// Where the repository keeps the worktree's `HEAD` and index.
fn record(worktree: &Worktree) -> PathBuf {
    worktree.shared.join("worktrees").join(worktree.folder.file_name().unwrap_or_default())
}

fn reference(worktree: &Worktree) -> String {
    format!("refs/heads/{}", worktree.branch)
}

/// Reads ` 2 files changed, 3 insertions(+), 1 deletion(-)`, in which a part that is zero is left out.
pub(crate) fn diff_size(line: &str) -> DiffSize {
    let count = |what| {
        let part = line.split(',').find(|part| part.contains(what));
        part.and_then(|part| part.split_whitespace().next()?.parse().ok()).unwrap_or(0)
    };
    DiffSize { files: count("file"), lines_added: count("insertion"), lines_deleted: count("deletion") }
}
