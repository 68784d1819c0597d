//! Open approvals and questions, and the answers to them.

use actix_web::web::Path;
use actix_web::{delete, get, post};
use actors::wire::grown::DecisionDetails;
use actors::wire::{Answered, Answers, ApprovalDetails, Prompt, RememberedApproval, SessionId};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::server::auth::Caller;
use crate::server::envelope::{ApiResult, success};
use crate::server::input::Body;

pub fn configure(config: &mut ServiceConfig) {
    config.service(list_prompts).service(read_approval_details).service(decide).service(answer);
    config.service(list_remembered_approvals).service(forget_approval);
}

/// List the open prompts of a session and its children.
#[utoipa::path(tag = "prompts", responses((status = OK, body = Vec<Prompt>)))]
#[get("/sessions/{id}/prompts")]
async fn list_prompts(caller: Caller, id: Path<i64>) -> ApiResult<Vec<Prompt>> {
    success(caller.prompts(SessionId(*id)).await?)
}

/// Read what allowing an open approval would do: a file's diff, and whether you may allow it.
#[utoipa::path(tag = "prompts", responses((status = OK, body = ApprovalDetails)))]
#[get("/sessions/{id}/approvals/{requestId}/details")]
async fn read_approval_details(caller: Caller, path: Path<(i64, String)>) -> ApiResult<ApprovalDetails> {
    success(caller.approval_details(SessionId(path.0), &path.1).await?)
}

/// Approve or deny a tool call. The first decision wins.
#[utoipa::path(tag = "prompts", request_body = DecisionDetails, responses((status = OK, body = Answered)))]
#[post("/sessions/{id}/approvals")]
async fn decide(caller: Caller, id: Path<i64>, body: Body<DecisionDetails>) -> ApiResult<Answered> {
    success(caller.decide_with(SessionId(*id), body.0).await?)
}

/// Answer a session's questions. The first answer wins.
#[utoipa::path(tag = "prompts", request_body = Answers, responses((status = OK, body = Answered)))]
#[post("/sessions/{id}/answers")]
async fn answer(caller: Caller, id: Path<i64>, body: Body<Answers>) -> ApiResult<Answered> {
    success(caller.answer(SessionId(*id), body.0).await?)
}

/// List the approvals that the session's tree remembers.
#[utoipa::path(tag = "prompts", responses((status = OK, body = Vec<RememberedApproval>)))]
#[get("/sessions/{id}/approvals/remembered")]
async fn list_remembered_approvals(caller: Caller, id: Path<i64>) -> ApiResult<Vec<RememberedApproval>> {
    success(caller.remembered_approvals(SessionId(*id)).await?)
}

/// Remove a remembered approval, and list those that are left.
#[utoipa::path(tag = "prompts", responses((status = OK, body = Vec<RememberedApproval>)))]
#[delete("/sessions/{id}/approvals/remembered/{ruleId}")]
async fn forget_approval(caller: Caller, path: Path<(i64, i64)>) -> ApiResult<Vec<RememberedApproval>> {
    let (id, rule) = path.into_inner();
    success(caller.forget_approval(SessionId(id), rule).await?)
}
