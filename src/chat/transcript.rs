//! Stored messages as entries of the log.

use actors::wire::{Message, Role, SessionId};

use crate::terminal::{EntryKind, LogEntry, SUBAGENT_TOOLS, Tree};

/// A message that was stored while this client was not watching.
pub fn entry(tree: &Tree, session: SessionId, message: &Message) -> Option<LogEntry> {
    let text = |key: &str| message.metadata.get(key).and_then(|value| value.as_str()).unwrap_or_default();
    let speaker = if session == tree.id { String::new() } else { format!("{} says", tree.name(session)) };
    match message.role {
        Role::User => Some(LogEntry::new(EntryKind::UserMessage, "", &message.content)),
        Role::Assistant if message.content.trim().is_empty() => None,
        Role::Assistant => Some(LogEntry::new(EntryKind::ParentText, speaker, &message.content)),
        Role::Tool if text("status") != "error" && SUBAGENT_TOOLS.contains(&text("toolName")) => None,
        Role::Tool => Some(tree.step(session, text("summary"), text("status") == "error", &message.content)),
        Role::System if message.metadata.contains_key("runError") => {
            Some(LogEntry::new(EntryKind::Failure, "The run failed", &message.content))
        }
        Role::System if message.metadata.contains_key("warning") => {
            Some(LogEntry::new(EntryKind::Warning, "", &message.content))
        }
        Role::System => compaction(message),
    }
}

pub fn compaction(message: &Message) -> Option<LogEntry> {
    let entry = || LogEntry::new(EntryKind::Success, "The older history is summarized", "The transcript keeps it all.");
    message.metadata.contains_key("compaction").then(entry)
}
