//! What the commands of one run share: its sandbox, and the processes that it has started in the background.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::process::Process;
use crate::command::{Launcher, SandboxSpec, SupervisorHandle, Variables};

const MAX_RUNNING: usize = 16;
/// Past it, the oldest that have ended are forgotten.
const MAX_REMEMBERED: usize = 64;

/// No id is used twice, so one from an earlier run finds nothing.
static NEXT_PROCESS_ID: AtomicU64 = AtomicU64::new(1);

/// The sandbox goes when this is dropped and its last command has ended.
#[derive(Default)]
pub struct RunCommands {
    pub(super) variables: Variables,
    sandbox: tokio::sync::Mutex<Option<Sandbox>>,
    background: Mutex<BTreeMap<u64, Arc<Process>>>,
}

struct Sandbox {
    spec: SandboxSpec,
    /// Its rules hold for these folders, and not for new ones of the same name, as `git gc` causes.
    inodes: Vec<Option<u64>>,
    supervisor: Arc<SupervisorHandle>,
}

impl RunCommands {
    pub fn new(variables: Variables) -> Self {
        Self { variables, ..Self::default() }
    }

    /// Made at the first command, and again only if it no longer fits.
    pub(super) async fn sandbox(&self, launcher: &Launcher, spec: SandboxSpec) -> io::Result<Arc<SupervisorHandle>> {
        let folders = spec.extra_paths.write.iter().chain([&spec.workspace]);
        let inodes: Vec<_> = folders.map(|folder| Some(folder.metadata().ok()?.ino())).collect();
        let mut current = self.sandbox.lock().await;
        if let Some(sandbox) = &*current
            && (&sandbox.spec, &sandbox.inodes) == (&spec, &inodes)
            && !sandbox.supervisor.has_ended()
        {
            return Ok(sandbox.supervisor.clone());
        }
        let supervisor = Arc::new(launcher.start_sandboxed(spec.clone()).await?);
        *current = Some(Sandbox { spec, inodes, supervisor: supervisor.clone() });
        Ok(supervisor)
    }

    pub(super) fn add_background(&self, process: Arc<Process>) -> Result<u64, String> {
        let mut background = self.background.lock();
        if background.values().filter(|process| process.is_running()).count() >= MAX_RUNNING {
            return Err(format!(
                "The command did not run: {MAX_RUNNING} are running in the background, which is the limit. \
                 End one with stop_process."
            ));
        }
        if background.len() >= MAX_REMEMBERED {
            background.extract_if(.., |_, process| !process.is_running()).next();
        }
        let id = NEXT_PROCESS_ID.fetch_add(1, Ordering::Relaxed);
        background.insert(id, process);
        Ok(id)
    }

    pub(super) fn background(&self, id: u64) -> Result<Arc<Process>, String> {
        let background = self.background.lock();
        background.get(&id).cloned().ok_or_else(|| {
            let running = background.iter().filter(|(_, process)| process.is_running());
            let running: Vec<_> = running.map(|(id, _)| id.to_string()).collect();
            format!(
                "There is no process {id}. Background commands end with the run that started them, and when the \
                 server restarts. Running now: {}.",
                if running.is_empty() { "none".into() } else { running.join(", ") }
            )
        })
    }
}
