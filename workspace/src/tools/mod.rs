//! The tools that work on a workspace's files, the same on a server and on an executor.

mod apply_changes;
pub mod arguments;
mod call;
mod change;
mod check_process;
mod children;
pub(crate) mod edit_file;
pub(crate) mod glob;
mod glob_search;
mod grep_search;
mod hints;
mod ignore_rules;
mod nearest_passage;
mod process;
mod read_file;
mod run_commands;
mod shell;
mod stop_process;
#[cfg(test)]
mod tests;
pub(crate) mod text_format;
mod threads;
mod tool;
mod walk;
mod write_file;

pub use self::call::Call;
pub use self::process::ProgressSink;
pub use self::read_file::EMPTY_FILE;
pub use self::run_commands::RunCommands;
pub(crate) use self::tool::off_thread;
pub use self::tool::{CommandRequest, Tool, ToolEffect, WorkspaceTool};
use self::tool::{FileTool, summary};

/// A client can call it too.
pub static APPLY_CHANGES: &dyn WorkspaceTool = &apply_changes::ApplyChanges;

pub static TOOLS: &[&dyn WorkspaceTool] = &[
    &read_file::ReadFile,
    &write_file::WriteFile,
    &edit_file::EditFile,
    &glob_search::GlobSearch,
    &grep_search::GrepSearch,
    &shell::Shell,
    &check_process::CheckProcess,
    &stop_process::StopProcess,
    &apply_changes::ApplyChanges,
];

/// Before a tool's name, it asks for the call's preview as JSON. An executor that does not know it runs nothing.
pub const PREVIEW_PREFIX: &str = "preview:";

/// Whoever can run commands has these too.
pub static PROCESS_TOOLS: &[&dyn WorkspaceTool] = &[&check_process::CheckProcess, &stop_process::StopProcess];

/// The most text that a read or a search returns, notes aside.
const MAX_OUTPUT_BYTES: usize = 64 << 10;

pub fn find(name: &str) -> Option<&'static dyn WorkspaceTool> {
    TOOLS.iter().copied().find(|tool| tool.name() == name)
}
