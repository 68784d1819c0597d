//! The bodies and queries of clients' requests.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Number;
use utoipa::{IntoParams, ToSchema};

use super::*;

/// A session to create.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewSession {
    #[schema(max_length = 256)]
    pub title: Option<String>,
    pub execution_mode: Option<ExecutionMode>,
    pub permission_level: Option<PermissionLevel>,
    /// `CLOUD`: a folder on the server, for admins only; a new managed one if absent. `LOCAL`: a folder of the executor's.
    pub workspace: Option<String>,
    /// The tokens that the session and its children may spend in all.
    #[schema(minimum = 0)]
    #[serde(default, deserialize_with = "whole_number")]
    pub token_budget: Option<i64>,
    pub model_name: Option<String>,
}

/// In JSON, `1e6` and `1000000.0` are integers too.
fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    let Some(number) = Option::<Number>::deserialize(deserializer)? else { return Ok(None) };
    let whole = number.as_i64().or_else(|| number.as_f64()?.to_string().parse().ok());
    whole.map(Some).ok_or_else(|| D::Error::custom(format!("{number} is not a 64-bit integer")))
}

/// The settings of a session that can change.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionPatch {
    #[schema(max_length = 256)]
    pub title: Option<String>,
    pub permission_level: Option<PermissionLevel>,
}

/// Which of a user's sessions to list.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SessionQuery {
    /// 50 by default, and at most 200.
    #[param(format = Int64, maximum = 4294967295u32)]
    pub limit: Option<u32>,
    /// The last session of the page before.
    pub before: Option<SessionId>,
    /// Text that the title contains, in any letter case.
    #[param(max_length = 1000)]
    pub keyword: Option<String>,
}

/// Whose agent types to list.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct AgentTypeQuery {
    /// Adds the types in this session's workspace.
    pub session_id: Option<SessionId>,
    /// Without a session: adds the types in this folder of the server. For admins only.
    pub workspace: Option<String>,
}

/// Which stretch of a transcript to read.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct MessageQuery {
    /// How many user turns, 5 by default. A page also ends at 2,000 messages or 4 MiB.
    #[param(format = Int64, maximum = 4294967295u32)]
    pub round_limit: Option<u32>,
    /// End just before this message.
    pub before_message_id: Option<MessageId>,
    /// End with this message: a snapshot's `lastMessageId`.
    pub up_to_message_id: Option<MessageId>,
}

/// A user's message to a parent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewMessage {
    #[schema(min_length = 1, pattern = r"\S")]
    pub content: String,
    /// Makes the message safe to repeat, and names the run that it starts.
    #[schema(max_length = 256)]
    pub event_id: Option<String>,
}

/// A side task to start.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewSideTask {
    #[schema(min_length = 1, pattern = r"\S")]
    pub content: String,
    /// Start from a copy of the parent's history.
    pub inherit_context: Option<bool>,
}
