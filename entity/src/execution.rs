//! The record of one run of a child.

use sea_orm::FromJsonQueryResult;
use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};

use crate::run_error::RunError;
use crate::{
    DeliveryStatus, EndReason, Initiator, InvocationType, MessageId, SessionId, Status, TaskId, UserId, file_change,
};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, DeriveEntityModel)]
#[sea_orm(table_name = "subagent_execution")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: TaskId,
    pub user_id: UserId,
    pub parent_session_id: SessionId,
    pub child_session_id: SessionId,
    pub agent_type: Option<String>,
    pub invocation_type: InvocationType,
    pub parent_tool_call_id: Option<String>,
    pub task_description: String,
    pub status: Status,
    pub end_reason: Option<EndReason>,
    pub delivery_status: DeliveryStatus,
    pub result: Option<String>,
    pub error: Option<String>,
    /// Its own changes, after those of the executions that it corrected.
    pub file_changes: file_change::References,
    /// Present if the child has a worktree.
    pub branch: Option<Branch>,
    pub started_at: DateTimeUtc,
    pub completed_at: Option<DateTimeUtc>,
    pub execution_start_message_id: Option<MessageId>,
    pub final_message_id: Option<MessageId>,
    pub total_rounds: i64,
    pub total_tool_calls: i64,
    pub total_prompt_tokens: i64,
    pub total_completion_tokens: i64,
    pub total_cached_tokens: i64,
    pub total_cost_nanos: i64,
    /// Absent in what release 0.1.0 or an import stored.
    pub started_by: Option<Initiator>,
    /// Present if it was cancelled or corrected.
    pub stopped_by: Option<Initiator>,
    /// Present after a correction, as is `original_task`: the execution with which the task began.
    pub first_task_id: Option<TaskId>,
    pub original_task: Option<String>,
    /// How many changed files `file_changes` leaves out.
    pub files_left_out: i64,
    /// Why some changes are not known.
    pub changes_incomplete: Option<String>,
    /// Its changes have been taken back, and not redone.
    pub is_undone: bool,
    /// The `error` of a failure as codes.
    pub error_details: Option<RunError>,
}

impl Model {
    /// Names the task, which lasts through corrections.
    pub fn first_task(&self) -> TaskId {
        self.first_task_id.unwrap_or(self.id)
    }
}

/// The branch that holds an execution's work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
pub struct Branch {
    pub name: String,
    /// Known once the work is committed.
    pub diff: Option<DiffSize>,
    /// Why the work could not be committed.
    pub error: Option<String>,
    #[serde(default)]
    pub state: BranchState,
}

/// What the parent has done with the work on a branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BranchState {
    #[default]
    Open,
    Applied,
    Discarded,
}

/// How far a branch is from its start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffSize {
    pub files: u64,
    pub lines_added: u64,
    pub lines_deleted: u64,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
