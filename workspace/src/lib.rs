//! Where an agent works: the tools, commands and their sandbox, Git and MCP servers, the same on a server and on an executor.

mod changes;
mod command;
mod folder;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod git;
pub mod images;
pub mod mcp;
pub mod patch;
pub mod project;
mod runner;
pub mod tools;
mod worktrees;

pub use changes::UndoConfig;
pub use command::{
    CommandSettings, Confinement, Lease, SandboxKind, ToolboxConfig, Variables, is_inherited, run_if_reaper,
    simple_words,
};
pub use folder::{Folder, expand_home};
pub use runner::{ToolJob, ToolRunner};
pub use tools::{ProgressSink, RunCommands};
