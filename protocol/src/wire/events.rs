//! What the server tells a connection.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::*;

/// One frame from the server. Every event of a run also has `data.executionId`, which names the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerFrame {
    pub session_id: Option<SessionId>,
    #[serde(flatten)]
    pub event: Event,
}

/// The `type` and `data` of a frame from the server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    #[serde(rename_all = "camelCase")]
    Connected {
        user_id: UserId,
    },
    Pong {},
    Error {
        message: String,
    },

    SessionSnapshot(Snapshot),
    #[serde(rename_all = "camelCase")]
    SessionStatus {
        phase: Phase,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        end_reason: Option<EndReason>,
    },
    /// To all the user's connections, when a title or a permission level changes.
    SessionUpdated {
        session: Session,
    },
    /// To all the user's connections.
    SessionDeleted {},
    /// To all the user's connections, on change, and on connecting for each tree that is not at rest.
    SessionTreeStatus(TreeStatus),

    /// The message is stored. If `queued`, it waits in the inbox, and `message_saved` follows when it takes its place.
    #[serde(rename_all = "camelCase")]
    UserMessageSaved {
        message_id: MessageId,
        temp_event_id: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        queued: Option<Message>,
    },
    /// A message has taken its place in the history. An `ASSISTANT` one replaces the streamed text.
    MessageSaved {
        message: Message,
    },

    ThinkingStart {},
    ThinkingDelta {
        delta: String,
    },
    ThinkingEnd {},
    ContentDelta {
        delta: String,
    },
    ToolCallStart {
        tool_call_id: String,
        tool_name: String,
        arguments: String,
    },
    /// `arguments` is everything so far.
    ToolCallArgsDelta {
        tool_call_id: String,
        arguments: String,
    },
    /// What a running command has printed since. A new subscriber gets the end of it so far.
    ToolOutputDelta {
        tool_call_id: String,
        delta: String,
    },
    ToolCallResult {
        tool_call_id: String,
        tool_name: String,
        result: String,
        status: CallStatus,
        summary: String,
    },
    FileChange {
        path: String,
        r#type: ChangeType,
        lines_added: i64,
        lines_deleted: i64,
        patch_content: String,
        tool_call_id: String,
    },
    LlmRetry(Retry),
    /// Discards the partial text, thinking and calls.
    LlmStreamReset(Retry),
    /// The run's model call has begun to wait or, without `wait`, has gone on. It is repeated after a snapshot.
    LlmWait {
        wait: Option<ModelWait>,
    },
    /// The same for a child, under its parent's id.
    #[serde(rename_all = "camelCase")]
    SubagentLlmWait {
        child_session_id: SessionId,
        wait: Option<ModelWait>,
    },
    /// The older history is being summarized. The summary comes as a `SYSTEM` message with `metadata.compaction`.
    CompactionStart {},
    CompactionEnd {
        success: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    MessageEnd(Usage),

    #[serde(rename_all = "camelCase")]
    SubagentSessionCreated {
        child_session_id: SessionId,
        title: String,
        agent_type: String,
        task: String,
        tool_call_id: Option<String>,
    },
    /// When an execution starts or ends, and when its work is taken back, redone, applied or discarded.
    SubagentExecutionUpdated {
        #[schema(value_type = grown::ExecutionDetails)]
        execution: Execution,
    },
    /// The run's sums so far, after each round.
    RunProgress {
        rounds: u32,
        tool_calls: u32,
        usage: Usage,
    },
    #[serde(rename_all = "camelCase")]
    SideSessionCreated {
        side_session_id: SessionId,
        title: String,
    },

    ApprovalRequest(Approval),
    #[serde(rename_all = "camelCase")]
    ApprovalResolved {
        request_id: String,
        approved: bool,
    },
    AskUserQuestions(Questions),
    #[serde(rename_all = "camelCase")]
    AskUserQuestionsCancelled {
        request_id: String,
    },

    #[schema(value_type = grown::ToolExecuteDetails)]
    ToolExecute(ToolExecute),
    #[serde(rename_all = "camelCase")]
    ToolCancel {
        request_id: String,
    },

    /// To all the user's connections. A side task is announced by `side_session_created`.
    SessionCreated {
        session: Session,
    },
    /// Of a stored call that has no result yet. Without an activity it is queued, or its prompt is open.
    ToolCallActivity {
        tool_call_id: String,
        activity: Option<CallActivity>,
    },
    /// Under the parent's id, after each round of a child, and when it begins or ceases to wait for an executor.
    SubagentProgress(SubagentProgress),
}

/// Where a session stands: its messages up to `lastMessageId`, then `partial`, then the events that follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub phase: Phase,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<String>,
    /// 0 when the history is empty.
    pub last_message_id: MessageId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial: Option<Partial>,
    /// The user's messages that have no place in the history yet.
    pub inbox: Vec<Message>,
}

/// The part of a reply that has been streamed but not stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Partial {
    pub content: String,
    pub thinking: String,
}

/// What a parent and its children are doing, taken together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TreeStatus {
    pub tree_running: bool,
    pub tree_pending_approval_count: usize,
    pub tree_pending_question_count: usize,
    /// The sessions that have an open prompt.
    pub asking_session_ids: Vec<SessionId>,
    /// Present when the tree is a side task's.
    pub parent_session_id: Option<SessionId>,
}

/// A model call that failed and will be made again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retry {
    pub reason: String,
    /// The attempt that failed, from 1.
    pub attempt: u32,
    pub delay_seconds: f64,
}

/// Why a model call is not under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct ModelWait {
    pub reason: WaitReason,
    /// In English, how the last attempt failed. It may be empty.
    pub detail: String,
    /// What the provider or the network said then.
    pub quote: Option<String>,
    pub since: DateTime<Utc>,
    /// The earliest that the call is made. Behind other calls it can be later.
    pub until: Option<DateTime<Utc>>,
}

impl ModelWait {
    #[doc(hidden)]
    pub fn starting_now(
        reason: WaitReason,
        detail: String,
        quote: Option<String>,
        length: Option<std::time::Duration>,
    ) -> Self {
        let since = Utc::now();
        Self { reason, detail, quote, since, until: length.map(|length| since + length) }
    }
}

/// What a model call waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitReason {
    /// The provider is rate-limiting, overloaded or down, and all its calls wait together.
    ProviderBusy,
    /// This call has failed, and will be made again.
    Retry,
    /// The server has `max_model_calls` in flight.
    Slot,
}

/// A call for an executor to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolExecute {
    pub request_id: String,
    pub tool_name: String,
    /// A JSON string.
    pub arguments: String,
    pub workspace: String,
    pub need_approval: bool,
    /// For `write_file`: fingerprints, by path, of the files as the session last saw them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub seen: BTreeMap<String, String>,
}
