//! A parent's children, and the five tools that let a program be the parent.

use actix_web::web::{Path, Query};
use actix_web::{HttpResponse, get, post};
use actors::Client;
use actors::wire::grown::ExecutionDetails;
use actors::wire::{SessionId, Subagent};
use serde::Deserialize;
use serde_json::Value;
use utoipa::IntoParams;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::server::auth::Caller;
use crate::server::envelope::{ApiResult, Failure, success, success_in_pages};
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
#[utoipa::path(tag = "subagents", responses((status = OK, body = Vec<ExecutionDetails>)))]
#[get("/sessions/{id}/executions")]
async fn list_executions(caller: Caller, id: Path<i64>) -> Result<HttpResponse, Failure> {
    success_in_pages(caller.execution_pages(SessionId(*id)).await?).await
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct ToolQuery {
    /// The most bytes of JSON in `data`. Outcomes that do not fit stay undelivered.
    #[param(format = Int64, minimum = 4096, maximum = 4294967295u32)]
    max_bytes: Option<u32>,
    /// Says that the user is calling. A session that has had a message of the user's takes that for granted.
    by_user: Option<bool>,
}

/// Call one of the five tools as the parent.
///
/// The body is the tool's arguments, and `data` is what it returns. A refusal has its code as `reason`.
#[utoipa::path(
    tag = "subagents",
    params(ToolQuery),
    request_body = HashMap<String, Value>,
    responses((status = OK, body = HashMap<String, Value>))
)]
#[post("/sessions/{id}/tools/{name}")]
async fn call_tool(
    caller: Caller,
    path: Path<(i64, String)>,
    query: Query<ToolQuery>,
    body: Body<Value>,
) -> ApiResult<Value> {
    let (id, name) = path.into_inner();
    let caller = if query.by_user == Some(true) { Client::clone(&caller).steered_by_user() } else { caller.clone() };
    success(match query.max_bytes {
        Some(max_bytes) => caller.call_tool_within(SessionId(id), &name, body.0, max_bytes as usize).await?,
        None => caller.call_tool(SessionId(id), &name, body.0).await?,
    })
}
