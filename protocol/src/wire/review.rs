//! Asking for a tree's changes, and for them to be taken back.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{MessageId, SessionId, TaskId};

/// Whose changes to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct ChangesQuery {
    /// One task's, with the executions that it corrected. By default, all in the tree's shared workspace.
    pub task_id: Option<TaskId>,
    /// In place of `taskId`: those of all of one child's tasks.
    pub child_session_id: Option<SessionId>,
    /// How many files to pass over: the `nextOffset` of the page before.
    #[param(format = Int64, maximum = 4294967295u32)]
    pub offset: Option<u32>,
    /// 100 by default, and at most 500.
    #[param(format = Int64, maximum = 4294967295u32)]
    pub limit: Option<u32>,
}

/// How far back a session's undo or redo reaches.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct UndoTurn {
    /// A message of the user's. By default an undo takes the latest, and a redo reverses the latest undo.
    pub message_id: Option<MessageId>,
}
