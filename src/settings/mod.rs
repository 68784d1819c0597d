//! The settings: flags over the environment over the configuration file.

mod mcp;
mod models;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;

use actors::wire::PermissionLevel;
use actors::{Limits, Model, Models};
use anyhow::{Context, Result, ensure};
use directories::ProjectDirs;
use serde::Deserialize;
use serde_json::json;
use tracing_subscriber::EnvFilter;
use url::{Position, Url};

use crate::owner_api::ClientEnvironment;
use crate::telemetry::LogFormat;
use sources::{Environment, Sources};
pub use sources::{KEYS_FILE, SAVED_KEY_PREFIX, read_toml};

const CONFIG_FILE: &str = "config.toml";

/// The flags that say where the settings and the data are.
#[derive(Clone, Default, clap::Args)]
pub struct Location {
    /// The configuration file [default: config.toml in the platform's configuration folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where the database and managed workspaces are kept [default: the platform's data folder]
    #[arg(long, global = true, value_name = "FOLDER")]
    pub data_dir: Option<PathBuf>,
}

/// The flags of every command that runs agents. Keys and tokens have none, since other users can read a command line.
#[derive(Clone, Default, clap::Args)]
pub struct Flags {
    /// The default model: a provider's model id, a name from the configuration file, or `demo`
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// The provider's URL, up to but not including /chat/completions
    #[arg(long, value_name = "URL")]
    pub model_url: Option<String>,
    /// The provider's API: chat, responses or anthropic
    #[arg(long, value_name = "API")]
    pub model_api: Option<String>,
    #[command(flatten)]
    pub location: Location,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Permission {
    /// Ask before each write and each command
    ReadOnly,
    /// Write in this folder and run sandboxed commands
    ReadWrite,
    /// Run any command, with no sandbox
    Full,
}

impl From<Permission> for PermissionLevel {
    fn from(permission: Permission) -> Self {
        match permission {
            Permission::ReadOnly => Self::ReadOnly,
            Permission::ReadWrite => Self::ReadWrite,
            Permission::Full => Self::Full,
        }
    }
}

/// The shape of the configuration file, with the environment and the flags laid over it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Values {
    listen: Option<String>,
    data_dir: Option<PathBuf>,
    token: Option<String>,
    log: Option<String>,
    log_format: LogFormat,
    model: Option<String>,
    model_url: Option<String>,
    model_key: Option<String>,
    model_api: Option<String>,
    database_url: Option<String>,
    nats_url: Option<String>,
    limits: Limits,
    mcp: mcp::Mcp,
    sandbox: Sandbox,
    models: BTreeMap<String, Model>,
    agent_models: BTreeMap<String, String>,
}

/// The folders that a sandboxed command may use besides its workspace, and whether it gets namespaces.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sandbox {
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    namespaces: Option<bool>,
}

pub struct Settings {
    pub listen: String,
    pub data_dir: PathBuf,
    pub database_url: Option<String>,
    pub nats_url: Option<String>,
    pub token: Option<String>,
    pub log: String,
    pub log_format: LogFormat,
    /// False when the demo stands in for a model that nobody has chosen.
    pub model_named: bool,
    is_background: bool,
    agent_folders: Vec<PathBuf>,
    values: Values,
    sources: Sources,
}

impl Settings {
    pub fn load(flags: &Flags) -> Result<Self> {
        let folders = ProjectDirs::from("", "", "midcourse");
        Self::read(flags, std::env::vars_os().collect(), folders.as_ref())
    }

    /// The settings as another process of the same user reads them.
    pub fn of_client(client: &ClientEnvironment) -> Result<Self> {
        let ClientEnvironment { variables, config, model, model_url, model_api } = client.clone();
        let flags = Flags { model, model_url, model_api, location: Location { config, data_dir: Some("/".into()) } };
        Self::read(&flags, variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect(), None)
    }

    /// What `of_client` needs to read these settings again.
    pub fn client_environment(&self, flags: &Flags) -> ClientEnvironment {
        let Flags { model, model_url, model_api, .. } = flags.clone();
        ClientEnvironment { variables: self.sources.variables(), config: self.file(), model, model_url, model_api }
    }

    /// Absent when no model is named.
    pub fn named_models(&self) -> Result<Option<Models>> {
        let (default, others) = models::choose(&self.values, &self.sources)?;
        Ok(self.model_named.then(|| Models::new(default, others)))
    }

    /// A background server can do without models of its own, since each client brings its settings. Its variables are
    /// those of the client that started it, so the keys among them are not the server's.
    pub fn go_to_background(&mut self) {
        self.is_background = true;
        if self.named_models().is_err() {
            let values = &mut self.values;
            (values.model, values.model_url, values.model_api, values.model_key) = Default::default();
            (values.models, values.agent_models, self.model_named) = Default::default();
        }
    }

    fn read(flags: &Flags, environment: Environment, folders: Option<&ProjectDirs>) -> Result<Self> {
        let usual_file = folders.map(|folders| folders.config_dir().join(CONFIG_FILE));
        let sources = Sources::gather(flags, environment, usual_file)?;
        let values: Values = sources.extract()?;
        values.check(&sources)?;
        let data_dir = match &values.data_dir {
            Some(folder) => sources.path("data_dir", folder)?,
            None => folders.context("There is no home folder, so set MIDCOURSE_DATA_DIR")?.data_local_dir().into(),
        };
        let mut agent_folders: Vec<_> = sources.beside_file("agents").into_iter().collect();
        agent_folders.extend(folders.map(|folders| folders.config_dir().join("agents")));
        agent_folders.dedup();
        Ok(Self {
            is_background: false,
            agent_folders,
            listen: values.listen.clone().unwrap_or_else(|| "127.0.0.1:7420".into()),
            data_dir,
            database_url: values.database_url.clone(),
            nats_url: values.nats_url.clone(),
            token: values.token.clone(),
            log: values.log.clone().unwrap_or_else(|| "info".into()),
            log_format: values.log_format,
            model_named: values.model.is_some() || !values.models.is_empty(),
            values,
            sources,
        })
    }

    /// Models are checked only here, so that a missing key does not stop a command that calls none.
    pub fn runtime_config(&self, data_dir: PathBuf) -> Result<actors::Config> {
        let Self { values, sources, .. } = self;
        let paths = |key, paths: &[PathBuf]| paths.iter().map(|path| sources.path(key, path)).collect::<Result<_>>();
        let (mut default, mut others) = models::choose(values, sources)?;
        for model in others.iter_mut().chain([&mut default]).filter(|_| self.is_background) {
            models::forget_keys_from_variables(model, values, sources);
        }
        for (agent, model) in &values.agent_models {
            let is_known = others.iter().chain([&default]).any(|known| known.name == *model);
            ensure!(is_known, "{} names no configured model", sources.name_of(&["agent_models", agent]));
        }
        let mut config = actors::Config::new(data_dir, Models::new(default, others));
        config.limits = values.limits.clone();
        config.agent_folders = self.agent_folders.clone();
        config.agent_models = values.agent_models.clone();
        config.toolbox.sandbox_read = paths("sandbox.read", &values.sandbox.read)?;
        config.toolbox.sandbox_write = paths("sandbox.write", &values.sandbox.write)?;
        config.sandbox_namespaces = values.sandbox.namespaces.unwrap_or(true);
        // It can hold a token and a key.
        config.toolbox.sandbox_hide.extend(sources.file());
        config.toolbox.sandbox_hide.extend(sources.beside_file(KEYS_FILE));
        config.mcp = values.mcp.settle(sources)?;
        config.toolbox.sandbox_hide.extend(values.mcp.file(sources)?);
        Ok(config)
    }

    pub fn limits(&self) -> &Limits {
        &self.values.limits
    }

    pub fn file(&self) -> Option<PathBuf> {
        self.sources.file()
    }
}

/// Where the configuration file is, or would be.
pub fn file_to_write(location: &Location) -> Result<PathBuf> {
    let named = location
        .config
        .clone()
        .or(std::env::var_os("MIDCOURSE_CONFIG").filter(|path| !path.is_empty()).map(Into::into));
    let usual = || Some(ProjectDirs::from("", "", "midcourse")?.config_dir().join(CONFIG_FILE));
    named.or_else(usual).context("There is no home folder, so name a file with --config")
}

impl Values {
    fn check(&self, sources: &Sources) -> Result<()> {
        if let Some(url) = &self.database_url {
            ensure!(
                is_url(url, ["postgres", "postgresql"]),
                "{} must look like postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded",
                sources.name("database_url")
            );
        }
        if let Some(urls) = &self.nats_url {
            let name = sources.name("nats_url");
            ensure!(self.database_url.is_some(), "{name} joins a cluster, which also needs MIDCOURSE_DATABASE_URL");
            ensure!(
                urls.split(',').all(|url| is_url(url.trim(), ["nats", "tls"])),
                "{name} must look like nats://USER:PASSWORD@HOST, with special characters percent-encoded"
            );
        }
        if let Some(token) = &self.token {
            let fits_a_header = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
            ensure!(fits_a_header, "{} must be printable ASCII with no spaces", sources.name("token"));
        }
        if let Some(filter) = &self.log {
            ensure!(
                EnvFilter::try_new(filter).is_ok(),
                "{} must be a log filter, such as `debug`",
                sources.name("log")
            );
        }
        for (limit, value) in json!(self.limits).as_object().into_iter().flatten() {
            let is_positive = value.as_f64().is_some_and(|value| value > 0.0);
            ensure!(is_positive, "{} must be a number above 0", sources.name(&format!("limits.{limit}")));
        }
        Ok(())
    }
}

/// An `@` past the host is left from a password whose `/`, `?` or `#` has cut the URL in the wrong place.
fn is_url(text: &str, schemes: [&str; 2]) -> bool {
    Url::parse(text).is_ok_and(|url| schemes.contains(&url.scheme()) && !url[Position::BeforePath..].contains('@'))
}
