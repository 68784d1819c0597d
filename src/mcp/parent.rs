//! The session that stands for an MCP client: made at its first call, and found again when it reconnects.

use actors::wire::{AgentType, AgentTypeQuery, ModelInfo, NewSession, Session, SessionId, SessionPatch};
use actors::{Client, Error, Runtime};
use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;
use url::form_urlencoded::byte_serialize;

use super::remote::Remote;
use crate::text;

const TITLE_WIDTH: usize = 60;

/// Where the children run.
pub enum Backend {
    InProcess(Runtime, Box<Client>),
    Remote(Remote),
}

pub struct Parent {
    backend: Backend,
    /// Tells apart the parents that one user has in one workspace.
    name: String,
    wanted: NewSession,
    found: Mutex<Option<SessionId>>,
}

pub fn title(subject: &str) -> String {
    format!("MCP: {}", text::clip(&text::one_line(subject), TITLE_WIDTH))
}

impl Parent {
    pub fn new(backend: Backend, name: String, wanted: NewSession) -> Self {
        Self { backend, name, wanted, found: Mutex::default() }
    }

    /// Makes no session, since a client lists the tools in every folder that it is opened in.
    pub async fn agent_types(&self) -> Result<Vec<AgentType>, Error> {
        let workspace = self.wanted.workspace.as_deref().filter(|_| self.wanted.execution_mode.is_none());
        match self.agent_types_in(workspace).await {
            // The first call says what is wrong with the folder, where the user can see it.
            Err(_) if workspace.is_some() => self.agent_types_in(None).await,
            types => types,
        }
    }

    async fn agent_types_in(&self, workspace: Option<&str>) -> Result<Vec<AgentType>, Error> {
        match &self.backend {
            Backend::InProcess(_, client) => {
                client.agent_types(AgentTypeQuery { session_id: None, workspace: workspace.map(Into::into) }).await
            }
            Backend::Remote(server) => {
                let encoded = workspace.map(|path| byte_serialize(path.as_bytes()).collect::<String>());
                let path = encoded.map_or("/agent-types".into(), |path| format!("/agent-types?workspace={path}"));
                server.get(&path).await
            }
        }
    }

    /// A wait that is dropped claims nothing.
    pub async fn call(&self, tool: &str, arguments: &Value) -> Result<Value, Error> {
        match self.call_once(tool, arguments).await {
            // The user has deleted the session, so the client gets a new one.
            Err(Error::NotFound(_)) => {
                self.found.lock().await.take();
                self.call_once(tool, arguments).await
            }
            result => result,
        }
    }

    async fn call_once(&self, tool: &str, arguments: &Value) -> Result<Value, Error> {
        let id = {
            let mut found = self.found.lock().await;
            match *found {
                Some(id) => id,
                None => *found.insert(self.find().await?),
            }
        };
        match &self.backend {
            Backend::InProcess(_, client) => client.call_tool(id, tool, arguments.clone()).await,
            Backend::Remote(server) => {
                server.send(Method::POST, &format!("/sessions/{id}/tools/{tool}"), arguments, None).await
            }
        }
    }

    /// Creating the session under the same idempotency key gives the same session, for as long as it exists.
    async fn find(&self) -> Result<SessionId, Error> {
        let patch = self
            .wanted
            .permission_level
            .map(|level| SessionPatch { permission_level: Some(level), ..SessionPatch::default() });
        let session: Session = match &self.backend {
            Backend::InProcess(runtime, client) => {
                let key = self.key(runtime.models());
                let session = Client::clone(client).once(Some(key)).create_session(self.wanted.clone()).await?;
                match patch {
                    Some(patch) => client.update_session(session.id, patch).await?,
                    None => session,
                }
            }
            Backend::Remote(server) => {
                let key = self.key(server.get("/models/active").await?);
                let created = server.send(Method::POST, "/sessions", &self.wanted, Some(&key)).await;
                let session: Session = created.map_err(|error| match error {
                    Error::Invalid(cause) => Error::Invalid(format!(
                        "{cause} If the server cannot reach this folder, start `midcourse mcp` with --local-tools."
                    )),
                    other => other,
                })?;
                match patch {
                    Some(patch) => {
                        server.send(Method::PATCH, &format!("/sessions/{}", session.id), &patch, None).await?
                    }
                    None => session,
                }
            }
        };
        Ok(session.id)
    }

    /// A session keeps its model, so another default model needs another session.
    fn key(&self, models: Vec<ModelInfo>) -> String {
        let model = models.into_iter().find(|model| model.is_default).map(|model| model.name);
        let identity = json!([self.name, self.wanted.workspace, self.wanted.execution_mode, model]);
        format!("mcp-{:x}", Sha256::digest(identity.to_string()))
    }
}
