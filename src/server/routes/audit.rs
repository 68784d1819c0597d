//! The audit: every user's executions and transcripts, for an admin.

use actix_web::web::{Path, Query};
use actix_web::{HttpResponse, get};
use actors::wire::grown::ExecutionDetails;
use actors::wire::{AuditPage, AuditQuery, MessagePage, MessageQuery, Session, SessionId, User};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::server::auth::Caller;
use crate::server::envelope::{ApiResult, Failure, image, success, success_in_pages};

pub fn configure(config: &mut ServiceConfig) {
    config
        .service(audit_executions)
        .service(audit_users)
        .service(audit_session)
        .service(audit_messages)
        .service(audit_session_executions)
        .service(audit_image);
}

/// List every user's executions, newest first. For admins.
#[utoipa::path(tag = "audit", params(AuditQuery), responses((status = OK, body = AuditPage)))]
#[get("/audit/executions")]
async fn audit_executions(caller: Caller, query: Query<AuditQuery>) -> ApiResult<AuditPage> {
    success(caller.audit_executions(query.0).await?)
}

/// List the users. For admins.
#[utoipa::path(tag = "audit", responses((status = OK, body = Vec<User>)))]
#[get("/audit/users")]
async fn audit_users(caller: Caller) -> ApiResult<Vec<User>> {
    success(caller.audit_users().await?)
}

/// Read any user's session. For admins.
#[utoipa::path(tag = "audit", responses((status = OK, body = Session)))]
#[get("/audit/sessions/{id}")]
async fn audit_session(caller: Caller, id: Path<i64>) -> ApiResult<Session> {
    success(caller.audit_session(SessionId(*id)).await?)
}

/// Read a page of any user's transcript. For admins.
#[utoipa::path(tag = "audit", params(MessageQuery), responses((status = OK, body = MessagePage)))]
#[get("/audit/sessions/{id}/messages")]
async fn audit_messages(caller: Caller, id: Path<i64>, query: Query<MessageQuery>) -> ApiResult<MessagePage> {
    success(caller.audit_messages(SessionId(*id), query.0).await?)
}

/// List the executions of any user's session, oldest first. For admins.
#[utoipa::path(tag = "audit", responses((status = OK, body = Vec<ExecutionDetails>)))]
#[get("/audit/sessions/{id}/executions")]
async fn audit_session_executions(caller: Caller, id: Path<i64>) -> Result<HttpResponse, Failure> {
    success_in_pages(caller.audit_execution_pages(SessionId(*id)).await?).await
}

/// Read an image in any user's transcript. For admins.
#[utoipa::path(tag = "audit", responses((status = OK, description = "The image", content_type = "image/*")))]
#[get("/audit/sessions/{id}/images/{imageId}")]
async fn audit_image(caller: Caller, path: Path<(i64, String)>) -> Result<HttpResponse, Failure> {
    Ok(image(caller.audit_image(SessionId(path.0), &path.1).await?))
}
