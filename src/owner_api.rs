//! The bodies of the routes that only the data folder's owner may use.

use std::collections::BTreeMap;
use std::path::PathBuf;

use actors::wire::ModelInfo;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What a client's settings are read from. Of the variables, only the models' keys and those that commands may see
/// are kept.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientEnvironment {
    pub variables: BTreeMap<String, String>,
    /// The absolute path of its configuration file.
    #[schema(value_type = Option<String>)]
    pub config: Option<PathBuf>,
    pub model: Option<String>,
    pub model_url: Option<String>,
    pub model_api: Option<String>,
}

/// A client's settings, for one session.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionEnvironment {
    #[serde(flatten)]
    pub client: ClientEnvironment,
    /// Leave the session its variables, and its models unless this client has its model too or names another by flag.
    #[serde(default)]
    pub resuming: bool,
}

/// The models that a client's sessions can use.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientModels {
    pub models: Vec<ModelInfo>,
    /// False when the demo stands in for a model that nobody has chosen.
    pub model_named: bool,
}

/// What the server is doing. Clients of other versions read this too.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerStatus {
    pub version: String,
    /// It has a run, or a client besides this one.
    pub busy: bool,
    /// False when the demo stands in for a model that nobody has chosen.
    pub model_named: bool,
}

/// What follows `#signin=` in the link.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SignInCode {
    pub code: String,
}
