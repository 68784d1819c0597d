//! Turns stored rows into what clients see, so that a column can change without breaking one.

use chrono::{DateTime, Utc};
use entity::{execution, file_change, message, session};
use serde_json::{Map, Value, json};

use super::*;

/// The patches of one message share this much, so that a report of many changes still fits a frame.
const PATCH_BYTES_PER_MESSAGE: usize = 2 << 20;

#[doc(hidden)]
impl Usage {
    pub fn of(usage: entity::Usage) -> Self {
        let entity::Usage { prompt_tokens, completion_tokens, cached_tokens, cost_nanos, .. } = usage;
        Self { prompt_tokens, completion_tokens, total_tokens: usage.total(), cached_tokens, cost: cost(cost_nanos) }
    }
}

fn cost(nanos: i64) -> Option<f64> {
    (nanos > 0).then(|| nanos as f64 / 1e9)
}

#[doc(hidden)]
impl Session {
    pub fn of(row: &session::Model) -> Self {
        Self {
            id: row.id,
            title: row.title.clone(),
            session_type: row.session_type,
            parent_session_id: row.parent_session_id,
            phase: row.phase,
            running: row.run.is_some(),
            execution_mode: row.execution_mode,
            permission_level: row.permission_level,
            workspace: row.workspace.clone(),
            model_name: row.model.clone(),
            usage: Usage::of(row.usage),
            tree_usage: None,
            token_budget: row.token_budget,
            created_at: row.created_at,
            updated_at: row.updated_at,
        }
    }
}

#[doc(hidden)]
impl NewSession {
    /// As it was asked for, with nothing checked.
    pub fn into_row(self, id: SessionId, user_id: UserId, now: DateTime<Utc>) -> session::Model {
        session::Model {
            id,
            user_id,
            session_type: SessionType::Normal,
            parent_session_id: None,
            title: self.title.unwrap_or_default(),
            execution_mode: self.execution_mode.unwrap_or_default(),
            permission_level: self.permission_level.unwrap_or_default(),
            workspace: self.workspace.unwrap_or_default(),
            model: self.model_name.unwrap_or_default(),
            token_budget: self.token_budget,
            executor: None,
            grants: Default::default(),
            phase: Phase::Idle,
            run: None,
            attempts: 0,
            usage: Default::default(),
            created_at: now,
            updated_at: now,
        }
    }
}

#[doc(hidden)]
impl Message {
    /// `summarize` says in one line what a call asks for.
    pub fn of<'a>(
        row: &message::Model,
        changes: impl IntoIterator<Item = &'a file_change::Model>,
        summarize: fn(&message::ToolCall) -> String,
    ) -> Self {
        let mut metadata = match json!(row.metadata) {
            Value::Object(metadata) => metadata,
            _ => Map::new(),
        };
        if row.position.is_none() {
            metadata.insert("queued".into(), true.into());
        }
        let mut patch_bytes = 0;
        let change = |change: &file_change::Model| {
            patch_bytes += change.patch.len();
            FileChange {
                path: change.path.clone(),
                r#type: change.change_type,
                lines_added: change.lines_added,
                lines_deleted: change.lines_deleted,
                patch_content: if patch_bytes <= PATCH_BYTES_PER_MESSAGE {
                    change.patch.clone()
                } else {
                    String::new()
                },
            }
        };
        Self {
            id: row.id,
            role: row.role,
            content: row.content.clone(),
            thinking_content: row.thinking.clone(),
            tool_calls: row
                .tool_calls
                .iter()
                .flat_map(|calls| &calls.0)
                .map(|call| ToolCall::of(call, summarize(call)))
                .collect(),
            tool_call_id: row.tool_call_id.clone(),
            metadata,
            file_changes: changes.into_iter().map(change).collect(),
            created_at: row.created_at,
        }
    }
}

#[doc(hidden)]
impl FileChange {
    pub fn into_row(self, id: entity::ChangeId, session_id: SessionId) -> file_change::Model {
        let Self { path, r#type: change_type, lines_added, lines_deleted, patch_content: patch } = self;
        // The counts can come from an executor, and the database adds them up.
        let [lines_added, lines_deleted] = [lines_added, lines_deleted].map(|lines| lines.clamp(0, i32::MAX.into()));
        file_change::Model { id, session_id, path, change_type, lines_added, lines_deleted, patch }
    }
}

#[doc(hidden)]
impl Event {
    pub fn file_change(row: &file_change::Model, call_id: &str) -> Self {
        Self::FileChange {
            path: row.path.clone(),
            r#type: row.change_type,
            lines_added: row.lines_added,
            lines_deleted: row.lines_deleted,
            patch_content: row.patch.clone(),
            tool_call_id: call_id.into(),
        }
    }
}

impl ToolCall {
    fn of(call: &message::ToolCall, summary: String) -> Self {
        Self {
            id: call.id.clone(),
            r#type: "function".into(),
            function: Function { name: call.name.clone(), arguments: call.arguments.clone() },
            summary,
        }
    }
}

#[doc(hidden)]
impl Execution {
    pub fn of(row: &execution::Model) -> Self {
        Self {
            id: row.id,
            user_id: row.user_id,
            parent_session_id: row.parent_session_id,
            child_session_id: row.child_session_id,
            agent_type: row.agent_type.clone(),
            invocation_type: row.invocation_type,
            parent_tool_call_id: row.parent_tool_call_id.clone(),
            task_description: row.task_description.clone(),
            status: row.status,
            end_reason: row.end_reason,
            delivery_status: row.delivery_status,
            result: row.result.clone(),
            error: row.error.clone(),
            branch: row.branch.as_ref().map(|branch| branch.name.clone()),
            started_at: row.started_at,
            completed_at: row.completed_at,
            execution_start_message_id: row.execution_start_message_id,
            final_message_id: row.final_message_id,
            total_rounds: row.total_rounds,
            total_tool_calls: row.total_tool_calls,
            total_prompt_tokens: row.total_prompt_tokens,
            total_completion_tokens: row.total_completion_tokens,
            total_cached_tokens: row.total_cached_tokens,
            total_cost: cost(row.total_cost_nanos),
        }
    }
}

#[doc(hidden)]
impl grown::ExecutionDetails {
    pub fn of(row: &execution::Model) -> Self {
        Self {
            execution: Execution::of(row),
            started_by: row.started_by,
            stopped_by: row.stopped_by,
            first_task_id: row.first_task(),
            undone: row.is_undone,
            branch_state: row.branch.as_ref().map(|branch| branch.state),
            branch_error: row.branch.as_ref().and_then(|branch| branch.error.clone()),
            error_details: row.error_details.clone(),
        }
    }
}
