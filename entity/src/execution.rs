//! The record of one run of a child.

use sea_orm::entity::prelude::*;

use crate::{DeliveryStatus, EndReason, InvocationType, MessageId, SessionId, Status, TaskId, UserId, file_change};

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
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
