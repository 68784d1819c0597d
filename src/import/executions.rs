//! Turns a child's executions into ours. Each one ends up finished, and pending only if its parent was never told.

use entity::file_change::References;
use entity::{DeliveryStatus, EndReason, InvocationType, Status, UserId, execution};
use serde_json::{Value, json};

use super::numbering::Numbering;
use super::row::{Reason, Row};
use super::survey::{OldChange, Outline};
use super::transcript::{Transcript, UNFINISHED};

pub const SHORT_COLUMNS: &[&str] = &[
    "invocation_type",
    "parent_tool_call_id",
    "delivery_status",
    "final_message_id",
    "total_rounds",
    "total_tool_calls",
    "total_prompt_tokens",
    "total_completion_tokens",
    "started_at",
    "completed_at",
];
pub const LONG_COLUMNS: &[&str] = &["task_description", "result"];

/// One execution, and its range of the child's transcript.
pub struct ExecutionRange<'a> {
    child: &'a Outline,
    index: usize,
    start_message: Option<i64>,
    pub changes: &'a [OldChange],
}

impl<'a> ExecutionRange<'a> {
    /// Old rows name no start, but each execution began with the next of the child's `tasks`, its `USER` messages.
    pub fn all(child: &'a Outline, tasks: &[i64]) -> Vec<(i64, Self)> {
        let (mut starts, mut previous) = (Vec::new(), 0);
        for execution in &child.executions {
            let next_task = || tasks.get(tasks.partition_point(|task| *task <= previous)).copied();
            let start = execution.start_message.or_else(next_task);
            previous = start.unwrap_or(previous);
            starts.push(start);
        }
        let (mut rest, mut ranges) = (child.changes.as_slice(), Vec::new());
        for (index, execution) in child.executions.iter().enumerate() {
            let end = starts.get(index + 1).copied().flatten().unwrap_or(i64::MAX);
            let changes;
            (changes, rest) = rest.split_at(rest.partition_point(|change| change.message < end));
            ranges.push((execution.id, Self { child, index, start_message: starts[index], changes }));
        }
        ranges
    }

    /// Whether the child has changes of its own, of which a report's are then copies.
    pub fn has_originals(&self) -> bool {
        !self.child.changes.is_empty()
    }

    pub fn read(
        &self,
        row: &Row,
        user_id: UserId,
        parent: &Transcript,
        numbering: &Numbering,
    ) -> Result<execution::Model, Reason> {
        row.check_size()?;
        let (child, old) = (self.child, &self.child.executions[self.index]);
        let mut result = row.string("result");
        let (status, end_reason, error) = match old.status {
            Status::Completed => (Status::Completed, None, None),
            Status::Failed => (Status::Failed, None, result.clone()),
            Status::Cancelled => (Status::Cancelled, Some(end_reason(result.as_deref())), result.clone()),
            Status::Running => {
                result.get_or_insert_with(|| UNFINISHED.into());
                (Status::Failed, None, Some(UNFINISHED.into()))
            }
        };

        let (id, call_id) = (numbering.task(old.id), row.string("parent_tool_call_id"));
        let named_type = row.named("invocation_type");
        let invocation_type =
            named_type.unwrap_or(if self.index == 0 { InvocationType::Delegate } else { InvocationType::Followup });
        let by_old_tool = match named_type {
            None | Some(InvocationType::Delegate) => true,
            Some(InvocationType::Followup) => call_id.as_ref().is_some_and(|id| parent.old_calls.contains(id)),
            Some(InvocationType::Background) => false,
        };
        let delivery_status = match row.named("delivery_status").unwrap_or(DeliveryStatus::Legacy) {
            DeliveryStatus::Pending if by_old_tool => DeliveryStatus::Legacy,
            // Mao writes the report first and the status after it, so a crash can come between them.
            DeliveryStatus::Pending if parent.told.contains(&id) => DeliveryStatus::Delivered,
            DeliveryStatus::Pending if end_reason.is_some_and(|reason| reason != EndReason::Cancelled) => {
                DeliveryStatus::Suppressed
            }
            other => other,
        };

        let started_at = row.time("started_at").unwrap_or(child.session.created_at);
        let kept = |old: Option<i64>| old.filter(|old| child.messages.binary_search(old).is_ok());
        Ok(execution::Model {
            id,
            user_id,
            parent_session_id: numbering.session(child.session.parent.unwrap_or(0)),
            child_session_id: numbering.session(child.id),
            agent_type: old.agent_type.clone(),
            invocation_type,
            parent_tool_call_id: call_id,
            task_description: row.string("task_description").unwrap_or_default(),
            status,
            end_reason,
            delivery_status,
            result,
            error,
            file_changes: References(self.changes.iter().map(|change| numbering.change(change.id)).collect()),
            branch: None,
            started_at,
            completed_at: Some(row.time("completed_at").unwrap_or(started_at)),
            execution_start_message_id: kept(self.start_message).map(|old| numbering.message(old)),
            final_message_id: kept(row.integer("final_message_id")).map(|old| numbering.message(old)),
            total_rounds: row.count("total_rounds"),
            total_tool_calls: row.count("total_tool_calls"),
            total_prompt_tokens: row.count("total_prompt_tokens"),
            total_completion_tokens: row.count("total_completion_tokens"),
            total_cached_tokens: 0,
            total_cost_nanos: 0,
            started_by: None,
            stopped_by: None,
            first_task_id: None,
            original_task: None,
            files_left_out: 0,
            changes_incomplete: None,
            is_undone: false,
            error_details: None,
        })
    }
}

/// What the old tools returned for an execution.
pub fn old_result(row: &execution::Model) -> Value {
    let mut result = json!({
        "success": row.status == Status::Completed,
        "cancelled": row.status == Status::Cancelled,
        "child_session_id": row.child_session_id,
        "result": row.result,
        "rounds": row.total_rounds,
        "tool_calls": row.total_tool_calls,
    });
    if let Some(error) = &row.error {
        result["error"] = json!(error);
    }
    result
}

/// Mao keeps the reason only in the words of the result.
fn end_reason(result: Option<&str>) -> EndReason {
    match result.unwrap_or_default() {
        result if result.contains("纠偏中断") => EndReason::Corrected,
        result if result.contains("随父会话取消") => EndReason::ParentStopped,
        _ => EndReason::Cancelled,
    }
}
