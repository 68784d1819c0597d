//! Why a run failed, as codes for a client that words it in another language than English.

use sea_orm::FromJsonQueryResult;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Why a run failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, FromJsonQueryResult, ToSchema)]
#[non_exhaustive]
pub struct RunError {
    pub code: RunErrorCode,
    pub advice: Option<Advice>,
    /// What the provider or the network said.
    pub quote: Option<String>,
}

impl RunError {
    #[doc(hidden)]
    pub fn new(code: RunErrorCode, advice: Option<Advice>, quote: Option<String>) -> Self {
        Self { code, advice, quote }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunErrorCode {
    ModelCall,
    NoAnswer,
    Compaction,
    RoundLimit,
    RepeatedCalls,
    TokenBudget,
    Internal,
}

/// What a user can do about a failed model call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Advice {
    #[error("Check the model's key, and that it may use this model.")]
    CheckKey,
    #[error("Check the model's URL, and that its server is running.")]
    CheckServer,
    #[error("Check the model's URL, its API and its id.")]
    CheckUrl,
    #[error("Check the model's URL, or name its certificate authority's file in SSL_CERT_FILE.")]
    CheckCertificate,
    #[error("Check the model's settings, which `midcourse doctor` tries.")]
    CheckSettings,
    #[error(
        "Check the provider's status and your rate limits, or raise model_patience_secs. Then send a message to go on."
    )]
    CheckRateLimits,
    #[error("Redirects are not followed: correct the URL.")]
    CorrectUrl,
    #[error("Set MIDCOURSE_MODEL, or the model's `model_id`, to one of them.")]
    CorrectModelId,
    #[error("Add it to the settings, or choose another model.")]
    AddModel,
    #[error("Add credit with the provider, or choose another model.")]
    AddCredit,
    #[error("Start a new session, or choose a model with a larger context window.")]
    MakeRoom,
    #[error("Raise the model's `max_tokens`, or ask for the work in smaller steps.")]
    RaiseMaxTokens,
    #[error("Raise that limit, or ask for the work in smaller steps.")]
    RaiseReplyLimit,
    #[error("Raise that limit if the model needs longer to think.")]
    RaiseIdleLimit,
    #[error("Restart the server.")]
    RestartServer,
    #[error("Send a message to try again, or choose another model.")]
    TryAgain,
}
