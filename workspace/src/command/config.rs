//! How commands are started and confined. Both types are released, so neither can gain a field.

use std::path::PathBuf;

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
