//! What the command line asks of the server of its own data folder.

use actix_web::web::{Data, Path};
use actix_web::{get, post, put};
use actors::wire::{Session, SessionId};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::owner_api::{ClientEnvironment, ClientModels, ServerStatus, SessionEnvironment, SignInCode};
use crate::server::State;
use crate::server::auth::{Caller, Owner};
use crate::server::envelope::{ApiResult, success};
use crate::server::input::Body;

pub fn configure(config: &mut ServiceConfig) {
    config.service(read_server).service(attach_client).service(set_environment).service(create_sign_in_code);
}

/// Read the server's version, and whether it is in use.
#[utoipa::path(tag = "clients", responses((status = OK, body = ServerStatus)))]
#[get("/server")]
async fn read_server(state: Data<State>) -> ApiResult<ServerStatus> {
    success(ServerStatus {
        version: env!("CARGO_PKG_VERSION").into(),
        busy: state.runtime.has_runs() || state.activity.count() > 1,
        model_named: state.clients.describe(None).model_named,
    })
}

/// Bring a client's model settings, for the sessions that wait for them. For the data folder's owner.
#[utoipa::path(tag = "clients", request_body = ClientEnvironment, responses((status = OK, body = ClientModels)))]
#[post("/clients")]
async fn attach_client(state: Data<State>, _: Owner, body: Body<ClientEnvironment>) -> ApiResult<ClientModels> {
    success(state.clients.attach(state.clients.resolve(body.0).await?))
}

/// Give a session a client's variables and model settings. For the data folder's owner.
#[utoipa::path(tag = "clients", request_body = SessionEnvironment, responses((status = OK, body = Session)))]
#[put("/sessions/{id}/environment")]
async fn set_environment(
    state: Data<State>,
    _: Owner,
    caller: Caller,
    id: Path<i64>,
    body: Body<SessionEnvironment>,
) -> ApiResult<Session> {
    let (session, client) = (caller.session(SessionId(*id)).await?, state.clients.resolve(body.0.client).await?);
    match state.clients.assign(&session, &client, body.0.resuming)? {
        // A run keeps its model's name, and calls the default model if that name is gone.
        Some(model) if !session.running => success(caller.change_model(session.id, model).await?),
        _ => success(session),
    }
}

/// Make a code that signs the first user in once. For the data folder's owner.
#[utoipa::path(tag = "clients", responses((status = OK, body = SignInCode)))]
#[post("/auth/sign-in-codes")]
async fn create_sign_in_code(state: Data<State>, _: Owner) -> ApiResult<SignInCode> {
    success(SignInCode { code: state.sign_in.issue().await })
}
