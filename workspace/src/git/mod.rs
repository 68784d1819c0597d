//! Every `git` that the runtime itself runs in a workspace.
//!
//! A command can rewrite hooks and `.git/config`, and Git runs the programs that they name. So Git is started as a
//! command is, under a reaper and in the sandbox, and with only the folders that the job needs.

mod alternates;
mod dependencies;
mod repository;
mod status;
mod unpack;
pub(crate) mod worktree;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use protocol::text::{headline, last_chars};
use tokio_util::sync::CancellationToken;

use crate::command::{CommandEnd, Confinement, ExtraPaths, Launcher};
use crate::folder::Folder;

pub use repository::Repository;
pub(crate) use unpack::{Unpacked, UnpackedDiff};
pub use worktree::{WorktreeRequest, extra_paths};

const PRELUDE: &str = r#"set -e
export LC_ALL=C GIT_ALLOW_PROTOCOL= GIT_OPTIONAL_LOCKS=0
fail() { echo "$1"; exit 1; }
git() {
    command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.splitIndex=false -c commit.gpgSign=false \
        -c gc.auto=0 -c maintenance.auto=false -c submodule.recurse=false "$@"
}
"#;

/// A filter is the one kind of program that no option turns off.
const WITHOUT_SANDBOX: &str = r#"
! git config --show-scope --name-only --get-regexp '^filter\.' | grep -Eq '^(local|worktree)' ||
    fail "the repository's own configuration names a filter, which would run with no sandbox"
"#;

const ERROR_CHARS: usize = 500;
const MAX_LIST_BYTES: u64 = 64 << 20;

pub struct Git {
    launcher: Arc<Launcher>,
    data_dir: Option<Arc<Path>>,
    /// `git worktree add` fails on another's half-made worktree. Repositories share a fixed set of locks.
    locks: [tokio::sync::Mutex<()>; 32],
}

/// Shell lines around `git`.
struct Script<'a> {
    text: &'a str,
    variables: &'a [(&'a str, &'a OsStr)],
    /// Where it starts.
    folder: &'a Path,
    /// What it reads beside the repository.
    read: &'a [PathBuf],
    /// It writes only here.
    write: &'a [&'a Path],
    timeout: Duration,
}

impl Git {
    pub fn new(launcher: Arc<Launcher>, data_dir: Option<Arc<Path>>) -> Self {
        Self { launcher, data_dir, locks: Default::default() }
    }

    /// What a command needs in a subfolder or a linked worktree, to read the repository and to commit.
    pub async fn repository_outside(&self, workspace: &Path) -> ExtraPaths {
        let (folder, data_dir) = (workspace.to_owned(), self.data_dir.clone());
        let found = off_thread(move || {
            let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
            Ok((Repository::of(&folder, data_dir.as_deref())?, home, alternates::trusted(&folder, data_dir.as_deref())))
        });
        let Ok((Repository { top, shared, .. }, home, alternates)) = found.await else { return ExtraPaths::default() };
        // A repository of dotfiles must not open the whole home.
        let (mut read, mut write) = match home.is_some_and(|home| home.starts_with(&top)) {
            true => (vec![top.join(".git"), shared], Vec::new()),
            false => (vec![top, shared.clone()], vec![shared]),
        };
        read.extend(alternates);
        for paths in [&mut read, &mut write] {
            paths.retain(|path| !path.starts_with(workspace) && path.to_str().is_some());
        }
        ExtraPaths { read, write, kept: None }
    }

    /// Before a call can write in the workspace, notes which object stores its repository borrows. Blocks.
    pub(crate) fn note_alternates(&self, workspace: &Path) {
        alternates::trusted(workspace, self.data_dir.as_deref());
    }

    /// The script's last line, or else why it failed.
    async fn run(
        &self,
        repository: &Repository,
        script: Script<'_>,
        cancel: &CancellationToken,
    ) -> Result<String, String> {
        let Repository { top, own, shared } = repository;
        let places =
            [("GIT_DIR", own), ("GIT_WORK_TREE", top), ("shared", shared)].map(|(name, path)| (name, path.as_os_str()));
        let mut command = PRELUDE.to_owned();
        for (name, value) in places.iter().chain(script.variables) {
            command += &format!("export {name}={}\n", quoted(value)?);
        }
        let mut confinement = Confinement::Sandboxed { network: false, read_only: true };
        if self.launcher.enforces_sandbox().is_err() {
            confinement = Confinement::Unconfined;
            command += WITHOUT_SANDBOX;
        }
        command += script.text;

        let write = script.write.iter().map(Into::into).collect();
        let extra_paths =
            ExtraPaths { read: [&[top.clone(), shared.clone()], script.read].concat(), write, kept: None };
        let finished =
            self.launcher.run(command, script.folder, script.timeout, confinement, extra_paths, cancel).await;
        let (exit, output) = finished.map_err(|error| format!("Git could not be run: {error}"))?;
        match (exit.end, exit.code) {
            (CommandEnd::Exited, 0) => Ok(output.lines().last().unwrap_or_default().into()),
            (CommandEnd::Exited, _) => Err(headline(last_chars(&output, ERROR_CHARS), ERROR_CHARS)),
            (CommandEnd::TimedOut, _) => Err(format!("Git took longer than {} s", script.timeout.as_secs())),
            (CommandEnd::DiskAlmostFull, _) => Err("the disk is almost full (min_free_bytes)".into()),
            (CommandEnd::Interrupted, _) => Err("Git was interrupted".into()),
        }
    }
}

/// The names that a script has written to a file of its scratch folder, each ended by a NUL.
fn read_list(scratch: &Path, name: &str) -> io::Result<Vec<Vec<u8>>> {
    let (folder, mut list) = (Folder::open(scratch, None).map_err(io::Error::other)?, Vec::new());
    if folder.open_file(Path::new(name))?.take(MAX_LIST_BYTES).read_to_end(&mut list)? as u64 == MAX_LIST_BYTES {
        return Err(io::Error::other("Git lists too many files"));
    }
    Ok(list.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(Vec::from).collect())
}

fn quoted(value: &OsStr) -> Result<Cow<'_, str>, String> {
    let quoted = value.to_str().and_then(|text| shlex::try_quote(text).ok());
    quoted.ok_or_else(|| format!("{} is not UTF-8 text", value.display()))
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T, String> {
    let done = tokio::task::spawn_blocking(work).await.map_err(io::Error::from);
    done.flatten().map_err(|error| error.to_string())
}
