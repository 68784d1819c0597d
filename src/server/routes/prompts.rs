//! Open approvals and questions, and the answers to them.

use actix_web::web::Path;
use actix_web::{get, post};
use actors::wire::{Answered, Answers, Decision, Prompt, SessionId};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::server::auth::Caller;
use crate::server::envelope::{ApiResult, success};
use crate::server::input::Body;

pub fn configure(config: &mut ServiceConfig) {
    config.service(list_prompts).service(decide).service(answer);
}

/// List the open prompts of a session and its children.
#[utoipa::path(tag = "prompts", responses((status = OK, body = Vec<Prompt>)))]
#[get("/sessions/{id}/prompts")]
async fn list_prompts(caller: Caller, id: Path<i64>) -> ApiResult<Vec<Prompt>> {
    success(caller.prompts(SessionId(*id)).await?)
}

/// Approve or deny a tool call. The first decision wins.
#[utoipa::path(tag = "prompts", request_body = Decision, responses((status = OK, body = Answered)))]
#[post("/sessions/{id}/approvals")]
async fn decide(caller: Caller, id: Path<i64>, body: Body<Decision>) -> ApiResult<Answered> {
    success(caller.decide(SessionId(*id), body.0).await?)
}

/// Answer a session's questions. The first answer wins.
#[utoipa::path(tag = "prompts", request_body = Answers, responses((status = OK, body = Answered)))]
#[post("/sessions/{id}/answers")]
async fn answer(caller: Caller, id: Path<i64>, body: Body<Answers>) -> ApiResult<Answered> {
    success(caller.answer(SessionId(*id), body.0).await?)
}
