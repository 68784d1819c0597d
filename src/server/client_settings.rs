//! Gives each session the variables and the models of the client that made it.
//!
//! Keys stay in memory. What outlasts a restart is one private file a session, with its commands' variables and a
//! fingerprint of its models, by which the next client with the same models and keys is recognised.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use actors::client_settings::{ClientSettings, SessionModels, SessionSettings};
use actors::wire::{Session, SessionId};
use actors::{Error, Models};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::owner_api::{ClientEnvironment, ClientModels};
use crate::settings::Settings;

const FOLDER: &str = "clients";

pub struct ClientSettingsStore {
    folder: PathBuf,
    sessions: SessionSettings,
    server: ServerModels,
    state: Mutex<State>,
}

/// What a client gets that has no model of its own.
pub struct ServerModels {
    pub models: Models,
    pub is_named: bool,
    /// A tree can move to another node, which knows nothing of this one's clients.
    pub is_cluster: bool,
    pub is_background: bool,
}

#[derive(Default)]
struct State {
    /// The fingerprint of each session's models. Absent where they are the server's.
    fingerprints: BTreeMap<SessionId, String>,
    latest: Option<ResolvedClient>,
}

/// A client's settings, once read.
#[derive(Clone)]
pub struct ResolvedClient {
    /// Absent if it uses the server's.
    models: Option<Models>,
    variables: Arc<BTreeMap<String, String>>,
    has_model_flag: bool,
}

#[derive(Serialize, Deserialize)]
struct Record {
    fingerprint: Option<String>,
    variables: Arc<BTreeMap<String, String>>,
}

impl ClientSettingsStore {
    /// Must come before the runtime starts, so that no run resumes on another model than its own.
    pub fn open(data_dir: &Path, sessions: SessionSettings, server: ServerModels) -> Self {
        let (folder, mut state) = (data_dir.join(FOLDER), State::default());
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten().filter(|_| !server.is_cluster) {
            let Some(id) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
            let read = fs::read(entry.path()).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
            let Record { fingerprint, variables } = match read {
                Ok(record) => record,
                Err(error) => {
                    tracing::warn!("{} is passed over: {error}", entry.path().display());
                    continue;
                }
            };
            let models = if fingerprint.is_some() { SessionModels::Awaited } else { SessionModels::Server };
            sessions.set(SessionId(id), ClientSettings::new(models, variables));
            state.fingerprints.extend(fingerprint.map(|fingerprint| (SessionId(id), fingerprint)));
        }
        let store = Self { folder, sessions, server, state: Mutex::new(state) };
        store.supply(&store.server.models);
        store
    }

    pub async fn resolve(&self, client: ClientEnvironment) -> Result<ResolvedClient, Error> {
        let variables = client.variables.iter().filter(|(name, value)| workspace::is_inherited(name, value));
        let variables = Arc::new(variables.map(|(name, value)| (name.clone(), value.clone())).collect());
        let has_model_flag = client.model.is_some();
        let read = tokio::task::spawn_blocking(move || Settings::of_client(&client)?.named_models());
        let models = match read.await.unwrap_or_else(|panic| Err(panic.into())) {
            _ if self.server.is_cluster => None,
            Ok(models) => models,
            // An MCP host can keep the key from a client that reads the same file as the server.
            Err(_) if self.server.is_named && !has_model_flag && !self.server.is_background => None,
            Err(error) => return Err(Error::Invalid(format!("{error:#}"))),
        };
        Ok(ResolvedClient { models, variables, has_model_flag })
    }

    /// Lets the sessions go on that wait for this client's models and keys.
    pub fn attach(&self, client: ResolvedClient) -> ClientModels {
        let described = self.describe(client.models.as_ref());
        if let Some(models) = &client.models {
            self.supply(models);
            self.state().latest = self.server.is_background.then_some(client);
        }
        described
    }

    /// The settings for a session that the owner makes in the desktop, since a background server has none of its own.
    pub fn latest(&self) -> Option<ResolvedClient> {
        self.state().latest.clone()
    }

    pub fn describe(&self, models: Option<&Models>) -> ClientModels {
        let model_named = models.is_some() || self.server.is_named;
        ClientModels { models: models.unwrap_or(&self.server.models).list(), model_named }
    }

    /// Returns the name of the model that the session has to change to, if any.
    pub fn assign(&self, session: &Session, client: &ResolvedClient, resuming: bool) -> Result<Option<String>, Error> {
        if self.server.is_cluster {
            return Ok(None);
        }
        let mut state = self.state();
        let held = self.sessions.get(session.id).filter(|_| resuming);
        let has_its_model = client.models.as_ref().is_some_and(|models| models.find(&session.model_name).is_some());
        let takes_clients = !resuming || client.has_model_flag;
        let can_go_on = match held.as_ref().map(|held| &held.models) {
            Some(SessionModels::Client(_)) => true,
            Some(SessionModels::Awaited) => false,
            _ => self.server.models.find(&session.model_name).is_some(),
        };
        if !takes_clients && (client.models.is_none() || can_go_on && !has_its_model) {
            return Ok(None);
        }

        let variables = held.map_or_else(|| client.variables.clone(), |held| held.variables);
        let record = Record { fingerprint: client.models.as_ref().map(fingerprint), variables: variables.clone() };
        let unwritable = |error| Error::Unavailable(format!("Cannot write in {}: {error}", self.folder.display()));
        self.write(session.id, &record).map_err(unwritable)?;
        state.fingerprints.remove(&session.id);
        state.fingerprints.extend(record.fingerprint.map(|fingerprint| (session.id, fingerprint)));
        let models = client.models.clone().map_or(SessionModels::Server, SessionModels::Client);
        self.sessions.set(session.id, ClientSettings::new(models, variables));

        let default = client.models.as_ref().unwrap_or(&self.server.models).default_name();
        Ok(((takes_clients || !has_its_model) && default != session.model_name).then(|| default.into()))
    }

    pub fn is_assigned(&self, session: SessionId) -> bool {
        self.sessions.get(session).is_some()
    }

    pub fn forget(&self, session: SessionId) {
        self.state().fingerprints.remove(&session);
        self.sessions.remove(session);
        _ = fs::remove_file(self.folder.join(session.to_string()));
    }

    fn supply(&self, models: &Models) {
        let offered = fingerprint(models);
        for (session, _) in self.state().fingerprints.iter().filter(|(_, wanted)| **wanted == offered) {
            if let Some(ClientSettings { models: SessionModels::Awaited, variables, .. }) = self.sessions.get(*session)
            {
                self.sessions.set(*session, ClientSettings::new(SessionModels::Client(models.clone()), variables));
            }
        }
    }

    fn write(&self, session: SessionId, record: &Record) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let draft = self.folder.join("draft");
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(&serde_json::to_vec(record)?)?;
        file.sync_data()?;
        fs::rename(draft, self.folder.join(session.to_string()))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ResolvedClient {
    pub fn models(&self) -> Option<&Models> {
        self.models.as_ref()
    }
}

/// Of the default model, so that adding another to the configuration changes nothing.
fn fingerprint(models: &Models) -> String {
    let default = models.find(models.default_name());
    let identity = default.map(|model| json!([model.name, model.url, model.api, model.key, model.headers]));
    format!("{:x}", Sha256::digest(json!(identity).to_string()))
}
