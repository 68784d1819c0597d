//! What the parent and its children are doing, worked out from their events.

mod agent;

use std::collections::BTreeMap;

use actors::wire::{CallStatus, EndReason, Event, Execution, Message, Role, SessionId, Status};

use super::log_entry::{EntryKind, LogEntry};
use crate::text;
pub use agent::{Activity, Child, Tokens};

/// How much of a child's streamed text is kept. Only its last line is shown.
const RECENT_BYTES: usize = 1024;
/// Their effects are logged, so the calls themselves need not be.
const SUBAGENT_TOOLS: [&str; 5] =
    ["spawn_subagent", "subagent_followup", "check_subagent", "cancel_subagent", "wait_subagents"];

pub struct Tree {
    pub id: SessionId,
    pub parent: Activity,
    pub children: BTreeMap<SessionId, Child>,
    /// The parent's stored reply that may be its answer. It is logged only once the run is seen to go on.
    pub held_reply: String,
}

impl Tree {
    pub fn new(id: SessionId) -> Self {
        Self { id, parent: Activity::default(), children: BTreeMap::new(), held_reply: String::new() }
    }

    /// A child is named by its type and its session id, which is how the parent's model knows it too.
    pub fn name(&self, session: SessionId) -> String {
        if session == self.id {
            return "parent".into();
        }
        let agent_type = self.children.get(&session).and_then(|child| child.latest()?.agent_type.as_deref());
        format!("{} #{session}", text::one_line(agent_type.unwrap_or("subagent")))
    }

    /// Takes in one event, and returns what the log should say of it.
    pub fn apply(&mut self, session: SessionId, event: &Event) -> Vec<LogEntry> {
        self.track(session, event);
        let entry =
            |kind, what: &str, detail: &str| LogEntry::new(kind, format!("{} {what}", self.name(session)), detail);
        let entry = match event {
            Event::MessageSaved { message } if session == self.id => return self.parent_saved(message),
            Event::ContentDelta { .. } if session == self.id => return self.release_reply().into_iter().collect(),
            Event::SubagentExecutionUpdated { execution } => self.record(execution),
            Event::ToolCallResult { tool_name, status, summary, .. } => match status {
                CallStatus::Success if SUBAGENT_TOOLS.contains(&tool_name.as_str()) => None,
                _ if session == self.id => Some(entry(EntryKind::Step, "", summary)),
                _ => Some(entry(EntryKind::Detail, "", summary)),
            },
            Event::FileChange { path, lines_added, lines_deleted, .. } => {
                Some(entry(EntryKind::Step, "changed", &format!("{path} +{lines_added} −{lines_deleted}")))
            }
            Event::LlmRetry(retry) => {
                Some(entry(EntryKind::Warning, &format!("retries in {:.1}s", retry.delay_seconds), &retry.reason))
            }
            Event::CompactionStart {} => {
                Some(entry(EntryKind::Warning, "is summarizing its history", "The context is full."))
            }
            Event::Error { message } => Some(LogEntry::new(EntryKind::Warning, "", message)),
            _ => None,
        };
        entry.map_or_else(Vec::new, |entry| self.release_reply().into_iter().chain([entry]).collect())
    }

    fn track(&mut self, session: SessionId, event: &Event) {
        let activity = match self.children.get_mut(&session) {
            Some(child) => &mut child.activity,
            None if session == self.id => &mut self.parent,
            None => return,
        };
        activity.track(event);
        if session != self.id && activity.text.len() > 2 * RECENT_BYTES {
            activity.text = text::tail(&activity.text, RECENT_BYTES).into();
        }
    }

    fn parent_saved(&mut self, message: &Message) -> Vec<LogEntry> {
        let mut entries = Vec::from_iter(self.release_reply());
        if message.role == Role::Assistant {
            self.held_reply = message.content.clone();
            if !message.tool_calls.is_empty() || self.has_running_child() {
                entries.extend(self.release_reply());
            }
        }
        entries
    }

    pub fn has_running_child(&self) -> bool {
        self.children.values().any(Child::is_running)
    }

    pub fn release_reply(&mut self) -> Option<LogEntry> {
        let reply = std::mem::take(&mut self.held_reply);
        (!reply.trim().is_empty()).then(|| LogEntry::new(EntryKind::ParentText, "", &reply))
    }

    /// Takes in an execution's record. One that is already known, or older than what is known, says nothing.
    pub fn record(&mut self, execution: &Execution) -> Option<LogEntry> {
        let child = self.children.entry(execution.child_session_id).or_default();
        let known = child.executions.get(&execution.id).map(|known| known.status);
        if known.is_some_and(|known| known != Status::Running || execution.status == Status::Running) {
            return None;
        }
        let corrects = child.latest().map(|previous| previous.end_reason == Some(EndReason::Corrected));
        child.executions.insert(execution.id, execution.clone());
        child.activity.tokens = Tokens::default();

        let took = text::elapsed(child.elapsed(execution.completed_at.unwrap_or(execution.started_at)));
        let cost = format!("{took}, {} tokens", child.tokens().label());
        let task = execution.task_description.as_str();
        let (kind, what, detail) = match (execution.status, corrects) {
            (Status::Running, None) => (EntryKind::Started, "started", task),
            (Status::Running, Some(false)) => (EntryKind::Started, "followed up", task),
            (Status::Running, Some(true)) => (EntryKind::Corrected, "corrected", task),
            (Status::Completed, _) => (EntryKind::Success, "completed", cost.as_str()),
            (Status::Failed, _) => (EntryKind::Failure, "failed", execution.error.as_deref().unwrap_or_default()),
            (Status::Cancelled, _) if execution.end_reason == Some(EndReason::Corrected) => return None,
            (Status::Cancelled, _) => (EntryKind::Stopped, "stopped", cost.as_str()),
        };
        Some(LogEntry::new(kind, format!("{} {what}", self.name(execution.child_session_id)), detail))
    }

    pub fn tokens(&self) -> i64 {
        self.children.values().map(|child| child.tokens().counted).fold(self.parent.tokens.counted, i64::saturating_add)
    }

    pub fn summary(&self) -> String {
        let count = |count: usize, noun: &str| match count {
            0 => String::new(),
            1 => format!("1 {noun}, "),
            _ => format!("{count} {noun}s, "),
        };
        let children = count(self.children.len(), "subagent");
        let corrections = count(self.children.values().map(Child::corrections).sum(), "correction");
        format!("{children}{corrections}{} tokens in all", text::tokens(self.tokens()))
    }
}

#[cfg(test)]
pub mod tests;
