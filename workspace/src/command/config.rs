//! How commands are started and confined. `ToolboxConfig` and `Confinement` are released, so neither can gain a field.

use std::path::PathBuf;

use protocol::Limits;

/// The settings of the workspace tools of one machine.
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

/// All the settings of one machine's commands.
#[derive(Clone, Debug)]
pub struct CommandSettings {
    pub toolbox: ToolboxConfig,
    /// Whether the sandbox uses namespaces where the kernel allows them.
    pub namespaces: bool,
    pub max_sandbox_bytes: u64,
    pub min_free_bytes: u64,
}

impl CommandSettings {
    pub fn new(toolbox: ToolboxConfig, namespaces: bool, limits: &Limits) -> Self {
        Self { toolbox, namespaces, max_sandbox_bytes: limits.max_sandbox_bytes, min_free_bytes: limits.min_free_bytes }
    }
}

impl From<ToolboxConfig> for CommandSettings {
    fn from(toolbox: ToolboxConfig) -> Self {
        Self::new(toolbox, true, &Limits::default())
    }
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
