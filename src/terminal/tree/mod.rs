//! What the parent and its children are doing, worked out from their events.

mod agent;

use std::collections::BTreeMap;

use actors::wire::{
    CallStatus, EndReason, Event, Execution, Message, Phase, Role, SessionId, Snapshot, Status, TaskId,
};
use chrono::{DateTime, Utc};
use serde_json::Value;

use super::log_entry::{EntryKind, LogEntry};
use crate::text;
pub use agent::{Activity, Child, Tokens};

/// How much of a child's streamed text is kept. Only its last line is shown.
const RECENT_BYTES: usize = 1024;
const PATCH_LINES: usize = 16;
/// Their effects are logged, so the calls themselves need not be.
pub const SUBAGENT_TOOLS: [&str; 5] =
    ["spawn_subagent", "subagent_followup", "check_subagent", "cancel_subagent", "wait_subagents"];

pub struct Tree {
    pub id: SessionId,
    pub parent: Activity,
    pub children: BTreeMap<SessionId, Child>,
    /// The parent's stored reply that may be its answer. It is logged only once the run is seen to go on.
    pub held_reply: String,
    /// The child whose steps and replies the log shows.
    pub watched: Option<SessionId>,
    /// It outlasts its runs, and its children have short numbers to type.
    is_conversation: bool,
    parent_runs: bool,
    /// The latest task at the time when the tree was last at rest.
    last_earlier_task: Option<TaskId>,
}

impl Tree {
    pub fn new(id: SessionId) -> Self {
        Self {
            id,
            parent: Activity::default(),
            children: BTreeMap::new(),
            held_reply: String::new(),
            watched: None,
            is_conversation: false,
            parent_runs: false,
            last_earlier_task: None,
        }
    }

    pub fn conversation(id: SessionId) -> Self {
        Self { is_conversation: true, ..Self::new(id) }
    }

    pub fn is_parent_at_rest(&self) -> bool {
        self.is_conversation && !self.parent_runs
    }

    pub fn is_busy(&self) -> bool {
        let is_being_corrected =
            |child: &Child| child.latest().is_some_and(|task| task.end_reason == Some(EndReason::Corrected));
        !self.is_parent_at_rest() || self.has_running_child() || self.children.values().any(is_being_corrected)
    }

    /// Leaves the children that have finished out of the live view, until they run again.
    pub fn end_turn(&mut self) {
        self.last_earlier_task = self.children.values().filter_map(|child| Some(child.latest()?.id)).max();
    }

    pub fn recent_children(&self) -> impl Iterator<Item = (&SessionId, &Child)> {
        let is_recent =
            |child: &Child| child.is_running() || child.latest().map(|task| task.id) > self.last_earlier_task;
        self.children.iter().filter(move |(_, child)| is_recent(child))
    }

    /// The parent's, unless a child is watched.
    pub fn watched_activity(&self) -> &Activity {
        self.watched.and_then(|id| self.children.get(&id)).map_or(&self.parent, |child| &child.activity)
    }

    /// The latest task of the child with this short number or, after a `#`, with this session id.
    pub fn task_of(&self, word: &str) -> Option<&Execution> {
        let child = match word.strip_prefix('#') {
            Some(id) => self.children.get(&SessionId(id.parse().ok()?)),
            None => self.children.values().nth(word.trim_matches(['[', ']']).parse::<usize>().ok()?.checked_sub(1)?),
        };
        child?.latest()
    }

    /// In a single run a child is named by its session id, which is how the parent's model knows it too.
    pub fn name(&self, session: SessionId) -> String {
        if session == self.id {
            return "parent".into();
        }
        let agent_type = self.children.get(&session).and_then(|child| child.latest()?.agent_type.as_deref());
        let agent_type = text::one_line(agent_type.unwrap_or("subagent"));
        match self.is_conversation {
            true => format!("[{}] {agent_type}", self.children.range(..=session).count()),
            false => format!("{agent_type} #{session}"),
        }
    }

    /// Takes in one event, and returns what the log should say of it.
    pub fn apply(&mut self, session: SessionId, event: &Event) -> Vec<LogEntry> {
        self.track(session, event);
        let entry =
            |kind, what: &str, detail: &str| LogEntry::new(kind, format!("{} {what}", self.name(session)), detail);
        let entry = match event {
            Event::MessageSaved { message } if message.metadata.contains_key("warning") => {
                Some(LogEntry::new(EntryKind::Warning, "", &message.content))
            }
            Event::MessageSaved { message } if session == self.id => return self.parent_saved(message),
            Event::MessageSaved { message } if Some(session) == self.watched && message.role == Role::Assistant => {
                (!message.content.trim().is_empty()).then(|| entry(EntryKind::ParentText, "says", &message.content))
            }
            Event::ContentDelta { .. } if session == self.id => return self.release_reply().into_iter().collect(),
            Event::SubagentExecutionUpdated { execution } => self.record(execution),
            Event::ToolCallResult { tool_name, status, summary, result, .. } => match status {
                CallStatus::Success if SUBAGENT_TOOLS.contains(&tool_name.as_str()) => None,
                _ if session == self.id || Some(session) == self.watched => {
                    Some(self.step(session, summary, *status == CallStatus::Error, result))
                }
                _ => Some(entry(EntryKind::Detail, "", summary)),
            },
            Event::FileChange { path, lines_added, lines_deleted, patch_content, .. } => {
                let change = entry(EntryKind::Step, "changed", &format!("{path} +{lines_added} −{lines_deleted}"));
                Some(change.with_patch(patch_content, PATCH_LINES))
            }
            Event::LlmRetry(retry) => {
                Some(entry(EntryKind::Warning, &format!("retries in {:.1}s", retry.delay_seconds), &retry.reason))
            }
            Event::CompactionStart {} => Some(entry(
                EntryKind::Warning,
                "is summarizing its history",
                if self.is_conversation { "" } else { "The context is full." },
            )),
            Event::CompactionEnd { error: Some(error), .. } if self.is_conversation => {
                Some(entry(EntryKind::Failure, "could not summarize its history", error))
            }
            Event::Error { message } => Some(LogEntry::new(EntryKind::Warning, "", message)),
            _ => None,
        };
        entry.map_or_else(Vec::new, |entry| self.release_reply().into_iter().chain([entry]).collect())
    }

    /// A finished call, with the end of what a command printed or of why the call failed.
    pub fn step(&self, session: SessionId, summary: &str, is_error: bool, result: &str) -> LogEntry {
        let parsed: Value = serde_json::from_str(result).unwrap_or_default();
        let exit_code = parsed["exit_code"].as_i64().filter(|code| *code != 0);
        let kind = if is_error || exit_code.is_some() { EntryKind::FailedStep } else { EntryKind::Step };
        let printed = parsed["output"].as_str().unwrap_or_default();
        let cause = match (parsed["error"].as_str(), exit_code) {
            (Some(error), _) => error.into(),
            (None, Some(code)) => format!("Exit code {code}"),
            (None, None) if is_error => result.into(),
            (None, None) => String::new(),
        };
        LogEntry::new(kind, self.name(session), summary).with_output(&format!("{printed}\n{cause}"))
    }

    fn track(&mut self, session: SessionId, event: &Event) {
        let activity = match self.children.get_mut(&session) {
            Some(child) => &mut child.activity,
            None if session == self.id => &mut self.parent,
            None => return,
        };
        activity.track(event);
        if session == self.id
            && let Event::SessionStatus { phase, .. } | Event::SessionSnapshot(Snapshot { phase, .. }) = event
        {
            self.parent_runs = matches!(phase, Phase::Running | Phase::WaitingApproval);
        }
        if session != self.id && Some(session) != self.watched && activity.text.len() > 2 * RECENT_BYTES {
            activity.text = text::tail(&activity.text, RECENT_BYTES).into();
        }
    }

    fn parent_saved(&mut self, message: &Message) -> Vec<LogEntry> {
        let mut entries = Vec::from_iter(self.release_reply());
        if message.role == Role::Assistant {
            self.held_reply = message.content.clone();
            if !message.tool_calls.is_empty() || self.has_running_child() && !self.is_conversation {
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

    /// Takes in the stored records, oldest first. Returns what a client that watched has logged of them, and when.
    pub fn replay(&mut self, executions: &[Execution]) -> Vec<(DateTime<Utc>, LogEntry)> {
        let mut log = Vec::new();
        for execution in executions {
            let begun =
                Execution { status: Status::Running, end_reason: None, completed_at: None, ..execution.clone() };
            log.extend(self.record(&begun).map(|entry| (execution.started_at, entry)));
            let ended_at = execution.completed_at.unwrap_or(execution.started_at);
            log.extend(self.record(execution).map(|entry| (ended_at, entry)));
        }
        log.sort_by_key(|(time, _)| *time);
        log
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
