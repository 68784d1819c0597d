//! Shows a tree's events to a person, and reads what they type: on a live terminal, or as plain lines.

mod chat_input;
mod completion;
mod console;
mod editor;
mod history;
mod live;
mod log;
mod log_entry;
mod markdown;
mod prompts;
mod row;
mod screen;
mod tree;
mod view;

pub use chat_input::ChatInput;
pub use completion::{Completer, SlashCommand};
pub use console::{Console, Input};
pub use history::History;
pub use live::is_available;
pub use log_entry::{EntryKind, LogEntry};
pub use prompts::{AnswerProgress, Prompts};
pub use tree::{SUBAGENT_TOOLS, Tree};
