//! A parent's children, and the five tools that let a program be the parent.

use actix_web::web::Path;
use actix_web::{get, post};
use actors::wire::{Execution, SessionId, Subagent};
use serde_json::Value;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::server::auth::Caller;
use crate::server::envelope::{ApiResult, success};
use crate::server::input::Body;

pub fn configure(config: &mut ServiceConfig) {
    config.service(call_tool).service(list_subagents).service(list_executions);
}

/// List a parent's children, newest first.
#[utoipa::path(tag = "subagents", responses((status = OK, body = Vec<Subagent>)))]
#[get("/sessions/{id}/subagents")]
async fn list_subagents(caller: Caller, id: Path<i64>) -> ApiResult<Vec<Subagent>> {
    success(caller.subagents(SessionId(*id)).await?)
}

/// List a parent's executions, oldest first. Reading them delivers nothing.
#[utoipa::path(tag = "subagents", responses((status = OK, body = Vec<Execution>)))]
#[get("/sessions/{id}/executions")]
async fn list_executions(caller: Caller, id: Path<i64>) -> ApiResult<Vec<Execution>> {
    success(caller.executions(SessionId(*id)).await?)
}

/// Call one of the five tools as the parent.
///
/// The body is the tool's arguments, and `data` is what it returns. A refusal has its code as `reason`.
#[utoipa::path(
    tag = "subagents",
    request_body = HashMap<String, Value>,
    responses((status = OK, body = HashMap<String, Value>))
)]
#[post("/sessions/{id}/tools/{name}")]
async fn call_tool(caller: Caller, path: Path<(i64, String)>, body: Body<Value>) -> ApiResult<Value> {
    let (id, name) = path.into_inner();
    success(caller.call_tool(SessionId(id), &name, body.0).await?)
}
