//! Runs one call of a workspace tool.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use entity::agent::Worktree;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::folder::Folder;
use super::{Call, TOOLS, Work, shell};
use crate::command::{Launcher, Lease};
use crate::git::Git;
use crate::wire::FileChange;

/// The settings of a [`Toolbox`].
#[derive(Clone, Debug, Default)]
pub struct ToolboxConfig {
    /// A program whose `main` calls [`run_if_reaper`](crate::run_if_reaper). By default, this executable.
    pub reaper: Option<PathBuf>,
    /// What a sandboxed command may read, beside the system and the toolchains.
    pub sandbox_read: Vec<PathBuf>,
    /// Where a sandboxed command may write, beside its workspace: toolchains' caches.
    pub sandbox_write: Vec<PathBuf>,
    /// Files with secrets, such as the server's configuration, that stay unreadable in an allowed folder.
    pub sandbox_hide: Vec<PathBuf>,
}

/// One call of a workspace tool, already permitted.
#[derive(Clone, Debug)]
pub struct Job {
    pub tool: String,
    /// JSON, as the model wrote it.
    pub arguments: String,
    pub workspace: PathBuf,
    pub confinement: Confinement,
    /// The [`Output::seen`] of the session's earlier calls, merged.
    pub seen: Arc<BTreeMap<String, String>>,
}

/// What a `shell` command may reach. The file tools always stay inside the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    /// Refused where the sandbox cannot be enforced.
    Sandboxed {
        network: bool,
        read_only: bool,
    },
    Unconfined,
}

/// What a call gave.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Output {
    /// For the model.
    pub text: String,
    pub is_error: bool,
    pub changes: Vec<FileChange>,
    /// Fingerprints of the files that the call read or left, by their path in the workspace.
    pub seen: BTreeMap<String, String>,
}

/// The workspace tools of one machine.
#[derive(Clone)]
pub struct Toolbox {
    data_dir: Option<Arc<Path>>,
    launcher: Arc<Launcher>,
    pub(crate) git: Arc<Git>,
}

impl Toolbox {
    /// `data_dir` is the server's data, which no sandboxed command may reach; an executor has none.
    /// Waits until no command of a dead server is alive.
    pub async fn open(config: ToolboxConfig, data_dir: Option<&Path>) -> io::Result<Toolbox> {
        Self::open_under(None, config, data_dir).await
    }

    /// Under a lease, every command ends when that runs out, and no server waits for another's commands.
    pub(crate) async fn open_under(
        lease: Option<Lease>,
        config: ToolboxConfig,
        data_dir: Option<&Path>,
    ) -> io::Result<Toolbox> {
        let data_dir = data_dir.map(Path::to_owned);
        spawn_blocking(move || {
            let data_dir =
                data_dir.map(|dir| fs::create_dir_all(&dir).and_then(|()| dir.canonicalize())).transpose()?;
            let launcher = Arc::new(Launcher::open(config, data_dir.clone(), lease)?);
            let data_dir = data_dir.map(Arc::from);
            Ok(Toolbox { git: Arc::new(Git::new(launcher.clone(), data_dir.clone())), data_dir, launcher })
        })
        .await?
    }

    /// Whether this kernel enforces the sandbox, and if not, why.
    pub fn sandbox(&self) -> Result<(), String> {
        self.launcher.enforces_sandbox()
    }

    pub(crate) fn launcher(&self) -> &Launcher {
        &self.launcher
    }

    /// Every failure is an output with `is_error`. After `cancel` it returns promptly, and only once nothing of the
    /// call is still working. Dropping the future ends the call too.
    pub async fn run(&self, job: Job, cancel: CancellationToken) -> Output {
        self.run_in(job, None, cancel).await
    }

    /// `worktree` holds the job's workspace.
    pub(crate) async fn run_in(&self, job: Job, worktree: Option<&Worktree>, cancel: CancellationToken) -> Output {
        let cancel = cancel.child_token();
        let _on_drop = cancel.drop_guard_ref();
        let output = self.attempt(job, worktree, &cancel).await;
        output.unwrap_or_else(|text| Output { text, is_error: true, ..Output::default() })
    }

    async fn attempt(
        &self,
        job: Job,
        worktree: Option<&Worktree>,
        cancel: &CancellationToken,
    ) -> Result<Output, String> {
        let Job { tool, arguments, workspace, confinement, seen } = job;
        let tool = TOOLS.iter().find(|known| known.name == tool).ok_or_else(|| format!("Unknown tool `{tool}`."))?;
        let data_dir = self.data_dir.clone();
        let folder = off_thread(move || Folder::open(&workspace, data_dir.as_deref())).await?;
        // A workspace in a subfolder can be replaced by a link.
        if worktree.is_some_and(|worktree| !folder.root.starts_with(&worktree.folder)) {
            return Err("The workspace leads out of its worktree, so it is refused.".into());
        }
        let call = Call { folder, data_dir: self.data_dir.clone(), arguments, seen, cancel: cancel.clone() };
        call.proceed()?;
        match tool.work {
            Work::Files(work) => {
                let git = self.git.clone();
                off_thread(move || work(&call).inspect(|output| git.credit(&call.folder.root, &output.changes))).await
            }
            Work::Shell => shell::run(&call, self, confinement, worktree).await,
        }
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T, String> + Send + 'static) -> Result<T, String> {
    spawn_blocking(work).await.map_err(|error| format!("The tool failed: {error}"))?
}
