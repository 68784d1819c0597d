//! What is stored with a message beside its text. Clients get it as the message's `metadata`.

use sea_orm::FromJsonQueryResult;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::execution::BranchState;
use crate::run_error::RunError;
use crate::warning::Warning;
use crate::{Initiator, SessionId, TaskId, image};

/// A field that is empty or false is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    /// Of a user's message: the client's own id for it, which names the run that it starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_id: Option<String>,
    /// Of a reply that was cut short.
    #[serde(skip_serializing_if = "is_false")]
    pub interrupted: bool,
    /// Of a whole reply that did not end normally.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish_reason: Option<FinishReason>,
    /// Of the notice that asks the model to go on after such a reply.
    #[serde(skip_serializing_if = "is_false")]
    pub continuation: bool,
    /// Of a user's message or a tool's result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<MessageImage>,
    /// Of a tool's result, as are `status` and `summary`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<CallStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Of a notice that delivers outcomes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subagent_outcomes: Vec<DeliveredOutcome>,
    /// Of the notice that marks a correction.
    #[serde(skip_serializing_if = "is_false")]
    pub subagent_correction_interrupted: bool,
    /// Of the notice that tells a model how often the same call has given the same result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeated_calls: Option<u32>,
    /// Of a summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compaction: Option<CompactionCut>,
    /// Of the cause of a run's failure, which no model is sent.
    #[serde(skip_serializing_if = "is_false")]
    pub run_error: bool,
    /// That cause as codes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_error_details: Option<RunError>,
    /// Of a warning to the user, which no model is sent.
    #[serde(skip_serializing_if = "is_false")]
    pub warning: bool,
    /// Of a warning about the project, an MCP server or a model: what it says, as a code and values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning_details: Option<Box<Warning>>,
    /// Of a warning that the history could not be summarized.
    #[serde(skip_serializing_if = "is_false")]
    pub compaction_failed: bool,
    /// Of a warning that requests do without something from here on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<LeftOut>,
    /// Of a child's task, correction or hint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<Initiator>,
    /// Of a message that reached a child without stopping its run.
    #[serde(skip_serializing_if = "is_false")]
    pub hint: bool,
    /// Of the notice that tells a parent what the user did to a child.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steered: Option<Steered>,
    /// Of the notice that tells which files were taken back or redone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewound: Option<RewoundFiles>,
    /// Of the notice that a crash cut a rewind short, and that it could not be finished.
    #[serde(skip_serializing_if = "is_false")]
    pub rewind_unfinished: bool,
    /// Of the notice that tells a parent that the user applied or discarded a child's branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch_changed: Option<BranchChanged>,
    /// Of the notice that stands for those that a full inbox has no room for.
    #[serde(skip_serializing_if = "is_false")]
    pub more_notices: bool,
    /// Of the notice that tells a parent which tasks were stopped with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stopped_tasks: Vec<TaskId>,
    /// What imported history brought along. It is shown, and no decision reads it.
    #[serde(flatten)]
    pub imported: Map<String, Value>,
}

impl From<Warning> for Metadata {
    fn from(warning: Warning) -> Self {
        Self { warning: true, warning_details: Some(Box::new(warning)), ..Self::default() }
    }
}

/// Whether a tool call did what it was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum CallStatus {
    Success,
    Error,
}

/// Why a reply is no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FinishReason {
    /// It was cut at the token limit.
    Length,
    ContentFilter,
    Refusal,
    /// It has neither text nor calls.
    Empty,
}

impl FinishReason {
    pub fn forbids_calls(self) -> bool {
        matches!(self, Self::ContentFilter | Self::Refusal)
    }
}

/// One image of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum MessageImage {
    Stored(image::Info),
    /// Where imported history says that it was. No model is sent it.
    Imported(Value),
}

/// What a provider has refused. The transcript keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum LeftOut {
    /// That of the replies so far.
    Reasoning,
    /// Those of the messages so far.
    Images,
    Tool {
        name: String,
    },
    /// The middle of each message so far that is longer than this.
    Middle {
        max_bytes: usize,
    },
}

/// One outcome of a notice. The values are for clients alone, and in imported history can be of any type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeliveredOutcome {
    pub task_id: Value,
    pub child_session_id: Value,
    pub status: Value,
}

/// Which messages a summary leaves in the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactionCut {
    /// The positions of the instructions that stay, word for word, ahead of the summary.
    pub pinned: Vec<i64>,
    /// The position of the first of the messages that follow the summary.
    pub kept_from: Option<i64>,
}

/// What the user did to a child.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Steered {
    pub action: SteeringAction,
    pub task_id: TaskId,
    pub child_session_id: SessionId,
    /// The start of the user's words.
    pub text: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SteeringAction {
    Spawn,
    Followup,
    Hint,
    Correct,
    Cancel,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BranchChanged {
    pub child_session_id: SessionId,
    pub state: BranchState,
}

/// The first paths of each list, with the count of the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RewoundFiles {
    pub is_redo: bool,
    pub paths: Vec<String>,
    pub not_rewound: Vec<String>,
    pub left_out: usize,
}

fn is_false(flag: &bool) -> bool {
    !flag
}
