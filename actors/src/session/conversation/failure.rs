//! Why a run failed: a code for clients to word, and the whole cause in English.

use entity::metadata::RunErrorCode;

#[derive(Clone, Debug)]
pub(in crate::session) struct RunFailure {
    pub code: RunErrorCode,
    pub message: String,
}

impl RunFailure {
    pub fn new(code: RunErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}
