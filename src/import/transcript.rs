//! Puts one session's messages in their places, and pairs tool results with their calls.

use std::collections::{HashSet, VecDeque};

use anyhow::Result;
use chrono::{DateTime, Utc};
use entity::file_change::References;
use entity::message::{self, ToolCall};
use entity::metadata::{CallStatus, Metadata};
use entity::{ChangeId, Role, SessionId, TaskId};
use serde_json::{Value, json};
use store::ImportWriter;

use super::content::{OLD_TOOLS, has_links};
use super::numbering::Numbering;
use super::survey::Outline;

pub const UNFINISHED: &str = "This run was unfinished when it was imported from Mao, so it was closed as failed.";
const NO_RESULT: &str = "Tool outcome unknown: the call had no result when it was imported from Mao.";
/// How many calls of earlier replies a late result can still find.
const REMEMBERED_CALLS: usize = 16;

/// A file change, and the path by which its call is found.
pub type Change = (ChangeId, String);

/// A message, and about its size.
type SizedMessage = (message::Model, usize);

pub struct Transcript {
    /// The outcomes that the session has been given.
    pub told: HashSet<TaskId>,
    /// The ids of its calls of the old tools, which returned their outcomes themselves.
    pub old_calls: HashSet<String>,
    session: SessionId,
    last_time: DateTime<Utc>,
    next_position: i64,
    round: Option<Round>,
    earlier_calls: VecDeque<ToolCall>,
    ready: Vec<SizedMessage>,
}

/// A reply whose results are still to come.
struct Round {
    reply: SizedMessage,
    open: Vec<ToolCall>,
    /// Mao lists changes under the reply. Here each goes to its call's result, and the reply keeps the rest.
    changes: Vec<Change>,
    /// Mao writes a report as soon as it comes. Between a call and its result it would hide that from a model.
    reports: Vec<SizedMessage>,
}

impl Transcript {
    pub fn new(of: &Outline, numbering: &Numbering) -> Self {
        Self {
            told: HashSet::new(),
            old_calls: HashSet::new(),
            session: numbering.session(of.id),
            last_time: of.session.created_at,
            next_position: 0,
            round: None,
            earlier_calls: VecDeque::new(),
            ready: Vec::new(),
        }
    }

    pub fn push(&mut self, (mut row, bytes): SizedMessage, mut changes: Vec<Change>, numbering: &Numbering) {
        self.last_time = row.created_at;
        if row.role == Role::Tool {
            let call = self.answer(row.tool_call_id.as_deref().unwrap_or_default());
            // Without its call, only the key that no other tool has shows what a result is.
            if call.as_ref().map_or_else(|| row.content.contains("\"child_session_id\""), |call| has_links(&call.name))
            {
                row.content = numbering.relink(&row.content);
            }
            changes.extend(self.describe_result(&mut row, call));
        }
        let reported = reported_task(&row);
        self.told.extend(reported);

        if let Some(calls) = &row.tool_calls {
            let open = calls.0.clone();
            let old = open.iter().filter(|call| OLD_TOOLS.contains(&call.name.as_str()));
            self.old_calls.extend(old.map(|call| call.id.clone()));
            self.end_round();
            row.position = Some(self.take_position());
            self.round = Some(Round { reply: (row, bytes), open, changes, reports: Vec::new() });
            return;
        }
        row.file_changes = references(changes);
        match &mut self.round {
            Some(round) if reported.is_some() && !round.open.is_empty() => round.reports.push((row, bytes)),
            _ if row.role == Role::Tool => self.place((row, bytes)),
            _ => {
                self.end_round();
                self.place((row, bytes));
            }
        }
    }

    /// Whether the transcript ends in this call of an old tool, without its result.
    pub fn awaits(&self, call_id: &str) -> bool {
        let mut open = self.round.iter().flat_map(|round| &round.open);
        open.any(|call| call.id == call_id && OLD_TOOLS.contains(&call.name.as_str()))
    }

    /// Gives an open call the result that Mao never stored.
    pub fn supply_result(&mut self, call_id: &str, result: &Value, writer: &mut ImportWriter) {
        let mut row = self.new_message(Role::Tool, result.to_string(), writer);
        let call = self.answer(call_id);
        row.tool_call_id = Some(call_id.into());
        self.describe_result(&mut row, call);
        let bytes = row.content.len();
        self.place((row, bytes));
    }

    /// Leaves nothing for a runtime to take up: the last calls get results, and an unfinished run its failure.
    pub async fn close(mut self, is_unfinished: bool, writer: &mut ImportWriter) -> Result<()> {
        while let Some(id) = self.round.as_ref().and_then(|round| Some(round.open.first()?.id.clone())) {
            self.supply_result(&id, &json!({"success": false, "error": NO_RESULT}), writer);
        }
        self.end_round();
        if is_unfinished {
            let notice = self.new_message(Role::System, UNFINISHED.into(), writer);
            self.place((
                message::Model { metadata: Some(Metadata { run_error: true, ..Metadata::default() }), ..notice },
                0,
            ));
        }
        self.store(writer).await
    }

    pub async fn store(&mut self, writer: &mut ImportWriter) -> Result<()> {
        for (row, bytes) in self.ready.drain(..) {
            writer.add_message(row, bytes).await?;
        }
        Ok(())
    }

    /// Ids repeat, so a result goes to the nearest earlier call that has none.
    fn answer(&mut self, id: &str) -> Option<ToolCall> {
        if let Some(Round { open, .. }) = &mut self.round
            && let Some(index) = open.iter().position(|call| call.id == id)
        {
            return Some(open.remove(index));
        }
        self.earlier_calls.remove(self.earlier_calls.iter().rposition(|call| call.id == id)?)
    }

    /// Adds the metadata that a result has here, and returns the change that its call made.
    fn describe_result(&mut self, row: &mut message::Model, call: Option<ToolCall>) -> Option<Change> {
        let result: Value = serde_json::from_str(&row.content).unwrap_or_default();
        let failed = match result["success"].as_bool() {
            Some(success) => !success,
            None => result["error"].is_string() || row.content.starts_with("Tool execution failed"),
        };
        let metadata = row.metadata.get_or_insert_default();
        metadata.tool_name = Some(call.as_ref().map_or("unknown", |call| &call.name).into());
        metadata.status = Some(if failed { CallStatus::Error } else { CallStatus::Success });
        let Some(call) = call else {
            metadata.summary = Some("Result of a call that was not kept".into());
            return None;
        };
        metadata.summary = Some(actors::import_support::result_summary(&call, &row.content));

        if call.name == "wait_subagents" {
            let outcomes = result["results"].as_array().into_iter().flatten();
            self.told.extend(outcomes.filter_map(|outcome| outcome["task_id"].as_i64()).map(TaskId));
        }
        let wrote = !failed && matches!(call.name.as_str(), "write_file" | "edit_file");
        let changes = &mut self.round.as_mut().filter(|_| wrote)?.changes;
        let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
        let written = std::path::Path::new(arguments["path"].as_str()?);
        Some(changes.remove(changes.iter().position(|(_, path)| written.ends_with(path))?))
    }

    fn end_round(&mut self) {
        let Some(Round { mut reply, open, changes, reports }) = self.round.take() else { return };
        reply.0.file_changes = references(changes);
        self.ready.push(reply);
        for report in reports {
            self.place(report);
        }
        self.earlier_calls.extend(open);
        self.earlier_calls.drain(..self.earlier_calls.len().saturating_sub(REMEMBERED_CALLS));
    }

    fn new_message(&self, role: Role, content: String, writer: &mut ImportWriter) -> message::Model {
        message::Model::new(writer.message_id(), self.session, role, content, self.last_time)
    }

    fn place(&mut self, (row, bytes): SizedMessage) {
        let position = Some(self.take_position());
        self.ready.push((message::Model { position, ..row }, bytes));
    }

    fn take_position(&mut self) -> i64 {
        self.next_position += 1;
        self.next_position - 1
    }
}

/// The execution whose report this message is.
pub fn reported_task(row: &message::Model) -> Option<TaskId> {
    let outcome = row.metadata.as_ref().filter(|_| row.role == Role::System)?.subagent_outcomes.first()?;
    Some(TaskId(outcome.task_id.as_i64().unwrap_or(0)))
}

fn references(changes: Vec<Change>) -> Option<References> {
    (!changes.is_empty()).then(|| References(changes.into_iter().map(|(id, _)| id).collect()))
}
