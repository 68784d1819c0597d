//! The models and variables that a session has from the client that made it. They are held in memory only.

use std::collections::{BTreeMap, HashMap};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use entity::SessionId;
use llm::{Model, Models};
use tokio::sync::watch;

#[derive(Clone)]
#[non_exhaustive]
pub struct ClientSettings {
    pub models: SessionModels,
    /// What its commands see in place of the server's environment.
    pub variables: Arc<BTreeMap<String, String>>,
}

#[derive(Clone)]
#[non_exhaustive]
pub enum SessionModels {
    Server,
    Client(Models),
    /// They went with the last server, and a client has to bring them again.
    Awaited,
}

impl ClientSettings {
    pub fn new(models: SessionModels, variables: Arc<BTreeMap<String, String>>) -> Self {
        Self { models, variables }
    }
}

/// By session. Its children and its side tasks have the same.
#[derive(Clone, Default)]
pub struct SessionSettings(Arc<watch::Sender<HashMap<SessionId, ClientSettings>>>);

// `Config` was released with both. Each change is one insertion or removal, so a panic leaves none half made.
impl UnwindSafe for SessionSettings {}
impl RefUnwindSafe for SessionSettings {}

impl SessionSettings {
    pub fn get(&self, session: SessionId) -> Option<ClientSettings> {
        self.0.borrow().get(&session).cloned()
    }

    /// Takes effect at the next model call, and the next run's commands.
    pub fn set(&self, session: SessionId, settings: ClientSettings) {
        self.0.send_modify(|all| _ = all.insert(session, settings));
    }

    pub fn remove(&self, session: SessionId) {
        self.0.send_modify(|all| _ = all.remove(&session));
    }

    /// While they are awaited there is only the demo, which never stands in for a model that is missing.
    pub(crate) fn models(&self, session: SessionId, server: &Models) -> Models {
        match self.get(session).map(|settings| settings.models) {
            None | Some(SessionModels::Server) => server.clone(),
            Some(SessionModels::Client(models)) => models,
            Some(SessionModels::Awaited) => Models::new(Model::demo(), Vec::new()),
        }
    }

    pub(crate) fn awaits_models(&self, session: SessionId) -> bool {
        self.get(session).is_some_and(|settings| matches!(settings.models, SessionModels::Awaited))
    }

    pub(crate) async fn until_models(&self, session: SessionId) {
        let mut changes = self.0.subscribe();
        while self.awaits_models(session) && changes.changed().await.is_ok() {}
    }
}
