//! Why a request was not carried out.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A request that was refused or failed. The text says what is wrong and what to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Limit(String),
    /// Storage is failing, or the runtime is shutting down. The request can be made again.
    #[error("{0}")]
    Unavailable(String),
    /// A refusal of one of the five tools.
    #[error("{1}")]
    Refused(Refusal, String),
    /// These files of a branch conflict with the workspace's, or cannot be written.
    #[doc(hidden)]
    #[error("{message}")]
    NotApplied { message: String, files: Vec<String> },
}

/// The `code` of a subagent tool's refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    InvalidArguments,
    UnknownAgentType,
    NotFound,
    NotASubagent,
    NotYourSubagent,
    CorrectionInProgress,
    CorrectionTimeout,
    StopTimeout,
    Cancelled,
    LimitReached,
    Conflict,
    /// The changes are on a machine whose executor is absent, silent, or of a release that keeps none.
    NoExecutor,
    /// The changes were made by a release that kept no contents.
    NotRecorded,
}

impl Error {
    /// What one of the five tools returns for this error.
    pub fn to_tool_result(&self) -> Value {
        match self {
            Self::Refused(code, error) => json!({"success": false, "code": code, "error": error}),
            other => json!({"success": false, "error": other.to_string()}),
        }
    }

    /// Whoever had the request is gone without answering it.
    #[doc(hidden)]
    pub fn interrupted() -> Self {
        Self::Unavailable("The request was cut short by a storage failure or a shutdown. Try again.".into())
    }

    #[doc(hidden)]
    pub fn reused_key() -> Self {
        Self::Conflict("This key has been used for another kind of request.".into())
    }

    #[doc(hidden)]
    pub fn no_session(id: entity::SessionId) -> Self {
        Self::NotFound(format!("There is no session {id}."))
    }
}

impl Refusal {
    #[doc(hidden)]
    pub fn because(self, reason: impl Into<String>) -> Error {
        Error::Refused(self, reason.into())
    }
}

impl From<sea_orm::DbErr> for Error {
    fn from(error: sea_orm::DbErr) -> Self {
        Self::Unavailable(format!("Storage is failing: {error}"))
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Unavailable(format!("Storage is failing: {error}"))
    }
}
