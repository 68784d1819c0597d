//! Approvals and questions, and the answers to them.

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::*;

/// A tool call that waits for the user's consent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub request_id: String,
    pub tool_call_id: String,
    pub tool_name: String,
    /// A JSON string.
    pub arguments: String,
    /// Why the call has to ask.
    pub reason: String,
    /// What `remember: "prefix"` would approve from now on. Absent when the command is not a simple one.
    pub prefix: Option<String>,
    /// The executor's own terminal is asking, and only it can answer.
    pub asked_in_terminal: bool,
}

/// Why a call has to ask. It displays as an [`Approval::reason`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApprovalReason {
    #[error("The session is read-only.")]
    ReadOnly,
    #[error("The command asks for the network.")]
    Network,
    #[error("The command would run on your own machine.")]
    OwnMachine,
    #[error("This machine cannot enforce the sandbox.")]
    NoSandbox,
    #[error("The command asks to run outside the sandbox.")]
    Unsandboxed,
    #[error("An MCP server would carry out the call, outside the sandbox.")]
    McpServer,
}

/// What allowing a call would do, as things stand now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApprovalDetails {
    /// Absent if the session's permissions have changed so that the call would no longer ask.
    pub reason: Option<ApprovalReason>,
    /// Only an admin may allow it, and the caller is none.
    pub needs_admin: bool,
    /// What a tool that writes one file would make of it.
    pub change: Option<FileChange>,
    /// Why such a tool's `change` is unknown.
    pub preview_error: Option<String>,
}

/// The questions of one `ask_user_questions` call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Questions {
    pub request_id: String,
    pub tool_call_id: String,
    pub questions: Vec<Question>,
}

/// A question with answers to choose from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub question: String,
    /// A label of a word or two.
    #[serde(default)]
    pub header: String,
    #[serde(default)]
    pub options: Vec<Choice>,
    /// Whether several options can be chosen.
    #[serde(default)]
    pub multi_select: bool,
}

/// One option of a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, JsonSchema)]
pub struct Choice {
    pub label: String,
    #[serde(default)]
    pub description: String,
}

/// What a prompt asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ask {
    Approval(Approval),
    Questions(Questions),
}

/// An open prompt, and the session to answer it on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    pub session_id: SessionId,
    #[serde(flatten)]
    pub ask: Ask,
}

/// The user's decision on an approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub request_id: String,
    pub approved: bool,
    /// Passed to the model with a denial.
    pub reason: Option<String>,
    pub remember: Option<Remember>,
}

/// How far an approval reaches within its tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Remember {
    /// `true` is the narrowest scope that fits: a command's prefix, or else the tool.
    Flag(bool),
    Scope(#[serde(deserialize_with = "scope_word")] Scope),
    /// Commands that start with these words, as the approved one must.
    Prefix {
        prefix: String,
    },
}

/// Every call of the tool, or commands that start with the approval's `prefix`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Tool,
    Prefix,
}

/// Left to itself, serde would also read `{"prefix": null}` as a scope, and approve a prefix that nobody named.
fn scope_word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Scope, D::Error> {
    Scope::deserialize(String::deserialize(deserializer)?.into_deserializer())
}

/// The user's answers to one call's questions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Answers {
    pub request_id: String,
    pub answers: Vec<Answer>,
}

/// The answer to one question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub question: String,
    #[serde(default)]
    pub selected_labels: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom_input: Option<String>,
}

/// Whether an answer was the one that counted. A late one changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Answered {
    pub accepted: bool,
}

#[doc(hidden)]
impl Ask {
    pub fn event(self) -> Event {
        match self {
            Self::Approval(approval) => Event::ApprovalRequest(approval),
            Self::Questions(questions) => Event::AskUserQuestions(questions),
        }
    }

    pub fn activity(&self) -> String {
        match self {
            Self::Approval(approval) => format!("waiting for the user's approval of {}", approval.tool_name),
            Self::Questions(_) => "waiting for the user's answer to a question".into(),
        }
    }

    pub fn request_id(&self) -> &str {
        let (Self::Approval(Approval { request_id, .. }) | Self::Questions(Questions { request_id, .. })) = self;
        request_id
    }
}

/// An approval that covers later calls of its tree too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RememberedApproval {
    /// Follows from the other fields, so it never comes to mean another rule.
    pub id: i64,
    pub tool_name: String,
    /// What a command must start with. Absent if every call of the tool is covered.
    pub prefix: Option<String>,
    /// Whether it covers commands that ask for the network.
    pub network: bool,
    /// Whether it covers commands outside the sandbox.
    pub unsandboxed: bool,
}

impl RememberedApproval {
    #[doc(hidden)]
    pub fn new(id: i64, tool_name: String, prefix: Option<String>, network: bool, unsandboxed: bool) -> Self {
        Self { id, tool_name, prefix, network, unsandboxed }
    }
}
