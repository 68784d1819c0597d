//! What a tree has changed in its workspace, and taking that back.

use actix_web::web::{Path, Query};
use actix_web::{get, post};
use actors::wire::{ChangesQuery, SessionId, TaskId, UndoTurn};
use protocol::changes::{ChangesPage, Direction, Rewound};
use serde_json::Value;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::server::auth::Caller;
use crate::server::envelope::{ApiResult, success};
use crate::server::input::Body;

pub fn configure(config: &mut ServiceConfig) {
    config.service(list_changes).service(undo_task).service(redo_task).service(undo_turn).service(redo_turn);
    config.service(apply_task).service(discard_task).service(is_task_applied);
}

/// List the net change of each file, for one task or for the tree's shared workspace.
#[utoipa::path(tag = "changes", params(ChangesQuery), responses((status = OK, body = ChangesPage)))]
#[get("/sessions/{id}/changes")]
async fn list_changes(caller: Caller, id: Path<i64>, query: Query<ChangesQuery>) -> ApiResult<ChangesPage> {
    success(caller.changes(SessionId(*id), query.0).await?)
}

/// Take back the changes of a finished task.
#[utoipa::path(tag = "changes", responses((status = OK, body = Rewound)))]
#[post("/sessions/{id}/executions/{taskId}/undo")]
async fn undo_task(caller: Caller, path: Path<(i64, i64)>) -> ApiResult<Rewound> {
    success(caller.rewind_task(SessionId(path.0), TaskId(path.1), Direction::Undo).await?)
}

/// Restore what a task's latest undo or rewind took back.
#[utoipa::path(tag = "changes", responses((status = OK, body = Rewound)))]
#[post("/sessions/{id}/executions/{taskId}/redo")]
async fn redo_task(caller: Caller, path: Path<(i64, i64)>) -> ApiResult<Rewound> {
    success(caller.rewind_task(SessionId(path.0), TaskId(path.1), Direction::Redo).await?)
}

/// Take back all that a session and its children have changed since a message of the user's.
#[utoipa::path(tag = "changes", request_body = UndoTurn, responses((status = OK, body = Rewound)))]
#[post("/sessions/{id}/undo")]
async fn undo_turn(caller: Caller, id: Path<i64>, body: Body<UndoTurn>) -> ApiResult<Rewound> {
    success(caller.rewind_turn(SessionId(*id), body.0, Direction::Undo).await?)
}

/// Restore what the latest undo or rewind in the session's workspace took back.
#[utoipa::path(tag = "changes", request_body = UndoTurn, responses((status = OK, body = Rewound)))]
#[post("/sessions/{id}/redo")]
async fn redo_turn(caller: Caller, id: Path<i64>, body: Body<UndoTurn>) -> ApiResult<Rewound> {
    success(caller.rewind_turn(SessionId(*id), body.0, Direction::Redo).await?)
}

/// Merge the work in a task's worktree into the parent's files, and commit nothing.
///
/// On a conflict nothing changes, and the refusal `conflict` names the files.
#[utoipa::path(tag = "changes", responses((status = OK, body = HashMap<String, Value>)))]
#[post("/sessions/{id}/executions/{taskId}/apply")]
async fn apply_task(caller: Caller, path: Path<(i64, i64)>) -> ApiResult<Value> {
    success(caller.apply(SessionId(path.0), TaskId(path.1)).await?)
}

/// Remove a task's worktree and its branch, with all the work in them.
#[utoipa::path(tag = "changes", responses((status = OK, body = HashMap<String, Value>)))]
#[post("/sessions/{id}/executions/{taskId}/discard")]
async fn discard_task(caller: Caller, path: Path<(i64, i64)>) -> ApiResult<Value> {
    success(caller.discard(SessionId(path.0), TaskId(path.1)).await?)
}

/// Find out whether all that is in a task's worktree is also in the parent's files.
#[utoipa::path(tag = "changes", responses((status = OK, body = bool)))]
#[get("/sessions/{id}/executions/{taskId}/applied")]
async fn is_task_applied(caller: Caller, path: Path<(i64, i64)>) -> ApiResult<bool> {
    success(caller.is_worktree_applied(SessionId(path.0), TaskId(path.1)).await?)
}
