//! Why a run failed: codes for clients to word, and the whole cause in English.

use entity::run_error::{RunError, RunErrorCode};
use llm::Failure;

#[derive(Clone, Debug)]
pub(in crate::session) struct RunFailure {
    pub details: RunError,
    pub message: String,
}

impl RunFailure {
    pub fn new(code: RunErrorCode, message: impl Into<String>) -> Self {
        Self { details: RunError::new(code, None, None), message: message.into() }
    }

    pub fn of_model_call(failure: &Failure) -> Self {
        let details = RunError::new(RunErrorCode::ModelCall, failure.advice, failure.quote.clone());
        Self { details, message: failure.to_string() }
    }
}
