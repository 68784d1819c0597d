//! The tools that work on a workspace's files, the same on a server and on an executor.

pub mod arguments;
mod call;
mod change;
mod edit_file;
mod glob;
mod glob_search;
mod grep_search;
mod ignore_rules;
mod nearest_passage;
mod read_file;
mod shell;
#[cfg(test)]
mod tests;
mod text_format;
mod tool;
mod walk;
mod write_file;

pub use self::call::Call;
pub use self::read_file::EMPTY_FILE;
pub(crate) use self::tool::off_thread;
pub use self::tool::{CommandRequest, Tool, ToolEffect, WorkspaceTool};
use self::tool::{FileTool, summary};

pub static TOOLS: &[&dyn WorkspaceTool] = &[
    &read_file::ReadFile,
    &write_file::WriteFile,
    &edit_file::EditFile,
    &glob_search::GlobSearch,
    &grep_search::GrepSearch,
    &shell::Shell,
];

/// Before a tool's name, it asks for the call's preview as JSON. An executor that does not know it runs nothing.
pub const PREVIEW_PREFIX: &str = "preview:";

/// The most text that a read or a search returns, notes aside.
const MAX_OUTPUT_BYTES: usize = 64 << 10;

pub fn find(name: &str) -> Option<&'static dyn WorkspaceTool> {
    TOOLS.iter().copied().find(|tool| tool.name() == name)
}
