//! What a client can choose from: agents, kinds of children, and models.

use actix_web::get;
use actix_web::web::{Data, Query};
use actors::wire::{AgentType, AgentTypeQuery, ModelInfo, SessionId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::server::State;
use crate::server::auth::Caller;
use crate::server::envelope::{ApiResult, success};

pub fn configure(config: &mut ServiceConfig) {
    config.service(list_agents).service(list_agent_types).service(list_models);
}

/// The agent that a session's user talks to.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Agent {
    id: i64,
    name: &'static str,
    is_default: bool,
}

/// Whose models to list.
#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct ModelQuery {
    /// Those that this session can change to, in place of those for a new one.
    session_id: Option<SessionId>,
}

/// List the main agents, of which there is one.
#[utoipa::path(tag = "catalog", responses((status = OK, body = Vec<Agent>)))]
#[get("/agents")]
async fn list_agents() -> ApiResult<Vec<Agent>> {
    success(vec![Agent { id: 1, name: "Midcourse", is_default: true }])
}

/// List the kinds of children that a parent can spawn.
#[utoipa::path(tag = "catalog", params(AgentTypeQuery), responses((status = OK, body = Vec<AgentType>)))]
#[get("/agent-types")]
async fn list_agent_types(caller: Caller, query: Query<AgentTypeQuery>) -> ApiResult<Vec<AgentType>> {
    success(caller.agent_types(query.0).await?)
}

/// List the configured models, without their keys.
#[utoipa::path(tag = "catalog", params(ModelQuery), responses((status = OK, body = Vec<ModelInfo>)))]
#[get("/models/active")]
async fn list_models(state: Data<State>, caller: Caller, query: Query<ModelQuery>) -> ApiResult<Vec<ModelInfo>> {
    if let Some(session) = query.session_id {
        return success(caller.session_models(session).await?);
    }
    let latest = state.latest_client(caller.user());
    success(state.clients.describe(latest.as_ref().and_then(|client| client.models())).models)
}
