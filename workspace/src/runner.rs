//! Runs one call of a workspace tool.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use entity::SessionId;
use entity::agent::Worktree;
use protocol::ToolOutput;
use protocol::changes::{self, CallKey, ChangesReply, ChangesRequest};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::changes::{Changes, UndoConfig};
use crate::command::{CommandSettings, Confinement, Launcher, Lease, SandboxKind};
use crate::folder::Folder;
use crate::git::Git;
use crate::project::{self, ProjectFiles, ProjectRequest};
use crate::tools::{self, Call, ProgressSink, RunCommands, ToolEffect, off_thread};

/// One call of a workspace tool, already permitted.
#[derive(Clone, Debug)]
pub struct ToolJob {
    pub tool: String,
    /// JSON, as the model wrote it.
    pub arguments: String,
    pub workspace: PathBuf,
    pub confinement: Confinement,
    /// The [`ToolOutput::seen`] of the session's earlier calls, merged.
    pub seen: Arc<BTreeMap<String, String>>,
    /// Present if the workspace lies in a worktree of the session's own.
    pub worktree: Option<Box<Worktree>>,
    pub key: CallKey,
}

/// The workspace tools of one machine.
#[derive(Clone)]
pub struct ToolRunner {
    pub(crate) data_dir: Option<Arc<Path>>,
    launcher: Arc<Launcher>,
    pub(crate) changes: Arc<Changes>,
    pub git: Arc<Git>,
}

impl ToolRunner {
    /// `data_dir` is the server's data, which no sandboxed command may reach; an executor has none.
    /// Waits until no command of a dead server is alive.
    pub async fn open(config: impl Into<CommandSettings>, data_dir: Option<&Path>) -> io::Result<ToolRunner> {
        Self::open_under(None, config, UndoConfig::default(), data_dir).await
    }

    /// Under a lease, every command ends when that runs out, and no server waits for another's commands.
    pub async fn open_under(
        lease: Option<Lease>,
        config: impl Into<CommandSettings>,
        undo: UndoConfig,
        data_dir: Option<&Path>,
    ) -> io::Result<ToolRunner> {
        let (config, data_dir) = (config.into(), data_dir.map(Path::to_owned));
        spawn_blocking(move || {
            let data_dir =
                data_dir.map(|dir| fs::create_dir_all(&dir).and_then(|()| dir.canonicalize())).transpose()?;
            let launcher = Arc::new(Launcher::open(config, data_dir.clone(), lease)?);
            let data_dir = data_dir.map(Arc::from);
            let changes = Changes::open(undo, data_dir.clone())?;
            Ok(ToolRunner { git: Arc::new(Git::new(launcher.clone(), data_dir.clone())), data_dir, launcher, changes })
        })
        .await?
    }

    /// Whether this kernel enforces the sandbox, and if not, why.
    pub fn sandbox(&self) -> Result<(), String> {
        self.launcher.enforces_sandbox()
    }

    /// The first call tries the namespaces out, which takes a few milliseconds.
    pub fn sandbox_kind(&self) -> SandboxKind {
        self.launcher.sandbox_kind()
    }

    pub(crate) fn launcher(&self) -> &Launcher {
        &self.launcher
    }

    /// Every failure is an output with `is_error`. After `cancel` it returns promptly, and only once nothing of the
    /// call is still working. Dropping the future ends the call too.
    pub async fn run(&self, job: ToolJob, cancel: CancellationToken) -> ToolOutput {
        self.run_in(Arc::default(), job, None, cancel).await
    }

    /// The same for a call whose arguments name a task, with that task's worktree.
    pub async fn run_for_task(&self, job: ToolJob, worktree: Box<Worktree>, cancel: CancellationToken) -> ToolOutput {
        self.attempt(Arc::default(), job, None, Some(worktree), cancel).await.unwrap_or_else(failure)
    }

    /// The same for a call of a run. A background command gives its result to `progress`, and returns at its end.
    pub async fn run_in(
        &self,
        commands: Arc<RunCommands>,
        job: ToolJob,
        progress: Option<ProgressSink>,
        cancel: CancellationToken,
    ) -> ToolOutput {
        self.attempt(commands, job, progress, None, cancel).await.unwrap_or_else(failure)
    }

    /// Reads or takes back what a tree's calls have changed in a workspace. Once begun it is carried through, even if
    /// the future is dropped.
    pub async fn answer(
        &self,
        tree: SessionId,
        workspace: &Path,
        request: ChangesRequest,
    ) -> Result<ChangesReply, String> {
        let (changes, workspace, data_dir) = (self.changes.clone(), workspace.to_owned(), self.data_dir.clone());
        let root = move || Folder::open(&workspace, data_dir.as_deref()).map(|folder| folder.root);
        off_thread(move || changes.answer(tree, root(), request)).await
    }

    /// What a session in this workspace is told about its project and this machine.
    pub async fn read_project(
        &self,
        workspace: &Path,
        request: ProjectRequest,
        cancel: &CancellationToken,
    ) -> Result<ProjectFiles, String> {
        let sandbox = self.sandbox_kind().describe().into();
        project::read(workspace.into(), self.data_dir.clone(), request, sandbox, &self.git, cancel).await
    }

    async fn attempt(
        &self,
        commands: Arc<RunCommands>,
        job: ToolJob,
        progress: Option<ProgressSink>,
        task_worktree: Option<Box<Worktree>>,
        cancel: CancellationToken,
    ) -> Result<ToolOutput, String> {
        let cancel = cancel.child_token();
        let _on_drop = cancel.clone().drop_guard();
        let ToolJob { tool, arguments, workspace, confinement, seen, worktree, key } = job;
        if tool == changes::TOOL_NAME {
            let request = serde_json::from_str(&arguments).map_err(|error| format!("Invalid request: {error}"))?;
            let reply = serde_json::to_string(&self.answer(key.tree, &workspace, request).await?);
            return Ok(ToolOutput { text: reply.map_err(|error| error.to_string())?, ..ToolOutput::default() });
        }
        if tool == project::TOOL_NAME {
            let request = serde_json::from_str(&arguments).map_err(|error| format!("Invalid request: {error}"))?;
            let files = serde_json::to_string(&self.read_project(&workspace, request, &cancel).await?);
            return Ok(ToolOutput { text: files.map_err(|error| error.to_string())?, ..ToolOutput::default() });
        }
        let previewed = tool.strip_prefix(tools::PREVIEW_PREFIX);
        let is_preview = previewed.is_some();
        let tool = tools::find(previewed.unwrap_or(&tool)).ok_or_else(|| format!("Unknown tool `{tool}`."))?;
        let Self { data_dir, launcher, git, changes } = self.clone();
        let (hidden, noting) = (data_dir.clone(), git.clone());
        let (folder, recorder) = off_thread(move || {
            let folder = Folder::open(&workspace, hidden.as_deref())?;
            noting.note_alternates(&folder.root);
            let recorder = changes.recorder(&folder.root, &key);
            Ok((folder, Arc::new(recorder.map_err(|error| format!("Cannot open the workspace: {error}"))?)))
        })
        .await?;
        // A workspace in a subfolder can be replaced by a link.
        if worktree.as_ref().is_some_and(|worktree| !folder.root.starts_with(&worktree.folder)) {
            return Err("The workspace leads out of its worktree, so it is refused.".into());
        }
        let call = Call {
            folder,
            data_dir,
            arguments,
            seen,
            confinement,
            worktree,
            task_worktree,
            launcher,
            git,
            recorder: recorder.clone(),
            commands,
            progress,
            cancel,
        };
        call.proceed()?;
        if is_preview {
            let change = off_thread(move || tool.preview(&call)).await?;
            return Ok(ToolOutput { text: serde_json::json!(change).to_string(), ..ToolOutput::default() });
        }
        // A call that fails may have changed files too.
        let mut output = tool.run(call).await.unwrap_or_else(failure);
        if matches!(tool.effect(), ToolEffect::Reads) {
            return Ok(output);
        }
        off_thread(move || {
            recorder.finish(&mut output);
            Ok(output)
        })
        .await
    }
}

fn failure(text: String) -> ToolOutput {
    ToolOutput { text, is_error: true, ..ToolOutput::default() }
}
