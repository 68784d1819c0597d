//! A tool as a model is told of it, and what a call of one gives.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::changes::Record;
use crate::content::Image;
use crate::wire::FileChange;

/// A tool as a model is told of it.
#[derive(Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema of an object.
    pub parameters: Value,
}

/// What a call gave. Executors send it, so a field that an older one lacks has its default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolOutput {
    /// For the model.
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
    /// The first of the changed files that are listed, by path.
    pub changes: Vec<FileChange>,
    pub record: Record,
    /// The task whose worktree the call has applied. Only the server sets it.
    #[serde(skip)]
    pub applied: Option<Box<entity::execution::Model>>,
    /// Fingerprints of the files that the call read or left, by their path in the workspace.
    pub seen: BTreeMap<String, String>,
}

/// The `code` in the result of a call that did not fail by itself. Clients word it.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureCode {
    Denied,
    Interrupted,
    OutcomeUnknown,
    NoExecutor,
}

impl ToolOutput {
    /// The result of a call that was refused or failed. The model reads it, and the run goes on.
    pub fn failure(error: impl Into<String>) -> Self {
        Self { text: json!({"success": false, "error": error.into()}).to_string(), is_error: true, ..Self::default() }
    }

    pub fn failure_with_code(code: FailureCode, error: impl Into<String>) -> Self {
        let text = json!({"success": false, "code": code, "error": error.into()}).to_string();
        Self { text, is_error: true, ..Self::default() }
    }

    /// The result of a call that may or may not have had its effect.
    pub fn outcome_unknown(cause: &str) -> Self {
        Self::failure_with_code(
            FailureCode::OutcomeUnknown,
            format!("Tool outcome unknown: {cause}. It was not repeated, so check what it did before you try again."),
        )
    }
}
