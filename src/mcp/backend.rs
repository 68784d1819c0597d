//! Where an MCP client's children run, behind one set of requests.

use std::time::Duration;

use actors::wire::*;
use actors::{Client, Error};
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use reqwest::Method;
use serde_json::Value;
use url::form_urlencoded::byte_serialize;

use super::hosts::MAX_RESULT_BYTES;
use crate::background::{DefaultModel, OwnServer};
use crate::owner_api::ServerStatus;
use crate::prompt::Response;
use crate::remote::{Remote, Socket};

/// The pause before a lost connection is tried again.
const RECONNECT_AFTER: Duration = Duration::from_secs(1);

pub enum Backend {
    /// With the desktop's address, if this process serves one.
    InProcess {
        client: Box<Client>,
        model: DefaultModel,
        desktop: Option<String>,
    },
    /// The server of the user's data folder, which is started when it is needed.
    Own(Box<OwnServer>),
    Remote(Remote),
}

enum Transport<'a> {
    Direct(&'a Client),
    Http(Remote),
}

impl Backend {
    pub fn desktop(&self) -> Option<String> {
        match self {
            Self::InProcess { desktop, .. } => desktop.clone(),
            Self::Own(server) => server.running().map(|remote| remote.address),
            Self::Remote(remote) => Some(remote.address.clone()),
        }
    }

    pub fn has_desktop(&self) -> bool {
        !matches!(self, Self::InProcess { desktop: None, .. })
    }

    pub async fn default_model(&self) -> Result<DefaultModel, Error> {
        match self {
            Self::InProcess { model, .. } => Ok(model.clone()),
            Self::Own(server) => server.attach().await?.model,
            Self::Remote(remote) => {
                // A server of release 0.1.0 does not say.
                let status = remote.get::<ServerStatus>("/server").await;
                DefaultModel::of(remote.get("/models/active").await?, status.is_ok_and(|status| status.model_named))
            }
        }
    }

    pub async fn agent_types(&self, workspace: Option<&str>) -> Result<Vec<AgentType>, Error> {
        match self.transport().await? {
            Transport::Direct(client) => {
                client.agent_types(AgentTypeQuery { session_id: None, workspace: workspace.map(Into::into) }).await
            }
            Transport::Http(remote) => {
                let encoded = workspace.map(|path| byte_serialize(path.as_bytes()).collect::<String>());
                remote
                    .get(&encoded.map_or("/agent-types".into(), |path| format!("/agent-types?workspace={path}")))
                    .await
            }
        }
    }

    /// The same key gives the same session, for as long as it exists.
    pub async fn open_session(&self, wanted: &NewSession, key: String) -> Result<SessionId, Error> {
        let patch = SessionPatch { permission_level: wanted.permission_level, ..SessionPatch::default() };
        let id = match self.transport().await? {
            Transport::Direct(client) => {
                let id = client.clone().once(Some(key)).create_session(wanted.clone()).await?.id;
                if patch.permission_level.is_some() {
                    client.update_session(id, patch).await?;
                }
                id
            }
            Transport::Http(remote) => {
                let created = remote.send(Method::POST, "/sessions", wanted, Some(&key)).await;
                let Session { id, .. } = created.map_err(|error| match (error, self) {
                    (Error::Invalid(cause), Self::Remote(_)) => Error::Invalid(format!(
                        "{cause} If the server cannot reach this folder, start `midcourse mcp` with --local-tools."
                    )),
                    (other, _) => other,
                })?;
                if patch.permission_level.is_some() {
                    remote.send::<Session>(Method::PATCH, &format!("/sessions/{id}"), &patch, None).await?;
                }
                id
            }
        };
        if let Self::Own(server) = self {
            server.share_environment(id, false).await?;
        }
        Ok(id)
    }

    /// A call that is repeated with its `key` gets the first reply again.
    pub async fn call(&self, id: SessionId, tool: &str, arguments: &Value, key: Option<&str>) -> Result<Value, Error> {
        match self.transport().await? {
            Transport::Direct(client) => {
                let client = client.clone().once(key.map(Into::into));
                client.call_tool_within(id, tool, arguments.clone(), MAX_RESULT_BYTES).await
            }
            Transport::Http(remote) => {
                let path = format!("/sessions/{id}/tools/{tool}?maxBytes={MAX_RESULT_BYTES}");
                remote.send(Method::POST, &path, arguments, key).await
            }
        }
    }

    /// Starts no server, and finds none where none runs.
    pub async fn prompts(&self, id: SessionId) -> Vec<Prompt> {
        match self.transport_if_running() {
            Some(Transport::Direct(client)) => client.prompts(id).await.unwrap_or_default(),
            Some(Transport::Http(remote)) => remote.get(&format!("/sessions/{id}/prompts")).await.unwrap_or_default(),
            None => Vec::new(),
        }
    }

    pub async fn respond(&self, id: SessionId, response: Response) -> Result<Answered, Error> {
        match (self.transport().await?, response) {
            (Transport::Direct(client), Response::Decision(decision)) => client.decide(id, decision).await,
            (Transport::Direct(client), Response::Answers(answers)) => client.answer(id, answers).await,
            (Transport::Direct(client), Response::Unattended { request_id, reason }) => {
                client.decide_with(id, grown::DecisionDetails::unattended(request_id, reason)).await
            }
            (Transport::Http(remote), response) => remote.respond(id, response).await,
        }
    }

    /// Yields when it has connected, and whenever a tree's status changes. It starts no server, and never ends.
    pub fn tree_changes(&self) -> BoxStream<'_, ()> {
        let connections = stream::iter(0..).then(move |attempt: u64| async move {
            if attempt > 0 {
                tokio::time::sleep(RECONNECT_AFTER).await;
            }
            self.frames().await
        });
        let is_change = |frame: ServerFrame| async move {
            matches!(frame.event, Event::Connected { .. } | Event::SessionTreeStatus(_)).then_some(())
        };
        connections.flatten().filter_map(is_change).boxed()
    }

    async fn frames(&self) -> BoxStream<'static, ServerFrame> {
        match self.transport_if_running() {
            Some(Transport::Direct(client)) => {
                let (_, frames) = client.connect(Peer::default());
                frames.filter_map(|frame| async move { serde_json::from_str(&frame.ok()?).ok() }).boxed()
            }
            Some(Transport::Http(remote)) => {
                let next = |socket: Option<Socket>| async move {
                    let mut socket = socket?;
                    Some((socket.next().await?, Some(socket)))
                };
                stream::unfold(remote.open_socket().await.ok(), next).boxed()
            }
            None => stream::empty().boxed(),
        }
    }

    async fn transport(&self) -> Result<Transport<'_>, Error> {
        Ok(match self {
            Self::InProcess { client, .. } => Transport::Direct(client),
            Self::Own(server) => Transport::Http(server.remote().await?),
            Self::Remote(remote) => Transport::Http(remote.clone()),
        })
    }

    fn transport_if_running(&self) -> Option<Transport<'_>> {
        match self {
            Self::InProcess { client, .. } => Some(Transport::Direct(client)),
            Self::Own(server) => server.running().map(Transport::Http),
            Self::Remote(remote) => Some(Transport::Http(remote.clone())),
        }
    }
}
