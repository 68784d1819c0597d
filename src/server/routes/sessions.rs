//! Sessions, their transcripts and their side tasks.

use actix_web::web::{Data, Path, Query};
use actix_web::{HttpResponse, delete, get, patch, post};
use actors::wire::grown::{DeletedSession, NewMessageWithImages, SessionPatchWithModel};
use actors::wire::*;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::server::State;
use crate::server::auth::Caller;
use crate::server::client_settings::ResolvedClient;
use crate::server::envelope::{ApiResult, Failure, image, success};
use crate::server::input::Body;

pub fn configure(config: &mut ServiceConfig) {
    config
        .service(create_session)
        .service(list_sessions)
        .service(read_session)
        .service(update_session)
        .service(delete_session)
        .service(list_messages)
        .service(send_message)
        .service(read_image)
        .service(cancel_session)
        .service(compact_session)
        .service(list_side_tasks)
        .service(create_side_task);
}

/// Create a session.
#[utoipa::path(tag = "sessions", request_body = NewSession, responses((status = OK, body = Session)))]
#[post("/sessions")]
async fn create_session(state: Data<State>, caller: Caller, body: Body<NewSession>) -> ApiResult<Session> {
    let mut new = body.0;
    let knows = |client: &ResolvedClient| {
        client.models().is_some_and(|models| models.find(new.model_name.as_deref().unwrap_or_default()).is_some())
    };
    let Some(client) = state.latest_client(caller.user()).filter(knows) else {
        return success(caller.create_session(new).await?);
    };
    let named = new.model_name.take().filter(|name| !name.is_empty());
    let (created, caller) = (caller.create_session(new).await?, caller.clone().once(None));
    // A repeated request finds the session with its settings.
    if state.clients.is_assigned(created.id) {
        return success(caller.session(created.id).await?);
    }
    match named.or(state.clients.assign(&created, &client, false)?) {
        Some(model) => success(caller.change_model(created.id, model).await?),
        None => success(created),
    }
}

/// List your sessions, newest first, without children and side tasks.
#[utoipa::path(tag = "sessions", params(SessionQuery), responses((status = OK, body = Vec<Session>)))]
#[get("/sessions")]
async fn list_sessions(caller: Caller, query: Query<SessionQuery>) -> ApiResult<Vec<Session>> {
    success(caller.sessions(query.0).await?)
}

/// Read a session.
#[utoipa::path(tag = "sessions", responses((status = OK, body = Session)))]
#[get("/sessions/{id}")]
async fn read_session(caller: Caller, id: Path<i64>) -> ApiResult<Session> {
    success(caller.session(SessionId(*id)).await?)
}

/// Change a session's title, its permission level or, between runs, its model.
#[utoipa::path(tag = "sessions", request_body = SessionPatchWithModel, responses((status = OK, body = Session)))]
#[patch("/sessions/{id}")]
async fn update_session(caller: Caller, id: Path<i64>, body: Body<SessionPatchWithModel>) -> ApiResult<Session> {
    success(caller.update_session_and_model(SessionId(*id), body.0).await?)
}

/// Stop and remove a session, with its children and side tasks.
#[utoipa::path(tag = "sessions", responses((status = OK, body = DeletedSession)))]
#[delete("/sessions/{id}")]
async fn delete_session(state: Data<State>, caller: Caller, id: Path<i64>) -> ApiResult<DeletedSession> {
    let deleted = caller.delete_session_naming_kept(SessionId(*id)).await?;
    state.clients.forget(SessionId(*id));
    success(deleted)
}

/// Read a page of the transcript.
#[utoipa::path(tag = "sessions", params(MessageQuery), responses((status = OK, body = MessagePage)))]
#[get("/sessions/{id}/messages")]
async fn list_messages(caller: Caller, id: Path<i64>, query: Query<MessageQuery>) -> ApiResult<MessagePage> {
    success(caller.messages(SessionId(*id), query.0).await?)
}

/// Send a message, which starts a run or joins the running one.
#[utoipa::path(tag = "sessions", request_body = NewMessageWithImages, responses((status = OK, body = Sent)))]
#[post("/sessions/{id}/messages")]
async fn send_message(caller: Caller, id: Path<i64>, body: Body<NewMessageWithImages>) -> ApiResult<Sent> {
    success(caller.send_with_images(SessionId(*id), body.0).await?)
}

/// Read an image that a message names in `metadata.images`.
#[utoipa::path(tag = "sessions", responses((status = OK, description = "The image", content_type = "image/*")))]
#[get("/sessions/{id}/images/{imageId}")]
async fn read_image(caller: Caller, path: Path<(i64, String)>) -> Result<HttpResponse, Failure> {
    Ok(image(caller.image(SessionId(path.0), &path.1).await?))
}

/// Stop the session's run and its children. The reply comes once they have stopped.
#[utoipa::path(tag = "sessions", responses((status = OK, body = Session)))]
#[post("/sessions/{id}/cancel")]
async fn cancel_session(caller: Caller, id: Path<i64>) -> ApiResult<Session> {
    success(caller.cancel(SessionId(*id)).await?)
}

/// Start a run that only summarizes the older history.
#[utoipa::path(tag = "sessions", responses((status = OK, body = Session)))]
#[post("/sessions/{id}/compact")]
async fn compact_session(caller: Caller, id: Path<i64>) -> ApiResult<Session> {
    success(caller.compact(SessionId(*id)).await?)
}

/// List a session's side tasks.
#[utoipa::path(tag = "sessions", responses((status = OK, body = Vec<SideTask>)))]
#[get("/sessions/{id}/side-tasks")]
async fn list_side_tasks(caller: Caller, id: Path<i64>) -> ApiResult<Vec<SideTask>> {
    success(caller.side_tasks(SessionId(*id)).await?)
}

/// Start a second conversation in the session's workspace.
#[utoipa::path(tag = "sessions", request_body = NewSideTask, responses((status = OK, body = Session)))]
#[post("/sessions/{id}/side-tasks")]
async fn create_side_task(caller: Caller, id: Path<i64>, body: Body<NewSideTask>) -> ApiResult<Session> {
    success(caller.create_side_task(SessionId(*id), body.0).await?)
}
