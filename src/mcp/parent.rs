//! The session that stands for an MCP client: made at its first call, and found again when it reconnects.

use actors::Error;
use actors::wire::{AgentType, NewSession, Prompt, SessionId};
use futures::StreamExt;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, watch};

use super::backend::Backend;
use crate::text;

const TITLE_WIDTH: usize = 60;
const HOW_TO_SET_A_MODEL: &str = "Ask the user to run `midcourse setup` in a terminal, and then to restart this MCP client. \
                                  Variables from the user's shell may not reach an MCP server.";

pub struct Parent {
    pub backend: Backend,
    /// Tells apart the parents that one user has in one workspace.
    name: String,
    wanted: NewSession,
    finding: Mutex<()>,
    found: watch::Sender<Option<SessionId>>,
}

pub fn title(subject: &str) -> String {
    format!("MCP: {}", text::clip(&text::one_line(subject), TITLE_WIDTH))
}

impl Parent {
    pub fn new(backend: Backend, name: String, wanted: NewSession) -> Self {
        Self { backend, name, wanted, finding: Mutex::default(), found: watch::Sender::default() }
    }

    /// Makes no session, since a client lists the tools in every folder that it is opened in.
    pub async fn agent_types(&self) -> Result<Vec<AgentType>, Error> {
        let workspace = self.wanted.workspace.as_deref().filter(|_| self.wanted.execution_mode.is_none());
        match self.backend.agent_types(workspace).await {
            // The first call says what is wrong with the folder, where the user can see it.
            Err(_) if workspace.is_some() => self.backend.agent_types(None).await,
            types => types,
        }
    }

    /// A host would take the demo's report for real work, so that plays only where it is named.
    pub async fn check_model(&self) -> Result<(), Error> {
        match self.backend.default_model().await {
            Ok(model) if model.is_scripted && !model.is_named => {
                Err(Error::Invalid(format!("Midcourse has no model, so nothing was started. {HOW_TO_SET_A_MODEL}")))
            }
            Err(Error::Invalid(cause)) => {
                Err(Error::Invalid(format!("{}. {HOW_TO_SET_A_MODEL}", cause.trim_end_matches('.'))))
            }
            other => other.map(drop),
        }
    }

    /// A wait that is dropped claims nothing. A call that is repeated with its `key` gets the first reply again.
    pub async fn call(&self, tool: &str, arguments: &Value, key: Option<&str>) -> Result<Value, Error> {
        match self.backend.call(self.session().await?, tool, arguments, key).await {
            // The user has deleted the session, so the client gets a new one.
            Err(Error::NotFound(_)) => {
                self.found.send_replace(None);
                self.backend.call(self.session().await?, tool, arguments, key).await
            }
            result => result,
        }
    }

    /// The open prompts of its children.
    pub async fn prompts(&self) -> Vec<Prompt> {
        let found = *self.found.borrow();
        match found {
            Some(id) => self.backend.prompts(id).await,
            None => Vec::new(),
        }
    }

    /// Returns the open prompts once they are as `wanted`. Meanwhile it counts as a client of the server.
    pub async fn until_prompts(&self, wanted: impl Fn(&[Prompt]) -> bool) -> Vec<Prompt> {
        let (mut changes, mut found) = (self.backend.tree_changes(), self.found.subscribe());
        loop {
            tokio::select! {
                _ = changes.next() => {}
                _ = found.changed() => {}
            }
            let open = self.prompts().await;
            if wanted(&open) {
                return open;
            }
        }
    }

    async fn session(&self) -> Result<SessionId, Error> {
        let _alone = self.finding.lock().await;
        if let Some(id) = *self.found.borrow() {
            return Ok(id);
        }
        // A session keeps its model, so another default model needs another session.
        let model = self.backend.default_model().await?.name;
        let identity = json!([self.name, self.wanted.workspace, self.wanted.execution_mode, model]);
        let key = format!("mcp-{:x}", Sha256::digest(identity.to_string()));
        let id = self.backend.open_session(&self.wanted, key).await?;
        self.found.send_replace(Some(id));
        Ok(id)
    }
}
