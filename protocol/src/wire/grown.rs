//! Bodies that have grown since they were released.
//!
//! A program can build a released struct by a literal, and match a released variant by its fields, so neither can gain
//! one. A body that grows wraps the released struct here, and flattens it, so that on the wire it only has more keys.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::*;

/// A call for an executor to run, with what it belongs to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolExecuteDetails {
    #[serde(flatten)]
    pub call: ToolExecute,
    /// The parent of the call's tree. A server that sends it also takes the answer as a `tool_output` frame.
    pub tree_id: Option<SessionId>,
    /// Names the run, within the frame's session. A background command belongs to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<String>,
    /// Names the call in its tree, so that its changes can be asked for if its answer is lost.
    pub call_key: Option<String>,
}

impl From<ToolExecute> for ToolExecuteDetails {
    fn from(call: ToolExecute) -> Self {
        Self { call, tree_id: None, execution_id: None, call_key: None }
    }
}

/// A decision on an approval, with who made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct DecisionDetails {
    #[serde(flatten)]
    pub decision: Decision,
    /// With a denial: nobody was there to ask, so the model is not told that the user refused.
    #[serde(default)]
    pub unattended: bool,
}

impl From<Decision> for DecisionDetails {
    fn from(decision: Decision) -> Self {
        Self { decision, unattended: false }
    }
}

impl DecisionDetails {
    /// Denies a call because nobody is there to ask.
    pub fn unattended(request_id: String, reason: String) -> Self {
        Self {
            decision: Decision { request_id, approved: false, reason: Some(reason), remember: None },
            unattended: true,
        }
    }
}

/// The version of the workspace tools that this release has. An executor that names none has those of 0.1.0.
pub const TOOLS_VERSION: u32 = 2;

/// What an executor says of itself in its URL, beside a `Peer`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PeerDetails {
    pub tools_version: u32,
}

/// A session that has been deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeletedSession {
    #[serde(flatten)]
    pub session: Session,
    /// Those of its children and its side tasks' children whose work is neither applied nor merged.
    pub kept_worktrees: Vec<KeptWorktree>,
}

impl From<Session> for DeletedSession {
    fn from(session: Session) -> Self {
        Self { session, kept_worktrees: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct KeptWorktree {
    pub folder: String,
    pub branch: String,
}

#[doc(hidden)]
impl From<&entity::agent::Worktree> for KeptWorktree {
    fn from(worktree: &entity::agent::Worktree) -> Self {
        Self { folder: worktree.folder.display().to_string(), branch: worktree.branch.clone() }
    }
}

/// A user's message, with images.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct NewMessageWithImages {
    #[serde(flatten)]
    pub message: NewMessage,
    /// Data URLs of PNG, JPEG, GIF or WebP images. With any, `content` may be empty.
    #[schema(max_items = 20)]
    pub images: Option<Vec<String>>,
}

impl From<NewMessage> for NewMessageWithImages {
    fn from(message: NewMessage) -> Self {
        Self { message, images: None }
    }
}

/// A snapshot, with what the run's model call waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct SnapshotDetails {
    #[serde(flatten)]
    pub snapshot: Snapshot,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<ModelWait>,
}

impl From<Snapshot> for SnapshotDetails {
    fn from(snapshot: Snapshot) -> Self {
        Self { snapshot, wait: None }
    }
}

/// The record of one run of a child, with who steered it and what has become of its work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ExecutionDetails {
    #[serde(flatten)]
    pub execution: Execution,
    /// Null in what release 0.1.0 or an import stored.
    pub started_by: Option<Initiator>,
    pub stopped_by: Option<Initiator>,
    /// The execution with which the task began: its own id, unless it is a correction.
    pub first_task_id: TaskId,
    /// Its changes have been taken back, and not redone.
    pub undone: bool,
    /// Why the work may not all be on its branch.
    pub branch_error: Option<String>,
    /// Null without a worktree.
    pub branch_state: Option<BranchState>,
    /// The `error` of a failure as codes. Null in what release 0.1.0 or an import stored.
    pub error_details: Option<RunError>,
}

/// The settings of a session that can change.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionPatchWithModel {
    #[serde(flatten)]
    pub patch: SessionPatch,
    /// Only between runs. Children that exist keep their model.
    pub model_name: Option<String>,
}

impl From<SessionPatch> for SessionPatchWithModel {
    fn from(patch: SessionPatch) -> Self {
        Self { patch, model_name: None }
    }
}

/// The events whose `data` has grown, under the same `type` as in `Event`.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
pub enum GrownEvent {
    SessionSnapshot(SnapshotDetails),
    SubagentExecutionUpdated {
        execution: Box<ExecutionDetails>,
        /// Whether this is the update with which it ends.
        #[serde(skip)]
        has_ended: bool,
    },
    ToolExecute(ToolExecuteDetails),
}

/// Any event, as the server sends it.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum AnyEvent {
    Grown(GrownEvent),
    Released(Event),
}

impl From<Event> for AnyEvent {
    fn from(event: Event) -> Self {
        Self::Released(event)
    }
}

impl From<GrownEvent> for AnyEvent {
    fn from(event: GrownEvent) -> Self {
        Self::Grown(event)
    }
}

/// What a call tells before its end.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolProgress {
    /// More of a command's output.
    Printed(String),
    /// The call's result, while its command goes on. The `ToolOutput` at its end has only what it changed.
    Backgrounded(String),
}

/// The frames of clients that are read here and not as a `ClientFrame`.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum GrownFrame {
    /// An executor's whole answer to a call, in place of `tool_result` or `tool_error`. `output` is a `ToolOutput`.
    ToolOutput {
        request_id: String,
        output: Value,
    },
    ApprovalResult {
        session_id: SessionId,
        data: DecisionDetails,
    },
    /// What an executor tells of a call before its end.
    ToolProgress {
        request_id: String,
        progress: ToolProgress,
    },
    #[serde(alias = "enqueue_message")]
    SendMessage {
        session_id: SessionId,
        data: NewMessageWithImages,
    },
    #[serde(other)]
    Released,
}
