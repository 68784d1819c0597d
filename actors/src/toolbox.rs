//! The workspace tools by themselves, for a program that acts as an executor.
//!
//! These types are released and cannot gain a field, so the runtime itself uses those of `workspace`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use protocol::ToolOutput;
use protocol::wire::FileChange;
use tokio_util::sync::CancellationToken;
use workspace::{Confinement, ToolJob, ToolRunner, ToolboxConfig};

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
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # actors::run_if_reaper();
/// # let folder = tempfile::tempdir()?;
/// # actix::System::new().block_on(async {
/// use actors::{Confinement, Job, Toolbox, ToolboxConfig};
///
/// std::fs::write(folder.path().join("notes.txt"), "Buy milk.")?;
/// let job = Job {
///     tool: "read_file".into(),
///     arguments: r#"{"path": "notes.txt"}"#.into(),
///     workspace: folder.path().into(),
///     confinement: Confinement::Sandboxed { network: false, read_only: true },
///     seen: Default::default(),
/// };
/// let output = Toolbox::open(ToolboxConfig::default(), None).await?.run(job, Default::default()).await;
/// assert!(output.text.contains("Buy milk."));
/// # Ok(())
/// # })
/// # }
/// ```
#[derive(Clone)]
pub struct Toolbox(ToolRunner);

impl Toolbox {
    /// `data_dir` is the server's data, which no sandboxed command may reach; an executor has none.
    /// Waits until no command of a dead server is alive.
    pub async fn open(config: ToolboxConfig, data_dir: Option<&Path>) -> io::Result<Toolbox> {
        ToolRunner::open(config, data_dir).await.map(Self)
    }

    /// Whether this kernel enforces the sandbox, and if not, why.
    pub fn sandbox(&self) -> Result<(), String> {
        self.0.sandbox()
    }

    /// Every failure is an output with `is_error`. After `cancel` it returns promptly, and only once nothing of the
    /// call is still working. Dropping the future ends the call too.
    pub async fn run(&self, job: Job, cancel: CancellationToken) -> Output {
        let Job { tool, arguments, workspace, confinement, seen } = job;
        let job = ToolJob { tool, arguments, workspace, confinement, seen, worktree: None, key: Default::default() };
        let ToolOutput { text, is_error, changes, seen, .. } = self.0.run(job, cancel).await;
        Output { text, is_error, changes, seen }
    }
}
