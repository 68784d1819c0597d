//! `/mcp`: the five tools over MCP's streamable HTTP.
//!
//! No MCP session is kept, so a client carries on after a restart. Its session id holds its name, which older
//! protocol versions send only once.

use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::web::{Data, Query};
use actix_web::{HttpRequest, HttpResponse};
use actors::wire::NewSession;
use bytes::Bytes;
use futures::StreamExt;
use http_body_util::{BodyExt, Full};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::auth::Caller;
use super::input::Body;
use super::{Failure, State};
use crate::background::DefaultModel;
use crate::mcp::{self, Backend, Parent, Tools};

const SESSION_HEADER: &str = "mcp-session-id";
const MAX_NAME_CHARS: usize = 60;
/// The library keeps a request for as long as its call lasts.
const MAX_WAIT_BYTES: usize = 64 << 10;

/// Which of the user's parents the client is.
#[derive(Deserialize)]
pub struct ParentQuery {
    /// The client's own name by default.
    parent: Option<String>,
    workspace: Option<String>,
}

pub async fn serve(
    state: Data<State>,
    caller: Caller,
    request: HttpRequest,
    Query(query): Query<ParentQuery>,
    Body(message): Body<Value>,
) -> Result<HttpResponse, Failure> {
    let is_wait = message["method"] == "tools/call" && message["params"]["name"] == mcp::WAIT;
    if is_wait && message.to_string().len() > MAX_WAIT_BYTES {
        let refusal = format!("A call of {} has at most {MAX_WAIT_BYTES} bytes.", mcp::WAIT);
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, refusal));
    }
    let user = caller.user();
    let session = request.headers().get(SESSION_HEADER).and_then(|id| id.to_str().ok()).unwrap_or_default();
    let (client, gone) = (client_name(&message, session), CancellationToken::new());
    let open = gone.clone().drop_guard();
    // A cancellation comes in a request of its own.
    match message["method"].as_str().filter(|_| !session.is_empty()) {
        Some("tools/call") => {
            let (withdrawn, gone) = (caller.until_withdrawn(&format!("{session} {}", message["id"])), gone.clone());
            tokio::spawn(async move { gone.run_until_cancelled(withdrawn).await.inspect(|()| gone.cancel()) });
        }
        Some("notifications/cancelled") => caller.withdraw(&format!("{session} {}", message["params"]["requestId"])),
        _ => {}
    }

    let name = query.parent.unwrap_or_else(|| client.clone());
    let wanted = NewSession { title: Some(mcp::title(&name)), workspace: query.workspace, ..NewSession::default() };
    let model = DefaultModel::of(state.runtime.models(), state.clients.describe(None).model_named)?;
    let desktop = Some(origin(&request));
    let backend = Backend::InProcess { client: state.runtime.client(user.clone()).into(), model, desktop };
    let tools = Tools::over_http(Parent::new(backend, name, wanted), gone);
    let (head, body) = answer(tools, &request, &message).await?.into_parts();

    let mut response = HttpResponse::build(StatusCode::from_u16(head.status.as_u16()).unwrap_or_default());
    for (name, value) in &head.headers {
        response.append_header((name.as_str(), value.as_bytes()));
    }
    if message["method"] == "initialize" {
        response.insert_header((SESSION_HEADER, format!("{}.{client}", uuid::Uuid::new_v4().simple())));
    }
    Ok(response.streaming(body.into_data_stream().inspect(move |_| _ = &open)))
}

/// The address by which the client has reached this server.
fn origin(request: &HttpRequest) -> String {
    let connection = request.connection_info();
    format!("{:.8}://{:.255}", connection.scheme(), connection.host())
}

/// Dropping the future or the body cancels the call.
async fn answer(
    tools: Tools,
    request: &HttpRequest,
    message: &Value,
) -> Result<http::Response<impl BodyExt<Data = Bytes, Error = std::convert::Infallible> + use<>>, Failure> {
    let head = request
        .headers()
        .iter()
        .fold(http::Request::post("/mcp"), |head, (name, value)| head.header(name.as_str(), value.as_bytes()));
    let request = head.body(Full::new(Bytes::from(message.to_string())));
    let request = request.map_err(|error| Failure::invalid(format!("A header is not valid: {error}")))?;
    // The token is what keeps a rebound host name out, and `Body` has enforced the size limit.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .enforce_origin_validation()
        .with_max_request_body_bytes(usize::MAX);
    let sessions = Arc::new(NeverSessionManager::default());
    Ok(StreamableHttpService::new(move || Ok(tools.clone()), sessions, config).handle(request).await)
}

/// In a form that fits a header, and is the same whichever way it came.
fn client_name(message: &Value, session: &str) -> String {
    let parameters = &message["params"];
    let named = [&parameters["clientInfo"], &parameters["_meta"]["io.modelcontextprotocol/clientInfo"]];
    let name = named.into_iter().find_map(|client| client["name"].as_str());
    let name = name.or_else(|| Some(session.split_once('.')?.1)).unwrap_or("client");
    name.chars().take(MAX_NAME_CHARS).map(|char| if char.is_ascii_graphic() { char } else { '-' }).collect()
}
