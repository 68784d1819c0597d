//! The HTTP server: REST under `/api/v1`, the WebSocket, and the desktop.

mod activity;
mod auth;
mod client_settings;
mod desktop;
mod envelope;
mod input;
mod mcp;
pub mod openapi;
mod revocations;
mod routes;
mod socket;

use std::net::TcpListener;
use std::time::{Duration, Instant};

use actix_web::body::MessageBody;
use actix_web::dev::{Server, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, Data};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, ResponseError, http::header};
use actors::Runtime;
use actors::wire::User;
use utoipa_actix_web::service_config::ServiceConfig;

pub use activity::Activity;
pub use auth::SignIn;
use client_settings::ResolvedClient;
pub use client_settings::{ClientSettingsStore, ServerModels};
use envelope::{ApiResult, Failure, success};
use revocations::Revocations;

const API: &str = "/api/v1";
/// Longer than clients and proxies keep an idle connection, so that they never reuse one as it closes.
const KEEP_ALIVE: Duration = Duration::from_secs(120);

/// What a server is started with, besides its runtime.
pub struct Options {
    /// The first admin, and the token by which the data folder's owner acts as that user.
    pub owner: User,
    pub owner_token: String,
    pub sign_in: SignIn,
    pub clients: ClientSettingsStore,
    pub activity: Activity,
    pub max_frame_bytes: usize,
}

/// What all handlers share.
struct State {
    runtime: Runtime,
    owner: User,
    owner_token_hash: [u8; 32],
    sign_in: SignIn,
    clients: ClientSettingsStore,
    activity: Activity,
    revocations: Revocations,
    max_frame_bytes: usize,
}

impl State {
    /// The owner's settings reach no other user.
    fn latest_client(&self, user: &User) -> Option<ResolvedClient> {
        self.clients.latest().filter(|_| user.id == self.owner.id)
    }
}

/// The server runs while the returned future is polled.
pub fn start(listener: TcpListener, runtime: Runtime, options: Options) -> std::io::Result<Server> {
    let Options { owner, owner_token, sign_in, clients, activity, max_frame_bytes } = options;
    let (owner_token_hash, revocations) = (auth::hash(&owner_token), Revocations::default());
    let state =
        Data::new(State { runtime, owner, owner_token_hash, sign_in, clients, activity, revocations, max_frame_bytes });
    let watcher = state.clone();
    actix::spawn(async move { watcher.revocations.follow(watcher.runtime.accounts()).await });

    let app = move || {
        let api = web::scope(API)
            .configure(|config| routes::configure(&mut ServiceConfig::new(config)))
            .route("/openapi.json", web::get().to(openapi::serve))
            .default_service(web::to(unrouted))
            .wrap(from_fn(auth::require_token));
        App::new()
            .app_data(state.clone())
            .configure(input::configure)
            .service(api)
            .configure(desktop::configure)
            .service(web::resource("/mcp").post(mcp::serve).wrap(from_fn(auth::require_token)))
            .route("/api/ws/stream", web::get().to(socket::upgrade))
            .route("/healthz", web::get().to(health))
            .route("/healthz", web::head().to(health))
            .route("/metrics", web::get().to(metrics))
            .route("/openapi.json", web::get().to(openapi::serve))
            .default_service(web::to(unrouted))
            .wrap(from_fn(log))
    };
    let server = HttpServer::new(app)
        // Drops the handler of a client that has gone, so that its wait claims no outcome.
        .h1_allow_half_closed(false)
        .tcp_nodelay(true)
        .keep_alive(KEEP_ALIVE)
        .disable_signals();
    Ok(server.listen(listener)?.run())
}

/// Find out whether the server is ready.
#[utoipa::path(get, path = "/healthz", tag = "health", responses((status = OK, body = String)))]
async fn health(state: Data<State>) -> ApiResult<&'static str> {
    success(state.runtime.health().map(|()| "ok")?)
}

/// The text reads as Prometheus's older format too, which a client gets that does not ask for the newer.
async fn metrics(state: Data<State>, request: HttpRequest) -> HttpResponse {
    let accepted = request.headers().get(header::ACCEPT).and_then(|types| types.to_str().ok()).unwrap_or_default();
    let format = match accepted.contains("application/openmetrics-text") {
        true => "application/openmetrics-text; version=1.0.0",
        false => "text/plain; version=0.0.4",
    };
    HttpResponse::Ok().content_type(format!("{format}; charset=utf-8")).body(state.runtime.metrics())
}

async fn unrouted(request: HttpRequest) -> HttpResponse {
    let (method, path) = (request.method(), request.path());
    let allowed = match path {
        "/metrics" | "/openapi.json" | "/api/v1/openapi.json" | "/api/ws/stream" => Some("GET".into()),
        _ => openapi::methods_of(path),
    };
    let Some(allowed) = allowed else {
        return Failure::new(StatusCode::NOT_FOUND, format!("There is no route {path}")).error_response();
    };
    let failure = Failure::new(StatusCode::METHOD_NOT_ALLOWED, format!("{path} takes {allowed}, not {method}"));
    HttpResponse::MethodNotAllowed().insert_header((header::ALLOW, allowed)).json(failure)
}

/// Leaves out the query, which can hold a token.
async fn log(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let started = Instant::now();
    let response = next.call(request).await?;
    let request = response.request();
    tracing::debug!("{} {} {} in {:.1?}", request.method(), request.path(), response.status(), started.elapsed());
    Ok(response)
}
