//! A child's own worktree and branch: making them, committing its work, and removing them once that is merged.

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use entity::agent::Worktree;
use entity::execution::{Branch, DiffSize};
use entity::session;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::{Git, Repository, Script, off_thread};
use crate::command::ExtraPaths;
use crate::folder::Folder;

const TIMEOUT: Duration = Duration::from_secs(120);
const TOPIC_WORDS: usize = 5;
const TOPIC_CHARS: usize = 40;

/// An attempt that a crash cut short may have left any of this behind. No child has worked there.
const ADD: &str = r#"
git rev-parse -q --verify 'HEAD^{commit}' >/dev/null || fail "the repository has no commit yet"
rm -rf "$record" "$shared/$ref.lock"
git show-ref -q --verify "$ref" || git -c core.fsync=reference branch --no-track "$branch" HEAD
git worktree add -q --no-checkout "$folder" "$branch"
git rev-parse "$ref"
"#;

/// There is no network here, so a large file that the repository lacks stays a pointer.
const CHECK_OUT: &str = r#"
git -c lfs.skipDownloadErrors=true read-tree -u --reset HEAD
mkdir -p "$GIT_WORK_TREE/$subfolder"
"#;

/// Of a submodule or a repository within the worktree, a commit holds no files. They would be lost with the folder.
const NOTHING_NESTED: &str = r#"
git -c core.quotePath=false ls-files --stage | grep '^160000' | cut -f 2 | while IFS= read -r path; do
    [ -z "$(ls -A -- "$path" 2>&1)" ] || fail "$path is a Git repository of its own, so its files are left out"
done
"#;

/// No command of the child is alive, so a lock was left by one that was killed. A file that cannot be added does not keep
/// the others off the branch.
const COMMIT: &str = r#"
rm -f "$GIT_DIR/index.lock" "$GIT_DIR/HEAD.lock" "$shared/$ref.lock"
git var GIT_COMMITTER_IDENT >/dev/null 2>&1 || export EMAIL=midcourse@localhost GIT_AUTHOR_NAME=Midcourse GIT_COMMITTER_NAME=Midcourse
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
[ -z "$changed" ]
git merge-base --is-ancestor HEAD "$ref"
"#;

const REMOVE: &str = r#"
git merge-base --is-ancestor "$ref" HEAD
rm -rf "$record"
git branch -q -D "$branch"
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
    /// Branches off the workspace's `HEAD`, into a folder below `home`.
    pub async fn make_worktree(
        &self,
        workspace: &Path,
        home: &Path,
        wanted: WorktreeRequest,
        cancel: &CancellationToken,
    ) -> Result<Worktree, String> {
        let (workspace, data_dir, folder) = (workspace.to_owned(), self.data_dir.clone(), home.join(&wanted.name));
        let (repository, mut worktree) = off_thread(move || {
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
                shared: repository.shared.clone(),
            };
            Ok((repository, worktree))
        })
        .await?;

        let made = async {
            let base = self.in_checkout(&repository, &worktree, ADD, cancel).await?;
            self.in_worktree(&worktree, CHECK_OUT, "", cancel).await.map(|_| base)
        };
        match made.await {
            Ok(base) => worktree.base = base,
            Err(cause) => {
                _ = self.in_checkout(&repository, &worktree, REMOVE, &CancellationToken::new()).await;
                _ = tokio::fs::remove_dir_all(&worktree.folder).await;
                return Err(cause);
            }
        }
        Ok(worktree)
    }

    /// Commits whatever is uncommitted, and measures the branch against its start. Safe to repeat.
    pub async fn commit(&self, worktree: &Worktree, message: &str) -> Branch {
        let script = [COMMIT, NOTHING_NESTED, MEASURE].concat();
        let committed =
            self.in_worktree(worktree, &script, &message.replace('\0', ""), &CancellationToken::new()).await;
        let explain =
            |cause| format!("The work is in {}, but may not all be on the branch: {cause}", worktree.folder.display());
        Branch {
            name: worktree.branch.clone(),
            diff: committed.as_deref().ok().map(diff_size),
            error: committed.err().map(explain),
        }
    }

    /// Removes the worktree and its branch only if all that is in them is in the parent's `HEAD`.
    pub async fn remove_if_merged(&self, worktree: &Worktree) {
        let removed = async {
            let (checkout, data_dir, never) =
                (worktree.checkout.clone(), self.data_dir.clone(), CancellationToken::new());
            let repository = off_thread(move || Repository::of(&checkout, data_dir.as_deref())).await?;
            self.in_worktree(worktree, &[IS_CLEAN, NOTHING_NESTED].concat(), "", &never).await?;
            self.in_checkout(&repository, worktree, REMOVE, &never).await?;
            tokio::fs::remove_dir_all(&worktree.folder).await.map_err(|error| error.to_string())
        };
        if removed.await.is_err() {
            tracing::info!("The worktree {} is kept, with its branch {}.", worktree.folder.display(), worktree.branch);
        }
    }

    async fn in_checkout(
        &self,
        repository: &Repository,
        worktree: &Worktree,
        text: &str,
        cancel: &CancellationToken,
    ) -> Result<String, String> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&repository.shared);
        let _turn = self.locks[hash as usize % self.locks.len()].lock().await;
        let (record, reference) = (record(worktree), reference(worktree));
        let variables: &[(_, &OsStr)] = &[
            ("record", record.as_ref()),
            ("ref", reference.as_ref()),
            ("branch", worktree.branch.as_ref()),
            ("folder", worktree.folder.as_ref()),
        ];
        let write = &[&*repository.shared, &worktree.folder];
        self.run(repository, Script { text, variables, folder: &repository.top, write, timeout: TIMEOUT }, cancel).await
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
        self.run(&repository, Script { text, variables, folder: &worktree.folder, write, timeout: TIMEOUT }, cancel)
            .await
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
        read: vec![worktree.folder.clone(), worktree.shared.clone()],
        write,
        kept: Some(worktree.checkout.clone()),
    })
}

/// Where the repository keeps the worktree's `HEAD` and index.
fn record(worktree: &Worktree) -> PathBuf {
    worktree.shared.join("worktrees").join(worktree.folder.file_name().unwrap_or_default())
}

fn reference(worktree: &Worktree) -> String {
    format!("refs/heads/{}", worktree.branch)
}

/// Reads ` 2 files changed, 3 insertions(+), 1 deletion(-)`, in which a part that is zero is left out.
fn diff_size(line: &str) -> DiffSize {
    let count = |what| {
        let part = line.split(',').find(|part| part.contains(what));
        part.and_then(|part| part.split_whitespace().next()?.parse().ok()).unwrap_or(0)
    };
    DiffSize { files: count("file"), lines_added: count("insertion"), lines_deleted: count("deletion") }
}
