//! What a runtime is started with.

use std::collections::BTreeMap;
use std::path::PathBuf;

use entity::PermissionLevel;
use llm::Models;
use protocol::Limits;
use workspace::mcp::McpConfig;
use workspace::{CommandSettings, ToolboxConfig};

use crate::client_settings::SessionSettings;

/// What a runtime is started with.
///
/// ```
/// use actors::{Api, Config, Model, Models};
///
/// let model = Model::new("granite", Api::Chat, "http://127.0.0.1:8080/v1");
/// let mut config = Config::new("data".into(), Models::new(model, Vec::new()));
/// config.limits.max_subagents = 4;
/// assert!(config.database_url.is_none(), "the store is SQLite unless this is set");
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    pub data_dir: PathBuf,
    /// A PostgreSQL database to use in place of the data folder's SQLite one.
    pub database_url: Option<String>,
    /// NATS servers, separated by commas, through which to join the other nodes on that database.
    pub nats_url: Option<String>,
    pub models: Models,
    pub limits: Limits,
    pub mcp: McpConfig,
    pub toolbox: ToolboxConfig,
    /// Whether the sandbox uses namespaces where the kernel allows them.
    pub sandbox_namespaces: bool,
    /// Folders of agent files for every session, after its workspace's own. The first to have a name wins.
    pub agent_folders: Vec<PathBuf>,
    /// The name of a model for an agent type, in place of what its file says.
    pub agent_models: BTreeMap<String, String>,
    /// Given to every unfinished tree before it resumes, so that none of its calls starts at the level it had.
    pub resume_level: Option<PermissionLevel>,
    #[doc(hidden)]
    pub session_settings: SessionSettings,
}

impl Config {
    pub fn new(data_dir: PathBuf, models: Models) -> Self {
        Self {
            data_dir,
            database_url: None,
            nats_url: None,
            models,
            limits: Limits::default(),
            mcp: McpConfig::default(),
            toolbox: ToolboxConfig::default(),
            sandbox_namespaces: true,
            agent_folders: Vec::new(),
            agent_models: BTreeMap::new(),
            resume_level: None,
            session_settings: SessionSettings::default(),
        }
    }

    pub(crate) fn command_settings(&self) -> CommandSettings {
        CommandSettings::new(self.toolbox.clone(), self.sandbox_namespaces, &self.limits)
    }
}
