//! What an open call and a running child are doing now. None of it is stored, so a snapshot is followed by all of it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::*;

/// What a call that has started is doing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct CallActivity {
    pub kind: CallActivityKind,
    pub since: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallActivityKind {
    Running,
    WaitingForExecutor,
    /// Only the executor that the tree is bound to can take it: one on the same machine and with the same root.
    WaitingForBoundExecutor,
    /// It has ended, and results are stored in call order.
    WaitingForEarlierCalls,
}

/// The sums of a child's run so far.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubagentProgress {
    pub child_session_id: SessionId,
    pub rounds: u32,
    pub tool_calls: u32,
    pub usage: Usage,
    /// Present while a call waits for an executor.
    pub call_wait: Option<CallActivity>,
    /// Becomes another number whenever the child changes a file, so that a list of its changes can be read again.
    pub last_change_id: Option<i64>,
}

impl CallActivity {
    #[doc(hidden)]
    pub fn new(kind: CallActivityKind, since: DateTime<Utc>) -> Self {
        Self { kind, since }
    }
}

impl SubagentProgress {
    #[doc(hidden)]
    pub fn new(
        child: SessionId,
        run: &entity::session::RunState,
        call_wait: Option<CallActivity>,
        last_change_id: Option<i64>,
    ) -> Self {
        let (rounds, tool_calls, usage) = (run.rounds, run.tool_calls, Usage::of(run.usage));
        Self { child_session_id: child, rounds, tool_calls, usage, call_wait, last_change_id }
    }
}
