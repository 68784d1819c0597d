//! A running server, reached over its public protocol.

mod socket;

use std::net::IpAddr;
use std::time::Duration;

use actors::wire::{Answered, Session, SessionId, User};
use actors::{Error, Refusal};
use anyhow::{Context, Result};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::prompt::Response;
pub use socket::Socket;

/// Within the 10 s that Codex gives an MCP server to start.
const FOUND_WITHIN: Duration = Duration::from_secs(5);
/// Longer than any wait that is asked for, and than any stop with the default grace period.
const ANSWERED_WITHIN: Duration = Duration::from_secs(3_600);
/// The most that a server lists at once.
const SESSIONS_PER_PAGE: usize = 200;

#[derive(Clone)]
pub struct Remote {
    /// Holds no secret, and ends before `/api`.
    pub address: String,
    pub token: String,
    is_here: bool,
    http: reqwest::Client,
}

#[derive(Deserialize)]
struct Envelope<T> {
    message: String,
    reason: Option<Refusal>,
    data: Option<T>,
}

impl Remote {
    /// Asks the server nothing.
    pub fn new(address: &str, token: &str) -> Result<Self> {
        let url = if address.contains("://") { Url::parse(address) } else { Url::parse(&format!("http://{address}")) };
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("--server and MIDCOURSE_LISTEN must be HOST:PORT, or a URL with http:// or https://")?;

        let is_here = is_this_machine(&url);
        let http = actors::http_client(url.as_str());
        let prefix = url.path().trim_end_matches('/').trim_end_matches("/mcp").trim_end_matches("/api/v1");
        Ok(Self {
            address: format!("{}{prefix}", url.origin().ascii_serialization()),
            token: token.into(),
            is_here,
            http: if is_here { http.no_proxy() } else { http }.build().context("HTTPS could not be set up")?,
        })
    }

    pub async fn is_listening(&self) -> bool {
        let health = self.http.get(format!("{}/healthz", self.address)).timeout(FOUND_WITHIN);
        !health.send().await.is_err_and(|error| error.is_connect())
    }

    /// Whether the server is on this machine, and lets this user name a folder there.
    pub async fn shares_folders(&self) -> Result<bool, Error> {
        Ok(self.get_promptly::<User>("/users/me").await?.is_admin && self.is_here)
    }

    /// For a first request, to a server that may hang.
    pub async fn get_promptly<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.exchange(self.request(Method::GET, path).timeout(FOUND_WITHIN)).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.exchange(self.request(Method::GET, path)).await
    }

    /// `key` makes the request safe to repeat. Dropping the future closes its connection.
    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
        key: Option<&str>,
    ) -> Result<T, Error> {
        let request = self.request(method, path).json(body);
        self.exchange(key.into_iter().fold(request, |request, key| request.header("idempotency-key", key))).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, Error> {
        self.send(Method::POST, path, body, None).await
    }

    /// Calls one of the five tools for the person, of which the parent's model is told.
    pub async fn steer(&self, parent: SessionId, name: &str, arguments: &Value) -> Result<Value, Error> {
        self.post(&format!("/sessions/{parent}/tools/{name}?byUser=true"), arguments).await
    }

    pub async fn respond(&self, session: SessionId, response: Response) -> Result<Answered, Error> {
        let (route, body) = match response {
            Response::Decision(decision) => ("approvals", json!(decision)),
            Response::Answers(answers) => ("answers", json!(answers)),
            Response::Unattended { request_id, reason } => {
                ("approvals", json!({"requestId": request_id, "approved": false, "reason": reason, "unattended": true}))
            }
        };
        self.post(&format!("/sessions/{session}/{route}"), &body).await
    }

    /// Posts an empty body.
    pub async fn trigger<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.post(path, &json!({})).await
    }

    /// The user's sessions, in one workspace or in all, the most recently used first.
    pub async fn sessions(&self, workspace: Option<&str>) -> Result<Vec<Session>, Error> {
        let (mut sessions, mut before) = (Vec::new(), Some(String::new()));
        while let Some(query) = before {
            let page: Vec<Session> = self.get(&format!("/sessions?limit={SESSIONS_PER_PAGE}{query}")).await?;
            before = page.last().filter(|_| page.len() == SESSIONS_PER_PAGE).map(|last| format!("&before={}", last.id));
            sessions.extend(page.into_iter().filter(|session| workspace.is_none_or(|path| path == session.workspace)));
        }
        sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
        Ok(sessions)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}/api/v1{path}", self.address);
        self.http.request(method, url).bearer_auth(&self.token).timeout(ANSWERED_WITHIN)
    }

    async fn exchange<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        let address = &self.address;
        let response = request.send().await.map_err(|error| {
            let cause = anyhow::Error::new(error);
            Error::Unavailable(format!("The server at {address} did not answer: {}.", cause.root_cause()))
        })?;
        let status = response.status();
        let foreign = |_| Error::Unavailable(format!("{address} answered {status}, not as a Midcourse server does."));
        let Envelope { message, reason, data } = response.json().await.map_err(foreign)?;
        data.ok_or_else(|| match (reason, status) {
            (Some(reason), _) => Error::Refused(reason, message),
            (_, StatusCode::UNAUTHORIZED) => {
                Error::Forbidden(format!("The server at {address} refused the token. Check MIDCOURSE_TOKEN."))
            }
            (_, StatusCode::NOT_FOUND) => Error::NotFound(message),
            (_, StatusCode::BAD_REQUEST) => Error::Invalid(message),
            (_, StatusCode::CONFLICT) => Error::Conflict(message),
            _ => Error::Unavailable(message),
        })
    }
}

fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
}
