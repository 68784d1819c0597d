//! Stored things as clients see them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::*;

/// A person or program that owns sessions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub id: UserId,
    pub name: String,
    pub is_admin: bool,
}

/// A bearer token, without its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: TokenId,
    pub label: String,
    pub created_at: DateTime<Utc>,
}

/// A new token with its secret, which is never shown again.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct IssuedToken {
    #[serde(flatten)]
    pub details: Token,
    pub token: String,
}

/// Tokens spent. `cached_tokens` is the part of `prompt_tokens` that came from the provider's cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub prompt_tokens: i64,
    pub completion_tokens: i64,
    pub total_tokens: i64,
    pub cached_tokens: i64,
    /// In the currency of the model's prices, where they are configured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

/// One conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub id: SessionId,
    /// Empty until the first message, unless one was given.
    pub title: String,
    pub session_type: SessionType,
    pub parent_session_id: Option<SessionId>,
    pub phase: Phase,
    pub running: bool,
    pub execution_mode: ExecutionMode,
    pub permission_level: PermissionLevel,
    pub workspace: String,
    pub model_name: String,
    /// The session's own model calls, without its children's.
    pub usage: Usage,
    /// The session's and its children's. Only in the reply to `GET /sessions/{id}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree_usage: Option<Usage>,
    pub token_budget: Option<i64>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

/// One entry of a transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: MessageId,
    pub role: Role,
    pub content: String,
    pub thinking_content: Option<String>,
    pub tool_calls: Vec<ToolCall>,
    pub tool_call_id: Option<String>,
    /// `TOOL`: `toolName`, `status`, `summary`. `SYSTEM`: one of `subagentOutcomes`,
    /// `subagentCorrectionInterrupted`, `compaction`, `continuation`, `runError` (with `runErrorDetails`, a `RunError`)
    /// and `warning` (with `compactionFailed`, `leftOut` or `warningDetails`, a `Warning`). `ASSISTANT`: `interrupted` or
    /// `finishReason`. `USER`: `queued`, while in the inbox. `USER` and `TOOL`: `images`.
    #[schema(value_type = HashMap<String, Value>)]
    pub metadata: Map<String, Value>,
    pub file_changes: Vec<FileChange>,
    pub created_at: DateTime<Utc>,
}

/// A model's call of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolCall {
    pub id: String,
    /// Always `function`.
    pub r#type: String,
    pub function: Function,
    /// One line that says what the call asks for.
    pub summary: String,
}

/// The tool that is called, and its arguments as a JSON string.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Function {
    pub name: String,
    pub arguments: String,
}

/// One change to one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileChange {
    /// Relative to the workspace.
    pub path: String,
    pub r#type: ChangeType,
    pub lines_added: i64,
    pub lines_deleted: i64,
    /// A unified diff.
    pub patch_content: String,
}

/// A stretch of a transcript, in history order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MessagePage {
    pub messages: Vec<Message>,
    pub has_more: bool,
    pub next_before_message_id: Option<MessageId>,
}

/// The record of one run of a child.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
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
    /// The branch of a child that has a worktree.
    pub branch: Option<String>,
    pub started_at: DateTime<Utc>,
    pub completed_at: Option<DateTime<Utc>>,
    pub execution_start_message_id: Option<MessageId>,
    pub final_message_id: Option<MessageId>,
    pub total_rounds: i64,
    pub total_tool_calls: i64,
    pub total_prompt_tokens: i64,
    pub total_completion_tokens: i64,
    pub total_cached_tokens: i64,
    /// In the currency of the model's prices, where they are configured.
    pub total_cost: Option<f64>,
}

/// A child, with the facts of its latest execution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Subagent {
    pub id: SessionId,
    pub title: String,
    pub phase: Phase,
    pub created_at: DateTime<Utc>,
    pub agent_type: Option<String>,
    pub task_description: Option<String>,
    pub invocation_type: Option<InvocationType>,
    pub end_reason: Option<EndReason>,
    /// The sum over all the child's calls, with what was taken back. `GET …/changes` gives the net change.
    pub lines_added: i64,
    pub lines_deleted: i64,
}

/// A second conversation in its parent's workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SideTask {
    pub id: SessionId,
    pub title: String,
    pub phase: Phase,
    pub created_at: DateTime<Utc>,
}

/// A kind of child that a parent can spawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentType {
    pub name: String,
    pub description: String,
    pub tools: Vec<String>,
    /// Null if it uses its parent's model.
    pub model_name: Option<String>,
}

/// A configured model, without its key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelInfo {
    /// What `modelName` refers to.
    pub name: String,
    /// The provider's id of the model.
    pub model_id: String,
    pub is_default: bool,
    /// True for the demo, which is a script and no model.
    pub scripted: bool,
}

/// The acknowledgement of a user's message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sent {
    pub message_id: MessageId,
}
