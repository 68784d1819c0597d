//! What a connection tells the server.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::*;

/// One frame from a client.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClientFrame {
    Ping,
    #[serde(rename_all = "camelCase")]
    Subscribe {
        session_id: SessionId,
    },
    #[serde(rename_all = "camelCase")]
    Unsubscribe {
        session_id: SessionId,
    },
    #[serde(rename_all = "camelCase", alias = "enqueue_message")]
    SendMessage {
        session_id: SessionId,
        data: NewMessage,
    },
    #[serde(rename_all = "camelCase")]
    Cancel {
        session_id: SessionId,
    },
    #[serde(rename_all = "camelCase")]
    CreateSideSession {
        session_id: SessionId,
        data: NewSideTask,
    },
    #[serde(rename_all = "camelCase")]
    ApprovalResult {
        session_id: SessionId,
        data: Decision,
    },
    #[serde(rename_all = "camelCase")]
    AskUserQuestionsResult {
        session_id: SessionId,
        data: Answers,
    },
    #[serde(rename_all = "camelCase")]
    ToolResult {
        request_id: String,
        result: String,
        #[serde(default)]
        file_changes: Vec<FileChange>,
        /// Fingerprints, by path, of the files that the call read or wrote.
        #[serde(default)]
        seen: BTreeMap<String, String>,
    },
    #[serde(rename_all = "camelCase")]
    ToolError {
        request_id: String,
        error: String,
    },
    /// The executor's own user has decided on a call that needed approval.
    #[serde(rename_all = "camelCase")]
    ToolApproval {
        request_id: String,
        approved: Option<bool>,
    },
}

/// What a connection can do besides watching.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClientKind {
    #[default]
    Browser,
    /// Runs LOCAL tools once they are approved.
    Executor,
    /// Runs LOCAL tools, and asks its own user for approval.
    Cli,
    /// The same as `cli`.
    Electron,
}

/// What a connection says of itself in its URL.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Peer {
    pub client: ClientKind,
    /// Stays the same when an executor reconnects, so that its trees find it again.
    pub executor_id: Option<String>,
    /// The folder that an executor works under. It gets only trees whose workspace lies there.
    pub root: Option<String>,
}
